"""What a request may hold, and reading it within a limit."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, Field, ValidationError, field_validator, model_validator
from starlette.requests import Request
from starlette.types import Message

from ..audio.speed import MAX_SPEED, MIN_SPEED
from ..presets import DESCRIPTIONS, check_choice, check_seed
from .config import MAX_INPUT, MAX_JSON_BYTES, MAX_PAGE_INPUT
from .errors import ApiError


class SpeechBody(BaseModel):
    """`model`, `instructions` and unknown fields are ignored."""

    input: str = Field(min_length=1, max_length=MAX_INPUT)
    voice: str | None = Field(default=None, max_length=256)
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm"] = "mp3"
    speed: float = Field(default=1.0, ge=MIN_SPEED, le=MAX_SPEED, strict=True)
    stream_format: Literal["audio", "sse"] = "audio"
    preset: str | None = None
    seed: Annotated[int, Field(strict=True), AfterValidator(check_seed)] = 0

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            raise ValueError("it must be a JSON object")
        return {name: value for name, value in fields.items() if value is not None}

    @field_validator("voice", mode="before")
    @classmethod
    def _voice_id(cls, voice: Any) -> Any:
        return voice["id"] if isinstance(voice, dict) and "id" in voice else voice

    @field_validator("preset")
    @classmethod
    def _known_preset(cls, preset: str) -> str:
        check_choice("preset", preset, tuple(DESCRIPTIONS))
        return preset


class PageBody(SpeechBody):
    input: str = Field(min_length=1, max_length=MAX_PAGE_INPUT)


Body = TypeVar("Body", bound=BaseModel)


async def read_json(request: Request, kind: type[Body]) -> Body:
    """Whatever the Content-Type says, since `curl -d` says otherwise."""
    try:
        return kind.model_validate_json(await limited(request, MAX_JSON_BYTES).body())
    except ValidationError as error:
        first = error.errors()[0]
        param = str(first["loc"][0]) if first["loc"] else None
        cause = first["msg"].removeprefix("Value error, ").rstrip(".")
        code = "invalid_value" if param else "invalid_body"
        raise ApiError(400, code, f"Cannot use {param or 'the body'}: {cause}.", param=param) from None


def limited(request: Request, limit: int) -> Request:
    """The same request, which fails as soon as more than `limit` bytes are announced or have arrived."""
    arrived = 0

    def check(size: int) -> None:
        if size > limit:
            raise ApiError(413, "too_large", f"The body is over the limit of {limit / 2**20:g} MiB. Send less.")

    async def receive() -> Message:
        nonlocal arrived
        message = await request.receive()
        arrived += len(message.get("body", b""))
        check(arrived)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)

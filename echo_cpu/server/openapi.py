"""What /docs says beyond what FastAPI can tell from the routes, which read their own bodies to keep a limit."""

from typing import Any

from pydantic import BaseModel, Field

from ..audio.encoding import FORMATS
from .bodies import SpeechBody

_BYTES = {"type": "string", "format": "binary"}


class Problem(BaseModel):
    message: str
    type: str
    param: str | None = Field(description="The field at fault.")
    code: str


class Failure(BaseModel):
    error: Problem


FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Failure, "description": "The request was refused. After a 429, wait for `Retry-After`."},
    "5XX": {"model": Failure, "description": "The server failed, or is still loading the model."},
}


def _body(media_type: str, schema: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema, **more}}}}


_speech = SpeechBody.model_json_schema()
_audio = {FORMATS[name].media_type: {"schema": _BYTES} for name in _speech["properties"]["response_format"]["enum"]}
SPEECH = _body("application/json", _speech, example={"input": "Hello there.", "voice": "alloy"}) | {
    "responses": {"200": {"description": "The speech.", "content": _audio | {"text/event-stream": {}}}}
}
NEW_VOICE = _body(
    "multipart/form-data",
    {
        "type": "object",
        "required": ["name", "audio_sample"],
        "properties": {"name": {"type": "string"}, "audio_sample": _BYTES},
    },
)

"""The routes that OpenAI's speech clients use."""

import time
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from ..audio.encoding import FORMATS
from .bodies import SpeechBody, limited, read_json
from .config import MAX_UPLOAD_BYTES
from .errors import ApiError
from .framing import Framing, SpeechEvents
from .jobs import Job
from .replies import SpeechReply
from .service import Loaded

router = APIRouter()


@router.api_route("/health", methods=["GET", "HEAD"])
async def health(service: Loaded) -> dict[str, Any]:
    return {"status": "ok", "requests": len(service.queue)}


@router.post("/v1/audio/speech")
async def speech(request: Request, service: Loaded) -> Response:
    body = await read_json(request, SpeechBody)
    job = Job(await run_in_threadpool(service.stream, body), [body.response_format])
    if body.stream_format == "sse":
        return SpeechReply(job, SpeechEvents(body.input), service.queue)
    return SpeechReply(job, Framing(FORMATS[body.response_format].media_type), service.queue)


@router.get("/v1/audio/voices")
def voices(service: Loaded) -> dict[str, Any]:
    return {"voices": [{"id": name, "name": name} for name in service.voices.names()]}


@router.post("/v1/audio/voices")
async def add_voice(request: Request, service: Loaded) -> dict[str, Any]:
    async with limited(request, MAX_UPLOAD_BYTES).form(max_files=2, max_fields=16) as form:
        name, sample = form.get("name"), form.get("audio_sample")
        if not isinstance(name, str):
            raise ApiError(400, "invalid_value", "Send the voice's name as the multipart field `name`.", param="name")
        if not isinstance(sample, UploadFile):
            message = "Send the recording as a multipart file named `audio_sample`."
            raise ApiError(400, "invalid_value", message, param="audio_sample")
        recording = await sample.read()
    entry, warnings = await run_in_threadpool(service.voices.add, name, recording)
    return {
        "id": entry.name,
        "name": entry.name,
        "object": "audio.voice",
        "type": "audio_sample",
        "created_at": int(time.time()),
        "seconds": entry.seconds,
        "warnings": list(warnings),
    }


@router.get("/v1/models")
async def models(service: Loaded) -> dict[str, Any]:
    return {"object": "list", "data": [{"id": service.model, "object": "model", "created": 0, "owned_by": "echo-cpu"}]}


@router.get("/v1/audio/models")
async def audio_models(service: Loaded) -> dict[str, Any]:
    return {"models": [{"id": service.model, "name": service.model}]}

"""A reply over HTTP, from its place in the queue to its last byte or the caller's hang-up."""

import asyncio
import logging
from contextlib import suppress

from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from .errors import ApiError
from .framing import Framing
from .jobs import Done, Job
from .turns import TurnQueue

log = logging.getLogger(__name__)

STALL_SECONDS = 300.0  # a caller that reads nothing for so long loses its place
_WRITE_BYTES = 2**18  # at once, so that a whole file waits here and not, as a copy, in the socket's buffer


class SpeechReply(Response):
    """Starlette's own streaming response sends its status first, and may not see a hang-up until it next writes."""

    def __init__(self, job: Job, framing: Framing, queue: TurnQueue) -> None:
        super().__init__(media_type=framing.media_type, headers={"X-Accel-Buffering": "no"})
        del self.headers["content-length"]
        self._job, self._framing, self._queue = job, framing, queue
        self._started = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._queue.place(self._job), asyncio.TaskGroup() as group:
            tasks = group.create_task(self._relay(scope, receive, send)), group.create_task(_hang_up(receive))
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in tasks:
                task.cancel()

    async def _relay(self, scope: Scope, receive: Receive, send: Send) -> None:
        framing = self._framing
        try:
            outcome = framing.judged(await self._relay_audio(send))
            if isinstance(outcome, Done):
                await self._write(send, framing.done(outcome), last=True)
            elif self._started:
                await self._write(send, framing.failed(outcome), last=not framing.aborts)
            else:
                await outcome.response()(scope, receive, send)
        except TimeoutError:
            log.warning("A caller read nothing for %g s, and was dropped.", STALL_SECONDS)

    async def _relay_audio(self, send: Send) -> Done | ApiError:
        if self._framing.starts_at_once:
            await self._write(send, self._framing.idle())
        while True:
            item = None
            with suppress(TimeoutError):
                async with asyncio.timeout(self._framing.idle_seconds):
                    item = await self._job.take()
            if isinstance(item, Done | ApiError):
                return item
            self._queue.wake()
            await self._write(send, self._framing.idle() if item is None else self._framing.audio(item))

    async def _write(self, send: Send, data: bytes, *, last: bool = False) -> None:
        if self._framing.states_length:
            if not last:
                return
            self.headers["content-length"] = str(len(data))
        if not self._started:
            self._started = True
            await _in_time(send, {"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        for start in range(0, len(data), _WRITE_BYTES):
            piece = data[start : start + _WRITE_BYTES]
            await _in_time(send, {"type": "http.response.body", "body": piece, "more_body": True})
        if last:
            await _in_time(send, {"type": "http.response.body"})


async def _in_time(send: Send, message: Message) -> None:
    async with asyncio.timeout(STALL_SECONDS):
        await send(message)


async def _hang_up(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass

"""A running server: HTTP and Wyoming on a thread of their own, and the model on the caller's."""

import asyncio
import logging
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Self

import uvicorn

from ..echo import Echo
from ..errors import EchoError
from ..pipeline.progress import Progress
from ..text.pronunciations import Pronunciations
from ..voices.voice import Voice
from .app import build_app
from .config import Config
from .service import Service, loaded_service
from .turns import TurnQueue
from .wyoming import Connection

# Leaving a body unterminated is how a failure is reported, and the failure has been logged already.
logging.getLogger("uvicorn.error").addFilter(lambda record: "without completing response" not in record.getMessage())


class Server:
    """It listens from `__enter__` on, so a port that is taken is found before the model is fetched.

    The model stays on the thread that loaded it: a second thread would bring a second team of OpenMP workers
    and their scratch memory, and on the main thread Ctrl-C interrupts any stage.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._queue = TurnQueue(config.queue)
        self._app = build_app(config)
        self._http = uvicorn.Server(
            uvicorn.Config(
                self._app,
                ws="none",
                lifespan="off",
                log_config=None,
                access_log=False,
                server_header=False,
                timeout_graceful_shutdown=2,
            )
        )

    def __enter__(self) -> Self:
        config = self._config
        with ExitStack() as listeners:
            http = listeners.enter_context(_listen(config.host, config.port, "--port"))
            wyoming = None
            if config.wyoming_port is not None:
                wyoming = listeners.enter_context(_listen(config.host, config.wyoming_port, "--wyoming"))
            self._listeners = listeners.pop_all()
        self.url, self.wyoming_url = _url("http", http), wyoming and _url("tcp", wyoming)
        self._thread = threading.Thread(target=self._serve, args=(http, wyoming), name="http", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._http.should_exit = True
        self._queue.stop()
        self._thread.join()

    def prepare(
        self,
        tts: Echo,
        voice: Voice | None = None,
        pronunciations: Pronunciations | None = None,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> None:
        service = Service(tts, self._queue, self._config.preset, voice, pronunciations)
        service.warm_up(on_progress)
        self._app.state.service = service

    def run(self) -> None:
        """Speak until the server is left."""
        self._queue.run()
        if not self._http.should_exit:
            raise EchoError("The HTTP server has stopped. The log above says why.")

    def _serve(self, http: socket.socket, wyoming: socket.socket | None) -> None:
        try:
            with self._listeners:
                asyncio.run(self._serve_both(http, wyoming))
        finally:
            self._queue.stop()

    async def _serve_both(self, http: socket.socket, wyoming: socket.socket | None) -> None:
        async def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with suppress(asyncio.CancelledError):  # at shutdown, where asyncio would log it as a failure
                await Connection(lambda: loaded_service(self._app), reader, writer).serve()

        with ExitStack() as stack:
            if wyoming:
                stack.callback((await asyncio.start_server(connected, sock=wyoming)).close)
            await self._http.serve([http])


def _url(scheme: str, listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def _listen(host: str, port: int, flag: str) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, UnicodeError) as error:
        raise EchoError(f"Cannot listen on {host}, port {port}: {error}. Choose another {flag} or --host.") from error
    # Connections inherit it. Without it, a reply's last bytes wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

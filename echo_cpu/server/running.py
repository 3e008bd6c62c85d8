"""A running server: HTTP on a thread of its own, and the model on the caller's."""

import logging
import socket
import threading
from collections.abc import Callable
from typing import Self

import uvicorn

from ..echo import Echo
from ..errors import EchoError
from ..pipeline.progress import Progress
from ..text.pronunciations import Pronunciations
from ..voices.voice import Voice
from .app import build_app
from .config import Config
from .service import Service
from .turns import TurnQueue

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
                loop="asyncio",
                ws="none",
                lifespan="off",
                log_config=None,
                access_log=False,
                server_header=False,
                timeout_graceful_shutdown=2,
            )
        )

    def __enter__(self) -> Self:
        listener = _listen(self._config.host, self._config.port)
        host, port = listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        self._thread = threading.Thread(target=self._serve_http, args=(listener,), name="http", daemon=True)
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

    def _serve_http(self, listener: socket.socket) -> None:
        try:
            with listener:
                self._http.run([listener])
        finally:
            self._queue.stop()


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, UnicodeError) as error:
        raise EchoError(f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host.") from error
    # Connections inherit it. Without it, a reply's last bytes wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

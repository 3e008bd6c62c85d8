"""Where voices and caches live, and how a file is replaced without ever being half written."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def data_dir() -> Path:
    """The folder for what cannot be made again, such as voices."""
    home = os.environ.get("ECHO_CPU_HOME")
    return Path(home).expanduser() if home else platformdirs.user_data_path("echo-cpu", appauthor=False)


def cache_dir() -> Path:
    """The folder for what may be deleted at any time."""
    if os.environ.get("ECHO_CPU_HOME"):
        return data_dir() / "cache"
    return platformdirs.user_cache_path("echo-cpu", appauthor=False)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    path = path.resolve()  # write through a link instead of replacing it
    scratch = path.with_name(f".{secrets.token_hex(6)}.part")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)

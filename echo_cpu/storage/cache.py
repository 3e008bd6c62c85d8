"""A bounded store of arrays that were costly to make. docs/formats.md describes an entry.

Entries are renamed into place and may vanish at any time, so processes share the store without a lock.
"""

import hashlib
import json
import logging
import math
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from ..errors import InputError
from .files import cache_dir, replacing

log = logging.getLogger(__name__)

# In the order in which they are given up: audio is the largest and the cheapest to make again.
Kind = Literal["audio", "chunk", "heard", "voice", "notes"]

VERSION = 1
DEFAULT_GB = 3.0
_SLACK = 0.05  # of the limit: the folder is measured again after this much has been written
_ABANDONED_SECONDS = 3600


class Entry(NamedTuple):
    arrays: list[np.ndarray]
    facts: Any


def digest(*parts: object) -> str:
    """A key for arrays and for values with a stable `repr`."""
    total = hashlib.sha256()
    for part in parts:
        data = part.tobytes() if isinstance(part, np.ndarray) else ascii(part).encode()
        total.update(hashlib.sha256(data).digest())
    return total.hexdigest()[:32]


def size_limit() -> int:
    """In bytes."""
    text = os.environ.get("ECHO_CPU_CACHE_GB") or DEFAULT_GB
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return round(float(text) * 1e9)
    raise InputError(f"ECHO_CPU_CACHE_GB must be a number of gigabytes, 0 or more, not {text!r}.")


class Cache:
    def __init__(self) -> None:
        self.folder, self.limit = cache_dir() / "speech", size_limit()
        self._room = 0.0  # bytes that may be written before the folder is measured
        self._warned = False

    def get(self, kind: Kind, key: str) -> Entry | None:
        path = self.folder / f"{key}.{kind}"
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                header = json.loads(str(archive["header"]))
                if (header["version"], header["key"]) != (VERSION, key):
                    return None
                entry = Entry([archive[f"arr_{n}"] for n in range(header["arrays"])], header["facts"])
        except Exception:  # absent, or damaged in any of the ways that a ZIP file can be
            return None
        with suppress(OSError):
            os.utime(path)
        return entry

    def put(self, kind: Kind, key: str, arrays: Sequence[np.ndarray] = (), facts: Any = None) -> None:
        """A failure costs only time later, so it is a warning."""
        if not self.limit:
            return
        header = json.dumps({"version": VERSION, "key": key, "arrays": len(arrays), "facts": facts})
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with replacing(self.folder / f"{key}.{kind}") as scratch, scratch.open("wb") as file:
                np.savez(file, *arrays, header=header)
                self._room -= file.tell()
            if self._room < 0:
                self._prune()
        except OSError as error:
            if not self._warned:
                log.warning(
                    f"Cannot write to the cache in {str(self.folder)!r}: {error.strerror or error}. This work "
                    "cannot be resumed. Free some space or set ECHO_CPU_HOME."
                )
            self._warned = True

    def _prune(self) -> None:
        kinds, entries = get_args(Kind), []
        for path in self.folder.iterdir():
            with suppress(FileNotFoundError):  # another process is pruning too
                status, kind = path.stat(), path.suffix[1:]
                if kind in kinds:
                    entries.append((kinds.index(kind), status.st_mtime_ns, status.st_size, path))
                elif kind == "part" and status.st_mtime < time.time() - _ABANDONED_SECONDS:
                    path.unlink()
        self._room = self.limit * _SLACK
        excess = sum(entry[2] for entry in entries) + self._room - self.limit
        for _, _, size, path in sorted(entries):
            if excess <= 0:
                break
            with suppress(OSError):  # Windows keeps a file that is being read
                path.unlink()
            excess -= size

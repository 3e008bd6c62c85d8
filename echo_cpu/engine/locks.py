"""A lock that a fork cannot leave locked."""

import os
import threading


class ProcessLock:
    """Reentrant. The child of a fork gets a fresh one, since the thread that held the parent's is not there."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def __call__(self) -> "threading.RLock":
        return self._locks.setdefault(os.getpid(), threading.RLock())

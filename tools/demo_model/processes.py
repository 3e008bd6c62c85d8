"""Runs stages side by side, starts again those that fail, and stops them all at a deadline."""

import logging
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import psutil

from .plan import RecipeError

log = logging.getLogger(__name__)

ATTEMPTS = 4

Start = Callable[[str, int], subprocess.Popen[bytes]]  # takes a stage, and how often it has failed


def supervise(stages: Iterable[str], start: Start, deadline: float) -> None:
    failures = dict.fromkeys(stages, 0)
    running = {name: start(name, 0) for name in failures}
    try:
        while running and time.time() < deadline:
            time.sleep(0.1)
            for name, process in list(running.items()):
                if process.poll() is None:
                    continue
                del running[name]
                if process.returncode:
                    failures[name] += 1
                    if failures[name] == ATTEMPTS:
                        raise RecipeError(f"The {name} stage failed {ATTEMPTS} times. Its errors are above.")
                    log.warning("The %s stage failed (status %d). Trying again.", name, process.returncode)
                    running[name] = start(name, failures[name])
    finally:
        for name, process in running.items():
            log.warning("Stopping the %s stage.", name)
            _stop(process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    workers = []
    with suppress(psutil.NoSuchProcess):
        workers = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            worker.kill()
    process.wait()

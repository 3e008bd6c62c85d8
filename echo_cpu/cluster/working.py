"""The functions that Dask runs on a worker.

`reading` is a random name for one call of `Echo.read`, and `ticket` is one for a worker's part in it.
"""

import logging
import os
import pickle
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from distributed import Status, Worker, get_worker
from distributed.utils import sync

from ..errors import Cancelled, EchoError, InputError, NoSpeech, first_line, naming_flags
from ..meter import Meter
from ..units import duration
from .tasks import Done, Failed, Speak, Task, Terms
from .version import code_version
from .worker_model import WorkerModel, worker_models

if TYPE_CHECKING:
    from ..engine.engine import Engine

log = logging.getLogger(__name__)

# An admitted worker has one of this Dask resource and every job takes one, so jobs run one at a time.
RESOURCE = "echo-cpu"
TERMS, ADAPTER = "terms", "adapter"  # the supplies beside voices

_locks: WeakKeyDictionary[Worker, threading.Lock] = WeakKeyDictionary()
_tickets: WeakKeyDictionary[Worker, dict[str, str]] = WeakKeyDictionary()  # by reading


def supply_key(ticket: str, name: str) -> str:
    """Each worker's copy has a key of its own, since Dask would drop spare copies of one key."""
    return f"supply-{ticket}-{name}"


def admit(version: str, reading: str, ticket: str) -> str | None:
    """Load the leader's model, or return the reason why this worker cannot serve.

    Leaders of every version call this, so its name and its arguments must stay as they are.
    """
    worker = get_worker()
    try:
        if version != code_version():
            raise EchoError(f"it has echo-cpu {code_version()}, and the leader has {version}")
        with _serving(worker, ticket) as (engine, terms, _):
            engine.prepare(terms.settings)
            engine.drops_silence(terms.settings)
            _tickets.setdefault(worker, {})[reading] = ticket
            sync(worker.loop, worker.set_resources, **{RESOURCE: 1})
    except Exception as error:
        log.warning("This worker cannot serve a reading: %s.", _reason(error))
        return _reason(error)
    log.info("Ready for a reading with %s.", engine.checkpoint.description)
    return None


def perform(reading: str, task: Task, voice: str | None) -> Done | Failed:
    """A job comes without its speaker, which is the supply that `voice` names."""
    worker = get_worker()
    try:
        ticket = _tickets[worker][reading]
        with _serving(worker, ticket) as (engine, terms, meter):
            if voice and isinstance(task, Speak):
                task = Speak(replace(task.job, speaker=_supply(worker, ticket, voice)))
            start = time.perf_counter()
            try:
                value = task(engine)
            except NoSpeech as error:
                return Failed(worker.contact_address, str(error), error)
            except InputError as error:
                return Failed(worker.contact_address, str(error), InputError(f"In {task.subject}: {error}"))
            seconds, precision = time.perf_counter() - start, engine.mixes.precision(terms.settings)
    except Exception as error:
        log.warning("A job has failed: %s.", _reason(error))
        return Failed(worker.contact_address, _reason(error))
    log.info("Finished a job in %s.", duration(seconds))
    warnings = list(dict.fromkeys(engine.placement.fallbacks + meter.warnings))  # a GPU may have failed on admission
    return Done(value, worker.contact_address, seconds, precision, meter.passes, meter.retries, warnings)


@contextmanager
def _serving(worker: Worker, ticket: str) -> Iterator[tuple["Engine", Terms, Meter]]:
    def stop_if_closing(*_: object) -> None:
        if worker.status in (Status.closing, Status.closed):
            raise Cancelled("the worker is closing")

    terms: Terms = _supply(worker, ticket, TERMS)
    model = worker_models.setdefault(worker, WorkerModel(model=os.environ.get("ECHO_CPU_MODEL") or None))
    # The lock keeps one reading's admission from loading a model in the middle of another reading's job.
    with (
        _locks.setdefault(worker, threading.Lock()),
        naming_flags(terms.names_flags),
        Meter(stop_if_closing).active() as meter,
    ):
        yield model.engine(terms, lambda: _supply(worker, ticket, ADAPTER)), terms, meter


def _supply(worker: Worker, ticket: str, name: str) -> Any:
    return pickle.loads(worker.data[supply_key(ticket, name)])


def _reason(error: Exception) -> str:
    return str(error).rstrip(".") if isinstance(error, EchoError) else f"{type(error).__name__}: {first_line(error)}"

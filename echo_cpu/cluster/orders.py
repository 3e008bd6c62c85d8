"""Hands tasks to Dask, a few for each worker, and sees each one through to a result or an error.

Dask chooses the worker, and runs a task again if that worker dies. This adds what Dask cannot know: which workers
have the model, that a failure may be one worker's own, and that a whole book is waiting for its slowest chunk.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Collection
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace

from distributed import KilledWorker

from ..engine.generation import Latents
from ..errors import EchoError, first_line
from ..meter import current_meter
from ..storage.cache import digest
from ..units import duration
from .link import Call, Link
from .roster import Roster
from .tasks import Done, Failed, Speak, Task
from .working import RESOURCE, perform

log = logging.getLogger(__name__)

IN_FLIGHT = 2  # tasks for each worker: one that runs, and one that is there when it ends
ROLL_CALL_SECONDS = 1.0
LOSSES = 4  # how often all the workers that could run a task may vanish, before the task is blamed
# A task is also given to an idle worker once it has taken this many times the mean, and at least these seconds.
PATIENCE, LEAST_PATIENCE_SECONDS, FIRST_PATIENCE_SECONDS = 3, 10.0, 120.0
_NOTICE_SECONDS = {"wait": 60, "load": 120, "work": 600}  # without a result, between reminders


@dataclass(eq=False)
class Order:
    task: Task
    on_done: Callable[[Done], None] | None  # called as soon as the result comes, whoever is waiting for what
    voice: str | None = None  # the digest of `speaker`, which travels apart from the task
    speaker: Latents | None = None
    error: EchoError | None = None
    is_settled: bool = False
    sent: float = 0.0
    losses: int = 0
    failures: dict[str, str] = field(default_factory=dict)  # the reason, by worker


class Orders:
    """It works only while `advance` or `wait` is being called, and in their caller's thread."""

    def __init__(self, link: Link, roster: Roster) -> None:
        self._link, self.roster = link, roster
        self.precisions: set[str] = set()  # that the workers have used
        self._unsent: deque[Order] = deque()
        self._calls: dict[Call, Order] = {}  # an order may have several
        self._finished, self._seconds, self._count = 0, 0.0, 0
        self._next_roll_call = 0.0
        self._state, self._since, self._told = "", 0.0, 0.0

    def place(self, task: Task, on_done: Callable[[Done], None]) -> Order:
        order = Order(task, on_done)
        if isinstance(task, Speak) and (speaker := task.job.speaker) is not None:
            order = Order(Speak(replace(task.job, speaker=None)), on_done, digest(speaker), speaker)
        self._unsent.append(order)
        return order

    def wait(self, order: Order, stage: str, meanwhile: Callable[[], None] = lambda: None) -> None:
        """Return when it is done, or raise its error. It goes before any order that has not been sent."""
        meter = current_meter()
        if order in self._unsent:
            self._unsent.remove(order)
            self._unsent.appendleft(order)
        while not order.is_settled:
            meanwhile()
            self.advance()
            if not order.is_settled:
                state = "work" if self.roster.ready else "load" if self.roster.expected else "wait"
                self._remind(state, order)
                meter.advance(stage if state == "work" else state, 0, 1)
                with meter.stage(stage if state == "work" else "load"):
                    self._link.wait(ROLL_CALL_SECONDS / 4)
        self._state = ""
        if order.error:
            raise order.error

    def advance(self) -> None:
        """Take in the results that have come, and send what there is room for."""
        if not (self._unsent or self._calls):
            return
        self._collect()
        if time.monotonic() >= self._next_roll_call:
            self._recall(self.roster.call_roll())
            self._copy_overdue()
            self._next_roll_call = time.monotonic() + ROLL_CALL_SECONDS
        self.roster.admit()
        self._send_unsent()

    def cancel(self) -> None:
        """Keep what has been finished, and give up the rest."""
        for call, order in list(self._calls.items()):
            if call.result.done() and not call.result.exception() and isinstance(done := call.result.result(), Done):
                self._finish(order, done)
            self._release(call)
        self._unsent.clear()
        self._state = ""

    def _collect(self) -> None:
        for call in [call for call in self._calls if call.result.done()]:
            order, error = self._release(call), call.result.exception()
            if isinstance(error, KilledWorker):
                self._blame_for_losses(order)
            elif isinstance(error, CancelledError | OSError):
                raise self._link.lost() from error
            elif error:  # in Dask itself, since `perform` raises nothing
                self._fail(order, EchoError(f"The cluster could not make {order.task.subject}: {first_line(error)}."))
            elif isinstance(answer := call.result.result(), Failed):
                order.failures[answer.worker] = answer.reason
                if answer.inevitable:
                    self._fail(order, answer.inevitable)
                self._requeue(order)
            else:
                self._finish(order, answer)

    def _recall(self, has_anyone_left: bool) -> None:
        """Take back the calls that no ready worker may run.

        The losing copy of an order is otherwise left with its worker, so that Dask gives no more to one that is slow
        or asleep. Once a worker has left, Dask would run that copy elsewhere.
        """
        ready = self.roster.ready
        for call, order in list(self._calls.items()):
            if ready.isdisjoint(call.workers) or (order.is_settled and has_anyone_left):
                self._release(call)
                order.losses += 1
                if order.losses == LOSSES:
                    self._blame_for_losses(order)
                self._requeue(order)

    def _copy_overdue(self) -> None:
        patience = FIRST_PATIENCE_SECONDS
        if self._finished:
            patience = max(LEAST_PATIENCE_SECONDS, PATIENCE * self._seconds / self._finished)
        waiting = dict.fromkeys(order for order in self._calls.values() if not order.is_settled)
        overdue = [order for order in waiting if time.monotonic() - order.sent > patience]
        idle = self._link.idle_workers() if overdue else set()
        for order in overdue:
            if able := idle & self.roster.holding(order.voice, order.speaker) - order.failures.keys():
                idle.remove(worker := able.pop())
                self._send(order, [worker])

    def _send_unsent(self) -> None:
        for order in list(self._unsent):
            holders, expected = self.roster.holding(order.voice, order.speaker), self.roster.expected
            if expected and expected <= order.failures.keys():
                reasons = " ".join(f"On {worker}: {reason}." for worker, reason in order.failures.items())
                self._fail(order, EchoError(f"No worker could make {order.task.subject}. {reasons}"))
            elif len(self._calls) >= IN_FLIGHT * len(holders):
                return
            elif able := holders - order.failures.keys():
                self._send(order, able)
            else:
                continue
            self._unsent.remove(order)

    def _send(self, order: Order, workers: Collection[str]) -> None:
        self._count += 1
        arguments = self.roster.reading, order.task, order.voice
        call = self._link.call(workers, perform, *arguments, resources={RESOURCE: 1}, priority=-self._count)
        self._calls[call], order.sent = order, time.monotonic()

    def _release(self, call: Call) -> Order:
        call.task.release()
        return self._calls.pop(call)

    def _requeue(self, order: Order) -> None:
        if not order.is_settled and order not in self._calls.values():
            self._unsent.appendleft(order)

    def _finish(self, order: Order, done: Done) -> None:
        """The first result counts, and any later one is dropped."""
        if not order.is_settled and order.on_done:
            order.on_done(done)
            order.is_settled, order.on_done = True, None
            self._finished, self._seconds = self._finished + 1, self._seconds + done.seconds
            self.precisions.add(done.precision)
            self.roster.judge(done.worker, order.failures)

    def _fail(self, order: Order, error: EchoError) -> None:
        if not order.is_settled:
            order.is_settled, order.on_done, order.error = True, None, error

    def _blame_for_losses(self, order: Order) -> None:
        advice = "They may have run out of memory."
        self._fail(order, EchoError(f"Workers keep dying while they make {order.task.subject}. {advice}"))

    def _remind(self, state: str, order: Order) -> None:
        now = time.monotonic()
        if is_new := state != self._state:
            self._state, self._since, self._told = state, now, now
        if is_new and state == "wait":
            log.warning("The cluster has no workers that can be used. The reading will go on when one joins.")
        elif now - self._told > _NOTICE_SECONDS[state]:
            awaited = {"wait": "a worker to join", "load": "a worker to load the model", "work": order.task.subject}
            log.info("Still waiting for %s, after %s.", awaited[state], duration(now - self._since))
            self._told = now

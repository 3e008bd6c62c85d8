"""The model in a worker's process, which stays loaded from one job and one reading to the next."""

import gc
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from ..errors import CheckpointError, EchoError
from .tasks import Terms

if TYPE_CHECKING:
    from ..engine.engine import Engine
    from ..weights.adapter import Adapter


class WorkerModel:
    def __init__(self, **own: Any) -> None:
        """`own` holds the arguments of `Engine.open` that this machine chooses for itself. None is the leader's."""
        self._own = {name: value for name, value in own.items() if value is not None}
        self._engine: Engine | None = None
        self._options: dict[str, Any] = {}

    def engine(self, terms: Terms, adapter: Callable[[], "Adapter | None"]) -> "Engine":
        """The engine with the leader's weights. If this machine has others, the error says how they differ."""
        options = terms.options | self._own
        if self._engine is None or options != self._options or _difference(self._engine, terms):
            if self._engine:
                self._engine = None
                gc.collect()  # or the next model would not fit beside it
            try:
                engine = self.open(options)
            except CheckpointError as error:
                raise EchoError(f"it cannot open the model. {error}") from error
            if difference := _difference(engine, terms):
                raise EchoError(difference)
            self._engine, self._options = engine, options
        if self._engine.checkpoint.dit.identity != terms.identity:
            self._engine = self._engine.with_adapter(adapter())
            gc.collect()
        return self._engine

    def open(self, options: dict[str, Any]) -> "Engine":
        from ..engine.engine import Engine
        from ..kernels.cpu import usable_cores

        # Not the default number, since Dask's nanny sets OMP_NUM_THREADS to 1.
        options = {**options, "threads": options["threads"] or usable_cores()}
        return Engine.open(**options)


worker_models: WeakKeyDictionary[Any, WorkerModel] = WeakKeyDictionary()  # by Dask worker


def _difference(engine: "Engine", terms: Terms) -> str | None:
    checkpoint = engine.checkpoint
    if checkpoint.dit.identity_of([]) != terms.base_identity:
        return f"its model ({checkpoint.name}) has other weights than the leader's ({terms.options['model']})"
    if checkpoint.codec_identity != terms.codec_identity:
        return f"its codec ({checkpoint.codec.origin}) or its PCA has other weights than the leader's"
    return None

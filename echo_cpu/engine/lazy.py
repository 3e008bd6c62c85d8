"""An engine that is opened when it is first needed, so that bad input waits for neither torch nor a download."""

import os
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from ..presets import DEVICES, PRECISIONS, check_choice, check_threads
from ..weights.locate import is_demo
from .locks import ProcessLock

if TYPE_CHECKING:
    from .engine import Engine


@dataclass(frozen=True)
class EngineOptions:
    """The arguments of `Engine.open`."""

    model: str | os.PathLike[str]
    codec: str | os.PathLike[str] | None = None
    device: str = "cpu"
    precision: str = "auto"
    threads: int | None = None
    compile: bool | None = None

    def __post_init__(self) -> None:
        check_choice("device", self.device, DEVICES)
        check_choice("precision", self.precision, PRECISIONS)
        check_threads(self.threads)


class LazyEngine:
    def __init__(self, options: EngineOptions, engine: "Engine | None" = None) -> None:
        self.options, self._engine, self._lock = options, engine, ProcessLock()

    @property
    def is_demo(self) -> bool:
        return self._engine.is_demo if self._engine else is_demo(self.options.model)

    def get(self) -> "Engine":
        with self._lock():
            if self._engine is None:
                from .engine import Engine

                self._engine = Engine.open(**asdict(self.options))
            return self._engine

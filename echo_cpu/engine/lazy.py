"""An engine that is opened when it is first needed, so that bad input waits for neither torch nor a download."""

import os
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

from ..errors import InputError, option
from ..presets import DEVICES, PRECISIONS, check_choice, check_range, check_threads
from ..weights.locate import is_demo, locate_adapter
from .locks import ProcessLock

if TYPE_CHECKING:
    from .engine import Engine

MAX_LORA_SCALE = 10.0


@dataclass(frozen=True)
class EngineOptions:
    """The arguments of `Engine.open`."""

    model: str | os.PathLike[str]
    codec: str | os.PathLike[str] | None = None
    device: str = "cpu"
    precision: str = "auto"
    threads: int | None = None
    compile: bool | None = None
    lora: str | os.PathLike[str] | None = None
    lora_scale: float = 1.0

    def __post_init__(self) -> None:
        check_choice("device", self.device, DEVICES)
        check_choice("precision", self.precision, PRECISIONS)
        check_threads(self.threads)
        object.__setattr__(self, "lora_scale", check_lora(self.lora, self.lora_scale))


def check_lora(lora: str | os.PathLike[str] | None, scale: float) -> float:
    """The scale as a plain float, once the adapter's files have been found."""
    scale = check_range("lora_scale", scale, -MAX_LORA_SCALE, MAX_LORA_SCALE)
    if lora is not None:
        locate_adapter(lora)
    elif scale != 1:
        raise InputError(f"{option('lora_scale')} is an adapter's strength. Add {option('lora')}, or leave it out.")
    return scale


class LazyEngine:
    def __init__(self, options: EngineOptions, engine: "Engine | None" = None) -> None:
        self.options, self._engine, self._lock = options, engine, ProcessLock()

    @property
    def is_demo(self) -> bool:
        return self._engine.is_demo if self._engine else is_demo(self.options.model)

    def with_lora(self, lora: str | os.PathLike[str] | None, scale: float) -> "LazyEngine":
        """Another one, so that a reading which holds this one keeps its adapter to the last document."""
        options = replace(self.options, lora=lora, lora_scale=1.0 if lora is None else scale)
        if self._engine is None:
            return LazyEngine(options)
        from ..weights.adapter_files import read_adapter

        adapter = None if lora is None else read_adapter(lora, options.lora_scale)
        return LazyEngine(options, self._engine.with_adapter(adapter))

    def get(self) -> "Engine":
        with self._lock():
            if self._engine is None:
                from .engine import Engine

                self._engine = Engine.open(**asdict(self.options))
            return self._engine

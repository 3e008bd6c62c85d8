"""The leader's engine, which knows the model by its files and loads none of its weights."""

import logging
import os
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from distributed import Client

from ..audio.samples import Samples
from ..engine.engine import Engine
from ..engine.generation import Generation, Latents
from ..engine.lazy import EngineOptions, LazyEngine
from ..engine.placement import Placement
from ..errors import option
from ..model.codec_layers import State
from ..pipeline.caching import from_flac
from ..presets import Settings
from ..storage.cache import digest
from ..weights.adapter import AdaptedTensors
from ..weights.adapter_files import read_adapter
from ..weights.checkpoint import Checkpoint, open_checkpoint
from ..weights.locate import DEMO_NOTICE
from .link import Link
from .orders import Orders
from .roster import Roster
from .tasks import Decode, Done, Encode, Task, Terms

log = logging.getLogger(__name__)


class LeadingEngine(Engine):
    """It has the identities that the cache's keys need. Workers encode and decode for it, and it never samples."""

    def __init__(self, lazy: LazyEngine, client: Client, settings: Settings) -> None:
        super().__init__(*_unloaded(lazy))
        link, dit = Link(client), self.checkpoint.dit
        identities = dit.identity_of([]), dit.identity, self.checkpoint.codec_identity
        terms = Terms(_for_workers(lazy.options), *identities, settings, names_flags=option("seed") != "seed")
        self.link = link
        self.orders = Orders(link, Roster(link, terms, dit._adapter if isinstance(dit, AdaptedTensors) else None))
        self.sounds: dict[str, bytes] = {}  # the present chunk's, by the digest of their latents, if not in the cache

    def encode(self, samples: Samples) -> Latents:
        return self._result(Encode(samples), "voice")

    def decode(self, latents: Latents, settings: Settings, state: State | None = None) -> Iterator[Samples]:
        """Each call is a whole signal, since a reading on a cluster has neither live blocks nor a prefix."""
        if (flac := self.sounds.get(digest(latents))) is None:
            _, [flac] = self._result(Decode([Generation("a finished chunk", latents, True)], settings), "decode")
        yield from_flac(flac)

    def _result(self, task: Task, stage: str) -> Any:
        answers: list[Done] = []
        self.orders.wait(self.orders.place(task, answers.append), stage)
        return answers[0].value


def _unloaded(lazy: LazyEngine) -> tuple[Checkpoint, Placement]:
    """Unlike `Engine.open`, this asks for neither a GPU nor the memory to hold the model."""
    if opened := lazy._engine:
        return opened.checkpoint, opened.placement
    options = lazy.options
    adapter = None if options.lora is None else read_adapter(options.lora, options.lora_scale)
    checkpoint = open_checkpoint(options.model, options.codec).with_adapter(adapter)
    if lazy.is_demo:
        log.info(DEMO_NOTICE)
    return checkpoint, Placement("cpu", options.precision, False)


def _for_workers(options: EngineOptions) -> dict[str, Any]:
    """Paths are made absolute, since a worker that shares the disk need not share the working folder."""
    values = {name: value for name, value in asdict(options).items() if name not in ("lora", "lora_scale")}
    for name in ("model", "codec"):
        if values[name] not in (None, "base", "demo") and os.path.exists(path := os.path.expanduser(values[name])):  # noqa: PTH110, PTH111
            values[name] = os.path.abspath(path)  # noqa: PTH100
    return values

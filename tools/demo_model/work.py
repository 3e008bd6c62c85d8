"""The work folder: all that stages know of each other, and what lets a run resume."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from safetensors import safe_open

from .plan import Limits, RecipeError, Sizes

VERSION = 1  # of everything in the folder

Kind = Literal["utterance", "recording"]


@dataclass
class Progress:
    """How far a trainer has come. Stored with its weights."""

    fraction: float = 0.0
    steps: int = 0
    seconds: float = 0.0
    losses: dict[str, float] = field(default_factory=dict)  # means since the previous save
    method: str = ""
    hardware: str = ""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A name to write under, which becomes `path` only once the file is whole."""
    partial = path.with_name(f"partial-{path.name}")
    yield partial
    partial.replace(path)


def write_json(path: Path, value: object, indent: int | None = 2) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(value, indent=indent) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


class Work:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).resolve()
        self.plan = self.folder / "plan.json"
        self.corpus = self.folder / "corpus.json"
        self.library = self.folder / "libtracks.so"
        self.speech_record = self.folder / "speech.json"  # once it exists, no more shards will come
        self.model = self.folder / "model"
        self.shard_folder = self.folder / "shards"

    def begin(self, sizes: Sizes, limits: Limits) -> None:
        """Start a run here, or take up the one that was started with the same sizes."""
        fixed = {"version": VERSION, "sizes": asdict(sizes)}
        if self.plan.exists() and not fixed.items() <= read_json(self.plan).items():
            raise RecipeError(f"{self.folder} holds a run of another size or version. Name a new folder.")
        self.shard_folder.mkdir(exist_ok=True)
        self.speech_record.unlink(missing_ok=True)
        write_json(self.plan, fixed | {"limits": asdict(limits)})

    @property
    def sizes(self) -> Sizes:
        return Sizes(**read_json(self.plan)["sizes"])

    @property
    def limits(self) -> Limits:
        return Limits(**read_json(self.plan)["limits"])

    def tensors(self, name: str) -> Path:
        return self.folder / f"{name}.safetensors"

    def progress(self, trainer: str) -> Progress:
        if not self.tensors(trainer).exists():
            return Progress()
        with safe_open(self.tensors(trainer), "np") as file:
            return Progress(**json.loads(file.metadata()["progress"]))

    def shard(self, kind: Kind, seed: int) -> Path:
        return self.shard_folder / f"{kind}-{seed}.npz"

    def wait_for_shards(self, kind: Kind, limit: int | None = None) -> list[int]:
        """The seeds of the first `limit` shards, less any that the speech stage gave up on."""
        seeds = range(self.sizes.shards if kind == "utterance" else self.sizes.recordings)[:limit]
        while True:
            final = self.speech_record.exists()
            made = [seed for seed in seeds if self.shard(kind, seed).exists()]
            if final or len(made) == len(seeds):
                return made
            time.sleep(0.2)

    def wait_for_tensors(self, name: str) -> Path:
        while not self.tensors(name).exists():
            time.sleep(0.2)
        return self.tensors(name)

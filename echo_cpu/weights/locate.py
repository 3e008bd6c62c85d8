"""From `--model` and `--codec` to files on disk. No torch."""

import os
from pathlib import Path
from typing import NamedTuple

from ..errors import CheckpointError
from . import hub

BASE_REPO = "jordand/echo-tts-base"
CODEC_REPO = "jordand/fish-s1-dac-min"
WEIGHTS = "pytorch_model.safetensors"
PCA = "pca_state.safetensors"
DEMO = Path(__file__).parents[1] / "demo"
DEMO_NOTICE = "The demo model is a robotic miniature for trying the tool. It is not Echo's quality and cannot clone."

Source = Path | str  # a folder, or a Hub id


class ModelFiles(NamedTuple):
    dit: Path
    codec: Path
    pca: Path


def default_model() -> str:
    return os.environ.get("ECHO_CPU_MODEL") or "base"


def is_demo(model: str | os.PathLike[str]) -> bool:
    """By its name, or by any path to its folder."""
    try:
        return model == "demo" or Path(model).expanduser().samefile(DEMO)
    except (OSError, ValueError, RuntimeError):  # not a folder: `base`, or a Hub id
        return False


def locate(model: str | os.PathLike[str], codec: str | os.PathLike[str] | None = None) -> ModelFiles:
    """Find the three files, fetching those that are on the Hub and not yet here."""
    if model == "synthetic":
        raise CheckpointError("The synthetic model has random weights and cannot speak. Only `bench` takes it.")
    named: dict[object, Source] = {"base": BASE_REPO, "demo": DEMO}
    source = named.get(model) or _source(model, "--model takes base, demo, a folder or a Hub id")
    if codec is not None:
        codec_source = _source(codec, "--codec takes a folder or a Hub id")
    elif isinstance(source, Path) and (source / "codec").is_dir():
        codec_source = source / "codec"
    else:
        codec_source = CODEC_REPO
    # What is local fails first, then the smallest download.
    wanted: dict[str, tuple[Source, str]] = {
        "pca": (source, PCA),
        "dit": (source, WEIGHTS),
        "codec": (codec_source, WEIGHTS),
    }
    order = sorted(wanted, key=lambda part: isinstance(wanted[part][0], str))
    return ModelFiles(**{part: _file(*wanted[part]) for part in order})


def published_files() -> list[Path | None]:
    """Where each file of the published model is, if it has been fetched."""
    return [hub.cached(BASE_REPO, WEIGHTS), hub.cached(CODEC_REPO, WEIGHTS), hub.cached(BASE_REPO, PCA)]


def _source(name: str | os.PathLike[str], usage: str) -> Source:
    path = Path(name).expanduser()
    if os.fspath(name) and path.is_dir():
        return path
    if isinstance(name, str) and hub.REPO_ID.fullmatch(name) and not path.parent.is_dir():
        return name
    raise CheckpointError(f"There is no folder {os.fspath(name)!r}. {usage} such as {BASE_REPO}.")


def _file(source: Source, filename: str) -> Path:
    if isinstance(source, str):
        return hub.fetch(source, filename)
    if not (source / filename).is_file():
        raise CheckpointError(f"{source} has no {filename}. A model folder holds {WEIGHTS} and {PCA}.")
    return source / filename

"""From nothing to a model folder, within a budget of wall-clock time."""

import functools
import importlib
import importlib.metadata
import importlib.util
import logging
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout

from .plan import SHARES, Limits, RecipeError, Sizes
from .processes import supervise
from .work import VERSION, Work, read_json, write_json

log = logging.getLogger(__name__)

SPEECH_SHARE = 0.4  # of the budget, so that the DiT is ready when the codec has had its turns
SAVE_SECONDS, EXPORT_SECONDS = 6, 6  # kept back from training


def build(work: Work, sizes: Sizes, seconds: float, steps: int | None) -> None:
    started = time.time()
    stop = started + seconds - EXPORT_SECONDS
    work.folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work.folder / "run.lock").acquire(timeout=0)
    except Timeout:
        raise RecipeError(f"Another run is using {work.folder}. Wait for it, or name a new folder.") from None
    with lock, ThreadPoolExecutor(1) as background:
        work.begin(sizes, Limits(started + SPEECH_SHARE * seconds, stop - SAVE_SECONDS, steps))
        _prepare(work)
        # The import takes seconds, which are cheap now and dear at the end.
        exporter = background.submit(importlib.import_module, ".export", __package__)
        fitting = [] if work.tensors("quantizer").exists() else ["latent"]
        supervise(["speech", *fitting, *_unfinished(work)], functools.partial(_start, work), stop)

        absent = [name for name in ("quantizer", *SHARES) if not work.tensors(name).exists()]
        if absent:
            raise RecipeError(f"Time ran out before there was any {absent[0]}. Run again with more --seconds.")
        exporter.result().export(work)
        _write_record(work, seconds, time.time() - started)
    log.info("The model is in %s.", work.model)
    if unfinished := _unfinished(work):
        raise RecipeError(f"Training was cut short ({', '.join(unfinished)}). Run again to finish it.")


def _prepare(work: Work) -> None:
    for module in ("scipy", "einops", "echo_tts"):
        if not importlib.util.find_spec(module):
            raise RecipeError(f"{module} is missing. Run `pip install --no-deps scipy einops echo-tts==0.1.4`.")
    from .speech.corpus import build_corpus
    from .speech.flite import build_library

    if not work.library.exists():
        build_library(work.library)
    if not work.corpus.exists():
        try:
            corpus = build_corpus()
        except FileNotFoundError as error:
            raise RecipeError(f"{error.filename} is missing. Install wordnet-base and wamerican.") from error
        write_json(work.corpus, corpus._asdict(), indent=None)


def _unfinished(work: Work) -> list[str]:
    return [name for name in SHARES if work.progress(name).fraction < 1]


def _start(work: Work, name: str, failures: int) -> subprocess.Popen[bytes]:
    environment = dict(os.environ)
    if name == "speech":  # which has a process on each core
        environment |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    if name == "latent" and failures:
        environment["CUDA_VISIBLE_DEVICES"] = ""
    command = [sys.executable, "-m", f"{__package__}.stage", str(work.folder), name, str(failures)]
    return subprocess.Popen(command, cwd=Path(__file__).parents[2], env=environment)


def _write_record(work: Work, budget: float, seconds: float) -> None:
    """`seconds` is this invocation's. A trainer's figures include those that it resumed."""
    record = {
        "version": VERSION,
        "budget_seconds": budget,
        "seconds": round(seconds, 1),
        "torch": importlib.metadata.version("torch"),
        "cpu_cores": os.cpu_count(),
        "sizes": asdict(work.sizes),
        "speech": read_json(work.speech_record) if work.speech_record.exists() else None,
        "trainers": {name: asdict(work.progress(name)) for name in SHARES},
    }
    write_json(work.model / "training.json", record)

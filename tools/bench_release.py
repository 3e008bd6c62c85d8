"""Time the `book` workload beside release 269069f, on full-size random weights.

The two take turns chunk by chunk, so that a machine's drift falls on both alike.

git worktree add ../release 269069f && (cd ../release && python setup.py build_ext --inplace)
python -m tools.bench_release ../release --out results
"""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from echo_cpu.bench.machine import describe_machine
from echo_cpu.bench.speed import results
from echo_cpu.bench.speed.cases import RELEASE
from echo_cpu.bench.speed.ours import Ours
from echo_cpu.bench.speed.runner import Setup, describe_run
from echo_cpu.bench.speed.workload import (
    BOOK,
    BOOK_PAUSE,
    TEXTS,
    Case,
    Timing,
    assumed_frames,
    book_document,
    made_up_voice,
)
from echo_cpu.kernels.native.library import runnable_builds
from echo_cpu.presets import PRESETS

PRESET, VOICE_SECONDS = "clone-safe", 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()

    voice = made_up_voice(VOICE_SECONDS)
    setup = Setup("synthetic", voice=voice)
    ours, machine = Ours(setup.open("cpu"), voice, setup.seed), describe_machine()
    path, case = results.results_path(arguments.out, machine), Case(PRESET, BOOK, "cpu", PRESETS[PRESET])
    theirs = replace(case, label=RELEASE)
    ours.warm_up(case)

    command = [sys.executable, "-P", str(Path(__file__).with_name("release_worker.py"))]
    search = os.pathsep.join(filter(None, [str(arguments.checkout.resolve()), os.environ.get("PYTHONPATH")]))
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": search}, **pipes) as worker:

        def ask(question: object) -> Any:
            assert worker.stdin and worker.stdout
            print(json.dumps(question), file=worker.stdin, flush=True)
            return json.loads(worker.stdout.readline())

        frames = {words: assumed_frames(words) for words in TEXTS[BOOK]}
        book = {"text": book_document(), "frames": frames, "preset": PRESET, "voice": voice.samples.tolist()}
        ask(book | {"threads": machine["threads"], "builds": runnable_builds()})
        ours.between_chunks = lambda: ask("go on")
        timings: dict[Case, list[Timing]] = {case: [], theirs: []}
        for _ in range(arguments.repeats):
            timings[case].append(ours.run(case))
            timings[theirs].append(_timing(ask("finish")))
            print({each.label: round(done[-1].seconds, 1) for each, done in timings.items()}, flush=True)
            run = describe_run(setup, {"cpu": ours}, timings) | {"no_gpu": None, "date": date.today().isoformat()}
            run["command"] = "python -m tools.bench_release ../release --out results"
            results.save(path, machine, run)  # after each round, since a run is long
    print(results.describe(run))


def _timing(stats: dict[str, Any]) -> Timing:
    stats["audio_seconds"] -= BOOK_PAUSE * (stats["chunks"] - 1)
    return Timing(**{name: stats[name] for name in Timing.__dataclass_fields__ if name in stats})


if __name__ == "__main__":
    main()

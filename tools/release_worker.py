"""The other side of `bench_release`. It runs inside a checkout of release 269069f, and so uses that release's names.

It reads a JSON line that describes the book, and then speaks one chunk for each further line. It answers the
last chunk of a reading with that reading's stats.
"""

import importlib
import json
import sys
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np


def old(module: str) -> Any:
    return importlib.import_module(f"echo_cpu.{module}")


def main() -> None:
    book = json.loads(input())
    builds = old("kernels.native.library").BUILDS
    for name in builds.keys() - set(book["builds"]):  # the release knows no cap to VNNI
        del builds[name]
    engine = old("engine").Engine.open(old("weights.checkpoint").synthetic(), threads=book["threads"])
    generate = engine.generate

    def ending_as_assumed(text: str, *rest: Any, **options: Any) -> Any:
        engine.ending = old("bench.speed.ours").AssumedEnding(book["frames"][text.removeprefix("[S1] ")])
        return generate(text, *rest, **options)

    engine.generate = ending_as_assumed
    meter, settings = old("meter").Meter(), old("presets").PRESETS[book["preset"]]
    voice = old("voice").Voice(np.array(book["voice"], np.float32))
    speaker = old("voice").encoded(voice, engine, meter)
    engine.prepare(settings, meter)
    take = engine.generate(next(iter(book["frames"])), speaker, replace(settings, steps=2, frames=16), 0, meter)
    list(engine.decode(take.latents, settings, meter))
    print(json.dumps("ready"), flush=True)

    for _ in sys.stdin:
        print(json.dumps(_read(engine, old("request").Request(book["text"], voice, preset=book["preset"]))), flush=True)


def _read(engine: Any, request: Any) -> dict[str, Any]:
    chunk, paused = 1, 0.0

    def take_turns(progress: Any) -> None:
        nonlocal chunk, paused
        if progress.chunk > chunk:
            chunk, paused = progress.chunk, paused - time.perf_counter()
            print(json.dumps("your turn"), flush=True)
            input()
            paused += time.perf_counter()

    with tempfile.TemporaryDirectory() as folder, old("bench.speed.workload").peak_memory() as peak:
        start = time.perf_counter()
        stream = old("stream").Stream(engine, request, on_progress=take_turns)
        old("reading.output").Output(Path(folder, "book.wav")).write(stream)
        total = time.perf_counter() - start - stream.stats.load_seconds - paused
    return {**asdict(stream.stats), "total": total, "peak_bytes": peak[0]}


if __name__ == "__main__":
    main()

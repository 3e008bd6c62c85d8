"""One process of `bench_parts loading`: python -m tools.first_sample FOLDER PRECISION TEXT VOICE_SECONDS."""

import json
import logging
import sys
import time
from typing import Any

import numpy as np
import psutil

from echo_cpu import Echo, Voice
from echo_cpu.bench.speed.workload import TEXTS, peak_memory
from echo_cpu.units import MAX_FRAMES, SAMPLE_RATE


def main(folder: str, precision: str, text: str, voice_seconds: str) -> None:
    logging.disable(logging.WARNING)  # random weights always run out of window
    started = psutil.Process().create_time()
    noise = np.random.default_rng(0).normal(0, 0.1, int(voice_seconds) * SAMPLE_RATE).astype(np.float32)
    # One guided step needs as much memory as ten.
    options: dict[str, Any] = {"frames": MAX_FRAMES, "steps": 1} if text == "long" else {}
    with peak_memory() as peak:
        tts = Echo.load(folder, precision=precision)
        opened = time.time()
        stream = tts.stream(TEXTS[text].words, Voice(noise) if len(noise) else None, raw=True, **options)
        next(stream)
        first_sample = time.time()
        for _ in stream if text == "long" else ():
            pass
    loaded = opened + stream.stats.load_seconds
    print(json.dumps({"loaded": loaded - started, "first_sample": first_sample - started, "peak_gib": peak[0] / 2**30}))


if __name__ == "__main__":
    main(*sys.argv[1:])

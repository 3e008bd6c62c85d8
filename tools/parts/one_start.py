"""One process of starts.py. It takes a model's folder and a voice's seconds: 0 for none, null to only load."""

import json
import logging
import sys
import time

import psutil

from echo_cpu import Echo
from echo_cpu.bench.speed.workload import BOOK, TEXTS, made_up_voice, peak_memory
from echo_cpu.units import MAX_FRAMES

from .common import SETTINGS, seconds


def main(folder: str, voice_seconds: float | None) -> None:
    logging.disable(logging.WARNING)  # random weights always run out of window
    process, tts = psutil.Process(), Echo.lazy(folder)
    with peak_memory() as peak:
        engine = tts.engine
        figures = seconds(loading=lambda: engine.prepare(SETTINGS))
        figures["started"] = time.time() - process.create_time()
        if voice_seconds is not None:  # one guided step needs as much memory as ten
            voice = made_up_voice(voice_seconds) if voice_seconds else None
            with tts.stream(
                TEXTS[BOOK][-1], voice, raw=True, int8=True, frames=MAX_FRAMES, steps=2, cfg_max_t=0.9, cfg_min_t=0
            ) as stream:
                next(stream)
    print(json.dumps(figures | {"peak_gib": peak[0] / 2**30, "shared_gib": process.memory_info().shared / 2**30}))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))

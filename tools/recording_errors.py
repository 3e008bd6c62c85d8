"""The word error rate of a whole recording: python -m tools.recording_errors DOCUMENT RECORDING.wav"""

import argparse

import numpy as np
import soundfile

from echo_cpu import plan
from echo_cpu.listening.recognition import Transcriber, word_errors

LEAST_PAUSE = 2000  # samples of digital silence, which only the pauses between chunks have


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("document")
    parser.add_argument("recording")
    parser.add_argument("--whisper", default="openai/whisper-base")
    arguments = parser.parse_args()

    samples, whisper = soundfile.read(arguments.recording, dtype="float32")[0], Transcriber(arguments.whisper)
    sounding = np.flatnonzero(samples)
    chunks = np.split(sounding, np.flatnonzero(np.diff(sounding) > LEAST_PAUSE) + 1)
    heard = " ".join(whisper.transcribe(samples[chunk[0] : chunk[-1] + 1]) for chunk in chunks)
    errors, words = word_errors(" ".join(chunk.text for chunk in plan(arguments.document).chunks), heard)
    print(f"{errors} errors in {words} words: {errors / words:.1%}")


if __name__ == "__main__":
    main()

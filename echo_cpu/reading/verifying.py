"""Whisper as the judge of each chunk."""

from ..audio.samples import Samples
from ..listening.recognition import DEFAULT_MODEL, Transcriber, word_errors

# Whisper errs too, above all on names. So a chunk passes with one word wrong, and one more for every ten.
_WORDS_PER_ERROR = 10


class Verifier:
    def __init__(self, model: str | None = None) -> None:
        self.name = model or DEFAULT_MODEL
        self._transcriber = Transcriber(self.name)

    def hear(self, samples: Samples) -> str:
        return self._transcriber.transcribe(samples)

    def faults(self, text: str, heard: str) -> int:
        errors, words = word_errors(text, heard)
        if not words:  # only a cue, such as (laughs)
            return 0
        return errors if errors > min(1 + words // _WORDS_PER_ERROR, words // 2) else 0

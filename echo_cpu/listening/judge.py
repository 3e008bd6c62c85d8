"""Whisper as the judge of each chunk."""

from ..audio.samples import Samples
from .recognition import DEFAULT_MODEL, Transcriber, longest_omission, word_errors

# Whisper errs too, above all on names. So a chunk passes with one word wrong, and one more for every ten.
_WORDS_PER_ERROR = 10
_OMISSION = 3  # words missing in a row are never Whisper's slip


class WhisperJudge:
    def __init__(self, model: str | None = None) -> None:
        self.name = model or DEFAULT_MODEL
        self._transcriber = Transcriber(self.name)

    def hear(self, samples: Samples) -> str:
        return self._transcriber.transcribe(samples)

    def faults(self, text: str, heard: str) -> int:
        errors, words = word_errors(text, heard)
        if not words:  # only a cue, such as (laughs)
            return 0
        allowed = min(1 + words // _WORDS_PER_ERROR, words // 2)
        return errors if errors > allowed or longest_omission(text, heard) >= _OMISSION else 0

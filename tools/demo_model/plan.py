"""How much a run makes, and how its stages divide the time."""

from dataclasses import dataclass


class RecipeError(Exception):
    """A failure whose message says what to do next."""


@dataclass(frozen=True)
class Sizes:
    shards: int = 260
    prompts: int = 150  # in a shard: about 19 minutes of speech
    recordings: int = 18  # shards of flite's own waveforms
    recorded_prompts: int = 30
    encoder_rows: int = 5
    decoder_rows: int = 4
    row_frames: int = 140  # longer than the codec's attention windows; a multiple of 20
    dit_tokens: int = 24000  # frames plus bytes in a batch


REHEARSAL = Sizes(3, 20, 1, 2, encoder_rows=4, decoder_rows=1, row_frames=20, dit_tokens=1)

# Stages that can do with the first few shards start while the rest are being made.
SPACE_SHARDS, QUANTIZER_SHARDS, ENCODER_SHARDS, DECODER_SHARDS = 12, 24, 36, 72

# Of the time left for training. The encoder only reads references, so it matters least.
SHARES = {"encoder": 0.13, "decoder": 0.35, "dit": 0.52}


@dataclass(frozen=True)
class Limits:
    """When one invocation must stop. Times are on the wall clock, which all processes share."""

    speech_end: float
    training_end: float
    steps: int | None  # for each trainer, if it gets that far before its time is up

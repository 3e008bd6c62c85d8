"""The shapes of the DiT's batches. Each is one CUDA graph."""

from typing import NamedTuple


class Bucket(NamedTuple):
    frames: int
    min_bytes: int
    max_bytes: int
    reference: int  # frames
    early: float  # per cent of batches at the start
    late: float  # and from a fifth of the way on
    prefix: int = 0  # frames, for blockwise continuation
    rollout: bool = False

    def weight(self, fraction: float) -> float:
        mix = min(fraction / 0.2, 1)
        return self.early * (1 - mix) + self.late * mix

    def rows(self, tokens: int) -> int:
        return max(tokens // (self.frames + self.max_bytes), 3)


BUCKETS = (
    Bucket(80, 0, 56, 128, 30, 8),
    Bucket(128, 0, 88, 160, 35, 16),
    Bucket(176, 56, 128, 160, 20, 16),
    Bucket(256, 88, 184, 320, 8, 14),
    Bucket(416, 40, 184, 160, 2, 6),
    Bucket(640, 150, 480, 640, 1, 7),
    Bucket(640, 0, 200, 2560, 1, 3),
    Bucket(64, 0, 184, 160, 2, 7, prefix=256),
    Bucket(160, 60, 480, 160, 1, 4, prefix=640),
    Bucket(160, 0, 96, 160, 0, 9, rollout=True),
    Bucket(352, 40, 200, 256, 0, 6, rollout=True),
    Bucket(640, 0, 320, 160, 0, 3, rollout=True),
)

"""Random speech for either half of the codec."""

from torch import Tensor

from ..latent.speakers import Speakers
from ..speech.features import FEATURES
from ..tensors import Shards, arange, randint


class Crops:
    def __init__(self, shards: Shards, frames: int) -> None:
        self.features, self.voices, self.frames = shards["features"], shards.frame_voices(), frames
        self.speakers = Speakers()

    def draw(self, rows: int, length: int) -> Tensor:
        """[rows, frames, 109], spliced from crops of `length` frames, each by another speaker."""
        start = randint(len(self.features) - length, rows * self.frames // length)
        features = self.features[start[:, None] + arange(length)]
        return self.speakers.apply(features, self.speakers.draw(self.voices[start])).view(rows, -1, FEATURES)

"""Draws the DiT's batches on the device, from speech that is held there."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..latent.space import Space
from ..latent.speakers import Speakers
from ..speech.alignment import NO_PHONE
from ..speech.features import LOUDNESS, PITCH, VOICING
from ..speech.flite import VOICES
from ..tensors import Shards, arange, chance, randint, randn, uniform
from .buckets import Bucket
from .forward import PATCH

Batch = dict[str, Tensor]  # every value has a row for each example


def per_row(low: float, high: float, n: int) -> Tensor:
    return uniform(low, high, n, 1, 1)


class Speech:
    """All utterances, end to end."""

    def __init__(self, space: Space, shards: Shards) -> None:
        self.space, self.speakers = space, Speakers()
        self.features, self.text = shards["features"], shards["text"]
        self.frame_phone, self.frame_byte = shards["frame_phone"], shards["frame_byte"]
        self.byte_phone, self.byte_time = shards["byte_phone"], shards["byte_time"]
        frames, self.sizes, voice = shards["sizes"].unbind(1)
        first_frame, first_byte = frames.cumsum(0) - frames, self.sizes.cumsum(0) - self.sizes
        self.table = torch.stack([first_frame, frames, first_byte, self.sizes, voice], 1)
        self.voice_frames = torch.stack([frames[voice == v].sum() for v in range(len(VOICES))])
        self.voice_start = self.voice_frames.cumsum(0) - self.voice_frames


class Batches:
    def __init__(self, speech: Speech, bucket: Bucket) -> None:
        self.speech, self.bucket = speech, bucket
        self.pool = speech.table[(speech.sizes >= bucket.min_bytes) & (speech.sizes <= bucket.max_bytes)]

    def draw(self, n: int) -> Batch:
        speech, bucket = self.speech, self.bucket
        first_frame, frames, first_byte, size, voice = self.pool[randint(len(self.pool), n), :, None].unbind(1)
        speakers = speech.speakers.draw(voice[:, 0])

        def index_of(positions: Tensor) -> Tensor:
            return first_frame + positions.minimum(frames - 1)

        def latents(positions: Tensor) -> Tensor:
            """Zero after the end of speech."""
            features = speech.speakers.apply(speech.features[index_of(positions)], speakers)
            return speech.space.to_latent(features) * (positions < frames)[..., None]

        start = torch.zeros_like(frames)
        if bucket.prefix:
            start = randint((frames[:, 0] + 8).clamp(max=bucket.prefix), n)[:, None] * chance(0.85, n, 1)
            start = torch.where(chance(0.8, n, 1), start // PATCH * PATCH, start)
        steps, places = arange(bucket.frames), arange(bucket.max_bytes)
        positions = start + steps
        index, byte_index = index_of(positions), first_byte + places.minimum(size - 1)
        window = torch.where(chance(0.3, n, 1), bucket.frames * uniform(0.25, 1, n, 1), bucket.frames)
        batch = {
            "x0": latents(positions),
            "positions": positions,
            "window": steps < window,
            "spoken": positions < frames,
            "phone": torch.where(positions < frames, speech.frame_phone[index], NO_PHONE).long(),
            "place": speech.frame_byte[index].long(),
            "text": speech.text[byte_index].long(),
            "text_mask": places < size,
            "byte_phone": speech.byte_phone[byte_index].long(),
            "byte_time": speech.byte_time[byte_index],
        }
        if bucket.prefix:
            before = arange(bucket.prefix)[None]
            prefix = latents(before)
            # As imperfect as the model's own output.
            prefix = prefix * per_row(0.9, 1.15, n) + per_row(0, 0.3, n) * torch.randn_like(prefix)
            batch["prefix"] = prefix * (before < start)[..., None]
            batch["prefix_mask"] = before[:, ::PATCH] < start
        batch["reference"] = self._reference(voice, speakers)
        batch["reference_mask"] = arange(bucket.reference)[::PATCH] < bucket.reference * uniform(0.1, 1.3, n, 1)
        return batch

    def _reference(self, voice: Tensor, speakers: Tensor) -> Tensor:
        """Other speech by the same speakers, degraded roughly as the encoder and the quantiser degrade it."""
        speech, frames, n = self.speech, self.bucket.reference, len(voice)
        offset = speech.voice_start[voice] + randint(speech.voice_frames[voice[:, 0]] - frames, n)[:, None]
        speakers = speakers + F.pad(randn(n, 4) * speech.speakers.colour * uniform(0, 3, n, 1), (2, 0))
        features = speech.speakers.apply(speech.features[offset + arange(frames)], speakers)
        features[..., LOUDNESS] += per_row(-0.8, 0.6, n)
        jitter = per_row(0, 0.15, n) * torch.randn_like(features[:, ::8, PITCH:])
        features[..., PITCH:] *= jitter.exp().repeat_interleave(8, 1)

        latent = speech.space.to_latent(features)
        # Where there is no voicing, the encoder can only guess the pitch.
        pitch, unvoiced = latent[..., :1], features[..., VOICING].mean(-1, keepdim=True) < 0.2
        pitch += unvoiced * per_row(0, 1.5, n) * (torch.randn_like(pitch) - 0.6 * (pitch + 1))
        kept = 1 / (1 + (per_row(0.1, 0.8, n) / speech.space.spread) ** 4)  # small channels are lost first
        noisy = latent + per_row(0.1, 0.6, n) * torch.randn_like(latent)
        return kept * (noisy + 0.05 * torch.randn_like(latent[:, :1]))

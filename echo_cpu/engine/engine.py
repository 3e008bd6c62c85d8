"""A loaded model that makes one window of speech at a time."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

import samplers

from ..errors import InputError
from ..kernels.gpu import is_out_of_memory
from ..kernels.threads import use_threads
from ..meter import Meter
from ..model.codec_layers import State
from ..presets import DEVICES, PRECISIONS, Settings, check_choice, check_seed, check_threads
from ..text.frames import estimate_frames, spoken_bytes
from ..text.tokens import tokenize
from ..units import FRAME_SAMPLES, MAX_FRAMES
from ..weights.checkpoint import Checkpoint, open_checkpoint, synthetic
from ..weights.locate import is_demo, published_files
from .ending import BLOCK_CLEARANCE, CLEARANCE, FLAT_FRAMES, PINNED_CLEARANCE, Ending, could_hold, first_flat
from .loaded import LoadedModel
from .memory import needed_bytes, require_memory
from .placement import Placement
from .sampling import Conditioned, NotFinite, guidance, schedule

log = logging.getLogger(__name__)

Result = TypeVar("Result")

DEMO_NOTICE = "The demo model is a robotic miniature for trying the tool. It is not Echo's quality and cannot clone."
MAX_REFERENCE_FRAMES = 10 * MAX_FRAMES


@dataclass(frozen=True)
class Generation:
    latents: Tensor  # [frames, latent size], cut at the end of speech; empty if the model said nothing
    complete: bool  # False if words may be missing, as when speech ran to the window's end


class Engine:
    def __init__(self, checkpoint: Checkpoint, placement: Placement) -> None:
        self.checkpoint, self.placement = checkpoint, placement
        self.model = LoadedModel(checkpoint)
        self.ending = Ending()
        self.is_demo = is_demo(Path(checkpoint.dit.origin).parent)

    @classmethod
    def open(
        cls,
        model: str | os.PathLike[str] | Checkpoint,
        codec: str | os.PathLike[str] | None = None,
        *,
        device: str = "cpu",
        precision: str = "auto",
        threads: int | None = None,
        compile: bool | None = None,
    ) -> "Engine":
        """Check everything that can be checked, and fetch the files. Weights are read by `prepare`, or on use."""
        check_choice("device", device, DEVICES)
        check_choice("precision", precision, PRECISIONS)
        use_threads(check_threads(threads))
        placement = Placement(device, precision, compile)

        def fitting(checkpoint: Checkpoint) -> Checkpoint:
            require_memory(needed_bytes(checkpoint, placement.cpu, hybrid=device == "hybrid"), "This model")
            return checkpoint

        if model == "base" and not all(published_files()):
            fitting(synthetic())  # of the same size, so that nobody downloads 7.5 GB in vain
        engine = cls(fitting(model if isinstance(model, Checkpoint) else open_checkpoint(model, codec)), placement)
        if engine.is_demo:
            log.info(DEMO_NOTICE)
        return engine

    def prepare(self, settings: Settings, meter: Meter) -> None:
        """Load now what speaking with these settings will need."""

        def load() -> None:
            self.model.text_encoder(self.placement.encoders, meter)
            self.model.dit(self.placement.dit(settings), meter)

        self._safely(load, meter)
        self.model.modulations(schedule(settings), self.placement.cpu.precise, meter)
        self.model.decoder(self.placement.decoder(settings), meter)

    def expect(self, texts: Iterable[str], settings: Settings) -> None:
        """Announce a whole job, so that a long one can be compiled for."""
        passes = guidance(settings, True).passes(schedule(settings))
        windows = ((self._first_window(text, settings), len(text)) for text in texts)
        self.placement.expect(passes * sum(self.checkpoint.dit_size.pass_flops(*window) for window in windows))

    def precision(self, settings: Settings) -> str:
        return self.placement.dit(settings).precision

    def identity(self, settings: Settings | None = None) -> str:
        """Changes with whatever in this engine changes a generation or, without settings, an encoding."""
        if settings is None:
            return f"{self.checkpoint.fingerprint}:{self.placement.cpu.precise.precision}"
        precisions = self.precision(settings), self.placement.decoder(settings).precision
        return f"{self.identity()}:{precisions}:{replace(settings, preset='')}"

    def encode(self, samples: np.ndarray, meter: Meter) -> Tensor:
        """Latents for mono 44.1 kHz audio: whole patches of its first 300 s, encoded in independent pieces."""
        patch = self.checkpoint.dit_size.patch
        frames = min(len(samples) // FRAME_SAMPLES, MAX_REFERENCE_FRAMES) // patch * patch
        if not frames:
            raise InputError("The recording is too short to encode. Use several seconds of speech.")
        encoder = self.model.codec_encoder(self.placement.cpu.precise, meter)
        tiles: list[Tensor] = []
        with meter.stage("voice"):
            meter.advance("voice", 0, frames)
            audio = torch.tensor(samples[: frames * FRAME_SAMPLES], dtype=torch.float32)
            for piece in audio.split(MAX_FRAMES * FRAME_SAMPLES):
                for tile in encoder(piece):
                    tiles.append(tile)
                    meter.advance("voice", sum(map(len, tiles)), frames)
        return torch.cat(tiles)

    def generate(
        self,
        text: str,
        speaker: Tensor | None,
        settings: Settings,
        seed: int,
        meter: Meter,
        *,
        raw: bool = False,
    ) -> Generation:
        """Sample `text` in one window, and again in a larger one for as long as speech runs out of it.

        `speaker` is latents, from `encode` or an earlier take. A pinned window is never changed, and `raw`
        samples once and cuts by upstream's rule.
        """
        frames, seed = self._first_window(text, settings), check_seed(seed)
        pinned = raw or settings.frames is not None
        # The fastest speech takes a frame a byte.
        shorten = partial(self.ending.frames_worth_keeping, at_least=spoken_bytes(text))
        keep = shorten if settings.drop_silence else None

        def sample() -> Tensor:
            noise = self._noise(frames, settings, torch.Generator().manual_seed(seed))
            return self._conditioned(text, speaker, settings, meter).sample(noise, keep=keep)

        while True:
            latents = self._safely(sample, meter)
            end = self.ending.end(latents)
            silence = len(latents) - end
            if raw and (cut := first_flat(latents)) < end:
                return Generation(latents[:cut], False)
            if silence < CLEARANCE and len(latents) < frames:
                keep = None  # the end was foreseen wrongly
            elif silence >= CLEARANCE or pinned or frames == MAX_FRAMES:
                ended = silence >= (PINNED_CLEARANCE if pinned else CLEARANCE)
                return Generation(latents[:end], ended and could_hold(end, text))
            else:
                frames = min(MAX_FRAMES, max(2 * frames, estimate_frames(text)))
            meter.retries += 1

    def generate_blocks(
        self,
        text: str,
        speaker: Tensor | None,
        settings: Settings,
        seed: int,
        meter: Meter,
        *,
        prefix: Tensor | None = None,
    ) -> Iterator[Generation]:
        """Sample `settings.block_frames` at a time, each block seeing those before, until speech ends.

        The takes follow each other, and only the last can be incomplete. `prefix` is the latents of a
        recording to continue; `text` then starts with what it says. Prefix and blocks share one window.
        """
        latents = torch.zeros(0, self.checkpoint.dit_size.latent) if prefix is None else prefix
        begin = given = len(latents)
        window = min(MAX_FRAMES, begin + (settings.frames or MAX_FRAMES))
        if window - begin < FLAT_FRAMES and begin:
            raise InputError("The recording to continue leaves no room in the 30 s window. Use a shorter one.")
        block = settings.block_frames or self._first_window(text, settings)
        generator = torch.Generator().manual_seed(check_seed(seed))
        conditioned: dict[str, Conditioned] = {}  # by arithmetic, which a GPU failure can change

        def sample(noise: Tensor) -> Tensor:
            ops = self.placement.encoders
            if ops.description not in conditioned:
                conditioned[ops.description] = self._conditioned(text, speaker, settings, meter)
            encoder = self.model.prefix_encoder(ops, meter)
            with meter.stage("sample"):
                context = encoder(latents) if len(latents) else None
            return conditioned[ops.description].sample(noise, start=len(latents), prefix=context)

        while True:
            noise = self._noise(min(block, window - len(latents)), settings, generator)
            latents = torch.cat([latents, self._safely(partial(sample, noise), meter)])
            end = max(given, begin + self.ending.end(latents[begin:]))
            silence = len(latents) - end
            if silence >= BLOCK_CLEARANCE or len(latents) == window:
                ended = silence >= (PINNED_CLEARANCE if settings.frames else CLEARANCE)
                yield Generation(latents[given:end], ended and could_hold(end, text))
                return
            yield Generation(latents[given:end], True)
            given = end

    def decode(
        self, latents: Tensor, settings: Settings, meter: Meter, state: State | None = None
    ) -> Iterator[np.ndarray]:
        """Samples, a tile at a time. Calls that share a `state` (an empty dict at first) make one signal."""
        decoder = self.model.decoder(self.placement.decoder(settings), meter)
        tiles, done = decoder(latents, {} if state is None else state), 0
        while done < len(latents):
            meter.advance("decode", done, len(latents))
            with meter.stage("decode"):
                samples = next(tiles).numpy()
            if not np.isfinite(samples).all():
                raise NotFinite("codec")
            done += len(samples) // FRAME_SAMPLES
            yield samples

    def _first_window(self, text: str, settings: Settings) -> int:
        tokenize(text)  # refuses what cannot be spoken
        return settings.frames or estimate_frames(text, settings.frames_per_byte)

    def _noise(self, frames: int, settings: Settings, generator: torch.Generator) -> Tensor:
        return samplers.initial_noise(frames, self.checkpoint.dit_size.latent, generator, settings.truncation)

    def _conditioned(self, text: str, speaker: Tensor | None, settings: Settings, meter: Meter) -> Conditioned:
        ops, patch = self.placement.encoders, self.checkpoint.dit_size.patch
        voice = None
        if speaker is not None and len(speaker) >= patch:
            voice = self.model.speaker_context(speaker[: len(speaker) // patch * patch], ops, meter)
        with meter.stage("text"):
            words = self.model.text_encoder(ops, meter)(tokenize(text))
            if ops.device.type == "cuda":
                torch.cuda.synchronize()  # or this stage's time would be counted in the next
        modulations = self.model.modulations(schedule(settings), self.placement.cpu.precise, meter)
        return Conditioned(
            self.model.dit(self.placement.dit(settings), meter), modulations, words, voice, settings, meter
        )

    def _safely(self, work: Callable[[], Result], meter: Meter) -> Result:
        """Do `work`, again in a safer way each time that the GPU fails at it."""
        while self.placement.device == "hybrid":
            failed = self.placement.encoders
            try:
                return work()
            except (RuntimeError, NotFinite) as error:
                if isinstance(error, RuntimeError) and not is_out_of_memory(error):
                    raise
                meter.warn(self.placement.retreat(failed, out_of_memory=isinstance(error, RuntimeError)))
            self.model.unload(failed)
            torch.cuda.empty_cache()
            if self.placement.device == "cpu":
                require_memory(
                    needed_bytes(self.checkpoint, self.placement.cpu, hybrid=False),
                    "After the GPU failed, the CPU",
                )
        return work()

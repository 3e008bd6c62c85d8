"""A loaded model that makes one window of speech at a time."""

import copy
import functools
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

import samplers

from ..audio.samples import Samples
from ..errors import InputError
from ..kernels.threads import use_threads
from ..meter import current_meter
from ..model.codec_layers import State
from ..presets import DEVICES, PRECISIONS, PRESETS, Settings, check_choice, check_seed, check_threads
from ..storage.cache import digest
from ..text.frames import estimate_frames
from ..text.tokens import tokenize
from ..units import FRAME_SAMPLES, MAX_FRAMES
from ..weights.adapter import Adapter
from ..weights.adapter_files import read_adapter
from ..weights.checkpoint import Checkpoint, open_checkpoint, synthetic
from ..weights.locate import DEMO_NOTICE, is_demo, published_files
from .calibration.findings import Findings
from .calibration.foresight import measure_foresight
from .ending import BLOCK_CLEARANCE, CLEARANCE, FLAT_FRAMES, PINNED_CLEARANCE, WINDOW_CLEARANCE, Ending, first_flat
from .generation import Generation, Latents
from .loaded import LoadedModel
from .memory import needed_bytes, require_memory
from .mixes import Mixes
from .placement import Placement
from .recovery import BadValues, make_room, step_down
from .sampling import Conditioned, guidance, schedule
from .signal import Signal

log = logging.getLogger(__name__)

Result = TypeVar("Result")

MAX_REFERENCE_FRAMES = 10 * MAX_FRAMES


class Engine:
    def __init__(self, checkpoint: Checkpoint, placement: Placement, base: "Engine | None" = None) -> None:
        """`base` is the engine of the same checkpoint without its adapter."""
        self.checkpoint, self.placement, self._base = checkpoint, placement, base
        self.model: LoadedModel = base.model.with_adapter(checkpoint) if base else LoadedModel(checkpoint)
        self.findings = Findings(checkpoint)
        self.mixes = Mixes(checkpoint, placement, self.findings)
        self.is_demo = is_demo(Path(checkpoint.dit.origin).parent)
        # A benchmark on random weights, which never fall silent, replaces these two.
        self.ending_of: Callable[[str], Ending] = Ending
        self.assumes_foresight = False
        # What decides latents from text, and what decides samples from latents and back. The arithmetic counts as
        # it was asked for, so that work can go on where `auto` means another, as after a GPU's failure.
        self.dit_identity = f"{checkpoint.dit.identity}:{placement.requested_precision}"
        self.codec_identity = f"{checkpoint.codec_identity}:{placement.requested_precision}"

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
        lora: str | os.PathLike[str] | None = None,
        lora_scale: float = 1.0,
    ) -> "Engine":
        """Check everything that can be checked, and fetch the files. Weights are read by `prepare`, or on use."""
        check_choice("device", device, DEVICES)
        check_choice("precision", precision, PRECISIONS)
        use_threads(check_threads(threads))
        placement = Placement(device, precision, compile)
        adapter = None if lora is None else read_adapter(lora, lora_scale)

        def fitting(checkpoint: Checkpoint) -> Checkpoint:
            require_memory(needed_bytes(checkpoint, placement.choice, placement.sampler), "This model")
            return checkpoint

        if model == "base" and not all(published_files()):
            fitting(synthetic()).with_adapter(adapter)  # of the same size, so that nobody downloads 7.5 GB in vain
        with placement.cpu.running():
            checkpoint = model if isinstance(model, Checkpoint) else open_checkpoint(model, codec)
        engine = cls(fitting(checkpoint), placement)
        if engine.is_demo:
            log.info(DEMO_NOTICE)
        return engine.with_adapter(adapter)

    def with_adapter(self, adapter: Adapter | None) -> "Engine":
        """The engine for this adapter in place of any other. This one stays as it is, for the work that is using it."""
        base = self._base or self
        checkpoint = base.checkpoint.with_adapter(adapter)
        if checkpoint.dit.identity == self.checkpoint.dit.identity:
            return self
        return base if checkpoint is base.checkpoint else Engine(checkpoint, base.placement.apart(), base)

    def as_hybrid(self) -> "Engine":
        """With the codec on the CPU. It shares what is loaded, so that a GPU need not hold the model twice."""
        other = copy.copy(self)
        other.placement = self.placement.as_hybrid()
        other.mixes = Mixes(self.checkpoint, other.placement, self.findings)
        return other

    def prepare(self, settings: Settings) -> None:
        """Load now what speaking with these settings will need."""

        def load() -> None:
            self.model.dit(self.mixes.dit(settings))
            self.model.text_encoder(self.placement.sampler)

        self._safely(load)
        self.model.modulations(schedule(settings), self.placement.cpu)
        self._safely(lambda: self.model.decoder(self.mixes.decoder(settings)), decoding=settings)

    def expect(self, texts: Iterable[str], settings: Settings) -> None:
        """Announce a whole job, so that a long one can be compiled for."""
        passes = guidance(settings, True).passes(schedule(settings))
        windows = ((first_window(text, settings), len(text)) for text in texts)
        self.placement.expect(passes * sum(self.checkpoint.dit_size.pass_flops(*window) for window in windows))

    def drops_silence(self, settings: Settings) -> bool:
        """Where the settings leave it open, the calibration decides. A pinned window is left whole."""
        if settings.drop_silence is not None or settings.frames is not None:
            return bool(settings.drop_silence)
        if self.assumes_foresight:
            return True
        trial = replace(PRESETS["clone-safe"], int8=settings.int8)

        def sample(text: str, speaker: Tensor | None, ending: Ending | None) -> Tensor:
            noise = self._noise(estimate_frames(text), trial, torch.Generator().manual_seed(0))
            return self._conditioned(text, speaker, trial).sample(noise, ending=ending)

        def find() -> bool:
            measure = functools.partial(measure_foresight, sample, self.ending_of)
            return bool(self.findings.get("foresight", self.mixes.dit(trial).description, measure)["foreseen"])

        return self._safely(find)

    def encode(self, samples: Samples) -> Latents:
        """Latents for mono 44.1 kHz audio: whole patches of its first 300 s, encoded in independent pieces."""
        patch, meter, ops = self.checkpoint.dit_size.patch, current_meter(), self.placement.cpu
        frames = min(len(samples) // FRAME_SAMPLES, MAX_REFERENCE_FRAMES) // patch * patch
        if not frames:
            raise InputError("The recording is too short to encode. Use several seconds of speech.")
        tiles: list[Tensor] = []
        with meter.stage("voice"), ops.running():
            meter.advance("voice", 0, frames)
            encoder = self.model.codec_encoder(ops)
            audio = torch.tensor(samples[: frames * FRAME_SAMPLES], dtype=torch.float32)
            for piece in audio.split(MAX_FRAMES * FRAME_SAMPLES):
                for tile in encoder(piece):
                    tiles.append(tile)
                    meter.advance("voice", sum(map(len, tiles)), frames)
        return np.concatenate(tiles)

    def generate(
        self, text: str, speaker: Latents | None, settings: Settings, seed: int, *, raw: bool = False
    ) -> Generation:
        """Sample `text` in one window, and again in a larger one for as long as speech runs out of it.

        `speaker` comes from `encode` or an earlier generation. A pinned window is never changed, and `raw`
        samples once and cuts by upstream's rule.
        """
        frames, seed, ending = first_window(text, settings, raw), check_seed(seed), self.ending_of(text)
        pinned, drops = (
            raw or settings.frames is not None,
            settings.drop_silence if raw else self.drops_silence(settings),
        )
        conditioned = self._conditioner(text, speaker, settings)

        def sample() -> Tensor:
            noise = self._noise(frames, settings, torch.Generator().manual_seed(seed))
            with conditioned() as model:
                return model.sample(noise, ending=ending if drops else None)

        with self.placement.cpu.running():
            while True:
                latents = self._safely(sample)
                end = ending.end(latents)
                silence = len(latents) - end
                if raw and (cut := first_flat(latents)) < end:
                    return Generation(text, latents[:cut].numpy(), False)
                if silence >= CLEARANCE or pinned or frames == MAX_FRAMES:
                    ended = silence >= (PINNED_CLEARANCE if pinned else CLEARANCE)
                    return Generation(text, latents[:end].numpy(), ended and ending.could_hold(end))
                frames = min(MAX_FRAMES, max(2 * frames, estimate_frames(text)))
                current_meter().retries += 1

    def generate_blocks(
        self, text: str, speaker: Latents | None, settings: Settings, seed: int, *, prefix: Latents | None = None
    ) -> Iterator[Generation]:
        """Sample `settings.block_frames` at a time, each block seeing those before, until speech ends.

        The blocks follow each other, and only the last can be incomplete. `prefix` is the latents of a
        recording to continue; `text` then starts with what it says. Prefix and blocks share one window.
        """
        latents = torch.zeros(0, self.checkpoint.dit_size.latent) if prefix is None else torch.from_numpy(prefix)
        begin = given = len(latents)
        window = min(MAX_FRAMES, begin + (settings.frames or MAX_FRAMES))
        if window - begin < FLAT_FRAMES and begin:
            raise InputError("The recording to continue leaves no room in the 30 s window. Use a shorter one.")
        block, ending = settings.block_frames or first_window(text, settings), self.ending_of(text)
        generator = torch.Generator().manual_seed(check_seed(seed))
        conditioned = self._conditioner(text, speaker, settings)

        def sample(noise: Tensor) -> Tensor:
            with conditioned() as model:
                encoder = self.model.prefix_encoder(model.dit.ops)
                with current_meter().stage("sample"):
                    context = encoder(latents) if len(latents) else None
                return model.sample(noise, start=len(latents), prefix=context)

        while True:
            with self.placement.cpu.running():
                noise = self._noise(min(block, window - len(latents)), settings, generator)
                latents = torch.cat([latents, self._safely(functools.partial(sample, noise))])
                end = max(given, begin + ending.end(latents[begin:]))
            silence = len(latents) - end
            if silence >= BLOCK_CLEARANCE or len(latents) == window:
                ended = silence >= (PINNED_CLEARANCE if settings.frames else CLEARANCE)
                yield Generation(text, latents[given:end].numpy(), ended and ending.could_hold(end))
                return
            yield Generation(text, latents[given:end].numpy(), True)
            given = end

    def decode(self, latents: Latents, settings: Settings, state: State | None = None) -> Iterator[Samples]:
        """Samples, a tile at a time. Calls that share a `state` (an empty dict at first) make one signal."""
        signal, meter = ({} if state is None else state).setdefault(Signal, Signal()), current_meter()
        signal.extend(torch.from_numpy(latents))
        tiles = functools.cache(lambda _: signal.rest(self.model.decoder(self.mixes.decoder(settings))))

        def next_tile() -> Samples:
            ops = self.placement.decoder(settings)
            rest = tiles(ops)
            meter.advance("decode", len(latents) - signal.frames_left, len(latents))
            with meter.stage("decode"), ops.running():
                return next(rest).numpy()

        while signal.frames_left:
            yield self._safely(next_tile, decoding=settings)

    def _noise(self, frames: int, settings: Settings, generator: torch.Generator) -> Tensor:
        return samplers.initial_noise(frames, self.checkpoint.dit_size.latent, generator, settings.truncation)

    def _conditioner(
        self, text: str, speaker: Latents | None, settings: Settings
    ) -> Callable[[], AbstractContextManager[Conditioned]]:
        """Encodes the text once for each arithmetic, which a GPU's failure can change."""
        voice = None if speaker is None else torch.from_numpy(speaker)
        once = functools.lru_cache(1)(lambda _: self._conditioned(text, voice, settings))

        @contextmanager
        def conditioned() -> Iterator[Conditioned]:
            try:
                yield once(self.placement.sampler)
            except Exception:
                once.cache_clear()  # or the failed model would hold the memory that the next one needs
                raise

        return conditioned

    def _conditioned(self, text: str, speaker: Tensor | None, settings: Settings) -> Conditioned:
        mix, patch = self.mixes.dit(settings), self.checkpoint.dit_size.patch
        ops, voice, voice_key = mix.ops, None, None
        with ops.running():
            if speaker is not None and len(speaker) >= patch:
                voice = self.model.speaker_context(speaker[: len(speaker) // patch * patch], ops)
                voice_key = digest(speaker.numpy())
            with current_meter().stage("text"):
                words = self.model.text_encoder(ops)(tokenize(text))
                if ops.device.type == "cuda":
                    # Or this stage's time would count in the next. To wait for the whole GPU would spoil a capture.
                    torch.cuda.current_stream(ops.device).synchronize()
        modulations = self.model.modulations(schedule(settings), self.placement.cpu)
        recall = functools.partial(self.model.first_pass, mix)
        return Conditioned(self.model.dit(mix), modulations, words, voice, settings, recall, voice_key)

    def _safely(self, work: Callable[[], Result], *, decoding: Settings | None = None) -> Result:
        """Do `work`, again in a safer way each time that the GPU fails at it.

        It is the sampler's work, or with `decoding` that of the decoder for those settings.
        """
        while True:
            ops = self.placement.decoder(decoding) if decoding else self.placement.sampler
            try:
                return work()
            except (RuntimeError, BadValues) as error:
                step_down(self.placement, ops, error)
            make_room(self.placement, ops, self.model)


def first_window(text: str, settings: Settings, raw: bool = False) -> int:
    tokenize(text)  # refuses what cannot be spoken
    return settings.frames or estimate_frames(text, settings.frames_per_byte, 0 if raw else WINDOW_CLEARANCE)

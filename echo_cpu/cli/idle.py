"""Options of `say` and `read` that are allowed but cannot do what they seem to."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ..presets import resolve
from .options import SamplingOptions

if TYPE_CHECKING:
    from .speaking import SpeakingOptions


def idle_options(options: "SpeakingOptions", sampling: SamplingOptions) -> Iterator[str]:
    """A warning for each. Later chunks take a voice from the first, so the speaker's options count without one."""
    from ..audio.files import EXTENSIONS

    has_voice = options.voice is not None
    settings = resolve(options.preset, has_voice, **sampling.overrides())
    joint, scaled = settings.guidance == "joint", settings.cfg_scale is not None
    needs = {
        "cfg_scale": not joint and "--guidance joint",
        "cfg_text": joint and (scaled or has_voice) and "--guidance independent",
        "cfg_speaker": joint and scaled and "--guidance independent",
        "force_speaker_layers": settings.force_speaker == 1 and "--force-speaker",
        "force_speaker_min_t": settings.force_speaker == 1 and "--force-speaker",
        "rescale_sigma": settings.rescale_k == 1 and "--rescale-k",
    }
    for name in sampling.overrides():
        if needed := needs.get(name):
            yield f"--{name.replace('_', '-')} has no effect here without {needed}."
    if options.voice_seconds is not None and not has_voice:
        yield "--voice-seconds has no effect without --voice."
    named = EXTENSIONS.get(Path(options.output or "").suffix.lower())
    if named and options.format and options.format.removesuffix("-float") != named:
        yield f"--format {options.format} overrules the extension of {options.output!r}, which may mislead a player."

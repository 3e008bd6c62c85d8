"""Options that are allowed, but cannot do what they seem to."""

from collections.abc import Collection, Iterator

from ..errors import option
from ..presets import Settings


def idle_options(given: Collection[str], settings: Settings, *, has_voice: bool, continues: bool) -> Iterator[str]:
    """A warning for each. Later chunks take a voice from the first, so the speaker's options count without one."""
    joint, scaled = settings.guidance == "joint", settings.cfg_scale is not None
    needs = {
        "cfg_scale": not joint and option("guidance", "joint"),
        "cfg_text": joint and (scaled or has_voice) and option("guidance", "independent"),
        "cfg_speaker": joint and scaled and option("guidance", "independent"),
        "force_speaker_layers": settings.force_speaker == 1 and option("force_speaker"),
        "force_speaker_min_t": settings.force_speaker == 1 and option("force_speaker"),
        "rescale_sigma": settings.rescale_k == 1 and option("rescale_k"),
        "voice_seconds": not has_voice and option("voice"),
    }
    for name in given:
        if needed := needs.get(name):
            yield f"{option(name)} has no effect here without {needed}."
    drops = settings.drop_silence and "drop_silence" in given
    if drops and settings.block_frames:
        yield f"{option('drop_silence')} has no effect with {option('block_frames')}, which stops at the silence."
    elif drops and continues:
        yield f"{option('drop_silence')} has no effect on the chunk that continues a recording."

"""The listening page: one file that holds its clips, pictures and script, and asks for nothing else."""

import base64
import hashlib
import io
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ....audio.files import save_audio
from ....audio.samples import Samples
from ....storage.files import replacing
from .. import tables
from ..clips import ClipStore

_HERE = Path(__file__).parent
_FFT, _BANDS, _COLUMNS = 1024, 128, 480
_FLOOR_DB = -100


def write_page(path: Path, results: tables.Results, store: ClipStore, reference: Samples | None) -> None:
    import jinja2

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template = environment.from_string((_HERE / "listen.html").read_text(encoding="utf-8"))
    script = (_HERE / "blind.js").read_text(encoding="utf-8")
    pieces = template.generate(
        results=results,
        legend=tables.legend(results),
        sections=[_section(results, advice, store) for advice in results["recommendations"]],
        reference=None if reference is None else _sound(reference),
        style=(_HERE / "listen.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.writelines(pieces)


def _section(results: tables.Results, advice: dict[str, Any], store: ClipStore) -> dict[str, Any]:
    """Only the first seed's clips are shown, so that more seeds do not make the page too large to open."""
    voice = advice["voice"]
    shown = [clip for clip in results["clips"] if clip["voice"] == voice and clip["seed"] == results["seeds"][0]]

    def side_by_side(number: int) -> list[dict[str, Any]]:
        clips = [clip for clip in shown if clip["prompt"] == number]
        audio = [store.audio(clip["key"]) for clip in clips]
        longest = max(map(len, audio))
        return [
            {**clip, "sound": _sound(samples), "picture": _spectrogram(samples, longest)}
            for clip, samples in zip(clips, audio, strict=True)
        ]

    return {
        "voice": voice,
        "title": tables.title(voice),
        "table": tables.table(results, voice),
        "advice": advice["reason"],
        "prompts": ({**prompt, "clips": side_by_side(number)} for number, prompt in enumerate(results["prompts"])),
    }


def _sound(samples: Samples) -> str:
    with tempfile.TemporaryDirectory() as folder:
        save_audio(path := Path(folder) / "clip.mp3", samples)
        return _data_url("audio/mpeg", path.read_bytes())


def _spectrogram(samples: Samples, length: int) -> str:
    """0 to 22 kHz on a fixed scale of level, padded to `length` so that a clip that ends early looks it."""
    from matplotlib.image import imsave

    windows = sliding_window_view(np.pad(samples, (0, length - len(samples) + _FFT)), _FFT)
    frames = windows[np.linspace(0, length, _COLUMNS).astype(int)] * np.hanning(_FFT)
    power = np.abs(np.fft.rfft(frames)[:, 1:] / (_FFT / 4)) ** 2  # a full-scale sine is 1
    decibels = 10 * np.log10(power.reshape(_COLUMNS, _BANDS, -1).mean(2) + 1e-12)
    picture = io.BytesIO()
    imsave(picture, decibels.T, vmin=_FLOOR_DB, vmax=-20, cmap="magma", origin="lower", format="jpeg")
    return _data_url("image/jpeg", picture.getvalue())


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"

"""The options that several commands share, each declared once."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass
from typing import Annotated, Any

import typer

from ..presets import DESCRIPTIONS, PRECISIONS
from .help import HelpAll


def _model(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Model", **more)


def _sampling(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(
        *names, help=text, rich_help_panel="Changes to the preset", show_default=False, hidden=True, **more
    )


Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Preset = Annotated[
    str, typer.Option(help=f"Speed against quality: {', '.join(DESCRIPTIONS)}. auto is right for most uses.")
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same speech.")]


@dataclass(frozen=True)
class ModelOptions:
    """The arguments of `Echo.load`."""

    model: Annotated[
        str,
        _model(
            "base (the real model, 7.5 GB), demo, a folder, a Hugging Face id or a .pt file.", envvar="ECHO_CPU_MODEL"
        ),
    ] = "base"
    codec: Annotated[str | None, _model("Another audio codec: a folder or a Hugging Face id.")] = None
    device: Annotated[str, _model("cpu, hybrid to do most of the work on a GPU, or gpu to do all of it there.")] = "cpu"
    precision: Annotated[str, _model(f"The number format: {', '.join(PRECISIONS)}.", metavar="FORMAT")] = "auto"
    threads: Annotated[int | None, _model("How many cores to use. By default OMP_NUM_THREADS, else all.")] = None
    compile: Annotated[
        bool | None,
        _model("Use torch.compile. By default only where it repays its time.", "--compile/--no-compile"),
    ] = None
    lora: Annotated[
        str | None, _model("A fine-tune, as a LoRA adapter: a .pt file or a PEFT folder.", metavar="PATH")
    ] = None
    lora_scale: Annotated[float, _model("The adapter's strength. 1 is as it was trained.")] = 1.0


@dataclass(frozen=True)
class SamplingOptions:
    """The fields of a preset. None leaves one as the preset has it."""

    steps: Annotated[int | None, _sampling("How many steps lead from noise to speech (10).")] = None
    schedule: Annotated[str | None, _sampling("How the steps are spaced in time, from t = 1 to 0: linear or sway.")] = (
        None
    )
    guidance: Annotated[
        str | None, _sampling("joint, or independent to guide by the text and the voice separately.")
    ] = None
    cfg_scale: Annotated[float | None, _sampling("Scale of joint guidance (8 with a voice, 3 without).")] = None
    cfg_text: Annotated[float | None, _sampling("Scale of text guidance (3).")] = None
    cfg_speaker: Annotated[float | None, _sampling("Scale of speaker guidance (8).")] = None
    cfg_min_t: Annotated[float | None, _sampling("Guide while t is at least this.")] = None
    cfg_max_t: Annotated[float | None, _sampling("Guide while t is at most this (1).")] = None
    truncation: Annotated[float | None, _sampling("Factor on the initial noise (0.8).")] = None
    rescale_k: Annotated[float | None, _sampling("Temporal score rescaling; above 1 is flatter (1).")] = None
    rescale_sigma: Annotated[float | None, _sampling("The noise level at which rescaling sets in (3).")] = None
    force_speaker: Annotated[float | None, _sampling("Try 1.5 if the voice drifts from its reference (1).")] = None
    force_speaker_layers: Annotated[int | None, _sampling("Force the speaker in this many blocks (all).")] = None
    force_speaker_min_t: Annotated[float | None, _sampling("Force it while t is at least this (0.9).")] = None
    frames: Annotated[
        int | None, _sampling("Make exactly this many frames, 21.5 to a second and up to 640, with no retry.")
    ] = None
    frames_per_byte: Annotated[
        float | None, _sampling("The room that each byte of text is given (3; turbo 1.9).", metavar="FRAMES")
    ] = None
    block_frames: Annotated[int | None, _sampling("Sample in blocks of this many frames (a multiple of 4).")] = None
    fp32_codec: Annotated[
        bool | None, _sampling("Decode in fp32 whatever the precision.", "--fp32-codec/--no-fp32-codec")
    ] = None
    drop_silence: Annotated[
        bool | None,
        _sampling("Skip the silence after the speech (where calibrated).", "--drop-silence/--no-drop-silence"),
    ] = None
    int8: Annotated[bool | None, _sampling("Use int8 where the calibration allows it.", "--int8/--no-int8")] = None

    def overrides(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass of options as one parameter. Typer sees the fields."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flat += inspect.signature(groups[name]).parameters.values()
        else:
            flat.append(parameter)
    if SamplingOptions in groups.values():
        flat.append(inspect.Parameter("help_all", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=HelpAll))

    @functools.wraps(command)
    def call(help_all: bool = False, **values: Any) -> None:
        built = {
            name: group(**{field: values.pop(field) for field in group.__dataclass_fields__})
            for name, group in groups.items()
        }
        command(**values, **built)

    call.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    keywords = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in flat]
    call.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    return call

"""Speed and accuracy of the model's parts on full-size random weights, beside fp32 and upstream's code.

python -m tools.bench_parts [pass] [decoder] [encoder] [accuracy] [loading] --out results
"""

import argparse
import functools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor

from echo_cpu.bench.machine import describe_machine
from echo_cpu.bench.oracle import upstream, upstream_codec, upstream_dit, upstream_pca
from echo_cpu.bench.speed import results
from echo_cpu.bench.speed.workload import TEXTS, peak_memory
from echo_cpu.engine import Engine
from echo_cpu.kernels.choice import choose
from echo_cpu.kernels.interface import KeyValues
from echo_cpu.kernels.selfcheck import snr_db
from echo_cpu.kernels.threads import use_threads
from echo_cpu.meter import Meter
from echo_cpu.model.codec import Decoder
from echo_cpu.model.dit import Dit
from echo_cpu.model.encoders import TextEncoder
from echo_cpu.model.modulation import modulations
from echo_cpu.model.scope import Scope
from echo_cpu.text.tokens import tokenize
from echo_cpu.units import MAX_FRAMES, SAMPLE_RATE
from echo_cpu.weights.checkpoint import Checkpoint, synthetic
from echo_cpu.weights.locate import PCA, WEIGHTS

from .outliers import with_outliers

Figures = dict[str, float]
ROUNDS = 3


def best_seconds(rounds: int = ROUNDS, /, **work: Callable[[], object]) -> Figures:
    """The least time of each, taken in turns."""
    best = dict.fromkeys(work, float("inf"))
    for _ in range(rounds):
        for name, function in work.items():
            start = time.perf_counter()
            function()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def scope(tensors: Any, precision: str) -> Scope:
    return Scope(tensors, choose(precision).arithmetic)


def one_pass() -> Figures:
    """640 frames with the long text, and what stacking two short requests would save."""
    checkpoint, tokens = synthetic(), len(tokenize(TEXTS["long"].words))
    size, auto = checkpoint.dit_size, choose("auto").arithmetic
    heads, blocks, width = size.main.heads, size.main.blocks, size.main.width
    context = [KeyValues(*torch.randn(2, tokens, heads, width // heads))] * blocks
    dits = {precision: Dit(scope(checkpoint.dit, precision)) for precision in ("auto", "int8", "fp32")}
    modulation, x = modulations(Scope(checkpoint.dit, auto), [0.7])[0], torch.randn(MAX_FRAMES, size.latent)
    product, rows = auto.linear(torch.randn(8192, 4096).bfloat16()), torch.randn(4096, 4096)
    seconds = best_seconds(
        **{precision: functools.partial(dit, x, modulation, [[context]]) for precision, dit in dits.items()},
        product=lambda: product(rows),
        alone=lambda: dits["auto"](x[:192], modulation, [[]]),
        stacked=lambda: dits["auto"](x[:192], modulation, [[], []]),
    )
    rate, peak = size.pass_flops(MAX_FRAMES, tokens) / seconds["auto"], 2 * 4096 * 4096 * 8192 / seconds["product"]
    return {
        **{f"Pass at 640 frames, {precision} (s)": seconds[precision] for precision in dits},
        "One large product, auto (GFLOP/s)": peak / 1e9,
        "The pass's share of that rate (%)": 100 * rate / peak,
        "int8 pass against fp32 (times faster)": seconds["fp32"] / seconds["int8"],
        "Stacking two passes of 192 frames (times faster)": 2 * seconds["alone"] / seconds["stacked"],
    }


def decoder() -> Figures:
    checkpoint, latents = synthetic(), torch.randn(MAX_FRAMES, 80)
    ours = {name: Decoder(scope(checkpoint.codec, name), checkpoint.pca) for name in ("auto", "fp32")}

    def decode(precision: str, frames: int) -> None:
        for _ in ours[precision](latents[:frames], {}):
            pass

    peaks = []
    for frames in (160, MAX_FRAMES):
        with peak_memory() as peak:
            decode("auto", frames)
        peaks.append(peak[0] / 2**20)
    theirs, frames = (upstream_codec(checkpoint), upstream_pca(checkpoint)), TEXTS["short"].frames
    seconds = best_seconds(
        **{precision: functools.partial(decode, precision, frames) for precision in ours},
        upstream=lambda: upstream("inference").ae_decode(*theirs, latents[None, :frames]),
    )
    return {
        "Decoding 4.3 s, auto (s)": seconds["auto"],
        "Decoder against upstream's fp32, auto (times faster)": seconds["upstream"] / seconds["auto"],
        "Decoder against upstream's fp32, fp32 (times faster)": seconds["upstream"] / seconds["fp32"],
        "Decoder's extra memory for 640 frames over 160 (MiB)": peaks[1] - peaks[0],
    }


def encoder() -> Figures:
    """Ours includes reading its weights, which it does for each new voice."""
    engine, audio = Engine.open(synthetic()), torch.randn(1, 10 * SAMPLE_RATE) / 8
    theirs = upstream_codec(engine.checkpoint), upstream_pca(engine.checkpoint)
    seconds = best_seconds(
        2,
        ours=lambda: engine.encode(audio[0].numpy(), Meter()),
        upstream=lambda: upstream("inference").get_speaker_latent_and_mask(*theirs, audio),
    )
    return {
        "Encoding a 10 s reference (s)": seconds["ours"],
        "Encoder against upstream (times faster)": seconds["upstream"] / seconds["ours"],
    }


def _velocity(checkpoint: Checkpoint, precision: str, x: Tensor, t: float, peaks: list[float] | None = None) -> Tensor:
    """`peaks` receives the largest output of each block."""

    def watched(block: Callable[..., Tensor], *arguments: Any) -> Tensor:
        y = block(*arguments)
        if peaks is not None:
            peaks.append(float(y.abs().max()))
        return y

    w = scope(checkpoint.dit, precision)
    text = TextEncoder(w.precise)(tokenize(TEXTS["short"].words))
    dit: Any = Dit(w)
    dit.blocks = [functools.partial(watched, block) for block in dit.blocks]
    return dit(x, modulations(w.precise, [t])[0], [[text]])[0]


def accuracy() -> Figures:
    """Signal over error against fp32. The sizes are small because upstream's bf16 may be emulated here."""
    x, t = torch.randn(48, 80), 0.75  # exact in bf16, to which upstream rounds it
    plain, loud = synthetic(), with_outliers()
    peaks: list[float] = []
    exact, loud_exact = _velocity(plain, "fp32", x, t), _velocity(loud, "fp32", x, t, peaks)
    model = upstream_dit(plain, torch.bfloat16, blockwise=False)
    ids, mask = upstream("inference").get_text_input_ids_and_mask([TEXTS["short"].words], None)
    caches = model.get_kv_cache_text(ids, mask), model.get_kv_cache_speaker(torch.zeros(1, 4, 80).bfloat16())
    theirs = model(x[None].bfloat16(), torch.tensor([t]).bfloat16(), mask, torch.zeros(1, 4).bool(), *caches)[0]
    del model
    audio = {p: torch.cat(list(Decoder(scope(plain.codec, p), plain.pca)(x[:8], {}))) for p in ("fp32", "auto")}
    their_codec = upstream_codec(plain, torch.bfloat16), upstream_pca(plain)
    their_audio = upstream("inference").ae_decode(*their_codec, x[None, :8])[0, 0]
    return {
        "One pass, upstream's bf16 (dB)": snr_db(exact, theirs),
        **{f"One pass, {p} (dB)": snr_db(exact, _velocity(plain, p, x, t)) for p in ("auto", "int8")},
        **{f"One pass with outliers, {p} (dB)": snr_db(loud_exact, _velocity(loud, p, x, t)) for p in ("auto", "int8")},
        "Largest block output with outliers": max(peaks),
        "Decoder, upstream's bf16 (dB)": snr_db(audio["fp32"], their_audio),
        "Decoder, auto (dB)": snr_db(audio["fp32"], audio["auto"]),
    }


def loading() -> Figures:
    """Fresh processes that read real files of the published size, which are in the page cache."""
    checkpoint, figures = synthetic(), {}
    with tempfile.TemporaryDirectory() as name:
        folder, pca = Path(name), checkpoint.pca
        (folder / "codec").mkdir()
        save_file(dict(checkpoint.dit), folder / WEIGHTS)
        save_file(dict(checkpoint.codec), folder / "codec" / WEIGHTS)
        scale = torch.tensor([pca.scale])
        save_file({"pca_components": pca.components, "pca_mean": pca.mean, "latent_scale": scale}, folder / PCA)

        def run(*arguments: object) -> Figures:
            command = [sys.executable, "-m", "tools.first_sample", name, *map(str, arguments)]
            return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

        short = run("auto", "short", 0)
        figures["Starting Python and loading (s)"] = short["loaded"]
        figures["From starting Python to the short text's first sample (s)"] = short["first_sample"]
        for label, precision, seconds in (
            ("", "auto", 0),
            (", 30 s voice", "auto", 30),
            (", 120 s voice", "auto", 120),
        ):
            figures[f"Peak memory at 640 frames{label} (GiB)"] = run(precision, "long", seconds)["peak_gib"]
        for precision in ("int8", "fp32"):
            figures[f"Peak memory at 640 frames, {precision} (GiB)"] = run(precision, "long", 0)["peak_gib"]
    return figures


PARTS = {"pass": one_pass, "decoder": decoder, "encoder": encoder, "accuracy": accuracy, "loading": loading}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    use_threads()
    machine = describe_machine()
    path = results.results_path(arguments.out, machine)
    for part in arguments.parts:
        torch.manual_seed(0)
        figures = {name: round(value, 2) for name, value in PARTS[part]().items()}
        print(json.dumps(figures, indent=1), flush=True)
        record = results.load(path) | {"machine": machine}
        record.setdefault("parts", {})[part] = figures
        results.store(path, record)


if __name__ == "__main__":
    main()

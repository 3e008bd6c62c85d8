"""The kernels' speed from zig against the system's compiler, in turns, for each build that this CPU runs.

python -m tools.bench_compilers
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

from echo_cpu.kernels.interface import Arithmetic, ConvWeights, KeyValues, Norm
from echo_cpu.kernels.native import build, compilers
from echo_cpu.kernels.native.arithmetic import NativeArithmetic
from echo_cpu.kernels.native.library import Library, runnable_builds
from echo_cpu.kernels.threads import use_threads
from echo_cpu.model.scope import rope_table

WIDTH, HIDDEN, HEADS, FRAMES, CONTEXT = 2048, 5888, 16, 320, 280
CHANNELS, SAMPLES = 192, 8192


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="*", help="two folders of libraries to compare instead")
    parser.add_argument("--rounds", type=int, default=25)
    arguments = parser.parse_args()
    use_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        folders = arguments.folders or [Path(scratch, name) for name in ("system", "zig")]
        if not arguments.folders:
            assert build.build(compilers.installed(), folders[0]) and build.build([compilers.zig()], folders[1])
        print("The second's time over the first's, as the median of the rounds:")
        for name in runnable_builds():
            libraries = [Library(name, str(build.library_path(name, folder).resolve())) for folder in folders]
            for precision in libraries[0].formats:
                first, second = (operations(NativeArithmetic(library, precision)) for library in libraries)
                ratios = (f"{kind} {ratio(first[kind], second[kind], arguments.rounds):.3f}" for kind in first)
                print(f"{name:12} {precision:6}", *ratios, sep="  ", flush=True)


def operations(ops: Arithmetic) -> dict[str, Callable[[], object]]:
    """A block of the DiT and a residual unit of the decoder, at full size."""
    torch.manual_seed(0)

    def weight(*shape: int) -> torch.Tensor:
        return torch.randn(shape) / shape[-1] ** 0.5

    qkv_gate, out = ops.linear(weight(4 * WIDTH, WIDTH)), ops.linear(weight(WIDTH, WIDTH))
    up, down = ops.swiglu(weight(HIDDEN, WIDTH), weight(HIDDEN, WIDTH)), ops.linear(weight(WIDTH, HIDDEN))
    x, norm, size = torch.randn(1, FRAMES, WIDTH), Norm(torch.ones(WIDTH)), WIDTH // HEADS
    context, gain = KeyValues(*torch.randn(2, CONTEXT, HEADS, size)), torch.ones(HEADS, size)
    rope = rope_table(torch.arange(FRAMES), size)

    def block() -> object:
        q, k, v, gate = qkv_gate(x, norm=norm).unflatten(-1, (4, HEADS, size)).unbind(2)
        q, k = (ops.prepare_heads(heads, gain, rope, HEADS // 2) for heads in (q, k))
        return down(up(out(ops.attend(q, k, v, [[context]], gate=gate)), norm=norm))

    ones, signal = torch.ones(CHANNELS), torch.randn(SAMPLES, CHANNELS)
    wide, narrow = (
        ops.convolution(ConvWeights.of(weight(CHANNELS, taps, CHANNELS), ones, snake=ones, may_transform=True))
        for taps in (7, 1)
    )
    return {"DiT": block, "decoder": lambda: narrow(wide(signal, signal[:6]), signal[:0])}


def ratio(first: Callable[[], object], second: Callable[[], object], rounds: int) -> float:
    """Of this thread's own time, so that another program on the core matters little."""

    def seconds(work: Callable[[], object]) -> float:
        start = time.thread_time()
        work()
        return time.thread_time() - start

    first(), second()
    return statistics.median(seconds(second) / seconds(first) for _ in range(rounds))


if __name__ == "__main__":
    main()

"""Make echo_cpu/listening/encoder/weights.safetensors from Resemblyzer's wheel.

pip download --no-deps Resemblyzer==0.1.4
python tools/export_speaker_encoder.py Resemblyzer-0.1.4-py3-none-any.whl
"""

import io
import sys
import zipfile

import torch
from safetensors.torch import save_file

from echo_cpu.listening.likeness import WEIGHTS


def main(wheel: str) -> None:
    with zipfile.ZipFile(wheel) as archive:
        pickled = io.BytesIO(archive.read("resemblyzer/pretrained.pt"))
    state = torch.load(pickled, map_location="cpu", weights_only=True)["model_state"]
    # The rest belongs to the training loss.
    tensors = {name: value.half() for name, value in state.items() if name.startswith(("lstm.", "linear."))}
    save_file(tensors, WEIGHTS, metadata={"source": "Resemblyzer 0.1.4"})


if __name__ == "__main__":
    main(*sys.argv[1:])

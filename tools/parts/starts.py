"""Start-up time and memory, in fresh processes that read files of the published size from the page cache."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import save_file

from echo_cpu.weights.checkpoint import synthetic
from echo_cpu.weights.locate import PCA, WEIGHTS

from .common import Figures, Rounds


def starts() -> Rounds:
    with tempfile.TemporaryDirectory() as name:
        model, home = Path(name, "model"), Path(name, "home")
        _write_model(model)

        def start(voice_seconds: int | None = None) -> Figures:
            command = [sys.executable, "-m", "tools.parts.one_start", str(model), json.dumps(voice_seconds)]
            return json.loads(subprocess.check_output(command, env=os.environ | {"ECHO_CPU_HOME": str(home)}))

        calibrating = start(0)
        while True:
            shutil.rmtree(home / "cache/weights")
            packing, mapping, alone = start(), start(), start(0)
            yield {
                "Starting Python and loading, when the weights must be packed (s)": packing["started"],
                "Starting Python and loading, from then on (s)": mapping["started"],
                "Loading alone, when the weights must be packed (s)": packing["loading"],
                "Loading alone, from then on (s)": mapping["loading"],
                "Peak memory at 640 frames (GiB)": alone["peak_gib"],
                "Of that, shared with other processes (GiB)": alone["shared_gib"],
                "Peak memory with a 30 s voice (GiB)": start(30)["peak_gib"],
                "Peak memory on first use, measured once (GiB)": calibrating["peak_gib"],
            }


def _write_model(folder: Path) -> None:
    checkpoint = synthetic()
    (folder / "codec").mkdir(parents=True)
    save_file(dict(checkpoint.dit), folder / WEIGHTS)
    save_file(dict(checkpoint.codec), folder / "codec" / WEIGHTS)
    pca, scale = checkpoint.pca, torch.tensor([checkpoint.pca.scale])
    save_file({"pca_components": pca.components, "pca_mean": pca.mean, "latent_scale": scale}, folder / PCA)

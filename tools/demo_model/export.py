"""Writes the model folder: checkpoints in upstream's layout, a clip of each voice, and test prompts."""

import numpy as np
from safetensors.torch import load_file
from scipy.io import wavfile
from torch import Tensor

from .speech.features import RATE
from .speech.flite import VOICES, Flite
from .tensors import save
from .upstream import build_codec
from .work import Work, read_json

WEIGHTS = "pytorch_model.safetensors"
REFERENCE_TEXT = (
    "This is a short sample of my voice. I can read a few lines of plain English, if you give me the words."
)
SEEN_MARKS = b"\0 []!\"'(),-.?"  # all that the training text holds beside letters and digits

State = dict[str, Tensor]


def export(work: Work) -> None:
    for folder in ("codec", "voices"):
        (work.model / folder).mkdir(parents=True, exist_ok=True)
    encoder, quantizer, decoder, dit, space = (
        load_file(work.tensors(name)) for name in ("encoder", "quantizer", "decoder", "dit", "space")
    )
    save(_dit_state(dit), work.model / WEIGHTS)
    save(_codec_state(encoder | quantizer | decoder), work.model / "codec" / WEIGHTS)
    pca = {name: space[name] for name in ("pca_components", "pca_mean", "latent_scale")}
    save(pca, work.model / "pca_state.safetensors")

    flite = Flite(work.library)
    for voice, name in enumerate(VOICES):
        wave = flite.speak(REFERENCE_TEXT, voice, with_wave=True).wave
        wavfile.write(work.model / "voices" / f"{name}.wav", RATE, np.round(wave * 32767).astype(np.int16))
    prompts = read_json(work.corpus)["held_out"]
    (work.model / "heldout.txt").write_text("\n".join(prompts) + "\n", encoding="utf-8")


def _codec_state(plain: State) -> State:
    """Puts back the weight norm that training left out."""
    state = {}
    for name, value in build_codec(weight_norm=True).state_dict().items():
        module, _, part = name.partition(".parametrizations.weight.")
        if part:
            weight = plain[f"{module}.weight"].bfloat16().float()
            state[name] = weight if part == "original1" else weight.norm(dim=(1, 2), keepdim=True)
        elif not name.endswith("causal_mask"):
            state[name] = value if name.endswith("freqs_cis") else plain[name]
    return {name: value.bfloat16() for name, value in state.items()}


def _dit_state(student: State) -> State:
    state = {name.removeprefix("dit."): w.bfloat16() for name, w in student.items() if name.startswith("dit.")}
    # Bytes that were never trained read as a quotation mark, which is silent.
    unseen = [byte for byte in range(256) if byte not in SEEN_MARKS and not bytes([byte]).isalnum()]
    embedding = state["text_encoder.text_embedding.weight"]
    embedding[unseen] = embedding[ord('"')].clone()
    return state

"""The latent stage: the space, for which every trainer waits, and then the quantiser."""

import warnings

from ..plan import QUANTIZER_SHARDS, SPACE_SHARDS
from ..tensors import Shards, save
from ..work import Work
from .quantizer import fit_quantizer
from .space import Space, fit_space


def fit_latents(work: Work) -> None:
    warnings.filterwarnings("ignore", r"index_reduce\(\) is in beta")
    space, quantizer = work.tensors("space"), work.tensors("quantizer")
    if not space.exists():
        save(vars(fit_space(Shards(work, "utterance", SPACE_SHARDS))), space)
    if not quantizer.exists():
        save(fit_quantizer(Space.load(space), Shards(work, "utterance", QUANTIZER_SHARDS)), quantizer)

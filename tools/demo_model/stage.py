"""Runs one stage as a process of its own: `python -m tools.demo_model.stage FOLDER NAME FAILURES`."""

import logging
import sys

from .work import Work


def log_as(name: str) -> None:
    logging.basicConfig(format=f"%(asctime)s {name:<7} %(message)s", datefmt="%H:%M:%S")
    logging.getLogger(__package__).setLevel(logging.INFO)


def run_stage(work: Work, name: str, failures: int) -> None:
    # Imported late: the speech stage must not wait for torch.
    if name == "speech":
        from .speech.shards import make_speech

        make_speech(work)
    elif name == "latent":
        from .latent.fitting import fit_latents

        fit_latents(work)
    elif name == "dit":
        from .dit.trainer import train_dit
        from .training.speed import Speed

        train_dit(work, Speed(failures))
    else:
        from .codec.trainer import train_codec
        from .training.speed import Speed

        train_codec(work, name, Speed(failures))


if __name__ == "__main__":
    log_as(sys.argv[2])
    run_stage(Work(sys.argv[1]), sys.argv[2], int(sys.argv[3]))

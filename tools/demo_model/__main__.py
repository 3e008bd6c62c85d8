"""Trains the demo model from nothing, into FOLDER/model. Run it again to resume."""

import argparse
import signal
import sys

from .pipeline import build
from .plan import REHEARSAL, RecipeError, Sizes
from .stage import log_as
from .work import Work


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.demo_model", description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", help="for the speech, the checkpoints and the model")
    parser.add_argument("--seconds", type=positive, default=1200, help="for everything (default: 1200)")
    parser.add_argument("--steps", type=positive, help="end each trainer after this many, if time allows")
    parser.add_argument("--rehearse", action="store_true", help="tiny data and batches, to try it on a CPU")
    args = parser.parse_args()
    log_as("recipe")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the stages are stopped too
    try:
        build(Work(args.folder), REHEARSAL if args.rehearse else Sizes(), args.seconds, args.steps)
    except (RecipeError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        parser.exit(130, "Stopped. Run the same command to resume.\n")


if __name__ == "__main__":
    main()

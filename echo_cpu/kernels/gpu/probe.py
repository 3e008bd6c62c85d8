"""A program that tries the GPU. It runs as a child, since a driver that does not suit the chip can kill its process.

Its arguments are the ways to compute that it is to check. It prints each finding at once, so that what it does not
print shows where it died.
"""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import torch

from ...errors import first_line
from ..selfcheck import passes_check
from .arithmetic import GRAPHS, GpuArithmetic
from .graphs import passes_replay_check

CHOICE = "ECHO_CPU_GPU"
USE_GRAPHS = "ECHO_CPU_GRAPHS"
MARK = "finding: "  # drivers print too


@dataclass(frozen=True)
class Card:
    name: str
    chip: str
    memory_gib: float
    is_integrated: bool

    @property
    def label(self) -> str:
        return f"{self.name} ({self.chip})"


def chosen(cards: Sequence[Card]) -> int | None:
    """The user's, or the largest. An integrated one comes last, since it reports the system's memory as its own."""
    if asked := os.environ.get(CHOICE, "").strip():
        return int(asked) if asked in map(str, range(len(cards))) else None
    return max(range(len(cards)), key=lambda i: (not cards[i].is_integrated, cards[i].memory_gib), default=None)


def wanted(ways: Sequence[str], card: Card) -> list[str]:
    """An integrated GPU computes more slowly than Python launches, so graphs would only add their padding."""
    use_graphs = {"1": True, "0": False}.get(os.environ.get(USE_GRAPHS, "").strip(), not card.is_integrated)
    return [way for way in ways if use_graphs or way != GRAPHS]


def device_name(number: int) -> str:
    return f"cuda:{number}"


def main(ways: Sequence[str]) -> None:
    try:
        cards = [_card(number) for number in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
        _report("cards", [asdict(card) for card in cards])
        if (number := chosen(cards)) is None:
            return
        ones = torch.ones(16, 16, dtype=torch.float16, device=device_name(number))
        (ones @ ones).sum().item()
        _report("multiplies", True)
        for way in wanted(ways, cards[number]):
            ops = GpuArithmetic(way, device_name(number))
            _report(way, passes_check(ops) and (not ops.replays_graphs or passes_replay_check(ops)))
    except RuntimeError as error:  # some errors spoil all later work, so the rest is left to a fresh process
        _report("error", first_line(error))


def _card(number: int) -> Card:
    facts = torch.cuda.get_device_properties(number)
    chip = facts.gcnArchName.partition(":")[0] if torch.version.hip else f"sm_{facts.major}{facts.minor}"
    return Card(facts.name, chip, round(facts.total_memory / 2**30, 1), bool(facts.is_integrated))


def _report(name: str, value: object) -> None:
    print(f"\n{MARK}{json.dumps({name: value})}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

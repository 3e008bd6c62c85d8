"""Which short paragraphs share a generation with a neighbour, since the model ends a tiny text with noise."""

import zlib
from collections.abc import Iterator, Sequence

from echo_cpu.text.splitting import MIN_COST, speaking_cost


def groups(texts: Sequence[str]) -> Iterator[slice]:
    """Divide neighbouring texts into groups of at least `MIN_COST`, unless all together are less.

    Each gap between two texts has a rank that depends on those two alone, and stays a gap if it outranks every
    other within `MIN_COST` of it. Filling groups from the start instead would let one edit shift all later ones.
    """
    sizes = [speaking_cost(text) for text in texts]
    ranks = [(float("inf"), 0)] * (len(texts) + 1)
    for gap in range(1, len(texts)):
        # The gap beside a long text ranks high, so that short ones join each other or the shorter neighbour.
        ranks[gap] = max(sizes[gap - 1], sizes[gap], MIN_COST - 1), zlib.crc32(texts[gap].encode())

    def outranks(gap: int, step: int) -> bool:
        other, distance = gap, 0
        while (distance := distance + sizes[min(other, other + step)]) < MIN_COST:
            other += step
            if ranks[other] >= ranks[gap]:
                return False
        return True

    start = 0
    for gap in range(1, len(texts) + 1):
        if gap == len(texts) or (outranks(gap, -1) and outranks(gap, 1)):
            yield slice(start, gap)
            start = gap

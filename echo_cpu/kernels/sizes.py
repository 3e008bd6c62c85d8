"""Sizes as kernels want them: in whole units."""


def round_up(count: int, unit: int) -> int:
    return count + -count % unit

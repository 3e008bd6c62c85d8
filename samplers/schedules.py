"""A schedule gives the `steps + 1` times that a solver visits."""

import math

import torch

START = 0.999


def linear(steps: int) -> list[float]:
    """Even steps. Rounded as upstream rounds them, since the time embedding magnifies t a thousandfold."""
    return (torch.linspace(1, 0, steps + 1, dtype=torch.float32) * START).tolist()


def sway(steps: int) -> list[float]:
    """Short steps while the layout of the speech is decided, long ones after (F5-TTS's sway sampling)."""
    return [START * math.cos(math.pi * i / (2 * steps)) for i in range(steps)] + [0.0]

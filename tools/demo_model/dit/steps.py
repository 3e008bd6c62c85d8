"""The two kinds of training step. Both teach the model to remove what strong guidance adds, as noise."""

import torch

from ..tensors import chance, rand
from ..training.optimiser import Optimiser
from ..training.speed import Losses, Step
from .batches import Batch, Batches, per_row
from .losses import Student, average


def plain_step(student: Student, optimiser: Optimiser, batches: Batches, n: int) -> Step:
    """Flow matching at random times."""

    def step() -> Losses:
        batch = batches.draw(n)
        kind = rand(n, 1, 1)  # 10% near pure noise, 45% logit-normal, 45% uniform
        t = torch.where(kind < 0.1, per_row(0.97, 1, n), (torch.randn_like(kind) + 0.5).sigmoid())
        t = torch.where(kind > 0.55, per_row(0.01, 1, n), t)
        drop = rand(n, 1)  # the text 10%, both 10%, the speaker 20%
        text_on, speaker_on = drop > 0.2, (drop < 0.1) | (drop > 0.4)

        # Guidance adds offsets that look like speech: this utterance, another, or their means.
        x0, spoken = batch["x0"], batch["spoken"][..., None]
        mean = x0.sum(1, keepdim=True) / spoken.sum(1, keepdim=True).clamp(min=1) * spoken
        excess = (
            per_row(-0.2, 1, n) * x0
            + per_row(-0.4, 0.4, n) * x0.roll(1, 0)
            + per_row(-1.5, 1.5, n) * mean.roll(2, 0)
            + per_row(0, 1, n) * mean * speaker_on[..., None]
        )
        noise = torch.randn_like(x0) + excess * per_row(0, 1, n) * (chance(0.2, n, 1, 1) & (t < 0.95))
        total, _, losses = student.losses(batch, noise, t, text_on, speaker_on)
        optimiser.step(total)
        return losses

    return step


def rollout_step(student: Student, optimiser: Optimiser, batches: Batches, n: int) -> Step:
    """Trains all three guidance branches along guided Euler trajectories, one step of each at a call.

    A trajectory stays on the straight path to the true latents, but guidance accumulates in its noise.
    """
    n = max(n // 3, 2)
    state = _fresh_trajectories(batches, n)

    def step() -> Losses:
        on, speaker_on, t = torch.ones_like(state["joint"]), state["speaker_on"], state["t"]
        batch = {name: torch.cat([value] * 3) for name, value in state.items()}
        with_text = torch.cat([on, ~on, on])
        with_speaker = torch.cat([speaker_on, speaker_on & ~state["joint"], ~on])
        total, velocity, losses = student.losses(batch, batch["noise"], batch["t"], with_text, with_speaker)
        optimiser.step(total)

        full, no_text, no_speaker = velocity.chunk(3)
        guided = t >= 0.5
        push = (state["text_scale"] * (full - no_text) + state["speaker_scale"] * (full - no_speaker)) * guided
        after = torch.where(guided, t - state["dt"], t - per_row(0.05, 0.3, n))
        noise = (state["noise"] - push * state["dt"] / after.clamp(min=0.3)).nan_to_num().clamp(-25, 25)
        moved, done = state | {"noise": noise, "t": after}, after.flatten() < 0.05
        for name, value in _fresh_trajectories(batches, n).items():
            # In place, since a captured graph reads these very tensors.
            state[name].copy_(torch.where(done.view(-1, *[1] * (value.ndim - 1)), value, moved[name]))
        return {"rollout": losses["flow"], "excess": average(noise.square().mean(-1), state["window"])}

    return step


def _fresh_trajectories(batches: Batches, n: int) -> Batch:
    batch = batches.draw(n)
    joint, usual = chance(0.45, n, 1, 1), chance(0.6, n, 1, 1)
    steps = torch.where(chance(0.5, n, 1, 1), 10, per_row(2.45, 5.5, n).square().floor())
    return batch | {
        "noise": torch.randn_like(batch["x0"]) * per_row(0.8, 1.6, n).clamp(max=1),  # truncation
        "t": torch.full_like(steps, 0.999),
        "dt": 0.999 / steps,
        "joint": joint[:, 0],
        "speaker_on": chance(0.75, n, 1),
        "text_scale": torch.where(usual, 3 + 5 * joint, per_row(1, 9, n)),
        "speaker_scale": torch.where(usual, 8, per_row(1, 9, n)) * ~joint,
    }

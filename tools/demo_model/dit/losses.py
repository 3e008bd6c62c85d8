"""The flow-matching loss, and the auxiliary ones that teach a small model to align within minutes."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..tensors import arange, rand
from ..training.speed import Losses
from ..upstream import build_dit
from .batches import Batch
from .forward import Context, Output, encode_latents, encode_text, forward
from .layers import as_bias, rms, rotation

PHONE_CLASSES = 48  # the phones and NO_PHONE, padded
CLOCK = slice(2, 18)  # which of RoPE's frequencies a byte tells its time in
CLOCK_SIZE = 32


def average(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


class Student(nn.Module):
    """The DiT, with two heads that only training uses."""

    auxiliary: Tensor  # the weight of the auxiliary losses

    def __init__(self) -> None:
        super().__init__()
        self.dit = build_dit()
        self.frame_head = nn.Linear(self.dit.in_proj.out_features, PHONE_CLASSES)
        self.byte_head = nn.Linear(len(self.dit.text_norm.weight), PHONE_CLASSES + CLOCK_SIZE)
        self.register_buffer("auxiliary", torch.tensor(1.0), persistent=False)
        with torch.no_grad():
            for name, p in self.dit.named_parameters():
                if "_up." in name or "out_proj" in name:
                    p.fill_(0.5 if name.endswith("gate_up.bias") else 0)
                elif name.endswith(("q_norm.weight", "k_norm.weight")):
                    p.fill_(1.3)
            self.dit.text_encoder.text_embedding.weight.mul_(0.5)

    def losses(
        self, batch: Batch, noise: Tensor, t: Tensor, text_on: Tensor, speaker_on: Tensor
    ) -> tuple[Tensor, Tensor, Losses]:
        """The total, the predicted velocity, and the parts."""
        x0, context = batch["x0"], self._context(batch, text_on, speaker_on)
        output = forward(self.dit, torch.lerp(x0, noise, t), t.flatten(), batch["positions"], context)

        error = (output.velocity - (noise - x0)).square()
        weight = batch["window"] * (0.25 + 0.75 * batch["spoken"])
        flow, pitch = average(error.mean(-1), weight), average(error[..., 0], weight)
        phone = average(_cross_entropy(self.frame_head(rms(output.middle)), batch["phone"]), weight)
        align = _misalignment(batch, context, output, text_on)

        # Each byte predicts its phone, and its time in the frequencies that rotate the queries.
        logits, hands = self.byte_head(context.text.float()).split([PHONE_CLASSES, CLOCK_SIZE], -1)
        letter = average(_cross_entropy(logits, batch["byte_phone"]), batch["text_mask"])
        true_hands = rotation(batch["byte_time"])[:, :, 0, CLOCK].flatten(2)
        clock = average((hands - true_hands).square().mean(-1), batch["text_mask"])

        total = flow + 0.1 * pitch + self.auxiliary * (0.1 * phone + 0.1 * align + 0.2 * letter + clock)
        parts = {"flow": flow, "pitch": pitch, "phone": phone, "align": align, "letter": letter, "clock": clock}
        return total, output.velocity.detach(), {name: value.detach() for name, value in parts.items()}

    def _context(self, batch: Batch, text_on: Tensor, speaker_on: Tensor) -> Context:
        dit, prefix = self.dit, None
        text = encode_text(dit, batch["text"], batch["text_mask"])
        speaker = encode_latents(dit.speaker_encoder, dit.speaker_norm, batch["reference"])
        masks = [batch["window"], batch["text_mask"] & text_on, batch["reference_mask"] & speaker_on]
        if "prefix" in batch:
            prefix = encode_latents(dit.latent_encoder, dit.latent_norm, batch["prefix"])
            masks.append(batch["prefix_mask"])
        return Context(text, speaker, prefix, torch.cat(masks, 1))


def _cross_entropy(logits: Tensor, classes: Tensor) -> Tensor:
    return F.cross_entropy(logits.flatten(0, 1), classes.flatten(), reduction="none").view_as(classes)


def _misalignment(batch: Batch, context: Context, output: Output, text_on: Tensor) -> Tensor:
    """Minus the log of the attention within one byte of the one being spoken, on a sample of frames."""
    heads, n, frames, _ = output.queries.shape
    usable = batch["window"] & batch["spoken"]
    rows = (rand(n, frames // 8) * usable.sum(1, keepdim=True)).long()
    queries = output.queries.gather(2, rows[None, :, :, None].expand(heads, -1, -1, 64))
    scores = ((queries @ output.keys.mT).float() / 8 + as_bias(context.mask)[:, 0]).log_softmax(-1)
    near = (batch["place"].gather(1, rows)[..., None] + (arange(3) - 1)).clamp(0, context.text.shape[1] - 1)
    missed = -scores.gather(3, (frames + near).expand(heads, -1, -1, -1)).logsumexp(-1).mean(0)
    return average(missed, usable.gather(1, rows) & text_on)

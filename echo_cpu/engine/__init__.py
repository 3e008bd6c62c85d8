"""One generation: from a piece of text to latents, and between latents and samples."""

from .engine import Engine, Generation

__all__ = ["Engine", "Generation"]

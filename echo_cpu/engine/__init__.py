"""One window of speech: from a piece of text to latents, and between latents and samples."""

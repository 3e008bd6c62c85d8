"""Trains each half of the codec against the fixed latent space."""

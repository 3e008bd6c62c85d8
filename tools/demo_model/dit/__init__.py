"""Trains the DiT by flow matching, with alignment supervision and guided rollouts."""

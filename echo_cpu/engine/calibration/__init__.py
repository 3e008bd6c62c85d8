"""Measures, on the checkpoint in use, which shortcuts are safe for it."""

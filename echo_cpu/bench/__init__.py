"""Measurements of speed and quality, and their reports."""

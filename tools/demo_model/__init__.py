"""Trains the demo model from nothing. docs/demo-model.md gives the method."""

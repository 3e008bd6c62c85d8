"""The arithmetic that the model runs on: one interface, and an implementation per kind of machine."""

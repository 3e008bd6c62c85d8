"""The mathematics of the DiT and the codec. Each part takes its dimensions from its weights."""

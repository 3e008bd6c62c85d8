"""Models that judge speech: which words it holds, and whose voice it is."""

"""Echo-TTS on a CPU."""

"""Audio in and out, without torch. Samples are float32 mono arrays at 44.1 kHz."""

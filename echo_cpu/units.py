"""The model's fixed rates and limits."""

SAMPLE_RATE = 44_100
FRAME_SAMPLES = 2_048
FRAME_RATE = SAMPLE_RATE / FRAME_SAMPLES  # 21.53 latent frames a second
MAX_FRAMES = 640  # one generation: 29.7 s
ROOMY_FRAMES_PER_BYTE = 3.0  # for a window; published clips fill 1 to 1.93
MAX_TOKENS = 768
MIN_REFERENCE_SECONDS = 0.5
MAX_REFERENCE_SECONDS = 300

"""From a checked request to samples: its jobs, running them, and joining what they make."""

"""Echo-TTS on a CPU. `Echo.load` is the way in; docs/python.md has examples."""

import importlib
from typing import TYPE_CHECKING, Any

from .errors import EchoError, InputError

if TYPE_CHECKING:
    from .echo import Echo
    from .pipeline.speech import Speech
    from .pipeline.stream import Stream
    from .voices.voice import Voice

__all__ = ["Echo", "EchoError", "InputError", "Speech", "Stream", "Voice"]
_HOMES = {"Echo": ".echo", "Speech": ".pipeline.speech", "Stream": ".pipeline.stream", "Voice": ".voices.voice"}


def __getattr__(name: str) -> Any:
    """Import on first use, because torch takes seconds and `--help` does not need it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)

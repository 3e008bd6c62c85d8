"""The one family of errors that a user can cause. Each message names the cause and what to do next."""


class EchoError(Exception):
    """A failure that is explained by its message, without a traceback."""


class InputError(EchoError, ValueError):
    """Text, audio, a path or an option that cannot be used."""


class CheckpointError(InputError):
    """Model files that are missing, truncated or of another model."""


class NoSpeech(EchoError):
    """The model answered a text with silence."""


class Cancelled(EchoError):
    """The caller asked for the work to stop."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote inside one of our sentences."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__

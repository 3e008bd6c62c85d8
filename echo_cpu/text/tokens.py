"""Upstream's text rules and its byte tokens."""

from ..errors import InputError
from ..units import MAX_TOKENS

_REPLACEMENTS = str.maketrans({"…": "...", "’": "'", "”": '"', "\n": " ", ":": ",", ";": ",", "—": ", "})


def model_text(text: str) -> str:
    """The text as upstream would hand it to the model, including its guess at whether a tag is there."""
    text = text.translate(_REPLACEMENTS)
    tagged = text.startswith(("[", "(")) or "S1" in text or "S2" in text
    return text if tagged else f"[S1] {text}"


def tokenize(text: str) -> list[int]:
    if not text.strip():
        raise InputError("The text is empty. Give some words to speak.")
    try:
        tokens = [0, *model_text(text).encode()]
    except UnicodeEncodeError as error:
        raise InputError("The text is not valid Unicode. Check its encoding.") from error
    if len(tokens) > MAX_TOKENS:
        raise InputError(
            f"The text has {len(tokens) - 1} bytes, and one generation takes at most {MAX_TOKENS - 1}. "
            "Shorten it, or leave out --raw so that it is split."
        )
    return tokens

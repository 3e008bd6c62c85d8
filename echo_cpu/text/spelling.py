"""One number, in words."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

# A number as written: 1,987.5 or 1987 or .5. It never starts inside a run of digits, which keeps
# every pattern built on it linear.
NUMBER = r"(?<![0-9])(?:(?:[0-9]{1,3}(?:,[0-9]{3}){1,6}(?![0-9])|[0-9]++)(?:\.[0-9]++)?|(?<![\w.])\.[0-9]++)"
_LONGEST = 15  # digits; trillions are the last scale that listeners know


@cache
def _engine() -> "RbnfEngine":
    from unicode_rbnf import RbnfEngine  # text without numbers need not wait for it

    return RbnfEngine.for_language("en")


@lru_cache(maxsize=8192)
def _spell(value: int, rules: str) -> str:
    return _engine().format_number(value, ruleset_names=[f"spellout-{rules}"]).text


def cardinal(value: int | str) -> str:
    return _spell(int(value), "numbering")


def ordinal(value: int | str) -> str:
    return _spell(int(value), "ordinal")


def year(value: int | str) -> str:
    return _spell(int(value), "numbering-year").replace("oh-", "oh ")


def digits(written: str) -> str:
    return " ".join(cardinal(digit) for digit in written if digit.isdecimal())


def pair(written: str) -> str:
    """Two digits as they follow an hour or a hundred: "oh five", "thirty"."""
    return f"oh {cardinal(written)}" if written[0] == "0" else cardinal(written)


def quantity(written: str) -> str:
    """Anything that NUMBER matches."""
    whole, _, decimals = written.replace(",", "").partition(".")
    by_digit = len(whole) > _LONGEST or whole[:1] in ("", "0")
    words = digits(whole) if by_digit else cardinal(whole)
    return f"{words} point {digits(decimals)}".strip() if decimals else words


def fraction(top: int, bottom: int) -> str:
    if bottom == 2:
        return f"{cardinal(top)} {'half' if top == 1 else 'halves'}"
    part = "quarter" if bottom == 4 else ordinal(bottom).removeprefix("one ")
    return f"{cardinal(top)} {part}{'' if top == 1 else 's'}"

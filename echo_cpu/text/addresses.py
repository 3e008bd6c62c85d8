"""Web, e-mail, telephone and street addresses, in words."""

import re
from collections.abc import Container

from echo_cpu.text.abbreviations import MONTHS, STREETS, opens_sentence, stop
from echo_cpu.text.rules import Match, after, any_of, rule, table
from echo_cpu.text.spelling import cardinal, digits, pair, year

_WEB = re.compile(
    r"(?<![\w@.+-])(?:"
    r"(?:(?i:https?|ftp)://|www\.)[^\s<>\"\[\]]+"
    r"|(?:[\w.+-]{1,64}|(?<=\}))@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}"
    r"|(?:[A-Za-z0-9-]{1,63}\.){1,8}(?:com|org|net|edu|gov|io|dev|ai|co\.uk|ac\.uk)\b(?:/[^\s<>\"\[\]]*)?"
    r")"
)
_MARKS = table(".=dot, /=slash, @=at, -=dash, _=underscore, ?=question mark, &=and, #=hash, :=colon, +=plus")
_MARKS |= {"=": "equals", "%": "percent", "~": "tilde", "www": "W W W"}
_COMPASS = table("N=North, S=South, E=East, W=West, NE=Northeast, NW=Northwest, SE=Southeast, SW=Southwest")
_STREET = (
    rf"\b(?<![,.$:])([1-9][0-9]{{0,4}})([A-Z]?) (?:({any_of(_COMPASS)})\.? )?"
    r"((?:(?:[A-Z][a-z]{1,20}|[0-9]{1,3}(?:st|nd|rd|th)) ){1,3})"
    rf"(?:({any_of(STREETS)})\b\.?|({any_of(STREETS.values())})\b)(?: (NE|NW|SE|SW)\b)?"
)


def spell_web_addresses(text: str, except_for: Container[str]) -> str:
    def say(match: Match) -> str:
        address = match[0].rstrip(".,;:!?')")
        if address in except_for:
            return match[0]
        parts = re.findall(r"[^\W_]+|\S", re.sub(r"^\w+://", "", address).rstrip("/"))
        return (
            " " * (parts[:1] == ["@"]) + " ".join(_MARKS.get(part, part) for part in parts) + match[0][len(address) :]
        )

    return _WEB.sub(say, text)


def _street(match: Match) -> str:
    house, letter, side, name, short, full, quarter = match.groups()
    if name.split()[-1] in MONTHS.values() or opens_sentence(f" {name}"):
        return match[0]  # "On 5 May Dr. Lee came"
    if len(house) == 3 and house[1:] != "00":
        number = f"{cardinal(house[0])} {pair(house[1:])}"
    else:
        number = digits(house) if len(house) == 5 else year(house)
    words = (number, letter, _COMPASS.get(side), name.strip(), full or STREETS[short], _COMPASS.get(quarter))
    return " ".join(filter(None, words)) + stop(match, names_follow=True)


def _telephone(match: Match) -> str:
    groups = ", ".join(map(digits, re.findall("[0-9]+", match[0])))
    return f"plus {groups}" if match[0][0] == "+" else groups


def _toll_free(match: Match) -> str:
    """The opening of a number such as 1-800-FLOWERS."""
    code = match[1] or match[3]
    if not match[0].endswith("-") and not after(match).startswith((" number", " line")):
        return match[0]  # a range
    return ("one " if match[1] else "") + (cardinal(code) if code.endswith("00") else digits(code))


def _local_telephone(match: Match) -> str:
    return match[0] if match[0].endswith(("00", "50")) else _telephone(match)  # 500-1000 is a range


STREET_RULES = (rule(_STREET, _street), rule(r"(?<=, [A-Z]{2} )[0-9]{5}(?:-[0-9]{4})?\b", _telephone))
TELEPHONE_RULES = (
    rule(r"(?<=\b(?i:call|dial) )(?:911|999|112)\b(?![,.-]?[0-9]| (?:people|times)\b)", _telephone),
    rule(r"(?<![\w+])\+[0-9]{1,3}(?:[ -]\(?[0-9]{1,4}\)?){1,4}[ -][0-9]{3,8}\b", _telephone),
    rule(r"(?<![\w.,$-])(?:1-([89]00|8([3-8])\2)\b(?!-[0-9]{3}-[0-9]{4})|(800)(?=-[A-Z]{3}))-?", _toll_free),
    rule(r"(?<![\w.,:/-])\(?0[0-9]{1,4}\)?(?:(?:[ -][0-9]{2,4}){2,4}|[ -][0-9]{6,8})\b(?![.,:][0-9])", _telephone),
    rule(r"(?<![\w.,-])(?:[0-9]{3} [0-9]{3} [0-9]{4}|[0-9]{4}(?:-[0-9]{4}){3})\b(?![.,-][0-9])", _telephone),
    rule(r"(?<![\w.-])(?:1-)?(?:\([0-9]{3}\) ?|[0-9]{3}[-.])[0-9]{3}[-.][0-9]{4}\b", _telephone),
    rule(r"(?<![\w.,$-])[0-9]{3}-[0-9]{4}\b(?!-)", _local_telephone),
)

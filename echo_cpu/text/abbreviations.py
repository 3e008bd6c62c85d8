"""Abbreviations: what they stand for, and whether their dot also ends the sentence."""

import re

from echo_cpu.text.rules import Match, after, any_of, before, rule, table

# These lead into the next word, so their dot never ends a sentence.
_TITLES = table(
    "Mr=Mister, Mrs=Missus, Ms=Miz, Dr=Doctor, Drs=Doctors, Prof=Professor, Rev=Reverend, Fr=Father,"
    "Hon=Honorable, Pres=President, Gov=Governor, Sen=Senator, Rep=Representative, Gen=General, Col=Colonel,"
    "Maj=Major, Capt=Captain, Lt=Lieutenant, Sgt=Sergeant, Cpl=Corporal, Adm=Admiral, Mt=Mount, Ft=Fort,"
    "St=Saint, Mme=Madame, Mlle=Mademoiselle"
)
_LINKS = table("e.g=for example, i.e=that is, vs=versus, cf=compare, viz=namely, approx=approximately")
_BEFORE_NUMBER = table(
    "no=number, nos=numbers, p=page, pp=pages, ch=chapter, chap=chapter, vol=volume, vols=volumes,"
    "fig=figure, figs=figures, eq=equation, sec=section, apt=apartment, ste=suite, ext=extension, ca=circa"
)
_TRAILING = table(
    "etc=et cetera, et al=and others, Jr=Junior, Sr=Senior, Inc=Incorporated, Ltd=Limited, Corp=Corporation,"
    "Bros=Brothers, Dept=Department, dept=department, misc=miscellaneous, Ph.D=P H D"
)
STREETS = table(
    "St=Street, Ave=Avenue, Rd=Road, Blvd=Boulevard, Dr=Drive, Ln=Lane, Ct=Court, Pl=Place, Sq=Square,"
    "Hwy=Highway, Pkwy=Parkway"
)
MONTHS = table(
    "Jan=January, Feb=February, Mar=March, Apr=April, May=May, Jun=June, Jul=July, Aug=August,"
    "Sep=September, Oct=October, Nov=November, Dec=December"
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_SAINTS = (
    "Alban|Andrew|Anne?|Anthony|Augustine|Catherine|Clair|Cloud|Croix|David|Denis|Edmund|Francis|George|Germain|Helena?"
    "|Ives|James|John|Joseph|Jude|Kilda|Kitts|Laurent|Lawrence|Louis|Lucia|Lucie|Luke|Mark|Martin|Mary|Marie|Matthew"
    "|Michael|Michel|Nicholas|Patrick|Paul|Peter|Petersburg|Stephen|Thomas|Vincent"
)
_NOT_STREET_NAMES = {*WEEKDAYS, *MONTHS.values(), "Christmas", "Easter", "Mount", "Port", "Fort", "Lake", "Old"}
_OPENERS = (
    "A|An|The|This|That|These|Those|There|Then|Here|I|We|You|He|She|It|They|My|Our|Your|His|Her|Its|Their"
    "|And|But|Or|So|Yet|If|As|At|In|On|For|To|By|With|When|While|What|Why|Who|How|Where|After|Before|Now"
    "|Next|However|No|Not|Nobody|Some|All|Many|Most|Please|Do|Did|Is|Was|Let|See"
)
_OPENS_SENTENCE = re.compile(rf"[\"')\]]*(?: ?$| [\"'(]*(?:{_OPENERS})\b(?!\.)| \[S\d\])")
_CAPITAL_NEXT = re.compile(
    r"[\"')\]]*(?: ?$| [\"'(\[]*(?!(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|[A-Z]{2,4}\b"
    r"|Eastern|Central|Mountain|Pacific)[A-Z])"
)
_DOTTED = re.compile(r"(?:[A-Za-z]{1,2}\.)+[A-Za-z]|[A-Z]")
_SHORT_FORMS = {*_TRAILING, *STREETS, *MONTHS, *_BEFORE_NUMBER, "Sept", "al", "Co"} - {"May", "no"}


def opens_sentence(following: str) -> bool:
    """Whether the text after a dot begins with a word that is not a name."""
    return _OPENS_SENTENCE.match(following) is not None


def dot_ends_sentence(word: str, following: str) -> bool:
    """Whether the dot between `word` and `following` is a full stop."""
    if word.lower() in _BEFORE_NUMBER and following[1:2].isdigit():
        return False
    if word.lower() in _LINKS or (word in _TITLES and word not in STREETS):
        return False
    if word in ("etc", "a.m", "p.m"):
        return _CAPITAL_NEXT.match(following) is not None
    return opens_sentence(following) if word in _SHORT_FORMS or _DOTTED.fullmatch(word) else True


def stop(match: Match, *, names_follow: bool = False) -> str:
    """The full stop to put back when a match took an abbreviation's dot and that dot ended the sentence."""
    pattern = _OPENS_SENTENCE if names_follow else _CAPITAL_NEXT
    return "." if match[0].endswith(".") and pattern.match(after(match)) else ""


def _title_or_street(match: Match) -> str:
    short = match[1]
    name = re.search(r"\b([A-Z][a-z]+|[0-9]+(?:st|nd|rd|th)) $", before(match))
    follows_name = name is not None and not opens_sentence(f" {name[1]}")
    precedes_name = re.match(r" [A-Z]", after(match)) and not opens_sentence(after(match))
    if follows_name and _is_street(match):
        return STREETS[short] + stop(match)
    if short in _TITLES and precedes_name and (match[0][-1] == "." or short in ("Mr", "Mrs", "Ms", *STREETS)):
        return _TITLES[short]
    if short in STREETS and follows_name:
        return STREETS[short] + stop(match, names_follow=True)
    if short in ("Mr", "Mrs"):
        return _TITLES[short] + ("" if after(match, 1) == " " else stop(match))
    return match[0]


def _is_street(match: Match) -> bool:
    """As in "on Park St. Come in", where the capital after the dot would suggest a saint or a doctor."""
    leads = {"St": "on|along|down|off|onto|up|at|in|into|to|from|of|near|and", "Dr": "on|along|down|off|onto"}
    if match[1] not in leads or re.match(rf" (?:{_SAINTS})s?\b" if match[1] == "St" else " [A-Z][.]", after(match)):
        return False
    name = re.search(rf"\b(?i:{leads[match[1]]})(?: ([A-Z][a-z]+|[0-9]+[a-z]{{2}})){{1,3}} $", before(match, 48))
    return name is not None and name[1] not in _NOT_STREET_NAMES


def _cased(words: str, written: str) -> str:
    return words[0].upper() + words[1:] if written[0].isupper() else words


def _before_number(match: Match) -> str:
    if match[1] == "no" and re.search(r"\b(?:said|says?|is|was|or|answered) $", before(match)):
        return match[0]
    if match[1] in ("P", "Ca", "CA"):  # an initial, an element or a state
        return match[0]
    return _cased(_BEFORE_NUMBER[match[1].lower()], match[1])


# These need the digits, so they run before numbers become words.
RULES = (
    rule(rf"\b({any_of(_TITLES | STREETS)})\b(?!')\.?", _title_or_street),
    rule(rf"\b(?<!\.)((?ai:{any_of(_LINKS)}))\.|\bvs\b", lambda m: _cased(_LINKS[(m[1] or m[0]).lower()], m[0])),
    rule(rf"\b(?<![.'])(?<![0-9] )((?ai:{any_of(_BEFORE_NUMBER)}))\.(?= ?[0-9])", _before_number),
    rule(
        rf"\b(?<![/.])({any_of(_TRAILING)})\b\.?",
        lambda m: _TRAILING[m[1]] + stop(m, names_follow=m[1] != "etc"),
    ),
)

"""Small raised text, in a web page or a PDF: an exponent, a word's ending, or the mark of a note."""

import re

from echo_cpu.reading.documents.document import Omissions
from echo_cpu.text.abbreviations import opens_sentence
from echo_cpu.text.powers import takes_exponent

NOTE_MARKS = "note marks"

_ONE_MARK = r"(?:[0-9]{1,4}[a-z]?|[a-z]|[ivx]{2,5}|[*∗†‡§¶#+$↑↩^\ufe0e\ufe0f])(?![^\W_])"
_MARKS = re.compile(rf"(?:[\s,\[\](){{}}–-]*+(?:(?:note|nb|fn) ?)?{_ONE_MARK}|[*∗†‡#+$↑↩^]){{1,40}}+[\s.\])}}]*+")
_ENDING = re.compile(r"[0-9]\n(?:st|nd|rd|th|d|er|re)|\b(?:M\n(?:rs?|me|lle|c)|[DSJ]\n[rt]|N\no)", re.IGNORECASE)


def is_mark(text: str) -> bool:
    """Whether this could be the mark of one note or several, as 7, [a], 3-5 and † could."""
    return _MARKS.fullmatch(text) is not None


def raised(before: str, text: str, after: str, omissions: Omissions) -> str:
    """What to write on the line for `text`, which was raised. Run together, 10 and a raised 2 would be 102."""
    gap, text = " " * text[-1:].isspace(), text.strip()
    ending = _ENDING.search(f"{before[-2:]}\n{text}")
    if not text or (ending and ending[0].endswith(f"\n{text}")):
        return text + gap
    if re.fullmatch(r"[#$]", text) and after[:1].isdigit():
        return f" {text}"
    if text.isdecimal() and after.lstrip().startswith(("/", "⁄")):
        return f" {text}"
    if (
        takes_exponent(before)
        and re.fullmatch(r"[-+−–]?\(?\w[\w .+−–/-]{0,20}\)?", text)
        and not re.search("[A-Za-z]{3}", text)
    ):
        exponent = re.sub("[−–]", "-", text.strip("()"))
        return (f"^{exponent}" if re.fullmatch(r"-?(?:[0-9]+|[A-Za-z])", exponent) else f"^({exponent})") + gap
    is_isotope = not before[-1:].strip() and re.match(r"[A-Z][a-z]?\b", after) and not opens_sentence(f" {after}")
    if is_mark(text) and not is_isotope and text.strip("#+$"):  # those signs are marks only in a link to a note
        omissions.add(NOTE_MARKS, text)
        return gap or " " * (before[-1:].isalnum() and after[:1].isalnum())
    return f" {text}" + (gap or " " * after[:1].isalnum())

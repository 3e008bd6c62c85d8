"""The training text and the held-out prompts, from Debian's wordnet-base and wamerican."""

import random
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

WORDNET = Path("/usr/share/wordnet")
WORD_LIST = Path("/usr/share/dict/american-english")

QUESTION = re.compile(r"(who|what|why|how|where|can|could|do|does|did|is|are|will|would) ", re.IGNORECASE)
# WordNet's examples that are whole, inoffensive sentences.
WHOLE = re.compile(
    r"(?i:The|He|She|We|They|I|You|This|My|Our) (?=.*(ed|was|is|are) )(?!.*(sex|kill|rape))[a-z ,]{30,70}"
)


class Corpus(NamedTuple):
    examples: list[str]
    glosses: list[str]
    common: list[str]  # the most frequent words
    words: list[str]
    held_out: list[str]  # prompts whose sentences are not among `examples`


def build_corpus() -> Corpus:
    examples, glosses = _read_wordnet()
    counts = Counter(re.findall(r"[a-z]+", " ".join(examples + glosses).lower()))
    words = [word for word in WORD_LIST.read_text("utf-8").split() if word.isascii() and word.isalpha()]
    known = set(words)
    plain = [t for t in examples if WHOLE.fullmatch(t) and known.issuperset(re.findall(r"\w+", t)[1:])]
    held = random.Random(0).sample(plain, 80)
    banned = {text.lower() for text in held}
    sentences = [as_sentence(text) for text in held]
    pairs = [f"{a} {b}" for a, b in zip(sentences[40:60], sentences[60:], strict=True)]
    return Corpus(
        examples=[text for text in examples if text.lower().rstrip(".?!") not in banned],
        glosses=glosses,
        common=[word for word, _ in counts.most_common(8000) if len(word) > 1],
        words=words,
        held_out=sentences[:40] + pairs,
    )


def as_sentence(text: str, end: str = ".") -> str:
    if text[-1] not in ".?!":
        text = text.rstrip(", ") + ("?" if QUESTION.match(text) else end)
    return text[0].upper() + text[1:]


def _read_wordnet() -> tuple[list[str], list[str]]:
    examples, glosses = set(), set()
    for part in ("noun", "verb", "adj", "adv"):
        for line in (WORDNET / f"data.{part}").read_text("utf-8").splitlines():
            entry = line.partition(" | ")[2].strip()
            examples.update(re.findall(r'"([^"]+)"', entry))
            glosses.add(entry.partition('"')[0].strip(" ;:"))
    return _speakable(examples), _speakable(glosses)


def _speakable(texts: set[str]) -> list[str]:
    spaced = (" ".join(re.sub(r"[;:]|--", ", ", text).replace("`", "'").split()) for text in texts)
    tidy = {text.replace(" ,", ",") for text in spaced}
    return sorted(t for t in tidy if 3 <= len(t) <= 180 and re.fullmatch(r"[A-Za-z][A-Za-z0-9 ,.'?!()-]*", t))

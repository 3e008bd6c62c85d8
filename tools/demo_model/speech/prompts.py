"""Random prompts: dictionary sentences, and word salad for spellings that they lack."""

import re
from random import Random

from .corpus import Corpus, as_sentence

# Common in speech, rare in a dictionary.
SPOKEN = """
I I I you you we me my your it this that hello hi hey okay yes no oh well please thanks thank sorry welcome
goodbye world today tomorrow yesterday voice speech text model test echo computer I'm I'll I've I'd you're
you'll you've we're we'll we've they're they'll he's she's it's that's there's here's what's let's don't
doesn't didn't can't couldn't won't wouldn't isn't aren't wasn't haven't shouldn't one two three four five
six seven eight nine ten
""".split()  # noqa: SIM905
ENDINGS = ["."] * 14 + ["?", "?", "!", "!", ",", "..."]
LENGTHS = {(1, 12): 8, (12, 50): 25, (50, 110): 32, (110, 170): 24, (170, 440): 11}  # bytes: per cent


def random_prompt(corpus: Corpus, rng: Random) -> str:
    """One or more sentences, of 471 bytes at most."""
    low, high = rng.choices(list(LENGTHS), list(LENGTHS.values()))[0]
    target, text = rng.randint(low, high), ""
    while len(text) < target:
        tag = rng.choice(["[S1] ", "[S2] "]) if text and rng.random() < 0.05 else ""
        text += tag + _sentence(corpus, rng) + " "
    if len(text) > target + 30:
        text = text[: target + 30].rpartition(" ")[0].rstrip(",.") + "."
    text = re.sub(r" \[S\d\]\.?$", "", text.strip())
    style = rng.random()
    if style < 0.08:
        return text.rstrip(".,")
    if style < 0.12:
        return text.lower().replace("[s", "[S").rstrip(".")
    return text


def _sentence(corpus: Corpus, rng: Random) -> str:
    kind = rng.random()
    if kind < 0.7:
        text = rng.choice(corpus.examples if kind < 0.42 else corpus.glosses)
    else:
        text = " ".join(_word(corpus, rng) + "," * (rng.random() < 0.08) for _ in range(rng.randint(1, 10)))
    return as_sentence(text, rng.choice(ENDINGS))


def _word(corpus: Corpus, rng: Random) -> str:
    kind = rng.random()
    if kind < 0.025:
        numbers = [rng.randrange(10), rng.randrange(100), rng.randrange(1000), rng.randrange(1900, 2040)]
        return str(rng.choice(numbers))
    word = rng.choice(SPOKEN if kind < 0.3 else corpus.common if kind < 0.7 else corpus.words)
    style = rng.random()
    if style < 0.06:
        return word.capitalize()
    if style < 0.07:
        return word.upper()
    return f'"{word}"' if style < 0.08 else word

"""The blind test of `evaluate`'s listening page. It is among these tests so as to share their browser."""

from types import SimpleNamespace

import pytest

from echo_cpu.bench.quality.clips import ClipStore
from echo_cpu.bench.quality.prompts import Prompt
from echo_cpu.bench.quality.run import evaluate, save
from echo_cpu.bench.quality.tables import legend
from echo_cpu.bench.quality.variants import Comparison
from tests.server.harness import until

DEAF = SimpleNamespace(name="deaf", transcribe=lambda samples: "")


@pytest.fixture(scope="module")
def listening_page(tts, tmp_path_factory):
    store = ClipStore(folder := tmp_path_factory.mktemp("evaluation"))
    prompts = [Prompt("own", text) for text in ("One.", "Two.", "Three.")]
    save(
        evaluate(tts, DEAF, store, Comparison(["turbo", "quality"], "fast"), prompts, [None], [0]), folder, store, None
    )
    return (folder / "listen.html").as_uri()


@pytest.fixture
def blind(tab, listening_page):
    tab.browser.get(listening_page)
    tab["open-blind"].click()
    tab.shows("count", "Pair 1 of 3")
    return tab


def play(page, name):
    page.browser.execute_async_script("arguments[0].play().then(arguments[1])", page[name])


def button_for(page, label):
    """Play both clips, and find the vote for the one that is this preset's."""
    for name in "ab":
        play(page, name)
    until(page["[data-vote]"].is_enabled)
    sounds = page.run(f"return [...document.querySelectorAll('[data-label={label}] audio')].map((audio) => audio.src)")
    return f"[data-vote='{int(page['b'].get_property('src') in sounds)}']"


def test_only_a_pair_that_was_played_gets_a_vote(blind):
    play(blind, "a")
    assert not blind["[data-vote]"].is_enabled()
    blind.double_click(button_for(blind, "turbo"))
    assert blind["count"].text == "Pair 2 of 3"
    blind["finish"].click()
    assert (
        blind["outcome"].text == "Votes: fast 0, turbo 1, no difference 0. That could be chance (sign test, p = 1.000)."
    )


def test_votes_outlast_going_back_a_reload_and_another_contest(blind):
    blind[button_for(blind, "turbo")].click()
    pair = blind["text"].text, blind["a"].get_property("src")
    blind.browser.refresh()
    blind["rival"].send_keys("quality")
    blind.shows("count", "Pair 1 of 3")
    blind.browser.back()
    blind.shows("count", "Pair 2 of 3")
    blind["close-blind"].click()
    until(blind["report"].is_displayed)
    blind["open-blind"].click()
    blind.shows("count", "Pair 2 of 3")
    assert (blind["text"].text, blind["a"].get_property("src")) == pair
    for label in ("turbo", "fast"):
        blind[button_for(blind, label)].click()
    blind.browser.refresh()
    assert blind["outcome"].text.startswith("Votes: fast 1, turbo 2, no difference 0.")
    assert blind.run("return [signTest(0, 6), signTest(9, 1), signTest(0, 0)]") == [2 / 2**6, 22 / 2**10, 1]
    blind.answer("restart", yes=True)
    assert blind.shows("count", "Pair 1 of 3")


@pytest.mark.parametrize(
    ("count", "words"), [(1, "1 clip of 1 prompt, 1 word,"), (2, "2 clips of 2 prompts, 2 words,")]
)
def test_the_legend_counts_in_english(count, words):
    row = dict.fromkeys(("clips", "prompts", "words"), count)
    assert words in legend({"rows": [row], "recogniser": "deaf", "against": "fast"})

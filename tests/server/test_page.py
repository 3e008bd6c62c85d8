"""The web page, in a browser."""

import json
import wave

import pytest
import soundfile
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

from echo_cpu.server.config import MAX_PAGE_INPUT
from echo_cpu.voices.finding import demo_voices
from tests.reading.samples import NEWS_PAGE, docx, paragraph, pdf
from tests.server.browser import open_browser
from tests.server.harness import PATIENCE, THREE_CHUNKS, error_of, fetch, library_bytes, serving, until, until_queued


class Page:
    def __init__(self, browser):
        self.browser = browser

    def __getitem__(self, name):
        return self.browser.find_element("id", name)

    def visit(self, server, showing="text"):
        self.browser.get(server.url)
        until(self[showing].is_displayed)

    def shows(self, name, words):
        return until(lambda: words in self[name].text)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def speak(self, text):
        self["text"].send_keys(text, Keys.CONTROL, Keys.ENTER)

    @property
    def preset(self):
        return self.browser.find_element("css selector", "[name=preset]:checked").get_attribute("value")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    microphone = tmp_path_factory.mktemp("microphone") / "speech.wav"
    soundfile.write(microphone, *soundfile.read(demo_voices()["slt"]))
    with open_browser(microphone) as browser:
        yield browser


@pytest.fixture
def page(browser, server):
    page = Page(browser)
    page.visit(server)
    yield page
    # A script's error, or anything that the content policy had to block. Refused requests are "network".
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []


def test_speech_is_heard_as_it_arrives_and_then_downloaded(page, spy, tts, tmp_path):
    assert (page["model"].text, page["licence"].text, page.preset) == ("demo", "Apache-2.0", "fast")
    Select(page["voice"]).select_by_value("slt")
    Select(page["format"]).select_by_value("wav")
    assert page.preset == "clone-safe"
    spy.hold = "cold"
    page.speak(THREE_CHUNKS)
    page.shows("detail", "Part 3 of 3 · about")
    assert 0 < float(page["progress"].get_attribute("value")) < 1
    until(lambda: not page["position"].text.startswith("0:00"))
    page["pause"].click()
    spy.release.set()
    page.shows("detail", "RTF")
    until(page["player"].is_displayed)

    page.browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    page["download"].click()
    until((tmp_path / "speech.wav").exists)
    with wave.open(str(tmp_path / "speech.wav")) as file:
        samples = file.readframes(file.getnframes())
        assert len(samples) == 2 * file.getnframes()
    assert samples == library_bytes(tts, THREE_CHUNKS, "wav", voice="slt").partition(b"data")[2][4:]


def test_a_long_text_is_started_and_cancelled_by_keyboard(page, spy, server):
    spy.hold = "coat"
    page.browser.execute_script("arguments[0].value = arguments[1]", page["text"], f"{THREE_CHUNKS}\n\n" * 200)
    page.press(Keys.TAB, Keys.ENTER)
    assert spy.holding.wait(PATIENCE)
    page.shows("detail", "Part 2 of 600")
    page.press(Keys.ESCAPE)
    page.shows("status", "Cancelled")
    until_queued(server, 0)
    assert page["download"].get_attribute("download") == "speech-unfinished.mp3"
    assert page.browser.switch_to.active_element == page["speak"]


def test_a_failure_is_shown_and_the_text_is_kept(page, spy):
    spy.fail = "coat"
    page.speak(THREE_CHUNKS)
    page.shows("status", "Failed")
    assert "RuntimeError" in page["error"].text
    assert page["text"].get_attribute("value") == THREE_CHUNKS


def test_a_dropped_file_is_added_as_text(page):
    page["text"].send_keys("Mine.")
    page.browser.execute_script(
        """const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([arguments[0]], "notes.md"));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));""",
        "# Notes\n\nSome **bold** [words](other.md).",
    )
    until(lambda: "Notes" in page["text"].get_attribute("value"))
    assert page["text"].get_attribute("value") == "Mine.\n\nNotes\n\nSome bold words."


def test_documents_are_opened_and_their_warnings_stay_text(page, tmp_path):
    files = {
        "a.pdf": pdf([[(72, 700, "From a PDF.")]]),
        "b.docx": docx(paragraph("From Word.")),
        "c.html": b"<p>From a page.<p hidden>&lt;img src=x&gt;",
    }
    for count, (name, data) in enumerate(files.items(), 1):
        (tmp_path / name).write_bytes(data)
        assert name[1:] in page["document"].get_attribute("accept")
        page["document"].send_keys(str(tmp_path / name))
        until(lambda count=count: page["text"].get_attribute("value").count("From") == count)
    assert page["text"].get_attribute("value") == "From a PDF.\n\nFrom Word.\n\nFrom a page."
    assert "hidden text: '<img src=x>'" in page["remarks"].text


def test_only_a_page_s_article_can_be_opened(page, tmp_path):
    (tmp_path / "news.html").write_text(NEWS_PAGE, encoding="utf-8")
    page["article"].click()
    page["document"].send_keys(str(tmp_path / "news.html"))
    page.shows("remarks", "left out")
    assert page["text"].get_attribute("value").startswith("The ferry returns")


def test_an_uploaded_voice_is_picked_and_names_stay_text(page, library):
    page["adding"].click()
    page["sample"].send_keys(str(demo_voices()["awb"]))
    page["name"].clear()
    page["name"].send_keys("<img src=x>", Keys.ENTER)
    page.shows("voice-error", "'<img src=x>' cannot be a voice name")
    page["name"].clear()
    page["name"].send_keys("Tom &amp; Co", Keys.ENTER)
    until(lambda: page.preset == "clone-safe")
    assert Select(page["voice"]).first_selected_option.text == "Tom &amp; Co"
    assert "Tom &amp; Co" in page["voice-status"].text
    assert "Tom &amp; Co" in library


def test_a_voice_is_recorded(page, library):
    page["adding"].click()
    page["record"].click()
    page.shows("record", "Stop")
    ActionChains(page.browser).pause(3).click(page["record"]).perform()
    page.shows("voice-status", "Recorded")
    page["name"].send_keys("me", Keys.ENTER)
    page.shows("voice-status", "Added me")
    assert library.get("me").any()


def test_it_asks_for_the_key(page, locked):
    page.visit(locked, showing="key")
    page.press("wrong", Keys.ENTER)
    page.shows("login-error", "not this server")
    page.press("s3cret", Keys.ENTER)
    until(page["text"].is_displayed)
    page.speak("Hello.")
    assert page.shows("detail", "RTF")


def test_the_server_s_preset_is_kept_until_a_voice_is_picked(page, tts):
    with serving(tts, tts.voice("slt"), preset="fast") as server:
        page.visit(server)
        assert page.preset == "fast"
        Select(page["voice"]).select_by_value("rms")
        assert page.preset == "clone-safe"


def test_it_fits_a_narrow_screen_and_follows_dark_mode(page):
    browser, backgrounds = page.browser, []
    screen = {"width": 320, "height": 640, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    page["adding"].click()
    for scheme in ("dark", "light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        backgrounds.append(browser.execute_script("return getComputedStyle(document.body).backgroundColor"))
    overflow = browser.execute_script(
        "const root = document.documentElement; return root.scrollWidth - root.clientWidth"
    )
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    dark, light = (int(colour.removeprefix("rgb(").split(",")[0]) for colour in backgrounds)
    assert (overflow, dark < 64, light > 192) == (0, True, True)


def test_the_page_s_routes_state_and_keep_their_limit(server):
    assert json.loads(fetch(server, "/page/about").data)["max_input"] == MAX_PAGE_INPUT
    text = "word " * (MAX_PAGE_INPUT // 5 + 1)
    assert error_of(fetch(server, "/page/speech", {"input": text}))["param"] == "input"
    assert "echo-cpu read" in error_of(fetch(server, "/page/text?name=long.txt", text.encode()))["message"]
    assert fetch(server, "/page/text?name=picture.png", b"\x89PNG\r\n\x1a\n" + bytes(99)).status == 400

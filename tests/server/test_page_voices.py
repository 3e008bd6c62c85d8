"""The web page in a browser: adding, hearing and removing voices."""

import io

import pytest
import soundfile
from selenium.webdriver import ActionChains, Keys

from echo_cpu.server.voices import Voices
from echo_cpu.voices.finding import demo_voices
from tests.server.harness import fetch, until


def test_an_uploaded_voice_is_saved_once_and_picked_and_names_stay_text(page, library, monkeypatch):
    names, add = [], Voices.add
    monkeypatch.setattr(Voices, "add", lambda self, name, *rest: names.append(name) or add(self, name, *rest))
    page["adding"].click()
    page["sample"].send_keys(str(demo_voices()["awb"]))
    page["name"].clear()
    page["name"].send_keys("<img src=x>", Keys.ENTER)
    page.shows("voice-error", "'<img src=x>' cannot be a voice name")
    page["name"].clear()
    page["name"].send_keys("Tom &amp; Co")
    page.double_click("save")
    page.shows("voice-status", "Added Tom &amp; Co")
    assert (page.value("voice"), page.preset, page["voice-error"].text) == ("Tom &amp; Co", "clone-safe", "")
    assert names == ["<img src=x>", "Tom &amp; Co"]
    assert "Tom &amp; Co" in library


def test_a_dropped_recording_is_for_a_voice_and_a_rejected_one_leaves_nothing_behind(page, library):
    page.drop("voice-card", "notes.txt", b"No audio.")
    page.shows("voice-status", "notes.txt is ready to save")
    page["save"].click()
    page.shows("voice-error", "audio")
    assert (page["voice-status"].text, page.value("name"), page["preview"].is_displayed()) == ("", "", False)
    page.drop("text", "Anna.flac", demo_voices()["slt"].read_bytes(), "audio/flac")
    assert (page["voice-error"].text, page.value("name"), page.value("text")) == ("", "Anna", "")
    page["save"].click()
    assert until(lambda: "Anna" in library)


def test_a_voice_is_recorded(page, library):
    if not page.is_chromium:
        pytest.skip("Firefox's test microphone gives only a tone")
    page["adding"].click()
    page["record"].click()
    page.shows("record", "Stop")
    ActionChains(page.browser).pause(1.5).click(page["record"]).perform()  # the length of the recording
    page.shows("voice-status", "Recorded")
    page["name"].send_keys("me", Keys.ENTER)
    page.shows("voice-status", "Added me")
    assert library.get("me").any()


def test_the_list_follows_the_library_and_a_voice_is_heard_and_removed(page, library, tts):
    samples = tts.voice("awb").samples
    for name in ("50% #1", "gone"):
        library.add(name, samples)
    page.run("dispatchEvent(new Event('focus'))")
    page.shows("voice", "gone")

    page.choose("voice", "gone")
    library.remove("gone")
    page.speak("Hello.")
    page.shows("error", "no voice named 'gone'")
    page.shows("voice", "gone (no longer there)")
    assert page.texts(".take") == []

    page.choose("voice", "slt")
    assert not page["remove"].is_enabled()
    page.choose("voice", "50% #1")
    page["hear"].click()
    until(lambda: page["recording"].get_property("currentTime"))
    assert page["recording"].get_property("duration") == pytest.approx(len(samples) / 44_100, abs=0.01)
    page.answer("remove", yes=False)
    assert "50% #1" in library
    page.answer("remove", yes=True)
    page.shows("voice-status", "Removed")
    assert (library.list(), page.texts("#voice option")[1:]) == ([], ["awb", "rms", "slt"])


def test_a_recording_is_found_by_a_voice_s_name_only(server, tts):
    recording = soundfile.read(io.BytesIO(fetch(server, "/page/recording?voice=rms").data))[0]
    assert abs(recording - tts.voice("rms").samples).max() < 1e-4
    assert [fetch(server, f"/page/recording?voice={name}").status for name in (demo_voices()["rms"], "")] == [400, 404]

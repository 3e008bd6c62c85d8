// Picking a voice, hearing it and removing it.

import { $, setAudio } from "./dom.js";
import { call } from "./server.js";

let removable = [];

export function setUpVoices(refresh) {
  $("voice").addEventListener("change", () => {
    stopPlaying();
    showButtons();
  });
  $("hear").onclick = reporting(async () => {
    if (!$("recording").paused) return stopPlaying();
    const voice = $("voice").value;
    const recording = await (await call(`page/recording?${new URLSearchParams({ voice })}`)).blob();
    if (voice !== $("voice").value) return;
    setAudio($("recording"), recording);
    await $("recording").play().catch((error) => error.name === "AbortError" || Promise.reject(error));
  });
  $("recording").onplay = $("recording").onpause = $("recording").onemptied = () => {
    $("hear").textContent = $("recording").paused ? "Hear" : "Stop";
  };
  $("remove").onclick = reporting(async () => {
    const name = $("voice").value;
    if (!confirm(`Remove the voice “${name}” and its recording from the library? This cannot be undone.`)) return;
    await call(`v1/audio/voices/${encodeURIComponent(name)}`, { method: "DELETE" });
    pickVoice("");
    await refresh();
    report(`Removed ${name}.`);
    $("voice").focus();
  });
}

/** A picked voice that has gone stays in the list, marked, so that nobody else speaks in its place unasked. */
export function showVoices(about) {
  const picked = $("voice").value;
  const names = about.voices.map(({ name }) => name);
  const options = [
    new Option(about.has_default_voice ? "The server’s default" : "None: the model picks a speaker", ""),
    ...names.map((name) => new Option(name, name)),
    ...(picked && !names.includes(picked) ? [new Option(`${picked} (no longer there)`, picked)] : []),
  ];
  const labels = (list) => JSON.stringify([...list].map((option) => option.text));
  if (labels(options) !== labels($("voice").options)) $("voice").replaceChildren(...options); // it would close the list
  if ($("voice").value !== picked) $("voice").value = picked;
  removable = about.voices.filter((voice) => voice.removable).map(({ name }) => name);
  $("voice").dataset.hasDefault = about.has_default_voice || "";
  showButtons();
}

export function pickVoice(name) {
  if (![...$("voice").options].some((option) => option.value === name)) $("voice").add(new Option(name, name));
  $("voice").value = name;
  $("voice").dispatchEvent(new Event("change"));
}

/** A status and an error replace each other, so that the card never says both. */
export function report(status, error = "") {
  $("voice-status").textContent = status;
  $("voice-error").textContent = error;
}

export const reporting = (action) => async (event) => {
  $("voice-error").textContent = "";
  try {
    await action(event);
  } catch (error) {
    report("", error.message);
  }
};

const stopPlaying = () => setAudio($("recording"), null);

function showButtons() {
  $("hear").disabled = !($("voice").value || $("voice").dataset.hasDefault);
  $("remove").disabled = !removable.includes($("voice").value);
}

// The preset and the other settings, and the draft that brings them and the text back after a reload.

import { $, element } from "./dom.js";
import { loadDraft, saveDraft } from "./storage.js";

const FIELDS = ["text", "voice", "speed", "seed", "format"];

let chosenPreset = null;

/** The preset follows the voice, as `auto` does, until one is chosen here or on the server's command line. */
export function setUpSettings(about) {
  const draft = loadDraft();
  const choices = Object.entries(about.presets)
    .filter(([name]) => name !== "auto")
    .map(([name, description]) => {
      const radio = element("input", { type: "radio", name: "preset", value: name });
      const hint = element("span", { className: "hint" }, description);
      return element("label", { className: "preset" }, radio, element("b", {}, name), hint);
    });
  $("presets").append(...choices);
  const showPreset = () => {
    const automatic = $("voice").value || about.has_default_voice ? "clone-safe" : "fast";
    const name = chosenPreset ?? (about.preset === "auto" ? automatic : about.preset);
    for (const radio of $("presets").elements) radio.checked = radio.value === name;
  };

  if (draft.voice) $("voice").add(new Option(draft.voice, draft.voice)); // until the list is shown
  for (const id of FIELDS) $(id).value = draft[id] ?? $(id).value;
  $("article").checked = Boolean(draft.article);
  chosenPreset = draft.preset in about.presets ? draft.preset : null;
  showPreset();

  // A click, since choosing the preset that is already checked changes nothing.
  $("presets").onclick = ({ target }) => {
    if (target.name !== "preset") return;
    chosenPreset = target.value;
    keepDraft();
  };
  $("voice").addEventListener("change", showPreset);
  for (const id of [...FIELDS, "article"]) {
    for (const type of ["input", "change"]) $(id).addEventListener(type, keepDraft);
  }
}

function keepDraft() {
  const fields = Object.fromEntries(FIELDS.map((id) => [id, $(id).value]));
  const isKept = saveDraft({ ...fields, article: $("article").checked, preset: chosenPreset });
  $("draft-error").textContent = isKept ? "" : "This browser cannot keep the text, so a reload would lose it.";
}

/** The settings as fields of a request, or null after pointing out one that cannot be used. */
export function settings() {
  if (!$("speed").reportValidity() || !$("seed").reportValidity()) return null;
  return {
    voice: $("voice").value,
    preset: $("presets").querySelector(":checked").value,
    speed: $("speed").valueAsNumber,
    seed: $("seed").valueAsNumber,
    response_format: $("format").value,
  };
}

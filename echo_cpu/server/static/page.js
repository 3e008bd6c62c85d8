// Signing in, the text and the settings.

import { $, element } from "./dom.js";
import { hasKey, json, setKey } from "./server.js";
import { cancel, setUpSpeaking, speak } from "./speaking.js";
import { setUpVoices } from "./voices.js";

const RETRY_MILLISECONDS = 2000;

async function start() {
  let about;
  try {
    about = await json("page/about");
    if (!$("studio").hidden) return; // an earlier attempt has got through
    setUpPresets(about);
    await setUpVoices(about);
  } catch (error) {
    if (error.status === 401) return askForKey();
    showBanner(error.message);
    return setTimeout(start, RETRY_MILLISECONDS);
  }
  $("model").textContent = about.model;
  $("licence").textContent = about.licence;
  showBanner(about.notice);
  setUpText(about);
  setUpSpeaking();
  $("login").hidden = true;
  $("about").hidden = $("studio").hidden = false;
  $("text").focus();
}

function showBanner(text) {
  $("banner").textContent = text;
  $("banner").hidden = !text;
}

function askForKey() {
  showBanner(null);
  $("login").hidden = false;
  $("login-error").textContent = hasKey() ? "That is not this server’s key." : "";
  $("key").select();
  $("key").focus();
  $("login").onsubmit = (event) => {
    event.preventDefault();
    setKey($("key").value.trim());
    start();
  };
}

/**
 * The preset follows the voice, as `auto` does, until one is chosen here or on the server's command line.
 * Picking a voice by name still moves off `fast`, which loses likeness.
 */
function setUpPresets(about) {
  const choices = Object.entries(about.presets)
    .filter(([name]) => name !== "auto")
    .map(([name, description]) => {
      const radio = element("input", { type: "radio", name: "preset", value: name, checked: name === about.preset });
      const hint = element("span", { className: "hint" }, description);
      return element("label", { className: "preset" }, radio, element("b", {}, name), hint);
    });
  $("presets").replaceChildren($("presets").firstElementChild, ...choices);
  let automatic = about.preset === "auto";
  $("presets").onchange = () => (automatic = false);
  $("voice").onchange = () => {
    const picked = $("voice").value;
    const hasVoice = picked || about.has_default_voice;
    if (automatic || (picked && preset() === "fast")) {
      $("presets").querySelector(`[value=${hasVoice ? "clone-safe" : "fast"}]`).checked = true;
    }
  };
}

const preset = () => $("presets").querySelector(":checked").value;

function setUpText(about) {
  const limit = about.max_input.toLocaleString("en");
  const length = () => [...$("text").value].length;
  const count = () => {
    $("count").textContent = `${length().toLocaleString("en")} of ${limit} characters`;
    $("count").classList.toggle("over", length() > about.max_input);
  };
  const refuse = (message) => ($("error").textContent = message);

  const open = async (file) => {
    if (!file) return;
    if (file.size > about.max_upload) return refuse(`The file is over ${about.max_upload / 2 ** 20} MiB.`);
    try {
      const query = new URLSearchParams({ name: file.name, article: $("article").checked });
      const { text, warnings } = await json(`page/text?${query}`, { method: "POST", body: file });
      const typed = $("text").value.trimEnd();
      $("text").value = typed ? `${typed}\n\n${text}` : text; // what was typed is never lost
      $("error").textContent = "";
      if (!typed) $("remarks").replaceChildren(); // they were about a text that is gone
      $("remarks").append(...warnings.map((warning) => element("li", {}, warning)));
      count();
    } catch (error) {
      refuse(error.message);
    }
  };

  const submit = () => {
    if (!$("text").value.trim()) return refuse("Type some text first, or drop a file.");
    if (length() > about.max_input) return refuse(`This page takes ${limit} characters. For more, use echo-cpu read.`);
    if (!$("speed").reportValidity() || !$("seed").reportValidity()) return;
    speak({
      input: $("text").value.toWellFormed?.() ?? $("text").value,
      voice: $("voice").value,
      preset: preset(),
      speed: $("speed").valueAsNumber,
      seed: $("seed").valueAsNumber,
      response_format: $("format").value,
    });
  };

  $("text").oninput = count;
  $("speak").onclick = submit;
  $("open").onclick = () => $("document").click();
  $("document").onchange = () => {
    open($("document").files[0]);
    $("document").value = "";
  };
  document.onkeydown = (event) => {
    if (event.key === "Escape") cancel();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      submit();
    }
  };
  // Anywhere on the page, since a file that missed would make the browser leave it.
  document.ondragover = document.ondragleave = document.ondrop = async (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") for (const file of [...event.dataTransfer.files]) await open(file);
  };
  count();
}

start();

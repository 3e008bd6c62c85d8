// Picking, uploading and recording a voice.

import { $, setAudio } from "./dom.js";
import { json } from "./server.js";

const MAX_RECORDING_SECONDS = 30; // the server uses no more

let sample = null;
let recorder = null;

export async function setUpVoices(about) {
  const list = async (chosen) => {
    const { voices } = await json("v1/audio/voices");
    const first = new Option(about.has_default_voice ? "The server’s default" : "None: the model picks a speaker", "");
    $("voice").replaceChildren(first, ...voices.map(({ id, name }) => new Option(name, id)));
    $("voice").value = chosen;
    $("voice").dispatchEvent(new Event("change"));
  };
  $("upload").onclick = () => $("sample").click();
  $("sample").onchange = reporting(() => {
    const [file] = $("sample").files;
    $("sample").value = "";
    if (!file) return;
    if (file.size > about.max_upload) throw new Error(`The file is over ${about.max_upload / 2 ** 20} MiB. Cut it.`);
    $("name").value ||= file.name.replace(/\.[^.]*$/, "").slice(0, 64);
    choose(file, `${file.name} is ready to save.`);
  });
  $("record").onclick = reporting(() => (recorder ? recorder.stop() : record()));
  $("add-voice").onsubmit = reporting(async (event) => {
    event.preventDefault();
    await list(await save());
    $("adding").open = false;
    $("voice").focus();
  });
  await list("");
}

const reporting = (action) => async (event) => {
  $("voice-error").textContent = "";
  try {
    await action(event);
  } catch (error) {
    $("voice-error").textContent = error.message;
  }
};

function choose(blob, status) {
  sample = blob;
  setAudio($("preview"), blob);
  $("preview").hidden = !blob;
  $("voice-status").textContent = status;
}

async function save() {
  if (recorder) throw new Error("Stop the recording first.");
  if (!sample) throw new Error("Upload or record some speech first.");
  const body = new FormData();
  body.set("name", $("name").value);
  body.set("audio_sample", sample, "recording");
  const voice = await json("v1/audio/voices", { method: "POST", body });
  $("name").value = "";
  choose(null, [`Added ${voice.name} (${voice.seconds.toFixed(1)} s).`, ...voice.warnings].join(" "));
  return voice.id;
}

async function record() {
  if (!navigator.mediaDevices) throw new Error("Browsers record only on localhost or over HTTPS. Upload a file.");
  // Processing for calls changes a voice, and the clone would copy that.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const microphone = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(`The microphone cannot be used (${error.message}). Allow it, or upload a file.`);
  });
  const release = () => microphone.getTracks().forEach((track) => track.stop());
  if (recorder) return release(); // a second click while the browser was asking
  const parts = [];
  recorder = new MediaRecorder(microphone, { audioBitsPerSecond: 128000 });
  const limit = setTimeout(() => recorder.stop(), MAX_RECORDING_SECONDS * 1000);
  recorder.ondataavailable = (event) => parts.push(event.data);
  recorder.onstop = () => {
    clearTimeout(limit);
    release();
    recorder = null;
    showRecording();
    choose(new Blob(parts, { type: parts[0]?.type }), "Recorded. Give it a name, and save it.");
  };
  recorder.start();
  showRecording();
  $("voice-status").textContent = `Recording, for up to ${MAX_RECORDING_SECONDS} seconds.`;
}

function showRecording() {
  $("record").textContent = recorder ? "Stop" : "Record";
  $("record").classList.toggle("recording", Boolean(recorder));
}

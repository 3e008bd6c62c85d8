// Adding a voice, from a file or from the microphone.

import { $, setAudio } from "./dom.js";
import { json } from "./server.js";
import { pickVoice, report, reporting } from "./voices.js";

const MAX_RECORDING_SECONDS = 30; // the server uses no more

let sample = null;
let suggestedName = ""; // from the file, and so given up with it
let recorder = null;

export function setUpAdding(about, refresh) {
  $("upload").onclick = () => $("sample").click();
  $("sample").onchange = () => {
    const [file] = $("sample").files;
    $("sample").value = "";
    if (file) chooseRecording(file, about);
  };
  $("record").onclick = reporting(() => (recorder ? recorder.stop() : record()));
  $("add-voice").onsubmit = reporting(async (event) => {
    event.preventDefault();
    if (recorder) throw new Error("Stop the recording first.");
    if (!sample) throw new Error("Upload or record some speech first.");
    $("save").disabled = true;
    try {
      pickVoice(await save());
      $("adding").open = false;
      $("voice").focus();
    } finally {
      $("save").disabled = false;
    }
    await refresh();
  });
}

export function chooseRecording(file, about) {
  $("adding").open = true;
  $("adding").scrollIntoView({ block: "nearest" });
  if (file.size > about.max_upload) return report("", `The file is over ${about.max_upload / 2 ** 20} MiB. Cut it.`);
  choose(file, file.name.replace(/\.[^.]*$/, "").slice(0, 64));
  report(`${file.name} is ready to save.`);
}

function choose(blob, name = "") {
  sample = blob;
  if ($("name").value === suggestedName || !$("name").value) $("name").value = name;
  suggestedName = name;
  setAudio($("preview"), blob);
  $("preview").hidden = !blob;
}

async function save() {
  const body = new FormData();
  body.set("name", $("name").value);
  body.set("audio_sample", sample, "recording");
  const voice = await json("v1/audio/voices", { method: "POST", body }).catch((error) => {
    if (error.param === "audio_sample") choose(null);
    throw error;
  });
  $("name").value = "";
  choose(null);
  report([`Added ${voice.name} (${voice.seconds.toFixed(1)} s).`, ...voice.warnings].join(" "));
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
    choose(new Blob(parts, { type: parts[0]?.type }));
    report("Recorded. Give it a name, and save it.");
  };
  recorder.start();
  showRecording();
  report(`Recording, for up to ${MAX_RECORDING_SECONDS} seconds.`);
}

function showRecording() {
  $("record").textContent = recorder ? "Stop" : "Record";
  $("record").classList.toggle("recording", Boolean(recorder));
}

// One run of speech: its progress, its sound as it arrives, and the file at the end.

import { $, clock, element, setAudio } from "./dom.js";
import { LivePlayer } from "./live.js";
import { bytes, call, events } from "./server.js";

const MEDIA_TYPES = { mp3: "audio/mpeg", opus: "audio/ogg", wav: "audio/wav" };

let running = null; // the AbortController of the request under way
let live = null;

export function setUpSpeaking() {
  $("cancel").onclick = cancel;
  $("pause").onclick = () => {
    live.toggle();
    showPlayback();
  };
  setInterval(showPlayback, 200);
}

export function cancel() {
  running?.abort();
}

export async function speak(request) {
  if (running) return;
  const { signal } = (running = new AbortController());
  const player = new LivePlayer(); // now, since a browser allows sound only after a click or a key
  const parts = [];
  let stats = null;
  showRunning(true);
  try {
    const response = await call("page/speech", { method: "POST", body: JSON.stringify(request), signal });
    begin(player);
    for await (const event of events(response)) {
      if (event.type === "error") throw new Error(event.error.message);
      if (event.type === "waiting") show("Waiting for a turn", "");
      if (event.type === "progress") showProgress(event);
      if (event.type === "done") stats = event.stats;
      if (event.type === "audio") {
        parts.push(new Blob([bytes(event.file)]));
        player.add(bytes(event.pcm));
      }
    }
    if (!stats) throw new Error("The connection broke before the speech was finished.");
  } catch (error) {
    if (!signal.aborted) $("error").textContent = error.message;
  }
  if (live === player) await finish(parts, request.response_format, stats, signal.aborted);
  else player.close(); // refused, so the speech from before stays
  running = null;
  showRunning(false);
  showPlayback();
}

function begin(player) {
  live?.close();
  live = player;
  setAudio($("player"), null);
  $("player").hidden = $("download").hidden = true;
  $("result").hidden = $("live").hidden = false;
  $("progress").value = 0;
  $("warnings").replaceChildren();
  showPlayback();
}

async function finish(parts, format, stats, cancelled) {
  const file = new Blob(format === "wav" ? await withLengths(parts) : parts, { type: MEDIA_TYPES[format] });
  if (file.size) {
    setAudio($("player"), file);
    const name = `${stats ? "speech" : "speech-unfinished"}.${format}`;
    Object.assign($("download"), { href: $("player").src, download: name, hidden: false });
  }
  if (stats) {
    const { audio_seconds: audio, total_seconds: work, rtf, preset } = stats;
    show("Done", `${audio.toFixed(1)} s of speech in ${work.toFixed(1)} s · RTF ${rtf.toFixed(2)} · ${preset}`);
    $("progress").value = 1;
    $("warnings").replaceChildren(...stats.warnings.map((warning) => element("li", {}, warning)));
  } else {
    show(cancelled ? "Cancelled" : "Failed", file.size ? `Only the first ${clock(live.received)} was made.` : "");
    live.paused = true;
  }
}

/** A streamed WAV header cannot know its lengths, and some editors insist on them. */
async function withLengths(parts) {
  const whole = new Blob(parts);
  const header = new DataView(await whole.slice(0, 512).arrayBuffer());
  for (let at = 12; at + 8 <= header.byteLength; ) {
    if (header.getUint32(at) === 0x64617461 /* "data" */) {
      header.setUint32(4, whole.size - 8, true);
      header.setUint32(at + 4, whole.size - at - 8, true);
      break;
    }
    at += 8 + 2 * Math.ceil(header.getUint32(at + 4, true) / 2);
  }
  return [header, whole.slice(512)];
}

function show(status, detail) {
  if ($("status").textContent !== status) $("status").textContent = status; // each change is read out
  $("detail").textContent = detail;
}

function showProgress({ fraction, seconds_left: left, stage, chunk, chunks }) {
  const status = { load: "Preparing", voice: "Learning the voice" }[stage] ?? "Speaking";
  show(status, `Part ${chunk} of ${chunks}${left === null ? "" : ` · about ${clock(left)} left`}`);
  $("progress").value = fraction;
}

function showRunning(isRunning) {
  const [used, next] = isRunning ? [$("speak"), $("cancel")] : [$("cancel"), $("speak")];
  const hadFocus = document.activeElement === used;
  $("speak").disabled = isRunning;
  $("cancel").hidden = !isRunning;
  if (hadFocus) next.focus();
  if (isRunning) $("error").textContent = "";
}

/** The browser's own player takes over only while nothing sounds, so that the change is never heard. */
function showPlayback() {
  if (!live) return;
  $("pause").textContent = live.paused ? "Resume" : "Pause";
  $("position").textContent = `${clock(live.position)} of ${clock(live.received)}`;
  if (running || !(live.paused || live.drained)) return;
  const hadFocus = document.activeElement === $("pause");
  $("live").hidden = true;
  $("player").hidden = $("download").hidden;
  $("player").currentTime = live.drained ? 0 : live.position;
  if (hadFocus) $("player").focus();
  live.close();
  live = null;
}

// Calls to the server. Addresses are relative, so that the page also works under a proxy's prefix.

import { read, write } from "./storage.js";

const KEY = "echo-cpu-key-1";
const PATIENCE_SECONDS = { GET: 15, DELETE: 90, POST: 180 };

let key = read("sessionStorage", KEY);
let askForKey = null;

export const setKey = (given) => write("sessionStorage", KEY, (key = given));
export const hasKey = () => Boolean(key);
export const onRefusedKey = (action) => (askForKey = action);

/** Fails with the server's own message, and its `status` and `param`. Without a `signal`, it gives up in time. */
export async function call(path, { method = "GET", body, signal } = {}) {
  const headers = key ? { Authorization: `Bearer ${encodeKey(key)}` } : {};
  signal ??= AbortSignal.timeout(PATIENCE_SECONDS[method] * 1000);
  let response;
  try {
    response = await fetch(path, { method, body, signal, headers });
  } catch {
    const trouble = signal.aborted ? "is not answering" : "cannot be reached";
    throw new Error(`The server ${trouble}. Check that it is still running.`);
  }
  if (response.ok) return response;
  if (response.status === 401) askForKey();
  const error = (await response.json().catch(() => null))?.error;
  const message = error?.message ?? `The server answered with status ${response.status}.`;
  const shown = response.status === 401 ? "The server asks for its key. Enter it at the top of the page." : message;
  throw Object.assign(new Error(shown), { status: response.status, param: error?.param });
}

export const json = async (path, options) => (await call(path, options)).json();

/** A header cannot hold other characters, and no valid key has them. */
const encodeKey = (key) => key.replace(/[^!-~]/g, "?");

/** The server-sent events of a response, until it ends or breaks off. */
export async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const blocks = (pending + value).split("\n\n");
    pending = blocks.pop();
    for (const block of blocks) yield JSON.parse(block.slice("data: ".length));
  }
}

export const bytes = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

// Calls to the server. Addresses are relative, so that the page also works under a proxy's prefix.

const KEY = "echo-cpu-key";

export const setKey = (key) => sessionStorage.setItem(KEY, key);
export const hasKey = () => Boolean(sessionStorage.getItem(KEY));

/** Fails with the server's own message, and its `status`. */
export async function call(path, options = {}) {
  const headers = hasKey() ? { Authorization: `Bearer ${encodeKey(sessionStorage.getItem(KEY))}` } : {};
  let response;
  try {
    response = await fetch(path, { ...options, headers });
  } catch {
    throw new Error("The server cannot be reached. Check that it is still running.");
  }
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  const message = body?.error?.message ?? `The server answered with status ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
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

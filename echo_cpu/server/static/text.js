// The text: counting it, checking it, and adding a document's words to it.

import { $, element } from "./dom.js";
import { json } from "./server.js";

const length = () => [...$("text").value].length;

function refuse(message) {
  $("error").textContent = message;
  return null;
}

export function setUpText(about) {
  const count = () => {
    $("count").textContent = `${length().toLocaleString("en")} of ${about.max_input.toLocaleString("en")} characters`;
    $("count").classList.toggle("over", length() > about.max_input);
  };
  $("text").addEventListener("input", count);
  $("open").onclick = () => $("document").click();
  $("document").onchange = () => {
    const [file] = $("document").files;
    $("document").value = "";
    if (file) openDocument(file, about);
  };
  count();
}

export async function openDocument(file, about) {
  if (file.size > about.max_upload) return refuse(`The file is over ${about.max_upload / 2 ** 20} MiB.`);
  try {
    const query = new URLSearchParams({ name: file.name, article: $("article").checked });
    const { text, warnings } = await json(`page/text?${query}`, { method: "POST", body: file });
    const typed = $("text").value.trimEnd();
    $("text").value = typed ? `${typed}\n\n${text}` : text; // what was typed is never lost
    $("text").dispatchEvent(new Event("input"));
    $("error").textContent = "";
    if (!typed) $("remarks").replaceChildren(); // they were about a text that is gone
    $("remarks").append(...warnings.map((warning) => element("li", {}, warning)));
  } catch (error) {
    refuse(error.message);
  }
}

/** The text, or null after saying why it cannot be spoken. */
export function checkedText(about) {
  const [text, limit] = [$("text").value, about.max_input.toLocaleString("en")];
  if (!text.trim()) return refuse("Type some text first, or drop a file.");
  if (length() > about.max_input) return refuse(`This page takes ${limit} characters. For more, use echo-cpu read.`);
  return text.toWellFormed?.() ?? text;
}

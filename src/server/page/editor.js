// The editor: ghost text from /autocomplete after the caret, shaded by confidence.

import { suggest } from "./api.js";
import { byId, element } from "./dom.js";
import { readSuggestionRequest } from "./request.js";

const input = byId("typed");
const threshold = byId("threshold");
let words = []; // Those of the ghost text.
let pending = null; // The AbortController of the request in progress.

const percent = (share) => `${Math.round(100 * share)}%`;

// Anywhere else, the ghost text would lie over what follows.
const isCaretAtEnd = () => input.selectionStart === input.value.length;

function ghostOf({ text, confidence }) {
  const ghost = element("span", "ghost", text);
  ghost.style.setProperty("--confidence", confidence);
  return ghost;
}

// The mirror lies under the text area, with the same text unseen, so the ghost starts at the caret.
function show(shown) {
  words = shown;
  byId("mirror").replaceChildren(input.value, ...words.map(ghostOf), "\n");
  byId("suggestion").textContent = words
    .map(({ text, confidence }) => `${text.trim()} ${percent(confidence)}`)
    .join(" · ");
}

export function dismiss() {
  pending?.abort();
  pending = null;
  input.ariaBusy = false;
  show([]);
}

// `onReport` gets each response, and `onError` each error or null.
export function startEditor({ key, onReport, onError }) {
  async function update(event) {
    dismiss();
    byId("threshold-value").textContent = percent(threshold.valueAsNumber);
    if (!input.value || !isCaretAtEnd() || event?.isComposing) return;
    const controller = (pending = new AbortController());
    input.ariaBusy = true;
    try {
      const request = readSuggestionRequest(input.value, threshold.valueAsNumber);
      const report = await suggest(request, key(), controller.signal);
      if (controller.signal.aborted) return;
      show(report.words);
      onReport(report);
      onError(null);
    } catch (error) {
      if (controller.signal.aborted) return;
      onError(error);
    }
    input.ariaBusy = false;
  }

  input.addEventListener("input", update);
  input.addEventListener("compositionend", update);
  threshold.addEventListener("input", update);
  document.addEventListener("selectionchange", () => isCaretAtEnd() || dismiss());
  input.addEventListener("keydown", (event) => {
    const takesAll = event.key === "Tab" && !event.shiftKey;
    const takesOne = event.key === "ArrowRight" && !event.shiftKey;
    if (event.key === "Escape") {
      dismiss();
    } else if (words.length && (takesAll || takesOne)) {
      event.preventDefault();
      const taken = takesAll ? words : words.slice(0, 1);
      // Unlike setting the value, this can be undone.
      document.execCommand("insertText", false, taken.map(({ text }) => text).join(""));
    }
  });
}

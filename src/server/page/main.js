import { chunksOf, describeModel, partsOf } from "./api.js";
import { byId, element } from "./dom.js";
import { dismiss, startEditor } from "./editor.js";
import { inspect, keepTabStop } from "./inspector.js";
import { Passage } from "./passage.js";
import { clearReport, showReport, summaryOf } from "./report.js";
import { isChat, mode, numberInputs, readRequest } from "./request.js";

const TITLES = { reasoning_content: "Reasoning", tool_calls: "Tool calls" };
const EDITOR_PARTS = ["editor", "threshold-field", "editor-notes"];
const PROMPT_PARTS = ["prompt", "shortcut", "stop", "generate", "output", "distribution-field"];

const form = byId("request");
const reply = byId("reply");
const key = () => byId("key").value.trim();
let running = null; // The AbortController of the reply in progress.

function showError(error) {
  byId("error").textContent = error?.message ?? "";
  for (const input of numberInputs) input.ariaInvalid = input.name === error?.param;
  if (error?.status === 401) {
    byId("key-field").hidden = false;
    byId("key").focus();
    if (!key()) byId("error").textContent = "This server needs its API key.";
  }
}

async function showModel() {
  try {
    const model = await describeModel(key());
    byId("model").textContent = `${model.id} · context ${model.max_model_len}`;
    showError(null);
  } catch (error) {
    showError(error);
  }
}

function showMode() {
  const edits = mode() === "editor";
  for (const id of EDITOR_PARTS) byId(id).hidden = !edits;
  for (const id of PROMPT_PARTS) byId(id).hidden = edits;
  if (edits) running?.abort();
  else dismiss();
  byId("system").hidden = !isChat();
  byId("prompt").placeholder = isChat() ? "Ask something" : "Text for the model to continue";
}

function setRunning(controller) {
  running = controller;
  const [now, before] = (running ? ["stop", "generate"] : ["generate", "stop"]).map(byId);
  const hadFocus = document.activeElement === before;
  now.disabled = false;
  before.disabled = true;
  if (hadFocus) now.focus();
  reply.ariaBusy = Boolean(running);
}

function newPassage(index, kind) {
  const node = element("div", `passage ${kind}`);
  node.dir = "auto";
  node.dataset.title = [index && `Choice ${index + 1}`, TITLES[kind]].filter(Boolean).join(": ");
  reply.append(node);
  return new Passage(node);
}

// Returns the line that sums the reply up.
async function stream(request, signal) {
  const passages = new Map();
  let finishReason = null;
  let summary = "";
  for await (const chunk of chunksOf(request, key(), signal)) {
    for (const choice of chunk.choices) {
      finishReason = choice.finish_reason ?? finishReason;
      for (const { kind, tokens, text } of partsOf(choice)) {
        const name = `${choice.index} ${kind}`;
        if (!passages.has(name)) passages.set(name, newPassage(choice.index, kind));
        passages.get(name).add(tokens, text);
        if (!reply.querySelector('[tabindex="0"]')) keepTabStop();
      }
    }
    if (chunk.nextok) {
      showReport(chunk.nextok);
      summary = summaryOf(chunk, finishReason);
    }
  }
  return summary;
}

async function generate() {
  const controller = new AbortController();
  const status = byId("status");
  showError(null);
  inspect(null);
  clearReport();
  reply.replaceChildren();
  status.textContent = "Generating…";
  setRunning(controller);
  try {
    status.textContent = await stream(readRequest(), controller.signal);
  } catch (error) {
    const wasStopped = controller.signal.aborted;
    status.textContent = wasStopped ? "Stopped, before the seed and settings were sent" : "Failed";
    if (!wasStopped) showError(error);
  } finally {
    controller.abort();
    setRunning(null);
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!running && mode() !== "editor") generate();
});
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    form.requestSubmit();
  }
});
form.addEventListener("change", showMode);
byId("stop").addEventListener("click", () => running.abort());
byId("key-field").addEventListener("submit", (event) => event.preventDefault());
byId("key").addEventListener("change", showModel);

for (const input of numberInputs) input.placeholder = "unset";
startEditor({ key, onReport: showReport, onError: showError });
showMode();
showModel();

import { chunksOf, describeModel, partsOf } from "./api.js";
import { messagesOf, Turn } from "./conversation.js";
import { byId, element } from "./dom.js";
import { dismiss, startEditor } from "./editor.js";
import { inspect, keepTabStop } from "./inspector.js";
import { Passage } from "./passage.js";
import { clearReport, showReport, summaryOf } from "./report.js";
import { isChat, mode, numberInputs, readRequest } from "./request.js";

const TITLES = { reasoning_content: "Reasoning", tool_calls: "Tool calls" };
const EDITOR_PARTS = ["editor", "threshold-field", "editor-notes"];
const PROMPT_PARTS = ["prompt", "shortcut", "stop", "generate", "output", "distribution-field"];
const FOLLOW_MARGIN = 48; // In pixels.

const form = byId("request");
const reply = byId("reply");
const key = () => byId("key").value.trim();
let running = null; // The AbortController of the reply in progress.
let turns = [];
let rawReply = null;
let shownMode = null;

function showError(error) {
  byId("error").textContent = error?.message ?? "";
  for (const input of numberInputs) input.ariaInvalid = input.name === error?.param;
  if (error?.status === 401) {
    // Only the first time: a later refusal may come while the user types a prompt.
    if (byId("key-field").hidden) {
      byId("key-field").hidden = false;
      byId("key").focus();
    }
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

function showReplies() {
  inspect(null);
  const nodes = isChat() ? turns.map((turn) => turn.node) : [rawReply];
  reply.replaceChildren(...nodes.filter(Boolean));
  reply.scrollTop = isChat() ? reply.scrollHeight : 0;
  for (const span of reply.querySelectorAll('[tabindex="0"]')) span.tabIndex = -1;
  keepTabStop(reply.lastChild?.querySelector(".token"));
}

function showChatButtons() {
  for (const button of ["new-chat", "retry"].map(byId)) {
    button.hidden = !isChat();
    button.disabled = Boolean(running) || !turns.length;
  }
}

function showMode() {
  if (shownMode === mode()) return;
  shownMode = mode();
  const edits = mode() === "editor";
  for (const id of EDITOR_PARTS) byId(id).hidden = !edits;
  for (const id of PROMPT_PARTS) byId(id).hidden = edits;
  running?.abort();
  if (!edits) dismiss();
  form.classList.toggle("chat", isChat());
  byId("system").hidden = !isChat();
  byId("prompt").placeholder = isChat() ? "Ask something" : "Text for the model to continue";
  byId("generate").textContent = isChat() ? "Send" : "Generate";
  byId("status").textContent = "";
  // A conversation runs down to its next message, and a continuation follows its text.
  if (isChat()) byId("composer").before(byId("output"));
  else byId("applied").before(byId("output"));
  showChatButtons();
  showReplies();
}

function setRunning(controller) {
  running = controller;
  const [now, before] = (running ? ["stop", "generate"] : ["generate", "stop"]).map(byId);
  const hadFocus = [before, byId("retry")].includes(document.activeElement);
  now.disabled = false;
  before.disabled = true;
  if (hadFocus) now.focus();
  reply.ariaBusy = Boolean(running);
  showChatButtons();
}

function newPassage(parent, index, kind) {
  const node = element("div", `passage ${kind}`);
  node.dir = "auto";
  node.dataset.title = [index && `Choice ${index + 1}`, TITLES[kind]].filter(Boolean).join(": ");
  parent.append(node);
  return new Passage(node);
}

// Writes the reply into `parent`, and returns the line that sums it up.
async function stream(request, signal, parent, onChoice) {
  const passages = new Map();
  let finishReason = null;
  let summary = "";
  for await (const chunk of chunksOf(request, key(), signal)) {
    // A reader who has scrolled back is left there.
    const follows = reply.scrollHeight - reply.scrollTop - reply.clientHeight < FOLLOW_MARGIN;
    for (const choice of chunk.choices) {
      onChoice?.(choice);
      finishReason = choice.finish_reason ?? finishReason;
      for (const { kind, tokens, text } of partsOf(choice)) {
        const name = `${choice.index} ${kind}`;
        if (!passages.has(name)) passages.set(name, newPassage(parent, choice.index, kind));
        passages.get(name).add(tokens, text);
        if (!reply.querySelector('[tabindex="0"]')) keepTabStop(parent.querySelector(".token"));
      }
    }
    if (follows) reply.scrollTop = reply.scrollHeight;
    if (chunk.nextok) {
      showReport(chunk.nextok);
      summary = summaryOf(chunk, finishReason);
    }
  }
  return summary;
}

// Returns whether the reply came whole.
async function generate(parent, onChoice) {
  const controller = new AbortController();
  const status = byId("status");
  showError(null);
  clearReport();
  showReplies();
  status.textContent = "Generating…";
  setRunning(controller);
  try {
    const request = readRequest(messagesOf(turns));
    status.textContent = await stream(request, controller.signal, parent, onChoice);
    return true;
  } catch (error) {
    const wasStopped = controller.signal.aborted;
    status.textContent = wasStopped ? "Stopped, before the seed and settings were sent" : "Failed";
    if (!wasStopped) showError(error);
    return false;
  } finally {
    controller.abort();
    setRunning(null);
  }
}

function continueText() {
  rawReply = element("div", "turn");
  generate(rawReply);
}

// A reply that breaks off stays as far as it came. With none at all, the chat is as it was before.
async function answer(earlier, text) {
  const [before, turn] = [turns, new Turn(text)];
  turns = [...earlier, turn];
  const isWhole = await generate(turn.node, (choice) => turn.hear(choice));
  if (isWhole || turn.node.querySelector(".passage")) return true;
  turns = before;
  showChatButtons();
  showReplies();
  return false;
}

async function send() {
  const prompt = byId("prompt");
  const text = prompt.value;
  if (!text.trim()) return prompt.focus();
  prompt.value = "";
  // The user may have begun the next message meanwhile.
  if (!(await answer(turns, text))) prompt.value = [text, prompt.value].filter(Boolean).join("\n");
}

function startNewChat() {
  turns = [];
  byId("status").textContent = "";
  showError(null);
  clearReport();
  showChatButtons();
  showReplies();
  byId("prompt").focus();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (running) return;
  if (isChat()) send();
  else if (mode() === "raw") continueText();
});
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    form.requestSubmit();
  }
});
form.addEventListener("change", showMode);
byId("stop").addEventListener("click", () => running.abort());
byId("retry").addEventListener("click", () => answer(turns.slice(0, -1), turns.at(-1).text));
byId("new-chat").addEventListener("click", startNewChat);
byId("key-field").addEventListener("submit", (event) => event.preventDefault());
byId("key").addEventListener("change", showModel);

for (const input of numberInputs) input.placeholder = "unset";
startEditor({ key, onReport: showReport, onError: showError });
showMode();
showModel();

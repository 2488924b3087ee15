// The form, as a request. Values go as they were typed, and the server judges them.

import { byId } from "./dom.js";

const ALTERNATIVES = 5;

export const numberInputs = [...byId("numbers").querySelectorAll("input")];
export const mode = () => byId("request").elements.mode.value;
export const isChat = () => mode() === "chat";

// An integer keeps its digits, since a seed can be larger than a number holds.
function numberAsJson(text) {
  if (/^[-+]?\d+$/.test(text)) return BigInt(text).toString();
  return JSON.stringify(Number.isFinite(Number(text)) ? Number(text) : text);
}

function otherMembers() {
  const text = byId("others").value.trim();
  try {
    if (text) JSON.parse(text);
  } catch (error) {
    throw new Error(`The other fields are not JSON: ${error.message}`);
  }
  if (text && !text.startsWith("{")) throw new Error("The other fields must be a JSON object.");
  return text.slice(1, -1).trim();
}

function promptFields(conversation) {
  if (!isChat()) return { prompt: byId("prompt").value, logprobs: ALTERNATIVES };
  const system = byId("system").value;
  const messages = system ? [{ role: "system", content: system }, ...conversation] : conversation;
  return { messages, logprobs: true, top_logprobs: ALTERNATIVES, reveal_reasoning: true };
}

// The JSON of these fields and of the settings.
function bodyWith(fields) {
  const numbers = numberInputs
    .filter((input) => input.value.trim())
    .map((input) => `"${input.name}":${numberAsJson(input.value.trim())}`);
  const members = [JSON.stringify(fields).slice(1, -1), ...numbers, otherMembers()];
  return `{${members.filter(Boolean).join(",")}}`;
}

// `conversation` is a chat's messages, but for the system's.
export function readRequest(conversation) {
  return {
    path: isChat() ? "v1/chat/completions" : "v1/completions",
    body: bodyWith({
      ...promptFields(conversation),
      logprobs_mode: byId("distribution").value,
      stream: true,
      stream_options: { include_usage: true },
    }),
  };
}

export const readSuggestionRequest = (text, threshold) =>
  bodyWith({ text, min_confidence: threshold });

// The form, as a request. Values go as they were typed, and the server judges them.

import { byId } from "./dom.js";

const ALTERNATIVES = 5;

export const numberInputs = [...byId("numbers").querySelectorAll("input")];
export const isChat = () => byId("request").elements.mode.value === "chat";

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

function promptFields() {
  const prompt = byId("prompt").value;
  if (!isChat()) return { prompt, logprobs: ALTERNATIVES };
  const system = byId("system").value;
  const messages = [{ role: "user", content: prompt }];
  if (system) messages.unshift({ role: "system", content: system });
  return { messages, logprobs: true, top_logprobs: ALTERNATIVES, reveal_reasoning: true };
}

export function readRequest() {
  const fields = {
    ...promptFields(),
    logprobs_mode: byId("distribution").value,
    stream: true,
    stream_options: { include_usage: true },
  };
  const numbers = numberInputs
    .filter((input) => input.value.trim())
    .map((input) => `"${input.name}":${numberAsJson(input.value.trim())}`);
  const members = [JSON.stringify(fields).slice(1, -1), ...numbers, otherMembers()];
  return {
    path: isChat() ? "v1/chat/completions" : "v1/completions",
    body: `{${members.filter(Boolean).join(",")}}`,
  };
}

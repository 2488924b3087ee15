// What the last chunk says of a reply: its settings, its warnings and its speed.

import { byId, element } from "./dom.js";
import { numberInputs } from "./request.js";

// The page sets these for its own use.
const OWN_SETTINGS = ["logprob_level", "top_logprobs", "reveal_reasoning"];

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function entryOf([name, { value, source }]) {
  const shown = element("dd", "", element("code", "", asText(value)));
  if (name === "seed" && source === "default") {
    const keep = element("button", "", "Keep");
    keep.type = "button";
    keep.title = "Use this seed again";
    keep.onclick = () => (byId("request").elements.seed.value = value);
    shown.append(element("small", "", "fresh"), keep);
  } else if (source !== "default") {
    shown.append(element("small", "", source));
  }
  const entry = element("div", "", element("dt", "", name), shown);
  entry.dataset.setting = name;
  return entry;
}

export function clearReport() {
  byId("applied").hidden = true;
  byId("warnings").replaceChildren();
}

export function showReport({ settings, warnings }) {
  const { seed, ...others } = settings;
  const entries = Object.entries(others).filter(([name]) => !OWN_SETTINGS.includes(name));
  // Greedy decoding is a default that surprises, so the temperature always shows.
  const stands = ([name, { source }]) => source !== "default" || name === "temperature";
  byId("chosen").replaceChildren(...[["seed", seed], ...entries.filter(stands)].map(entryOf));
  byId("defaults").replaceChildren(...entries.filter((entry) => !stands(entry)).map(entryOf));
  byId("applied").hidden = false;
  byId("warnings").replaceChildren(...warnings.map((warning) => element("li", "", warning)));
  for (const input of numberInputs) {
    const { value, source } = settings[input.name];
    const isFresh = input.name === "seed" && source === "default";
    if (source !== "request") input.placeholder = isFresh ? "fresh" : value;
  }
}

export function summaryOf({ usage, nextok: { timings } }, finishReason) {
  const facts = [
    `${usage.completion_tokens} tokens`,
    `${Math.round(timings.tokens_per_second)} tokens/s`,
    `first after ${Math.round(timings.prefill_ms)} ms`,
  ];
  if (finishReason === "length") facts.push("cut by max_tokens or the context");
  return facts.join(" · ");
}

// Calls to the server, and one shape for the chunks of both generating routes.

class Refusal extends Error {
  constructor(message, status, param) {
    super(message);
    this.status = status;
    this.param = param;
  }
}

async function call(path, key, options = {}) {
  const headers = new Headers({ "Content-Type": "application/json" });
  if (/[^!-~]/.test(key)) throw new Refusal("An API key is ASCII, with no white space.", 401);
  if (key) headers.set("Authorization", `Bearer ${key}`);
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  // A proxy's own error need not be JSON.
  const error = (await response.json().catch(() => null))?.error;
  const message = error?.message ?? `The server answered ${response.status}.`;
  throw new Refusal(message, response.status, error?.param);
}

export async function describeModel(key) {
  return (await (await call("v1/models", key)).json()).data[0];
}

// A seed has 64 bits, which a number would round.
const parseChunk = (data) => JSON.parse(data.replace(/("seed":\{[^}]*"value":)(-?\d+)/, '$1"$2"'));

export async function suggest(body, key, signal) {
  const response = await call("autocomplete", key, { method: "POST", body, signal });
  return parseChunk(await response.text());
}

// Throws unless the stream ends as a whole reply does.
export async function* chunksOf({ path, body }, key, signal) {
  const response = await call(path, key, { method: "POST", body, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) throw new Error("The connection broke before the reply ended.");
    const events = (unfinished + value).split("\n\n");
    unfinished = events.pop();
    for (const event of events.filter((text) => text.startsWith("data: "))) {
      const data = event.slice("data: ".length);
      if (data === "[DONE]") return;
      const chunk = parseChunk(data);
      if (chunk.error) throw new Error(chunk.error.message);
      yield chunk;
    }
  }
}

function bytesOfName(name) {
  if (!/^bytes:(\\x[0-9a-f]{2})+$/.test(name)) return [...new TextEncoder().encode(name)];
  return name.split("\\x").slice(1).map((digits) => parseInt(digits, 16));
}

function completionTokens(logprobs) {
  return (logprobs?.tokens ?? []).map((name, index) => ({
    bytes: bytesOfName(name),
    logprob: logprobs.token_logprobs[index],
    top_logprobs: Object.entries(logprobs.top_logprobs[index] ?? {})
      .map(([other, logprob]) => ({ bytes: bytesOfName(other), logprob }))
      .sort((first, second) => second.logprob - first.logprob),
  }));
}

// What a chunk adds to one choice, as {kind, text, tokens}. Tokens have the shape of a chat's.
export function partsOf({ text, delta, logprobs }) {
  const parts = [];
  if (!delta) {
    parts.push({ kind: "content", text, tokens: completionTokens(logprobs) });
  } else {
    for (const kind of ["reasoning_content", "content"]) {
      parts.push({ kind, text: delta[kind] ?? "", tokens: logprobs?.[kind] ?? [] });
    }
    for (const { index, function: { name, arguments: more } } of delta.tool_calls ?? []) {
      const start = name ? `${index ? "\n" : ""}${name} ` : "";
      parts.push({ kind: "tool_calls", text: start + more, tokens: [] });
    }
  }
  return parts.filter((part) => part.text || part.tokens.length);
}

// The turns of a chat. The server keeps none, so each request carries them all.

import { element } from "./dom.js";

// A message of the user, and what the model has said to it so far.
export class Turn {
  #content = "";
  #calls = [];

  constructor(text) {
    this.text = text;
    const question = element("div", "question", text);
    question.dir = "auto";
    this.node = element("div", "turn", question);
  }

  // The conversation goes on from the first choice. Reasoning is left out of later prompts.
  hear({ index, delta }) {
    if (index !== 0 || !delta) return;
    this.#content += delta.content ?? "";
    for (const { index: at, id, function: { name, arguments: more } } of delta.tool_calls ?? []) {
      this.#calls[at] ??= { id, type: "function", function: { name, arguments: "" } };
      this.#calls[at].function.arguments += more ?? "";
    }
  }

  // The arguments of a call that was cut short are not JSON, and would fail every later request.
  get #wholeCalls() {
    return this.#calls.filter((call) => {
      try {
        return JSON.parse(call.function.arguments);
      } catch {
        return false;
      }
    });
  }

  get messages() {
    const answer = { role: "assistant", content: this.#content };
    if (this.#wholeCalls.length) answer.tool_calls = this.#wholeCalls;
    return [{ role: "user", content: this.text }, answer];
  }
}

// What a request sends for the last of these turns to be answered.
export const messagesOf = (turns) => turns.flatMap((turn) => turn.messages).slice(0, -1);

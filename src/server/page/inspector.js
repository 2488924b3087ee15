// The alternatives of the token that is under the pointer, or has the focus.

import { byId, element } from "./dom.js";
import { tokensOf } from "./passage.js";

const MARGIN = 8;
const SIGNS = { " ": "␣", "\n": "\\n", "\r": "\\r", "\t": "\\t" };

const inspector = byId("inspector");
const reply = byId("reply");
let inspected = null;

const hex = (number) => number.toString(16).padStart(2, "0");

// Whatever would be invisible, or is no whole character, is spelled out.
function spell(bytes) {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true })
      .decode(Uint8Array.from(bytes))
      .replace(/[\p{C}\p{Z}]/gu, (sign) => SIGNS[sign] ?? `\\u{${hex(sign.codePointAt(0))}}`);
  } catch {
    return bytes.map((byte) => `\\x${hex(byte)}`).join("");
  }
}

function percent(logprob) {
  const value = 100 * Math.exp(logprob);
  return value < 0.01 ? "<0.01%" : `${value.toFixed(value < 1 ? 2 : 1)}%`;
}

function rowOf({ bytes, logprob }, isPicked) {
  const row = element("div", isPicked ? "row picked" : "row", element("code", "", spell(bytes)));
  if (logprob !== null) {
    const bar = element("span", "bar");
    bar.style.width = `${100 * Math.exp(logprob)}%`;
    row.append(element("span", "track", bar), element("span", "percent", percent(logprob)));
  }
  return row;
}

function tableOf(token) {
  const isPicked = ({ bytes, logprob }) =>
    logprob === token.logprob && String(bytes) === String(token.bytes);
  const listed = token.top_logprobs;
  const all = listed.some(isPicked) ? listed : [...listed, token];
  return element("div", "alternatives", ...all.map((each) => rowOf(each, isPicked(each))));
}

function place() {
  if (!inspected) return;
  // Where a line wraps, the token's first part may be only its space.
  const [token] = [...inspected.getClientRects()].sort((one, other) => other.width - one.width);
  const { clientWidth, clientHeight } = document.documentElement;
  const { offsetWidth: width, offsetHeight: height } = inspector;
  const below = token.bottom + MARGIN;
  const top = below + height <= clientHeight ? below : token.top - MARGIN - height;
  const left = Math.min(token.left, clientWidth - width - MARGIN);
  inspector.style.top = `${Math.max(top, MARGIN)}px`;
  inspector.style.left = `${Math.max(left, MARGIN)}px`;
}

// Anything but a token closes the inspector.
export function inspect(span) {
  const tokens = tokensOf.get(span);
  inspected?.removeAttribute("aria-describedby");
  inspected = tokens ? span : null;
  inspector.hidden = !tokens;
  if (!tokens) return;
  span.setAttribute("aria-describedby", inspector.id);
  inspector.replaceChildren(...tokens.map(tableOf));
  if (tokens.length > 1) {
    inspector.prepend(element("p", "hint", `${tokens.length} tokens make this text`));
  } else if (!span.textContent) {
    inspector.prepend(element("p", "hint", "This token adds no text"));
  }
  place();
}

// The reply is one stop for Tab, and the arrow keys move within it.
export function keepTabStop(span) {
  if (!tokensOf.has(span)) return;
  reply.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
  span.tabIndex = 0;
}

reply.addEventListener("keydown", (event) => {
  const spans = [...reply.querySelectorAll(".token")];
  const at = spans.indexOf(event.target);
  const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: spans.length - 1 }[event.key];
  if (to === undefined || event.altKey || event.metaKey) return;
  event.preventDefault();
  spans[to]?.focus();
});
reply.addEventListener("focusin", ({ target }) => {
  keepTabStop(target);
  inspect(target);
});
reply.addEventListener("focusout", () => inspect(null));
reply.addEventListener("mouseover", ({ target }) => inspect(target));
reply.addEventListener("mouseleave", () => inspect(document.activeElement));
addEventListener("keydown", ({ key }) => key === "Escape" && inspect(null));
addEventListener("scroll", place, true);
addEventListener("resize", place);

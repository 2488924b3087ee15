// A reply's text, cut into a span for each token. The text shown is always the server's: it can
// come later than its tokens, and lacks stop strings, control tokens and some white space.

import { element } from "./dom.js";

// The first two bounds are those of the terminal's colours.
const BANDS = [[0.7, "likely"], [0.3, "even"], [0.05, "unlikely"], [0, "rare"]];

const bandOf = (logprob) => BANDS.find(([least]) => Math.exp(logprob) >= least)[1];

// By span. It has several where they split a character.
export const tokensOf = new WeakMap();

function endsInsideCharacter(bytes) {
  const lead = bytes.findLastIndex((byte) => (byte & 0xc0) !== 0x80);
  if (lead < 0 || bytes[lead] < 0xc2 || bytes[lead] > 0xf4) return false;
  return bytes.length - lead < Math.clz32(~bytes[lead] << 24);
}

function sharedStart(first, second) {
  if (first.startsWith(second)) return second;
  return second.startsWith(first) ? first : "";
}

export class Passage {
  #decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  #waiting = []; // Spans, each with the text that its tokens spell and that has not come yet.
  #open = null; // The last of them, while it ends inside a character.

  constructor(node) {
    this.node = node;
  }

  add(tokens, text) {
    for (const token of tokens) this.#addToken(token);
    this.#addText(text);
  }

  #addToken(token) {
    const piece = this.#open ?? this.#newPiece();
    const tokens = tokensOf.get(piece.span);
    tokens.push(token);
    piece.owed += this.#decoder.decode(Uint8Array.from(token.bytes), { stream: true });
    this.#open = endsInsideCharacter(tokens.flatMap(({ bytes }) => bytes)) ? piece : null;
    // The first token of an echo has no probability.
    if (token.logprob !== null) {
      piece.span.dataset.band = bandOf(tokens.reduce((sum, { logprob }) => sum + logprob, 0));
    }
  }

  #newPiece() {
    const piece = { span: element("span", "token"), owed: "" };
    piece.span.tabIndex = -1;
    tokensOf.set(piece.span, []);
    this.node.append(piece.span);
    this.#waiting.push(piece);
    return piece;
  }

  #addText(text) {
    while (text && this.#waiting.length) {
      const piece = this.#waiting[0];
      // A reply that ends inside a character has U+FFFD for it.
      const isCut = piece === this.#open && !piece.owed;
      const share = isCut ? text : sharedStart(piece.owed, text);
      if (share) {
        piece.span.append(share);
        piece.span.classList.toggle("break", /^[\r\n]/.test(piece.span.textContent));
        piece.owed = piece.owed.slice(share.length);
        text = text.slice(share.length);
      } else if (/^\s/.test(piece.owed)) {
        piece.owed = piece.owed.slice(1);
      } else {
        this.#waiting.shift();
      }
    }
    if (text) this.node.append(text);
  }
}

"""The bytes behind the tokens of a transformers tokenizer."""

import json
import re
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from nextok._native import Vocabulary
from nextok.errors import InputError

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_known: weakref.WeakKeyDictionary[Any, tuple[object, Vocabulary]] = weakref.WeakKeyDictionary()


def _byte_level_reader() -> Callable[[str], bytes]:
    """GPT-2 writes a printable byte as itself, and the others, in order, from U+0100 on."""
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    others = sorted(set(range(256)) - set(printable))
    table = {0x100 + index: byte for index, byte in enumerate(others)}
    return lambda token: token.translate(table).encode("latin-1")


def _sentencepiece_reader(has_bytes: bool) -> Callable[[str], bytes]:
    def read(token: str) -> bytes:
        byte = _BYTE_TOKEN.fullmatch(token) if has_bytes else None
        return bytes.fromhex(byte[1]) if byte else token.replace("▁", " ").encode()

    return read


def _reader_of(tokenizer: Any) -> tuple[Callable[[str], bytes], bool]:
    """How to get a token's bytes, and whether a text starts with a space that is no part of it."""
    decoder = getattr(getattr(tokenizer, "backend_tokenizer", None), "decoder", None)
    whole = json.loads(decoder.__getstate__()) if decoder is not None else {"type": "unknown"}
    steps = {step["type"]: step for step in whole.get("decoders", [whole])}
    if steps.keys() == {"ByteLevel"}:
        return _byte_level_reader(), False
    replaces = steps.get("Replace", {}).get("pattern") == {"String": "▁"}
    if replaces or "Metaspace" in steps:
        prepends = steps.get("Metaspace", {}).get("prepend_scheme", "never") != "never"
        strips = steps.get("Strip", {}).get("start", 0) > 0
        return _sentencepiece_reader("ByteFallback" in steps), prepends or strips
    raise InputError(
        f"the tokenizer's decoder is {', '.join(steps)}, and only byte-level and SentencePiece ones"
        " can be read: pass vocabulary=nextok.Vocabulary(...)"
    )


def _build(tokenizer: Any, end: set[int]) -> Vocabulary:
    read, adds_space_prefix = _reader_of(tokenizer)
    ids, added = tokenizer.get_vocab(), tokenizer.added_tokens_decoder
    size = max([*ids.values(), *end]) + 1
    tokens = [b""] * size
    for text, token in ids.items():
        tokens[token] = text.encode() if token in added else read(text)

    def markers(name: str) -> tuple[str, str] | None:
        return (f"<{name}>", f"</{name}>") if f"<{name}>" in ids else None

    return Vocabulary(
        tokens,
        end=end,
        control=[token for token, described in added.items() if described.special],
        unused=[token for token in range(size) if not tokens[token]],
        reasoning=markers("think"),
        tool_call=markers("tool_call"),
        adds_space_prefix=adds_space_prefix,
    )


def vocabulary_of(tokenizer: Any, end: Iterable[int] | None = None) -> Vocabulary:
    """The Vocabulary of a byte-level or SentencePiece tokenizer. It is built once for each.

    `end` is the tokens that end a generation; by default the tokenizer's own.
    """
    ends = {tokenizer.eos_token_id} - {None} if end is None else set(end)
    key = (len(tokenizer), ends)
    if tokenizer not in _known or _known[tokenizer][0] != key:
        _known[tokenizer] = (key, _build(tokenizer, ends))
    return _known[tokenizer][1]

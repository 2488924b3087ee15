"""Schemas, regular expressions and GBNF as token masks, with no model."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from nextok import _native
from nextok.engine import require_engine
from nextok.errors import InputError
from nextok.tokenizer import Tokenizer


class Grammar:
    """A compiled grammar, which threads may share. InputError names what cannot be compiled."""

    def __init__(self, native: "_native.Grammar") -> None:
        if not isinstance(native, _native.Grammar):
            raise TypeError("make a Grammar with one of its from_ methods")
        self._native = native

    @classmethod
    def from_json_schema(
        cls, schema: Mapping[str, Any] | bool | str, strict: bool = True, open_objects: bool = False
    ) -> "Grammar":
        """`schema` is a JSON schema, or its text.

        With `strict`, a keyword that is not enforced is an error. Without, it is in `warnings`.
        With `open_objects`, keys come in any order, along with the undeclared ones that the schema
        allows.
        """
        require_engine()
        try:
            text = schema if isinstance(schema, str) else json.dumps(schema, allow_nan=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"schema must be JSON: {error}") from None
        return cls(_native.Grammar.from_json_schema(text, strict, open_objects))

    @classmethod
    def from_gbnf(cls, text: str) -> "Grammar":
        require_engine()
        return cls(_native.Grammar.from_gbnf(text))

    @classmethod
    def from_regex(cls, pattern: str) -> "Grammar":
        """The whole text must match this ECMAScript expression."""
        require_engine()
        return cls(_native.Grammar.from_regex(pattern))

    @classmethod
    def from_choices(cls, choices: Sequence[str]) -> "Grammar":
        require_engine()
        return cls(_native.Grammar.from_choices(choices))

    @property
    def warnings(self) -> list[str]:
        return self._native.warnings()

    def accepts(self, text: str) -> bool:
        """Whether a reply could be this text."""
        return self._native.accepts(text)

    def gbnf(self) -> str:
        """The grammar in GBNF, which has keys in one order and cannot say that values differ."""
        return self._native.gbnf()


class TokenIndex:
    """A vocabulary that is prepared for masks, with a bounded cache of them.

    Build it once for a model; threads may share it. With a `tokenizer`, forced text is written in
    the tokens that it gives.
    """

    def __init__(self, vocabulary: _native.Vocabulary, tokenizer: Tokenizer | None = None) -> None:
        require_engine()
        self._native = _native.TokenIndex(vocabulary, tokenizer._native if tokenizer else None)


class Matcher:
    """Follows one reply through a grammar. One thread uses it at a time.

    A new one may also be the `mask` of any token loop, which then works on a copy.
    """

    def __init__(self, grammar: Grammar, index: TokenIndex) -> None:
        if not isinstance(grammar, Grammar) or not isinstance(index, TokenIndex):
            raise TypeError("a Matcher needs a Grammar and a TokenIndex")
        self._native = _native.Matcher(grammar._native, index._native)

    def __len__(self) -> int:
        """The number of tokens so far."""
        return len(self._native)

    def fill_mask(self, mask: Any) -> None:
        """Writes the packed bits of the tokens that may come next into a row of int32 or uint32.

        The row needs a word for every 32 tokens. End tokens are allowed once the text is complete.
        """
        self._native.fill_mask(mask)

    def advance(self, token: int) -> None:
        """Raises InputError, and stays as it was, for a token that may not come next."""
        self._native.advance(token)

    def rollback(self, size: int) -> None:
        """Keeps only the first `size` tokens."""
        self._native.rollback(size)

    def fork(self) -> "Matcher":
        """A matcher with the same tokens, which then goes its own way."""
        copy = object.__new__(Matcher)
        copy._native = self._native.fork()
        return copy

    def is_complete(self) -> bool:
        """Whether the text may end here."""
        return self._native.is_complete()

    def forced_bytes(self) -> bytes:
        """The bytes that every continuation starts with, up to 256."""
        return self._native.forced_bytes()

    def forced_tokens(self) -> list[int]:
        """Those as the tokenizer writes them, less last tokens that a longer one could replace."""
        return self._native.forced_tokens()

    def _constraint(self) -> object:
        return self._native.for_a_loop()

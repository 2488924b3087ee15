"""A tokenizer with no model."""

from collections.abc import Iterable

from nextok import _native
from nextok.engine import StrPath, path_bytes, require_engine


class Tokenizer:
    """Byte-level BPE or SentencePiece. Threads may share it.

    `path` is a GGUF file, a tokenizer.json, a tokenizer.model, or a folder that has one of the last
    two. InputError names what is damaged or not supported.
    """

    def __init__(self, path: StrPath) -> None:
        require_engine()
        self._native = _native.Tokenizer(path_bytes(path))

    def __len__(self) -> int:
        return len(self._native)

    def encode(
        self, text: str, add_special: bool = False, *, parse_special: bool = False
    ) -> list[int]:
        """The text's token ids.

        `add_special` adds what the model wants around a whole text, which is usually BOS or
        nothing. With `parse_special`, markers that the text spells, such as <|im_start|> or
        <think>, become their tokens. Otherwise they are ordinary text.
        """
        return self._native.encode(text, add_special, parse_special)

    def decode(self, ids: Iterable[int]) -> str:
        """Markers are spelled out, and bytes that are not UTF-8 become U+FFFD."""
        return self._native.decode(ids)

    @property
    def bos(self) -> int | None:
        """The token that the files name for the start of a text."""
        return self._native.bos()

    @property
    def eos(self) -> int | None:
        """The token that the files name for the end of a text."""
        return self._native.eos()

    def vocabulary(
        self, *, reasoning: tuple[str, str] | None = None, tool_call: tuple[str, str] | None = None
    ) -> _native.Vocabulary:
        """What the token loops need, with the texts that open and close those regions.

        Each call builds it anew, so keep the result.
        """
        return self._native.vocabulary(reasoning, tool_call)

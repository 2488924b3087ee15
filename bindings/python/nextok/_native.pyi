from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeAlias, final

from typing_extensions import Self, Unpack

from nextok import grammar
from nextok.errors import InputError
from nextok.results import Counters, EngineInfo, Reply, TokenRecord
from nextok.settings import SamplingSettings, Settings

__version__: str

# A NumPy array, a CPU torch tensor, or whatever else has a buffer or __dlpack__. Their types do not
# say how many axes they have, so results that depend on that are Any.
_Array: TypeAlias = Any
# Given the reply so far, the packed bits of the tokens that may follow, or None for all.
_Mask: TypeAlias = Callable[[list[int]], _Array | None] | grammar.Matcher
# Consumes tokens, and returns the logits after the last of them, or after each.
_Forward: TypeAlias = Callable[[list[int]], _Array]

def simd_target() -> str:
    """The name of the kernels in use."""

@final
class History:
    """The tokens of one generation, counted for the penalties. Sampler.history() makes one."""

    def push(self, token: int, /) -> None: ...
    def truncate(self, size: int, /) -> None:
        """Rolls back to an earlier len()."""
    def copy(self) -> History: ...
    def __len__(self) -> int: ...
    @property
    def tokens(self) -> list[int]: ...
    @property
    def reply(self) -> list[int]: ...

@final
class Sampler:
    """Picks tokens as docs/internals/sampling.md defines. Immutable, so threads may share it."""

    def __init__(self, **settings: Unpack[SamplingSettings]) -> None: ...
    def sample(
        self,
        logits: _Array,
        *,
        position: int | Iterable[int] | None = None,
        history: History | Iterable[History] | None = None,
        choice: int | Iterable[int] | None = None,
        mask: _Array | None = None,
    ) -> Any:
        """An int for one row, and a list for a batch.

        `position` is the index of the token being drawn, by default the history's length. For a
        batch, each keyword is one value for all rows or one for each.
        """
    def score(
        self,
        logits: _Array,
        token: int,
        *,
        top_logprobs: int = 0,
        position: int | None = None,
        history: History | None = None,
        choice: int | None = None,
        mask: _Array | None = None,
    ) -> TokenRecord:
        """The logprobs of a token, under the untouched row and under these settings."""
    def survivors(
        self,
        logits: _Array,
        *,
        position: int | None = None,
        history: History | None = None,
        choice: int | None = None,
        mask: _Array | None = None,
    ) -> list[tuple[int, float]]:
        """Every token that could be picked, best first, with its logprob in the draw."""
    def history(self, prompt: Iterable[int] = ()) -> History: ...
    @property
    def seed(self) -> int: ...
    @property
    def settings(self) -> dict[str, Any]: ...

@final
class Vocabulary:
    """Each token's bytes and kind: all that the loops know of a tokenizer."""

    def __init__(
        self,
        tokens: Iterable[bytes],
        *,
        end: Iterable[int] = (),
        control: Iterable[int] = (),
        unused: Iterable[int] = (),
        reasoning: tuple[str, str] | None = None,
        tool_call: tuple[str, str] | None = None,
        adds_space_prefix: bool = False,
    ) -> None: ...
    def __len__(self) -> int: ...
    def __getitem__(self, token: int, /) -> bytes: ...
    def text(self, tokens: Iterable[int]) -> str: ...

@final
class Generation:
    """One reply, a step at a time, for a loop of your own over one sequence or many."""

    def __init__(
        self,
        prompt: Iterable[int],
        *,
        vocabulary: Vocabulary | None = None,
        mask: _Mask | None = None,
        choice: int = 0,
        **settings: Unpack[Settings],
    ) -> None: ...
    @property
    def prompt(self) -> list[int]:
        """What to give the model: the prompt, less what healing took off."""
    @property
    def finished(self) -> bool: ...
    def step(self, logits: _Array) -> int:
        """Picks from its row, and returns the token to give the model next."""
    def rewind(self) -> int:
        """How many tokens to drop from the cache. With banned_strings, call it after each step."""
    def take_text(self) -> str:
        """The text that has become final since the last call."""
    def finish(self) -> Reply:
        """Ends the reply where it is, and releases the text that was held back."""

def decode(
    forward: _Forward,
    prompt: Iterable[int],
    *,
    vocabulary: Vocabulary | None = None,
    mask: _Mask | None = None,
    choice: int = 0,
    on_token: Callable[[int], object] | None = None,
    on_text: Callable[[str], object] | None = None,
    should_continue: Callable[[], bool] | None = None,
    threaded: bool = False,
    **settings: Unpack[Settings],
) -> Reply:
    """Calls `forward` with the prompt, and then with each token.

    With `threaded`, `mask` and the passes after the prompt's run on another thread, during your
    callbacks.
    """

def decode_stateful(
    forward: _Forward,
    prompt: Iterable[int],
    *,
    vocabulary: Vocabulary | None = None,
    mask: _Mask | None = None,
    choice: int = 0,
    on_token: Callable[[int], object] | None = None,
    should_continue: Callable[[], bool] | None = None,
    **settings: Unpack[Settings],
) -> list[int]:
    """For a model whose state must advance past every token, the last and an end token too."""

def decode_speculative(
    forward: _Forward,
    drop_last: Callable[[int], object],
    prompt: Iterable[int],
    *,
    vocabulary: Vocabulary | None = None,
    mask: _Mask | None = None,
    choice: int = 0,
    on_token: Callable[[int], object] | None = None,
    on_text: Callable[[str], object] | None = None,
    should_continue: Callable[[], bool] | None = None,
    draft_mode: Literal["match", "coupled", "rejection"] = "match",
    draft_tokens: int = 8,
    draft_adapts: bool = True,
    **settings: Unpack[Settings],
) -> Reply:
    """decode(), with drafts looked up in the text so far.

    After the prompt, `forward` returns a row for each token. `drop_last(n)` forgets the last n
    tokens, unlike `Cache.trim(n)`, which keeps the first n.
    """

@final
class Cache:
    """One attention layer's keys and values, as docs/guides/kv-cache.md describes.

    Arrays have the shape (tokens, heads, head_size).
    """

    def __init__(
        self,
        heads: int,
        head_size: int,
        *,
        type: Literal["f32", "f16", "bf16", "affine8", "affine4"] = "f32",
        source: Literal["f32", "f16", "bf16"] = "f32",
        group: int = 64,
        rotate: bool = False,
        context: int | None = None,
        window: int = 0,
        rollback: int = 64,
    ) -> None: ...
    @property
    def rows(self) -> int: ...
    def offset(self, row: int | None = None) -> int:
        """How many tokens a row holds, or the longest."""
    def first_stored(self, row: int = 0) -> int:
        """The first position that a sliding window has not freed."""
    def shortest_trim(self, row: int = 0) -> int:
        """The least length that a row can be trimmed to, besides 0."""
    def append(self, keys: _Array, values: _Array, *, row: int = 0) -> None: ...
    def read(
        self, first: int = 0, *, row: int = 0, keys: _Array = None, values: _Array = None
    ) -> tuple[_Array, _Array]:
        """Fills the given arrays from position `first` on, or returns new ones with the rest."""
    def attend(
        self, queries: _Array, *, row: int = 0, scale: float | None = None, out: _Array = None
    ) -> _Array:
        """Causal attention for the row's last tokens, which have been appended."""
    def causal_mask(self, queries: int) -> _Array:
        """Booleans of shape (rows, queries, offset): what each row's last tokens may see."""
    def trim(self, length: int, *, row: int = 0) -> None: ...
    def fork(self) -> Self: ...
    def split(self) -> list[Self]: ...
    @staticmethod
    def batch(caches: Iterable[Cache]) -> Cache: ...
    def save(self) -> bytes: ...
    def load(self, saved: bytes) -> None: ...

# The rest is private to the package, and only the full build has more than time_picks.

def describe_settings() -> dict[str, list[tuple[str, str, str, str]]]: ...
def time_picks(sampler: Sampler, logits: _Array, count: int, /) -> float: ...
def has_llama_cpp() -> bool: ...

class Tokenizer:
    def __init__(self, path: bytes, /) -> None: ...
    def __len__(self) -> int: ...
    def encode(self, text: str, add_special: bool, parse_special: bool) -> list[int]: ...
    def decode(self, ids: Iterable[int]) -> str: ...
    def bos(self) -> int | None: ...
    def eos(self) -> int | None: ...
    def vocabulary(
        self, reasoning: tuple[str, str] | None = None, tool_call: tuple[str, str] | None = None
    ) -> Vocabulary: ...

class Grammar:
    @staticmethod
    def from_json_schema(schema: str, strict: bool, open_objects: bool, /) -> Grammar: ...
    @staticmethod
    def from_gbnf(text: str) -> Grammar: ...
    @staticmethod
    def from_regex(pattern: str) -> Grammar: ...
    @staticmethod
    def from_choices(choices: Iterable[str]) -> Grammar: ...
    def accepts(self, text: str) -> bool: ...
    def warnings(self) -> list[str]: ...
    def gbnf(self) -> str: ...

class TokenIndex:
    def __init__(self, vocabulary: Vocabulary, tokenizer: Tokenizer | None) -> None: ...

class Matcher:
    def __init__(self, grammar: Grammar, index: TokenIndex, /) -> None: ...
    def __len__(self) -> int: ...
    def fill_mask(self, mask: _Array) -> None: ...
    def advance(self, token: int) -> None: ...
    def rollback(self, size: int) -> None: ...
    def fork(self) -> Matcher: ...
    def is_complete(self) -> bool: ...
    def forced_bytes(self) -> bytes: ...
    def forced_tokens(self) -> list[int]: ...
    def for_a_loop(self) -> object: ...

class Task:
    def next(self) -> Any: ...
    def close(self) -> None: ...

class Request:
    @property
    def warnings(self) -> list[str]: ...
    @property
    def settings(self) -> dict[str, Any]: ...

class Sequence:
    def feed(self, request: Request, /) -> Task: ...
    def next(self) -> Task: ...
    def run(self) -> Task: ...
    def finish(self) -> Task: ...
    def tokens(self) -> Task: ...
    def trim(self, length: int, /) -> Task: ...
    def fork(self, choice: int | None) -> Task: ...
    def cancel(self) -> None: ...
    def snapshot(self) -> Task: ...
    def save(self, path: bytes, /) -> Task: ...
    def restore(self, source: bytes, is_path: bool, cache_scope: str, /) -> Task: ...

class Batch:
    def has_room(self) -> bool: ...
    def add(self, request: Request, /) -> None: ...
    def skip(self) -> None: ...
    def take(self) -> Reply | InputError | None: ...
    def close(self) -> None: ...

class Model:
    @staticmethod
    def load(path: bytes, options: dict[str, Any], /) -> Task: ...
    def info(self) -> EngineInfo: ...
    def counters(self) -> Counters: ...
    def defaults(self) -> dict[str, Any]: ...
    def vocabulary(self) -> Vocabulary: ...
    def tokenize(self, text: str, add_bos: bool, parse_special: bool, /) -> list[int]: ...
    def request(
        self,
        prompt: str | Iterable[int] | Iterable[Mapping[str, Any]],
        is_chat: bool,
        n: int,
        prompt_logprobs: int | None,
        options: dict[str, Any],
    ) -> Request: ...
    def generate(self, request: Request, wants_steps: bool, /) -> Task: ...
    def batch(self, options: dict[str, Any], /) -> Batch: ...
    def score(
        self,
        prompt: str | Iterable[int] | Iterable[Mapping[str, Any]],
        is_chat: bool,
        candidates: Iterable[str],
        options: dict[str, Any],
    ) -> Task: ...
    def complete(
        self,
        text: str,
        suffix: str | None,
        candidates: int,
        min_confidence: float,
        options: dict[str, Any],
        wants_steps: bool,
    ) -> Task: ...
    def sequence(self) -> Sequence: ...

"""What the calls return: plain values, which can be compared and pickled."""

import builtins
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Region: TypeAlias = Literal["visible", "reasoning", "tool_call", "markup"]
FinishReason: TypeAlias = Literal["length", "end_token", "stop_string", "caller"]


@dataclass(kw_only=True, slots=True)
class Alternative:
    token: int
    bytes: builtins.bytes
    logprob: float


@dataclass(kw_only=True, slots=True)
class TokenScores:
    """A token under one distribution, in nats."""

    logprob: float
    entropy: float
    margin: float
    """The best logprob less the second best."""
    alternatives: list[Alternative]


@dataclass(kw_only=True, slots=True)
class TokenRecord:
    token: int | None
    """None for a token of reasoning, unless reveal_reasoning is set."""
    bytes: builtins.bytes
    region: Region
    raw: TokenScores
    """Under the untouched row."""
    policy: TokenScores
    """Under the distribution that the token was drawn from."""


@dataclass(kw_only=True, slots=True)
class LogprobSummary:
    mean: float
    min: float


@dataclass(kw_only=True, slots=True)
class LogprobReport:
    count: int
    raw: LogprobSummary
    policy: LogprobSummary
    tokens: list[TokenRecord]
    """Empty at the level "summary"."""


@dataclass(kw_only=True, slots=True)
class Reply:
    text: str
    tokens: list[int]
    """Without the end token."""
    finish_reason: FinishReason
    end_token: int | None
    seed: int
    logprobs: LogprobReport | None
    warnings: list[str]
    replaced_bytes: int
    """How many bytes of the text's first character a healed prompt has already."""
    consumed: int
    """How many tokens the model was given after the prompt."""
    drafted: int
    accepted: int

    # Only an Engine fills these in.
    choice: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    dropped_tokens: int = 0
    reasoning_tokens: int = 0
    prefill_ms: float = 0
    decode_ms: float = 0
    prompt_logprobs: list[TokenScores] | None = None
    message: dict[str, Any] | None = None
    """From generate() and choices(), for a chat: the assistant's message in OpenAI's shape."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Every setting as it applied, the model's own included."""

    def __str__(self) -> str:
        return self.text


@dataclass(kw_only=True, slots=True)
class Piece:
    text: str
    region: Region
    is_marker: bool


@dataclass(kw_only=True, slots=True)
class Step:
    """One token of a reply, or the end token after it."""

    token: int
    text: str
    """What became final with it. The last step has all the rest."""
    pieces: list[Piece]
    """The same text, by region."""
    ends: bool
    """It is an end token or a stop token, and no part of the reply."""
    end_was_best: bool
    """An end token had the highest raw logit."""
    record: TokenRecord | None
    finish_reason: FinishReason | None


@dataclass(kw_only=True, slots=True)
class Word:
    text: str
    """With the white space and punctuation before it."""
    confidence: float
    """The probability that the suggestion is right through this word, given what was typed."""


@dataclass(kw_only=True, slots=True)
class Candidate:
    text: str
    confidence: float
    """That of its first word."""
    words: list[Word]
    reply: Reply


@dataclass(kw_only=True, slots=True)
class Completion:
    text: str
    """That of the best candidate, or empty."""
    candidates: list[Candidate]
    withheld: list[Candidate]
    """Those below min_confidence, each with only its first word."""
    warnings: list[str]


@dataclass(kw_only=True, slots=True)
class Score:
    text: str
    logprob: float
    """The sum of token_logprobs, which are raw."""
    probability: float
    """Among the candidates."""
    tokens: list[int]
    """If the candidate's start merges with the prompt's end, the first token spells both."""
    token_logprobs: list[float]


@dataclass(kw_only=True, slots=True)
class Scores:
    candidates: list[Score]
    """In the order in which they were given."""
    prompt_tokens: int
    cached_tokens: int
    warnings: list[str]

    @property
    def best(self) -> Score:
        return max(self.candidates, key=lambda each: each.probability)


@dataclass(kw_only=True, slots=True)
class EngineInfo:
    runtime: str
    summary: str
    kv: str
    context: int
    parallel: int
    row_size: int
    drafts: bool


@dataclass(kw_only=True, slots=True)
class Counters:
    """Totals since the engine was made, and the replies that are running and waiting now."""

    steps: int
    evaluated_tokens: int
    cached_tokens: int
    generated_tokens: int
    running: int
    waiting: int

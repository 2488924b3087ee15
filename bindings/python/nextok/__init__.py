"""Everything between a language model's logits and the user's text.

The names of __all__, and nextok.transformers, are the stable API. See docs/guides/python.md.
"""

from importlib import import_module
from types import ModuleType

from nextok._native import (
    Cache,
    Generation,
    History,
    Sampler,
    Vocabulary,
    __version__,
    decode,
    decode_speculative,
    decode_stateful,
    simd_target,
)
from nextok.engine import HAS_ENGINE, HAS_LLAMA_CPP, CompletionStream, Engine, Sequence, Stream
from nextok.errors import (
    Cancelled,
    ContextFull,
    Error,
    InputError,
    LogitsError,
    NextokWarning,
    SettingError,
    SnapshotError,
)
from nextok.grammar import Grammar, Matcher, TokenIndex
from nextok.results import (
    Alternative,
    Candidate,
    Completion,
    Counters,
    EngineInfo,
    LogprobReport,
    LogprobSummary,
    Piece,
    Reply,
    Score,
    Scores,
    Step,
    TokenRecord,
    TokenScores,
    Word,
)
from nextok.settings import EngineOptions, RequestOptions, SamplingSettings, Settings
from nextok.tokenizer import Tokenizer

__all__ = [
    "HAS_ENGINE",
    "HAS_LLAMA_CPP",
    "Alternative",
    "Cache",
    "Cancelled",
    "Candidate",
    "Completion",
    "CompletionStream",
    "ContextFull",
    "Counters",
    "Engine",
    "EngineInfo",
    "EngineOptions",
    "Error",
    "Generation",
    "Grammar",
    "History",
    "InputError",
    "LogitsError",
    "LogprobReport",
    "LogprobSummary",
    "Matcher",
    "NextokWarning",
    "Piece",
    "Reply",
    "RequestOptions",
    "Sampler",
    "SamplingSettings",
    "Score",
    "Scores",
    "Sequence",
    "SettingError",
    "Settings",
    "SnapshotError",
    "Step",
    "Stream",
    "TokenIndex",
    "TokenRecord",
    "TokenScores",
    "Tokenizer",
    "Vocabulary",
    "Word",
    "__version__",
    "decode",
    "decode_speculative",
    "decode_stateful",
    "simd_target",
]


def __getattr__(name: str) -> ModuleType:
    """`import nextok` is enough for nextok.transformers, yet does not import torch."""
    if name == "transformers":
        return import_module("nextok.transformers")
    raise AttributeError(f"module 'nextok' has no attribute {name!r}")

"""Which of transformers' processors nextok's sampler stands in for."""

import math
from collections.abc import Iterable
from typing import Any

import transformers

# In the order that both libraries apply them: each class, its attribute and our setting.
_FILTERS = (
    (transformers.TemperatureLogitsWarper, "temperature", "temperature"),
    (transformers.TopKLogitsWarper, "top_k", "top_k"),
    (transformers.TopPLogitsWarper, "top_p", "top_p"),
    (transformers.MinPLogitsWarper, "min_p", "min_p"),
)
_PENALTY = (transformers.RepetitionPenaltyLogitsProcessor, "penalty", "repetition_penalty")


def _is_plain(processor: Any) -> bool:
    return (
        getattr(processor, "filter_value", -math.inf) == -math.inf
        and (hasattr(processor, "top_k") or getattr(processor, "min_tokens_to_keep", 1) == 1)
        and not getattr(processor, "prompt_ignore_length", None)
    )


def split(
    processors: Iterable[Any], *, samples: bool, is_padded: bool
) -> tuple[list[Any], list[Any], dict[str, Any]]:
    """The processors to run before our pick, those that it replaces, and their settings.

    Only the end of the list is replaced, so each applies once and in its place, whoever made it.
    """
    every = list(processors)
    before = list(every)
    settings: dict[str, Any] = {"temperature": 1.0} if samples else {}
    if before and type(before[-1]) is transformers.LogitNormalization:
        before.pop()  # It changes no probability.
    # transformers penalises the padding too, and our histories have none.
    chain = [*([] if is_padded else [_PENALTY]), *(_FILTERS if samples else [])]
    for kind, attribute, setting in reversed(chain):
        if before and type(before[-1]) is kind and _is_plain(before[-1]):
            settings[setting] = getattr(before.pop(), attribute)
    if settings.get("top_p", 1) < 1 or settings.get("min_p", 0) > 0:
        settings["temperature_first"] = True
    if settings.get("repetition_penalty", 1) != 1:
        settings["repetition_window"] = -1
    return before, every[len(before) :], settings

"""The keywords of each setting. None is the same as leaving one out.

scripts/python_settings.py writes this file from the tables of the C++ library.
"""

from collections.abc import Iterable, Mapping
from typing import Literal, TypedDict


class SamplingSettings(TypedDict, total=False):
    """The settings of one pick."""

    # Divides the scores before the draw; 0 is greedy.
    temperature: float | None
    # Keeps the best k tokens; 0 and -1 are off.
    top_k: int | None
    # Keeps the fewest best tokens that hold this much probability; 1 is off.
    top_p: float | None
    # Keeps tokens with at least this share of the best one's probability; 0 is off.
    min_p: float | None
    # Lets the filters see the temperature, as in transformers.
    temperature_first: bool | None
    # Acts as top_k when top_p is on and top_k is off; 0 is exact.
    top_p_prefilter: int | None
    # Scales down the scores of recent tokens; 1 is off.
    repetition_penalty: float | None
    repeat_penalty: float | None
    # How many of the last tokens, prompt included, are recent; -1 is all, 0 is off.
    repetition_window: int | None
    # Is taken once from the score of each token in the reply.
    presence_penalty: float | None
    # Is taken from a token's score for each time that it is in the reply.
    frequency_penalty: float | None
    # How many of the last tokens presence and frequency count; -1 is all, 0 is off.
    penalty_window: int | None
    # Lets presence and frequency count the prompt too, as in llama.cpp.
    penalize_prompt: bool | None
    # Adds to the scores of tokens; -100 and false ban.
    logit_bias: Mapping[int, float] | Iterable[tuple[int, float]] | None
    # Tokens that are never picked.
    banned_tokens: Iterable[int] | None
    # Fixes the random numbers; by default a fresh one, which is reported.
    seed: int | None
    # How the random numbers choose among the tokens that are left.
    draw: Literal["cdf", "gumbel"] | None
    # DRY's penalty on a token that would extend a repeat; 0 is off.
    dry_multiplier: float | None
    # Multiplies DRY's penalty for each further token of the repeat.
    dry_base: float | None
    # How long a repeat may grow before DRY penalises it.
    dry_allowed_length: int | None
    # How many of the last tokens, prompt included, DRY searches; -1 is all, 0 is off.
    dry_penalty_last_n: int | None
    # Text that ends a repeat; by default a line break, a colon, a quote and an asterisk.
    dry_sequence_breakers: Iterable[str] | None
    # More tokens that end a repeat.
    dry_breaker_tokens: Iterable[int] | None
    # Keeps scores within this many standard deviations of the best; 0 or less is off.
    top_n_sigma: float | None
    # Keeps this much probability, from the tokens of most typical surprise; 1 is off.
    typical_p: float | None
    # How often XTC drops all the top choices but the least likely; 0 is off.
    xtc_probability: float | None
    # The least probability of a top choice; above 0.5 is off.
    xtc_threshold: float | None
    # How far the temperature moves each way with the entropy; 0 is off.
    dynatemp_range: float | None
    # The power of the normalised entropy that moves the temperature.
    dynatemp_exponent: float | None


class Settings(SamplingSettings, total=False):
    """The settings of a whole reply."""

    # The most tokens in the reply; -1 is no limit.
    max_tokens: int | None
    # No end token, stop token or stop string ends the reply within this many tokens.
    min_tokens: int | None
    # Keeps the model's end tokens in the reply, with no text, and goes on.
    ignore_eos: bool | None
    # Text that ends the reply, and is left out of it.
    stop: Iterable[str] | None
    # More tokens that end the reply, and are left out of it.
    stop_token_ids: Iterable[int] | None
    # Masks the tokens that hold a line break.
    single_line: bool | None
    # Ends the reply at its first line break, which is left out.
    stop_at_line_break: bool | None
    # Masks the tokens that start with white space, for the first token only.
    force_word_continuation: bool | None
    # Backs up over the prompt's unfinished tail, so that the model can finish it.
    token_healing: bool | None
    # Ends the reply where an end token has the highest raw logit, whatever the draw.
    stop_at_likely_end: bool | None
    # Reports logprobs: a summary, or also a record for each token.
    logprob_level: Literal["off", "summary", "tokens"] | None
    # How many alternatives each token's record lists.
    top_logprobs: int | None
    # Keeps the ids, bytes and alternatives of reasoning tokens in their records.
    reveal_reasoning: bool | None

"""The keywords of each setting. None is the same as leaving one out.

scripts/python_settings.py writes this file from the tables of the C++ library.
"""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict

Json: TypeAlias = Mapping[str, Any] | Sequence[Any] | str | bool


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
    # Ends the reply after its first sentence, whose full stop stays.
    stop_at_sentence_end: bool | None
    # Ends the reply after this many words; 0 is no limit.
    max_words: int | None
    # Text that the reply never holds, in any tokens; case counts.
    banned_strings: Iterable[str] | None
    bad_words: Iterable[str] | None


class RequestOptions(Settings, total=False):
    """All that a request can set."""

    # Drops the oldest tokens of a prompt that is too long for the context.
    keep_end: bool | None
    # How many of the prompt's first tokens keep_end spares.
    keep_start: int | None
    # Turns the markers that a raw prompt spells into their tokens.
    parse_special: bool | None
    # Shares caches only with the requests that give the same scope.
    cache_scope: str | None
    # With false, the request neither uses nor leaves a cache.
    cache_prompt: bool | None
    # Constrains the answer to JSON, in the shape of OpenAI's field.
    response_format: Json | None
    # Constrains the answer to this JSON schema.
    json_schema: Json | None
    # Constrains the answer to this GBNF grammar.
    grammar: str | None
    # Takes a schema with keywords that are not enforced, which the answer may break.
    allow_unenforced: bool | None
    # Lets keys come in any order, along with the undeclared ones that a schema allows.
    open_objects: bool | None
    # Constrains the whole answer to this regular expression.
    regex: str | None
    # Constrains the answer to one text of this JSON list.
    choices: Json | None
    # Constrains the answer, in the shape of vLLM's field.
    structured_outputs: Json | None
    # A system message, which goes before the others.
    system: str | None
    # The functions that the model may call, as a JSON list in OpenAI's shape.
    tools: Json | None
    # Whether the model calls a tool: none, auto, required, or an object that names one.
    tool_choice: Json | None
    # With false, a reply has at most one call.
    parallel_tool_calls: bool | None
    # Closes the reasoning after this many tokens.
    reasoning_budget: int | None
    # none turns thinking off and auto on; low, high and others go to the template.
    reasoning_effort: str | None
    # An object of variables for the template.
    chat_template_kwargs: Json | None
    # With false, the prompt does not open the assistant's turn.
    add_generation_prompt: bool | None
    # Makes the reply the rest of the last message, which must be the assistant's.
    continue_final_message: bool | None
    # With false, the answer's schema is not added to the prompt.
    show_schema: bool | None


class EngineOptions(TypedDict, total=False):
    """The options of loading a model."""

    # The type to import a safetensors checkpoint in; by default q8_0.
    weights: str | None
    # What runs the model; auto is native where it can be.
    runtime: str | None
    # How the cache stores keys and values; the affine types need the native runtime, and q8_0 and
    # q4_0 llamacpp.
    kv: str | None
    # Whether an affine cache rotates keys and values before it quantises them.
    kv_rotate: bool | None
    # Threads for the model; by default one for each core.
    threads: int | None
    # Tokens of a prompt and its reply together; by default the model's limit, up to 4096.
    context: int | None
    # With no context given, the native runtime takes the model's whole limit.
    full_context: bool | None
    # Layers to run on a GPU; -1 is all, and by default llama.cpp chooses.
    gpu_layers: int | None
    # Sequences that are decoded in one step.
    parallel: int | None
    # The most prompt tokens in one step.
    prefill_chunk: int | None
    # The memory for all caches; by default half of what the weights leave.
    cache_memory: int | None
    # A tighter limit for idle caches alone, which spares the latest; by default none.
    idle_cache_bytes: int | None
    # How far a windowed or recurrent model can go back, in steps of 8 tokens.
    checkpoints: int | None
    # A Jinja template to use instead of the model's.
    chat_template: str | None
    # JSON that states how the model writes calls and reasoning.
    reply_format: str | None
    # What guesses the next tokens, for the model to check several at once.
    draft: str | PathLike[str] | None
    # How drafts are made and checked; only rejection changes the text.
    draft_mode: Literal["match", "coupled", "rejection"] | None
    # The most drafts in a step.
    draft_tokens: int | None
    # Whether a step has only as many drafts as have been paying off.
    draft_adapts: bool | None

"""nextok's loop and sampler for transformers.

model.generate(**inputs, custom_generate=nextok.transformers.generate, do_sample=True, seed=7)
"""

import inspect
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from transformers.generation import GenerateDecoderOnlyOutput
from transformers.generation.utils import ALL_CACHE_NAMES

from nextok import _processors
from nextok._native import Generation, Vocabulary
from nextok._tokenizers import vocabulary_of
from nextok.errors import InputError, SettingError, warn
from nextok.results import Reply
from nextok.settings import Settings

__all__ = ["Output", "generate", "vocabulary_of"]

# transformers turns the settings that it knows into processors. Its healing is replaced by ours.
_TRANSFORMERS_SETTINGS = set(vars(transformers.GenerationConfig())) - {"token_healing"}
_OWN_SETTINGS = [name for name in Settings.__annotations__ if name not in _TRANSFORMERS_SETTINGS]
_NEED_TEXT = {
    "force_word_continuation",
    "max_words",
    "single_line",
    "stop",
    "stop_at_likely_end",
    "stop_at_line_break",
    "stop_at_sentence_end",
    "token_healing",
}
_SCORE_NEUTRAL = {
    "draw",
    "ignore_eos",
    "logprob_level",
    "max_words",
    "reveal_reasoning",
    "top_logprobs",
    "seed",
    "stop",
    "stop_at_line_break",
    "stop_at_sentence_end",
    "stop_token_ids",
}
_UNSUPPORTED_MODES = (
    "assistant_early_exit",
    "constraints",
    "dola_layers",
    "force_words_ids",
    "penalty_alpha",
    "prompt_lookup_num_tokens",
    "use_mtp",
)


@dataclass
class Output(GenerateDecoderOnlyOutput):  # type: ignore[misc]
    """What return_dict_in_generate gives, with a Reply for each sequence: its seed and logprobs."""

    replies: list[Reply] | None = None


def _caller_arguments() -> dict[str, Any]:
    """model.generate() passes a custom function neither its streamer nor its tokenizer.

    Yet it has given the streamer the prompt, and a reader would wait for ever. So they are read
    from its frame, and from that of its decorator, whose keywords still hold the tokenizer.
    """
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_qualname == "GenerationMixin.generate":
            outer = frame.f_back.f_locals.get("kwargs", {}) if frame.f_back else {}
            found = {
                n: frame.f_locals.get(n) for n in ("streamer", "assistant_model", "synced_gpus")
            }
            return found | {"tokenizer": outer.get("tokenizer")}
        frame = frame.f_back
    return {}


def _check_mode(model: Any, config: Any, caller: dict[str, Any], given: dict[str, Any]) -> None:
    refused = {name: getattr(config, name, None) for name in _UNSUPPORTED_MODES} | {
        "num_beams": (config.num_beams or 1) > 1,
        "assistant_model": caller.get("assistant_model") is not None,
        "synced_gpus": caller.get("synced_gpus"),
        "banned_strings": given.get("banned_strings") or given.get("bad_words"),
        "an encoder-decoder model": model.config.is_encoder_decoder,
    }
    for name, is_asked in refused.items():
        if is_asked:
            raise SettingError(f"nextok.transformers.generate does not support {name}")
    for name, theirs in (
        ("max_tokens", "max_new_tokens"),
        ("repeat_penalty", "repetition_penalty"),
    ):
        if name in given:
            raise SettingError(f"{name} is spelled {theirs} in transformers")
    if given.get("logprob_level", "off") != "off" and not config.return_dict_in_generate:
        raise SettingError("logprob_level needs return_dict_in_generate, for the output's replies")
    if given.get("token_healing") and caller.get("streamer") is not None:
        raise SettingError(
            "token_healing cannot go with a streamer, which has had the whole prompt"
        )


def _check_order(before: list[Any], config: Any, given: dict[str, Any]) -> None:
    """Our masks and penalties must come before any filter, and cannot be shown to transformers."""
    for name in sorted(name for name in given.keys() - _SCORE_NEUTRAL if given[name] is not False):
        warpers = [type(each).__name__ for each in before if "Warper" in type(each).__name__]
        if warpers:
            raise SettingError(
                f"{name} would apply after {warpers[-1]}, which runs in transformers"
            )
        if config.output_scores:
            raise SettingError(f"output_scores cannot show {name}; use logprob_level")


def _find_vocabulary(source: Any, ends: list[int], given: dict[str, Any]) -> Vocabulary | None:
    if source is None or isinstance(source, Vocabulary):
        for name in sorted(_NEED_TEXT):
            if source is None and given.get(name):
                raise SettingError(f"{name} needs the tokens' text: pass tokenizer= or vocabulary=")
        return source
    return vocabulary_of(source, ends)


def _start(
    prompts: list[list[int]], config: Any, vocabulary: Vocabulary | None, settings: dict[str, Any]
) -> list[Generation]:
    """With no seed, each prompt draws one from torch's generator, so set_seed() works as usual."""
    generations = []
    seed: dict[str, Any] = {}
    for row, prompt in enumerate(prompts):
        choice = row % (config.num_return_sequences or 1)
        if config.do_sample and choice == 0 and "seed" not in settings:
            seed = {"seed": int(torch.randint(2**53, ()))}
        generations.append(
            Generation(prompt, vocabulary=vocabulary, choice=choice, **settings | seed)
        )
    return generations


def _heal(model: Any, input_ids: Any, prompts: list[list[int]], pad: Any, inputs: Any) -> Any:
    """Pads the healed prompts back to their width, from which transformers counts its limits."""
    cache = inputs.get("past_key_values")
    obstacles = {
        "inputs_embeds": inputs.get("inputs_embeds") is not None,
        "token_type_ids": any(name.endswith("token_type_ids") for name in inputs),
        "a cache that holds tokens": cache is not None and cache.get_seq_length() > 0,
        "a model with no padding": pad is None or inputs.get("attention_mask") is None,
    }
    for name, is_there in obstacles.items():
        if is_there:
            raise SettingError(f"token_healing cannot go with {name}")
    healed = torch.full_like(input_ids, pad)
    inputs["attention_mask"] = torch.zeros_like(inputs["attention_mask"])
    for row, prompt in enumerate(prompts):
        start = input_ids.shape[1] - len(prompt)
        healed[row, start:] = input_ids.new_tensor(prompt)
        inputs["attention_mask"][row, start:] = 1
    if "position_ids" in inputs:
        inputs["position_ids"] = model._prepare_position_ids_for_generation(healed, inputs)
    return healed


class _Loop:
    """The forward passes of transformers' own loop, around one Generation for each row."""

    def __init__(self, model: Any, config: Any, before: list[Any], replaced: list[Any]) -> None:
        self._model = model
        self._config = config
        self._before = transformers.LogitsProcessorList(before)
        self._replaced = transformers.LogitsProcessorList(replaced)
        names = ("scores", "logits", "attentions", "hidden_states")
        wanted = [name for name in names if getattr(config, f"output_{name}")]
        self.kept: dict[str, tuple[Any, ...]] = dict.fromkeys(
            wanted if config.return_dict_in_generate else [], ()
        )

    def _rows(self, input_ids: Any, outputs: Any) -> Any:
        rows = raw = outputs.logits[:, -1]
        if self._before or self.kept or rows.dtype == torch.float64:
            raw = raw.to(device=input_ids.device, dtype=torch.float32, copy=True)
            rows = self._before(input_ids, raw)
        for name in self.kept:
            if name == "scores":
                self.kept[name] += (self._replaced(input_ids, rows),)
            else:
                self.kept[name] += (raw if name == "logits" else getattr(outputs, name),)
        return rows.cpu()

    def run(
        self,
        input_ids: Any,
        inputs: Any,
        generations: list[Generation],
        criteria: Any,
        streamer: Any,
    ) -> tuple[Any, Any]:
        model, config = self._model, self._config
        compiles = model._valid_auto_compile_criteria(inputs, config)
        forward = model.get_compiled_call(config.compile_config) if compiles else model
        pad = None if config._pad_token_tensor is None else int(config._pad_token_tensor)
        tokens, done = [0] * len(generations), [False] * len(generations)
        outputs = model._prefill(input_ids, config, inputs)
        with model._optimize_model_for_decode():
            while True:
                inputs = model._update_model_kwargs_for_generation(outputs, inputs)
                rows = self._rows(input_ids, outputs)
                for row, generation in enumerate(generations):
                    if not done[row]:
                        tokens[row] = generation.step(rows[row])
                    elif pad is not None:
                        tokens[row] = pad
                del outputs, rows  # The prompt's logits may be large.
                input_ids = torch.cat([input_ids, input_ids.new_tensor(tokens)[:, None]], dim=-1)
                if streamer is not None:
                    streamer.put(torch.tensor(tokens))
                stops = criteria(input_ids, self.kept.get("scores")).tolist()
                done = [
                    was or stop or g.finished
                    for was, stop, g in zip(done, stops, generations, strict=True)
                ]
                if all(done):
                    return input_ids, inputs
                step = model.prepare_inputs_for_generation(
                    input_ids, next_sequence_length=1 if inputs["use_cache"] else None, **inputs
                )
                outputs = forward(**step, return_dict=True)


def _generate(
    model: Any,
    input_ids: Any,
    processors: Any,
    criteria: Any,
    config: Any,
    caller: dict[str, Any],
    inputs: dict[str, Any],
) -> Any:
    given = {name: value for name in _OWN_SETTINGS if (value := inputs.pop(name, None)) is not None}
    source, stop_strings = inputs.pop("vocabulary", None), inputs.pop("stop_strings", None)
    _check_mode(model, config, caller, given)
    # Like transformers, ignore our settings in a generation config, so that greedy texts agree.
    for name in _OWN_SETTINGS:
        if name not in {*given, "token_healing"} and getattr(config, name, None) is not None:
            warn(f"{name} has no effect in a generation config: give it to generate() by name")
    mask = inputs.get("attention_mask")
    is_real = (
        torch.ones_like(input_ids)
        if mask is None
        else mask[:, mask.shape[1] - input_ids.shape[1] :]
    )
    prompts = [ids[real != 0].tolist() for ids, real in zip(input_ids, is_real, strict=True)]
    before, replaced, settings = _processors.split(
        processors, samples=bool(config.do_sample), is_padded=not bool(is_real.all())
    )
    _check_order(before, config, given)

    ends = [] if config._eos_token_tensor is None else config._eos_token_tensor.flatten().tolist()
    criteria = transformers.StoppingCriteriaList(criteria)
    settings |= given
    if given.get("ignore_eos"):
        criteria[:] = [each for each in criteria if not hasattr(each, "eos_token_id")]
    else:
        settings["stop_token_ids"] = [*given.get("stop_token_ids", ()), *ends]
    tokenizer = caller.get("tokenizer")
    if stop_strings is not None:
        if tokenizer is None:
            raise InputError("stop_strings needs tokenizer=")
        criteria.append(transformers.StopStringCriteria(tokenizer, stop_strings))
    # A vocabulary masks the control tokens, so one is used only where it is asked for or needed.
    if source is None and any(given.get(name) for name in (*_NEED_TEXT, "dry_multiplier")):
        source = tokenizer
    generations = _start(prompts, config, _find_vocabulary(source, ends, given), settings)
    if (healed := [generation.prompt for generation in generations]) != prompts:
        input_ids = _heal(model, input_ids, healed, config._pad_token_tensor, inputs)

    loop = _Loop(model, config, before, replaced)
    sequences, inputs = loop.run(input_ids, inputs, generations, criteria, caller.get("streamer"))
    replies = [generation.finish() for generation in generations]
    if not config.return_dict_in_generate:
        return sequences
    cache = next((inputs[name] for name in ALL_CACHE_NAMES if name in inputs), None)
    return Output(sequences=sequences, past_key_values=cache, replies=replies, **loop.kept)


def generate(
    model: Any,
    input_ids: Any,
    logits_processor: Any,
    stopping_criteria: Any,
    generation_config: Any,
    **keywords: Any,
) -> Any:
    """For model.generate(custom_generate=...), which then takes nextok's settings as keywords."""
    caller = _caller_arguments()
    try:
        return _generate(
            model,
            input_ids,
            logits_processor,
            stopping_criteria,
            generation_config,
            caller,
            keywords,
        )
    finally:
        if caller.get("streamer") is not None:
            caller["streamer"].end()


def _with_our_keywords(signature: inspect.Signature) -> inspect.Signature:
    """transformers hands over only the keywords that the signature names."""
    *positional, rest = signature.parameters.values()
    ours = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
        for name in (*_OWN_SETTINGS, "vocabulary", "stop_strings")
    ]
    return signature.replace(parameters=[*positional, *ours, rest])


generate.__signature__ = _with_our_keywords(inspect.signature(generate))  # type: ignore[attr-defined]

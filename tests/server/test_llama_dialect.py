"""/completion and /props, and the settings as llama.cpp's clients give them on any route."""

import math

import pytest

PATH = "/completion"
B = 260
SAMPLED = {"prompt": "a", "temperature": 1.5, "seed": 5, "ignore_eos": True, "max_tokens": 60}
FILTERED = SAMPLED | {"top_k": 200, "top_p": 0.7, "min_p": 0.01, "repeat_penalty": 1.3}
OWN_ORDER = [
    "penalties",
    "dry",
    "top_n_sigma",
    "top_k",
    "typ_p",
    "top_p",
    "min_p",
    "xtc",
    "temperature",
]
# The fields that SillyTavern sends to llama.cpp under its preset Default, with their values.
SILLY_TAVERN = {
    **dict.fromkeys(["max_new_tokens", "max_tokens", "n_predict", "num_predict"], 12),
    **dict.fromkeys(["repetition_penalty", "repeat_penalty", "rep_pen"], 1.1),
    **dict.fromkeys(["temperature", "typical_p", "typical", "tfs", "smoothing_curve", "n"], 1),
    **dict.fromkeys(["frequency_penalty", "presence_penalty", "top_k", "top_a", "skew"], 0),
    **dict.fromkeys(["min_tokens", "min_keep", "smoothing_factor", "nsigma", "top_n_sigma"], 0),
    **dict.fromkeys(["dry_multiplier", "dry_penalty_last_n", "xtc_probability"], 0),
    **dict.fromkeys(["mirostat", "mirostat_mode", "repeat_last_n", "rep_pen_range"], 0),
    **dict.fromkeys(["grammar", "negative_prompt", "custom_token_bans"], ""),
    **dict.fromkeys(["ignore_eos", "ban_eos_token"], False),
    **dict.fromkeys(["add_bos_token", "skip_special_tokens", "cache_prompt"], True),
    **dict.fromkeys(["stop", "stopping_strings"], ("\nUser:",)),
    **dict.fromkeys(["logit_bias", "banned_strings"], ()),
    **{"top_p": 0.95, "min_p": 0.01, "xtc_threshold": 0.1, "mirostat_tau": 5, "mirostat_eta": 0.1},
    **{"dry_base": 1.75, "dry_allowed_length": 2, "dry_sequence_breakers": ["\n", ":", '"', "*"]},
    **{"adaptive_target": -0.01, "adaptive_decay": 0.9, "api_type": "llamacpp"},
    "samplers": [*OWN_ORDER[:5], "tfs_z", "typical_p", "xtc", "top_p", "min_p", "temperature"],
}


def text(server, body):
    return server.ok("/v1/completions", body)["choices"][0]["text"]


def both_ways(server, body):
    """The plain result, after checking that the stream has the same."""
    plain = server.ok(PATH, body | {"return_tokens": True})
    *chunks, last = events = server.call(PATH, body | {"stream": True}).events
    assert [event["stop"] for event in events] == [False] * len(chunks) + [True]
    assert "".join(event["content"] for event in events) == plain["content"]
    assert [token for event in events for token in event["tokens"]] == plain["tokens"]
    listed = [entry for event in events for entry in event.get("completion_probabilities", [])]
    assert listed == plain.get("completion_probabilities", [])
    for key in ("stop_type", "stopping_word", "tokens_predicted", "generation_settings"):
        assert last[key] == plain[key]
    return plain


def test_it_gives_the_text_of_openais_route(server):
    result = both_ways(server, FILTERED)
    assert result["content"] == text(server, FILTERED)
    assert (result["stop_type"], result["tokens_predicted"]) == ("limit", 60)
    settings = result["generation_settings"]
    assert (settings["n_predict"], settings["repeat_penalty"], settings["seed"]) == (60, 1.3, 5)
    assert result["nextok"]["warnings"] == []


def test_it_names_the_stopping_word(server):
    body = {"prompt": "a", "seed": 1, "grammar": 'root ::= "one, two"', "stop": ["x", ", "]}
    result = both_ways(server, body)
    assert (result["content"], result["stop_type"], result["stopping_word"]) == (
        "one",
        "word",
        ", ",
    )


def test_n_probs_lists_logprobs_or_the_samplers_probabilities(server):
    raw = both_ways(server, SAMPLED | {"n_probs": 3})
    entries = raw["completion_probabilities"]
    assert [entry["id"] for entry in entries] == raw["tokens"]
    wanted = server.ok("/v1/completions", SAMPLED | {"logprobs": 3})["choices"][0]["logprobs"]
    assert [entry["logprob"] for entry in entries] == wanted["token_logprobs"]
    policy = both_ways(server, SAMPLED | {"n_probs": 3, "top_k": 2, "post_sampling_probs": True})
    for entry in policy["completion_probabilities"]:
        assert math.isclose(sum(other["prob"] for other in entry["top_probs"]), 1, abs_tol=1e-4)


def test_several_results_are_a_list_with_the_fields_that_were_asked_for(server):
    fields = {"prompt": ["a", [1, B]], "n_cmpl": 2, "response_fields": ["index", "content", "x"]}
    results = server.ok("/completions", SAMPLED | fields)
    assert results[-1].pop("nextok")["warnings"] == ['in response_fields, "x" has no effect']
    choices = server.ok("/v1/completions", SAMPLED | fields)["choices"]
    assert results == [{"index": each["index"], "content": each["text"]} for each in choices]


def test_props_has_the_context_the_template_and_the_defaults(serve, small_model):
    card = {"tokenizer.chat_template": "a", "general.sampling.top_p": 0.5}
    props = serve("--context", 300, "--top-k", 7, model=small_model(card)).ok("/props")
    defaults = props["default_generation_settings"]
    assert (defaults["n_ctx"], defaults["params"]["top_k"], defaults["params"]["top_p"]) == (
        300,
        7,
        0.5,
    )
    assert (props["chat_template"], props["eos_token"], props["model_path"]) == (
        "a",
        "</s>",
        "small.gguf",
    )


@pytest.mark.parametrize("more", [{}, {"json_schema": {}}])
def test_sillytaverns_default_preset_takes_effect(server, more):
    result = both_ways(server, SILLY_TAVERN | more | {"prompt": "a", "seed": 3})
    own = {
        "prompt": "a",
        "seed": 3,
        "max_tokens": 12,
        "temperature": 1,
        "top_p": 0.95,
        "min_p": 0.01,
    }
    assert result["content"] == text(server, own)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"max_tokens": None, "n_predict": 5}, {"max_tokens": 5}),
        ({"max_tokens": None, "n_predict": -2}, {"max_tokens": -1}),
        ({"repeat_last_n": 2}, {"repetition_window": 2}),
        (
            {"repeat_last_n": 9, "presence_penalty": 2},
            {
                "repetition_window": 9,
                "presence_penalty": 2,
                "penalty_window": 9,
                "penalize_prompt": True,
            },
        ),
    ],
)
def test_its_names_take_effect_on_openais_route(server, theirs, ours):
    given, wanted = (server.ok("/v1/completions", FILTERED | each) for each in (theirs, ours))
    assert given["nextok"]["settings"] == wanted["nextok"]["settings"]
    assert given["nextok"]["warnings"] == wanted["nextok"]["warnings"]
    assert given["choices"][0]["text"] != text(server, FILTERED)


def test_the_biases_of_texts_add_up_and_a_ban_wins(real_server):
    def ids(piece):
        return real_server.ok("/tokenize", {"content": piece})["tokens"]

    (hello,), (world,), (end,) = ids("Hello"), ids(" world"), ids("<|im_end|>")
    biases = [["Hello", -5], ["Hello world", 1], [world, False], ["<|im_end|>", 2]]
    response = real_server.complete("a", max_tokens=1, logit_bias=biases)
    wanted = {str(hello): -4, str(world): -100, str(end): 2}
    assert response["nextok"]["settings"]["logit_bias"]["value"] == wanted
    banned = real_server.complete("The capital of France is", logit_bias={" Paris": False})
    assert "Paris" not in banned["choices"][0]["text"][:7]


@pytest.mark.parametrize("stop", ["", [""], ["", "never"]])
def test_an_empty_stop_is_none(server, stop):
    assert text(server, SAMPLED | {"stop": stop}) == text(server, SAMPLED)


@pytest.mark.parametrize(
    ("samplers", "same_as"),
    [
        (OWN_ORDER, {}),
        ("edskypmxt", {}),
        (["xtc", "dry", *OWN_ORDER], {}),  # Neither is on, so their place does not matter.
        (["penalties", "temperature", "top_k", "top_p", "min_p"], {"temperature_first": True}),
        (["penalties", "top_k", "temperature", "top_p", "min_p"], {"temperature_first": True}),
        (["penalties", "top_k", "min_p", "temperature"], {"top_p": 1}),
        (["penalties", "top_k", "top_p", "min_p"], {"temperature": 1}),
    ],
)
def test_samplers_is_honoured(server, samplers, same_as):
    result = server.ok(PATH, FILTERED | {"samplers": samplers})
    assert result["content"] == text(server, FILTERED | same_as)
    assert (result["content"] == text(server, FILTERED)) == (not same_as)
    left_out = [warning.split()[0] for warning in result["nextok"]["warnings"]]
    assert left_out == [key for key in same_as if key in FILTERED]


def test_samplers_turns_a_default_off(serve):
    server = serve("--top-k", 1)
    wanted = text(server, SAMPLED | {"top_k": 0})
    assert text(server, SAMPLED | {"samplers": ["temperature"]}) == wanted != text(server, SAMPLED)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"samplers": ["min_p", "top_p", "temperature"]}, "samplers has min_p before top_p"),
        ({"samplers": ["top_p", "temperature", "min_p"]}, "samplers has temperature before min_p"),
        ({"samplers": ["temperature", "penalties"]}, "samplers has temperature before penalties"),
        ({"samplers": ["infill"]}, 'samplers has "infill"'),
        ({"samplers": OWN_ORDER, "temperature_first": True}, "samplers contradicts"),
        ({"repeat_last_n": -7}, "repeat_last_n must be"),
        ({"n_predict": 3}, "max_tokens must be 3"),
        ({"n_probs": 21}, "n_probs must be"),
        ({"logit_bias": [["b", "c"]]}, "logit_bias for token"),
        ({"logit_bias": [["b" * 200_000, 1]]}, "logit_bias has more than 128 KiB"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(server, fields, words):
    error = server.refuses(PATH, FILTERED | fields)
    assert error["message"].startswith(words)
    assert error["param"] == words.split()[0]

"""/autocomplete, and /infill with the requests that llama.vim and llama.vscode send."""

import json
import re

import pytest

FIRST_BYTE, THINK = 3, 261
INFILL_MODEL = {
    "tokenizer.ggml.add_space_prefix": False,
    "tokenizer.ggml.fim_pre_token_id": FIRST_BYTE + 1,
    "tokenizer.ggml.fim_suf_token_id": FIRST_BYTE + 2,
    "tokenizer.ggml.fim_mid_token_id": FIRST_BYTE + 3,
}
TIMINGS = [
    f"timings/{phase}_{name}"
    for phase in ("prompt", "predicted")
    for name in ("n", "ms", "per_token_ms", "per_second")
]
CHUNK = {"text": "def area(radius):\n    return pi * radius**2\n", "filename": "shapes.py"}
VIM = {
    "id_slot": 0,
    "input_prefix": "from shapes import area\n\ndef main():\n    radius = 2\n",
    "input_suffix": "\n\nmain()\n",
    "input_extra": [CHUNK | {"time": [7, 120]}],
    "prompt": "    print(area(rad",
    "n_predict": 128,
    "stop": [],
    "n_cmpl": 1,
    "n_indent": 4,
    "top_k": 40,
    "top_p": 0.9,
    "samplers": ["top_k", "top_p", "infill"],
    "stream": False,
    "cache_prompt": True,
    "t_max_prompt_ms": 500,
    "t_max_predict_ms": 250,
    "response_fields": ["content", *TIMINGS, "truncated", "tokens_cached"],
}
VIM_WARM = VIM | {"input_prefix": "", "input_suffix": "", "prompt": "", "n_predict": 0}
VIM_WARM |= {"temperature": 0.0, "samplers": [], "t_max_prompt_ms": 1, "response_fields": [""]}
VSCODE = {
    key: value
    for key, value in VIM.items()
    if key not in ("id_slot", "stop", "n_cmpl", "response_fields")
} | {"top_p": 0.99}


def only(text):
    """Settings under which a random model writes nothing but these characters."""
    return {"logit_bias": {str(FIRST_BYTE + ord(each)): 100 for each in text}}


@pytest.fixture(scope="module")
def infill_server(servers, small_model):
    with servers() as start:
        yield start("--context", 512, model=small_model(INFILL_MODEL))


def test_it_gives_the_json_of_the_command(nextok, real_model, real_server):
    text = "See you on Wednesda"
    flags = ["--candidates", 3, "--max-words", 3, "--seed", 1, "--json"]
    printed = json.loads(nextok("complete", "-m", real_model, text, *flags).stdout)
    served = real_server.ok(
        "/autocomplete", {"text": text, "candidates": 3, "max_words": 3, "seed": 1}
    )
    assert served.keys() - {"nextok"} == printed.keys()
    for key in printed.keys() - {"timings", "usage", "speculation"}:
        assert served[key] == printed[key], key
    assert served["words"][0] == {"text": "y", "confidence": served["confidence"]}
    assert served["confidence"] > 0.9


def test_neither_white_space_nor_half_a_character_is_suggested(real_server):
    text = "I am writing to let you know that the meeting on Wednesday has been moved."
    candidates = real_server.ok("/autocomplete", {"text": text, "candidates": 4})["candidates"]
    assert [bool(each["text"].strip()) for each in candidates] == [True] * 4
    for tokens in range(1, 8):
        answer = real_server.ok("/autocomplete", {"text": "今天天气很好", "max_tokens": tokens})
        assert "\ufffd" not in answer["text"]


def test_a_long_text_loses_its_start(server):
    body = {"text": "xyz " * 100_000, "max_tokens": 2}
    assert "left out" in server.ok("/autocomplete", body)["nextok"]["warnings"][0]
    error = server.refuses("/autocomplete", body | {"keep_end": False})
    assert error["code"] == "context_length_exceeded"


@pytest.mark.parametrize("route", ["/autocomplete", "/infill"])
def test_a_client_that_leaves_cancels_the_work(serve, small_model, route):
    server = serve("--context", 200_000, model=small_model({"llama.context_length": 200_000}))
    text = "xyz" * 60_000
    connection = server.send(route, {"text": text, "input_prefix": text})
    server.wait_for(sequences_running=1)
    connection.close()
    server.wait_for(**{f'requests_total{{route="{route}",status="499"}}': 1})
    assert server.metrics()["evaluated_tokens_total"] < len(text)


@pytest.mark.parametrize(
    ("route", "fields", "param"),
    [
        ("/autocomplete", {"text": 3}, "text"),
        ("/autocomplete", {"candidates": 17}, "candidates"),
        ("/autocomplete", {"min_confidence": 2}, "min_confidence"),
        ("/autocomplete", {"suffix": "b"}, "suffix"),
        ("/autocomplete", {"regex": "a"}, "regex"),
        ("/autocomplete", {"stream": True}, "stream"),
        ("/autocomplete", {"banned_strings": ["a" * 1000] * 200}, "banned_strings"),
        ("/infill", {"input_extra": [{"filename": "a"}]}, "input_extra"),
        ("/infill", {"n_predict": -3}, "n_predict"),
        ("/infill", {"lora": [{"id": 0, "scale": 0.5}]}, "lora"),
    ],
)
def test_a_refusal_names_its_field(server, route, fields, param):
    assert server.refuses(route, {"text": "a", "input_prefix": "a"} | fields)["param"] == param


def test_the_key_the_scope_and_the_servers_defaults_apply(serve):
    server = serve("--api-key", "k", "--max-tokens", 3, "--regex", "z", "--keep-end=false")
    body = {"text": "x" * 99, "input_prefix": "y" * 99, **only("q")}
    for route in ("/autocomplete", "/infill"):
        server.refuses(route, body, status=401)

    def ask(**fields):
        return server.ok("/autocomplete", body | fields, headers={"Authorization": "Bearer k"})

    assert ask()["text"] == "qqq"
    cached = [
        ask(**each)["usage"]["cached_tokens"]
        for each in ({}, {"user": "b"}, {"cache_prompt": False})
    ]
    assert cached[0] > 90
    assert cached[1:] == [0, 0]
    warnings = ask(max_tokens=4000, candidates=2, max_words=1, **only("q "))["warnings"]
    assert "max_tokens 4000 is cut to 2048: the candidates share 4096 tokens" in warnings
    assert 'the field "input_prefix" has no effect' in warnings
    assert "regex has no effect: it cannot apply to autocomplete" in warnings
    server.refuses("/autocomplete", {"text": "x" * 2000}, headers={"Authorization": "Bearer k"})


@pytest.mark.parametrize("body", [VIM, VSCODE])
def test_the_plug_ins_get_a_healed_word_from_a_model_with_no_markers(real_server, body):
    answer = real_server.ok("/infill", body)
    assert answer["content"].startswith("ius))")
    assert all(line.startswith("    ") for line in answer["content"].split("\n")[1:] if line)
    assert any("completes from the prefix" in each for each in answer["nextok"]["warnings"])
    assert real_server.log.read_text().count("completes from the prefix") == 1
    if body is VIM:
        assert answer.keys() - {"nextok"} == set(VIM["response_fields"])
    else:
        assert answer["timings"]["predicted_n"] == answer["tokens_predicted"] > 0


def test_no_tokens_warm_the_cache_for_the_snippets(infill_server, server):
    for each in (infill_server, server):
        scope = {"user": "warm"}
        assert each.ok("/infill", VIM_WARM | scope).keys() == {"nextok"}
        timings = each.ok("/infill", VSCODE | scope | {"n_predict": 1})["timings"]
        assert timings["cache_n"] >= len(CHUNK["text"]) - 5
        empty = VIM_WARM | {"input_extra": [], "response_fields": None}
        assert each.ok("/infill", empty)["content"] == ""


def test_a_keystroke_leaves_the_suffix_cached_and_is_healed(infill_server):
    body = VSCODE | {"n_predict": 1, "logit_bias": {THINK: 100}}
    infill_server.ok("/infill", body | {"prompt": "x<thi"})
    answer = infill_server.ok("/infill", body | {"prompt": "x<thin"})
    assert answer["content"] == "k>"
    assert answer["timings"]["prompt_n"] <= len("x<thin")
    assert not any("prefix" in each for each in answer["nextok"]["warnings"])


def test_input_beyond_the_context_is_cut_and_named(infill_server):
    long = "line\n" * 20_000
    fields = {
        "input_prefix": long,
        "input_suffix": "x" * 200 + "Z" + long,
        "input_extra": [{"text": long}, CHUNK],
    }
    answer = infill_server.ok("/infill", VSCODE | fields | {"n_predict": 4} | only("q"))
    assert (answer["content"], answer["truncated"]) == ("qqqq", True)
    warnings = " ".join(answer["nextok"]["warnings"])
    assert all(part in warnings for part in ("1 snippets", "of the suffix", "of the text"))
    assert len(answer["nextok"]["warnings"]) == 6, "with samplers, top_k and top_p"


def test_the_text_at_the_caret_is_the_last_to_be_cut(infill_server):
    body = {"input_suffix": "s" * 300, "n_predict": 400, **only("\n")}
    assert not infill_server.ok("/infill", body | {"input_prefix": "p", "n_predict": 1})[
        "truncated"
    ]
    body |= {"input_extra": [{"text": "e" * 240}], "stop": "\n"}
    for size in range(100, 300, 9):
        answer = infill_server.ok("/infill", body | {"input_prefix": "p" * size})
        dropped = re.search(r"first (\d+) tokens of the text", str(answer["nextok"]["warnings"]))
        assert size - (int(dropped[1]) if dropped else 0) >= 512 // 8


def test_indentation_ends_it_and_several_come_as_a_list(infill_server):
    body = {"input_prefix": "a", "n_predict": 60, "temperature": 2, "seed": 1, **only("qrs\n")}
    whole = infill_server.ok("/infill", body)["content"]
    first = whole.split("\n")[0]
    assert whole.strip() != first
    assert infill_server.ok("/infill", body | {"n_indent": 1})["content"] == first
    fresh = infill_server.ok("/infill", body | {"seed": None})
    again = infill_server.ok("/infill", body | {"seed": fresh["nextok"]["seed"]})
    assert again["content"] == fresh["content"]
    answers = infill_server.ok("/infill", body | {"n_cmpl": 3})
    assert len({answer["content"] for answer in answers}) == 3

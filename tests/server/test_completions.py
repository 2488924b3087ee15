"""/v1/completions, on a model whose ids are those of tests/runtime/tiny_model.h."""

import json
import math
import re

import pytest

PATH = "/v1/completions"
BOS, EOS, SPACE_A, B = 1, 2, 259, 260
SAMPLED = {"temperature": 1, "seed": 7, "ignore_eos": True, "max_tokens": 24}


def byte(character):
    return 3 + ord(character)


def only(token):
    return {"logit_bias": {token: 100}}


def texts(response):
    return [choice["text"] for choice in response["choices"]]


def warnings(response):
    return "\n".join(response["nextok"]["warnings"])


def test_the_text_is_that_of_the_command(nextok, small_model, server):
    response = server.complete("a b", model="any name", **SAMPLED)
    flags = ["--raw", "--temperature", 1, "--seed", 7, "--ignore-eos", "--max-tokens", 24]
    wanted = json.loads(nextok("generate", "a b", "-m", small_model(), "--json", *flags).stdout)
    assert response["choices"] == [
        {"index": 0, "text": wanted["text"], "logprobs": None, "finish_reason": "length"}
    ]
    assert response["usage"]["prompt_tokens"] == len(wanted["prompt_tokens"])
    assert response["usage"]["total_tokens"] == len(wanted["prompt_tokens"]) + 24
    assert response["nextok"]["settings"] == wanted["settings"]
    assert response["nextok"]["timings"].keys() == wanted["timings"].keys()
    assert (response["object"], response["model"]) == ("text_completion", "small.gguf")
    assert warnings(response) == ""


def test_a_fresh_seed_is_reported_and_repeats_every_choice(server):
    fields = SAMPLED | {"seed": None, "n": 2}
    first = server.complete(["a", "b"], **fields)
    seed = first["nextok"]["settings"]["seed"]["value"]
    assert texts(server.complete(["a", "b"], **fields | {"seed": seed})) == texts(first)
    assert texts(server.complete(["a", "b"], **fields)) != texts(first)


def test_the_seed_minus_one_is_a_fresh_one_even_where_the_server_has_a_seed(serve):
    server = serve("--seed", 5)

    def reply(seed):
        response = server.complete("a", **SAMPLED | {"seed": seed})
        return response["nextok"]["settings"]["seed"]["value"], texts(response)[0]

    fresh = [reply(-1), reply(-1), reply(-1.0)]
    assert len({text for _, text in fresh}) == 3
    assert reply(fresh[0][0]) == fresh[0]
    assert [reply(seed)[0] for seed in (None, -2, 2**64 - 1)] == [5, 2**64 - 2, 2**64 - 1]
    assert warnings(server.complete("a", seed=-1)) == ""


def test_settings_come_from_the_request_the_server_then_the_card(serve, small_model):
    card = {"general.sampling.top_p": 0.8, "general.sampling.top_k": 5}
    server = serve("--top-k", 9, "--min-p", 0.1, "--max-tokens", 3, model=small_model(card))
    response = server.complete("a", min_p=0.2, temperature=1, ignore_eos=True)
    settings = response["nextok"]["settings"]
    assert settings["min_p"] == {"value": 0.2, "source": "request"}
    assert settings["top_k"] == {"value": 9, "source": "server"}
    assert settings["top_p"] == {"value": pytest.approx(0.8), "source": "model"}
    assert settings["draw"]["source"] == "default"
    assert response["usage"]["completion_tokens"] == 3


@pytest.mark.parametrize("usage", [False, True])
@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"echo": True, "logprobs": 3},
        {"echo": True, "max_tokens": 0},
        {"stop": ["\ufffd\ufffd"]},
    ],
)
def test_a_stream_has_what_a_plain_response_has(server, fields, usage):
    body = {"prompt": ["a é", "b"], "n": 2, **SAMPLED, **fields}
    plain = server.ok(PATH, body)
    chunks = server.chunks(PATH, body | {"stream_options": {"include_usage": usage}})
    for wanted in plain["choices"]:
        parts = [c for chunk in chunks for c in chunk["choices"] if c["index"] == wanted["index"]]
        assert "".join(part["text"] for part in parts) == wanted["text"]
        reasons = [part["finish_reason"] for part in parts]
        assert reasons == [None] * (len(parts) - 1) + [wanted["finish_reason"]]
        for key, values in (wanted["logprobs"] or {}).items():
            assert [
                v for part in parts if part["logprobs"] for v in part["logprobs"][key]
            ] == values
    assert len({chunk["id"] for chunk in chunks}) == 1
    assert ["nextok" in chunk for chunk in chunks] == [False] * (len(chunks) - 1) + [True]
    assert (chunks[-1]["choices"] == []) == usage == ("usage" in chunks[-1])
    if usage:
        assert chunks[-1]["usage"]["total_tokens"] == plain["usage"]["total_tokens"]


def test_choices_share_a_prefill_and_prompts_a_batch(serve):
    server = serve("--parallel", 6, "--draft", "none")
    prompts = [[BOS, byte(letter), *[B] * 38] for letter in "xy"]
    response = server.complete(prompts, n=3, **SAMPLED)
    metrics = server.metrics()
    assert metrics["evaluated_tokens_total"] == 2 * 40 + 6 * 23
    assert metrics["steps_total"] <= 25
    assert [choice["index"] for choice in response["choices"]] == list(range(6))
    assert len(set(texts(response))) == 6
    assert (response["usage"]["prompt_tokens"], response["usage"]["completion_tokens"]) == (80, 144)
    again = server.complete(prompts[1], **SAMPLED)
    assert texts(again) == texts(response)[3:4]
    assert again["usage"]["prompt_tokens_details"] == {"cached_tokens": 39}


def test_logprobs_are_raw_unless_the_policy_is_asked_for(server):
    def logprobs(**fields):
        response = server.complete("a", logprobs=5, top_p=0.3, **SAMPLED | fields)
        return response["choices"][0]["logprobs"]

    raw, policy = logprobs(), logprobs(logprobs_mode="policy")
    assert raw["tokens"] == policy["tokens"]
    assert all(len(top) in (5, 6) for top in raw["top_logprobs"])
    pairs = zip(raw["token_logprobs"], policy["token_logprobs"], strict=True)
    assert all(-math.inf < before < after <= 0 for before, after in pairs)
    greedy = logprobs(logprobs_mode="policy", temperature=0)
    assert greedy["top_logprobs"][0] == {greedy["tokens"][0]: 0}


@pytest.mark.parametrize("runtime", ["native", "llamacpp"])
def test_echo_scores_token_ids_as_lm_eval_reads_them(serve, runtime):
    server = serve("--runtime", runtime)
    prompt = [SPACE_A, B, byte("\xc3"), byte("\xa9"), B]
    for _ in range(2):  # The second finds the prompt cached.
        choice = server.complete(prompt, echo=True, logprobs=1, max_tokens=1, **only(EOS))
        choice = choice["choices"][0]
        scores = choice["logprobs"]
        assert (choice["text"], choice["finish_reason"]) == ("abéb", "stop")
        assert scores["tokens"] == [" a", "b", "bytes:\\xc3", "bytes:\\xa9", "b", "</s>"]
        assert scores["text_offset"] == [0, 1, 2, 3, 3, 4]
        assert scores["token_logprobs"][0] is scores["top_logprobs"][0] is None
        for index in range(1, len(prompt)):
            picked = server.complete(prompt[:index], logprobs=1, **only(prompt[index]))
            wanted = picked["choices"][0]["logprobs"]["top_logprobs"][0]
            assert scores["top_logprobs"][index] == pytest.approx(wanted, abs=1e-3)
            assert scores["token_logprobs"][index] in scores["top_logprobs"][index].values()


def test_offsets_leave_out_what_healing_replays(real_server):
    response = real_server.complete(
        "Please let me kn", token_healing=True, logprobs=0, max_tokens=3
    )
    (choice,) = response["choices"]
    assert choice["text"].startswith("ow if ")
    assert choice["logprobs"]["text_offset"] == [0, 2, 5]


@pytest.mark.parametrize(
    ("prompt", "token", "fields", "text", "offsets"),
    [
        ([BOS], SPACE_A, {}, "a a a", [0, 1, 3]),  # The tokenizer's own space is dropped.
        ([BOS, B], byte("\xa9"), {}, "\ufffd" * 3, [0, 1, 2]),
        ([BOS, B], byte("\xc3"), {}, "\ufffd" * 3, [0, 1, 2]),
        ([BOS, B], SPACE_A, {"stop": "a a a"}, " ", [0, 1, 1]),
        ([BOS, B], SPACE_A, {"stop": "a a b"}, " a a a", [0, 2, 4]),
        ([byte("\xa9"), B], B, {"echo": True}, "\ufffdbbbb", [0, 1, 2, 3, 4]),
    ],
)
def test_offsets_index_the_text(server, prompt, token, fields, text, offsets):
    response = server.complete(prompt, logprobs=0, max_tokens=3, **only(token), **fields)
    (choice,) = response["choices"]
    assert (choice["text"], choice["logprobs"]["text_offset"]) == (text, offsets)


def test_echo_with_no_reply(server):
    choice = server.complete("a", echo=True, logprobs=0, max_tokens=0)["choices"][0]
    assert (choice["text"], choice["finish_reason"]) == ("a", "length")
    assert choice["logprobs"]["tokens"] == ["<s>", " a"]
    assert choice["logprobs"]["text_offset"] == [0, 0]
    assert choice["logprobs"]["token_logprobs"][1] < 0


def test_fill_in_markers_and_stops_that_spell_control_tokens(serve, small_model):
    markers = {"pre": 261, "suf": 262, "mid": 260}
    model = small_model({f"tokenizer.ggml.fim_{name}_token_id": t for name, t in markers.items()})
    server = serve(model=model)
    for start in ("", "<s>"):
        response = server.complete(start + "<think></s>", echo=True, logprobs=0, max_tokens=0)
        assert response["choices"][0]["logprobs"]["tokens"] == ["<s>", "<think>", "</s>"]

    fields = {"ignore_eos": True, "max_tokens": 5, **only(EOS)}
    assert server.complete("<think>", **fields)["choices"][0]["finish_reason"] == "length"
    stopped = server.complete("<think>", stop=["</s>"], **fields)
    assert (texts(stopped), stopped["choices"][0]["finish_reason"]) == ([""], "stop")
    assert stopped["usage"]["completion_tokens"] == 1

    spelled = server.complete([BOS, 261, SPACE_A, 262, byte("x"), 260], **SAMPLED)
    assert texts(server.complete("a", suffix="x", **SAMPLED)) == texts(spelled)


def test_the_length_of_a_reply(server):
    def length(**fields):
        return server.complete("a", ignore_eos=True, **fields)["usage"]["completion_tokens"]

    assert (length(), length(max_completion_tokens=3), length(min_tokens=20)) == (16, 3, 20)
    clamped = server.complete([B] * 250, max_tokens=100, ignore_eos=True)
    assert clamped["usage"]["completion_tokens"] == 6
    assert "max_tokens 100 is cut to 6" in warnings(clamped)
    assert "is cut to 6" in warnings(server.complete([B] * 250, max_tokens=100, **only(EOS)))


@pytest.mark.parametrize("stream", [False, True])
def test_a_prompt_longer_than_the_context(server, stream):
    error = server.refuses(PATH, {"prompt": [B] * 257, "stream": stream})
    assert re.search(r"\b257\b.*\b256\b", error["message"])
    assert error["code"] == "context_length_exceeded"
    huge = server.refuses(PATH, {"prompt": "b" * 15_000_000, "stream": stream})
    assert re.search(r"at least \d+ tokens.*\b256\b", huge["message"])


def test_tokenizing_stops_once_a_prompt_cannot_fit(real_server):
    context = real_server.ok("/v1/models/any")["max_model_len"]
    error = real_server.refuses(PATH, {"prompt": "word " * (15 * context)})
    assert error["code"] == "context_length_exceeded"
    assert context < int(re.search(r"at least (\d+) tokens", error["message"])[1]) < 15 * context


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("prompt", None),
        ("prompt", []),
        ("prompt", [[]]),
        ("prompt", [1, "a"]),
        ("prompt", [263]),
        ("prompt", [-1]),
        ("prompt", {"a": 1}),
        ("prompt", ["a"] * 129),
        ("n", 0),
        ("n", 129),
        ("best_of", 2),
        ("temperature", -1),
        ("top_p", "high"),
        ("logit_bias", {"9999999": 1}),
        ("stop_token_ids", [9999]),
        ("stop", ["x"] * 65),
        ("stop", "x" * 1025),
        ("logprobs", 21),
        ("logprobs", True),
        ("echo", 1),
        ("model", 5),
        ("suffix", "no fill-in tokens"),
        ("max_completion_tokens", -2),
        ("stream_options", {"include_usage": "yes"}),
        ("response_format", {"type": "yaml"}),
        ("guided_regex", "a+"),
        ("mirostat", 2),
    ],
)
def test_a_bad_field_is_named_before_any_stream(server, field, value):
    assert field in server.refuses(PATH, {"prompt": "a", "stream": True, field: value})["message"]


def test_fields_that_contradict_each_other(server):
    body = {"prompt": "a", "max_tokens": 3}
    error = server.refuses(PATH, body | {"max_completion_tokens": 4})
    assert (error["param"], error["type"]) == ("max_tokens", "invalid_request_error")
    healed = body | {"echo": True, "logprobs": 0, "token_healing": True}
    assert "token_healing" in server.refuses(PATH, healed)["message"]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("metadata", {"a": "b"}),
        ("temprature", 1),
        ("top_k", 5),
        ("n", 2),
        ("stream_options", {"include_usage": True}),
        ("logprobs_mode", "policy"),
        ("messages", []),
    ],
)
def test_a_field_with_no_effect_is_named(server, field, value):
    assert re.search(rf"\b{field}\b", warnings(server.complete("a", **{field: value})))


def test_what_is_turned_off_needs_no_warning(server):
    off = {"response_format": {"type": "text"}, "mirostat": 0, "suffix": "", "user": None}
    assert warnings(server.complete("a", best_of=1, stop=[], **off)) == ""


def test_an_error_in_mid_stream_is_an_event_and_no_finish(server):
    # min_tokens bans the end token, which is all that is left.
    body = {"prompt": "a", "min_tokens": 1, "banned_tokens": [t for t in range(263) if t != EOS]}
    message = server.refuses(PATH, body)["message"]
    (event,) = server.call(PATH, body | {"stream": True}).events
    assert event["error"]["message"] == message
    server.wait_for(requests_in_flight=0, sequences_running=0)

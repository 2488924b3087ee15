"""/v1/chat/completions. The small model is steered by its template, by bias and by tool_choice."""

import json
import re
import resource

import pytest

from support.templates import HERMES as TEMPLATE

PATH = "/v1/chat/completions"
B = 260
HELLO = {"messages": [{"role": "user", "content": "a"}]}
SAMPLED = HELLO | {"temperature": 1, "seed": 7, "ignore_eos": True, "max_tokens": 24}
TOOL = {"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}
FORCED = HELLO | {
    "tools": [TOOL],
    "tool_choice": {"type": "function", "function": {"name": "f"}},
    "reasoning_effort": "none",
    "logit_bias": {3 + ord("}"): 100},
}


def joined(chunks, index):
    """A choice as a client builds it from a stream."""
    message, logprobs, reasons = {}, {}, []
    for choice in (c for chunk in chunks for c in chunk["choices"] if c["index"] == index):
        reasons.append(choice["finish_reason"])
        for key, tokens in (choice["logprobs"] or {}).items():
            logprobs[key] = tokens if tokens is None else logprobs.get(key, []) + tokens
        for key, value in choice["delta"].items():
            if key != "tool_calls":
                message[key] = message.get(key, "") + value
        for call in choice["delta"].get("tool_calls", []):
            calls = message.setdefault("tool_calls", [])
            position = call.pop("index")
            if "id" in call:
                assert position == len(calls)
                calls.append(call)
            else:
                calls[position]["function"]["arguments"] += call["function"]["arguments"]
    assert not any(reasons[:-1])
    if "tool_calls" in message:
        message["content"] = message["content"] or None
    return {
        "index": index,
        "message": message | {"refusal": None},
        "logprobs": logprobs or None,
        "finish_reason": reasons[-1],
    }


def both_ways(server, body):
    """The plain response, after checking that the stream has the same choices."""
    plain, chunks = server.ok(PATH, body), server.chunks(PATH, body)
    assert plain["choices"] == [joined(chunks, index) for index in range(body.get("n", 1))]
    assert (plain["object"], chunks[0]["object"]) == ("chat.completion", "chat.completion.chunk")
    assert chunks[0]["choices"][0]["delta"]["role"] == "assistant"
    assert chunks[-1]["nextok"]["warnings"] == plain["nextok"]["warnings"]
    return plain


@pytest.mark.parametrize(
    "fields",
    [
        {"n": 3, "reasoning_effort": "none"},
        {"reasoning_budget": 5, "logprobs": True, "top_logprobs": 5, "top_p": 0.3},
        {"logprobs": True, "reveal_reasoning": True},
        {"max_tokens": 0},
    ],
)
def test_a_stream_has_what_a_plain_response_has(chatty, fields):
    response = both_ways(chatty, SAMPLED | fields)
    assert response["nextok"]["warnings"] == []
    assert response["nextok"]["settings"]["top_p"]["source"] == (
        "request" if "top_p" in fields else "model"
    )


def test_reasoning_is_apart_from_the_content_and_its_logprobs(chatty):
    body = HELLO | {"logit_bias": {B: 100}, "reasoning_budget": 3, "max_tokens": 20}
    choice = both_ways(chatty, body | {"logprobs": True, "top_logprobs": 2})["choices"][0]
    assert choice["message"]["reasoning_content"] == "bbb"
    assert re.fullmatch("b+", choice["message"]["content"])
    assert choice["logprobs"].keys() == {"content", "refusal"}
    tokens = choice["logprobs"]["content"]
    assert (
        bytes(b for token in tokens for b in token["bytes"]).decode()
        == choice["message"]["content"]
    )
    assert all(len(token["top_logprobs"]) == 2 for token in tokens)


def test_logprob_bytes_are_the_real_bytes(chatty):
    body = HELLO | {"logit_bias": {3 + 0xE2: 100}, "reasoning_effort": "none", "max_tokens": 1}
    choice = both_ways(chatty, body | {"logprobs": True})["choices"][0]
    assert choice["message"]["content"] == "\ufffd"
    (token,) = choice["logprobs"]["content"]
    assert (token["token"], token["bytes"], token["top_logprobs"]) == ("bytes:\\xe2", [0xE2], [])


def test_a_tool_call_whole_and_cut_short(chatty):
    body = FORCED | {"seed": 1}
    whole = both_ways(chatty, body)
    choice = whole["choices"][0]
    assert (choice["finish_reason"], choice["message"]["content"]) == ("tool_calls", None)
    (call,) = choice["message"]["tool_calls"]
    assert (call["type"], call["function"]["name"]) == ("function", "f")
    assert json.loads(call["function"]["arguments"]) == {}

    short = whole["usage"]["completion_tokens"] - len("}}\n</tool_call>")
    cut = both_ways(chatty, body | {"max_tokens": short})
    assert cut["choices"][0]["finish_reason"] == "length"
    assert cut["nextok"]["warnings"] != []
    for call in cut["choices"][0]["message"].get("tool_calls", []):
        with pytest.raises(json.JSONDecodeError):
            json.loads(call["function"]["arguments"])


def test_the_logprobs_of_a_call_and_of_reasoning_are_not_those_of_content(chatty):
    body = FORCED | {"reasoning_effort": None, "reasoning_budget": 3, "logprobs": True, "seed": 1}
    response = both_ways(chatty, body)
    logprobs = response["choices"][0]["logprobs"]
    assert logprobs["content"] == []
    text = bytes(b for token in logprobs["tool_calls"] for b in token["bytes"]).decode()
    assert text.strip() == '<tool_call>\n{"name": "f", "arguments": {}}\n</tool_call>'
    assert response["usage"]["completion_tokens_details"]["reasoning_tokens"] >= 4


def test_half_a_surrogate_pair_is_a_replacement_character(chatty):
    def reply(text):
        return chatty.ok(PATH, SAMPLED | {"messages": [{"role": "user", "content": text}]})[
            "choices"
        ]

    assert reply("a\ud83d") == reply("a\ufffd") != reply("a")


def test_a_stated_format_is_logged_and_followed(nextok, small_model, serve, tmp_path):
    stated = tmp_path / "format.json"
    calls = {"head": "@{name}", "arguments": "python", "tail": ";"}
    stated.write_text(json.dumps({"calls": calls}, indent=2), encoding="utf-8-sig", newline="\r\n")
    model = small_model({"tokenizer.chat_template": TEMPLATE})
    server = serve("--reply-format", stated, model=model)
    assert 'reply format: stated. A call: @f(k="v");' in server.log.read_text()
    response = server.ok(PATH, FORCED | {"logit_bias": {3 + ord(")"): 100, 3 + ord("@"): 50}})
    assert response["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] == "{}"
    assert response["usage"]["completion_tokens"] == len("@f();")

    for given, cause in [({"head": "@"}, "{name}"), (calls | {"tail": "</s>"}, "ends a reply")]:
        stated.write_text(json.dumps({"calls": given}))
        assert cause in nextok.refuses("serve", "-m", model, "--port", 0, "--reply-format", stated)


def test_a_conversation_goes_on_after_a_call_that_was_cut_short(chatty):
    body = FORCED | {"logit_bias": {B: 100, 3 + ord('"'): 50}, "max_tokens": 70, "seed": 1}
    choice = both_ways(chatty, body)["choices"][0]
    assert (choice["finish_reason"], len(choice["message"]["tool_calls"])) == ("length", 1)

    def go_on(message):
        return chatty.ok(PATH, {"messages": [message, *HELLO["messages"]], "max_tokens": 1})

    sent_back, text_only = go_on(choice["message"]), go_on(choice["message"] | {"tool_calls": []})
    assert "messages[0].tool_calls[0]" in sent_back["nextok"]["warnings"][0]
    assert sent_back["usage"]["prompt_tokens"] == text_only["usage"]["prompt_tokens"]


def test_settings_that_forbid_a_call_are_named(chatty):
    for choice in ("auto", "required"):
        body = FORCED | {"tool_choice": choice, "single_line": True, "stream": True}
        assert chatty.refuses(PATH, body)["param"] == "single_line"
    chatty.ok(PATH, FORCED | {"tool_choice": "none", "single_line": True, "max_tokens": 2})
    assert "min_tokens" in chatty.refuses(PATH, FORCED | {"min_tokens": 200})["message"]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("messages", None),
        ("messages", []),
        ("messages", [{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]),
        ("logprobs", 3),
        ("top_logprobs", 3),
        ("tool_choice", "required"),
        ("reasoning_effort", "some"),
        ("functions", [TOOL["function"]]),
        ("modalities", ["text", "audio"]),
        ("audio", {"voice": "any"}),
        ("web_search_options", {}),
    ],
)
def test_a_bad_field_is_named_before_any_stream(chatty, field, value):
    assert field in chatty.refuses(PATH, HELLO | {"stream": True, field: value})["message"]


def test_every_field_of_the_official_client_is_read_or_named(chatty):
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

    scopes = {"user", "safety_identifier"}  # Any value of these narrows the cache's scope.
    for field in CompletionCreateParamsStreaming.__annotations__.keys() - scopes:
        response = chatty.call(PATH, HELLO | {"max_tokens": 1, field: [[0.5]]})
        said = response.json["nextok"]["warnings"] if response.status == 200 else response.text
        assert response.status in (200, 400)
        assert field in str(said)


@pytest.mark.parametrize("size", [600, 15_000_000])
def test_a_conversation_longer_than_the_context(chatty, size):
    body = {"messages": [{"role": "user", "content": "b" * size}], "stream": True}
    assert chatty.refuses(PATH, body)["code"] == "context_length_exceeded"


def test_only_text_that_the_template_shows_counts(chatty):
    past = {"role": "assistant", "content": "b", "reasoning_content": "b" * 400_000}
    messages = [*HELLO["messages"], past, *HELLO["messages"]]
    usage = chatty.ok(PATH, {"messages": messages, "max_tokens": 1})["usage"]
    assert usage["prompt_tokens"] < 512


def test_recursion_ends_within_the_stack_of_a_thread_on_macos(small_model, serve):
    call = "dict(a=" * 20 + "f()" + ")" * 20  # Arguments have the largest frames.
    source = "{% macro f() %}{{ " + call + " }}{% endmacro %}{{ f() }}"
    model = small_model({"tokenizer.chat_template": source})
    limits = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (512 << 10, limits[1]))
    try:
        server = serve(model=model)
    finally:
        resource.setrlimit(resource.RLIMIT_STACK, limits)
    assert "recursion exceeds" in server.refuses(PATH, HELLO)["message"]


def test_a_model_with_no_template_serves_the_rest(server):
    assert "template" in server.refuses(PATH, HELLO)["message"]
    assert "chat requests will be refused" in server.log.read_text()


def test_the_template_flags(nextok, small_model, serve, tmp_path):
    template = tmp_path / "template.jinja"
    template.write_text(TEMPLATE)
    kwargs = ["--chat-template-kwargs", '{"greeting": "xxx"}']
    server = serve("--chat-template", template, *kwargs, "--reasoning-budget", 2)

    def ask(**fields):
        response = server.ok(PATH, HELLO | {"logit_bias": {B: 100}, "max_tokens": 20} | fields)
        message = response["choices"][0]["message"]
        return response["usage"]["prompt_tokens"], message["reasoning_content"]

    size, reasoning = ask()
    assert reasoning == "bb"
    assert ask(chat_template_kwargs={"greeting": "x"}, reasoning_budget=1) == (size - 2, "b")
    assert ask(chat_template_kwargs={"enable_thinking": True})[0] == size

    command = ["serve", "-m", small_model(), "--port", 0, "--chat-template", template]
    assert "reasoning_effort" in nextok.refuses(*command, "--reasoning-effort", "some")
    template.write_text("{% if %}")
    assert "template" in nextok.refuses(*command)


def test_a_request_overrides_the_server_s_reasoning(small_model, serve):
    model = small_model({"tokenizer.chat_template": "{{ reasoning_effort }}" + TEMPLATE})

    def reasoning(server, **fields):
        response = server.ok(PATH, HELLO | {"logit_bias": {B: 100}, "max_tokens": 12} | fields)
        assert response["nextok"]["warnings"] == []
        return response["choices"][0]["message"].get("reasoning_content")

    off = serve("--reasoning-effort", "none", model=model)
    thinks = {"chat_template_kwargs": {"enable_thinking": True}}
    assert reasoning(off) is None
    assert reasoning(off, chat_template_kwargs={"enable_thinking": False}) is None
    assert reasoning(off, **thinks) == reasoning(off, reasoning_effort="low") == "b" * 12
    assert reasoning(off, reasoning_budget=1) == "b"
    contradiction = HELLO | thinks | {"reasoning_effort": "none"}
    assert "contradicts" in off.refuses(PATH, contradiction)["message"]

    brief = serve("--reasoning-effort", "low", "--reasoning-budget", 2, model=model)
    assert reasoning(brief, chat_template_kwargs={"reasoning_effort": "high"}) == "bb"
    assert reasoning(brief, reasoning_effort="none") is None


def test_the_state_of_a_conversation(serve, small_model, tmp_path):
    model = small_model({"tokenizer.chat_template": TEMPLATE})
    first, second = (serve("--state-dir", tmp_path, model=model) for _ in range(2))
    tokens = first.ok("/state/save", HELLO | {"name": "a"})["tokens"]
    second.ok("/state/restore", {"name": "a"})
    assert second.ok(PATH, SAMPLED)["usage"]["prompt_tokens_details"]["cached_tokens"] == tokens - 1
    first.refuses("/state/save", HELLO | {"name": "a", "prompt": "a"})

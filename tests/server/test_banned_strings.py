"""banned_strings, max_words and stop_at_sentence_end on the real model."""

import json

QUESTION = [{"role": "user", "content": "What is the capital of France? Tell me about it."}]


def answer(server, **fields):
    body = {"messages": QUESTION, "max_tokens": 40, **fields}
    whole = server.ok("/v1/chat/completions", body)["choices"][0]["message"]["content"]
    chunks = server.chunks("/v1/chat/completions", body)
    assert whole == "".join(each["choices"][0]["delta"].get("content") or "" for each in chunks)
    return whole


def test_a_phrase_stays_out_and_the_text_before_it_stays(real_server):
    free = answer(real_server)
    assert "is Paris" in free
    banned = answer(real_server, banned_strings=["is Paris"])
    assert "is Paris" not in banned
    assert banned.startswith(free[: free.index(" is Paris")])
    assert answer(real_server, bad_words=["is Paris"]) == banned


def test_the_command_takes_several_with_and_without_drafts(nextok, real_model):
    flags = ["-m", real_model, "--max-tokens", 40, "--temperature", 0.7, "--seed", 3]
    flags += ["--banned-strings", "Paris", "--banned-strings", "the, a"]
    texts = [
        nextok("generate", QUESTION[0]["content"], *flags, "--draft", each).stdout
        for each in ("none", "lookup")
    ]
    assert texts[0] == texts[1]
    assert "France" in texts[0]
    assert "Paris" not in texts[0]


def test_under_a_schema_it_holds_or_is_a_clear_error(real_server):
    schema = {"type": "object", "properties": {"city": {"enum": ["Paris", "Lyon"]}}}
    schema |= {"required": ["city"]}
    assert json.loads(answer(real_server, json_schema=schema)) == {"city": "Paris"}
    assert json.loads(answer(real_server, json_schema=schema, bad_words="Paris")) == {
        "city": "Lyon"
    }
    body = {"messages": QUESTION, "choices": ["Paris", "Lyon"], "banned_strings": ["Par", "Lyon"]}
    error = real_server.refuses("/v1/chat/completions", body)
    assert error["param"] == "banned_strings"
    assert "leaves no token" in error["message"]


def test_a_call_keeps_its_markup_and_names_and_avoids_the_phrase_in_a_value(real_server):
    schema = {"properties": {"city": {"type": "string", "maxLength": 20}}, "required": ["city"]}
    tool = {"type": "function", "function": {"name": "get_weather", "parameters": schema}}
    body = {"messages": [{"role": "user", "content": "Weather in Paris?"}], "tools": [tool]}
    body |= {"tool_choice": "required", "parallel_tool_calls": False}

    def call(**fields):
        reply = real_server.ok("/v1/chat/completions", body | fields)
        [made] = reply["choices"][0]["message"]["tool_calls"]
        assert made["function"]["name"] == "get_weather"
        return json.loads(made["function"]["arguments"])["city"], reply["nextok"]["warnings"]

    assert "Paris" in call()[0]
    city, warnings = call(banned_strings=["name", "weather", "city", "Paris"])
    assert "Paris" not in city
    assert "banned_strings is not applied where a tool call cannot do without 'weather'" in warnings


def test_a_reply_ends_after_its_words_or_its_sentence(real_server):
    free = answer(real_server)
    assert answer(real_server, max_words=3) == " ".join(free.split()[:3])
    assert answer(real_server, stop_at_sentence_end=True) == free[: free.index(". ") + 1]
    body = {"messages": QUESTION, "json_schema": {"enum": ["a. b c"]}, "max_words": 1}
    reply = real_server.ok("/v1/chat/completions", body)
    assert reply["choices"][0]["message"]["content"] == '"a. b c"'
    assert "max_words has no effect" in reply["nextok"]["warnings"][0]

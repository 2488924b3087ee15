"""Request and chat options, as fields of a request and as the server's defaults."""

import json

CHAT = "/v1/chat/completions"
LONG = [260] * 150 + [259] * 150


def test_keep_end_and_keep_start_cut_a_long_prompt_as_the_command_does(server, nextok, small_model):
    text = "b" * 150 + " a" * 150
    fields = {"keep_end": True, "max_tokens": 6, "ignore_eos": True, "logprobs": 0}
    assert server.refuses("/v1/completions", {"prompt": text})["code"] == "context_length_exceeded"
    plain, spared = (server.complete(text, **fields, keep_start=n) for n in (0, 100))
    assert "left out" in plain["nextok"]["warnings"][0]
    assert plain["nextok"]["logprobs"] != spared["nextok"]["logprobs"]

    flags = ["--raw", "--json", "--context=256", "--max-tokens=6", "--ignore-eos", "--logprobs=0"]
    result = nextok("generate", "-m", small_model(), text, *flags, "--keep-end", "--keep-start=100")
    assert json.loads(result.stdout)["logprobs"]["raw"] == spared["nextok"]["logprobs"][0]["raw"]


def test_a_refusal_has_its_field_as_param(server):
    for fields in ({"keep_start": 2}, {"keep_end": 1}, {"cache_scope": 5}, {"stop": [1]}):
        error = server.refuses("/v1/completions", {"prompt": "a"} | fields)
        assert [error["param"]] == list(fields)
    scored = {"prompt": LONG, "keep_end": True, "echo": True, "logprobs": 0}
    assert "keep_end" in server.refuses("/v1/completions", scored)["message"]


def test_flags_are_defaults_that_a_request_overrides(serve, small_model, tmp_path):
    template = "{% for m in messages %}{{ m.content }}{% endfor %}"
    (tmp_path / "grammar").write_text('root ::= "yes"')
    flags = ["--system", "bbbb", "--grammar", tmp_path / "grammar", "--banned-tokens=261,63"]
    server = serve(*flags, model=small_model({"tokenizer.chat_template": template}))
    user = {"role": "user", "content": "b"}

    def ask(*messages, **fields):
        response = server.ok(CHAT, {"messages": messages} | fields)
        return response["choices"][0]["message"]["content"], response["usage"]["prompt_tokens"]

    answer, tokens = ask(user)
    assert answer == ask(user, grammar="")[0] == "yes"
    assert ask({"role": "system", "content": "b"}, user) == ("yes", tokens - 3)
    assert ask(user, system="bb", json_schema={"const": 7}, show_schema=False) == ("7", tokens - 2)


def test_a_default_never_fails_a_request_that_is_valid_without_it(serve, tmp_path):
    (tmp_path / "template").write_text(
        "{% if messages[0].role != 'system' %}{{ raise_exception('no system') }}{% endif %}a"
    )
    flags = ["--keep-end", "--keep-start=4", "--max-tokens=2000", "--context=4000"]
    server = serve(*flags, "--chat-template", tmp_path / "template", "--state-dir", tmp_path)
    assert "is cut" not in server.log.read_text()
    server.complete("a", max_tokens=1, keep_end=False)
    scored = server.complete("a a", max_tokens=0, echo=True, logprobs=0)
    assert scored["choices"][0]["text"] == "a a"
    saved = server.ok("/state/save", {"name": "s", "prompt": LONG, "grammar": 'root ::= "a"'})
    assert (saved["tokens"], saved["nextok"]["warnings"]) == (
        len(LONG),
        ['the field "grammar" has no effect'],
    )

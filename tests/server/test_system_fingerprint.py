import json

BODY = {"prompt": "a", "max_tokens": 3}
TEMPLATE = {"tokenizer.chat_template": "{% for m in messages %}{{ m.content }}{% endfor %}"}


def test_every_response_and_chunk_has_the_commands_fingerprint(serve, small_model, nextok):
    model = small_model(TEMPLATE)
    server = serve(model=model)
    chat = {"messages": [{"role": "user", "content": "a"}], "max_tokens": 3}
    bodies = []
    for path, body in [("/v1/completions", BODY), ("/v1/chat/completions", chat)]:
        bodies += [server.ok(path, body), *server.chunks(path, body)]
    for command in ("generate", "complete"):
        result = nextok(command, "-m", model, "a", "--max-tokens", 3, "--json")
        bodies.append(json.loads(result.stdout))
    [fingerprint] = {body["system_fingerprint"] for body in bodies}
    assert fingerprint.startswith("fp_")


def test_only_flags_that_change_a_text_change_it(serve, runtimes):
    def of(*flags, env=None):
        return serve(*flags, env=env).ok("/v1/completions", BODY)["system_fingerprint"]

    usual = of()
    assert of("--parallel", 2, "--alias", "other", env={"NEXTOK_SIMD": "scalar"}) == usual
    assert len({usual, of("--kv", "f32"), of("--top-k", 3), of("--top-k", 4)}) == 4
    if "llamacpp" in runtimes:
        assert of("--runtime", "llamacpp") is None

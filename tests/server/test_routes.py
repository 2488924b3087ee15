"""The routes that generate nothing, and `nextok serve` itself."""

import re

import pytest

LONG = "a b c " * 10


def test_health_and_models(server):
    assert server.ok("/health") == {"status": "ok"}
    (model,) = server.ok("/v1/models")["data"]
    assert (model["id"], model["object"], model["max_model_len"]) == ("small.gguf", "model", 256)
    assert server.ok("/v1/models/any/name") == model
    assert "/v2" in server.refuses("/v2", {}, 404)["message"]
    assert server.call("/v1/completions").headers["Allow"] == "POST"
    server.refuses("/health", {}, 405)


def test_a_text_of_many_markers_has_their_tokens_or_none(server):
    def tokens(text, **fields):
        return server.ok("/tokenize", {"content": text, **fields})["tokens"]

    part = "<think>ab</s></s> a <s><<think>\né</s"
    assert tokens(part * 20_000) == tokens(part) * 20_000
    markers = {1, 2, 261}
    assert markers <= set(tokens(part))
    assert not markers.intersection(tokens(part * 20_000, parse_special=False))


def test_the_tokenizer(server):
    def tokens(**body):
        return server.ok("/tokenize", body)["tokens"]

    assert tokens(content="ab") == tokens(prompt="ab", add_special_tokens=False) == [259, 260]
    assert tokens(prompt="ab") == tokens(content="ab", add_special=True) == [1, 259, 260]
    assert tokens(content="</s>") == [2]
    assert 2 not in tokens(content="</s>", parse_special=False)
    assert tokens(content="aé", with_pieces=True)[:2] == [
        {"id": 259, "piece": " a"},
        {"id": 3 + 0xC3, "piece": [0xC3]},
    ]
    text = server.ok("/detokenize", {"tokens": tokens(content="aé</s>")})
    assert text["content"] == text["prompt"] == "aé</s>"
    assert "263" in server.refuses("/detokenize", {"tokens": [263]})["message"]
    assert "content" in server.refuses("/tokenize", {})["message"]
    server.refuses("/tokenize", {"content": "a" * (2**20 + 1)}, 413)
    assert "colour" in server.ok("/tokenize", {"content": "", "colour": 1})["nextok"]["warnings"][0]
    info = server.ok("/tokenizer_info")
    assert (info["bos_token"], info["eos_token"], info["pad_token"]) == ("<s>", "</s>", None)


def test_metrics_are_prometheus_text(serve):
    server = serve()
    server.complete("a", max_tokens=5, ignore_eos=True)
    server.refuses('/no"route', status=404)
    text = server.call("/metrics").text
    sample = r'nextok_\w+(\{\w+="[^"]*"(,\w+="[^"]*")*\})? [\d.e+-]+'
    comment = r"# (HELP nextok_\w+ .+|TYPE nextok_\w+ (counter|gauge|histogram))"
    assert re.fullmatch(f"(({sample}|{comment})\n)+", text)
    metrics = server.metrics()
    assert metrics["generated_tokens_total"] == 5
    assert metrics['requests_total{route="/v1/completions",status="200"}'] == 1
    assert metrics['requests_total{route="other",status="404"}'] == 1
    assert metrics['first_token_seconds_bucket{le="+Inf"}'] == metrics["reply_seconds_count"] == 1


def test_a_state_saved_by_one_server_loads_in_another(serve, tmp_path):
    folder = tmp_path / "states"
    first, second = serve("--state-dir", folder), serve("--state-dir", folder)
    saved = first.ok("/state/save", {"name": "v1.0", "prompt": LONG})
    assert saved["bytes"] == (folder / "v1.0.state").stat().st_size
    assert second.ok("/state/restore", {"name": "v1.0"})["tokens"] == saved["tokens"]
    fields = {"temperature": 1, "seed": 1, "ignore_eos": True}
    restored = second.complete(LONG + "b", **fields)
    assert restored["usage"]["prompt_tokens_details"]["cached_tokens"] == saved["tokens"]
    assert restored["choices"] == serve().complete(LONG + "b", **fields)["choices"]

    (folder / "cut.state").write_bytes((folder / "v1.0.state").read_bytes()[:-1])
    message = second.refuses("/state/restore", {"name": "cut"})["message"]
    assert "cannot restore cut" in message
    assert str(folder) not in message
    second.ok("/state/delete", {"name": "v1.0"})
    assert first.refuses("/state/restore", {"name": "v1.0"}, 404)["code"] == "state_not_found"


def test_a_state_has_a_plain_name(serve, server, tmp_path):
    assert "--state-dir" in server.refuses("/state/save", {"name": "a"}, 404)["message"]
    keeper = serve("--state-dir", tmp_path / "states")
    for name in (None, "", "..", "../a", "a/b", str(tmp_path / "a"), "a\\b", "a\0", ".a", "a" * 65):
        for route in ("save", "restore", "delete"):
            error = keeper.refuses(f"/state/{route}", {"name": name, "prompt": "a"})
            assert error["message"].startswith("name must be")
    assert [path.name for path in tmp_path.rglob("*")] == ["states"]


def test_a_port_in_use(nextok, small_model, server):
    error = nextok.refuses("serve", "-m", small_model(), "--port", server.port)
    assert f"127.0.0.1:{server.port}: Address already in use" in error


@pytest.mark.parametrize(
    ("flag", "value", "word"),
    [
        ("--port", 65536, "--port"),
        ("--top-p", 2, "top_p"),
        ("--logit-bias", "9999=1", "9999"),
        ("--stop-token-ids", "9999", "9999"),
        ("--api-key", "", "API key"),
        ("--allowed-host", "name:80", "name:80"),
        ("--allow-origin", "http://name/", "http://name/"),
        ("--state-dir", __file__, "states"),
    ],
)
def test_bad_flags(nextok, small_model, flag, value, word):
    port = [] if flag == "--port" else ["--port", 0]
    assert word in nextok.refuses("serve", "-m", small_model(), *port, flag, value)


def test_prompts_are_not_logged(serve):
    server = serve("--log-requests")
    server.complete("private")
    server.refuses("/v1/completions", {"prompt": {"private": 1}})
    log = server.log.read_text()
    assert re.search(r"/v1/completions 200 .*\n/v1/completions 400 ", log)
    assert "private" not in log

"""The server's default context, and the one budget for its caches."""

import pytest

PATH = "/v1/completions"


def cached(server, prompt):
    return server.complete(prompt, max_tokens=1)["usage"]["prompt_tokens_details"]["cached_tokens"]


@pytest.fixture(scope="module")
def long_model(small_model):
    return small_model({"llama.context_length": 32768})


@pytest.mark.parametrize(("runtime", "context"), [("native", 32768), ("llamacpp", 4096)])
def test_the_default_context(serve, long_model, runtime, context):
    server = serve("--runtime", runtime, model=long_model)
    assert server.ok("/v1/models")["data"][0]["max_model_len"] == context


def test_side_requests_leave_a_long_prompt_cached(serve, long_model):
    server = serve(model=long_model)
    assert cached(server, [260] * 5000) == 0
    for token in range(10, 40):
        cached(server, [token] * 20)
    assert cached(server, [260] * 5001) == 5000


def test_what_does_not_fit_names_the_flag(serve, long_model, tmp_path):
    roomy = serve("--state-dir", tmp_path, model=long_model)
    roomy.ok("/state/save", {"name": "long", "prompt": [260] * 640})
    page = int(roomy.metrics()["cache_bytes"]) // 10

    server = serve(
        "--cache-memory", f"{page * 4 / 1024}K", "--state-dir", tmp_path, model=long_model
    )
    assert "--cache-memory holds 256 tokens" in server.log.read_text()
    error = server.refuses(PATH, {"prompt": [260] * 256, "stream": True})
    assert "--cache-memory" in error["message"]
    assert error["code"] == "context_length_exceeded"
    assert "--cache-memory" in server.refuses("/state/restore", {"name": "long"})["message"]
    cut = server.complete([260] * 200, max_tokens=-1, ignore_eos=True, n=3, temperature=1)
    assert cut["usage"]["completion_tokens"] == 3 * 56
    assert "--cache-memory" in cut["nextok"]["warnings"][0]
    assert server.metrics()["cache_bytes"] <= page * 4


@pytest.mark.parametrize("size", ["", "0", "-1G", "4 gigs", "512", "1e9"])
def test_a_bad_size(nextok, small_model, size):
    command = ("serve", "-m", small_model(), "--port", 0, f"--cache-memory={size}")
    assert "--cache-memory" in nextok.refuses(*command)

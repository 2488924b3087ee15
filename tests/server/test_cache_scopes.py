"""What one caller can learn of another's prompts and states, and who may call at all."""

import hashlib
import http.client
import json
from contextlib import closing

import pytest

from support.served import Response

PATH = "/v1/completions"
SECRET = "The code of the safe is 4711. " * 5


def bearer(key):
    return {"Authorization": f"Bearer {key}"} if key else {}


def cached(server, key=None, address="127.0.0.1", **fields):
    source = (address, 0)
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, None, source)) as connection:
        body = json.dumps({"prompt": SECRET, "max_tokens": 1, **fields})
        connection.request("POST", PATH, body, bearer(key))
        answer = Response.read(connection.getresponse()).json
    assert answer["nextok"]["warnings"] == []
    return answer["usage"]["prompt_tokens_details"]["cached_tokens"]


@pytest.mark.parametrize("runtime", ["native", "llamacpp"])
@pytest.mark.parametrize("field", ["cache_salt", "user", "safety_identifier"])
def test_a_field_narrows_the_scope(serve, field, runtime):
    server = serve("--runtime", runtime)
    assert [cached(server, **{field: "a"}), cached(server, **{field: "b"})] == [0, 0]
    assert cached(server) == 0
    assert cached(server, **{field: "a"}) > 100
    assert cached(server, **{field: 7}) == 0


def test_with_no_key_the_address_is_the_scope(serve):
    server = serve()
    assert [cached(server), cached(server, address="127.0.0.2")] == [0, 0]
    assert cached(server) > 100


@pytest.mark.parametrize("by_flag", [True, False])
def test_each_key_is_a_scope_from_any_address(serve, by_flag):
    flags = ("--api-key", "one", "--api-key", "two")
    server = serve(*flags) if by_flag else serve(env={"NEXTOK_API_KEY": "one two"})
    assert [cached(server, "one", user="a"), cached(server, "two", user="a")] == [0, 0]
    assert cached(server, "one", "127.0.0.2", user="a") > 100
    server.refuses(PATH, {"prompt": "a"}, 401, headers=bearer("three"))


def test_cache_prompt_false(serve):
    server = serve()
    assert cached(server, cache_prompt=False) == 0
    assert server.metrics()["cache_bytes"] == 0
    assert [cached(server), cached(server, cache_prompt=False)] == [0, 0]


def test_a_state_belongs_to_its_key_in_any_order_of_keys(serve, tmp_path):
    name = {"name": "safe"}
    first = serve("--state-dir", tmp_path, "--api-key", "one")
    first.ok("/state/save", name | {"prompt": SECRET}, headers=bearer("one"))
    assert (tmp_path / hashlib.sha256(b"one").hexdigest()[:32] / "safe.state").exists()

    server = serve("--state-dir", tmp_path, "--api-key", "two", "--api-key", "one")
    for route in ("/state/restore", "/state/delete"):
        server.refuses(route, name, 404, headers=bearer("two"))
    server.ok("/state/save", name | {"prompt": "mine"}, headers=bearer("two"))
    server.ok("/state/restore", name | {"user": "a"}, headers=bearer("one"))
    assert [cached(server, "two", user="a"), cached(server, "one")] == [0, 0]
    assert cached(server, "one", user="a") > 100
    serve("--state-dir", tmp_path).refuses("/state/restore", name, 404)


def test_a_state_in_the_top_folder_serves_an_only_key(serve, tmp_path):
    name = {"name": "old"}
    serve("--state-dir", tmp_path).ok("/state/save", name | {"prompt": SECRET})
    several = serve("--state-dir", tmp_path, "--api-key", "one", "--api-key", "two")
    several.refuses("/state/restore", name, 404, headers=bearer("one"))
    assert "belong to no key" in several.log.read_text()

    server = serve("--state-dir", tmp_path, "--api-key", "one")
    server.ok("/state/restore", name, headers=bearer("one"))
    assert cached(server, "one") > 100
    server.ok("/state/save", name | {"prompt": "new"}, headers=bearer("one"))
    server.ok("/state/delete", name, headers=bearer("one"))
    assert not list(tmp_path.rglob("*.state"))


def test_an_open_address_needs_a_key_or_no_auth(nextok, tmp_path):
    command = ("serve", "-m", tmp_path / "absent.gguf", "--port", 0)
    error = nextok.refuses(*command, "--host", "0.0.0.0")
    assert "--api-key" in error
    assert "--no-auth" in error
    # These get as far as the model, and so never listen.
    for consent in (["--no-auth"], ["--api-key", "k"]):
        assert "absent.gguf" in nextok.refuses(*command, "--host", "0.0.0.0", *consent)
    assert "--no-auth" in nextok.refuses(*command, "--no-auth", "--api-key", "k")

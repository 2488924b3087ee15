"""Tokens, redirects, proxies, certificates, and what the hub may answer."""

import subprocess

import pytest
from mock_hub import NAME, REPO, gguf, serving


def tokens(server):
    return {seen.headers["Authorization"] for seen in server.seen}


def answer_all(status, body=b"", headers=None):
    return lambda request, _: request.reply(status, body, headers) or True


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    (folder / "trusted").mkdir()
    make = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        " -subj /CN=mock -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out trusted/ca.pem"
    )
    for command in (make, "openssl rehash trusted"):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "trusted/ca.pem", folder / "key.pem"


@pytest.fixture
def secure(certificate, pull):
    with serving(certificate) as server:
        pull.env["HF_ENDPOINT"] = server.url
        yield server


@pytest.mark.parametrize(
    ("env", "sent"),
    [
        ({}, "Bearer stored"),
        ({"HF_TOKEN": "given\n"}, "Bearer given"),
        ({"HF_TOKEN_PATH": "~/elsewhere"}, "Bearer moved"),
        ({"HF_HOME": "~/empty"}, None),
        ({"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, None),
    ],
)
def test_where_the_token_comes_from(hub, pull, env, sent):
    pull.cache.mkdir(parents=True)
    (pull.cache.parent / "token").write_text("stored\n")
    (pull.home / "elsewhere").write_text("moved")
    pull(NAME, **env)
    assert tokens(hub) == {sent}


def test_the_token_does_not_follow_a_redirect_to_another_origin(hub, other, pull):
    hub.storage = other
    other.faults = [lambda request, data: request.reply(200, data, cut=1000)]
    assert pull(NAME, HF_TOKEN="secret").read_bytes() == gguf()
    assert tokens(hub) == {"Bearer secret"}
    assert other.ranges() == [None, "bytes=1000-"]
    assert [seen.method for seen in other.seen] == ["GET", "GET"]
    assert not any("secret" in f"{seen.target}{seen.headers}" for seen in other.seen)


def test_the_token_follows_a_renamed_repository(hub, pull):
    def renamed(request, path):
        if "acme/old" in path:
            request.reply(307, b"moved", {"Location": path.replace("acme/old", REPO)})
        return "acme/old" in path

    hub.intercept = renamed
    assert pull("acme/old:tiny.gguf", HF_TOKEN="secret").read_bytes() == gguf()
    assert tokens(hub) == {"Bearer secret"}


@pytest.mark.parametrize(("location", "message"), [("/loop", "too many"), ("file:", "not HTTP")])
def test_a_bad_redirect_fails(hub, pull, location, message):
    target = (pull.home / "listing").as_uri() if location == "file:" else location
    hub.intercept = answer_all(302, headers={"Location": target})
    assert message in pull.fails(NAME)


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "ALL_PROXY"])
def test_a_proxy_carries_plain_requests(hub, other, pull, variable):
    assert pull(NAME, **{variable: other.url}).read_bytes() == gguf()
    assert hub.seen == []
    assert other.seen[0].target.startswith(hub.url)


def test_no_proxy_exempts_a_host(other, pull):
    assert pull(NAME, HTTP_PROXY=other.url, NO_PROXY="127.0.0.1").read_bytes() == gguf()
    assert other.seen == []


def test_a_proxy_tunnels_https_without_seeing_the_token(secure, other, pull, certificate):
    other.tunnel_to = secure
    pull(NAME, HTTPS_PROXY=other.url, SSL_CERT_FILE=certificate[0], HF_TOKEN="secret")
    assert {seen.method for seen in other.seen} == {"CONNECT"}
    assert (tokens(other), tokens(secure)) == ({None}, {"Bearer secret"})


@pytest.mark.parametrize(
    "variable", ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR"]
)
def test_a_private_authority_is_trusted_only_when_named(secure, pull, certificate, variable):
    assert "certificate cannot be verified" in pull.fails(NAME)
    assert secure.seen == []
    trusted = certificate[0].parent if variable == "SSL_CERT_DIR" else certificate[0]
    assert pull(NAME, **{variable: trusted}).read_bytes() == gguf()


def test_https_is_not_redirected_to_plain_http(secure, other, pull, certificate):
    secure.storage = other
    assert "plain HTTP" in pull.fails(NAME, SSL_CERT_FILE=certificate[0])
    assert other.seen == []


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("HF_ENDPOINT", "127.0.0.1"),
        ("HF_ENDPOINT", "http://["),
        ("HF_TOKEN", "secret\nHeader: value"),
        ("SSL_CERT_FILE", "missing.pem"),
        ("HF_HUB_DOWNLOAD_TIMEOUT", "soon"),
        ("HF_HUB_ETAG_TIMEOUT", "0"),
    ],
)
def test_a_bad_variable_is_refused_by_name_unless_the_model_is_cached(pull, variable, value):
    error = pull.refuses(NAME, **{variable: value})
    assert variable in error
    assert "secret" not in error
    assert pull(NAME) == pull(NAME, **{variable: value})


@pytest.mark.parametrize("status", [401, 403, 404])
def test_an_unknown_repository_is_bad_input(hub, pull, status):
    hub.intercept = answer_all(status)
    error = pull.refuses("acme/typo")
    assert all(part in error for part in ("acme/typo", f"HTTP {status}", "HF_TOKEN"))
    assert len(hub.seen) == 1
    assert not pull.cache.exists()


def test_a_gated_repository_says_where_to_ask(hub, pull):
    gate = answer_all(403, headers={"X-Error-Code": "GatedRepo"})
    hub.intercept = lambda request, path: "/resolve/" in path and gate(request, path)
    assert f"gated: accept its terms at {hub.url}/{REPO}" in pull.refuses(NAME)


def test_an_unreachable_hub_is_not_bad_input(pull, dead_url):
    assert dead_url in pull.fails(NAME, HF_ENDPOINT=dead_url)


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b"[]", b'{"sha": 1, "siblings": []}'])
def test_an_answer_that_is_no_listing_fails(hub, pull, body):
    hub.intercept = answer_all(200, body)
    assert "not a list of files" in pull.fails(NAME)


@pytest.mark.parametrize("text", ["../../../escaped", "../" * 13 + "x", "a" * 39, ""])
def test_a_commit_or_etag_that_is_no_hash_writes_nothing(hub, pull, text):
    pull.env["HF_HUB_CACHE"] = pull.home.joinpath(*"abcdefghijklm")
    hub.etags["tiny.gguf"] = text
    assert "not a checksum" in pull.fails(NAME)
    hub.commit = text
    assert "not a hash" in pull.fails(NAME)
    assert list(pull.home.iterdir()) == []


@pytest.mark.parametrize(
    ("status", "headers", "wait"),
    [(429, {"RateLimit": '"api";r=0;t=200'}, 201), (503, {"Retry-After": 200}, 200)],
)
def test_a_wait_that_the_hub_asks_for_is_announced_first(hub, pull, status, headers, wait):
    hub.intercept = lambda request, _: request.reply(status, headers=headers) or True
    with pull.start(NAME) as process:
        assert f"HTTP {status}; trying again in {wait} s" in process.stderr.readline()
        assert len(hub.seen) == 1


@pytest.mark.parametrize(
    ("status", "message", "advice"),
    [
        (401, "Invalid credentials in Authorization header", "renew it"),
        (401, "Invalid username or password.", "check the name"),
        (403, "Access to this resource is disabled.", "refused access"),
    ],
)
def test_a_refusal_has_the_words_of_the_hub(hub, pull, status, message, advice):
    headers = {"X-Error-Message": message}
    hub.intercept = lambda request, _: request.reply(status, headers=headers) or True
    error = pull.refuses(NAME, HF_TOKEN="old")
    assert message in error
    assert advice in error
    assert ("check the name" in error) == (advice == "check the name")

"""Who may call, and the limits on what they send."""

import gzip
import http.client
import json
import re

import pytest

PATH = "/v1/completions"
BODY = {"prompt": "a", "max_tokens": 1}
MOST_BYTES = 16 << 20


def padded(size):
    return json.dumps(BODY).encode().ljust(size)


def in_chunks(data):
    return (data[start : start + 100_000] for start in range(0, len(data), 100_000))


@pytest.mark.parametrize("by_flag", [False, True])
def test_the_key(serve, by_flag):
    flags = ["--api-key", "s3cret"] if by_flag else []
    server = serve(*flags, env={"NEXTOK_API_KEY": "other" if by_flag else "s3cret"})
    server.ok("/health")
    for path in ("/metrics", "/v1/models", "/tokenizer_info", "/tokenize", "/state/save", "/no"):
        assert server.refuses(path, status=401)["code"] == "invalid_api_key"
    wrong = ["Bearer ", "Bearer s3cre", "Bearer s3crets3cret", "Bearer S3CRET", "Bearer other"]
    for header in (*wrong, "s3cret", "Basic s3cret"):
        server.refuses(PATH, BODY, 401, headers={"Authorization": header})
    server.ok(PATH, BODY, headers={"Authorization": "bearer s3cret"})
    assert "s3cret" not in server.log.read_text()


def test_the_host(serve):
    server = serve("--allowed-host", "LLM.test", "--allowed-host", "[2001:db8::1]")
    server.ok("/health", headers={"Host": "[2001:db8::1]:80"})
    assert server.url.startswith("http://127.0.0.1:")
    for host in ("localhost", "LOCALHOST:80", "127.0.0.1:1", "[::1]", "[::1]:80", "llm.test:443"):
        server.ok("/health", headers={"Host": host})
    for host in ("other.test", "localhost.other.test", "127.0.0.1.other.test", "localhost:80@x"):
        error = server.refuses(PATH, BODY, 403, headers={"Host": host})
        assert "--allowed-host" in error["message"]


def test_no_other_origin_by_default(server):
    own = server.call(PATH, BODY, headers={"Origin": server.url})
    assert (own.status, own.headers["Access-Control-Allow-Origin"]) == (200, None)
    for origin in ("http://app.test", "null", "http://127.0.0.1:1"):
        server.refuses(PATH, BODY, 403, headers={"Origin": origin, "Content-Type": "text/plain"})
        server.refuses(PATH, None, 403, method="OPTIONS", headers={"Origin": origin})


def test_an_allowed_origin(serve):
    server = serve("--allow-origin", "http://app.test", "--api-key", "k")
    origin = {"Origin": "http://app.test"}
    asking = origin | {"Access-Control-Request-Headers": "authorization,x-stainless-os"}
    preflight = server.call(PATH, method="OPTIONS", headers=asking)
    assert preflight.status == 204
    assert preflight.headers["Access-Control-Allow-Headers"] == "authorization,x-stainless-os"
    for key, status in (("k", 200), ("x", 401)):
        headers = origin | {"Authorization": f"Bearer {key}"}
        response = server.call(PATH, BODY | {"stream": True}, headers=headers)
        assert response.status == status
        assert response.headers["Access-Control-Allow-Origin"] == "http://app.test"
    server.refuses(PATH, BODY, 403, headers={"Origin": "http://app.test:81"})


@pytest.mark.parametrize("frame", [bytes, in_chunks])
def test_the_size_of_a_body(server, frame):
    server.ok(PATH, frame(padded(MOST_BYTES)))
    for size in (MOST_BYTES + 1, 2 * MOST_BYTES):
        assert "16 MiB" in server.refuses(PATH, frame(padded(size)), 413)["message"]


def test_a_large_body_is_refused_before_it_is_sent(server):
    server.refuses(PATH, b"", 413, headers={"Content-Length": str(2**40)})


def test_a_body_is_plain_json_whatever_its_type(server):
    server.ok(PATH, padded(20_000), headers={"Content-Type": "application/x-www-form-urlencoded"})
    server.refuses(PATH, gzip.compress(padded(100)), 415, headers={"Content-Encoding": "gzip"})
    server.refuses(PATH, b"--a", 415, headers={"Content-Type": "multipart/form-data; boundary=a"})
    for body in (b"", b"{", b"[]", b'{"prompt":"\xff"}', b'{"n":1,"n":2}', b'{"top_p":NaN}'):
        server.refuses(PATH, body)
    server.refuses(PATH, BODY | {str(key): 1 for key in range(300)})


def test_the_depth_of_json(server):
    def nested(depth):
        return b'{"prompt":"a","user":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"

    server.ok(PATH, nested(64))
    for depth in (65, 1_000_000):
        assert "64" in server.refuses(PATH, nested(depth))["message"]


@pytest.mark.parametrize(("path", "status"), [(PATH, 403), ("/no", 404), ("/health", 405)])
def test_a_refused_body_is_not_taken_for_the_next_request(server, path, status):
    def request(method, route, body="", headers=""):
        head = f"{method} {route} HTTP/1.1\r\n{headers}Content-Length: {len(body)}\r\n\r\n"
        connection.sendall((head + body).encode())
        response = http.client.HTTPResponse(connection)
        response.begin()
        response.read()
        return response.status

    with server.socket() as connection:
        origin = "Origin: http://app.test\r\n" if status == 403 else ""
        assert request("POST", path, json.dumps(BODY), origin) == status
        assert request("GET", "/health") == 200


TOKENIZE = b"POST /tokenize HTTP/1.1\r\n"
CONTENT = b'Content-Length: 15\r\n\r\n{"content":"a"}'
HEALTH = b"GET /health HTTP/1.1\r\n\r\n"


@pytest.mark.parametrize(
    ("sent", "statuses"),
    [
        (TOKENIZE + CONTENT + b"\r\n" + HEALTH, [200, 200, 200]),
        (TOKENIZE + b"Expect: 100-continue\r\n" + CONTENT, [100, 200, 200]),
        (b"HEAD /%68ealth?a=b HTTP/1.1\r\n\r\n", [200, 200]),
        (b"GET /health HTTP/1.0\r\n\r\n", [200]),
        (TOKENIZE + b"Transfer-Encoding: gzip\r\n\r\n" + HEALTH, [400]),
        (TOKENIZE + b"Cookie: " + b"a" * 40_000 + b"\r\n" + CONTENT, [431]),
    ],
    ids=["pipelined", "expect", "head", "http_1_0", "no_length", "large_header"],
)
def test_a_connection_goes_on_only_where_the_next_request_is_known(server, sent, statuses):
    with server.socket() as connection:
        connection.sendall(sent + b"GET /health HTTP/1.1\r\nConnection: close\r\n\r\n")
        answers = connection.makefile("rb").read()
    assert list(map(int, re.findall(rb"HTTP/1.1 (\d+)", answers))) == statuses


@pytest.mark.parametrize("runtime", ["native", "llamacpp"])  # The first fails at its cache.
def test_a_broken_model_is_the_fault_of_the_server(serve, small_model, runtime):
    model = small_model()
    model.write_bytes(model.read_bytes()[:-4096] + b"\xff" * 4096)  # NaN weights.
    server = serve("--runtime", runtime, model=model)
    for fields in ({}, {"echo": True, "logprobs": 1, "max_tokens": 0}):
        assert server.refuses(PATH, BODY | fields, 500)["type"] == "server_error"
    (event,) = server.call(PATH, BODY | {"stream": True}).events
    assert event["error"]["type"] == "server_error"
    assert event["error"]["message"] in server.log.read_text()


def test_what_is_not_http(server):
    with server.socket() as connection:
        connection.sendall(b"hello\r\n")
        with connection.makefile("rb") as response:
            answer = response.read()
    assert answer.startswith(b"HTTP/1.1 400")
    assert b'"error"' in answer


def test_a_stream_to_an_http_1_0_client_has_no_chunks(server):
    body = json.dumps(BODY | {"stream": True})
    with server.socket() as connection:
        connection.sendall(
            f"POST {PATH} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        with connection.makefile("rb") as answer:
            _, _, events = answer.read().partition(b"\r\n\r\n")
    assert events.startswith(b"data: {")
    assert events.endswith(b"data: [DONE]\n\n")

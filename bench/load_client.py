"""The requests of load.py, and a client that reads their replies."""

import http.client
import json
import random
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from load_servers import LoadError, Server

Body = dict[str, Any]  # A request for /v1/completions or for `nextok bench engine`.

PATH = "/v1/completions"
WORDS = (Path(__file__).parent / "data/prose.txt").read_text(encoding="utf-8").split()
# Every setting is given, since the servers' defaults differ.
SAMPLING = {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05, "repeat_penalty": 1}
FAILURES = (LoadError, OSError, http.client.HTTPException, ValueError)


@dataclass
class Reply:
    text: str = ""
    tokens: int = 0


def make_body(chance: random.Random, words: int, tokens: int) -> Body:
    """A passage to continue for exactly this many tokens, asked for in the way of each peer."""
    start = chance.randrange(len(WORDS) - words)
    length = {"max_tokens": tokens, "min_tokens": tokens, "ignore_eos": True}
    prompt = " ".join(WORDS[start : start + words])
    return {"prompt": prompt, "seed": chance.randrange(2**31)} | SAMPLING | length


def _answer(connection: http.client.HTTPConnection) -> closing[http.client.HTTPResponse]:
    response = connection.getresponse()
    if response.status != 200:
        raise LoadError(f"status {response.status}: {response.read(300).decode(errors='replace')}")
    return closing(response)


def _chunks(response: http.client.HTTPResponse) -> Iterator[Body]:
    for line in response:
        if line.startswith(b"data: [DONE]"):
            return
        if line.startswith(b"data: "):
            chunk = json.loads(line[6:])
            if "error" in chunk:
                raise LoadError(f"in a stream: {chunk['error']}")
            yield chunk
    raise LoadError("a stream ended before [DONE]")


def ask(server: Server, body: Body) -> Reply:
    with server.send(PATH, body) as connection, _answer(connection) as response:
        whole = json.load(response)
    return Reply(whole["choices"][0]["text"], whole["usage"]["completion_tokens"])


def stream(server: Server, body: Body, leave_after: int | None = None) -> Reply:
    """Disconnects after `leave_after` chunks. After 0, the request is queued or in prefill."""
    reply = Reply()
    streamed = body | {"stream": True, "stream_options": {"include_usage": True}}
    with server.send(PATH, streamed) as connection, _answer(connection) as response:
        for chunk in islice(_chunks(response), leave_after):
            text = "".join(choice["text"] for choice in chunk["choices"])
            reply.text += text
            # llama-cpp-python reports no usage in a stream, and sends a chunk for each token.
            usage = chunk.get("usage")
            reply.tokens = usage["completion_tokens"] if usage else reply.tokens + bool(text)
    return reply

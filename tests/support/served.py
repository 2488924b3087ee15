"""A running `nextok serve` on loopback, and plain HTTP calls to it."""

import http.client
import json
import os
import re
import socket
import subprocess
import time
from dataclasses import dataclass

PATIENCE = 120  # Seconds before a test gives up. Nothing is timed against it.


def eventually(probe):
    """Waits until `probe()` is true, and returns its value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.01)
    return value


def strict_json(text):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(text, parse_constant=refuse)


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @classmethod
    def read(cls, response):
        return cls(response.status, response.headers, response.read().decode())

    @property
    def json(self):
        return strict_json(self.text)

    @property
    def events(self):
        """The data of each event of a stream, parsed unless it is [DONE]."""
        *events, rest = self.text.split("\n\n")
        assert rest == ""
        assert all(event.startswith("data: ") for event in events)
        return [
            event[6:] if event == "data: [DONE]" else strict_json(event[6:]) for event in events
        ]

    @property
    def named_events(self):
        """The data of each event of a stream whose events are named after their `type`."""
        *events, rest = self.text.split("\n\n")
        assert rest == ""
        parts = [re.fullmatch("event: (.+)\ndata: (.+)", event) for event in events]
        data = [strict_json(part[2]) for part in parts]
        assert [part[1] for part in parts] == [each["type"] for each in data]
        return data


class Served:
    """Starts the server with these flags, on a free port. Its standard error goes to `log`."""

    def __init__(self, nextok, log, *flags, env=None):
        self.log = log
        inherited = {name: value for name, value in os.environ.items() if name != "NEXTOK_API_KEY"}
        with log.open("w") as errors:
            command = nextok.command("serve", "--port", 0, *flags)
            self.process = subprocess.Popen(command, stderr=errors, env=inherited | (env or {}))

        def address():
            assert self.process.poll() is None, log.read_text()
            return re.search(r"listening on (http://\S+:(\d+))\n", log.read_text())

        try:
            found = eventually(address)
        except BaseException:
            self.close()
            raise
        self.url, self.port = found[1], int(found[2])

    def close(self):
        self.process.kill()
        self.process.wait()

    def socket(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def send(self, path, body=None, *, method=None, headers=None):
        """Sends a request, and returns its open connection. A dict is sent as JSON."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        connection.request(method or ("GET" if body is None else "POST"), path, data, headers or {})
        return connection

    def call(self, path, body=None, **options):
        connection = self.send(path, body, **options)
        try:
            return Response.read(connection.getresponse())
        finally:
            connection.close()

    def ok(self, path, body=None, **options):
        response = self.call(path, body, **options)
        assert response.status == 200, response.text
        return response.json

    def refuses(self, path, body=None, status=400, **options):
        """Checks the status and OpenAI's shape, and returns the error object."""
        response = self.call(path, body, **options)
        assert response.status == status, response.text
        assert response.json["error"].keys() == {"message", "type", "param", "code"}
        return response.json["error"]

    def chunks(self, path, body):
        """The chunks of a stream that ends well."""
        response = self.call(path, body | {"stream": True})
        assert response.status == 200, response.text
        assert response.headers["Content-Type"] == "text/event-stream"
        *chunks, last = response.events
        assert last == "[DONE]"
        return chunks

    def complete(self, prompt, **fields):
        return self.ok("/v1/completions", {"prompt": prompt, **fields})

    def metrics(self, headers=None):
        """By name and labels, without the prefix: `metrics()["sequences_running"]`."""
        lines = self.call("/metrics", headers=headers).text.splitlines()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {name.removeprefix("nextok_"): float(value) for name, _, value in samples}

    def wait_for(self, **wanted):
        """Waits until these metrics have these values, and returns them all."""
        return eventually(lambda: (now := self.metrics()).items() >= wanted.items() and now)

"""The servers that load.py measures. Each is a child process that listens on loopback alone."""

import http.client
import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
PATIENCE = 120  # Seconds for a server to start, or to send its next byte.
CONTEXT = 1024  # Of each sequence.

Command = Callable[[int], Sequence[object]]  # The command line, given a port.


class LoadError(Exception):
    """A server did not do as it was asked."""


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int

    @contextmanager
    def send(
        self, path: str, body: dict[str, Any] | bytes | None = None
    ) -> Iterator[http.client.HTTPConnection]:
        with closing(http.client.HTTPConnection(HOST, self.port, timeout=PATIENCE)) as connection:
            data = json.dumps(body).encode() if isinstance(body, dict) else body
            method = "GET" if body is None else "POST"
            connection.request(method, path, data, {"Content-Type": "application/json"})
            yield connection

    def is_ready(self) -> bool:
        with suppress(OSError, http.client.HTTPException), self.send("/v1/models") as connection:
            return connection.getresponse().status == 200
        return False

    def metrics(self) -> dict[str, float]:
        with self.send("/metrics") as connection:
            lines = connection.getresponse().read().decode().splitlines()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {name.removeprefix("nextok_"): float(value) for name, _, value in samples}

    def resident_bytes(self) -> int:
        with suppress(FileNotFoundError):
            pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
            return int(pages) * os.sysconf("SC_PAGE_SIZE")
        return 1024 * int(subprocess.check_output(["ps", "-orss=", f"-p{self.process.pid}"]))


@contextmanager
def serving(command: Command) -> Iterator[Server]:
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    arguments = list(map(str, command(port)))
    # A key in the environment would lock the benchmark out.
    environment = {name: value for name, value in os.environ.items() if "API_KEY" not in name}
    with tempfile.TemporaryFile() as log:
        server = Server(subprocess.Popen(arguments, stdout=log, stderr=log, env=environment), port)
        try:
            deadline = time.monotonic() + PATIENCE
            while not server.is_ready():
                if server.process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    said = log.read().decode(errors="replace").strip()[-500:]
                    raise LoadError(f"{arguments[0]} did not start: {said}")
                time.sleep(0.05)
            yield server
        finally:
            server.process.kill()
            server.process.wait()


def flags(**values: object) -> list[object]:
    return [word for name, value in values.items() for word in (f"--{name}", value)]


@dataclass
class Setup:
    """The settings that every server is started with."""

    nextok: Path
    model: Path
    runtime: str
    threads: int
    parallel: int

    def model_flags(self) -> list[object]:
        return flags(model=self.model, runtime=self.runtime, threads=self.threads, context=CONTEXT)

    def own_server(self, queue: int) -> Command:
        return lambda port: [
            *(self.nextok, "serve", *self.model_flags()),
            *flags(host=HOST, port=port, parallel=self.parallel, queue=queue),
        ]

    def llama_server(self, program: Path) -> Command:
        return lambda port: [
            *(program, "--offline", "--ctx-size", self.parallel * CONTEXT),
            *flags(host=HOST, port=port, model=self.model),
            *flags(threads=self.threads, parallel=self.parallel),
        ]

    def llama_cpp_python(self, python: Path) -> Command:
        # By default it would keep every row of logits, and cut a stream short for a new request.
        return lambda port: [
            *(python, "-m", "llama_cpp.server"),
            *flags(host=HOST, port=port, model=self.model, n_ctx=CONTEXT),
            *flags(n_threads=self.threads, n_threads_batch=self.threads),
            *flags(logits_all=False, interrupt_requests=False, verbose=False),
        ]

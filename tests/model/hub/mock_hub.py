"""A Hugging Face hub on loopback, with faults on demand, and `nextok pull` aimed at it."""

import contextlib
import hashlib
import json
import os
import random
import select
import socket
import ssl
import struct
import subprocess
import threading
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REPO = "acme/tiny"
COMMIT = "a" * 40
NAME = f"{REPO}:tiny.gguf"

Seen = namedtuple("Seen", ["method", "target", "headers"])


def gguf(seed=0, size=300_000):
    """A valid GGUF with no tensors, and random bytes as its only value."""
    head = b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 5) + b"noise" + struct.pack("<IIQ", 9, 0, size)
    return head + random.Random(seed).randbytes(size) + bytes(-(len(head) + size) % 32)


def is_large(name):
    return name.endswith((".gguf", ".safetensors"))


def git_hash(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def etag(name, data):
    return hashlib.sha256(data).hexdigest() if is_large(name) else git_hash(data)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", headers=None, cut=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:cut])
        self.close_connection = cut is not None

    def reply_range(self, data, headers=None, cut=None):
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        span = {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"} if start else {}
        self.reply(206 if start else 200, data[start:], span | (headers or {}), cut)

    def do_GET(self):
        self.server.seen.append(Seen(self.command, self.path, self.headers))
        self.server.answer(self, unquote(urlsplit(self.path).path))

    def do_HEAD(self):
        self.do_GET()

    def do_CONNECT(self):
        self.server.seen.append(Seen(self.command, self.path, self.headers))
        with socket.create_connection(self.server.tunnel_to.server_address) as far:
            self.reply(200, cut=0)
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


class MockHub(ThreadingHTTPServer):
    """Serves `files` as REPO. It also serves as the storage that a hub redirects to, or a proxy."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.files = {"tiny.gguf": gguf()}
        self.commit = COMMIT
        self.repo = REPO
        self.revisions = {}  # other than main, each with its commit and its files
        self.etags = {}
        self.storage = None  # where large files are redirected to
        self.tunnel_to = None
        self.intercept = None  # (request, path) -> whether it has answered
        self.faults = []  # (request, data), each taking the place of one download
        self.seen = []
        self.release = threading.Event()

    def handle_error(self, *_):
        """Clients that are killed or cut off break their connections."""

    def downloads(self):
        return [seen for seen in self.seen if seen.method == "GET" and "/api/" not in seen.target]

    def downloaded(self):
        return [unquote(seen.target.split("/", 5)[5]) for seen in self.downloads()]

    def ranges(self):
        return [seen.headers["Range"] for seen in self.downloads()]

    def hang_after(self, count):
        """A fault that sends `count` bytes, and the rest only once `release` is set."""

        def fault(request, data):
            request.reply(200, data, cut=count)
            self.release.wait(120)
            request.wfile.write(data[count:])

        return fault

    def answer(self, request, path):
        if self.intercept and self.intercept(request, path):
            return
        revisions = {"main": (self.commit, self.files)} | self.revisions
        commits = revisions | {commit: (commit, files) for commit, files in revisions.values()}
        parts = path.split("/", 5)
        if path.startswith(f"/api/models/{self.repo}/revision/"):
            # A slash in the revision must have been escaped.
            self.describe(request, revisions.get(unquote(request.path.rpartition("/")[2])))
        elif path.startswith(f"/api/models/{self.repo}/tree/"):
            tree = [
                {"type": "file", "path": name, "size": len(data), "oid": git_hash(data)}
                for name, data in self.files.items()
            ]
            request.reply(200, json.dumps(tree).encode())
        elif path.startswith(f"/{self.repo}/resolve/") and parts[4] in commits:
            self.serve_file(request, parts[5], *commits[parts[4]])
        else:
            request.reply(401, headers={"X-Error-Code": "RepoNotFound"})

    def describe(self, request, revision):
        if revision is None:
            request.reply(404, headers={"X-Error-Code": "RevisionNotFound"})
            return
        commit, files = revision
        info = {"id": self.repo, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
        request.reply(200, json.dumps(info).encode())

    def serve_file(self, request, name, commit, files):
        headers = {"X-Repo-Commit": commit}
        if name not in files:
            request.reply(404, headers=headers | {"X-Error-Code": "EntryNotFound"})
            return
        data = files[name]
        tag = f'"{self.etags.get(name, etag(name, data))}"'
        if self.storage and is_large(name):
            linked = {"X-Linked-Etag": tag, "X-Linked-Size": len(data), "ETag": '"pointer"'}
            location = {"Location": self.storage.url + request.path}
            request.reply(302, b"Found", headers | linked | location)
        elif self.faults and request.command == "GET":
            self.faults.pop(0)(request, data)
        else:
            request.reply_range(data, headers | {"ETag": tag})


@contextlib.contextmanager
def serving(certificate=None):
    with MockHub(certificate) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.release.set()
            server.shutdown()


class Puller:
    """`nextok pull`, with caches of its own and none of the caller's hub or proxy variables."""

    def __init__(self, nextok, hub, home):
        self.nextok = nextok
        self.home = home
        self.cache = home / ".cache/huggingface/hub"
        self.repo = self.cache / "models--acme--tiny"
        marks = ("HF_", "HUGGING", "TRANSFORMERS_", "PROXY", "SSL_CERT", "CA_BUNDLE", "_CACHE")
        self.env = {name: None for name in os.environ if any(m in name.upper() for m in marks)}
        self.env |= {"HOME": home, "HF_ENDPOINT": hub.url}

    def run(self, *args, status=0, **env):
        return self.nextok("pull", *args, status=status, env=self.env | env, cwd=self.home)

    def __call__(self, *args, **env):
        return self.home / self.run(*args, **env).stdout.removesuffix("\n")

    def refuses(self, *args, **env):
        return self.nextok.refuses("pull", *args, env=self.env | env, cwd=self.home)

    def fails(self, *args, **env):
        return self.run(*args, status=1, **env).stderr.splitlines()[-1]

    @contextlib.contextmanager
    def start(self, name):
        merged = os.environ | self.env | {"HF_HUB_DOWNLOAD_TIMEOUT": 120}
        env = {key: str(value) for key, value in merged.items() if value is not None}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(self.nextok.command("pull", name), env=env, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    def blob(self, data):
        return self.repo / "blobs" / etag("tiny.gguf", data)

    def partial(self, data):
        return self.blob(data).with_suffix(".incomplete")

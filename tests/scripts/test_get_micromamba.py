"""A machine with no micromamba, mamba or conda, against a mock of the releases on loopback."""

import hashlib
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from checkout import MANAGER, Checkout

ASSET = r"/\d+\.\d+\.\d+-\d+/micromamba-(linux|osx)-\w+"


class Releases(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path == "/storage":
            self.send_response(200)
            self.end_headers()
            self.wfile.write(self.server.program.encode())
        elif re.fullmatch(ASSET, self.path):
            self.send_response(302)
            self.send_header("Location", "/storage")
            self.end_headers()
        else:
            self.send_error(404)


@pytest.fixture
def releases():
    with HTTPServer(("127.0.0.1", 0), Releases) as server:
        server.program, server.requests = MANAGER, []
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def checkout(tmp_path, releases):
    checkout = Checkout(tmp_path)
    (checkout.bin / "micromamba").unlink()
    checkout.env["NEXTOK_MICROMAMBA_RELEASES"] = f"http://127.0.0.1:{releases.server_port}"
    pins = checkout.root / "scripts/micromamba.sha256"
    checksum = hashlib.sha256(MANAGER.encode()).hexdigest()
    pins.write_text(re.sub("[0-9a-f]{64}", checksum, pins.read_text()))
    return checkout


def test_says_so_and_downloads_micromamba_once(checkout, releases):
    assert "found no micromamba, mamba or conda" in checkout("run").stderr
    checkout.depend_on("cmake=4.5")
    checkout("run")
    assert checkout.installs == ["create build", "install build"]
    assert releases.requests[1:] == ["/storage"]


def test_wget_serves_in_place_of_curl(checkout):
    if not shutil.which("wget"):
        pytest.skip("this machine has no wget")
    (checkout.bin / "curl").unlink()
    (checkout.bin / "wget").symlink_to(shutil.which("wget"))
    checkout("run")
    assert checkout.installs == ["create build"]


def test_a_wrong_checksum_is_neither_run_nor_kept(checkout, releases):
    releases.program += "# altered\n"
    assert "not the pinned" in checkout("run", status=1).stderr.splitlines()[-1]
    assert checkout.installs == []
    assert not list((checkout.root / ".env/micromamba").iterdir())


def test_a_failed_download_gets_advice(checkout):
    checkout.env["NEXTOK_MICROMAMBA_RELEASES"] += "/gone"
    assert "install micromamba" in checkout("run", status=1).stderr.splitlines()[-1]


def test_an_unknown_platform_is_refused_by_name(checkout, releases):
    checkout.pretend_to_be("Linux riscv64")
    assert "no micromamba is pinned for Linux riscv64" in checkout("run", status=1).stderr
    assert releases.requests == []

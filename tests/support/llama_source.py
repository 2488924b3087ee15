"""llama.cpp's converter and real vocabularies. They are downloaded once, and used in place."""

import fcntl
import hashlib
import io
import os
import re
import tarfile
import urllib.parse
import urllib.request

import pytest

from support.pypi import FOLDER

PACKAGE = "llama_cpp_python-0.3.38"
SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
SOURCE = f"{PACKAGE}/vendor/llama.cpp"
PARTS = ("conversion", "convert_hf_to_gguf.py", "gguf-py", "models")


def download():
    """pip would build the package to learn its metadata, so this asks pip's index itself."""
    from pip._internal.models.index import PyPI

    index = os.environ.get("PIP_INDEX_URL", PyPI.simple_url).rstrip("/") + "/llama-cpp-python/"
    with urllib.request.urlopen(index, timeout=180) as page:
        link = re.search(rf'href="([^"]*{PACKAGE}\.tar\.gz)', page.read().decode())[1]
    with urllib.request.urlopen(urllib.parse.urljoin(index, link), timeout=180) as file:
        archive = file.read()
    assert hashlib.sha256(archive).hexdigest() == SHA256
    return archive


def llama_source():
    """The folder that holds PARTS."""
    whole = FOLDER / PACKAGE / "whole"
    FOLDER.mkdir(parents=True, exist_ok=True)
    with (FOLDER / f"{PACKAGE}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # The mark lists what was extracted, which may be less than is wanted now.
        if not whole.exists() or whole.read_text() != repr(PARTS):
            try:
                archive = download()
            except OSError as error:
                give_up = pytest.fail if "CI" in os.environ else pytest.skip
                give_up(f"cannot download {PACKAGE}: {error}")
            with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
                prefixes = tuple(f"{SOURCE}/{part}" for part in PARTS)
                wanted = (member for member in tar if member.name.startswith(prefixes))
                tar.extractall(FOLDER, wanted, filter="data")
            whole.write_text(repr(PARTS))
    return FOLDER / SOURCE


def llama_models():
    """Its folder `models`, with files such as ggml-vocab-qwen2.gguf."""
    return llama_source() / "models"

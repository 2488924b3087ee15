import json
import subprocess

import pytest


@pytest.fixture
def tiny(bin_dir, tmp_path):
    """Writes a tiny random model, as tests/runtime/tiny_model.h describes, and gives its path."""

    def make(metadata=None, architecture="llama"):
        path = tmp_path / "tiny.gguf"
        command = [bin_dir / "make_tiny_model", path, architecture, json.dumps(metadata or {})]
        subprocess.run(command, check=True)
        return path

    return make


@pytest.fixture
def generate(nextok):
    """The object that `generate --json` prints."""

    def run(model, *args, **options):
        command = ["generate", "-m", model, "--threads", 1, "--json", *args]
        return json.loads(nextok(*command, **options).stdout)

    return run

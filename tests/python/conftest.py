"""Puts the package that `./test python` has built first on the path, for subprocesses too."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = Path(os.environ.get("NEXTOK_BUILD", ROOT / "build")).resolve() / "python"
sys.path.insert(0, str(PACKAGES))


@pytest.fixture(autouse=True)
def _python_path(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PACKAGES))


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """A tiny model whose card asks for sampling."""
    from support.tiny_models import make_checkpoint

    card = {"do_sample": True, "temperature": 0.7, "top_p": 0.9, "eos_token_id": 498}
    folder = tmp_path_factory.mktemp("checkpoint")
    return make_checkpoint(folder, card=card, max_position_embeddings=32768)

import json

import pytest


@pytest.fixture
def generate(nextok):
    """The object that `generate --json` prints."""

    def run(model, *args, **options):
        command = ["generate", "-m", model, "--threads", 1, "--json", *args]
        return json.loads(nextok(*command, **options).stdout)

    return run


@pytest.fixture(autouse=True)
def history_file(tmp_path, monkeypatch):
    """Keeps the tests' chats out of the user's history."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state/nextok/chat_history"

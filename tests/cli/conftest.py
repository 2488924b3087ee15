import json

import pytest


@pytest.fixture
def generate(nextok):
    """The object that `generate --json` prints."""

    def run(model, *args, **options):
        command = ["generate", "-m", model, "--threads", 1, "--json", *args]
        return json.loads(nextok(*command, **options).stdout)

    return run

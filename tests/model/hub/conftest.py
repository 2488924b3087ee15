import socket

import pytest
from mock_hub import Puller, serving


@pytest.fixture
def hub():
    with serving() as server:
        yield server


@pytest.fixture
def other():
    with serving() as server:
        yield server


@pytest.fixture
def pull(nextok, hub, tmp_path):
    return Puller(nextok, hub, tmp_path)


@pytest.fixture
def dead_url():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"

import json
import subprocess
from contextlib import ExitStack, closing, contextmanager

import pytest

from support.served import Served
from support.templates import HERMES, WHOLE_HISTORY


@pytest.fixture(scope="session")
def small_model(bin_dir, tmp_path_factory):
    """Writes a model as tests/runtime/tiny_model.h describes, with more metadata."""

    def make(metadata=None):
        path = tmp_path_factory.mktemp("model") / "small.gguf"
        command = [bin_dir / "make_tiny_model", path, "llama", json.dumps(metadata or {})]
        subprocess.run(command, check=True)
        return path

    return make


@pytest.fixture(scope="session")
def servers(nextok, small_model, tmp_path_factory):
    """A context that gives what `serve` does, for fixtures of a wider scope."""

    @contextmanager
    def scope():
        with ExitStack() as stack:

            def start(*flags, model=None, env=None):
                log = tmp_path_factory.mktemp("server") / "log"
                flags = ("-m", model or small_model(), "--threads", 1, *flags)
                return stack.enter_context(closing(Served(nextok, log, *flags, env=env)))

            yield start

    return scope


@pytest.fixture
def serve(servers):
    """`serve(*flags, model=small_model())` starts a Served that lasts as long as the test."""
    with servers() as start:
        yield start


@pytest.fixture(scope="session")
def server(servers):
    """On a small model with random weights, a start token, and a context of 256."""
    with servers() as start:
        yield start("--context", 256)


@pytest.fixture(scope="module")
def chatty(servers, small_model):
    card = {"tokenizer.chat_template": HERMES, "general.sampling.top_p": 0.8}
    with servers() as start:
        yield start("--context", 512, model=small_model(card))


@pytest.fixture(scope="module")
def agent_server(servers, small_model):
    """Its template shows all of a history."""
    with servers() as start:
        yield start(
            "--context", 2048, model=small_model({"tokenizer.chat_template": WHOLE_HISTORY})
        )


@pytest.fixture(scope="session")
def real_server(servers, real_model):
    with servers() as start:
        yield start("--alias", "smol", model=real_model)

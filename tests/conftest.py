"""Fixtures that the Python tests of every layer share."""

import functools
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
TEST_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def pytest_configure():
    # Under nohup or in the background these are ignored, and the programs that tests send them to
    # would inherit that. A handler is not inherited.
    for number in (signal.SIGHUP, signal.SIGINT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def build_folder():
    return Path(os.environ.get("NEXTOK_BUILD", ROOT / "build")).resolve()


@functools.cache
def build_has_llama_cpp():
    return "NEXTOK_LLAMACPP:BOOL=ON" in (build_folder() / "CMakeCache.txt").read_text()


def pytest_runtest_setup(item):
    """A test needs llama.cpp if it has that mark, or the runtime's name among its parameters."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else []
    is_named = any(isinstance(each, str) and each == "llamacpp" for each in parameters)
    if (is_named or item.get_closest_marker("llamacpp")) and not build_has_llama_cpp():
        pytest.skip("the build has no llama.cpp")


@pytest.fixture(scope="session")
def runtimes():
    """Those that the build has."""
    return ["native", "llamacpp"] if build_has_llama_cpp() else ["native"]


class Program:
    """Runs a built program. Its streams are UTF-8 text unless `text=False`."""

    def __init__(self, path):
        self.path = path

    def command(self, *args):
        return [str(self.path), *map(str, args)]

    def __call__(self, *args, status=0, stdin=None, env=None, text=True, cwd=None):
        """Checks the exit status unless `status` is None. A None in `env` unsets a variable."""
        merged = {**os.environ, **(env or {})}
        result = subprocess.run(
            self.command(*args),
            input=stdin or ("" if text else b""),
            env={name: str(value) for name, value in merged.items() if value is not None},
            cwd=cwd,
            capture_output=True,
            encoding="utf-8" if text else None,
            errors="replace" if text else None,
            timeout=900,
            check=False,
        )
        assert status in (None, result.returncode), (result.returncode, result.stderr)
        return result

    def refuses(self, *args, **options):
        """Checks that the input is refused as bad, and returns the one line that says why."""
        result = self(*args, status=2, **options)
        errors = [line for line in result.stderr.splitlines() if line.startswith("error: ")]
        assert errors == result.stderr.splitlines()[-1:] != [], result.stderr
        assert result.stdout == ""
        return errors[0]


@pytest.fixture(scope="session")
def bin_dir():
    return build_folder() / "bin"


@pytest.fixture(scope="session")
def program(bin_dir):
    """Any program, by its name in bin/ or its whole path: `program("pick_one")().stdout`."""
    return lambda name: Program(bin_dir / name)


@pytest.fixture(scope="session")
def nextok(bin_dir):
    """The built command: `nextok("pull", name).stdout`, `nextok.refuses("pull", "a/b/c")`."""
    return Program(bin_dir / "nextok")


@pytest.fixture(scope="session")
def real_model(nextok):
    """The test model's GGUF. NEXTOK_TEST_MODEL may name a copy of it in any form that -m takes."""
    result = nextok("pull", os.environ.get("NEXTOK_TEST_MODEL", TEST_MODEL), status=None)
    if result.returncode != 0:
        give_up = pytest.fail if "CI" in os.environ else pytest.skip
        give_up(f"the test model is not to be had: {result.stderr.strip()[-300:]}")
    return Path(result.stdout.strip())


@pytest.fixture(scope="session")
def real_checkpoint(real_model):
    """The test model's safetensors folder, which `real_model` has downloaded."""
    name = os.environ.get("NEXTOK_TEST_MODEL", TEST_MODEL)
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(TEST_MODEL, "config.json", local_files_only=True)).parent


@pytest.fixture(scope="session")
def tiny_model(nextok, tmp_path_factory):
    """The GGUF of a two-layer Llama with random f32 weights and a chat template."""
    from support.tiny_models import make_checkpoint

    folder = make_checkpoint(tmp_path_factory.mktemp("tiny"))
    return Path(nextok("pull", folder, "--weights", "f32").stdout.strip())


@pytest.fixture
def tiny(bin_dir, tmp_path):
    """Writes a tiny random model, as tests/runtime/tiny_model.h describes, and gives its path."""

    def make(metadata=None, architecture="llama"):
        path = tmp_path / "tiny.gguf"
        command = [bin_dir / "make_tiny_model", path, architecture, json.dumps(metadata or {})]
        subprocess.run(command, check=True)
        return path

    return make


@pytest.fixture(scope="session", autouse=True)
def _import_cache(tmp_path_factory):
    """Keeps the tests' imports out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NEXTOK_CACHE", str(tmp_path_factory.mktemp("imports")))
        yield

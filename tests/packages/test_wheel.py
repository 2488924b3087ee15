"""The portable wheel, and pip's build from git, with the system's libraries and no conda."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from support.repository import copy_as_repository
from support.served import Served

ROOT = Path(__file__).resolve().parents[2]
pytestmark = pytest.mark.full

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM_PYTHON = "/usr/bin/python3"
QUESTION = "What is the capital of France?"
GENERATE = f"""
import sys, nextok
assert nextok.__file__.startswith(sys.prefix) and not nextok.HAS_LLAMA_CPP
engine = nextok.Engine({MODEL!r})
print(engine.generate({QUESTION!r}, seed=7, temperature=1, max_tokens=24).text)
assert "/.env/" not in open("/proc/self/maps").read()
"""


@pytest.fixture(scope="module", autouse=True)
def _system_packages():
    packages = re.search(r"apt-get install (.*)", (ROOT / "README.md").read_text())[1].split()
    if (
        not shutil.which("dpkg")
        or subprocess.run(["dpkg", "-s", *packages], check=False).returncode
    ):
        give_up = pytest.fail if "CI" in os.environ else pytest.skip
        give_up("the README's Debian packages are not all installed")


def run_plainly(*command, cwd, status=0, **variables):
    """With the settings for pip and the hub, and nothing of the checkout or of conda."""
    kept = r"HOME|PIP_.*|HF_.*|SSL_.*|.*_CA_BUNDLE|.*_PROXY|.*_proxy|NEXTOK_CACHE"
    env = {name: value for name, value in os.environ.items() if re.fullmatch(kept, name)}
    env |= {"PATH": "/usr/bin:/bin", **variables}
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert result.returncode == status, (result.stdout + result.stderr)[-4000:]
    return result.stdout if status == 0 else result.stderr


def install(python, package, folder, *venv_flags):
    """Returns the bin folder of a new virtual environment."""
    run_plainly(python, "-m", "venv", *venv_flags, "venv", cwd=folder)
    run_plainly(folder / "venv/bin/pip", "install", package, cwd=folder)
    return folder / "venv/bin"


@pytest.fixture(scope="module")
def wheels(run, tmp_path_factory):
    """That of the system's Python, and that of the stable ABI."""
    folder = tmp_path_factory.mktemp("wheels")
    run(ROOT / "packaging/build-wheel", folder, SYSTEM_PYTHON, sys.executable)
    [stable] = folder.glob("nextok-*-cp312-abi3-manylinux_*.whl")
    return next((wheel for wheel in folder.iterdir() if wheel != stable), stable), stable


@pytest.fixture(scope="module")
def installed(wheels, tmp_path_factory):
    return install(SYSTEM_PYTHON, wheels[0], tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="module")
def expected(nextok, real_model):
    flags = ["--seed", 7, "--temperature", 1, "--max-tokens", 24, "--json"]
    return json.loads(nextok("generate", QUESTION, "-m", real_model, *flags).stdout)["text"]


def check_generates(folder, expected, tmp_path):
    """From an empty cache, so that it downloads and imports the model itself."""
    caches = {"HF_HUB_CACHE": str(tmp_path / "hub"), "NEXTOK_CACHE": str(tmp_path / "imports")}
    assert run_plainly(folder / "python", "-c", GENERATE, cwd=tmp_path, **caches) == expected + "\n"
    flags = ["-m", MODEL, "--seed", "7", "--temperature", "1", "--max-tokens", "24", "--json"]
    reply = run_plainly(folder / "nextok", "generate", QUESTION, *flags, cwd=tmp_path, **caches)
    assert json.loads(reply)["text"] == expected


def test_the_wheels_are_small_and_hold_their_libraries_and_licences(wheels):
    for wheel in wheels:
        assert "manylinux" in wheel.name
        assert wheel.stat().st_size < 25_000_000
        with zipfile.ZipFile(wheel) as archive:
            names = "\n".join(archive.namelist())
        for library in ("curl", "pcre2", "hwy"):
            assert f"nextok.libs/lib{library}" in names
            assert f"nextok/licenses/lib{library}" in names


def test_the_wheel_generates_the_checkouts_text_from_a_hub_name(installed, expected, tmp_path):
    check_generates(installed, expected, tmp_path)


def test_the_wheels_command_serves(program, installed, tiny, tmp_path):
    with closing(Served(program(installed / "nextok"), tmp_path / "log", "-m", tiny())) as server:
        assert server.complete("a", max_tokens=3)["usage"]["completion_tokens"] == 3


def test_the_wheel_says_how_to_run_what_needs_llama_cpp(installed, tiny, tmp_path):
    command = [installed / "nextok", "generate", "a", "--raw", "-m", tiny(architecture="mamba")]
    assert re.search('"mamba".*no llama.cpp.*conda', run_plainly(*command, cwd=tmp_path, status=2))


@pytest.mark.parametrize("modules", ["nextok, torch, ssl", "ssl, torch, nextok"])
def test_the_stable_wheel_imports_beside_torch(wheels, real_model, tmp_path, modules):
    folder = install(sys.executable, wheels[1], tmp_path, "--system-site-packages")
    code = f"""
import {modules}
assert nextok.Sampler().sample(torch.tensor([0.0, 2.0, 1.0])) == 1
print(nextok.Engine({str(real_model)!r}).generate({QUESTION!r}, max_tokens=12).text)
"""
    assert "Paris" in run_plainly(folder / "python", "-c", code, cwd=tmp_path)


def test_pip_builds_it_from_git(expected, tmp_path):
    url = copy_as_repository(tmp_path / "repository")
    check_generates(install(SYSTEM_PYTHON, url, tmp_path), expected, tmp_path)

"""What pip builds from the conda environment, installed and run outside the checkout."""

import os
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.pypi import site_packages
from support.repository import copy_as_repository

ROOT = Path(__file__).resolve().parents[2]
pytestmark = pytest.mark.full

# Spells each path as the checkout's own build does, so that ccache has the objects already.
LAUNCHER = """#!/bin/bash
root={root} source=$(dirname "$PWD")
[[ -e $source/.env ]] || ln -s "$root/.env" "$source/.env" 2>/dev/null
exec {ccache} base_dir="$source" hash_dir=false "${{@//"$root"/$source}}"
"""


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, (result.stdout + result.stderr)[-5000:]
    return result.stdout


@pytest.fixture
def url(tmp_path):
    return copy_as_repository(tmp_path / "repository")


@pytest.fixture
def python(tmp_path):
    """That of a new environment, which sees torch and the build tools."""
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", tmp_path / "venv")
    return tmp_path / "venv/bin/python"


@pytest.fixture
def pip(python, bin_dir, tmp_path):
    """Builds with the compiler and the libraries of the checkout's build."""
    cache = dict(
        re.findall(r"(?m)^(\w+):\w+=(.*)", (bin_dir.parent / "CMakeCache.txt").read_text())
    )
    launcher = tmp_path / "launcher"
    ccache = shlex.quote(f"{cache['CMAKE_PREFIX_PATH']}/bin/ccache")
    launcher.write_text(LAUNCHER.format(root=shlex.quote(str(ROOT)), ccache=ccache))
    launcher.chmod(0o755)
    env = os.environ | {
        "PYTHONPATH": "",
        "CONDA_PREFIX": cache["CMAKE_PREFIX_PATH"],
        "CXX": cache["CMAKE_CXX_COMPILER"],
        "CMAKE_CXX_COMPILER_LAUNCHER": str(launcher),
    }
    flags = ["--no-deps", "--no-cache-dir", "-Cbuild-dir=build"]
    flags += [f"-Ccmake.define.NEXTOK_WERROR={cache['NEXTOK_WERROR']}"]
    return lambda *args: run(python, "-m", "pip", *args, *flags, env=env, cwd=tmp_path)


def run_alone(python, code, *args):
    """With nothing of the checkout or of conda in the environment."""
    home = python.parents[2]
    return run(python, "-c", code, *args, cwd=home, env={"HOME": str(home), "PATH": os.defpath})


@pytest.mark.llamacpp
def test_pip_install_from_git_has_llama_cpp(pip, python, url, real_model):
    pip("install", url)  # As users do: in isolation, with the newest build tools from PyPI.
    code = """
import sys, nextok
assert nextok.__file__.startswith(sys.prefix)
import torch
for runtime in ("native", "llamacpp"):
    engine = nextok.Engine(sys.argv[1], runtime=runtime, threads=1, context=256)
    print(*engine.generate("What is the capital of France?", max_tokens=12, stream=True), sep="")
"""
    assert run_alone(python, code, real_model).count("Paris") == 2


def test_a_build_without_highway_says_what_to_install(pip, url):
    hidden = ["-Ccmake.define.CMAKE_DISABLE_FIND_PACKAGE_hwy=ON"]
    with pytest.raises(AssertionError, match="libhwy-dev"):
        pip("install", url, "--no-build-isolation", "--no-index", *hidden)


def check_links(module):
    assert run("nm", "-D", "--defined-only", "-j", module).split() == ["PyInit__native"]
    assert re.findall(r"R(?:UN)?PATH.*\[(.*)\]", run("readelf", "-d", module)) == ["$ORIGIN"]
    # The system's own loader finds every library and every version, so none is conda's.
    links = run("ldd", module, env={"PATH": os.defpath})
    assert "not found" not in links
    for library in re.findall(r"=> (\S+)", links):
        assert library.startswith(("/lib", "/usr/lib", str(module.parent))), links


def test_the_wheel_of_the_core_stands_alone(pip, python, url, real_checkpoint, tmp_path):
    offline = ["--no-build-isolation", "--no-index"]
    pip("wheel", url, *offline, "-Ccmake.define.NEXTOK_CORE_ONLY=ON", "--wheel-dir", tmp_path)
    [wheel] = tmp_path.glob("*.whl")
    print(wheel.name, wheel.stat().st_size, "bytes")
    assert wheel.stat().st_size < 5_000_000
    with zipfile.ZipFile(wheel) as archive:
        assert {"nextok/py.typed", "nextok/_native.pyi"} <= set(archive.namelist())
        for name, words in {
            "highway": ["Google LLC", "END OF TERMS AND CONDITIONS"],
            "nanobind": ["Wenzel Jakob", "Redistributions in binary form"],
            "robin-map": ["Goetghebuer-Planchon", "Permission is hereby granted"],
        }.items():
            text = archive.read(f"nextok/licenses/{name}.txt").decode()
            assert all(each in text for each in words), name
    pip("install", wheel)
    if sys.platform == "linux":
        check_links(next(site_packages(python).glob("nextok/_native*.so")))
    code = """
import sys, nextok, torch, transformers
assert nextok.__file__.startswith(sys.prefix) and not nextok.HAS_ENGINE
torch.set_num_threads(1)
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype="float32")
inputs = tokenizer("The capital of France is", return_tensors="pt")
output = model.generate(**inputs, max_new_tokens=4, custom_generate=nextok.transformers.generate)
print(tokenizer.decode(output[0]))
try:
    nextok.Engine(sys.argv[1])
except nextok.Error as error:
    print(error)
"""
    printed = run_alone(python, code, real_checkpoint)
    assert "Paris" in printed
    assert re.search("only the core.*pip install", printed)

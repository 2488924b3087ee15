import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLS = {"MAKE_PROGRAM": "ninja", "CXX_COMPILER": os.environ.get("CXX", "c++")}


@pytest.fixture(scope="session")
def run():
    """Runs a command, with these variables added, and returns its output."""

    def call(*command, status=0, **variables):
        result = subprocess.run(
            list(map(str, command)),
            env={**os.environ, **{name: str(value) for name, value in variables.items()}},
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == status, (result.stdout + result.stderr)[-4000:]
        return result.stdout if status == 0 else result.stderr

    return call


@pytest.fixture
def examples(tmp_path):
    """A copy outside the checkout."""
    return shutil.copytree(ROOT / "examples", tmp_path / "examples")


@pytest.fixture
def build_app(run):
    """Builds a CMake project that can find only what is in `prefixes`, and gives its program."""

    def build(project, prefixes, *options):
        folder = project / "build"
        run(
            *("cmake", "--fresh", "-G", "Ninja", "-S", project, "-B", folder, *options),
            "-DCMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH=OFF",
            *(f"-DCMAKE_{name}={shutil.which(tool)}" for name, tool in TOOLS.items()),
            f"-DCMAKE_PREFIX_PATH={';'.join(map(str, prefixes))}",
            CONDA_PREFIX="",
        )
        run("cmake", "--build", folder, "--target", "app")
        return folder / "app"

    return build


@pytest.fixture(scope="session")
def dependencies():
    """The environment that the checkout was built with."""
    return Path(os.environ["CONDA_PREFIX"]).resolve()


@pytest.fixture(scope="session")
def highway_alone(dependencies, tmp_path_factory):
    """A prefix with none of the other dependencies."""
    prefix = tmp_path_factory.mktemp("highway")
    for folder in ("include/hwy", "lib/cmake/hwy"):
        shutil.copytree(dependencies / folder, prefix / folder)
    for library in (dependencies / "lib").glob("libhwy*"):
        (prefix / "lib" / library.name).symlink_to(library)
    return prefix

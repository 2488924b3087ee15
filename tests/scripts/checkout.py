"""A miniature checkout with the real scripts, on a machine that has only what a test gives it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# fmt: off
SYSTEM_TOOLS = [
    "awk", "bash", "c++", "cat", "chmod", "cp", "curl", "dirname", "find", "flock", "grep", "head",
    "ln", "mkdir", "mv", "nproc", "perl", "rm", "sed", "sh", "sha256sum", "shasum", "sysctl",
    "uname",
]
# fmt: on

# Stands in for `micromamba ACTION --prefix PREFIX ... NAME=VERSION...`. If the FIFO $HOME/pause
# exists, it stops half-way, with all its packages listed, until the test has opened and closed it.
MANAGER = """#!/bin/sh
echo "$1 ${3##*/}" >>"$HOME/calls"
echo "chatter on standard output"
mkdir -p "$3/conda-meta" "$3/bin"
for pin; do
  case $pin in *=*) : >"$3/conda-meta/${pin%=*}-${pin#*=}-0.json" ;; esac
done
if [ -p "$HOME/pause" ]; then cat "$HOME/pause"; fi
if [ -e "$HOME/offline" ]; then exit 2; fi
ln -sf "$HOME"/packages/* "$3/bin"
"""

COMMAND = """#!/bin/sh
echo "in $(pwd -P) with $# arguments: $*; input: $(cat); prefix: ${CONDA_PREFIX:-none}"
exit "${STATUS:-0}"
"""

PROJECT = """cmake_minimum_required(VERSION 3.25)
project(miniature LANGUAGES NONE)
add_custom_command(OUTPUT bin/nextok DEPENDS command
                   COMMAND cp ${PROJECT_SOURCE_DIR}/command bin/nextok)
add_custom_command(OUTPUT bin/nextok-bench COMMAND ${CMAKE_COMMAND} -E touch bin/nextok-bench)
add_custom_target(program ALL DEPENDS bin/nextok bin/nextok-bench)
enable_testing()
function(nextok_test layer)
  add_custom_target(${layer}_tests ALL COMMAND ${CMAKE_COMMAND} -E touch ${layer}.built)
  add_test(NAME ${layer}_case COMMAND sh -c "! test -e $ENV{HOME}/break_${layer}")
  set_tests_properties(${layer}_case PROPERTIES LABELS ${layer})
endfunction()
add_subdirectory(tests/kv)
add_subdirectory(tests/kv_more)
"""

PYTHON_TESTS = """import os, pathlib, pytest

def test_is_told_the_build():
    assert pathlib.Path(os.environ["NEXTOK_BUILD"], "CMakeCache.txt").exists()
    assert not pathlib.Path.home().joinpath("break_python").exists()

def test_skipped():
    pytest.skip("on purpose")

@pytest.mark.full
def test_slow():
    pass
"""


def write(path, text, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


class Checkout:
    def __init__(self, folder):
        self.home = folder.resolve()
        self.root = self.home / "a checkout"
        self.bin = self.home / "system"
        self.env = {
            "HOME": str(self.home),
            "PATH": str(self.bin),
            # No test may reach the real releases, whatever else it gets wrong.
            "NEXTOK_MICROMAMBA_RELEASES": (self.home / "no-releases").as_uri(),
        }
        self._make_machine()
        self._make_project()

    def _make_machine(self):
        write(self.bin / "micromamba", MANAGER, 0o755)
        for tool in SYSTEM_TOOLS:
            if found := shutil.which(tool):
                (self.bin / tool).symlink_to(found)
        write(self.home / "packages/python", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n', 0o755)
        for tool in ("cmake", "ctest", "ninja"):
            (self.home / "packages" / tool).symlink_to(shutil.which(tool))

    def _make_project(self):
        shutil.copytree(ROOT / "scripts", self.root / "scripts")
        for name in ("run", "test", "CMakePresets.json", "pyproject.toml"):
            shutil.copy(ROOT / name, self.root)
        self.depend_on("cmake=4.4 # A comment.")
        write(self.root / "tests/environment.yml", "name: t\ndependencies:\n  - python=3.12\n")
        write(self.root / "CMakeLists.txt", PROJECT)
        write(self.root / "command", COMMAND, 0o755)
        for layer in ("kv", "kv_more"):
            write(self.root / "tests" / layer / "CMakeLists.txt", f"nextok_test({layer})\n")
        write(self.root / "tests/outside/test_outside.py", PYTHON_TESTS)

    def start(self, script, *args):
        return subprocess.Popen(
            [self.root / script, *args],
            cwd=self.home,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def __call__(self, script, *args, stdin="", status=0):
        with self.start(script, *args) as process:
            stdout, stderr = process.communicate(stdin, timeout=300)
        assert process.returncode == status, stdout + stderr
        return subprocess.CompletedProcess(process.args, status, stdout, stderr)

    def depend_on(self, pin):
        write(self.root / "environment.yml", f"name: n\ndependencies:\n  - {pin}\n")

    def pretend_to_be(self, system):
        (self.bin / "uname").unlink()
        write(self.bin / "uname", f"#!/bin/sh\necho {system}\n", 0o755)

    def pause_installs(self):
        os.mkfifo(self.home / "pause")
        return self.home / "pause"

    @property
    def installs(self):
        calls = self.home / "calls"
        return calls.read_text().splitlines() if calls.exists() else []

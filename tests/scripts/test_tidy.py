"""The project's clang-tidy rules can fail, and the cache of passes hides no finding."""

import json
import shutil
import subprocess
import sys

import pytest

from checkout import ROOT, write

BAD_NAME = "int BadName();\n"


def make_project(root, flags=""):
    write(root / "src/a.h", "#pragma once\n#ifdef BAD\n" + BAD_NAME + "#endif\n")
    write(root / "src/a.cpp", '#include "a.h"\n')
    shutil.copy(ROOT / ".clang-tidy", root)
    source = str(root / "src/a.cpp")
    entry = {"directory": str(root / "build"), "file": source, "command": f"c++ {flags} {source}"}
    write(root / "build/compile_commands.json", json.dumps([entry]))
    return root


def tidy(root, *files, status=0):
    command = [sys.executable, ROOT / "scripts/tidy.py", "--cache", root.parent / "cache"]
    result = subprocess.run(
        [*command, "src/a.cpp", *files], cwd=root, capture_output=True, text=True, check=False
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def project(tmp_path):
    root = make_project(tmp_path.resolve() / "first")
    assert "1 files, 0 passed before" in tidy(root, "src/a.h")
    return root


def test_a_clone_elsewhere_reuses_a_pass(project):
    assert "1 passed before" in tidy(make_project(project.parent / "second"))


@pytest.mark.parametrize("edited", ["src/a.cpp", "src/a.h"])
def test_an_edit_is_checked_until_it_passes(project, edited):
    write(project / edited, BAD_NAME)
    for _ in range(2):
        assert "invalid case style for function 'BadName'" in tidy(project, status=1)


def test_other_flags_are_checked_again(project):
    assert "BadName" in tidy(make_project(project, "-DBAD"), status=1)


def test_other_rules_are_checked_again(project):
    write(project / "src/.clang-tidy", "InheritParentConfig: true\nExtraArgs: [-DBAD]\n")
    assert "BadName" in tidy(project, status=1)


@pytest.mark.parametrize("name", ["src/lone.h", "src/lone.cpp"])
def test_a_file_outside_the_build_is_checked_too(project, name):
    write(project / name, BAD_NAME)
    assert "BadName" in tidy(project, name, status=1)


def make_target(root, texts):
    """Sources that differ only in their names, as CMake lists those of a target."""
    make_project(root)
    names = [f"src/{letter}.cpp" for letter in "abcd"]
    entries = []
    for name, text in zip(names, texts, strict=True):
        write(root / name, '#include "a.h"\n' + text)
        command = f"c++ -o CMakeFiles/all.dir/{name}.o -c {root / name}"
        entries += [
            {"directory": str(root / "build"), "file": str(root / name), "command": command}
        ]
    write(root / "build/compile_commands.json", json.dumps(entries))
    return names[1:]


def test_the_sources_of_a_target_are_read_in_one_run(project, tmp_path, monkeypatch):
    names = make_target(project, [""] * 4)
    spy, log = tmp_path / "bin/clang-tidy", tmp_path / "log"
    write(spy, f'#!/bin/sh\necho "$@" >>{log}\nexec {shutil.which("clang-tidy")} "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", str(spy.parent), prepend=":")
    assert "4 files, 0 passed before, 0 failed" in tidy(project, *names)
    assert log.read_text().count(".cpp") == 1
    assert "4 passed before" in tidy(project, *names)


# The second is of the checks that read only the main file.
@pytest.mark.parametrize("text", [BAD_NAME, "namespace one {}\nnamespace two = one;\n"])
def test_a_finding_among_them_names_its_file(project, text):
    output = tidy(project, *make_target(project, ["", "", text, ""]), status=1)
    assert "src/c.cpp:" in output
    assert "1 failed" in output


def test_sources_that_clash_when_joined_pass_alone(project):
    names = make_target(project, ["namespace {\nstruct Own {};\n}  // namespace\n"] * 4)
    assert "4 files, 0 passed before, 0 failed" in tidy(project, *names)

"""./run, and the set-up that it shares with ./test."""

import os
import shutil
import signal

import pytest

from checkout import Checkout, write


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def test_the_command_gets_what_the_caller_gave(checkout):
    checkout.env["STATUS"] = "7"
    result = checkout("run", "two words", "", stdin="piped", status=7)
    expected = f"in {checkout.home} with 2 arguments: two words ; input: piped; prefix: none\n"
    assert result.stdout == expected
    assert "creating .env/build from environment.yml" in result.stderr


def test_set_up_says_what_it_does_and_keeps_the_rest_in_logs(checkout):
    assert checkout("run").stderr.splitlines() == [
        "nextok: creating .env/build from environment.yml with micromamba (log: .env/build.log)",
        "nextok: configuring build (log: build/configure.log)",
        "nextok: building bin/nextok (log: build/build.log)",
    ]
    assert (checkout.root / ".env/build.log").read_text() == "chatter on standard output\n"
    assert "[1/1]" in (checkout.root / "build/build.log").read_text()


def test_a_step_that_fails_shows_its_log(checkout):
    write(checkout.home / "offline", "")
    assert "chatter on standard output" in checkout("run", status=1).stderr
    (checkout.home / "offline").unlink()
    (checkout.root / "command").unlink()
    assert "missing and no known rule" in checkout("run", status=1).stderr
    write(checkout.root / "CMakeLists.txt", "project(p NONE)\nmessage(FATAL_ERROR on-purpose)")
    shutil.rmtree(checkout.root / "build")
    assert "on-purpose" in checkout("run", status=1).stderr


def test_sets_up_and_builds_only_what_the_command_needs(checkout):
    checkout("run")
    assert checkout.installs == ["create build"]
    assert not list(checkout.root.rglob("*.built"))


def test_builds_the_benchmarks_only_for_bench(checkout):
    checkout("run", "generate", "bench")
    assert not (checkout.root / "build/bin/nextok-bench").exists()
    assert "2 arguments: bench kv;" in checkout("run", "bench", "kv").stdout
    assert (checkout.root / "build/bin/nextok-bench").exists()


def test_is_silent_when_nothing_changed(checkout):
    checkout("run")
    assert checkout("run").stderr == ""
    assert checkout.installs == ["create build"]


def test_rebuilds_after_an_edit_and_runs_nothing_stale(checkout):
    checkout("run")
    write(checkout.root / "command", "#!/bin/sh\necho edited\n", 0o755)
    assert checkout("run").stdout == "edited\n"
    (checkout.root / "command").unlink()
    assert checkout("run", status=1).stdout == ""


def test_updates_the_environment_when_its_file_changes(checkout):
    checkout("run")
    checkout.depend_on("cmake=4.5")
    assert "configuring build" in checkout("run").stderr
    assert checkout.installs == ["create build", "install build"]


@pytest.mark.parametrize("entry", ["cmake", "cmake>=4", "pip:"])
def test_refuses_a_dependency_that_is_not_a_pin(checkout, entry):
    checkout.depend_on(entry)
    assert f"but got '  - {entry}'" in checkout("run", status=1).stderr


def test_starts_again_in_a_checkout_that_has_moved(checkout):
    checkout("run")
    checkout.root = checkout.root.rename(checkout.home / "moved")
    checkout("run")
    assert checkout.installs == ["create build", "create build"]


@pytest.mark.parametrize(
    ("record", "installs"),
    [
        ("cmake-4.4.4-cuda_0.json", []),
        ("cmake-4.40-0.json", ["create build"]),
        ("cmake-extras-4.4-0.json", ["create build"]),
    ],
)
def test_uses_an_active_environment_if_it_has_the_packages(checkout, record, installs):
    active = checkout.home / "active"
    write(active / "conda-meta" / record, "")
    shutil.copytree(checkout.home / "packages", active / "bin", symlinks=True)
    checkout.env["CONDA_PREFIX"] = str(active)
    checkout("run")
    assert checkout.installs == installs


@pytest.mark.parametrize("manager", ["mamba", "conda"])
def test_uses_the_manager_on_the_path(checkout, manager):
    (checkout.bin / "micromamba").rename(checkout.bin / manager)
    assert f"with {manager} " in checkout("run").stderr


def test_a_failed_creation_is_retried(checkout):
    write(checkout.home / "offline", "")
    assert "could not create" in checkout("run", status=1).stderr.splitlines()[-1]
    (checkout.home / "offline").unlink()
    checkout("run")
    assert checkout.installs == ["create build", "create build"]


def test_a_killed_creation_is_not_taken_for_whole_even_when_activated(checkout):
    pause = checkout.pause_installs()
    with checkout.start("run") as process, pause.open("w"):
        os.killpg(process.pid, signal.SIGKILL)
    pause.unlink()
    write(checkout.root / ".env/build/leftover", "")
    checkout.env["CONDA_PREFIX"] = str(checkout.root / ".env/build")
    checkout("run")
    assert checkout.installs == ["create build", "create build"]
    assert not (checkout.root / ".env/build/leftover").exists()


@pytest.mark.parametrize(("tool", "other"), [("flock", "perl"), ("perl", "flock")])
def test_two_runs_at_once_create_one_environment(checkout, tool, other):
    if not (checkout.bin / tool).exists():
        pytest.skip(f"this machine has no {tool}")
    (checkout.bin / other).unlink(missing_ok=True)
    pause = checkout.pause_installs()
    with checkout.start("run") as first, pause.open("w") as gate, checkout.start("run") as second:
        pause.unlink()
        waiting = second.stderr.readline()
        gate.close()
        outputs = [process.communicate("")[0] for process in (first, second)]
    assert "waiting for another run" in waiting
    assert [output.startswith("in ") for output in outputs] == [True, True]
    assert checkout.installs == ["create build"]


def test_gets_a_compiler_on_linux(checkout):
    (checkout.bin / "c++").unlink()
    checkout.pretend_to_be("Linux")
    assert "no C++ compiler" in checkout("run").stderr
    assert checkout("run").stderr == ""
    assert checkout.installs == ["create compiler", "create build"]


def test_says_in_one_line_that_a_compiler_is_missing(checkout):
    (checkout.bin / "c++").unlink()
    checkout.pretend_to_be("Darwin")
    [line] = checkout("run", status=1).stderr.splitlines()
    assert "no C++ compiler" in line
    checkout.env["CXX"] = "absent++"
    [line] = checkout("run", status=1).stderr.splitlines()
    assert "CXX is 'absent++'" in line

"""./test: what it chooses to run, and what it reports."""

import pytest

from checkout import Checkout, write


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def summary(result):
    return result.stdout.rpartition("\n\n")[2].splitlines()


def test_runs_both_suites(checkout):
    assert summary(checkout("test")) == [
        "C++: 2 passed, 0 failed, 0 skipped",
        "Python: 1 passed, 0 failed, 1 skipped",
        "PASSED",
    ]


@pytest.mark.parametrize(
    ("broken", "cpp", "python"),
    [("kv", "1 passed, 1 failed", "1 passed"), ("python", "2 passed", "0 passed, 1 failed")],
)
def test_a_failure_in_either_suite_fails_the_run(checkout, broken, cpp, python):
    write(checkout.home / f"break_{broken}", "")
    lines = summary(checkout("test", status=1))
    assert lines[0].startswith(f"C++: {cpp}")
    assert lines[1].startswith(f"Python: {python}")
    assert lines[2] == "FAILED"


def test_a_layer_is_built_and_tested_alone(checkout):
    write(checkout.home / "break_kv_more", "")
    assert summary(checkout("test", "kv")) == ["C++: 1 passed, 0 failed, 0 skipped", "PASSED"]
    assert [file.name for file in checkout.root.rglob("*.built")] == ["kv.built"]
    assert checkout.installs == ["create build"]


def test_full_adds_the_marked_tests(checkout):
    assert summary(checkout("test", "--full", "outside"))[0].startswith("Python: 2 passed")


@pytest.mark.parametrize("args", [["kvv"], [""], ["kv kv_more"], ["--fast"], ["kv", "outside"]])
def test_refuses_a_bad_argument_before_setting_up(checkout, args):
    [line] = checkout("test", *args, status=2).stderr.splitlines()
    assert f"'{args[-1]}'" in line
    assert checkout.installs == []

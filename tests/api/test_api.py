"""The API is as recorded, the frozen programs run, and the check fails for each kind of break."""

import shutil
import sys
from pathlib import Path

import pytest

import check_api

ROOT = Path(__file__).resolve().parents[2]
SAMPLER = f"{check_api.HEADERS}/nextok/c/sampler.h"


@pytest.fixture
def check(bin_dir, program):
    library = next((bin_dir.parent / "lib").glob("libnextok.*"))

    def run(root, *args, status=0):
        script = ROOT / "scripts/check_api.py"
        python = program(sys.executable)
        result = python(script, "--root", root, "--library", library, *args, status=status)
        return result.stdout + result.stderr

    return run


@pytest.fixture
def changed(tmp_path):
    """A copy of the API with one text replaced."""

    def make(name, old, new):
        for folder in [check_api.HEADERS, "tests/api"]:
            shutil.copytree(ROOT / folder, tmp_path / folder)
        text = (tmp_path / name).read_text()
        assert old in text
        (tmp_path / name).write_text(text.replace(old, new, 1))
        return tmp_path

    return make


def test_the_api_is_as_recorded(check):
    assert "api: 0 problems" in check(ROOT)


@pytest.mark.parametrize(
    "name", ["frozen_c_0_1", pytest.param("frozen_cpp_0_1", marks=pytest.mark.llamacpp)]
)
def test_a_frozen_program_runs(program, tmp_path, name):
    program("make_tiny_model")(tmp_path / "m.gguf", "llama", "{}")
    program(name)(tmp_path / "m.gguf")


@pytest.mark.parametrize(
    ("name", "old", "new", "report"),
    [
        (SAMPLER, "NEXTOK_BF16 = 2", "NEXTOK_BF16 = 3", "broken: value nextok_logit_type"),
        (SAMPLER, "  size_t mask_words;", "size_t a, mask_words;", "broken: field nextok_pick"),
        (SAMPLER, "  double entropy;", "int64_t entropy;", "broken: field nextok_scores.entropy"),
        (SAMPLER, "} nextok_logits;", "int a; } nextok_logits;", "broken: size nextok_logits"),
        (SAMPLER, "} nextok_pick_options;", "int a; } nextok_pick_options;", "has padding"),
        (SAMPLER, "uint64_t* out", "uint32_t* out", "broken: function nextok_sampler_seed"),
        (SAMPLER, "nextok_sampler_undo", "nextok_undo", "declared and not exported: nextok_undo"),
        (SAMPLER, "nextok_sampler_undo", "undo", "exported and not declared: nextok_sampler_undo"),
        ("tests/api/frozen_c_0_1.c", "tokens[0] == 2", "1", "broken: frozen frozen_c_0_1.c"),
    ],
)
def test_a_break_fails_and_cannot_be_recorded(check, changed, name, old, new, report):
    root = changed(name, old, new)
    assert report in check(root, "--record", status=1)
    assert (root / check_api.RECORD).read_text() == (ROOT / check_api.RECORD).read_text()


def test_an_addition_fails_until_it_is_recorded(check, changed):
    root = changed(SAMPLER, "} nextok_pick_options;", "size_t more; } nextok_pick_options;")
    assert "--record: field nextok_pick_options.more" in check(root, status=1)
    check(root, "--record")
    check(root)


@pytest.mark.parametrize("language", ["c", "objective-c"])
def test_clang_builds_the_module(program, tmp_path, language):
    source = "#pragma clang module import CNextok\nnextok_status status = NEXTOK_ERROR_INPUT;\n"
    flags = ["-fmodules", f"-fmodules-cache-path={tmp_path}", "-fsyntax-only", "-Wall", "-Werror"]
    program(check_api.clang())(
        *flags, "-I", ROOT / check_api.HEADERS, f"-x{language}", "-", stdin=source
    )


def test_each_header_stands_alone_in_c99(program):
    headers = sorted((ROOT / check_api.HEADERS).rglob("*.h"))
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wstrict-prototypes", "-Werror"]
    for header in headers:
        program(check_api.clang())(
            *flags, "-fsyntax-only", "-I", ROOT / check_api.HEADERS, "-include", header, "-xc", "-"
        )
    assert len(headers) > 1

"""The layer check passes a small sound project, and fails for each kind of forbidden edge."""

import subprocess
import sys

import pytest

from checkout import ROOT, write

# The compiler is declared to work, which spares each configuration its slowest step.
PROJECT = """cmake_minimum_required(VERSION 3.25)
set(CMAKE_CXX_COMPILER_FORCED ON)
project(miniature LANGUAGES CXX)
option(NEXTOK_CORE_ONLY "" OFF)
foreach(library hwy::hwy fmt::fmt llama GTest::gtest ZLIB::ZLIB)
  add_library(${library} INTERFACE IMPORTED)
endforeach()
include_directories(include src tests)
foreach(folder src/sampling src/decode tests/support)
  add_subdirectory(${folder})
endforeach()
if(NOT NEXTOK_CORE_ONLY)
  add_subdirectory(src/runtime)
endif()
"""
SAMPLING = "src/sampling/CMakeLists.txt"
RUNTIME = "src/runtime/CMakeLists.txt"
SOUND = {
    "CMakeLists.txt": PROJECT,
    "include/nextok/error.h": "#include <stdexcept>\n",
    "include/nextok/sampling.h": '#include "nextok/error.h"\n',
    SAMPLING: "add_library(sampling a.cpp)\ntarget_link_libraries(sampling PRIVATE hwy::hwy)\n",
    "src/sampling/a.cpp": '#include <hwy/highway.h>\n#include "nextok/sampling.h"\n',
    "src/decode/CMakeLists.txt": "add_library(decode INTERFACE)\n"
    "target_link_libraries(decode INTERFACE sampling)\n",
    "src/decode/loop.h": '#include "nextok/sampling.h"\n',
    RUNTIME: "add_library(runtime a.cpp)\n"
    "target_link_libraries(runtime PUBLIC decode llama fmt::fmt)\n",
    "src/runtime/a.cpp": '#include <unistd.h>\n#include "decode/loop.h"\n',
    "src/runtime/llamacpp/a.h": "#include <llama.h>\n",
    "bench/rows.h": '#include "decode/loop.h"\n',
    "bench/timing.h": '#include "bench/rows.h"\n',
    "tests/support/CMakeLists.txt": "add_library(support INTERFACE)\n"
    "target_link_libraries(support INTERFACE GTest::gtest)\n",
    "tests/support/rows.h": "#include <gtest/gtest.h>\n",
}


def link(target, library):
    return f"target_link_libraries({target} PRIVATE {library})"


def check(folder, additions):
    for name in SOUND | additions:
        write(folder / name, SOUND.get(name, "") + additions.get(name, "") + "\n")
    command = [sys.executable, ROOT / "scripts/check_layers.py", folder]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_passes_a_sound_project(tmp_path):
    result = check(tmp_path, {})
    assert (result.returncode, result.stderr) == (0, ""), result.stdout


@pytest.mark.parametrize(
    ("file", "addition", "finding"),
    [
        (SAMPLING, link("sampling", "decode"), "sampling may not use decode"),
        (SAMPLING, link("sampling", "fmt::fmt"), "decode -> sampling -> fmt::fmt"),
        (RUNTIME, link("runtime", "ZLIB::ZLIB"), "unlisted library ZLIB::ZLIB"),
        (RUNTIME, link("runtime", "z"), "unlisted library z"),
        (RUNTIME, link("runtime", "support"), "runtime may not use tests"),
        (RUNTIME, link("runtime", "GTest::gtest"), "runtime may not use GoogleTest"),
        (
            RUNTIME,
            "target_sources(runtime PRIVATE ../sampling/a.cpp)",
            "compiles src/sampling/a.cpp",
        ),
        (
            SAMPLING,
            f"if(NEXTOK_CORE_ONLY)\n{link('sampling', 'llama')}\nendif()",
            "sampling may not use llama.cpp",
        ),
        (
            "CMakeLists.txt",
            "if(NEXTOK_CORE_ONLY)\nadd_subdirectory(src/runtime)\nendif()",
            "runtime is built in the core-only configuration",
        ),
        ("CMakeLists.txt", "message(FATAL_ERROR broken)", "cannot be read"),
        ("src/sampling/a.cpp", '#include "../decode/loop.h"', "sampling may not use decode"),
        ("src/sampling/a.cpp", '#define HWY_TARGET_INCLUDE "decode/loop.h"', "may not use decode"),
        ("src/sampling/a.cpp", "#include HIDDEN", "an include through a macro"),
        ("src/sampling/a.cpp", "#if 0\n#include <zlib.h>\n#endif", "unlisted library of zlib.h"),
        ("src/runtime/a.cpp", "#include <llama.h>", "llama.cpp is optional"),
        ("src/sampling/unused.h", "#include <llama.h>", "sampling may not use llama.cpp"),
        ("src/runtime/a.cpp", '#include "support/rows.h"', "runtime may not use tests"),
        ("src/server/a.h", '#include "decode/loop.h"', "server may use only the public API"),
        ("src/extras/a.h", "", "in extras, which is not a layer"),
        (
            "include/nextok/error.h",
            "#include <fmt/format.h>",
            "a.cpp -> include/nextok/sampling.h -> include/nextok/error.h -> <fmt/format.h>",
        ),
    ],
)
def test_fails_on_a_forbidden_edge(tmp_path, file, addition, finding):
    result = check(tmp_path, {file: addition})
    assert result.returncode == 1
    assert finding in result.stdout, result.stdout + result.stderr


def test_reads_the_cuda_configuration_once_there_is_an_option(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDACXX", "nvcc")
    option = f'option(NEXTOK_CUDA "" OFF)\nif(NEXTOK_CUDA)\n{link("sampling", "llama")}\nendif()'
    assert "sampling may not use llama.cpp" in check(tmp_path, {"CMakeLists.txt": option}).stdout

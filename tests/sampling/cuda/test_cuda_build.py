"""What nvcc makes of the kernels, which the emulator cannot show."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
KERNELS = ROOT / "src/sampling/cuda"

# ptxas may fuse a multiplication or an addition that names no rounding mode. The one approximation
# that is allowed, ex2, feeds only bounds and logprobs.
INEXACT = {
    "fused": r"\b(fma|mad)(\.\w+)*\.f(32|64)\b",
    "fusible": r"\b(add|sub|mul)(\.ftz)?\.f(32|64)\b",
    "flushed": r"\.ftz\b",
    "approximate": r"\b(?!ex2)\w+\.(approx|full)\b",
}


@pytest.fixture(autouse=True)
def _nvcc():
    if not shutil.which("nvcc") and not os.environ.get("CI"):
        pytest.skip("nvcc is not on PATH")


def ptx(folder, sources, *options):
    source = folder / "all.cu"
    source.write_text("".join(f'#include "{each}"\n' for each in sources))
    includes = [f"-I{ROOT / 'include'}", f"-I{ROOT / 'src'}"]
    command = ["nvcc", "-std=c++20", "-arch=sm_80", "-ptx", *includes, *options, source]
    subprocess.run(command, cwd=folder, check=True)
    return (folder / "all.ptx").read_text()


def flaws(text):
    return {name for name, pattern in INEXACT.items() if re.search(pattern, text)}


def test_nothing_is_fused_or_flushed_even_under_fast_math(tmp_path):
    options = (KERNELS / "nvcc.options").read_text().split()
    text = ptx(tmp_path, sorted(KERNELS.glob("*.cu")), "--use_fast_math", *options)
    assert flaws(text) == set()
    assert "div.rn.f32" in text
    assert "div.rn.f64" in text
    assert re.search(r"ld\.global\.nc\.v4\.[bu]32", text)


def test_the_check_finds_each_flaw_without_the_options(tmp_path):
    text = ptx(tmp_path, [KERNELS / "logprobs.cu"], "--use_fast_math", "--expt-relaxed-constexpr")
    assert flaws(text) >= {"fused", "fusible", "flushed"}
    assert flaws("div.approx.f32") == flaws("div.full.f32") == {"approximate"}


@pytest.mark.full
def test_the_script_for_gpu_machines_builds():
    subprocess.run([ROOT / "scripts/check-gpu", "--build-only"], check=True)
    run = subprocess.run([ROOT / "build-gpu/sampling_gpu_checks", "1"], check=False)
    assert run.returncode in {0, 77}  # Passed, or found no GPU.

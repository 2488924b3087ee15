"""The examples of docs/guides/python.md and examples/, and the benchmark."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import nextok
from support.pypi import python_with

ROOT = Path(__file__).resolve().parents[2]
MANUAL = (ROOT / "docs/guides/python.md").read_text()
MODEL = '"HuggingFaceTB/SmolLM2-135M-Instruct"'


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=1800, check=False)
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


@pytest.mark.filterwarnings("error::nextok.NextokWarning")
def test_the_manual_runs(real_model, real_checkpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "".join(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL))
    code = code.replace(f"Engine({MODEL}", f"Engine({str(real_model)!r}, threads=1")
    names = {}
    exec(code.replace(MODEL, repr(str(real_checkpoint))), names)
    assert "Paris" in names["reply"].text
    assert list(json.loads(names["answer"].text)) == ["city"]
    assert names["healed"].startswith("Five, Four, Three")


def test_the_manual_lists_the_stable_names():
    stable = MANUAL.partition("## Stable names")[2].partition("\n## ")[0]
    assert set(nextok.__all__) <= set(re.findall(r"`(\w+)`", stable))


def test_the_benchmark_reports_each_case(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["python_sampler.py", "--rounds=1", "--json"])
    runpy.run_path(str(ROOT / "bench/python_sampler.py"), run_name="__main__")
    tables = json.loads(capsys.readouterr().out)
    assert (len(tables["overhead"]), len(tables["transformers"])) == (4, 12)


@pytest.mark.full
def test_llguidance_holds_even_a_random_model_to_the_schema(checkpoint):
    python = python_with("llguidance==1.9.1")
    pet = json.loads(output_of(python, ROOT / "examples/llguidance_json.py", checkpoint))
    assert re.fullmatch("[a-z]{3,12}", pet.pop("animal"))
    assert pet in [{"legs": legs} for legs in range(9)]


@pytest.mark.full
def test_ray_gives_the_same_replies_on_one_worker_and_on_two(checkpoint, monkeypatch, tmp_path):
    python = python_with("ray[data]==2.61.0")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # On any system: use loopback.
    # Even with statistics off, Ray asks the clouds' metadata services where it is, unless it finds
    # a cluster's configuration.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    monkeypatch.setenv("HOME", str(tmp_path))

    def run(workers):
        printed = output_of(python, ROOT / "examples/ray_batch.py", checkpoint, str(workers))
        rows = json.loads(next(line for line in printed.splitlines() if line.startswith("[{")))
        assert len({row["worker"] for row in rows}) == workers
        return [row["reply"] for row in rows]

    replies = run(1)
    assert len(set(replies)) == 8
    assert run(2) == replies

"""The benchmarks measure what they say. No test depends on how fast the machine is."""

import itertools
import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

CASES = ["greedy", "top_k", "penalties", "min_p", "top_p", "temperature", "logprobs"]
MORE = ["dry", "top_n_sigma", "typical_p", "xtc", "dynatemp"]


@pytest.mark.llamacpp
def test_the_sampler_is_timed_in_every_case_on_every_kind_of_row(nextok, tiny):
    timings = json.loads(nextok("bench", "sampler", "--json", "-m", tiny()).stdout)
    rows = [*itertools.product(["peaked", "flat"], [49152, 151936, 248320]), ("real", 263)]
    measured = [(each["case"], (each["rows"], each["vocab"])) for each in timings]
    cases = CASES + MORE + [f"{case}+top_k" for case in MORE]
    assert sorted(measured) == sorted(itertools.product(cases, rows))
    for each in timings:
        assert 0 < each["nextok_us"] <= each["nextok_p99_us"]
        assert min(each["floor_us"], each["nextok_mean_us"]) > 0
        assert (each["llama_us"] is None) == (each["case"] == "logprobs")


def test_the_chart_shows_the_peaked_rows_of_the_largest_vocabulary():
    times = {"case": "top_k", "rows": "peaked", "vocab": 9000, "floor_us": 15}
    timings = [
        times | {"nextok_us": 20, "llama_us": 2000},
        times | {"nextok_us": 33, "llama_us": 3333, "rows": "flat"},
        times | {"nextok_us": 44, "llama_us": 4444, "vocab": 5},
    ]
    script = Path(__file__).resolve().parents[2] / "bench/chart.py"
    chart = subprocess.check_output([sys.executable, script], input=json.dumps(timings), text=True)
    labels = [text for text in ElementTree.fromstring(chart).itertext() if text.strip()]
    assert "9,000 logits" in labels[0]
    assert labels[-3:] == ["top_k", "20", "2,000"]


def test_the_loop_and_the_masks_are_timed(nextok):
    result = nextok("bench", "decode", "--json")
    figures = {each["name"]: each["value"] for each in json.loads(result.stdout)}
    pipelined = "1 ms pass and 1 ms callback, "
    ratio = figures[pipelined + "worker"] / figures[pipelined + "inline"]
    assert figures["worker against inline"] == ratio
    assert figures["loop and sampler, at token 100,000"] > 0
    assert figures["top_p, single_line against no mask"] > 0
    assert result.stderr == ""


def test_speculation_is_timed_in_each_mode(nextok, tiny):
    model = tiny({"llama.context_length": 4096})
    result = nextok("bench", "decode", "--json", "-m", model, "--draft", model, "--threads", 1)
    figures = {each["name"]: each["value"] for each in json.loads(result.stdout)}
    for mode in ["match", "coupled", "rejection"]:
        assert figures[f"write a story, sampled, {mode}, speed"] > 0
    assert figures["write a story, sampled, rejection, accepted"] == 100, "it drafts for itself"
    assert "--model" in nextok.refuses("bench", "decode", "--draft", "lookup")


@pytest.mark.llamacpp
def test_the_llama_sampler_is_timed_beside_the_stock_chain(nextok, tiny):
    for model, rows in [([], ("peaked", 151936)), (["-m", tiny()], ("real", 263))]:
        timings = json.loads(nextok("bench", "llama", "--json", *model).stdout)
        assert [each["case"] for each in timings] == CASES[:-1]
        for each in timings:
            assert (each["rows"], each["vocab"]) == rows
            assert min(each[f"{way}_us"] for way in ["array", "stock", "plug_in", "direct"]) > 0


def test_the_tokenizer_is_timed_on_prose_and_on_runs(nextok, tiny, runtimes):
    prose = Path(__file__).parents[2] / "bench/data/prose.txt"
    result = nextok("bench", "tokenizer", "--tokenizer", tiny(), "--text", prose, "--json")
    figures = {each["name"]: each["value"] for each in json.loads(result.stdout)}
    assert {"load", "cold", "warm", "run_of_spaces_4096k"} <= figures.keys()
    assert ("llama_cpp" in figures) == ("llamacpp" in runtimes)
    assert min(figures.values()) > 0
    assert "other ids" not in result.stderr

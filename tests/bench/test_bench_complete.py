import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

PROSE = Path(__file__).parents[2] / "bench/data/prose.txt"


def test_the_benchmark_gives_every_figure(nextok, tiny):
    flags = ["bench", "complete", "-m", tiny(), "--threads", 1, "--text", PROSE, "--json"]
    result = nextok(*flags, "--words", 1, "--typed", 0, "--depth", 50)
    figures = {each["name"]: each["value"] for each in json.loads(result.stdout)}
    for ratio, over, under in [
        ("keystroke against a decode step", "keystroke, first token", "decode step"),
        ("deletion against a decode step", "deletion, first token", "decode step"),
        ("16 tokens, four against one", "16 tokens, four candidates", "16 tokens, one candidate"),
        ("cold against a restore", "cold, first token", "restore from a file, first token"),
    ]:
        assert figures[ratio] == figures[over] / figures[under] > 0
    assert "100000 are needed" in nextok.refuses(*flags, "--words", 100000)
    assert "100000 are needed" in nextok.refuses(
        *flags, "--words", 0, "--typed", 0, "--depth", 100000
    )
    assert "100000 are needed" in nextok.refuses(*flags, "--words", 0, "--typed", 100000)


def measure(nextok, model, words, typed):
    flags = ["-m", model, "--text", PROSE, "--words", words, "--typed", typed, "--depth", 0]
    text = nextok("bench", "complete", *flags, "--json").stdout
    return text, {each["name"]: each["value"] for each in json.loads(text)}


def test_healing_and_thresholds_do_their_work_on_the_real_model(nextok, real_model):
    text, figures = measure(nextok, real_model, 20, 120)
    assert figures["words finished, healing"] >= max(2 * figures["words finished, no control"], 25)
    low, high = (figures[f"min_confidence {each}, wrong suggestions"] for each in (0.05, 0.7))
    assert low > 2 * high
    assert figures["min_confidence 0.3, keystrokes saved"] > 10
    script = PROSE.parents[1] / "chart_thresholds.py"
    chart = subprocess.run(
        [sys.executable, script], input=text, capture_output=True, text=True, check=True
    )
    assert len(ElementTree.fromstring(chart.stdout).findall("{*}circle")) == 7


@pytest.mark.full
def test_confidence_predicts_the_right_words(nextok, real_model):
    _, figures = measure(nextok, real_model, 300, 0)
    assert figures["two letters, area under the ROC curve"] >= 0.78
    assert figures["two letters, calibration error"] < 0.1
    assert figures["two letters, best of four is right"] >= figures["two letters, greedy is right"]


def test_the_phrases_benchmark_runs(nextok, tiny):
    result = nextok("bench", "phrases", "-m", tiny(), "--threads", 1, "--json")
    assert all(each["value"] > 0 for each in json.loads(result.stdout))

import json
from pathlib import Path

PROSE = Path(__file__).parents[2] / "bench/data/prose.txt"


def test_the_benchmark_gives_every_figure(nextok, tiny):
    flags = ["bench", "complete", "-m", tiny(), "--threads", 1, "--text", PROSE, "--json"]
    result = nextok(*flags, "--words", 1, "--depth", 50)
    figures = {each["name"]: each["value"] for each in json.loads(result.stdout)}
    for ratio, over, under in [
        ("keystroke against a decode step", "keystroke, first token", "decode step"),
        ("deletion against a decode step", "deletion, first token", "decode step"),
        ("16 tokens, four against one", "16 tokens, four candidates", "16 tokens, one candidate"),
        ("cold against a restore", "cold, first token", "restore from a file, first token"),
    ]:
        assert figures[ratio] == figures[over] / figures[under] > 0
    assert "100000 are needed" in nextok.refuses(*flags, "--words", 100000)
    assert "100000 are needed" in nextok.refuses(*flags, "--words", 0, "--depth", 100000)


def test_healing_doubles_the_words_that_the_real_model_finishes(nextok, real_model):
    flags = ["-m", real_model, "--text", PROSE, "--words", 20, "--depth", 0, "--json"]
    figures = json.loads(nextok("bench", "complete", *flags).stdout)
    none, _, healing = (each["value"] for each in figures[:3])
    assert healing >= max(2 * none, 25)

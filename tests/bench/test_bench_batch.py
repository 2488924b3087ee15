"""bench/batch.py runs. Its figures are not judged here."""

import json
import subprocess
import sys

from support.repository import ROOT


def test_reports_each_figure(nextok, tiny):
    command = [sys.executable, ROOT / "bench/batch.py", tiny(), "--nextok", nextok.path, "--json"]
    sizes = ["--threads=1", "--rounds=1", "--requests=8", "--max-tokens=4", "--lines=20"]
    figures = json.loads(subprocess.check_output([*command, *sizes]))
    assert list(figures)[2:] == [
        "batch / engine, by round",
        "peak MB for 2 lines",
        "peak MB for 20 lines",
    ]
    assert figures["engine, tokens/s"] > 0

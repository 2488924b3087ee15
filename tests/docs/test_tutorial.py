"""Follows docs/tutorial.md from top to bottom, and holds each command to the output it shows.

The page is read by these rules:

- An `sh` block is run, unless the comment `<!-- not run: … -->` stands before it.
- A `text` block is the standard output of the block before it. `…` stands for any text.
- A block after "Save … as `NAME`:" is written to that file.
"""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from support.served import Served

ROOT = Path(__file__).resolve().parents[2]
TUTORIAL = (ROOT / "docs/tutorial.md").read_text()
BLOCK = re.compile(r"^(.*)\n+```(\w+)\n((?s:.*?))^```$", re.MULTILINE)
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
URL = "http://127.0.0.1:8080"


class Shell:
    """Runs scripts one after another, and keeps their variables as one terminal would."""

    def __init__(self, folder, variables):
        self.folder = folder
        self.variables = variables

    def run(self, script):
        saved = self.folder / "variables"
        result = subprocess.run(
            ["bash", "-aec", f"{script}\nenv -0 > {shlex.quote(str(saved))}"],
            cwd=self.folder,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=900,
            check=False,
        )
        assert result.returncode == 0, script + result.stdout[-2000:] + result.stderr[-2000:]
        assert "warning:" not in result.stderr, script + result.stderr
        self.variables = dict(each.split("=", 1) for each in saved.read_text().split("\0")[:-1])
        return result.stdout


@pytest.fixture
def shell(bin_dir, tmp_path):
    """A terminal in a folder that looks like a built clone, so the real one gets no files."""
    (tmp_path / "build").symlink_to(bin_dir.parent)
    (tmp_path / ".env").mkdir()
    (tmp_path / ".env/build").symlink_to(Path(os.environ["CONDA_PREFIX"]).resolve())
    (tmp_path / "run").symlink_to(bin_dir / "nextok")
    variables = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(bin_dir.parent / "python"),
        "no_proxy": "127.0.0.1",
    }
    del variables["CONDA_PREFIX"]  # The reader has no environment active.
    variables.pop("NEXTOK_API_KEY", None)
    return Shell(tmp_path, variables)


def test_the_tutorial_gives_the_output_that_it_shows(shell, nextok, real_model, tmp_path):
    output, server, checked = None, None, 0
    with ExitStack() as stack:
        for lead, language, body in BLOCK.findall(TUTORIAL):
            if saved_as := re.fullmatch(r"Save .*as `(\S+)`:", lead):
                (tmp_path / saved_as[1]).write_text(body)
            elif language == "text":
                pattern = ".*".join(map(re.escape, body.strip().split("…")))
                assert re.fullmatch(pattern, output.strip()), output
                checked += 1
            elif lead.startswith("<!-- not run: "):
                output = None
            elif serve := re.fullmatch(r"nextok serve (.*) --port 8080 &\n", body):
                flags = shell.run(f"printf '%s\\n' {serve[1]}").splitlines()
                server = stack.enter_context(closing(Served(nextok, tmp_path / "log", *flags)))
            else:
                assert language == "sh", f"nothing tests this block:\n{body}"
                script = body.replace(MODEL, shlex.quote(str(real_model)))
                if URL in script:
                    script = script.replace(URL, server.url)
                assert not re.search(r":8080\b", script), "only the test's own server is called"
                output = shell.run(script)
    assert checked == TUTORIAL.count("```text") > 0

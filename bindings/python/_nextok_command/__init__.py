"""Starts the `nextok` program. It is outside the package, so that it need not wait for NumPy."""

import os
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parents[1] / "nextok/bin/nextok"
    if not program.exists():
        sys.exit("error: this build of nextok has only the core, and no command")
    os.execv(program, ["nextok", *sys.argv[1:]])

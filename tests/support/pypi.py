"""Outside tools that conda-forge lacks, installed from PyPI on first use."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[2] / ".env" / "pypi"


def python_with(*pip_arguments):
    """The Python of a virtual environment that adds these packages to the tests' own."""
    key = hashlib.sha256(repr((sys.prefix, sys.version, pip_arguments)).encode()).hexdigest()
    environment = FOLDER / key[:12]
    python = environment / "bin" / "python"
    FOLDER.mkdir(parents=True, exist_ok=True)
    with environment.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (environment / "whole").exists():
            shutil.rmtree(environment, ignore_errors=True)
            venv = [sys.executable, "-m", "venv", "--system-site-packages", "--without-pip"]
            subprocess.run([*venv, environment], check=True)
            pip = [python, "-m", "pip", "install", "--quiet", "--no-compile", *pip_arguments]
            result = subprocess.run(pip, capture_output=True, text=True, check=False)
            if result.returncode != 0:
                give_up = pytest.fail if "CI" in os.environ else pytest.skip
                give_up(f"cannot install {' '.join(pip_arguments)}: {result.stderr[-500:]}")
            (environment / "whole").touch()
    return python


def site_packages(python):
    """Where python_with() put its packages."""
    return next(python.parents[1].glob("lib/python*/site-packages"))

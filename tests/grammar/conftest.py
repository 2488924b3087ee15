"""Puts the package that the build has made on the path."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(Path(os.environ.get("NEXTOK_BUILD", ROOT / "build")).resolve() / "python"))

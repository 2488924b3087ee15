"""Writes nextok/settings.py, the types of the Python keywords, from the C++ tables of settings.

After `./test python` has built the module: `.env/tools/bin/python scripts/python_settings.py`.
"""

import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FILE = ROOT / "bindings/python/nextok/settings.py"
HEADER = '''"""The keywords of each setting. None is the same as leaving one out.

scripts/python_settings.py writes this file from the tables of the C++ library.
"""

from collections.abc import Iterable, Mapping
from typing import Literal, TypedDict
'''
CLASSES = {
    "sampling": 'SamplingSettings(TypedDict, total=False):\n    """The settings of one pick."""',
    "decode": 'Settings(SamplingSettings, total=False):\n    """The settings of a whole reply."""',
}


def render(tables: dict[str, list[tuple[str, str, str, str]]]) -> str:
    lines = [HEADER]
    for table, head in CLASSES.items():
        lines += ["", f"class {head}", ""]
        for name, alias, annotation, meaning in tables[table]:
            lines += [f"    # {line}" for line in textwrap.wrap(f"{meaning}.", 94)]
            lines += [f"    {key}: {annotation} | None" for key in (name, alias) if key]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT / "build/python"))
    from nextok._native import describe_settings

    FILE.write_text(render(describe_settings()))

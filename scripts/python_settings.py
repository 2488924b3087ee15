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

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict

Json: TypeAlias = Mapping[str, Any] | Sequence[Any] | str | bool
'''
CLASSES = {
    "sampling": 'SamplingSettings(TypedDict, total=False):\n    """The settings of one pick."""',
    "decode": 'Settings(SamplingSettings, total=False):\n    """The settings of a whole reply."""',
    "request": 'RequestOptions(Settings, total=False):\n    """All that a request can set."""',
    "engine": 'EngineOptions(TypedDict, total=False):\n    """The options of loading a model."""',
}
# Engine() turns a path into a string.
WIDER = {"draft": "str | PathLike[str]"}


def render(tables: dict[str, list[tuple[str, str, str, str]]]) -> str:
    lines = [HEADER]
    for table, head in CLASSES.items():
        lines += ["", f"class {head}", ""]
        for name, alias, annotation, meaning in tables[table]:
            lines += [f"    # {line}" for line in textwrap.wrap(f"{meaning}.", 94)]
            kind = WIDER.get(name, annotation)
            lines += [f"    {key}: {kind} | None" for key in (name, alias) if key]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT / "build/python"))
    from nextok._native import describe_settings

    FILE.write_text(render(describe_settings()))

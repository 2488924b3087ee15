"""Prints src/chat/jinja/unicode_tables.h: how this Python classifies and cases characters."""

import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterable

CODES = range(sys.maxunicode + 1)
HEAD = f"""\
// Made by scripts/unicode_tables.py, for Unicode {unicodedata.unidata_version}. Do not edit.
#pragma once

namespace nextok::chat::jinja {{

// Each `stride`th character from `first` to `last` moves as far as `first` does to `target`.
struct CaseRun {{
  char32_t first, last, stride, target;
}};

struct CaseExpansion {{
  char32_t code;
  const char* text;
}};

// A set of characters is the sorted codes at which membership changes.
// clang-format off"""


def table(kind: str, name: str, entries: Iterable[str]) -> str:
    rows = textwrap.fill(", ".join(entries), 100, initial_indent="  ", subsequent_indent="  ")
    return f"inline constexpr {kind} k{name}[] = {{\n{rows}}};"


def character_set(name: str, has: Callable[[str], bool]) -> str:
    member = [False, *(has(chr(code)) for code in CODES)]
    return table("char32_t", name, (hex(c) for c in CODES if member[c] != member[c + 1]))


def case_mapping(name: str, change: Callable[[str], str]) -> str:
    runs: list[tuple[int, int, int, int]] = []
    expansions = []
    for code in CODES:
        text = change(chr(code))
        if len(text) > 1:
            escaped = "".join(c if c.isascii() else f"\\u{ord(c):04x}" for c in text)
            expansions.append(f'{{{code:#x},"{escaped}"}}')
        elif ord(text) != code:
            first, last, stride, target = runs[-1] if runs else (0, 0, 1, 0)
            strides = (1, 2) if first == last else (stride,)
            if ord(text) - code == target - first and code - last in strides:
                runs[-1] = (first, code, code - last, target)
            else:
                runs.append((code, code, 1, ord(text)))
    entries = (f"{{{a:#x},{b:#x},{stride},{target:#x}}}" for a, b, stride, target in runs)
    run_table = table("CaseRun", f"{name}Runs", entries)
    return f"{run_table}\n{table('CaseExpansion', f'{name}Expansions', expansions)}"


def is_cased(character: str) -> bool:
    return character.islower() or character.istitle()


def is_case_ignorable(character: str) -> bool:
    """Python shows this property only in whether a sigma after the character is final."""
    return f"A{character}Σ".lower()[-1] != f"1{character}Σ".lower()[-1]


def main() -> None:
    print(HEAD)
    print(character_set("Space", str.isspace))
    print(character_set("Decimal", str.isdecimal))
    print(character_set("Printable", str.isprintable))
    print(character_set("Cased", is_cased))
    print(character_set("CaseIgnorable", is_case_ignorable))
    print(case_mapping("Lower", str.lower))
    print(case_mapping("Upper", str.upper))
    print(case_mapping("Title", str.title))
    print("// clang-format on\n\n}  // namespace nextok::chat::jinja")


if __name__ == "__main__":
    main()

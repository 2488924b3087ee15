"""Checks the C API and the frozen programs against their record, or with --record adds to it."""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

RECORD = "tests/api/record.txt"
HEADERS = "bindings/c/include"


def run(*command: str | Path, stdin: str = "") -> str:
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"api: {command[0]} failed:\n{result.stderr}")
    return result.stdout


def clang() -> Path:
    """That of the tools environment, whose package has only the name with a version."""
    return max(Path(sys.executable).parent.glob("clang-[0-9][0-9]"), default=Path("clang"))


def declarations(headers: Path) -> list[Any]:
    dump = ["-fsyntax-only", "-Xclang", "-ast-dump=json", "-I", str(headers), "-xc", "-"]
    tree = json.loads(run(clang(), *dump, stdin="#include <nextok.h>\n"))
    return [node for node in tree["inner"] if node.get("name", "").startswith("nextok_")]


def members(node: Any, kind: str) -> list[Any]:
    return [each for each in node.get("inner", []) if each["kind"] == kind]


def facts_of(node: Any) -> Iterator[tuple[str, str]]:
    """Each is a line of the record, and a C expression whose value ends that line, if any."""
    name = node["name"]
    if node["kind"] in {"FunctionDecl", "TypedefDecl"}:
        kind = "function" if node["kind"] == "FunctionDecl" else "type"
        yield f"{kind} {name}: {node['type']['qualType']}", ""
    for constant in members(node, "EnumConstantDecl"):
        yield f"value {name}.{constant['name']}: ", constant["name"]
    fields = members(node, "FieldDecl")
    for field in fields:
        line = f"field {name}.{field['name']}: {field['type']['qualType']} at "
        yield line, f"offsetof({name}, {field['name']})"
    if fields and fields[0]["name"] != "struct_size":
        # It cannot grow, not even into its padding.
        yield f"size {name}: {len(fields)} fields in ", f"sizeof({name})"


def padding_of(node: Any) -> str:
    """A caller need not zero padding, so a later field that lay there could hold anything."""
    name = node["name"]
    fields = [field["name"] for field in members(node, "FieldDecl")]
    if fields[:1] != ["struct_size"] or not name.endswith(("_options", "_request", "_loop")):
        return ""
    total = " + ".join(f"sizeof((({name}*)0)->{field})" for field in fields)
    return f'_Static_assert({total} == sizeof({name}), "{name} has padding");'


def measure(headers: Path, nodes: list[Any]) -> set[str]:
    """The facts, as the C compiler lays them out."""
    lines = ["#include <nextok.h>", "#include <stdio.h>", *map(padding_of, nodes)]
    lines.append("int main(void) {")
    for text, value in (fact for node in nodes for fact in facts_of(node)):
        lines.append(f'printf("{text}%ld\\n", (long){value});' if value else f'puts("{text}");')
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "facts"
        compiler = os.environ.get("CC", "cc")
        run(compiler, "-I", headers, "-o", program, "-xc", "-", stdin="\n".join([*lines, "}"]))
        return set(run(program).splitlines())


def export_problems(library: Path, nodes: list[Any]) -> list[str]:
    flags, prefix = (["-gU"], "_") if sys.platform == "darwin" else (["-D", "--defined-only"], "")
    listing = run("nm", *flags, library).splitlines()
    exported = {line.split()[-1].removeprefix(prefix) for line in listing}
    declared = {node["name"] for node in nodes if node["kind"] == "FunctionDecl"}
    return [f"declared and not exported: {name}" for name in sorted(declared - exported)] + [
        f"exported and not declared: {name}" for name in sorted(exported - declared)
    ]


def frozen_programs(root: Path) -> set[str]:
    return {
        f"frozen {file.name}: {hashlib.sha256(file.read_bytes()).hexdigest()[:16]}"
        for file in (root / RECORD).parent.glob("frozen_*")
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true", help="add what is new; never a break")
    parser.add_argument("--root", type=Path, default=Path(__file__).resolve().parent.parent)
    parser.add_argument("--library", type=Path, help="by default, the one in build/lib")
    options = parser.parse_args()
    root: Path = options.root
    suffix = "dylib" if sys.platform == "darwin" else "so"

    nodes = declarations(root / HEADERS)
    facts = measure(root / HEADERS, nodes) | frozen_programs(root)
    recorded = set((root / RECORD).read_text().splitlines())
    problems = [f"broken: {line}" for line in sorted(recorded - facts)]
    problems += export_problems(options.library or root / f"build/lib/libnextok.{suffix}", nodes)
    if options.record and not problems:
        (root / RECORD).write_text("".join(f"{line}\n" for line in sorted(facts)))
    else:
        problems += [f"new, so run with --record: {line}" for line in sorted(facts - recorded)]
    print(*problems, f"api: {len(problems)} problems in {len(facts)} facts", sep="\n")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())

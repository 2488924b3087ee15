"""Checks the link and include graphs of each configuration against the table in layers.py."""

import argparse
import functools
import os
import re
import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import layers
from cmake_model import ConfigureError, Target, read_targets

# Every branch of an #if counts, so a platform that is not this one is checked too. Highway includes
# the file that HWY_TARGET_INCLUDE names.
INCLUDE = re.compile(
    r"^[ \t]*#[ \t]*(?:include|define[ \t]+HWY_TARGET_INCLUDE)[ \t]*(?:\\\n[ \t]*)?"
    r'(?:"(?P<quoted>[^"]+)"|<(?P<angled>[^>]+)>|(?P<macro>\w+))',
    re.MULTILINE,
)
SHIPPED_FOLDERS = ("src", "include", "bench", "bindings", "examples")
CODE_SUFFIXES = {".c", ".cpp", ".cu", ".cuh", ".h"}


@dataclass(frozen=True)
class Node:
    """A target, a file or a library, and the layer or library that it counts as."""

    name: str
    owner: str


def violations(start: Node, edges: Callable[[Node], Iterable[Node]]) -> Iterator[str]:
    """The shortest path from `start` to each thing that its layer may not use."""
    if start.owner not in layers.MAY_USE:
        yield f"{start.name} is in {start.owner}, which is not a layer"
        return
    allowed = layers.allowed_for(start.owner)
    paths = {start: start.name}
    queue = deque([start])
    while queue:
        node = queue.popleft()
        for used in edges(node):
            if used in paths:
                continue
            paths[used] = f"{paths[node]} -> {used.name}"
            if used.owner in allowed:
                queue.append(used)
            else:
                yield f"{start.owner} may not use {used.owner}: {paths[used]}"


def private_includes(file: Node, includes: Callable[[Node], Iterable[Node]]) -> Iterator[str]:
    """Each header behind the public API that a front end includes."""
    for used in includes(file) if file.owner in layers.FRONT_ENDS else []:
        if used.name.startswith("src/") and used.owner not in layers.FRONT_ENDS | {"base"}:
            yield f"{file.owner} may use only the public API: {file.name} -> {used.name}"


def stray_llama(file: Node, includes: Callable[[Node], Iterable[Node]]) -> Iterator[str]:
    """Each header of llama.cpp in a source that a build without it would compile."""
    if file.name.startswith("src/") and not file.name.startswith(layers.LLAMA_CPP_FOLDERS):
        for used in includes(file):
            if used.owner == "llama.cpp":
                yield f"llama.cpp is optional, but {file.name} includes {used.name}"


@functools.cache
def includes_of(file: Path) -> list[re.Match[str]]:
    return list(INCLUDE.finditer(file.read_text(encoding="utf-8", errors="replace")))


class Graph:
    """One configuration of a project."""

    def __init__(self, root: Path, build: Path, options: list[str]) -> None:
        self._root = root
        self._build = build
        self._targets = read_targets(root, build, options)

    def check_targets(self, core_only: bool) -> Iterator[str]:
        for target in self._targets.values():
            node = self._target_node(target.name)
            if node.owner == layers.TESTS:
                continue
            if core_only and node.owner not in layers.CORE | {"nextok", "bindings", "examples"}:
                yield f"{target.name} is built in the core-only configuration"
            yield from violations(node, self._links)
            yield from self._check_sources(target, node)

    def check_files(self) -> Iterator[str]:
        """Takes in the headers that no target includes, and the sources that none compiles."""
        folders = {self._root / "include", self._root / "src", self._root / "tests", self._root}
        for target in self._targets.values():
            # A test's own folders may hold a stand-in for a library's header.
            if self._target_node(target.name).owner != layers.TESTS:
                folders.update(self._own_folders(target))
        includes = functools.partial(self._includes, sorted(folders))
        for folder in SHIPPED_FOLDERS:
            for file in sorted((self._root / folder).rglob("*")):
                if file.suffix in CODE_SUFFIXES:
                    node = self._file_node(file)
                    yield from violations(node, includes)
                    yield from private_includes(node, includes)
                    yield from stray_llama(node, includes)

    def _own_folders(self, target: Target) -> list[Path]:
        # The environment may lie inside the checkout, but its headers are not the project's.
        return [
            folder
            for folder in target.include_folders
            if self._is_own(folder) and not folder.is_relative_to(self._root / ".env")
        ]

    def _check_sources(self, target: Target, node: Node) -> Iterator[str]:
        folders = self._own_folders(target)
        for file in target.sources:
            source = self._file_node(file)
            if source.owner == node.owner:
                yield from violations(source, functools.partial(self._includes, folders))
            elif node.owner in layers.MAY_USE and source.owner != "base":
                yield f"{target.name} of {node.owner} compiles {source.name} of {source.owner}"

    def _is_own(self, path: Path) -> bool:
        return path.is_relative_to(self._root) or path.is_relative_to(self._build)

    def _file_node(self, file: Path) -> Node:
        if file.is_relative_to(self._build):
            return Node(str(file), "base")  # Generated; what it includes is still followed.
        name = Path(os.path.relpath(file, self._root))
        return Node(str(name), layers.layer_of(name))

    def _target_node(self, name: str) -> Node:
        if name not in self._targets:
            return Node(name, layers.library_of_target(name))
        return Node(name, self._file_node(self._targets[name].folder / "CMakeLists.txt").owner)

    def _links(self, node: Node) -> list[Node]:
        target = self._targets.get(node.name)
        return [self._target_node(name) for name in sorted(target.links)] if target else []

    def _includes(self, folders: Iterable[Path], node: Node) -> Iterator[Node]:
        if node.owner in layers.LIBRARIES:
            return
        file = self._root / node.name
        for include in includes_of(file):
            if include["macro"]:
                yield Node(include["macro"], "an include through a macro")
                continue
            name = include["quoted"] or include["angled"]
            search = [file.parent, *folders] if include["quoted"] else folders
            found = next((each / name for each in search if (each / name).is_file()), None)
            if found:
                yield self._file_node(found.resolve())
            elif library := layers.library_of_header(name):
                yield Node(f"<{name}>", library)


def configurations(root: Path) -> dict[str, list[str]]:
    chosen = {"full": [], "core-only": ["-DNEXTOK_CORE_ONLY=ON"]}
    if re.search(r"^option\(NEXTOK_CUDA\b", (root / "CMakeLists.txt").read_text(), re.MULTILINE):
        if os.environ.get("CUDACXX") or shutil.which("nvcc"):
            chosen["CUDA"] = ["-DNEXTOK_CUDA=ON"]
        else:
            print("layers: the CUDA configuration is skipped, since nvcc is not on PATH")
    return chosen


def check(root: Path, name: str, options: list[str]) -> set[str]:
    with tempfile.TemporaryDirectory() as build:
        try:
            graph = Graph(root, Path(build).resolve(), options)
        except ConfigureError as error:
            return {f"the {name} configuration cannot be read:\n{error}"}
        problems = set(graph.check_targets(core_only=name == "core-only"))
        return problems | set(graph.check_files() if name == "full" else [])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).parent.parent)
    root = parser.parse_args().root.resolve()
    prefix = f"-DCMAKE_PREFIX_PATH={os.environ.get('CONDA_PREFIX', '')}"
    chosen = configurations(root)
    problems: set[str] = set()
    for name, options in chosen.items():
        problems |= check(root, name, [prefix, *options])
    for problem in sorted(problems):
        print(problem)
    print(f"layers: {len(problems)} problems in the configurations {', '.join(chosen)}")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())

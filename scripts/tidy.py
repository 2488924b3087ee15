"""Runs clang-tidy in parallel, and skips each file that has passed with the same inputs before.

Parsing headers takes most of the time, so many sources of one target are first read as one file.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

# With -H the compiler names each header that it reads, after a dot for each level of nesting.
HEADER_LINE = re.compile(r"^\.+ (.+)\n", re.MULTILINE)
NOISE = re.compile(r"^\d+ warnings? generated\.\n", re.MULTILINE)
# What differs between the commands for one target's sources: the file, and its object's name.
FILE_IN_COMMAND = re.compile(r"(?<=\.dir/)\S+ -c \S+$")
# Fewer sources than this are read one by one, which also shows an #include that one lacks.
FEWEST_TO_JOIN = 4


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else "missing"


@dataclass(frozen=True)
class Result:
    headers: frozenset[Path] = frozenset()
    findings: str = ""
    cached: bool = False


class Tidy:
    """Paths are cached relative to the root, so that a clone in another folder has hits too."""

    def __init__(self, root: Path, build: Path, cache: Path) -> None:
        self._root = root
        self._build = build
        self._cache = cache
        self._start = time.time()
        self._version = subprocess.check_output(["clang-tidy", "--version"], text=True)
        self.commands: dict[Path, str] = {}
        for entry in json.loads((build / "compile_commands.json").read_text()):
            file = Path(entry["file"])
            self.commands[file] = self.commands.get(file, "") + entry["command"]

    def recall(self, file: Path) -> Result | None:
        record = self._record_for(file)
        if record.is_file():
            inputs = {self._root / name: old for name, old in json.loads(record.read_text())}
            if all(digest(path) == old for path, old in inputs.items()):
                return Result(frozenset(inputs), cached=True)
        return None

    def batches(self, files: list[Path]) -> list[list[Path]]:
        """Groups the sources that have the same target, flags and rules, the largest first."""
        groups = defaultdict(list)
        for file in files:
            command = FILE_IN_COMMAND.sub("", self.commands.get(file, str(file)))
            groups[command, *self._configurations(file)].append(file)
        batches = []
        for group in groups.values():
            batches += [group] if len(group) >= FEWEST_TO_JOIN else [[file] for file in group]
        return sorted(batches, key=len, reverse=True)

    def check(self, batch: list[Path]) -> list[Result]:
        """Findings always come from a file on its own, so that they name its lines."""
        joined = self._run_joined(batch) if len(batch) > 1 else None
        results = []
        for file in batch:
            result = joined if joined and not joined.findings else self._run(file)
            # A header edited during the run may not be the one that was read.
            if not result.findings and all(
                path.stat().st_mtime <= self._start for path in result.headers | {file}
            ):
                self._remember(self._record_for(file), result.headers)
            results.append(result)
        return results

    def _run(self, file: Path, *flags: str) -> Result:
        command = ["clang-tidy", "--quiet", "-p", str(self._build), "--extra-arg=-H", *flags]
        run = subprocess.run(
            [*command, str(file)], capture_output=True, text=True, errors="replace", check=False
        )
        headers = frozenset(
            (self._build / name).resolve() for name in HEADER_LINE.findall(run.stderr)
        )
        if run.returncode == 0:
            return Result(headers)
        messages = run.stdout + NOISE.sub("", HEADER_LINE.sub("", run.stderr))
        return Result(headers, messages or f"{file}: exit status {run.returncode}\n")

    def _run_joined(self, batch: list[Path]) -> Result:
        """The joined text stands in for the first file, since some checks read only the main file.

        It runs backwards, so that it seldom hides the same missing #include as the unity build.
        """
        with tempfile.TemporaryDirectory() as folder:
            joined, overlay = Path(folder, "joined.cpp"), Path(folder, "overlay.json")
            # A macro directive makes the check for repeated includes start afresh.
            texts = (file.read_bytes() for file in reversed(batch))
            joined.write_bytes(b"\n#undef NEXTOK_NEXT_FILE\n".join(texts))
            entry = {"type": "file", "name": str(batch[0]), "external-contents": str(joined)}
            overlay.write_text(
                json.dumps({"version": 0, "use-external-names": False, "roots": [entry]})
            )
            return self._run(batch[0], f"--vfsoverlay={overlay}")

    def _record_for(self, file: Path) -> Path:
        command = self.commands.get(file, "")
        key = [self._version, str(file), digest(file), command, *self._configurations(file)]
        text = "\0".join(key).replace(str(self._root), "")
        return self._cache / hashlib.sha256(text.encode()).hexdigest()

    def _configurations(self, file: Path) -> list[str]:
        above = (path / ".clang-tidy" for path in file.parents if path.is_relative_to(self._root))
        return [digest(path) for path in above if path.is_file()]

    def _remember(self, record: Path, headers: frozenset[Path]) -> None:
        inputs = [(str(path).removeprefix(f"{self._root}/"), digest(path)) for path in headers]
        self._cache.mkdir(parents=True, exist_ok=True)
        partial = record.with_suffix(f".{os.getpid()}")
        partial.write_text(json.dumps(inputs))
        partial.replace(record)


def check_all(tidy: Tidy, files: list[Path], jobs: int) -> list[Result]:
    recalled = {file: tidy.recall(file) for file in files}
    results = [result for result in recalled.values() if result]
    batches = tidy.batches([file for file, result in recalled.items() if not result])
    with ThreadPoolExecutor(jobs) as pool:
        for checked in pool.map(tidy.check, batches):
            print("".join(result.findings for result in checked), end="", flush=True)
            results += checked
    return results


def main() -> int:
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="named from the root of the checkout")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--cache", type=Path, default=cache_home / "nextok-clang-tidy")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()

    tidy = Tidy(Path.cwd(), options.build.resolve(), options.cache)
    files = [file.resolve() for file in options.files]
    results = check_all(tidy, [file for file in files if file in tidy.commands], options.jobs)
    # A header is checked with the sources that include it. For the remaining headers, and the
    # sources of other configurations, clang-tidy borrows the flags of a neighbour.
    covered = set(tidy.commands).union(*(result.headers for result in results))
    others = [file for file in files if file not in covered and file.suffix in {".cpp", ".h"}]
    results += check_all(tidy, others, options.jobs)

    failed = sum(bool(result.findings) for result in results)
    cached = sum(result.cached for result in results)
    print(f"clang-tidy: {len(results)} files, {cached} passed before, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())

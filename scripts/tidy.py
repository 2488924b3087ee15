"""Runs clang-tidy in parallel, and skips each file that has passed with the same inputs before."""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

# With -H the compiler names each header that it reads, after a dot for each level of nesting.
HEADER_LINE = re.compile(r"^\.+ (.+)\n", re.MULTILINE)
NOISE = re.compile(r"^\d+ warnings? generated\.\n", re.MULTILINE)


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

    def check(self, file: Path) -> Result:
        record = self._record_for(file)
        if record.is_file():
            inputs = {self._root / name: old for name, old in json.loads(record.read_text())}
            if all(digest(path) == old for path, old in inputs.items()):
                return Result(frozenset(inputs), cached=True)

        command = ["clang-tidy", "--quiet", "-p", str(self._build), "--extra-arg=-H", str(file)]
        run = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        headers = frozenset(
            (self._build / name).resolve() for name in HEADER_LINE.findall(run.stderr)
        )
        if run.returncode != 0:
            messages = run.stdout + NOISE.sub("", HEADER_LINE.sub("", run.stderr))
            return Result(headers, messages or f"{file}: exit status {run.returncode}\n")
        # A header edited during the run may not be the one that was read.
        if all(path.stat().st_mtime <= self._start for path in headers | {file}):
            self._remember(record, headers)
        return Result(headers)

    def _record_for(self, file: Path) -> Path:
        configurations = [digest(folder / ".clang-tidy") for folder in self._folders_above(file)]
        key = [self._version, str(file), digest(file), self.commands.get(file, ""), *configurations]
        text = "\0".join(key).replace(str(self._root), "")
        return self._cache / hashlib.sha256(text.encode()).hexdigest()

    def _folders_above(self, file: Path) -> list[Path]:
        return [folder for folder in file.parents if folder.is_relative_to(self._root)]

    def _remember(self, record: Path, headers: frozenset[Path]) -> None:
        inputs = [(str(path).removeprefix(f"{self._root}/"), digest(path)) for path in headers]
        self._cache.mkdir(parents=True, exist_ok=True)
        partial = record.with_suffix(f".{os.getpid()}")
        partial.write_text(json.dumps(inputs))
        partial.replace(record)


def check_all(tidy: Tidy, files: list[Path], jobs: int) -> list[Result]:
    results = []
    with ThreadPoolExecutor(jobs) as pool:
        for result in pool.map(tidy.check, files):
            print(result.findings, end="", flush=True)
            results.append(result)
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

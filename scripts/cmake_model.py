"""Configures a project and reads its targets through CMake's file API."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# From this version on (CMake 4.2) the code model has direct links, and imported and interface
# targets.
QUERY = {"requests": [{"kind": "codemodel", "version": {"major": 2, "minor": 9}}]}
LINK_KEYS = (
    "linkLibraries",
    "interfaceLinkLibraries",
    "compileDependencies",
    "interfaceCompileDependencies",
    "objectDependencies",
)


class ConfigureError(Exception):
    pass


@dataclass(frozen=True)
class Target:
    name: str
    folder: Path  # Of the CMakeLists.txt that declares it.
    links: frozenset[str]  # Names of targets, and whatever else is given to the linker.
    sources: tuple[Path, ...]
    include_folders: tuple[Path, ...]


def read_targets(root: Path, build: Path, options: list[str]) -> dict[str, Target]:
    """The project's own libraries and programs, by name."""
    api = build / ".cmake/api/v1"
    (api / "query/client-nextok").mkdir(parents=True, exist_ok=True)
    (api / "query/client-nextok/query.json").write_text(json.dumps(QUERY))
    command = ["cmake", "--fresh", "-G", "Ninja", "-S", str(root), "-B", str(build), *options]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        raise ConfigureError(run.stderr)

    def load(name: str) -> Any:
        return json.loads((api / "reply" / name).read_text())

    index = load(max(api.glob("reply/index-*.json")).name)
    response = index["reply"]["client-nextok"]["query.json"]["responses"][0]
    if "error" in response:
        raise ConfigureError("reading the link graph needs CMake 4.2 or later")
    model = load(response["jsonFile"])["configurations"][0]
    descriptions = [load(each["jsonFile"]) for each in model["targets"] + model["abstractTargets"]]
    return {
        each["name"]: parse_target(root, each)
        for each in descriptions
        if not each.get("imported") and each["type"] != "UTILITY"
    }


def parse_target(root: Path, description: Any) -> Target:
    # An id is the target's name, then "::@" and a hash of its folder.
    links = {
        link["id"].rpartition("::@")[0] if "id" in link else link["fragment"]
        for key in LINK_KEYS
        for link in description.get(key, [])
    }
    for fragment in description.get("link", {}).get("commandFragments", []):
        if fragment["role"] == "flags":
            links.update(flag for flag in fragment["fragment"].split() if flag.startswith("-l"))
    sources = [each for each in description.get("sources", []) if not each.get("isGenerated")]
    groups = description.get("compileGroups", [])
    return Target(
        name=description["name"],
        folder=root / description["paths"]["source"],
        links=frozenset(links),
        sources=tuple(root / each["path"] for each in sources),
        include_folders=tuple(
            Path(each["path"]) for group in groups for each in group.get("includes", [])
        ),
    )

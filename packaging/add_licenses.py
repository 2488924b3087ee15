"""add_licenses.py FOLDER gives an unpacked wheel the licences of the Debian packages in it."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

HEADER_ONLY = ["libboost-dev", "libcli11-dev", "libxxhash-dev", "nlohmann-json3-dev"]


def package_of(library: Path) -> str:
    """auditwheel has added a hash to the library's name."""
    name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name)
    owners = subprocess.check_output(["dpkg", "--search", f"*/{name}"], text=True)
    return owners.partition(":")[0]


def main() -> None:
    wheel = Path(sys.argv[1])
    licenses = wheel / "nextok/licenses"
    for package in {*HEADER_ONLY, *map(package_of, (wheel / "nextok.libs").iterdir())}:
        notice = Path("/usr/share/doc") / package / "copyright"
        shutil.copyfile(notice, licenses / f"{package}.txt")
        # Debian keeps one copy of each long licence, and its notices point there.
        for name in re.findall(r"common-licenses/([\w.-]*\w)", notice.read_text(encoding="utf-8")):
            if (text := Path("/usr/share/common-licenses") / name).exists():
                shutil.copyfile(text, licenses / f"{name}.txt")


if __name__ == "__main__":
    main()

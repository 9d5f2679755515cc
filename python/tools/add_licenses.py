"""Adds to a repaired wheel the licence of each library that it carries. Needs Debian's dpkg."""

import argparse
import re
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

from auditwheel.wheeltools import InWheel

# Headers and static libraries, whose code is inside weft's own files.
COMPILED_IN = [
    "glslang-dev",
    "libcli11-dev",
    "libprotozero-dev",
    "libvulkan-dev",
    "nlohmann-json3-dev",
    "spirv-tools",
]


def package_of(library: Path) -> str:
    name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name)  # auditwheel has added a hash.
    found = subprocess.run(["dpkg-query", "--search", f"*/{name}"], capture_output=True, text=True)
    if found.returncode != 0:
        sys.exit(f"{name} is from no Debian package, so its licence is unknown")
    return found.stdout.split(":")[0]


def debian_texts(package: str) -> dict[str, bytes]:
    """Debian's file only points to the commonest licences."""
    text = Path("/usr/share/doc", package, "copyright").read_bytes()
    cited = re.findall(r"/usr/share/common-licenses/[\w.+-]*\w", text.decode(errors="replace"))
    return {package: text} | {Path(path).name: Path(path).read_bytes() for path in cited}


def nanobind_texts() -> dict[str, bytes]:
    """Its hash map has a licence of its own, at the top of a header."""
    files = {file.name: file for file in distribution("nanobind").files or []}
    notice, end, _ = files["robin_map.h"].read_binary().partition(b"*/\n")
    return {"nanobind": files["LICENSE"].read_binary(), "robin_map": notice + end}


def add_licenses(unpacked: Path) -> None:
    texts = nanobind_texts()
    for package in [*COMPILED_IN, *map(package_of, unpacked.glob("*.libs/*"))]:
        texts |= debian_texts(package)
    [info] = unpacked.glob("*.dist-info")
    folder = info / "licenses" / "bundled"
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_bytes(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path, help="is changed in place")
    wheel = parser.parse_args().wheel
    with InWheel(wheel, wheel) as unpacked:
        add_licenses(unpacked)


if __name__ == "__main__":
    main()

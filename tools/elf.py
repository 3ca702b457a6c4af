"""Programs and shared libraries, as they are made fit for an archive."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from tools import workspace

_SYMBOL_BYTES = 24
_SYMBOL_INFO_OFFSET = 4
_STB_WEAK = 2
_STB_GNU_UNIQUE = 10


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def libraries_of(program: Path) -> dict[str, Path]:
    """The environment's libraries that `program` loads, by the names that it asks for.

    Slang is among them, since Bazel keeps its files in the environment too. NVRTC and the GPU's
    driver are not: Kiln opens those at run time, and they are NVIDIA's to distribute.
    """
    listing = subprocess.check_output(["ldd", program], text=True)
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (.+) \(", listing)}
    prefix = workspace.environment_prefix()
    return {name: path for name, path in found.items() if path.is_relative_to(prefix)}


def install(source: Path, destination: Path, libraries: Path) -> None:
    """Makes a stripped copy, which looks for its libraries in the folder `libraries`."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    subprocess.check_call([os.environ["STRIP"], "--strip-unneeded", "-o", destination, source])
    destination.chmod(0o755)
    # Unlike a RUNPATH, an RPATH comes before whatever LD_LIBRARY_PATH holds.
    search = f"$ORIGIN/{libraries.relative_to(destination.parent, walk_up=True)}"
    subprocess.check_call(["patchelf", "--force-rpath", "--set-rpath", search, destination])


def rename_libraries(path: Path, names: Mapping[str, str]) -> None:
    """Changes the names by which a file asks for libraries, and its own if it is one of them."""
    changes = [word for old, new in names.items() for word in ("--replace-needed", old, new)]
    subprocess.check_call(["patchelf", *changes, path])
    if path.name in names:
        subprocess.check_call(["patchelf", "--set-soname", names[path.name], path])


def weaken_unique_symbols(path: Path) -> None:
    """Stops the loader from merging a library's static variables with those of another copy.

    It does that for "unique" symbols even between libraries that cannot see each other. Two copies
    of libstdc++ then share some of their locale's tables, and crash.
    """
    sections = subprocess.check_output([os.environ["READELF"], "-W", "-S", path], text=True)
    ((offset, size),) = re.findall(r"DYNSYM +\w+ (\w+) (\w+)", sections)
    start = int(offset, 16)
    content = bytearray(path.read_bytes())
    for info in range(start + _SYMBOL_INFO_OFFSET, start + int(size, 16), _SYMBOL_BYTES):
        binding, kind = divmod(content[info], 16)
        if binding == _STB_GNU_UNIQUE:
            content[info] = _STB_WEAK * 16 + kind
    path.write_bytes(content)

"""Programs and shared libraries, as they are made fit for a package."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping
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


def strip(source: Path, destination: Path) -> None:
    subprocess.check_call([os.environ["STRIP"], "--strip-unneeded", "-o", destination, source])


def forget_environment(path: Path) -> None:
    """Points the paths into the build's environment nowhere.

    OpenSSL reads its configuration from one, which on a user's machine anyone might make.
    """
    prefix = bytes(workspace.environment_prefix())
    path.write_bytes(path.read_bytes().replace(prefix, b"/nonexistent".ljust(len(prefix), b"/")))


def search_in(path: Path, folders: Iterable[Path]) -> None:
    """Has a file look for libraries in `folders`, wherever it is moved together with them."""
    search = ":".join(f"$ORIGIN/{each.relative_to(path.parent, walk_up=True)}" for each in folders)
    # Unlike a RUNPATH, an RPATH comes before whatever LD_LIBRARY_PATH holds.
    subprocess.check_call(["patchelf", "--force-rpath", "--set-rpath", search, path])


def rename_libraries(path: Path, names: Mapping[str, str]) -> None:
    """Changes the names by which a file asks for libraries, and its own if it has a new one."""
    changes = [word for old, new in names.items() for word in ("--replace-needed", old, new)]
    subprocess.check_call(["patchelf", *changes, path])
    if path.name in names.values():
        subprocess.check_call(["patchelf", "--set-soname", path.name, path])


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

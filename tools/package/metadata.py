"""What the packages say of themselves. The build backend reads it too, under any Python 3."""

import email
import re
import shutil
import sys
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[2]

DIST_INFO = _ROOT / "client" / "python" / "kiln.dist-info"
LICENSE = _ROOT / "LICENSE"
PLATFORM = "manylinux_2_34_x86_64"
# From this Python on, one native module serves all. See bazel/python.bzl.
_STABLE_ABI = 312


def _own_digits(python: str) -> str:
    """Such as "310" for "3.10", or none for a Python that takes the stable ABI."""
    digits = python.replace(".", "")
    return digits if int(digits) < _STABLE_ABI else ""


def wheel_tag(python: str) -> str:
    digits = _own_digits(python)
    return f"cp{digits}-cp{digits}-{PLATFORM}" if digits else f"cp{_STABLE_ABI}-abi3-{PLATFORM}"


def native_module(python: str) -> str:
    """The name of its file, and of its target."""
    digits = _own_digits(python)
    return f"_native.cpython-{digits}-x86_64-linux-gnu.so" if digits else "_native.so"


def version() -> str:
    """Exits unless C++ and Python agree on it."""
    header = (_ROOT / "base" / "version.h").read_text()
    (of_cpp,) = re.findall(r'kVersion = "(.*)"', header)
    of_python = email.message_from_string((DIST_INFO / "METADATA").read_text())["Version"]
    if of_cpp != of_python:
        sys.exit(f"package: base/version.h says {of_cpp}, but {DIST_INFO}/METADATA {of_python}")
    return str(of_cpp)


def write_dist_info(parent: Path, python: str) -> Path:
    """Makes the wheel's .dist-info folder in `parent`, all but its RECORD, and returns it."""
    folder = parent / f"kiln-{version()}.dist-info"
    shutil.copytree(DIST_INFO, folder)
    (folder / "licenses").mkdir()
    shutil.copy(LICENSE, folder / "licenses")
    (folder / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: kiln\nRoot-Is-Purelib: false\nTag: {wheel_tag(python)}\n"
    )
    return folder

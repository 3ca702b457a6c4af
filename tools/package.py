"""Makes an archive of Kiln that runs from any folder, and takes only glibc from its host."""

import argparse
import io
import lzma
import os
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools import elf, run, workspace

NAME = "kiln-linux-x86_64"

_TARGETS = ("//:programs", "//examples:kiln-demo", "//tests/bench:kiln-bench")
_MODULE = "python/kiln/_native.so"
_XZ_PRESET = 3
_XZ_STREAM_BYTES = 16 << 20


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def _compress(folder: Path) -> bytes:
    tar = io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w") as archive:
        archive.add(folder, arcname=folder.name, filter=_without_owner)
    tar.seek(0)
    # An xz file may hold several streams, which lets every core work.
    parts = iter(lambda: tar.read(_XZ_STREAM_BYTES), b"")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return b"".join(pool.map(lambda part: lzma.compress(part, preset=_XZ_PRESET), parts))


def _files_of(items: Sequence[str]) -> list[Path]:
    """Builds those that are Bazel's targets. The others are files already."""
    targets = [item for item in items if item.startswith(("//", "@"))]
    paths = [workspace.callers_folder() / item for item in items if item not in targets]
    for path in paths:
        if not path.is_file():
            sys.exit(f"package: {path} is neither a file nor a target such as //examples:saxpy")
    workspace.build(run.SITE, *targets)
    outputs = workspace.ask_bazel("cquery", "--output=files", " + ".join(targets))
    return [workspace.ROOT / output for output in outputs.splitlines()] + paths


def _place_of(file: Path) -> str:
    is_program = elf.is_elf(file) or file.read_bytes().startswith(b"#!")
    return f"{'bin' if is_program else 'share'}/{file.name}"


def _install(source: Path, top: Path, place: str) -> None:
    if elf.is_elf(source):
        elf.install(source, top / place, top / "lib")
    else:
        (top / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, top / place)
        (top / place).chmod(0o755 if place.startswith("bin/") else 0o644)


def _isolate(module: Path, libraries: Iterable[str], folder: Path) -> None:
    """Gives a Python module's libraries names of their own.

    The loader would otherwise take whichever libstdc++ or OpenSSL the interpreter already has,
    however old. A link keeps each usual name, by which the programs ask.
    """
    # A process must have only one unwinder.
    names = {name: f"kiln-{name}" for name in libraries if not name.startswith("libgcc_s.")}
    elf.rename_libraries(module, names)
    for usual, own in names.items():
        elf.rename_libraries(folder / usual, names)
        elf.weaken_unique_symbols(folder / usual)
        (folder / usual).rename(folder / own)
        (folder / usual).symlink_to(own)


def make_archive(folder: Path, more: Sequence[str] = ()) -> Path:
    """Packs Kiln, and `more` targets or files, into `folder`. Returns the archive's path."""
    files = {_place_of(file): file for file in _files_of([*_TARGETS, *more])}
    site = run.built(run.SITE)
    listing = workspace.ask_bazel("cquery", "--output=files", run.SITE)
    for output in map(Path, listing.splitlines()):
        within = (workspace.ROOT / output.parent).resolve().relative_to(site) / output.name
        files[f"python/{within}"] = site / within
    for program in list(filter(elf.is_elf, files.values())):
        files |= {f"lib/{name}": path for name, path in elf.libraries_of(program).items()}

    archive = folder / f"{NAME}.tar.xz"
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch, NAME)
        top.mkdir()
        shutil.copy(workspace.ROOT / "LICENSE", top)
        for place, source in files.items():
            _install(source, top, place)
        _isolate(top / _MODULE, elf.libraries_of(files[_MODULE]), top / "lib")
        archive.write_bytes(_compress(top))
    return archive


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev package", description=__doc__)
    parser.add_argument(
        "--with",
        dest="targets",
        metavar="TARGET",
        nargs="+",
        action="extend",
        default=[],
        help="more Bazel targets or files: programs and #! scripts go in bin/, all else in share/",
    )
    archive = make_archive(workspace.ROOT / "dist", parser.parse_args().targets)
    print(f"{archive} ({archive.stat().st_size / 2**20:.1f} MiB)")


if __name__ == "__main__":
    main()

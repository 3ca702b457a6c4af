"""Makes an archive of Kiln that runs from any folder, and takes only glibc from its host."""

import argparse
import io
import lzma
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools import workspace

NAME = "kiln-linux-x86_64"

_TARGETS = ("//:programs", "//examples:kiln-demo")
_XZ_PRESET = 3
_XZ_STREAM_BYTES = 16 << 20


def _libraries_of(program: Path) -> dict[str, Path]:
    """The environment's libraries that `program` loads, by the names that it asks for.

    Slang is among them, since Bazel keeps its files in the environment too. NVRTC and the GPU's
    driver are not: Kiln opens those at run time, and they are NVIDIA's to distribute.
    """
    listing = subprocess.check_output(["ldd", program], text=True)
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (.+) \(", listing)}
    prefix = workspace.environment_prefix()
    return {name: path for name, path in found.items() if path.is_relative_to(prefix)}


def _install(source: Path, destination: Path) -> None:
    destination.parent.mkdir(exist_ok=True)
    subprocess.check_call([os.environ["STRIP"], "--strip-unneeded", "-o", destination, source])
    destination.chmod(0o755)
    # Unlike a RUNPATH, an RPATH comes before whatever LD_LIBRARY_PATH holds.
    subprocess.check_call(
        ["patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib", destination]
    )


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


def make_archive(folder: Path, more_targets: Sequence[str] = ()) -> Path:
    """Builds and packs the programs into `folder`, and returns the archive's path."""
    targets = [*_TARGETS, *more_targets]
    workspace.build(*targets)
    outputs = workspace.ask_bazel("cquery", "--output=files", " + ".join(targets))

    files: dict[str, Path] = {}
    for output in outputs.splitlines():
        program = workspace.ROOT / output
        files[f"bin/{program.name}"] = program
        files |= {f"lib/{name}": path for name, path in _libraries_of(program).items()}

    archive = folder / f"{NAME}.tar.xz"
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch, NAME)
        top.mkdir()
        shutil.copy(workspace.ROOT / "LICENSE", top)
        for name, source in files.items():
            _install(source, top / name)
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
        help="more Bazel binaries for bin/, such as tests",
    )
    archive = make_archive(workspace.ROOT / "dist", parser.parse_args().targets)
    print(f"{archive} ({archive.stat().st_size / 2**20:.1f} MiB)")


if __name__ == "__main__":
    main()

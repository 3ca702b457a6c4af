"""The archive: programs, the C++ and Python clients, the protocol, and files for deployment."""

import io
import lzma
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools import pythons, workspace
from tools.package import bundle, cpp_kit, elf, metadata, outputs

NAME = "kiln-linux-x86_64"

_PROGRAMS = (outputs.PROGRAMS, "//examples:kiln-demo", "//tests/bench:kiln-bench")
_LIBRARIES = ("//deploy/packages:kiln", "//deploy/packages:kiln-import")
_DEPLOYMENTS = ("container", "kubernetes", "systemd")
_XZ_PRESET = 3
_XZ_STREAM_BYTES = 16 << 20


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def _compress(folder: Path, preset: int) -> bytes:
    tar = io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w") as archive:
        archive.add(folder, arcname=folder.name, filter=_without_owner)
    tar.seek(0)
    # An xz file may hold several streams, which lets every core work.
    parts = iter(lambda: tar.read(_XZ_STREAM_BYTES), b"")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return b"".join(pool.map(lambda part: lzma.compress(part, preset=preset), parts))


def _place_of(file: Path) -> Path:
    is_program = elf.is_elf(file) or file.read_bytes().startswith(b"#!")
    return Path("bin" if is_program else "share", file.name)


def _build(more: Sequence[str], cuda: str, *, spirv: bool) -> dict[Path, Path]:
    """Gives what Bazel builds, and the files among `more`, by their places in the archive."""
    targets = [item for item in more if item.startswith(("//", "@"))]
    paths = [workspace.callers_folder() / item for item in more if item not in targets]
    for path in paths:
        if not path.is_file():
            sys.exit(f"package: {path} is neither a file nor a target such as //examples:saxpy")
    outputs.build(
        *outputs.python_targets(pythons.VERSIONS),
        *_PROGRAMS,
        *_LIBRARIES,
        *targets,
        cuda=cuda,
        spirv=spirv,
    )
    return (
        {_place_of(file): file for file in [*outputs.files_of(*_PROGRAMS, *targets), *paths]}
        | {Path("lib", file.name): file for file in outputs.files_of(*_LIBRARIES)}
        | {"python" / place: file for place, file in outputs.python_site(pythons.VERSIONS).items()}
    )


def _install_shared_files(share: Path) -> None:
    shutil.copytree(workspace.ROOT / "proto" / "kiln" / "v1", share / "proto" / "kiln" / "v1")
    # Only what git knows, since whoever deploys from the checkout leaves secrets there.
    listing = ["git", "ls-files", *(f"deploy/{folder}" for folder in _DEPLOYMENTS)]
    for name in subprocess.check_output(listing, cwd=workspace.ROOT, text=True).splitlines():
        (share / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(workspace.ROOT / name, share / name)


def make(
    folder: Path, more: Sequence[str] = (), *, cuda: str = "none", quickly: bool = False
) -> Path:
    """Packs Kiln, and `more` targets or files, into `folder`. Returns the archive's path."""
    files = _build(more, cuda, spirv=not quickly)
    archive = folder / f"{NAME}.tar.xz"
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch, NAME)
        # Others' libraries have a folder of their own, where the system's loader does not look.
        bundle.install(files, top, libraries=Path("lib", "kiln"), python_site=Path("python"))
        cpp_kit.install(top)
        _install_shared_files(top / "share" / "kiln")
        shutil.copy(metadata.LICENSE, top)
        archive.write_bytes(_compress(top, 0 if quickly else _XZ_PRESET))
    return archive

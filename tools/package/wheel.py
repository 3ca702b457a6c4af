"""The wheels: the Python package, with the programs in kiln/bin and their libraries in kiln/lib."""

import shutil
import tempfile
import zipfile
from collections.abc import Collection
from pathlib import Path

from wheel.wheelfile import WheelFile

from tools.package import bundle, metadata, outputs


def _build(pythons: Collection[str], cuda: str, *, spirv: bool) -> dict[Path, Path]:
    """Gives what Bazel builds, by its place in a wheel."""
    outputs.build(*outputs.python_targets(pythons), outputs.PROGRAMS, cuda=cuda, spirv=spirv)
    programs = {Path("kiln", "bin", file.name): file for file in outputs.files_of(outputs.PROGRAMS)}
    site = outputs.python_site(pythons)
    return programs | {at: site[at] for at in site if at.parts[0] != metadata.DIST_INFO.name}


def _pack(top: Path, python: str, wheel: Path, compression: int) -> None:
    """Packs all that is in `top` but the other Pythons' native modules."""
    others = set(top.glob("kiln/_native*.so")) - {top / "kiln" / metadata.native_module(python)}
    dist_info = metadata.write_dist_info(top, python)
    with WheelFile(wheel, "w", compression) as packed:
        for file in sorted(top.rglob("*")):
            if file.is_file() and file not in others:
                packed.write(str(file), str(file.relative_to(top)))
    shutil.rmtree(dist_info)


def make(
    folder: Path, pythons: Collection[str], *, cuda: str = "none", quickly: bool = False
) -> dict[str, Path]:
    """Packs Kiln into `folder` for Pythons such as "3.10". Gives each one's wheel: some share."""
    files = _build(pythons, cuda, spirv=not quickly)
    name = f"kiln-{metadata.version()}"
    wheels = {python: folder / f"{name}-{metadata.wheel_tag(python)}.whl" for python in pythons}
    with tempfile.TemporaryDirectory() as top:
        bundle.install(files, Path(top), libraries=Path("kiln", "lib"), python_site=Path())
        for wheel, python in {wheel: python for python, wheel in wheels.items()}.items():
            _pack(Path(top), python, wheel, zipfile.ZIP_STORED if quickly else zipfile.ZIP_DEFLATED)
    return wheels

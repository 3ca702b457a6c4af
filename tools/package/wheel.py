"""The wheel: the Python package, with the programs in kiln/bin and their libraries in kiln/lib."""

import base64
import csv
import hashlib
import tempfile
import zipfile
from pathlib import Path

from tools import run, workspace
from tools.package import bundle, metadata, outputs

_DEFLATE_LEVEL = 6


def _build() -> dict[Path, Path]:
    """Gives what Bazel builds, by its place in the wheel."""
    workspace.build(run.SITE, outputs.PROGRAMS)
    programs = {Path("kiln", "bin", file.name): file for file in outputs.files_of(outputs.PROGRAMS)}
    site = outputs.python_site()
    return programs | {place: site[place] for place in site if place.is_relative_to("kiln")}


def _files_under(folder: Path) -> list[Path]:
    return sorted(filter(Path.is_file, folder.rglob("*")))


def _write_record(top: Path, record: Path) -> None:
    rows = []
    for file in _files_under(top):
        content = file.read_bytes()
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        rows.append((file.relative_to(top), f"sha256={digest}", str(len(content))))
    with record.open("w", newline="") as text:
        csv.writer(text).writerows([*rows, (record.relative_to(top), "", "")])


def make(folder: Path, *, quickly: bool = False) -> Path:
    """Packs Kiln into `folder`. Returns the wheel's path."""
    wheel = folder / f"kiln-{metadata.version()}-{metadata.WHEEL_TAG}.whl"
    files = _build()
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch)
        bundle.install(
            {top / place: source for place, source in files.items()},
            libraries=top / "kiln" / "lib",
            python_site=top,
        )
        _write_record(top, metadata.write_dist_info(top) / "RECORD")
        level = 0 if quickly else _DEFLATE_LEVEL
        with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, compresslevel=level) as zipped:
            for file in _files_under(top):
                zipped.write(file, file.relative_to(top))
    return wheel

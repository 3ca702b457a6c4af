"""The licences of the libraries that a package holds."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

from tools import workspace

Record: TypeAlias = dict[str, Any]

# These are compiled in, so no file in the package shows them.
_HEADERS = {
    "cli11",
    "cuda-nvtx-dev",
    "dlpack",
    "draco",
    "glm",
    "libboost-headers",
    "nanobind",
    "nlohmann_json",
    "opencl-headers",
    "tomlplusplus",
    "urdfdom_headers",
}
# Slang's wheel and GCC's libraries come without these texts, which other packages have.
_TERMS = {
    "Slang: Apache-2.0 WITH LLVM-exception, as LLVM states it": ("clang-22", "LICENSE.TXT"),
    "GPL-3.0, for those above that name it": ("ld_impl_linux-64", "COPYING3"),
}
# These are compiled in too, and come from WORKSPACE.
_DOWNLOADED = {
    "Basis Universal: Apache-2.0": ("basis_universal/LICENSE", "basis_universal/NOTICE"),
    "earcut: ISC": ("earcut/mapbox/LICENSE",),
}


def _texts_of(package: Record) -> list[Path]:
    extracted = Path(package["extracted_package_dir"])
    texts = [*extracted.glob("info/licenses/**/*"), *extracted.glob("share/licenses/**/*")]
    return sorted(filter(Path.is_file, texts))


def _section(title: str, texts: list[Path]) -> str:
    if not texts:
        sys.exit(f"package: there is no text for {title}; remove .pixi/envs, to install it again")
    return "\n".join(
        [f"==== {title} ====\n", *(each.read_text(errors="replace") for each in texts)]
    )


def write(file: Path, libraries: Iterable[Path]) -> None:
    """Gives the licence and its texts for each package that one of `libraries` is from."""
    prefix = workspace.environment_prefix()
    held = {str(library.relative_to(prefix)) for library in libraries}
    records = (
        json.loads(record.read_text()) for record in sorted(prefix.glob("conda-meta/*.json"))
    )
    packages = {package["name"]: package for package in records}
    sections = [
        _section(f"{name} {package['version']}: {package['license']}", _texts_of(package))
        for name, package in packages.items()
        if name in _HEADERS or held.intersection(package["files"])
    ]
    for title, (name, text) in _TERMS.items():
        sections.append(
            _section(title, [at for at in _texts_of(packages[name]) if at.name == text])
        )
    external = Path(workspace.ask_bazel("info", "output_base"), "external")
    for title, texts in _DOWNLOADED.items():
        sections.append(_section(title, [external / text for text in texts]))
    file.write_text("\n".join(sections))

"""The licences of the libraries that a package holds."""

import json
from collections.abc import Iterable
from pathlib import Path

from tools import workspace

# These are compiled in, so no file in the package shows them.
_HEADERS = {
    "cli11",
    "cuda-nvtx-dev",
    "dlpack",
    "glm",
    "libboost-headers",
    "nanobind",
    "nlohmann_json",
}
# It comes from its makers' wheel, of which Bazel keeps only the code.
_SLANG = "==== Slang: Apache-2.0 WITH LLVM-exception ====\n"


def write(file: Path, libraries: Iterable[Path]) -> None:
    """Gives the licence and its texts for each package that one of `libraries` is from."""
    prefix = workspace.environment_prefix()
    held = {str(library.relative_to(prefix)) for library in libraries}
    parts = [_SLANG]
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if package["name"] in _HEADERS or held.intersection(package["files"]):
            parts.append(
                f"==== {package['name']} {package['version']}: {package['license']} ====\n"
            )
            texts = Path(package["extracted_package_dir"], "info", "licenses").rglob("*")
            parts += [
                text.read_text(errors="replace") for text in sorted(filter(Path.is_file, texts))
            ]
    file.write_text("\n".join(parts))

"""The files that Bazel builds for the packages."""

from pathlib import Path

from tools import run, workspace

PROGRAMS = "//:programs"


def files_of(*targets: str) -> list[Path]:
    """What the targets, which are built already, consist of."""
    listing = workspace.ask_bazel("cquery", "--output=files", " + ".join(targets))
    return [workspace.ROOT / line for line in listing.splitlines()]


def python_site() -> dict[Path, Path]:
    """The files of the Python package, which is built already, by their places in PYTHONPATH."""
    site = run.built(run.SITE)
    # The files are links to the sources, so only their folders are resolved.
    return {
        file.parent.resolve().relative_to(site) / file.name: file for file in files_of(run.SITE)
    }

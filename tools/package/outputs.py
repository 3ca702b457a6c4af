"""The files that Bazel builds for the packages."""

from collections.abc import Iterable
from pathlib import Path

from tools import run, workspace
from tools.package import metadata

PROGRAMS = "//:programs"


def build(*targets: str, cuda: str, spirv: bool) -> None:
    """Builds with compiled kernels. `cuda` is "all", "none", or such as "sm_80,sm_90"."""
    flags = {"cuda": cuda, "spirv": "all" if spirv else "none"}
    workspace.build(*(f"--//server/precompile:{name}={flags[name]}" for name in flags), *targets)


def files_of(*targets: str) -> list[Path]:
    """What the targets, which are built already, consist of."""
    listing = workspace.ask_bazel("cquery", "--output=files", " + ".join(targets))
    return [workspace.ROOT / line for line in listing.splitlines()]


def _native_modules(pythons: Iterable[str]) -> list[str]:
    return sorted({f"//client/python/native:{metadata.native_module(each)}" for each in pythons})


def python_targets(pythons: Iterable[str]) -> list[str]:
    """What `python_site` needs to have been built."""
    return [run.SITE, *_native_modules(pythons)]


def python_site(pythons: Iterable[str]) -> dict[Path, Path]:
    """The files of the package for these Pythons, by their places in PYTHONPATH."""
    site = run.built(run.SITE)
    # The files are links to the sources, so only their folders are resolved.
    return {
        file.parent.resolve().relative_to(site) / file.name: file
        for file in files_of(run.SITE)
        if file.suffix != ".so"
    } | {Path("kiln", file.name): file for file in files_of(*_native_modules(pythons))}

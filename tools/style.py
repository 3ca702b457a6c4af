"""Formats or lints the files named, or all that git does not ignore."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeAlias

from tools import compile_commands, run, workspace

Command: TypeAlias = list[str]

_CPP = ("*.h", "*.cc")
_BAZEL = ("*.bazel", "*.bzl", "*.BUILD", "WORKSPACE")
_SLANG = (
    "kernels/library/*.slang",
    "kernels/render/*.slang",
    "kernels/render/*/*.slang",
    "kernels/runtime/*.slang",
)
_PROTO = ("*.proto",)
_PYTHON = ("*.py",)
_NATIVE = "//client/python/native"


def _list_files(names: Sequence[str]) -> list[Path]:
    """The files at or under `names`, or all of them, relative to the root."""
    paths = [workspace.callers_folder() / name for name in names]
    for path in paths:
        if not path.exists():
            sys.exit(f"dev: there is no {path}")
    listing = subprocess.check_output(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *paths],
        text=True,
    )
    return [path for path in map(Path, listing.split("\0")) if path.is_file()]


def _on(
    files: Sequence[Path], patterns: Sequence[str], command: str, prefix: str = ""
) -> Iterator[Command]:
    """Yields `command` on the files that match, each behind `prefix`, unless there are none."""
    if matches := [f"{prefix}{file}" for file in files if any(map(file.match, patterns))]:
        yield [*command.split(), *matches]


def _formatters(files: Sequence[Path]) -> Iterator[Command]:
    yield from _on(files, _CPP, "clang-format -i")
    yield from _on(files, _SLANG, "python -m tools.format_slang")
    yield from _on(files, _BAZEL, "buildifier")
    yield from _on(files, _PROTO, "buf format --write", prefix="--path=")
    yield from _on(files, _PYTHON, "ruff check --quiet --select=I --fix")
    yield from _on(files, _PYTHON, "ruff format --quiet")


def _built_stubs() -> Path:
    """The folder in which mypy finds the types of the package's native module."""
    workspace.build(f"{_NATIVE}:stub")
    return run.built(f"{_NATIVE}:stubs")


def _linters(files: Sequence[Path], *, builds_stubs: bool) -> Iterator[Command]:
    yield from _on(files, _CPP, "clang-format --dry-run --Werror")
    yield from _on(files, _SLANG, "python -m tools.format_slang --check")
    yield from _on(files, _BAZEL, "buildifier --mode=check --lint=warn")
    yield from _on(files, _PROTO, "buf format --diff --exit-code", prefix="--path=")
    yield from _on(files, _PROTO, "buf lint", prefix="--path=")
    yield from _on(files, _PYTHON, "ruff format --diff")
    yield from _on(files, _PYTHON, "ruff check")
    if any(
        file.is_relative_to("client/python/kiln") or file.match("pyproject.toml") for file in files
    ):
        yield ["python", "-m", "tools.check_imports"]
    for mypy in _on([file for file in files if not file.match("*_test.py")], _PYTHON, "mypy"):
        if builds_stubs:
            os.environ["MYPYPATH"] = str(_built_stubs())
        yield mypy
    # A header is checked with the sources that include it, and a source with its target's others.
    if sources := {file for file in files if file.suffix == ".cc"}:
        units = compile_commands.write()
        for unit in sorted({units[source] for source in sources & units.keys()}):
            yield ["clang-tidy", "--quiet", "--config-file=.clang-tidy", "-p", ".", str(unit)]


def _passes(command: Command) -> bool:
    """Runs `command`, and shows what it printed only if it fails."""
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if result.returncode:
        print(f"{command[0]} failed:\n{result.stdout}", flush=True)
    return result.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev", description=__doc__)
    parser.add_argument("task", choices=["format", "lint"])
    parser.add_argument("files", nargs="*", help="files or folders")
    parser.add_argument(
        "--no-build",
        action="store_true",
        help="have mypy find the native module's stub in MYPYPATH, and do not build it",
    )
    arguments = parser.parse_args()
    files = _list_files(arguments.files)

    if arguments.task == "format":
        results = [_passes(command) for command in _formatters(files)]
    else:
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            linters = _linters(files, builds_stubs=not arguments.no_build)
            results = list(pool.map(_passes, linters))
    print(f"{arguments.task}: {len(files)} files, {results.count(False)} failures")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()

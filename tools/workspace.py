"""The checkout, and Bazel in it."""

import functools
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

_QUIET = ["--ui_event_filters=-info,-debug,-warning", "--noshow_progress"]


def callers_folder() -> Path:
    """Where `./dev` was run, which pixi leaves for the root before it starts a task."""
    return Path(os.environ.get("INIT_CWD", Path.cwd()))


def environment_prefix() -> Path:
    """Where the pinned compiler, libraries and tools are installed."""
    return Path(os.environ["CONDA_PREFIX"]).resolve()


def ask_bazel(command: str, *arguments: str) -> str:
    """Returns what a query prints. Exits if it fails, after Bazel has said why."""
    result = subprocess.run(
        ["bazel", command, *_QUIET, *arguments],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    if result.returncode:
        sys.exit(result.returncode)
    return result.stdout.strip()


def build(*targets: str) -> None:
    """Builds, in silence if there is nothing to do, and on stderr otherwise. Exits if it fails."""
    command = ["bazel", "build", "--show_result=0", *targets]
    run = functools.partial(subprocess.call, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    stale = run([*command, "--check_up_to_date"], stderr=subprocess.DEVNULL)
    if stale and (status := run(command)):
        sys.exit(status)

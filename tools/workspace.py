"""The checkout, and Bazel in it."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

_QUIET = ["--ui_event_filters=-info,-debug,-warning", "--noshow_progress"]
_PATIENCE_SECONDS = 5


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
    """Builds without touching stdin or stdout. Exits if that fails, after Bazel has said why."""
    # On a terminal, Bazel erases its progress when it is done.
    progress = ["--show_progress"] if sys.stderr.isatty() else []
    command = ["bazel", "build", *_QUIET, *progress, "--show_result=0", *targets]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr) as bazel:
        try:
            bazel.wait(None if progress else _PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            print("dev: building; the first time takes some minutes", file=sys.stderr)
    if bazel.returncode:
        sys.exit(bazel.returncode)

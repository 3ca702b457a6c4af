"""An empty folder, in which commands run without the checkout and without its environment."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NoReturn, TypeAlias

from tools import workspace

Word: TypeAlias = str | Path

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"

_OF_THIS_ENVIRONMENT = (
    "CONDA_",
    "KILN_",
    "PIXI_ENVIRONMENT",
    "PIXI_IN_SHELL",
    "PIXI_PROJECT",
    "PYTHON",
)
_UNSHARE = ("unshare", "--map-root-user", "--mount")
# The environment's Python lives in the checkout, so it is first mounted elsewhere.
_HIDE = 'mount --rbind "$1" "$2"; mount -t tmpfs hidden "$3"; shift 3; exec "$@"'


def fail(reason: str) -> NoReturn:
    sys.exit(f"check: {reason}")


def skip(what: str, reason: str) -> None:
    print(f"check: skipped {what}: {reason}", flush=True)


def _users_environment() -> dict[str, str]:
    """This process's, less what pixi added. It says how to reach the package registries."""
    checkout = str(workspace.ROOT)
    environment = {
        name: value
        for name, value in os.environ.items()
        if checkout not in value and not name.startswith(_OF_THIS_ENVIRONMENT)
    }
    folders = [folder for folder in os.get_exec_path() if not folder.startswith(checkout)]
    return environment | {"PATH": os.pathsep.join(folders)}


class Place:
    """Make one with `empty_place`.

    Attributes:
        folder: where commands run.
        python: the environment's Python, by a path that commands can use.
        environment: all that commands get. At first its PATH has no program at all.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        prefix = folder / "environment"
        self.python = prefix / "bin" / "python"
        self.environment = {
            "PATH": str(folder / "nothing"),
            "HOME": str(folder),
            # Here the command finds no daemon but the trial's own.
            "XDG_RUNTIME_DIR": str(folder),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        prefix.mkdir()
        self._wrapper: list[Word] = [*_UNSHARE, "sh", "-ec", _HIDE, "sh"]
        self._wrapper += [workspace.environment_prefix(), prefix, workspace.ROOT]
        if (refusal := self._try_hiding()) is not None:
            skip("hiding the checkout", refusal)
            self._wrapper = []
            prefix.rmdir()
            prefix.symlink_to(workspace.environment_prefix())

    def _try_hiding(self) -> str | None:
        """Says why it does not work, or None if it does."""
        if shutil.which(_UNSHARE[0]) is None:
            return "this system has no unshare"
        probe = [*self._wrapper, "test", "!", "-e", workspace.ROOT / "dev"]
        result = subprocess.run(probe, capture_output=True, text=True, check=False)
        return result.stderr.strip() if result.returncode else None

    def command(self, *words: Word, changes: Mapping[str, str] | None = None) -> list[Word]:
        """The command line that runs `words` here, with `changes` to the environment."""
        environment = self.environment | dict(changes or {})
        settings = [f"{name}={value}" for name, value in environment.items()]
        return [*self._wrapper, "env", "-i", f"--chdir={self.folder}", *settings, *words]

    def run(self, *words: Word, changes: Mapping[str, str] | None = None) -> str:
        """Gives what the command prints. If it fails, so does the check, with all that it said."""
        return _output_of(words, self.attempt(*words, changes=changes))

    def attempt(
        self, *words: Word, changes: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command that may fail."""
        command = self.command(*words, changes=changes)
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def run_as_user(self, *words: Word) -> str:
        """Runs a command with the user's own environment, as one that downloads must."""
        temporary = self.folder / "tmp"
        temporary.mkdir(exist_ok=True)
        result = subprocess.run(
            [*self._wrapper, *words],
            cwd=self.folder,
            env=_users_environment() | {"TMPDIR": str(temporary)},
            capture_output=True,
            text=True,
            check=False,
        )
        return _output_of(words, result)

    def allow_compiler(self) -> None:
        """Names the environment's C++ compiler to the commands from now on."""
        self.environment["CXX"] = str(self.python.with_name(Path(os.environ["CXX"]).name))

    def write(self, name: str, text: str) -> None:
        file = self.folder / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)


def _output_of(words: tuple[Word, ...], result: subprocess.CompletedProcess[str]) -> str:
    if result.returncode:
        line = " ".join(map(str, words))
        fail(f"`{line}` ended with status {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


@contextlib.contextmanager
def empty_place() -> Iterator[Place]:
    with tempfile.TemporaryDirectory(prefix="kiln-trial-") as folder:
        yield Place(Path(folder).resolve())

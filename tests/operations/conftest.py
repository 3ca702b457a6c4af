"""Daemons that are started as an operator starts them, and work that can be held on the device."""

import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

import kiln

KILN, KILND = Path("kiln").absolute(), Path("kilnd").absolute()
PATIENCE_SECONDS = 60
HOLD = """
[shader("compute")] [numthreads(1, 1, 1)]
void hold(RWStructuredBuffer<Atomic<int>> gate) { while (gate[0].add(0) == 0) {} }"""


def _eventually(condition: Callable[[], Any]) -> Any:  # noqa: ANN401
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


class Daemon:
    """A `kilnd` on the CPU, whose log goes to a file."""

    def __init__(self, socket: Path, flags: tuple[str, ...], environment: dict[str, str]) -> None:
        self.address = f"unix://{socket}"
        with tempfile.NamedTemporaryFile(dir=socket.parent, suffix=".log", delete=False) as log:
            self._log = Path(log.name)
            command = [str(KILND), "--backends=cpu", "--listen", self.address, *flags]
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | environment)

    @property
    def log(self) -> str:
        return self._log.read_text()

    def logged(self, pattern: str) -> re.Match[str]:
        """Waits for a line."""
        _eventually(lambda: self.process.poll() is not None or re.search(pattern, self.log))
        found = re.search(pattern, self.log)
        assert found, self.log
        return found

    def run(self, *arguments: object, status: int = 0) -> subprocess.CompletedProcess[str]:
        """Runs the `kiln` command against it."""
        command = [str(KILN), *map(str, arguments), "--address", self.address]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stderr
        return result

    def ask(self, *arguments: object) -> Any:  # noqa: ANN401
        return json.loads(self.run(*arguments, "--json").stdout)


@pytest.fixture
def eventually() -> Callable[[Callable[[], Any]], Any]:
    return _eventually


@pytest.fixture
def socket_path() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder, "kiln.sock")


@pytest.fixture
def start(
    socket_path: Path, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[..., Daemon]]:
    """Starts daemons on one socket. Keywords in capitals are variables."""
    daemons: list[Daemon] = []
    cache = {"KILN_CACHE_FOLDER": str(tmp_path_factory.getbasetemp() / "cache")}

    def start_one(*flags: str, until: str = "listening on", **environment: str) -> Daemon:
        daemons.append(Daemon(socket_path, flags, cache | environment))
        daemons[-1].logged(until)
        return daemons[-1]

    yield start_one
    for daemon in daemons:
        daemon.process.kill()
        daemon.process.wait()


@pytest.fixture
def holding() -> Callable[[kiln.Session], contextlib.AbstractContextManager[None]]:
    """Within its `with` block, the session's default stream is running a kernel."""

    @contextlib.contextmanager
    def hold(session: kiln.Session) -> Iterator[None]:
        gate = session.host_buffer(shape=(1,), dtype="i4")
        opened = gate.array
        ticket = session.dispatch(session.compile(HOLD), threads=1, args={"gate": gate})
        try:
            yield
        finally:
            opened[0] = 1
        ticket.wait()

    return hold

"""A job: the process that `kiln run` became, or that called `install`, and all that it starts.

They know it by their environment, which client/cli/commands/run_command.cc sets too. Where no
daemon runs, they meet at an abstract socket, which leaves no file behind and which only one can
bind. That one starts a `_supervisor` there. Each then stays connected to it until it ends.
"""

import atexit
import errno
import hashlib
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import kiln

_BOOT_FOLDER = str(Path(__file__).with_name("boot").resolve())
# The program's path comes last, since what it has put there may hide the standard library.
_SUPERVISOR = f"""
import sys
sys.path[:] = [*filter(None, sys.path), *sys.argv[2:]]
from {__package__}._supervisor import main
main()"""
_CONNECT_SECONDS = 10

# It is kept here too, since a program may empty its environment.
_name = ""
_memberships: dict[str, socket.socket] = {}


@atexit.register
def _leave_open() -> None:
    """Until the process is gone: other exit handlers may render, and Python would warn of them."""
    for member in _memberships.values():
        member.detach()


def name() -> str:
    """That of this process's job, or of a new one: its first process, and when that was alive."""
    given = _name or os.environ.get("KILN_JOB")
    return given or f"{os.getpid()}-{time.clock_gettime_ns(time.CLOCK_BOOTTIME)}"


def enter(job: str) -> None:
    """Makes this process one of the job's, with all that it starts from now on."""
    global _name  # noqa: PLW0603
    os.environ["KILN_JOB"] = _name = job
    boot = os.environ.setdefault("KILN_BOOT_FOLDER", _BOOT_FOLDER)
    others = os.environ.get("PYTHONPATH", "")
    if others.split(os.pathsep)[0] != boot:
        os.environ["PYTHONPATH"] = f"{boot}{os.pathsep}{others}" if others else boot


def is_own(peer: socket.socket) -> bool:
    """Whether the other end is this user's. An abstract socket has no permissions."""
    credentials = struct.Struct("iII")
    fields = credentials.unpack(
        peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size)
    )
    return bool(fields[1] == os.geteuid())


def daemon_address(flags: Sequence[str], environments: Sequence[Mapping[str, str]]) -> str:
    """That of the job's daemon of this description, which is started if need be.

    Args:
        flags: for `kilnd`.
        environments: variables for it. It gets the first that leave it a GPU, or else the last.
    """
    spec = {"job": name(), "flags": flags, "environments": environments}
    digest = hashlib.sha256(json.dumps([os.geteuid(), spec]).encode()).hexdigest()
    socket_name = f"\0kiln-job-{digest[:32]}"
    deadline = time.monotonic() + _CONNECT_SECONDS
    # Another process may be about to listen there, or a supervisor about to end.
    while not (answer := _ask(socket_name, spec)):
        if time.monotonic() > deadline:
            raise kiln.Error("the supervisor of this job's daemon does not answer", "UNAVAILABLE")
        time.sleep(0.01)
    if "error" in answer:
        raise kiln.Error(f"cannot start a daemon for this job: {answer['error']}", answer["code"])
    return answer["address"]


def _ask(socket_name: str, spec: Mapping[str, object]) -> dict[str, str]:
    """The supervisor's answer, or nothing."""
    member = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    member.settimeout(None)  # Whatever the program has made the default.
    # A fork's inherited connection may be all that keeps the daemon until this one is made.
    previous, _memberships[socket_name] = _memberships.get(socket_name), member
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            if is_first := _bind(listener, socket_name):
                listener.listen(socket.SOMAXCONN)
                member.connect(socket_name)
                _start_supervisor(listener, spec)
        if not is_first:
            member.connect(socket_name)
        if not is_own(member):
            raise kiln.Error(f"another user has the socket @{socket_name[1:]}", "PERMISSION_DENIED")
        answer: dict[str, str] = json.loads(member.recv(1 << 16) or "{}")
    except ConnectionError:
        return {}
    finally:
        if previous is not None:
            previous.close()
    return answer


def _bind(listener: socket.socket, socket_name: str) -> bool:
    try:
        listener.bind(socket_name)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return False
    return True


def _start_supervisor(listener: socket.socket, spec: Mapping[str, object]) -> None:
    path = [*map(str, sys.path), str(Path(kiln.__file__).parents[1])]
    # If it had this process's output, whoever reads that to its end would wait for the whole job.
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        started = subprocess.run(
            [sys.executable, "-c", _SUPERVISOR, json.dumps(spec), *path],
            stdin=listener.fileno(),
            stdout=log,
            stderr=log,
            start_new_session=True,  # Ctrl-C is the program's, which may render as it winds up.
            check=False,
        )
        if started.returncode != 0:
            log.seek(0)
            raise kiln.Error(f"cannot start a daemon for this job:\n{log.read()}", "INTERNAL")

"""The program that holds a job's daemon, since any of the job's own processes may be first to end.

Its argument is the daemon's spec. It has a listening socket as standard input, and a file as
standard error. It tells each member that connects where the daemon is. It ends, and the daemon with
it, when no member is left and the job's first process, which might yet start more, has ended too.
"""

import contextlib
import json
import os
import selectors
import socket
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import kiln
from kiln.mujoco._standin import _job

_POLL_SECONDS = 0.1
_LOG_TAIL_BYTES = 4000


def _is_running(process: int, since_ns: int | None = None) -> bool:
    """With `since_ns`, a time since boot, a later process of the same number does not count."""
    try:
        state, *fields = Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return False
    start_ns = int(fields[18]) * 10**9 // os.sysconf("SC_CLK_TCK")
    return state not in b"ZX" and (since_ns is None or start_ns <= since_ns)


class _Daemon:
    """Starts when it is first asked for, and again if it has died."""

    def __init__(self, flags: Sequence[str], environments: Sequence[Mapping[str, str]]) -> None:
        self._flags = flags
        self._environments = environments
        self._daemon: kiln.LocalDaemon | None = None

    def answer(self) -> dict[str, str]:
        try:
            if self._daemon is None or not _is_running(self._daemon.process_id):
                self._daemon = self._start()
        except kiln.Error as error:
            log_end = os.fstat(sys.stderr.fileno()).st_size
            log = os.pread(sys.stderr.fileno(), _LOG_TAIL_BYTES, max(log_end - _LOG_TAIL_BYTES, 0))
            return {"error": f"{error}\n{log.decode(errors='replace')}".strip(), "code": error.code}
        return {"address": self._daemon.address}

    def _start(self) -> kiln.LocalDaemon:
        *preferred, last = self._environments
        for environment in preferred:
            os.environ.update(environment)
            daemon = kiln.LocalDaemon(self._flags)
            if any(adapter.is_gpu for adapter in kiln.list_adapters(daemon.address)):
                return daemon
            daemon.close()
        os.environ.update(last)
        return kiln.LocalDaemon(self._flags)


def main() -> None:
    spec = json.loads(sys.argv[1])
    first_process, since_ns = map(int, spec["job"].split("-"))
    # A program may wait for all of its children, or kill them.
    if os.fork() != 0:
        os._exit(0)
    # Whichever member came first may have been pinned to a core.
    with contextlib.suppress(OSError):
        os.sched_setaffinity(0, os.sched_getaffinity(0) | os.sched_getaffinity(first_process))

    daemon = _Daemon(spec["flags"], spec["environments"])
    listener = socket.socket(fileno=os.dup(sys.stdin.fileno()))
    # The daemon would inherit the socket, and hold its name while it stops.
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    members: set[socket.socket] = set()
    with listener, selectors.DefaultSelector() as selector:
        selector.register(listener, selectors.EVENT_READ)
        while True:
            for key, _ in selector.select(None if members else _POLL_SECONDS):
                if key.data is None:
                    member, _ = listener.accept()
                    members.add(member)
                    selector.register(member, selectors.EVENT_READ, member)
                    with contextlib.suppress(ConnectionError):
                        if _job.is_own(member):
                            member.send(json.dumps(daemon.answer()).encode())
                        else:
                            member.shutdown(socket.SHUT_RDWR)
                else:  # Members say nothing, so it has gone.
                    selector.unregister(key.data)
                    members.remove(key.data)
                    key.data.close()
            if not members and not _is_running(first_process, since_ns):
                return

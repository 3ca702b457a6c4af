"""A daemon that belongs to one process."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from kiln import _checks, _native
from kiln._core import _nvrtc
from kiln._errors import Error
from kiln._typing import Self

_PACKAGE = Path(__file__).resolve().parents[1]


def _find_kilnd() -> str:
    # Within the wheel's package, or in the archive that holds it as python/kiln.
    beside = os.pathsep.join(str(top / "bin") for top in (_PACKAGE, _PACKAGE.parent.parent))
    found = (
        os.environ.get("KILN_DAEMON") or shutil.which("kilnd", path=beside) or shutil.which("kilnd")
    )
    if found is None:
        raise Error(f"there is no kilnd in {beside} or in PATH: set KILN_DAEMON", "NOT_FOUND")
    return found


class LocalDaemon:
    """A private daemon, which serves once this has been made.

    It ends on `close()`, at the end of a `with` block, when it is collected, or when this process
    dies. A forked child, or a pickled copy, may connect to it and does not end it.

    Args:
        flags: for `kilnd`, such as `["--backends", "cpu"]`.
        program: by default `$KILN_DAEMON`, else the `kilnd` beside this package, else that in PATH.
    """

    address: str
    """Its Unix socket, for `connect`."""
    tcp_address: str | None
    """Set if the flags have it listen on "127.0.0.1:0"."""
    process_id: int

    def __init__(
        self, flags: Iterable[str] = (), *, program: str | os.PathLike[str] | None = None
    ) -> None:
        if isinstance(flags, str):
            raise _checks.refusal("flags", "a list of strings", flags)
        _nvrtc.offer_to_daemons()
        native = _native.start_daemon(
            program or _find_kilnd(), [_checks.text("a flag", flag) for flag in flags]
        )
        self.address = native.address
        self.tcp_address = native.tcp_address or None
        self.process_id = native.process_id
        self._native: _native.LocalDaemon | None = native

    def close(self) -> None:
        """Stops the daemon, and with it its sessions."""
        self._native = None

    def __getstate__(self) -> dict[str, object]:
        # From Python 3.14 on, multiprocessing pickles what a child's function refers to.
        return vars(self) | {"_native": None}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<kiln.LocalDaemon at {self.address}>"

"""Opens sessions."""

import functools
import os
from collections.abc import Callable
from typing import Literal

from kiln import _checks, _errors, _native
from kiln._core import _arguments, _printing
from kiln._core._credentials import Credentials, call_options
from kiln._core._daemon import LocalDaemon
from kiln._core._printing import Listener
from kiln._errors import Error, InvalidArgumentError, warn
from kiln._interop import _client_capture
from kiln._session import Session

_native.set_hooks(
    error_from_status=_errors.from_status,
    deliver_printed=_printing.deliver,
    simplify_argument=_arguments.simplify,
    is_capturing=_client_capture.is_capturing,
)


def connect(
    address: str | None = None,
    adapter: str | None = None,
    name: str | None = None,
    shared_memory: bool = True,
    *,
    isolated: bool = False,
    priority: Literal["low", "high"] | None = None,
    credentials: Credentials | None = None,
    staging_buffers: int | None = None,
    staging_buffer_bytes: int | None = None,
    on_print: Callable[[str], object] | None = None,
) -> Session:
    """Opens a session. In a forked child, the parent's only gives errors: connect again.

    Args:
        address: "unix:///path" or "host:port"; by default `$KILN_ADDRESS` or the default socket.
        adapter: a UUID, a back end's name, or one such as "cuda:1", as this process numbers its
            devices. By default the first GPU that it can see, or else the CPU, with a warning.
        name: for operators to know the session by.
        shared_memory: on a Unix socket, whether to talk through shared memory rather than gRPC.
        isolated: asks for a worker of its own, which shares no other session's memory or faults.
        priority: whose work goes first, among sessions that share a worker. None lies between.
        credentials: a token and the files for TLS, if the daemon asks for them.
        staging_buffers: how many pinned buffers a local session's large transfers pass through.
        staging_buffer_bytes: the size of each.
        on_print: is given what kernels print, by the thread whose wait or read brings it, and that
            call raises what it raises. By default the text goes to `sys.stdout`.
    """
    if isinstance(address, LocalDaemon):
        raise InvalidArgumentError("address takes text, not the daemon itself: give daemon.address")
    staging = {
        "buffers": _checks.optional_integer("staging_buffers", staging_buffers),
        "buffer_bytes": _checks.optional_integer(
            "staging_buffer_bytes", staging_buffer_bytes, _checks.SIZE
        ),
    }
    staging = {field: size for field, size in staging.items() if size is not None}
    keywords = locals() | call_options(credentials)
    listener = Listener(on_print)
    native, messages = _native.connect(keywords, listener.number)
    warn(*messages)
    return Session(native, listener)


def connect_if_running(adapter: str | None, name: str) -> Session | None:
    """On the daemon at `$KILN_ADDRESS`, which must answer; or else at the default socket."""
    try:
        return connect(None, adapter, name)
    except Error as error:
        # The default socket's folder may be missing too, as it often is under a scheduler.
        if os.environ.get("KILN_ADDRESS") or error.code == "RESOURCE_EXHAUSTED":
            raise
        return None


def connect_or_start(adapter: str, name: str) -> Session:
    """On the running daemon, or else on one for that adapter, which ends with this process."""
    return connect_if_running(adapter, name) or connect(_own_daemon(adapter).address, adapter, name)


@functools.cache
def _own_daemon(adapter: str) -> LocalDaemon:
    return LocalDaemon(["--adapters", adapter])

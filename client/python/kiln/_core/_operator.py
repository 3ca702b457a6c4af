"""Calls about sessions and workers. All but the listing are for operators."""

from dataclasses import dataclass
from typing import Literal

from kiln import _checks, _native
from kiln._core._credentials import Credentials, call_options
from kiln._records import from_fields


@dataclass(frozen=True)
class SessionSummary:
    """What is listed of a session. The fields are those of `kiln.v1.SessionSummary`."""

    number: int
    name: str
    adapter: str
    user: str
    process: int
    peer: str
    device_bytes: int
    host_bytes: int
    faults: int
    suspect: bool
    activity: Literal[
        "restoring",
        "aborted",
        "held",
        "unread",
        "queue_full",
        "compiling",
        "running",
        "idle",
        "ended",
    ]
    queued_submissions: int
    running: str
    running_ns: int
    requests: int
    kernel_ns: int
    copy_ns: int
    shared_bytes: int
    tenant: str
    isolated: bool
    priority: Literal["default", "low", "high"]
    worker_process: int
    peak_device_bytes: int
    draining_at: str


def list_sessions(
    address: str | None = None, *, credentials: Credentials | None = None
) -> list[SessionSummary]:
    """Lists the tenant's own sessions, or for an operator all. Arguments are as in `connect`."""
    listing = _native.list_sessions(_checks.text("address", address), call_options(credentials))
    return [from_fields(SessionSummary, fields) for fields in listing["sessions"]]


def end_session(
    number: int, address: str | None = None, *, credentials: Credentials | None = None
) -> None:
    """Ends a session, whose client then gets CANCELLED."""
    _native.end_session(
        _checks.integer("number", number, _checks.SIZE),
        _checks.text("address", address),
        call_options(credentials),
    )


def restart_adapter(
    adapter: str, address: str | None = None, *, credentials: Credentials | None = None
) -> None:
    """Replaces an adapter's workers, or tries again after the adapter has failed.

    Args:
        adapter: a UUID, or one such as "cuda:1" as the daemon lists it.
        address: as in `connect`.
        credentials: as in `connect`.
    """
    _native.restart_adapter(
        _checks.text("adapter", adapter),
        _checks.text("address", address),
        call_options(credentials),
    )

"""The devices that a daemon owns."""

from dataclasses import dataclass, field
from typing import Any, Literal

from kiln import _checks, _native
from kiln._core._credentials import Credentials, call_options
from kiln._records import from_fields


@dataclass(frozen=True)
class TenantLoad:
    """One tenant's part of an adapter's load. The fields are those of `kiln.v1.TenantLoad`."""

    tenant: str
    sessions: int
    workers: int
    device_bytes: int
    host_bytes: int
    peak_device_bytes: int
    requests: int
    kernel_ns: int
    copy_ns: int
    restarts: int


@dataclass(frozen=True)
class AdapterLoad:
    """What an adapter holds and has done. The fields are those of `kiln.v1.AdapterLoad`."""

    sessions: int
    device_bytes: int
    host_bytes: int
    queued_submissions: int
    requests: int
    kernel_ns: int
    copy_ns: int
    compiles: int
    memory_cache_hits: int
    disk_cache_hits: int
    refusals: dict[str, int]
    shared_bytes: int
    tenants: list[TenantLoad]
    """An operator sees all, and any other caller its own."""


@dataclass(frozen=True)
class Adapter:
    """A GPU, or the machine's processors. The fields are those of `kiln.v1.Adapter`."""

    backend: str
    ordinal: int
    """Its number among the back end's adapters, as the daemon sees them."""
    name: str
    uuid: str
    pci_id: str
    memory_bytes: int
    compute_units: int
    integrated: bool
    wave_size: int
    max_threads_per_group: int
    texture_hardware: bool
    architecture: str
    api_version: str
    driver_version: str
    is_gpu: bool
    buffers_on_host: bool
    dlpack_device_type: int
    precompiled_kernels: bool
    missing_features: list[str] = field(hash=False)
    state: Literal["starting", "serving", "failed"]
    worker_process: int
    restarts: int
    last_failure: str
    load: AdapterLoad | None = field(compare=False)
    """Only `list_adapters` gives this."""


def list_adapters(
    address: str | None = None, *, credentials: Credentials | None = None
) -> list[Adapter]:
    """Lists a daemon's adapters, GPUs first. The arguments are as in `connect`."""
    listing = _native.list_adapters(_checks.text("address", address), call_options(credentials))
    return [
        from_fields(Adapter, fields | {"load": _load_from(fields["load"])})
        for fields in listing["adapters"]
    ]


def _load_from(fields: dict[str, Any]) -> AdapterLoad:
    tenants = [from_fields(TenantLoad, each) for each in fields["tenants"]]
    return from_fields(AdapterLoad, fields | {"tenants": tenants})

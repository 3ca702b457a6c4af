"""The devices that a daemon owns."""

from dataclasses import dataclass
from typing import Literal

from kiln import _checks, _native
from kiln._credentials import Credentials, to_native
from kiln._records import from_fields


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
    state: Literal["starting", "serving", "failed"]
    worker_process: int
    restarts: int
    last_failure: str


def list_adapters(
    address: str | None = None, *, credentials: Credentials | None = None
) -> list[Adapter]:
    """Lists a daemon's adapters, GPUs first. The arguments are as in `connect`."""
    listing = _native.list_adapters(_checks.text("address", address), to_native(credentials))
    return [from_fields(Adapter, fields) for fields in listing["adapters"]]

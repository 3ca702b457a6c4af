"""What a simulator's integration needs beyond `kiln`, so that it takes arguments as Kiln does."""

from kiln._checks import by_name, camera_size, choice, instance, integer, refusal
from kiln._connect import connect_if_running, connect_or_start
from kiln._core._graph_cache import GraphCache, mask_on_stream
from kiln._core._selection import Selection, select
from kiln._errors import warn
from kiln._interop._sources import GpuTensor, Source, convert, to_source
from kiln._scene._sensor import sensor_list

__all__ = [
    "GpuTensor",
    "GraphCache",
    "Selection",
    "Source",
    "by_name",
    "camera_size",
    "choice",
    "connect_if_running",
    "connect_or_start",
    "convert",
    "instance",
    "integer",
    "mask_on_stream",
    "refusal",
    "select",
    "sensor_list",
    "to_source",
    "warn",
]

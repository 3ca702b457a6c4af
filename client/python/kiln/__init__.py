"""Kiln's Python client: Slang kernels, buffers, textures and sensor rendering on a daemon's GPUs.

Start from `connect`. Every object may be used from several threads at once.
"""

from kiln import layouts
from kiln._connect import connect
from kiln._core._adapters import Adapter, AdapterLoad, TenantLoad, list_adapters
from kiln._core._array import Array, Download
from kiln._core._buffer import Buffer, HostBuffer, ReadOnlyBuffer
from kiln._core._copies import copy_across
from kiln._core._credentials import Credentials
from kiln._core._daemon import LocalDaemon
from kiln._core._digest import digest
from kiln._core._graph import Graph
from kiln._core._kernel import Conformance, Kernel, KernelReport, KernelStatistics
from kiln._core._memory import Allocation, HeapUsage, Memory, Statistics
from kiln._core._operator import SessionSummary, end_session, list_sessions, restart_adapter
from kiln._core._texture import Texture, TextureView
from kiln._core._work import Completion, Event, StepTime, Stream, Ticket
from kiln._errors import (
    CompileError,
    Diagnostic,
    Error,
    ExportError,
    InvalidArgumentError,
    KilnWarning,
)
from kiln._interop._sources import Data
from kiln._scene._camera import Camera, CameraOptions, Lens
from kiln._scene._classic_look import ClassicLook
from kiln._scene._frame import Frame, FrameOutput
from kiln._scene._lidar import Lidar
from kiln._scene._material import Material, MaterialMap
from kiln._scene._mesh import Mesh
from kiln._scene._model import Bounds, Joint, Model, ModelNode
from kiln._scene._ray_queries import RayQueries
from kiln._scene._scene import Scene
from kiln._scene._scene_part import Instance, Light
from kiln._scene._sensor import RangeNoise, Sensor
from kiln._scene._world_buffer import WorldBuffer
from kiln._session import Session

__all__ = [
    "Adapter",
    "AdapterLoad",
    "Allocation",
    "Array",
    "Bounds",
    "Buffer",
    "Camera",
    "CameraOptions",
    "ClassicLook",
    "CompileError",
    "Completion",
    "Conformance",
    "Credentials",
    "Data",
    "Diagnostic",
    "Download",
    "Error",
    "Event",
    "ExportError",
    "Frame",
    "FrameOutput",
    "Graph",
    "HeapUsage",
    "HostBuffer",
    "Instance",
    "InvalidArgumentError",
    "Joint",
    "Kernel",
    "KernelReport",
    "KernelStatistics",
    "KilnWarning",
    "Lens",
    "Lidar",
    "Light",
    "LocalDaemon",
    "Material",
    "MaterialMap",
    "Memory",
    "Mesh",
    "Model",
    "ModelNode",
    "RangeNoise",
    "RayQueries",
    "ReadOnlyBuffer",
    "Scene",
    "Sensor",
    "Session",
    "SessionSummary",
    "Statistics",
    "StepTime",
    "Stream",
    "TenantLoad",
    "Texture",
    "TextureView",
    "Ticket",
    "WorldBuffer",
    "connect",
    "copy_across",
    "digest",
    "end_session",
    "layouts",
    "list_adapters",
    "list_sessions",
    "restart_adapter",
]

# So that pickles, tracebacks and help name what users import, wherever it is written.
for _public in map(globals().get, __all__):
    if isinstance(_public, type) and _public.__module__.startswith(f"{__name__}."):
        _public.__module__ = __name__

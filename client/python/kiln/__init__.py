"""Kiln's Python client: Slang kernels, buffers and sensor rendering on a daemon's GPUs.

Start from `connect`. Every object may be used from several threads at once.
"""

from kiln._adapters import Adapter, list_adapters
from kiln._array import Array, Download
from kiln._buffer import Buffer, HostBuffer
from kiln._camera import Camera, Frame, FrameOutput
from kiln._daemon import LocalDaemon
from kiln._errors import (
    CompileError,
    Diagnostic,
    Error,
    ExportError,
    InvalidArgumentError,
    KilnWarning,
)
from kiln._kernel import Kernel
from kiln._model import Bounds, Mesh, Model, ModelNode
from kiln._scene import Instance, Placement, Scene
from kiln._session import Session, Statistics, connect
from kiln._work import Completion, Graph, Stream, Ticket

__all__ = [
    "Adapter",
    "Array",
    "Bounds",
    "Buffer",
    "Camera",
    "CompileError",
    "Completion",
    "Diagnostic",
    "Download",
    "Error",
    "ExportError",
    "Frame",
    "FrameOutput",
    "Graph",
    "HostBuffer",
    "Instance",
    "InvalidArgumentError",
    "Kernel",
    "KilnWarning",
    "LocalDaemon",
    "Mesh",
    "Model",
    "ModelNode",
    "Placement",
    "Scene",
    "Session",
    "Statistics",
    "Stream",
    "Ticket",
    "connect",
    "list_adapters",
]

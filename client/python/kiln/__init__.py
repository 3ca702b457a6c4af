"""Kiln's Python client: Slang kernels, buffers, textures and sensor rendering on a daemon's GPUs.

Start from `connect`. Every object may be used from several threads at once.
"""

from kiln._adapters import Adapter, list_adapters
from kiln._array import Array, Download
from kiln._buffer import Buffer, HostBuffer, ReadOnlyBuffer
from kiln._camera import Camera, Frame, FrameOutput
from kiln._connect import connect
from kiln._copy_across import copy_across
from kiln._daemon import LocalDaemon
from kiln._errors import (
    CompileError,
    Diagnostic,
    Error,
    ExportError,
    InvalidArgumentError,
    KilnWarning,
)
from kiln._kernel import CompileOptions, Conformance, Kernel, KernelReport, KernelStatistics
from kiln._memory import Allocation, HeapUsage, Memory, Statistics
from kiln._model import Bounds, Mesh, Model, ModelNode
from kiln._scene import Instance, Placement, Scene
from kiln._session import Session
from kiln._texture import Texture, TextureView
from kiln._work import Completion, Event, Graph, StepTime, Stream, Ticket

__all__ = [
    "Adapter",
    "Allocation",
    "Array",
    "Bounds",
    "Buffer",
    "Camera",
    "CompileError",
    "CompileOptions",
    "Completion",
    "Conformance",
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
    "Kernel",
    "KernelReport",
    "KernelStatistics",
    "KilnWarning",
    "LocalDaemon",
    "Memory",
    "Mesh",
    "Model",
    "ModelNode",
    "Placement",
    "ReadOnlyBuffer",
    "Scene",
    "Session",
    "Statistics",
    "StepTime",
    "Stream",
    "Texture",
    "TextureView",
    "Ticket",
    "connect",
    "copy_across",
    "list_adapters",
]

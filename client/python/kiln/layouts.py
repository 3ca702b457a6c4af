"""The structs that a scene's buffers hold, as NumPy dtypes.

The build makes `layouts.json` from the Slang modules `kiln.pose`, `kiln.material`, `kiln.light`,
`kiln.classic` and `kiln.per_world`, which kernels import.
"""

import enum
import json
from importlib import resources
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LAYOUTS = json.loads(resources.files("kiln").joinpath("layouts.json").read_bytes())
_DEFAULT_RECORDS: dict[np.dtype[np.void], NDArray[np.void]] = {}
_SCALARS = {"float": np.float32, "int32_t": np.int32, "uint32_t": np.uint32, "uint16_t": np.uint16}


def _defaults(struct: str) -> SimpleNamespace:
    given = {field["name"]: field["default"] for field in _LAYOUTS[struct]["fields"]}
    return SimpleNamespace(
        **{name: tuple(values) if len(values) > 1 else values[0] for name, values in given.items()}
    )


def _record(name: str) -> NDArray[Any]:
    """A scalar, enum or struct with its default value, as an array of no axes."""
    if name in _SCALARS:
        return np.zeros((), _SCALARS[name])
    if "cases" in _LAYOUTS[name]:
        return _record(_LAYOUTS[name]["type"])
    values = {}
    for field in _LAYOUTS[name]["fields"]:
        value, given = _record(field["type"]), field["default"]
        values[field["name"]] = np.array(given, value.dtype).squeeze() if given else value
    # The C++ header that is made of the same structs checks that they have no gaps.
    return np.array(tuple(values.values()), [(k, v.dtype, v.shape) for k, v in values.items()])


def _dtype(struct: str) -> np.dtype[np.void]:
    record = _record(struct)
    _DEFAULT_RECORDS[record.dtype] = record
    return record.dtype


def _enum(name: str) -> Any:  # noqa: ANN401
    cases = [case.removeprefix("k").upper() for case in _LAYOUTS[name]["cases"]]
    return enum.IntEnum(name, cases, start=0)


def full(shape: int | tuple[int, ...], dtype: np.dtype[np.void]) -> NDArray[np.void]:
    """An array of one of these structs, with each field at its default."""
    return np.full(shape, _DEFAULT_RECORDS[dtype])


def fields(dtype: np.dtype[np.void]) -> dict[str, slice]:
    """Where each field lies along the last axis of a buffer of float32."""
    word = np.dtype(np.float32).itemsize
    return {
        name: slice(offset // word, (offset + kind.itemsize) // word)
        for name, (kind, offset, *_) in (dtype.fields or {}).items()
        if name != "unused"
    }


POSE = _dtype("Pose")
"""An element of `Scene.poses`, `Scene.local_poses` or `Sensor.mounts`."""
SPARSE_POSE = _dtype("SparsePose")
"""An element of `Scene.sparse_poses`."""
SPARSE_POSE_COLUMNS: int = _LAYOUTS["kSparsePoseColumns"]
"""How many of those a world has."""
MATERIAL_PARAMETERS = _dtype("MaterialParameters")
"""An element of `Scene.material_parameters`."""
LIGHT_PARAMETERS = _dtype("LightParameters")
"""An element of `Scene.lights`."""
CLASSIC_SURFACE = _dtype("ClassicSurface")
"""An element of `Scene.classic_surfaces`."""
CLASSIC_SETTINGS = _dtype("ClassicSettings")
"""An element of `ClassicLook.settings`."""
CLASSIC_LIGHT = _dtype("ClassicLight")
"""An element of `ClassicLook.lights`."""
CLASSIC_GEOM = _dtype("ClassicGeom")
"""An element of `ClassicLook.geoms`."""

ClassicShape = _enum("ClassicShape")
ClassicLightKind = _enum("ClassicLightKind")
ClassicBlending = _enum("ClassicBlending")

DEFAULT_MATERIAL = _defaults("MaterialParameters")
"""Each field's value, unless a material is given another."""
DEFAULT_LIGHT = _defaults("LightParameters")
"""The same for a light."""

AS_ADDED: np.float32 = np.uint32(_LAYOUTS["kAsAdded"]).view(np.float32)
"""In a per-world buffer, the NaN that stands for the value that a thing was added with.

In a buffer of integers it is `AS_ADDED.view(np.int32)`.
"""

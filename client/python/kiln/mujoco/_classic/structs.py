"""An `MjvScene`'s geoms and lights as NumPy records, since reading them one by one is slow.

Their layouts differ between versions, so each is found by writing to a scene's fields.
"""

import ctypes
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import DTypeLike, NDArray

Records = NDArray[np.void]

# A field that the installed version lacks is left out. Of a label, there is the first byte.
_GEOM_FIELDS: dict[str, DTypeLike] = {
    **dict.fromkeys(("type", "dataid", "objtype", "objid", "category", "segid"), np.int32),
    **dict.fromkeys(("matid", "texid", "texuniform", "texcoord"), np.int32),
    **dict.fromkeys(("size", "pos", "mat", "rgba", "texrepeat", "modelrbound"), np.float32),
    **dict.fromkeys(("emission", "specular", "shininess", "reflectance"), np.float32),
    **dict.fromkeys(("castshadow", "label"), np.uint8),
}
_LIGHT_FIELDS: dict[str, DTypeLike] = {
    **dict.fromkeys(("pos", "dir", "ambient", "diffuse", "specular"), np.float32),
    **dict.fromkeys(("attenuation", "cutoff", "exponent"), np.float32),
    **dict.fromkeys(("castshadow", "directional"), np.uint8),
    "type": np.int32,
}


class _Layout(NamedTuple):
    dtype: np.dtype[np.void]
    """Its records start at the first field that it has, which need not be the struct's."""
    position_offset: int

    def copy(self, structs: Sequence[Any], count: int) -> Records:
        if count == 0:
            return np.empty(0, self.dtype)
        memory = ctypes.string_at(self.start_of(structs), count * self.dtype.itemsize)
        return np.frombuffer(memory, self.dtype)

    def start_of(self, structs: Sequence[Any]) -> int:
        return _address(structs[0].pos) - self.position_offset


def _address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def _probe(structs: Sequence[Any], fields: Mapping[str, DTypeLike]) -> _Layout:
    """Of the second of three structs in a row, which lies wholly between the others' positions."""
    first, struct, last = _address(structs[0].pos), structs[1], _address(structs[2].pos)

    def memory_with(name: str, value: object) -> NDArray[np.uint8]:
        setattr(struct, name, value)
        return np.frombuffer(ctypes.string_at(first, last - first), np.uint8)

    found: dict[str, tuple[np.dtype[Any], int]] = {}
    for name, kind in fields.items():
        if isinstance(value := getattr(struct, name, None), np.ndarray):
            found[name] = np.dtype((kind, value.size)), _address(value) - first
        elif value is not None:
            values = ("", "1") if isinstance(value, str) else (0, 1)
            changed = np.flatnonzero(memory_with(name, values[0]) != memory_with(name, values[1]))
            size = np.dtype(kind).itemsize
            found[name] = np.dtype(kind), int(changed[0]) // size * size
    start = min(offset for _, offset in found.values())
    layout = {
        "names": list(found),
        "formats": [kind for kind, _ in found.values()],
        "offsets": [offset - start for _, offset in found.values()],
        "itemsize": (last - first) // 2,
    }
    return _Layout(np.dtype(layout), found["pos"][1] - start)  # type: ignore[call-overload]


@functools.cache
def _layouts() -> tuple[_Layout, _Layout]:
    scene = mujoco.MjvScene(mujoco.MjModel.from_xml_string("<mujoco/>"), 3)
    scene.geoms[1].label = ""  # It starts as any bytes, which may not read as text.
    return _probe(scene.geoms, _GEOM_FIELDS), _probe(scene.lights, _LIGHT_FIELDS)


def geoms(scene: mujoco.MjvScene) -> Records:
    """A copy of those that are in use, with `mjvGeom`'s names."""
    return _layouts()[0].copy(scene.geoms, min(max(scene.ngeom, 0), len(scene.geoms)))


def zero_new_scenes() -> None:
    """Has each new `MjvScene` start with geoms of zeros.

    MuJoCo leaves them as the heap had them, and `mjv_initGeom` sets neither `segid` nor `category`.
    So what the heap held would decide whether a user's geom is in the depth, and casts a shadow.
    """
    layout, initialize = _layouts()[0], mujoco.MjvScene.__init__

    @functools.wraps(initialize)
    def initialize_and_zero(scene: mujoco.MjvScene, *arguments: object, **keywords: object) -> None:
        initialize(scene, *arguments, **keywords)
        # dm_control's subclass gives only those in use. The layout starts with the struct.
        if every := mujoco.MjvScene.geoms.fget(scene):
            ctypes.memset(layout.start_of(every), 0, len(every) * layout.dtype.itemsize)

    mujoco.MjvScene.__init__ = initialize_and_zero


@functools.cache
def _words_beside_poses() -> NDArray[np.intp]:
    dtype = _layouts()[0].dtype
    marked = np.zeros(1, dtype)
    for name in set(dtype.names or ()) - {"pos", "mat"}:
        marked[name] = 1
    return np.flatnonzero(marked.view(np.uint32))


def without_poses(geoms: Records) -> bytes:
    """Is equal for two scenes' geoms only if they differ in no field but `pos` and `mat`."""
    words = geoms.view(np.uint32).reshape(len(geoms), geoms.itemsize // 4)
    return words.take(_words_beside_poses(), axis=1).tobytes()


def lights(scene: mujoco.MjvScene) -> Records:
    """The same with `mjvLight`'s."""
    return _layouts()[1].copy(scene.lights, min(max(scene.nlight, 0), len(scene.lights)))

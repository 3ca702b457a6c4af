"""Model files."""

import os
import reprlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kiln import _checks, _native
from kiln._core._resource import Resource, object_name
from kiln._core._session_base import SessionBase
from kiln._errors import InvalidArgumentError, warn
from kiln._interop import _client_capture


class Bounds(NamedTuple):
    """The least and greatest corner of a box along the axes."""

    min: tuple[float, ...]
    max: tuple[float, ...]


@dataclass(frozen=True)
class ModelNode:
    """A node of a model. Its transform is to the model's frame, not to its parent's."""

    name: str
    """As in the file, so it may be empty or repeated."""
    parent: int | None
    """The index of an earlier node; None for the root."""
    position: tuple[float, ...]
    quat_wxyz: tuple[float, ...]
    scale: tuple[float, ...]
    meshes: tuple[int, ...]
    """Which of the file's meshes it shows."""


@dataclass(frozen=True)
class Joint:
    """A degree of freedom of a robot. A joint that has several is several, such as "hip/roll"."""

    name: str
    kind: Literal["revolute", "prismatic"]
    link: str
    """The link that it moves."""
    lower: float
    upper: float
    """In radians or metres, and infinite where the file has no limit."""


def _name_of(spelling: bytes) -> str:
    return spelling.decode(errors="surrogateescape")


def _rows(name: str, values: ArrayLike, width: int) -> NDArray[np.float64]:
    """An array whose last axis has that size."""
    array = _checks.floats(values)
    if array.shape[-1:] != (width,):
        given = f"the shape {array.shape}" if array.ndim else reprlib.repr(values)
        raise InvalidArgumentError(f"{name} takes numbers [worlds, {width}], not {given}")
    return array


class Model(Resource[_native.Model]):
    """A file's meshes, and the tree of nodes that places them. See `Session.load`."""

    nodes: list[ModelNode]
    bounds: Bounds
    links: list[str]
    """The names of a URDF's links, depth first. Other files have none."""
    joints: list[Joint]
    """Those that move by themselves, and so neither fixed nor mimic joints, by their links."""

    def __init__(self, session: SessionBase, native: _native.Model, path: str) -> None:
        super().__init__(session, native, object_name("model", path))
        self.nodes = [
            ModelNode(
                _name_of(name),
                parent,
                tuple(position),
                tuple(quat_wxyz),
                tuple(scale),
                tuple(meshes),
            )
            for name, parent, position, quat_wxyz, scale, meshes in native.nodes
        ]
        self.bounds = Bounds._make(map(tuple, native.bounds))
        self.links = list(map(_name_of, native.links))
        self.joints = [
            Joint(_name_of(name), "revolute" if turns else "prismatic", self.links[link], *limits)
            for name, turns, link, *limits in native.joints
        ]

    def bodies(self, first: int = 0) -> dict[str, int]:
        """For `Scene.add_model`: puts the links on the bodies from `first` on."""
        return {link: body for body, link in enumerate(self.links, _checks.integer("first", first))}

    def poses(
        self,
        joint_positions: ArrayLike | Mapping[str, ArrayLike],
        *,
        base: ArrayLike = (0, 0, 0, 1, 0, 0, 0),
        scale: float = 1,
    ) -> NDArray[np.float32]:
        """Each link's pose in the world, as `[worlds, links, 7]`. Limits are not applied.

        The axis of worlds may be absent, or be several, and is broadcast.

        Args:
            joint_positions: `[worlds, joints]`; or `[worlds]` for each of some joints, by name.
                One that is not named is at 0, or follows the joint that it mimics.
            base: `[worlds, 7]`, the position and `quat_wxyz` of the model's frame.
            scale: The one that `Scene.add_model` was given.
        """
        names = None
        try:
            if isinstance(joint_positions, Mapping):
                names = [str(name).encode(errors="surrogateescape") for name in joint_positions]
                columns = np.broadcast_arrays(*map(_checks.floats, joint_positions.values()))
                positions = np.stack(columns, axis=-1) if names else np.zeros(0)
            else:
                positions = _rows("joint_positions", joint_positions, len(self.joints))
            bases = _rows("base", base, 7)
            worlds = np.broadcast_shapes(positions.shape[:-1], bases.shape[:-1])
        except InvalidArgumentError:
            raise
        except ValueError as error:
            raise InvalidArgumentError(f"the numbers of worlds disagree: {error}") from None
        positions = np.array(np.broadcast_to(positions, (*worlds, positions.shape[-1])), order="C")
        bases32 = np.array(np.broadcast_to(bases, (*worlds, 7)), np.float32, order="C")
        poses = np.empty((*worlds, len(self.links), 7), np.float32)
        self._native.find_poses(positions, names, bases32.reshape(-1, 7), scale, poses)
        return poses


def _python_options() -> dict[str, object]:
    """Has xacro and USD read by a Python that sees the packages that this one does."""
    if os.environ.get("KILN_PYTHON") or not _checks.is_utf8(sys.executable or ""):
        return {}
    home = str(Path(__file__).parents[2])
    # The path may have changed since this package was imported, and lead to another copy.
    path = [
        f for f in map(str, sys.path) if f == home or not os.access(f"{f}/kiln/_readers", os.F_OK)
    ]
    usable = [folder for folder in [*path, home] if folder and _checks.is_utf8(folder)]
    return {"python": sys.executable, "python_path": usable}


def load(
    self: SessionBase,
    path: str | os.PathLike[str],
    *,
    allow_losses: bool = False,
    package_paths: Sequence[str | os.PathLike[str]] = (),
    xacro_arguments: Mapping[str, object] | None = None,
) -> Model:
    """Reads a glTF, GLB, OBJ, STL, PLY, DAE, URDF, xacro or USD file.

    A file that it names and that is absent, such as a texture, is a `KilnWarning`.

    Args:
        allow_losses: what would change the picture and cannot be read is a warning too, not an
            `Error`.
        package_paths: folders that are ROS packages or hold some, for a URDF's `package://`.
        xacro_arguments: the values of a xacro file's arguments. One that it lacks is an error.
    """
    _client_capture.refuse("a write")
    folders = _checks.sequence("package_paths", package_paths)
    arguments = _checks.by_name("xacro_arguments", xacro_arguments)
    options = {
        "allow_losses": allow_losses,
        "package_paths": [os.fspath(f) if isinstance(f, os.PathLike) else f for f in folders],
        "xacro_arguments": {name: str(value) for name, value in arguments.items()},
        **_python_options(),
    }
    native = _native.load(self._native, path, options)
    warn(*native.warnings)
    return Model(self, native, os.fspath(path))

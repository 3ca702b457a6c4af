"""Worlds, and what is in them."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from kiln import _checks, _native
from kiln._buffer import Buffer
from kiln._camera import Camera
from kiln._layout import Layout
from kiln._model import Mesh, Model
from kiln._resource import Resource, object_name

if TYPE_CHECKING:
    from kiln._session import Session

_POSE = np.dtype((np.float32, 7))


class Placement(TypedDict, total=False):
    """The keywords that every shape takes. It is scaled, then turned, then moved."""

    body: int | None
    """What it moves with; by default it is fixed in the world."""
    position: ArrayLike
    quat_wxyz: ArrayLike
    scale: ArrayLike
    """One factor, or one for each axis."""
    color: ArrayLike | None
    """Linear RGB from 0 to 1."""
    label: int
    """What the `label` output shows for it."""


def _instance_options(
    *,
    body: int | None = None,
    position: ArrayLike = (0, 0, 0),
    quat_wxyz: ArrayLike = (1, 0, 0, 0),
    scale: ArrayLike = 1,
    color: ArrayLike | None = None,
    label: int = 0,
) -> _native.InstanceOptions:
    options = _native.InstanceOptions()
    options.body = _checks.optional_integer("body", body)
    options.position = _checks.vector("position", position, 3)
    options.quat_wxyz = _checks.vector("quat_wxyz", quat_wxyz, 4)
    options.scale = _checks.vector("scale", np.full(3, scale) if np.isscalar(scale) else scale, 3)
    options.color = _checks.optional_vector("color", color, 3)
    options.label = _checks.integer("label", label, _checks.INT32)
    return options


class Instance:
    """A shape in every world of a scene. The scene owns it: it stays until it is removed."""

    index: int
    """The lowest that was free in the scene."""

    def __init__(self, session: "Session", native: _native.Instance) -> None:
        self._native = native
        self._session = session
        self.index = native.index

    def remove(self) -> None:
        """Frames that were submitted before still show it. Graphs and views stay valid."""
        self._native.remove()

    def __repr__(self) -> str:
        return f"<kiln.Instance {self.index}>"


class Scene(Resource[_native.Scene]):
    """Worlds that hold the same instances, on bodies whose poses differ. See `Session.scene`."""

    worlds: int
    bodies: int
    poses: Buffer
    """float32 `[worlds, bodies, 7]`: x, y, z, and a quaternion w, x, y, z; at first, identity."""

    def __init__(
        self, session: "Session", native: _native.Scene, worlds: int, bodies: int, label: str
    ) -> None:
        super().__init__(session, native, object_name("scene", label))
        self.worlds = worlds
        self.bodies = bodies
        self.poses = Buffer(
            session, native.poses(), Layout.checked((worlds, bodies), _POSE), "poses"
        )

    def add_plane(
        self, half_extents: ArrayLike | None = None, **placement: Unpack[Placement]
    ) -> Instance:
        """Adds the local XY plane, which is endless without `half_extents`."""
        sizes = _checks.optional_vector("half_extents", half_extents, 2)
        options = _instance_options(**placement)
        return Instance(self._session, self._native.add_plane(sizes, options))

    def add_box(self, half_extents: ArrayLike, **placement: Unpack[Placement]) -> Instance:
        """Adds a box about the local origin."""
        sizes = _checks.vector("half_extents", half_extents, 3)
        options = _instance_options(**placement)
        return Instance(self._session, self._native.add_box(sizes, options))

    def add_mesh(self, mesh: Mesh, **placement: Unpack[Placement]) -> Instance:
        """Adds an instance of a mesh, which it keeps alive."""
        shape = _checks.instance("mesh", mesh, Mesh)._native
        options = _instance_options(**placement)
        return Instance(self._session, self._native.add_mesh(shape, options))

    def add_model(
        self,
        model: Model,
        *,
        bodies: Mapping[str, int] | None = None,
        label_per_part: bool = False,
        **placement: Unpack[Placement],
    ) -> list[Instance]:
        """Adds an instance for each mesh of each node; or, if it fails, none.

        Args:
            model: from `Session.load`.
            bodies: nodes, by name, that move with bodies of their own, and take their descendants
                along. Such a body's pose is the node's pose in the world.
            label_per_part: gives the nodes that have meshes `label`, `label + 1` and so on.
            **placement: of the whole. A `color` replaces the file's.
        """
        moving = [
            (name.encode(errors="surrogateescape"), _checks.integer(f"bodies[{name!r}]", body))
            for name, body in (bodies or {}).items()
        ]
        parts = _checks.instance("model", model, Model)._native
        options = _instance_options(**placement)
        added = self._native.add_model(parts, options, moving, bool(label_per_part))
        return [Instance(self._session, instance) for instance in added]

    def add_camera(
        self,
        width: int,
        height: int,
        *,
        fov_y_degrees: float | None = None,
        intrinsics: ArrayLike | None = None,
        body: int | None = None,
        position: ArrayLike = (0, 0, 0),
        look_at: ArrayLike | None = None,
        quat_wxyz: ArrayLike | None = None,
        near: float | None = None,
        far: float | None = None,
        outputs: str | Iterable[str] = ("color",),
        label: str = "",
    ) -> Camera:
        """Adds a pinhole camera, which looks along its -Z with +Y up. Row 0 is the top.

        Args:
            width: in pixels.
            height: in pixels.
            fov_y_degrees: 60, unless this or `intrinsics` is given.
            intrinsics: fx, fy, cx and cy in pixels, as in OpenCV.
            body: what it moves with; by default it is fixed in the world.
            position: on the body.
            look_at: a point to turn to, keeping Z up. Give this or `quat_wxyz`.
            quat_wxyz: how it is turned on the body.
            near: the least depth that it sees; by default 0.01 m.
            far: the greatest.
            outputs: any of "color", "depth" and "label".
            label: what errors call it.
        """
        options = _native.CameraOptions()
        options.width = _checks.integer("width", width)
        options.height = _checks.integer("height", height)
        options.fov_y_degrees = _checks.optional_number("fov_y_degrees", fov_y_degrees)
        if intrinsics is not None:
            options.intrinsics = _native.Intrinsics(*_checks.vector("intrinsics", intrinsics, 4))
        options.body = _checks.optional_integer("body", body)
        options.position = _checks.vector("position", position, 3)
        options.look_at = _checks.optional_vector("look_at", look_at, 3)
        options.quat_wxyz = _checks.optional_vector("quat_wxyz", quat_wxyz, 4)
        options.near = _checks.optional_number("near", near)
        options.far = _checks.optional_number("far", far)
        names = [outputs] if isinstance(outputs, str) else outputs
        options.outputs = [_checks.text("an output's name", name) for name in names]
        options.label = _checks.text("label", label)
        return Camera(self._session, self._native.add_camera(options), options.label)

    def release(self) -> None:
        super().release()
        self.poses.release()

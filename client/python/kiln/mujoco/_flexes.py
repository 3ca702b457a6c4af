"""A model's flexes, as meshes that deform."""

from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import NDArray

from kiln._scene import Scene
from kiln._session import Session
from kiln.mujoco import _fields, _poses
from kiln.mujoco._chosen import Chosen
from kiln.mujoco._fields import Field, Holder, Staging
from kiln.mujoco._materials import Materials, color_of

_VOLUME = 3

# As flexes.slang has it.
_VERTEX = np.dtype([("point", "u4"), ("lift", "f4"), ("first_edge", "u4"), ("end_edge", "u4")])


def _outline(
    model: mujoco.MjModel, flex: int
) -> tuple[NDArray[np.void], NDArray[np.uint32], NDArray[np.uint32]]:
    """Its mesh's vertices and triangles, and the far edges of the faces around each point."""
    count, dimensions = model.flex_vertnum[flex], model.flex_dim[flex]
    shell = model.flex_shell[model.flex_shelldataadr[flex] :]
    shell = shell[: dimensions * model.flex_shellnum[flex]].reshape(-1, dimensions)
    if dimensions == _VOLUME:
        faces, points, lifts, triangles = shell, np.arange(count), np.zeros(count), shell
    else:
        # A sheet has a front and a back, and a rim whose own vertices keep its edges sharp.
        faces = model.flex_elem[model.flex_elemdataadr[flex] :]
        faces = faces[: 3 * model.flex_elemnum[flex]].reshape(-1, 3)
        points = np.concatenate([np.arange(count), np.arange(count), np.tile(shell, 2).ravel()])
        sides = np.concatenate([np.repeat([1, -1], count), np.tile([1, 1, -1, -1], len(shell))])
        lifts = sides * model.flex_radius[flex]
        rim = 2 * count + 4 * np.arange(len(shell))[:, None, None] + [(0, 3, 1), (0, 2, 3)]
        triangles = np.concatenate([faces, count + faces[:, ::-1], rim.reshape(-1, 3)])

    corners = np.concatenate([np.roll(faces, -turn, axis=1) for turn in range(3)])
    corners = corners[np.argsort(corners[:, 0])]
    vertices = np.empty(len(points), _VERTEX)
    vertices["point"] = model.flex_vertadr[flex] + points
    vertices["lift"] = lifts
    vertices["first_edge"] = np.searchsorted(corners[:, 0], points, "left")
    vertices["end_edge"] = np.searchsorted(corners[:, 0], points, "right")
    edges = model.flex_vertadr[flex] + corners[:, 1:]
    return vertices, triangles.astype(np.uint32), edges.astype(np.uint32)


class Flexes:
    """Adds sheets and volumes to a scene, and moves their vertices."""

    def __init__(
        self,
        session: Session,
        model: mujoco.MjModel,
        scene: Scene,
        flexes: Sequence[int],
        materials: Materials,
    ) -> None:
        self._session = session
        self._staging = Staging(
            session, scene.worlds, {"flexvert_xpos": Field((model.nflexvert, 3))}
        )
        self._kernel = _fields.compile_kernel(session, "flexes.slang", "deform")
        self._dispatches: list[tuple[int, dict[str, object]]] = []

        at_rest = _poses.at_rest(model)
        for flex in flexes:
            vertices, triangles, edges = _outline(model, flex)
            # The mesh builds its tree around the shape that it is first given.
            first = at_rest.flexvert_xpos[vertices["point"]].astype(np.float32)
            positions = session.buffer(np.broadcast_to(first, (scene.worlds, *first.shape)))
            args = {
                "points": model.nflexvert,
                "vertices": session.buffer(vertices),
                "edges": session.buffer(edges),
                "positions": positions,
            }
            self._dispatches.append((scene.worlds * len(vertices), args))
            scene.add_mesh(
                session.mesh(positions, triangles),
                label=model.ngeom + flex,
                material=materials.make_plain(
                    color_of(model, model.flex_rgba[flex], model.flex_matid[flex])
                ),
            )

    def update(self, data: Holder, worlds: Chosen) -> None:
        common = self._staging.load(data) | {"worlds": worlds.argument}
        for threads, args in self._dispatches:
            self._session.dispatch(self._kernel, threads, args | common)

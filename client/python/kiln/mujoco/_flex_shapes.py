"""The shapes of a model's flexes: sheets and volumes as meshes that deform, and cables as links."""

from collections.abc import Callable, Container, Mapping
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco import _bodies
from kiln.mujoco._batch import Batch
from kiln.mujoco._device import NEEDS_KINEMATICS
from kiln.mujoco._fields import Layout
from kiln.mujoco._part import SPECK, Context, Mover
from kiln.mujoco._world_mask import WorldMask

CABLE, SHEET, VOLUME = 1, 2, 3
"""Of `flex_dim`."""

# As flexes.slang has it. A dispatch refuses a dtype that differs.
_VERTEX = np.dtype([("point", "u4"), ("side", "f4"), ("first_edge", "u4"), ("end_edge", "u4")])


class Outline(NamedTuple):
    """A flex's mesh."""

    vertices: NDArray[np.void]
    triangles: NDArray[np.uint32]
    """A volume's shell; or a sheet's elements, those again from behind, and two for each edge."""
    edges: NDArray[np.uint32]
    """The far edges of the faces around each point."""


def elements_of(model: mujoco.MjModel, flex: int, name: str = "flex_elem") -> NDArray[np.int32]:
    """Its rows of a field that has a value for each corner of each element."""
    corners = model.flex_dim[flex] + 1
    values: NDArray[np.int32] = getattr(model, name)[model.flex_elemdataadr[flex] :]
    return values[: corners * model.flex_elemnum[flex]].reshape(-1, corners)


def shell_of(model: mujoco.MjModel, flex: int) -> NDArray[np.int32]:
    shell: NDArray[np.int32] = model.flex_shell[model.flex_shelldataadr[flex] :]
    corners = model.flex_dim[flex]
    return shell[: corners * model.flex_shellnum[flex]].reshape(-1, corners)


def fans(faces: NDArray[Any], points: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """The far edges of the faces around all points, and where those of `points` start and end."""
    corners = np.concatenate([np.roll(faces, -turn, axis=1) for turn in range(3)])
    corners = corners[np.argsort(corners[:, 0])]
    starts, ends = (np.searchsorted(corners[:, 0], each) for each in (points, points + 1))
    return corners[:, 1:], starts, ends


def outline_of(model: mujoco.MjModel, flex: int) -> Outline:
    count, shell = model.flex_vertnum[flex], shell_of(model, flex)
    if model.flex_dim[flex] == VOLUME:
        faces, points, sides, triangles = shell, np.arange(count), np.zeros(count), shell
    else:
        # A sheet has a front and a back, and a rim whose own vertices keep its edges sharp.
        faces = elements_of(model, flex)
        points = np.concatenate([np.arange(count), np.arange(count), np.tile(shell, 2).ravel()])
        sides = np.concatenate([np.repeat([1, -1], count), np.tile([1, 1, -1, -1], len(shell))])
        rim = 2 * count + 4 * np.arange(len(shell))[:, None, None] + [(0, 3, 1), (0, 2, 3)]
        triangles = np.concatenate([faces, count + faces[:, ::-1], rim.reshape(-1, 3)])

    vertices = np.empty(len(points), _VERTEX)
    vertices["point"] = model.flex_vertadr[flex] + points
    vertices["side"] = sides
    edges, vertices["first_edge"], vertices["end_edge"] = fans(faces, points)
    edges = model.flex_vertadr[flex] + edges
    return Outline(vertices, triangles.astype(np.uint32), edges.astype(np.uint32))


class _Added(NamedTuple):
    flex: int
    # What moves it: the threads for each world, and the arguments that are its own.
    threads: int
    buffers: dict[str, kiln.Buffer]
    # Of the per-world buffers, for a cable.
    columns: int = 0


class FlexShapes(Mover):
    """Adds instances for flexes, and moves them with the flexes' points."""

    fields = ("flex_radius",)

    def __init__(self, context: Context) -> None:
        self._context = context
        self._added: list[_Added] = []

    def __bool__(self) -> bool:
        return bool(self._added)

    def add_mesh(
        self, flex: int, outline: Outline, material: kiln.Material, uvs: NDArray[Any] | None = None
    ) -> list[kiln.Instance]:
        model, scene, device = self._context.model, self._context.scene, self._context.device
        # The mesh builds its tree around the shape that it is first given.
        first = _bodies.at_rest(model).flexvert_xpos[outline.vertices["point"]].astype(np.float32)
        positions = device.session.buffer(np.broadcast_to(first, (scene.worlds, *first.shape)))
        buffers = {"vertices": device.session.buffer(outline.vertices), "positions": positions}
        buffers |= device.upload(edges=outline.edges)
        mesh = device.session.mesh(positions, outline.triangles, uvs=uvs)
        instance = scene.add_mesh(mesh, label=model.ngeom + flex, material=material)
        self._added.append(_Added(flex, len(first), buffers))
        return [instance]

    def add_cable(
        self, flex: int, add_link: Callable[..., kiln.Instance], material: kiln.Material
    ) -> list[kiln.Instance]:
        """`add_link` is the scene's method for capsules or for cylinders."""
        model, device = self._context.model, self._context.device
        ends = model.flex_edge[model.flex_edgeadr[flex] :][: model.flex_edgenum[flex]]
        added = [add_link(SPECK, SPECK, label=model.ngeom + flex, material=material) for _ in ends]
        links = np.column_stack([model.flex_vertadr[flex] + ends, [each.index for each in added]])
        buffers = device.upload(links=links.astype(np.uint32))
        self._added.append(_Added(flex, len(added), buffers, int(links[:, -1].max(initial=0)) + 1))
        return added

    def arrays(self, _has: Container[str], /) -> Mapping[str, Layout]:
        return {"flexvert_xpos": Layout((self._context.model.nflexvert, 3))}

    def move(
        self, batch: Batch, arrays: Mapping[str, kiln.Buffer], worlds: WorldMask
    ) -> kiln.Ticket | None:
        model, scene, device = self._context.model, self._context.scene, self._context.device
        common = {"points": model.nflexvert, "flexes": model.nflex}
        common |= {"flexvert_xpos": arrays["flexvert_xpos"], **batch.on_device(self.fields)}
        for added in self._added:
            flex = common | {"index": added.flex}
            args = {"worlds": worlds.argument, "flex": flex, **added.buffers}
            if is_cable := "links" in added.buffers:
                args |= {n: scene.narrow(n, added.columns) for n in ("local_poses", "sizes")}
            entry, threads = "stretch" if is_cable else "deform", scene.worlds * added.threads
            ticket = device.dispatch("flexes.slang", entry, threads, args, NEEDS_KINEMATICS)
        return ticket

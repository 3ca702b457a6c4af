"""What the parts of a renderer's scene have in common."""

import abc
from collections.abc import Callable, Collection, Container, Mapping
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.layouts import MATERIAL_PARAMETERS
from kiln.mujoco._batch import Batch
from kiln.mujoco._device import Device
from kiln.mujoco._fields import Layout
from kiln.mujoco._materials import Materials
from kiln.mujoco._scene import ModelScene
from kiln.mujoco._shapes import Shapes
from kiln.mujoco._visibility import Visibility
from kiln.mujoco._world_mask import WorldMask

# The size of a shape that a kernel is about to size. If that call fails, nothing shows.
SPECK = 1e-9


class Columns(NamedTuple):
    """How many a kernel needs of the per-world buffers."""

    instances: int
    materials: int

    @classmethod
    def holding(cls, indices: Collection[tuple[int, int]]) -> "Columns":
        """Each is an instance's index, and its material's."""
        return cls(*(max((pair[i] for pair in indices), default=-1) + 1 for i in (0, 1)))


class Context(NamedTuple):
    """What they share."""

    model: mujoco.MjModel
    """Only for its names and sizes, and what else cannot vary."""
    draws: Callable[[NDArray[Any]], NDArray[np.bool_]]
    """Whether the geoms, flexes or skins of these groups are drawn."""
    device: Device
    scene: ModelScene
    all_worlds: WorldMask
    materials: Materials
    shapes: Shapes
    visibility: Visibility

    def surface_args(self, worlds: WorldMask, columns: Columns) -> dict[str, object]:
        """For a kernel that gives looks to the scene's geoms or flexes."""
        args = {
            "visibility": self.visibility.argument(columns.instances),
            "worlds": worlds.argument,
        }
        return {**args, "parameters": self.scene.narrow("material_parameters", columns.materials)}


class Part(abc.ABC):
    """Some of a scene, which follows from a batch alone.

    A part whose values a kernel works out has no such rules in Python. To add its things, it runs
    that kernel for one world into buffers of its own, and reads them. It asks for the scene's
    per-world buffers only once a field changes, since each slows every later frame.
    """

    fields: tuple[str, ...] = ()
    """Those that `apply` reads."""
    reads_assets = False
    """Whether it reads the batch's meshes, height fields or textures too."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def differs(self, before: Batch, after: Batch) -> bool:
        """Whether it reads anything that may have changed."""
        return before.differs(after, self.fields) or (
            self.reads_assets and before.assets is not after.assets
        )

    @abc.abstractmethod
    def apply(self, batch: Batch, worlds: WorldMask, /) -> None:
        """It does not wait. Applying any batch to all worlds makes up for a call that failed."""


class Mover(abc.ABC):
    """Some of a scene, beside its bodies, that each update's data moves."""

    optional: tuple[str, ...] = ()
    """The data's arrays that it reads in place of others, if they are there."""

    @abc.abstractmethod
    def __bool__(self) -> bool:
        """Whether it has anything to move. If not, it is not asked."""

    @abc.abstractmethod
    def arrays(self, has: Container[str], /) -> Mapping[str, Layout]:
        """What it reads of data that `has` those of its `optional` arrays."""

    @abc.abstractmethod
    def move(
        self, batch: Batch, arrays: Mapping[str, kiln.Buffer], worlds: WorldMask, /
    ) -> kiln.Ticket | None:
        """It only dispatches kernels, which do no harm if they run again. Gives the last ticket."""


class Preview:
    """Stands in for a scene of one world, with an instance and a material for `count` things."""

    args: dict[str, object]
    """In place of `Context.surface_args`."""
    needs_buffers = False
    """Whether `materials` has left out a look that only the per-world buffers can hold."""

    def __init__(self, context: Context, count: int) -> None:
        session = context.device.session
        self._materials = context.materials
        self._parameters = session.buffer(shape=count, dtype=MATERIAL_PARAMETERS)
        self._hidden = session.buffer(shape=count, dtype=np.uint8)
        visible = session.buffer(np.ones(count, np.uint8))
        self.args = {
            "worlds": WorldMask(context.device, 1).argument,
            "visibility": context.visibility.argument_of(visible, self._hidden),
            "parameters": self._parameters,
        }

    def materials(self, batch: Batch) -> list[kiln.Material]:
        return [self._material(batch, each) for each in self._parameters.numpy()]

    def _material(self, batch: Batch, parameters: np.void) -> kiln.Material:
        try:
            return self._materials.make(batch, parameters)
        except kiln.InvalidArgumentError:  # MuJoCo takes more than a material does: "255 0 0 1".
            self.needs_buffers = True
            return self._materials.make_plain()

    def hidden(self) -> list[int]:
        return np.flatnonzero(self._hidden.numpy()).tolist()

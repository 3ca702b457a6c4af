"""What sets one of a renderer's looks apart from another."""

import abc
from collections.abc import Sequence, Set
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco import _labels
from kiln.mujoco._assets import Asset
from kiln.mujoco._batch import Batch
from kiln.mujoco._cameras import Optics
from kiln.mujoco._device import Device, Entry
from kiln.mujoco._materials import Materials
from kiln.mujoco._part import Context, Mover, Part
from kiln.mujoco._scene import ModelScene
from kiln.mujoco._scenery.geoms import SceneryGeoms
from kiln.mujoco._shapes import Shapes
from kiln.mujoco._visibility import Visibility
from kiln.mujoco._world_mask import WorldMask


class Choices(NamedTuple):
    """The renderer's keywords for what is drawn. None leaves it to the look."""

    geom_groups: Sequence[int]
    site_groups: Sequence[int] | None
    tendon_groups: Sequence[int] | None
    rangefinders: bool | None
    textures: bool
    skybox: bool | None


class Built(NamedTuple):
    """What a look has put in a scene."""

    parts: Sequence[Part]
    movers: Sequence[Mover]
    camera_options: kiln.CameraOptions
    at_rest: mujoco.MjData
    """With all that the movers read."""
    scenery: SceneryGeoms | None = None
    """That one of the parts, if any geoms are fixed."""


class Look(abc.ABC):
    """Fills one renderer's scene from a model."""

    fields: tuple[str, ...]
    """The model's fields that its parts and movers follow."""
    fixed: tuple[str, ...] = ()
    """Those that they read only once."""
    kernels: tuple[Entry, ...]
    """Those that `build` runs for nearly any model."""
    optics: Optics
    textures: Set[int]
    """The ids of all that it may draw."""
    _of_materials: Set[int]
    """Those among them that materials show."""

    def __init__(self, session: kiln.Session, model: mujoco.MjModel, choices: Choices) -> None:
        self._session, self._model, self._choices = session, model, choices

    def fixed_geoms(self) -> NDArray[np.bool_]:
        """Whether each geom is to have no body."""
        return np.zeros(self._model.ngeom, np.bool_)

    def context(self, device: Device, scene: ModelScene, all_worlds: WorldMask) -> Context:
        materials = Materials(self._session, scene, self._of_materials, self._texture)
        shapes = Shapes(self._mesh, self._height_field)
        visibility = Visibility(device, scene, _labels.count(self._model))
        return Context(
            self._model, self._draws, device, scene, all_worlds, materials, shapes, visibility
        )

    @abc.abstractmethod
    def build(self, context: Context, batch: Batch) -> Built: ...

    @abc.abstractmethod
    def warn(self) -> None:
        """Names what every output lacks."""

    def begin_color(self) -> None:  # noqa: B027
        """A camera that draws colour has been added."""

    def follow(self, batch: Batch) -> None:  # noqa: B027
        """That batch is about to be in force."""

    @abc.abstractmethod
    def _draws(self, groups: NDArray[Any], /) -> NDArray[np.bool_]: ...

    @abc.abstractmethod
    def _mesh(self, asset: Asset, /) -> kiln.Mesh: ...

    @abc.abstractmethod
    def _height_field(self, asset: Asset, /) -> kiln.Mesh: ...

    @abc.abstractmethod
    def _texture(self, asset: Asset, /) -> kiln.Texture | None: ...

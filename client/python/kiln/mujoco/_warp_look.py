"""The look of MuJoCo Warp's renderer."""

from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco import _bodies, _meshes, _textures, _unsupported
from kiln.mujoco._assets import Asset
from kiln.mujoco._batch import Batch
from kiln.mujoco._cameras import Optics
from kiln.mujoco._device import Entry
from kiln.mujoco._flex_shapes import FlexShapes
from kiln.mujoco._flexes import Flexes
from kiln.mujoco._geoms import Geoms
from kiln.mujoco._lights import NEEDS_ATTENUATION, Lights, Sky
from kiln.mujoco._look import Built, Choices, Look
from kiln.mujoco._part import Context
from kiln.mujoco._scenery.geoms import SceneryGeoms
from kiln.mujoco._scenery.scene import SceneryScene

# A frame keeps so few in each world even if they have no body, and `update` need not compare them.
_FEW_FIXED_GEOMS = 128


class Warp(Look):
    fields = (*Geoms.fields, *Flexes.fields, *FlexShapes.fields, *Lights.fields)
    kernels = (
        Entry("geoms.slang", "apply_geoms"),
        Entry("lights.slang", "apply_lights", NEEDS_ATTENUATION),
    )
    optics = Optics(distorts=True, crops=True)

    def __init__(self, session: kiln.Session, model: mujoco.MjModel, choices: Choices) -> None:
        super().__init__(session, model, choices)
        for name in ("site_groups", "tendon_groups", "rangefinders"):
            if value := getattr(choices, name):
                raise kiln.InvalidArgumentError(
                    f'{name} is {value}, but only look="classic" draws those'
                )
        skyboxes = _textures.skyboxes(model)
        self._sky = skyboxes[:1] if choices.skybox else []
        self._of_materials = set(range(model.ntex if choices.textures else 0)) - set(skyboxes)
        self.textures = self._of_materials | set(self._sky)

    def fixed_geoms(self) -> NDArray[np.bool_]:
        welded = _bodies.are_welded(self._model)
        is_many = np.count_nonzero(welded & self._draws(self._model.geom_group)) > _FEW_FIXED_GEOMS
        return welded & is_many

    def build(self, context: Context, batch: Batch) -> Built:
        self._warnings = _unsupported.ColorWarnings(
            self._model, self._choices.geom_groups, batch, context.visibility.translucent
        )
        shapes = FlexShapes(context)
        flexes = Flexes(context, batch, shapes)
        scenery = SceneryGeoms(context, batch) if isinstance(context.scene, SceneryScene) else None
        geoms = scenery or Geoms(context, batch)
        # These come last, so that the meshes are built while the kernels compile.
        lights = [Lights(context, batch), *(Sky(context, batch, each) for each in self._sky)]
        parts = [*lights, flexes, geoms]
        options = {"shadows": False, "mipmaps": False}
        return Built(parts, [shapes], options, _bodies.at_rest(self._model), scenery)

    def warn(self) -> None:
        groups, tendon_groups = self._choices.geom_groups, self._choices.tendon_groups
        _unsupported.warn_of_geometry(self._model, groups, groups if tendon_groups is None else ())

    def begin_color(self) -> None:
        self._warnings.begin()

    def follow(self, batch: Batch) -> None:
        self._warnings.follow(batch)

    def _draws(self, groups: NDArray[Any]) -> NDArray[np.bool_]:
        return np.isin(groups, self._choices.geom_groups)

    def _mesh(self, asset: Asset) -> kiln.Mesh:
        return _meshes.make_mesh(self._session, self._model, asset)

    def _height_field(self, asset: Asset) -> kiln.Mesh:
        return _meshes.make_height_field(self._session, self._model, asset)

    def _texture(self, asset: Asset) -> kiln.Texture:
        return _textures.make_texture(self._session, self._model, asset)

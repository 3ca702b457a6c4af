"""Puts the classic look's parts together."""

from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco import _bodies, _textures, _unsupported, _versions
from kiln.mujoco._assets import Asset
from kiln.mujoco._batch import Batch
from kiln.mujoco._cameras import Optics
from kiln.mujoco._classic import assets
from kiln.mujoco._classic_look.decorations import Cranks, Rays
from kiln.mujoco._classic_look.flexes import Flexes
from kiln.mujoco._classic_look.geoms import ClassicGeoms
from kiln.mujoco._classic_look.groups import in_groups
from kiln.mujoco._classic_look.lights import ClassicLights
from kiln.mujoco._classic_look.sites import Sites
from kiln.mujoco._classic_look.skins import Skins
from kiln.mujoco._classic_look.slots import GeomSlots
from kiln.mujoco._classic_look.tendons import Tendons
from kiln.mujoco._device import Entry
from kiln.mujoco._flex_shapes import FlexShapes
from kiln.mujoco._lights import NEEDS_ATTENUATION
from kiln.mujoco._look import Built, Choices, Look
from kiln.mujoco._part import Context, Mover

# As in `MjvOption`.
_DEFAULT_GROUPS = (0, 1, 2)


class Classic(Look):
    fields = (
        *(
            name
            for part in (ClassicGeoms, Flexes, Skins, Sites, Tendons, ClassicLights)
            for name in part.fields
        ),
        *(*FlexShapes.fields, *Skins.move_fields, *Cranks.fields),
    )
    fixed = tuple(
        name
        for part in (Flexes, Skins, Sites, Tendons, Cranks, Rays, ClassicLights)
        for name in part.fixed
    )
    kernels = (
        *(Entry("geoms.slang", name) for name in ("apply_geoms", "finish_geoms")),
        Entry("classic_lights.slang", "apply_lights", NEEDS_ATTENUATION),
        Entry("classic_lights.slang", "move_lights"),
    )
    optics = Optics(distorts=False, crops=False)

    def __init__(self, session: kiln.Session, model: mujoco.MjModel, choices: Choices) -> None:
        super().__init__(session, model, choices)
        skyboxes = _textures.skyboxes(model)
        has_sky = skyboxes and (choices.skybox is None or choices.skybox)
        self._sky = skyboxes[0] if has_sky else None
        self._has_rays = choices.rangefinders is None or choices.rangefinders
        unused = set(skyboxes).difference(_versions.color_textures(model).tolist())
        self._of_materials = set(range(model.ntex if choices.textures else 0)) - unused
        self.textures = self._of_materials | set(skyboxes[:1] if has_sky else ())

    def build(self, context: Context, batch: Batch) -> Built:
        sites_chosen, tendons_chosen = (
            _DEFAULT_GROUPS if groups is None else groups
            for groups in (self._choices.site_groups, self._choices.tendon_groups)
        )
        slots, shapes = GeomSlots(context), FlexShapes(context)
        sites = Sites(context, batch, slots, sites_chosen)
        tendons = Tendons(context, slots, tendons_chosen)
        decorations = [Cranks(context, slots), *([Rays(context, slots)] if self._has_rays else [])]
        # MuJoCo draws flexes first and geoms last, and a camera draws the last instance first.
        geoms, skins, flexes = ClassicGeoms(context, batch), Skins(context), Flexes(context, shapes)
        lights = ClassicLights(context, self._sky)
        others = [skins, flexes, sites, tendons, lights]
        for part in others:
            part.apply(batch, context.all_worlds)

        look = kiln.ClassicLook(
            settings=lights.settings, lights=lights.lights, geoms=slots.buffer if slots else None
        )
        movers: list[Mover] = [shapes, skins, sites, tendons, *decorations, lights]
        computations = [mujoco.mj_tendon, *([mujoco.mj_sensorPos] if any(decorations[1:]) else [])]
        at_rest = _bodies.at_rest(self._model, *computations)
        return Built([geoms, *others], movers, {"classic": look}, at_rest)

    def warn(self) -> None:
        if self._has_rays:
            ids = np.flatnonzero(_versions.ray_sensors(self._model).with_more)
            what = "the points, normals and cameras' rays of rangefinders"
            _unsupported.warn_of(self._model, what, mujoco.mjtObj.mjOBJ_SENSOR, ids)

    def _draws(self, groups: NDArray[Any]) -> NDArray[np.bool_]:
        return in_groups(groups, self._choices.geom_groups)

    def _mesh(self, asset: Asset) -> kiln.Mesh:
        return assets.mesh(self._session, self._model, asset)

    def _height_field(self, asset: Asset) -> kiln.Mesh:
        return assets.height_field(self._session, self._model, asset)

    def _texture(self, asset: Asset) -> kiln.Texture | None:
        if asset.index == self._sky and not _versions.shows_skybox(self._model):
            return assets.white_cube(self._session)
        return assets.texture(self._session, self._model, asset)

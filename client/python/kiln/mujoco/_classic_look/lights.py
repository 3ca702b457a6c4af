"""A model's lights and skybox, and the settings that go with them."""

from collections.abc import Container, Mapping

import numpy as np

import kiln
from kiln import layouts
from kiln.mujoco import _lights, _versions
from kiln.mujoco._batch import Batch
from kiln.mujoco._classic import view
from kiln.mujoco._classic.settings import settings_of
from kiln.mujoco._fields import Layout
from kiln.mujoco._part import Context, Mover, Part
from kiln.mujoco._world_mask import WorldMask

_RULES = {"are_packed": _versions.LIGHTS_ARE_PACKED, "unlit_ambient": view.AMBIENT_WITHOUT_LIGHTS}


class ClassicLights(Part, Mover):
    """Writes `ClassicLook`'s `lights` and `settings`. The lights follow `scene.poses`."""

    fields = _lights.Lights.fields
    reads_assets = True
    fixed = (
        *(f"vis.quality.{name}" for name in ("shadowsize", "offsamples")),
        *(f"vis.quality.{name}" for name in ("numslices", "numstacks", "numquads")),
        *("vis.map.shadowclip", "vis.map.shadowscale", "vis.map.haze", "vis.rgba.haze"),
    )

    def __init__(self, context: Context, skybox: int | None) -> None:
        """`skybox` is a texture's id."""
        super().__init__(context)
        session, worlds = context.device.session, context.scene.worlds
        self._skybox = skybox
        settings = settings_of(context.model)
        settings["fog_start"] = settings["fog_end"] = 0  # A scene has no fog until it asks.
        self.settings = session.buffer(settings.repeat(worlds), label="classic settings")
        shape = worlds, min(1 + context.model.nlight, view.MAX_LIGHTS)
        self.lights = session.buffer(shape=shape, dtype=layouts.CLASSIC_LIGHT, label="lights")
        self._argument = {
            "poses": context.scene.poses,
            "count": context.model.nlight,
            "lights": self.lights,
            "sources": session.buffer(shape=shape, dtype=np.int32),
        }

    def __bool__(self) -> bool:
        return bool(self._context.model.nlight)

    def apply(self, batch: Batch, worlds: WorldMask) -> None:
        context, device = self._context, self._context.device
        _lights.check_types(batch)
        skyboxes = [-1]
        if self._skybox is not None:
            skies = [assets.textures[self._skybox] for assets in batch.assets]
            index_of = {sky: context.materials.index_showing(sky) for sky in set(skies)}
            skyboxes = [index_of[sky] for sky in skies]
        args: dict[str, object] = {
            "target": self._argument | {"worlds": worlds.argument},
            "settings": self.settings,
        }
        args |= {
            "attenuation_check": _lights.attenuation_check(batch, context.model.nlight),
            **_RULES,
        }
        args |= batch.on_device(self.fields)
        args |= device.upload(kinds=view.LIGHT_KINDS, skyboxes=np.array(skyboxes, np.int32))
        device.dispatch(
            "classic_lights.slang", "apply_lights", worlds.count, args, _lights.NEEDS_ATTENUATION
        )

    def arrays(self, _has: Container[str], /) -> Mapping[str, Layout]:
        return {}

    def move(
        self, _batch: Batch, _arrays: Mapping[str, kiln.Buffer], worlds: WorldMask, /
    ) -> kiln.Ticket | None:
        args = {"target": self._argument | {"worlds": worlds.argument}}
        threads = worlds.count * self.lights.shape[1]
        return self._context.device.dispatch("classic_lights.slang", "move_lights", threads, args)

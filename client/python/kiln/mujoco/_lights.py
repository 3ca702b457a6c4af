"""A model's lights, with its headlight, ambient light and skybox."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.layouts import LIGHT_PARAMETERS
from kiln.mujoco import _textures
from kiln.mujoco._assets import Asset
from kiln.mujoco._batch import Batch
from kiln.mujoco._part import Context, Part
from kiln.mujoco._versions import LightType
from kiln.mujoco._world_mask import WorldMask

# A light's id and type. The ambient light and the headlight are lights of the scene too.
_Key = tuple[int, int]
_AMBIENT, _HEADLIGHT = (-1, 0), (-1, 1)

# On a light's own body.
_HERE = (0, 0, 0)
_AHEAD = (0, 0, -1)

_CUBE_FACES = 6

NEEDS_ATTENUATION = ", which fails if a light_attenuation is all zeros"
"""The remark of a kernel that has an `attenuation_check`."""


def attenuation_check(batch: Batch, lights: int) -> dict[str, object]:
    """For a kernel that numbers each world's `lights` after those of the world before."""
    return batch.checks.add(
        lambda at: (
            f"light_attenuation[{at % lights}] is all zeros in world {at // lights}; for a light "
            "that does not fade, give 1, 0, 0"
        )
    )


def check_types(batch: Batch) -> None:
    types = batch.on_host("light_type")
    for world, light in np.argwhere(~np.isin(types, list(LightType)))[:1]:
        raise kiln.InvalidArgumentError(
            f"light_type[{light}] holds {types[world, light]}, which is no mjtLightType"
        )


class Lights(Part):
    """Adds a lamp for each type that a light has in any world, where the others are dark."""

    fields = (
        *("light_type", "light_active", "light_castshadow", "light_ambient", "light_diffuse"),
        *("light_specular", "light_attenuation", "light_cutoff", "light_exponent"),
        *(f"vis.headlight.{name}" for name in ("active", "ambient", "diffuse", "specular")),
    )

    def __init__(self, context: Context, batch: Batch) -> None:
        super().__init__(context)
        self._added: dict[_Key, kiln.Light] = {}
        first = {key: index for index, key in enumerate(self._missing(batch))}
        preview = context.device.session.buffer(shape=len(first), dtype=LIGHT_PARAMETERS)
        self._dispatch(batch, WorldMask(context.device, 1), first, preview)
        batch.checks.wait()
        for key, parameters in zip(first, preview.numpy(), strict=True):
            self._added[key] = self._add(key, parameters)

    def _missing(self, batch: Batch) -> list[_Key]:
        check_types(batch)
        # One light for all that is ambient, since each costs time at every pixel.
        keys = [_AMBIENT, _HEADLIGHT] if batch.on_host("vis.headlight.active").any() else [_AMBIENT]
        for light, types in enumerate(batch.on_host("light_type").T):
            keys += [(light, kind) for kind in np.unique(types).tolist()]
        return [key for key in keys if key not in self._added]

    def _add(self, key: _Key, parameters: np.void | None = None) -> kiln.Light:
        """Without a kernel's `LightParameters`, it is dark."""

        def values(*names: str) -> dict[str, Any]:
            if parameters is None:
                return {"color": (0, 0, 0)}
            return {name: parameters[name].tolist() for name in ("color", *names)}

        scene, (light, kind) = self._context.scene, key
        if key == _AMBIENT:
            return scene.add_ambient_light(**values())
        if key == _HEADLIGHT:
            return scene.add_headlight(**values("specular_color"))
        options = values("specular_color", "shadow")
        options["body"] = scene.numbering.lights[light]
        match kind:
            case LightType.DIRECTIONAL:
                return scene.add_directional_light(_AHEAD, **options)
            case LightType.POINT | LightType.IMAGE:  # As MuJoCo Warp draws the second.
                return scene.add_point_light(_HERE, **options | values("attenuation"))
            case _:
                cone = values("attenuation", "inner_degrees", "outer_degrees", "exponent")
                return scene.add_spot_light(_HERE, _AHEAD, **options | cone)

    def apply(self, batch: Batch, worlds: WorldMask) -> None:
        for key in self._missing(batch):
            self._added[key] = self._add(key)
            worlds = self._context.all_worlds
        indices = {key: light.index for key, light in self._added.items()}
        self._dispatch(batch, worlds, indices, self._context.scene.lights)

    def _dispatch(
        self, batch: Batch, worlds: WorldMask, indices: Mapping[_Key, int], lights: kiln.Buffer
    ) -> None:
        device, count = self._context.device, self._context.model.nlight
        lamps = [(light, kind, index) for (light, kind), index in indices.items() if light >= 0]
        args = {
            "worlds": worlds.argument,
            "count": count,
            "ambient_index": indices[_AMBIENT],
            "headlight_index": indices.get(_HEADLIGHT, -1),
            "attenuation_check": attenuation_check(batch, count),
            "lights": lights,
        }
        args |= batch.on_device(self.fields) | device.upload(lamps=np.array(lamps, np.int32))
        device.dispatch("lights.slang", "apply_lights", worlds.count, args, NEEDS_ATTENUATION)


class Sky(Part):
    """Makes one of the model's skyboxes the background of all worlds."""

    def __init__(self, context: Context, batch: Batch, texture: int) -> None:
        super().__init__(context)
        self._index = texture
        faces = self._faces(batch)
        self._texture = context.device.session.texture(faces, kind="array", label="skybox")
        context.scene.add_sky(map=self._texture)

    def _versions(self, batch: Batch) -> set[Asset]:
        return {assets.textures[self._index] for assets in batch.assets}

    def _faces(self, batch: Batch) -> NDArray[np.uint8]:
        model = self._context.model
        rgba, *others = (_textures.rgba_of(model, each) for each in self._versions(batch))
        if not all(np.array_equal(rgba, other) for other in others):
            raise kiln.InvalidArgumentError(
                f"tex_data differs between worlds for texture {self._index}, but that is the "
                "skybox, which all worlds share"
            )
        side = rgba.shape[1]
        return np.broadcast_to(rgba.reshape(-1, side, side, 4), (_CUBE_FACES, side, side, 4))

    def differs(self, before: Batch, after: Batch) -> bool:
        return self._versions(before) != self._versions(after)

    def apply(self, batch: Batch, _worlds: WorldMask, /) -> None:
        self._texture.write(self._faces(batch))

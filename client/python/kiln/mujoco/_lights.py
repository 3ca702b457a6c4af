"""A model's lights, with its headlight and ambient light."""

import mujoco
import numpy as np

from kiln._light import LightOptions
from kiln._scene import Scene
from kiln._session import Session
from kiln.mujoco import _fields, _poses
from kiln.mujoco._chosen import Chosen
from kiln.mujoco._fields import Holder, Staging

_Light = mujoco.mjtLightType

FIELDS = (
    "light_active",
    "light_castshadow",
    "light_ambient",
    "light_diffuse",
    "light_specular",
    "light_attenuation",
    "light_cutoff",
    "light_exponent",
)

# As in MuJoCo Warp: the share of a light that shadows take away, and how bright a model is that has
# no light of any kind.
_SHADOW = 0.7
_UNLIT_AMBIENT = 0.3

# On a light's own body.
_HERE = (0, 0, 0)
_AHEAD = (0, 0, -1)


class Lights:
    """Adds the lights to a scene, and can then make them differ between worlds."""

    def __init__(
        self, session: Session, model: mujoco.MjModel, scene: Scene, shadows: bool
    ) -> None:
        self._session = session
        self._model = model
        self._scene = scene
        self._shadow = _SHADOW if shadows else 0.0
        self._staging = Staging(session, scene.worlds, _fields.model_fields(model, FIELDS), model)
        self._args: dict[str, object] = {}

        headlight = model.vis.headlight
        self._base_ambient = np.full(3, 0 if model.nlight else _UNLIT_AMBIENT)
        if headlight.active:
            self._base_ambient = headlight.ambient.copy()
            scene.add_headlight(color=headlight.diffuse, specular_color=headlight.specular)
        # One light for all that is ambient, since each costs time at every pixel.
        ambient = self._base_ambient + model.light_ambient[model.light_active != 0].sum(axis=0)
        self._ambient = scene.add_ambient_light(color=ambient).index
        self._indices = [self._add(light) for light in range(model.nlight)]

    def _add(self, light: int) -> int:
        """Its index in the scene, or -1 if it is of a kind that Kiln lacks."""
        scene, model = self._scene, self._model
        is_active = bool(model.light_active[light])
        common: LightOptions = {
            "body": _poses.light_body(model, light),
            "color": model.light_diffuse[light] * is_active,
            "specular_color": model.light_specular[light] * is_active,
            "shadow": self._shadow if model.light_castshadow[light] else 0,
        }
        attenuation, cutoff = model.light_attenuation[light], model.light_cutoff[light]
        match _Light(model.light_type[light]):
            case _Light.mjLIGHT_DIRECTIONAL:
                return scene.add_directional_light(_AHEAD, **common).index
            case _Light.mjLIGHT_POINT:
                return scene.add_point_light(_HERE, attenuation=attenuation, **common).index
            case _Light.mjLIGHT_SPOT:
                return scene.add_spot_light(
                    _HERE,
                    _AHEAD,
                    attenuation=attenuation,
                    inner_degrees=cutoff,
                    outer_degrees=cutoff,
                    exponent=model.light_exponent[light],
                    **common,
                ).index
            case _:
                return -1

    def vary(self, model: Holder, worlds: Chosen) -> None:
        """Takes each world's lights from a batched model."""
        if not self._indices:
            return
        session, scene = self._session, self._scene
        if not self._args:
            self._kernel = _fields.compile_kernel(session, "lights.slang", "vary_lights")
            self._args = {
                "room": scene.lights.shape[1],
                "shadow": self._shadow,
                "base_ambient": self._base_ambient,
                "ambient_index": self._ambient,
                "indices": session.buffer(self._indices, dtype=np.int32, label="lights' indices"),
                "lights": scene.lights,
            }
        args = self._args | self._staging.load(model) | {"worlds": worlds.argument}
        session.dispatch(self._kernel, scene.worlds, args)

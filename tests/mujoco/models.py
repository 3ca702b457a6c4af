"""Small models, and pictures of them."""

from typing import Any, TypeAlias

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco import Renderer
from tests.bench.renderer import caster
from tests.bench.renderer.scenes import CAMERA

Pictures: TypeAlias = dict[str, NDArray[Any]]

# Odd, so that one ray is on the camera's axis.
WIDTH, HEIGHT = 65, 49
CENTRE = (HEIGHT // 2, WIDTH // 2)

ABOVE = f'<camera name="{CAMERA}" pos="0 0 2" fovy="60"/>'
ASLANT = f'<camera name="{CAMERA}" pos="0.1 -2 1.5" xyaxes="1 0.05 0 0 0.6 0.8" fovy="50"/>'
NO_HEADLIGHT = '<visual><headlight active="0"/></visual>'

# Some of everything that a batched model can change.
WORKSHOP = f"""
<asset>
  <texture name="chequer" type="2d" builtin="checker" width="128" height="128" rgb1="1 .2 .2"/>
  <texture name="spare" type="2d" builtin="checker" width="128" height="128" rgb1="0 0 1"/>
  <material name="tiles" texture="chequer" texrepeat="2 3" texuniform="true" shininess=".1"/>
  <material name="paint" rgba=".2 .7 .3 1" texture="chequer"/>
  <mesh name="wedge" vertex="0 0 0  .5 0 0  0 .4 0  0 0 .6"/>
  <mesh name="gem" vertex="-.3 -.3 0  .3 -.3 0  .3 .3 0  -.3 .3 0  0 0 .4"
        texcoord="0 0  1 0  1 1  0 1  .5 .5" face="0 1 4  1 2 4  2 3 4  3 0 4  0 2 1  0 3 2"/>
  <hfield name="hill" nrow="2" ncol="3" size=".3 .2 .3 .1" elevation="0 1 0 .5 0 .2"/>
</asset>
<worldbody>
  {ASLANT}
  <camera name="lens" pos="0 0 2" sensorsize=".01 .008" focal=".008 .009" principal=".001 0"
          resolution="10 8"/>
  <camera name="fish" pos="0 -.5 1.5" projection="fisheye" fovy="70" distortion=".1"/>
  <camera name="flat" pos="0 0 2" projection="orthographic" fovy="2"/>
  <light pos="0 0 2" cutoff="25" exponent="4" attenuation=".5 .1 .05" ambient=".1 .05 0"/>
  <light type="directional" dir="-.5 .4 -1" diffuse=".3 .3 .3" active="false"/>
  <light type="point" pos="1 -1 1" diffuse=".2 .2 .3"/>
  <geom type="plane" size="1.5 0 .1" material="tiles"/>
  <geom type="hfield" hfield="hill" pos="-.8 .8 .1" material="tiles"/>
  <geom type="ellipsoid" size=".3 .2 .1" pos="0 -.6 .2" material="tiles"/>
  <geom type="cylinder" size=".15 .25" pos=".8 .6 .3" euler="40 20 0" material="tiles"/>
  <geom type="capsule" size=".1 .2" pos="-.7 -.5 .3" euler="0 60 30" material="tiles"/>
  <geom type="mesh" mesh="wedge" pos=".5 -.6 .01" material="tiles"/>
  <geom type="sphere" size=".2" pos="-.6 .1 .3" material="paint"/>
  <body pos="0 .1 .4">
    <joint axis="1 1 1"/>
    <geom name="crate" type="box" size=".3 .2 .1" pos=".1 0 0" rgba=".9 .8 .1 1"/>
  </body>
</worldbody>"""

# A sheet and a cable, to go with it.
FLEXES = """
<worldbody>
  <flexcomp name="sheet" type="grid" dim="2" count="3 3 1" spacing=".2 .2 .2" radius=".02"
            pos="-.4 -.2 .8" rgba="0 .6 1 1"><edge equality="true"/></flexcomp>
  <flexcomp name="cable" type="grid" dim="1" count="4 1 1" spacing=".2 .2 .2" radius=".05"
            pos=".4 -.3 .8" euler="0 20 30"><edge equality="true"/></flexcomp>
</worldbody>"""


def model_of(mjcf: str) -> mujoco.MjModel:
    return mujoco.MjModel.from_xml_string(f"<mujoco>{mjcf}</mujoco>")


def data_of(model: mujoco.MjModel, qpos: Any = None) -> mujoco.MjData:  # noqa: ANN401
    data = mujoco.MjData(model)
    if qpos is not None:
        data.qpos = qpos
    mujoco.mj_forward(model, data)
    return data


def renderer_of(session: kiln.Session, model: mujoco.MjModel, **options: Any) -> Renderer:  # noqa: ANN401
    """With all of the model's cameras. One set of outputs keeps the kernels few."""
    usual: dict[str, Any] = {
        "cameras": {model.cam(camera).name: (WIDTH, HEIGHT) for camera in range(model.ncam)},
        "outputs": ("color", "depth", "label"),
    }
    return Renderer(session, model, **(usual | options))


def draw(renderer: Renderer, camera: str = CAMERA) -> Pictures:
    frame = renderer.render()[camera]
    return {name: frame[name].numpy() for name in frame}


def colors_of(renderer: Renderer) -> NDArray[Any]:
    """`[worlds, cameras, ...]`."""
    frames = renderer.render().values()
    return np.stack([frame["color"].numpy() for frame in frames], axis=1).astype(int)


def share_apart(a: NDArray[Any], b: NDArray[Any]) -> float:
    """Of the pixels, those that differ by more than rounding."""
    return float((np.abs(a - b) > 1).any(axis=-1).mean())


def picture_of(session: kiln.Session, model: mujoco.MjModel, **options: Any) -> Pictures:  # noqa: ANN401
    """Of one world, at rest."""
    return {name: each[0] for name, each in draw(renderer_of(session, model, **options)).items()}


def assert_as_cast(
    model: mujoco.MjModel, data: mujoco.MjData, depth: NDArray[Any], label: NDArray[Any]
) -> None:
    """Allows for two rays that graze an edge."""
    directions = caster.camera_directions(model, data, WIDTH, HEIGHT)
    distances, geoms = caster.cast(model, data, directions, cull=True)
    differs = ~np.isclose(depth.ravel(), distances, rtol=1e-4) | (label.ravel() != geoms)
    assert differs.sum() <= 2, np.argwhere(differs.reshape(depth.shape))  # noqa: PLR2004

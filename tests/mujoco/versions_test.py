"""What differs between MuJoCo's versions, in MJCF that each of them reads.

`./dev check versions` runs this on every minor release. It asks the installed MuJoCo what it has,
and not kiln.mujoco._versions.
"""

import copy
import subprocess
import sys

import mujoco
import numpy as np
import pytest

import kiln
from tests.mujoco.models import (
    ABOVE,
    ASLANT,
    CAMERA,
    CENTRE,
    FLEXES,
    HEIGHT,
    NO_HEADLIGHT,
    WIDTH,
    data_of,
    draw,
    model_of,
    picture_of,
    renderer_of,
)

TEXELS = "tex_data" if hasattr(mujoco.MjModel, "tex_data") else "tex_rgb"
LIGHT_TYPE = "light_type" if hasattr(mujoco.MjModel, "light_type") else "light_directional"

# Lit evenly, so that each tile shows its texture's colour as it is.
TILES = f"""
<visual><headlight ambient="1 1 1" diffuse="0 0 0" specular="0 0 0"/></visual>
<asset>
  <texture name="red" type="2d" builtin="flat" width="2" height="4" rgb1="1 0 0"/>
  <texture name="green" type="2d" builtin="flat" width="4" height="2" rgb1="0 1 0"/>
  <texture type="skybox" builtin="flat" width="4" height="24" rgb1="0 0 1" rgb2="0 0 1"/>
  <material name="left" texture="green"/>
  <material name="right" texture="red"/>
</asset>
<worldbody>
  {ABOVE}
  <geom type="plane" size=".4 .4 1" pos="-.7 0 0" material="left"/>
  <geom type="plane" size=".4 .4 1" pos=".7 0 0" material="right"/>
</worldbody>"""
RED, GREEN, BLUE = (255 * np.eye(3, dtype=int)).tolist()

SPOTLIT = f"""{NO_HEADLIGHT}
<worldbody>
  {ABOVE}
  <light pos="0 0 1" cutoff="10" diffuse=".6 .6 .6" specular="0 0 0"/>
  <geom type="plane" size="0 0 1" rgba="1 1 1 1"/>
</worldbody>"""


def row_of(renderer):
    """In each world, the colours at the left, in the middle and at the right."""
    return draw(renderer)["color"][:, CENTRE[0], [17, CENTRE[1], 47]].tolist()


def test_each_type_of_geom_is_where_mujoco_finds_it(kiln_session):
    model = model_of(f"""
      <asset>
        <mesh name="wedge" vertex="0 0 0  .5 0 0  0 .4 0  0 0 .6"/>
        <hfield name="hill" nrow="2" ncol="3" size=".3 .2 .3 .1"/>
      </asset>
      <worldbody>
        {ASLANT}
        <geom type="plane" size="1.5 1.5 .1"/>
        <geom type="hfield" hfield="hill" pos="-.8 .8 .11"/>
        <geom type="ellipsoid" size=".3 .2 .1" pos="0 -.6 .2"/>
        <geom type="cylinder" size=".15 .25" pos=".8 .6 .3" euler="40 20 0"/>
        <geom type="capsule" size=".1 .2" pos="-.7 -.5 .3" euler="0 60 30"/>
        <geom type="mesh" mesh="wedge" pos=".5 -.6 .01"/>
        <geom type="sphere" size=".2" pos="-.6 .1 .3"/>
        <body pos="0 .1 .4"><joint axis="1 1 1"/><geom type="box" size=".3 .2 .1"/></body>
      </worldbody>""")
    model.hfield_data = (0, 1, 0, 0.5, 0, 0.2)
    data, renderer = data_of(model, [0.7]), renderer_of(kiln_session, model)
    renderer.update(data)
    pictures = draw(renderer)

    focal = HEIGHT / 2 / np.tan(np.radians(model.cam_fovy[0]) / 2)
    geom, wrong = np.zeros(1, np.int32), 0
    for row, column in np.ndindex(HEIGHT, WIDTH):
        ray = np.array([column - CENTRE[1], CENTRE[0] - row, -focal]) / focal
        ray = data.cam_xmat[0].reshape(3, 3) @ ray
        depth = max(mujoco.mj_ray(model, data, data.cam_xpos[0], ray, None, 1, -1, geom), 0)
        seen = pictures["label"][0, row, column], pictures["depth"][0, row, column]
        wrong += seen != pytest.approx((geom[0], depth), rel=1e-4)
    assert wrong <= 2  # For rays that graze an edge.
    assert set(pictures["label"].flat) == set(range(-1, model.ngeom))


def test_flexes_are_drawn_and_one_with_a_material_is_named(kiln_session):
    coated = FLEXES.replace('name="cable"', 'name="cable" material="m"')
    model = model_of(f'<asset><material name="m"/></asset><worldbody>{ABOVE}</worldbody>{coated}')
    with pytest.warns(kiln.KilnWarning, match="materials of flexes: 'cable'$"):
        picture = picture_of(kiln_session, model)
    assert set(picture["label"].flat) == {-1, 0, 1}
    assert np.median(picture["depth"][picture["label"] == 0]) == pytest.approx(2 - 0.8 - 0.02)


def test_materials_show_their_textures_which_can_differ_between_worlds(kiln_session):
    model = model_of(TILES)
    renderer = renderer_of(kiln_session, model, worlds=2, skybox=True)
    assert row_of(renderer) == [[GREEN, BLUE, RED]] * 2

    swapped = np.stack([model.mat_texid, model.mat_texid[::-1]])
    renderer.update(data_of(model), {"mat_texid": swapped})
    assert row_of(renderer) == [[GREEN, BLUE, RED], [RED, BLUE, GREEN]]

    dimmed = copy.copy(model)
    getattr(dimmed, TEXELS)[: model.tex_adr[1]] //= 5
    renderer.update(data_of(model), [model, dimmed])
    assert row_of(renderer) == [[GREEN, BLUE, RED], [GREEN, BLUE, [51, 0, 0]]]
    renderer.update(data_of(model), {TEXELS: getattr(dimmed, TEXELS)})
    assert row_of(renderer) == [[GREEN, BLUE, [51, 0, 0]]] * 2


def test_a_light_is_a_spot_or_directional(kiln_session):
    model = model_of(SPOTLIT)
    renderer = renderer_of(kiln_session, model, worlds=2)
    renderer.update(data_of(model), {LIGHT_TYPE: np.array([[0], [1]])})
    dark, lit = [0] * 3, [153] * 3
    assert row_of(renderer) == [[dark, lit, dark], [lit] * 3]

    getattr(model, LIGHT_TYPE)[0] = 1
    assert row_of(renderer_of(kiln_session, model)) == [[lit] * 3]
    with pytest.raises(kiln.InvalidArgumentError, match=f"{LIGHT_TYPE} has the shape"):
        renderer.update(data_of(model), {LIGHT_TYPE: np.zeros(5, int)})


@pytest.mark.parametrize("dtype", [bool, np.uint8])
@pytest.mark.usefixtures("tensors_place")
def test_a_simulators_flags_may_be_bool_or_uint8(kiln_session, dtype):
    torch = pytest.importorskip("torch", reason="only the oldest and newest trials have PyTorch")
    model = model_of(SPOTLIT)
    renderer = renderer_of(kiln_session, model, worlds=3)
    flags = {LIGHT_TYPE: [[0], [1], [1]], "light_active": [[1], [1], [0]]}
    renderer.update(data_of(model), {n: torch.tensor(np.array(f, dtype)) for n, f in flags.items()})
    assert np.array(row_of(renderer))[..., 0].tolist() == [[0, 153, 0], [153] * 3, [0] * 3]


def test_an_orthographic_camera_sees_as_much_at_any_distance(kiln_session):
    model = model_of(f"""<worldbody>
      <camera name="{CAMERA}" pos="0 0 9" fovy="{HEIGHT / 10}"/><geom type="box" size="1.02 .52 1"/>
    </worldbody>""")
    if not (names := [n for n in ("cam_projection", "cam_orthographic") if hasattr(model, n)]):
        pytest.skip("this MuJoCo has no orthographic cameras")
    getattr(model, names[0])[0] = 1
    assert (picture_of(kiln_session, model)["label"] == 0).sum() == 21 * 11


def test_a_principal_point_shifts_the_view_as_it_shifts_mujocos_frustum(kiln_session):
    model = model_of(f"""<worldbody>
      <camera name="{CAMERA}" pos="0 0 2" resolution="{WIDTH} {HEIGHT}" focalpixel="50 50"
              sensorsize="{WIDTH / 1000} {HEIGHT / 1000}" principalpixel="5 10"/>
      <geom size=".1"/>
    </worldbody>""")
    scene, camera = mujoco.MjvScene(model, 1000), mujoco.MjvCamera()
    camera.type, camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0
    mujoco.mjv_updateScene(model, data_of(model), mujoco.MjvOption(), None, camera, 0, scene)
    view = scene.camera[0]
    middle = np.array([(view.frustum_top + view.frustum_bottom) / 2, -view.frustum_center])
    seen = np.argwhere(picture_of(kiln_session, model)["label"] == 0).mean(axis=0)
    assert seen == pytest.approx(CENTRE + 50 * middle / view.frustum_near, abs=0.1)


def test_a_version_that_cannot_work_is_named_whatever_it_lacks():
    program = (
        "import mujoco; mujoco.__version__ = '2.3.7'; del mujoco.mj_flex\n"
        "from kiln.mujoco import Renderer"
    )
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False).stderr
    assert said.endswith(b"Kiln needs MuJoCo 3.1 or later, but this Python has 2.3.7\n")

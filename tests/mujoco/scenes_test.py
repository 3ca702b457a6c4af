"""Real robots, against MuJoCo's own ray caster."""

import mujoco
import numpy as np
import pytest

from kiln.mujoco import Renderer
from tests.bench.renderer import agreement, caster, scenes
from tests.bench.renderer.rig import Rig

SIZE = 96
WORLDS = 2


def distance_to(model, data, geom, direction):
    origin = data.cam(scenes.CAMERA).xpos
    if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_MESH:
        return mujoco.mj_rayMesh(model, data, geom, origin, direction)
    place = data.geom_xpos[geom], data.geom_xmat[geom]
    return mujoco.mju_rayGeom(
        *place, model.geom_size[geom], origin, direction, model.geom_type[geom]
    )


@pytest.mark.filterwarnings("ignore:kiln.mujoco does not draw")
@pytest.mark.parametrize("scene", scenes.NAMES)
def test_depth_and_labels_agree_on_999_pixels_in_1000(kiln_session, scene):
    poses = scenes.Poses(scenes.build(scene), WORLDS)
    model = poses.model
    renderer = Renderer(kiln_session, model, worlds=WORLDS, textures=False)
    camera = renderer.add_camera(
        scenes.CAMERA, (SIZE, SIZE), outputs=("depth", "label"), cull_backfaces=False
    )
    renderer.update(poses.of_frame(0, WORLDS))
    frame = camera.render()
    depths, labels = (frame[name].numpy().reshape(WORLDS, -1) for name in ("depth", "label"))

    agreeing = 0
    for world, (depth, label) in enumerate(zip(depths, labels, strict=True)):
        data = poses.data(world)
        directions = caster.camera_directions(model, data, SIZE, SIZE)
        distances, geoms = caster.cast(model, data, directions, cull=False)
        is_deep_enough = np.isclose(depth, distances, rtol=1e-4, atol=0)
        agreeing += (is_deep_enough & (label == geoms)).sum()
        # Where two geoms' faces coincide, either is right.
        for ray in np.flatnonzero(is_deep_enough & (label != geoms)):
            own = distance_to(model, data, label[ray], directions[ray])
            agreeing += np.isclose(own, distances[ray], rtol=1e-6, atol=0)
    print(f"{scene}: {agreeing / depths.size:.4%}")
    assert agreeing >= 0.999 * depths.size


@pytest.mark.filterwarnings("ignore:kiln.mujoco does not draw")
def test_the_benchmark_refuses_pictures_of_other_poses(kiln_session):
    rig = Rig(kiln_session, scenes.Poses(scenes.build("primitives"), 2), 1, 32, "depth")
    rig.sensor.render()
    at_rest = rig.pictures()
    with pytest.raises(agreement.WrongPicturesError, match="of depths are what mj_ray finds"):
        rig.check()
    rig.pose(0)
    rig.sensor.render()
    rig.check()
    with pytest.raises(agreement.WrongPicturesError, match="depths must be equal"):
        agreement.compare(at_rest, rig.pictures())

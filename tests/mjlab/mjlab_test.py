"""`kiln.mjlab` in mjlab's own tasks, against mjlab's own renderer. `./dev check mjlab` runs this.

It uses a GPU if PyTorch has one.
"""

import contextlib
import copy
import itertools
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import mjlab.tasks  # noqa: F401
import mujoco
import pytest
import torch
import warp as wp
from mjlab.entity import VariantEntityCfg
from mjlab.envs import ManagerBasedRlEnv
from mjlab.envs.mdp import dr
from mjlab.managers import EventTermCfg, SceneEntityCfg
from mjlab.sensor import CameraSensor, SensorContext
from mjlab.tasks.registry import load_env_cfg

import kiln
import kiln.mjlab
from kiln.mjlab._context import KilnSensorContext

DEVICE = "cuda:0" if torch.cuda.is_available() else "cpu"
ROOT = Path(__file__).parents[2]
WORLDS = 4


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    # So the CPU too follows fixed geoms as a GPU does.
    monkeypatch.setattr(KilnSensorContext, "_is_waited_for", lambda _: False)
    kiln.mjlab.install()
    yield
    kiln.mjlab.uninstall()


def make(cfg):
    cfg.scene.num_envs, cfg.seed = WORLDS, 0
    env = ManagerBasedRlEnv(cfg, DEVICE)
    env.reset()
    return env


def step(env):
    return env.step(2 * torch.rand(WORLDS, env.action_manager.total_action_dim, device=DEVICE) - 1)


@contextlib.contextmanager
def own_renderer(env):
    """mjlab's own senses the same state meanwhile."""
    sim, ours = env.sim, env.scene.sensor_context
    sensors = (ours.camera_sensors, ours.raycast_sensors)
    theirs = SensorContext(sim.mj_model, sim.model, sim.data, *sensors, DEVICE)
    theirs.recreate(sim.mj_model, sim.expanded_fields)
    sim._sensor_context, graph, sim.sense_graph = theirs, sim.sense_graph, None
    sim.sense()
    yield
    sim._sensor_context, sim.sense_graph = ours, graph
    for sensor in (*sensors[0], *sensors[1]):
        sensor.set_context(ours)


def readings(env):
    context = env.scene.sensor_context
    return {
        s.cfg.name: copy.deepcopy(s.data)
        for s in (*context.camera_sensors, *context.raycast_sensors)
    }


def share(flags):
    return flags.float().mean().item()


def check_agreement(env):
    """Returns Kiln's readings."""
    ours = readings(env)
    with own_renderer(env):
        theirs = readings(env)
    for name, mine in ours.items():
        other = theirs[name]
        if not isinstance(env.scene[name], CameraSensor):
            assert share(torch.isclose(mine.distances, other.distances, atol=1e-3)) > 0.995
            assert share(torch.isclose(mine.normals_w, other.normals_w, atol=1e-2)) > 0.99
            continue
        for kind, image in vars(mine).items():
            expected = getattr(other, kind)
            assert (image is None) == (expected is None)
            if image is None:
                continue
            assert (image.shape, image.dtype) == (expected.shape, expected.dtype)
            assert len(image.unique()) > 2
            if kind == "rgb":
                assert (image.float() - expected.float()).abs().mean() < 1
            else:
                assert (
                    share(torch.isclose(image, expected, atol=int(kind == "depth") * 1e-3)) > 0.995
                )
    return ours


@pytest.mark.parametrize(
    "task", ["Mjlab-Lift-Cube-Yam-Rgb", "Mjlab-Lift-Cube-Yam-Depth", "Mjlab-Multi-Cube-Seg-Yam"]
)
def test_the_camera_tasks_see_what_mjlab_would_show_them(task):
    env = make(load_env_cfg(task))
    assert type(env.scene.sensor_context) is not SensorContext
    check_agreement(env)
    stored = []
    for _ in range(3):
        observations = step(env)[0]["camera"]
        stored.append((observations, observations.clone()))
        check_agreement(env)
    env.reset()
    check_agreement(env)
    assert all(torch.equal(*pair) for pair in stored)
    assert not torch.equal(stored[0][0], stored[2][0])


def all_data_types():
    cfg = load_env_cfg("Mjlab-Lift-Cube-Yam-Rgb")
    (camera,) = (each for each in cfg.scene.sensors if each.name == "camera_d405")
    camera.data_types, camera.width = ("rgb", "depth", "segmentation"), 48
    return cfg, camera


def test_randomised_fields_and_the_users_own_writes_are_drawn():
    cfg, camera = all_data_types()
    camera.use_shadows = True
    robot = SceneEntityCfg("robot", camera_names=(".*",))
    cfg.events["lens"] = EventTermCfg(
        mode="reset",
        func=dr.cam_intrinsic,
        params={"asset_cfg": robot, "ranges": (0.7, 1.3), "operation": "scale"},
    )
    env = make(cfg)
    pictures = [check_agreement(env)["camera_d405"].rgb]
    for change in (
        lambda: env.event_manager.apply(
            "reset", torch.arange(2, device=DEVICE), global_env_step_count=9
        ),
        lambda: env.sim.model.mat_rgba[0, :, 0].mul_(0.3),
        lambda: env.sim.expand_model_fields(("mat_rgba",)),
        lambda: env.sim.model.mat_rgba[1, :, 1].mul_(0.3),
    ):
        change()
        env.sim.forward()
        env.sim.sense()
        pictures.append(check_agreement(env)["camera_d405"].rgb)
    changed = [(a != b).flatten(1).any(1).tolist() for a, b in itertools.pairwise(pictures)]
    assert changed[0][:2] == [True, True]
    assert changed[1:] == [[True] * WORLDS, [False] * WORLDS, [False, True, False, False]]


def test_a_step_updates_the_renderer_only_after_a_write(monkeypatch):
    env = make(load_env_cfg("Mjlab-Lift-Cube-Yam-Rgb"))
    renderer = env.scene.sensor_context.renderer
    updates, update = [], renderer.update
    monkeypatch.setattr(renderer, "update", lambda *given: updates.append(update(*given)))
    with torch.inference_mode():  # As in training.
        step(env)
        env.reset()
        assert not updates
        before = readings(env)["camera_d405"].rgb
        env.sim.model.mat_rgba[0, :, 0].mul_(0.3)
        env.sim.sense()
        assert (check_agreement(env)["camera_d405"].rgb != before).any()
    assert len(updates) == 1


def test_a_write_that_passes_by_mjlabs_tensors_shows_in_the_next_frame():
    env = make(load_env_cfg("Mjlab-Lift-Cube-Yam-Rgb"))
    colors = wp.to_torch(env.sim.wp_model.mat_rgba)
    for channel in range(2):
        before = readings(env)["camera_d405"].rgb
        colors[..., channel] *= 0.3
        env.sim.sense()
        assert (check_agreement(env)["camera_d405"].rgb != before).any()


def pyramid(height):
    spec = mujoco.MjSpec()
    corners = [(x, y, 0) for x in (-0.04, 0.04) for y in (-0.04, 0.04)]
    spec.add_mesh(name="shape", uservert=[c for point in (*corners, (0, 0, height)) for c in point])
    body = spec.worldbody.add_body(name="cube")
    body.add_freejoint(name="cube_joint")
    body.add_geom(name="cube_geom", type=mujoco.mjtGeom.mjGEOM_MESH, meshname="shape")
    return spec


def test_each_world_has_its_own_variant_of_a_mesh():
    cfg, _ = all_data_types()
    variants = {"low": lambda: pyramid(0.01), "high": lambda: pyramid(0.15)}
    cfg.scene.entities["cube"] = VariantEntityCfg(variants=variants)
    env = make(cfg)
    assert len(env.sim.model.geom_dataid[:].unique(dim=0)) == 2
    labels = check_agreement(env)["camera_d405"].segmentation[..., 0]
    assert (labels == env.sim.mj_model.ngeom - 1).flatten(1).any(1).sum() >= 3


@pytest.mark.parametrize("rows", [1, 12])
def test_ray_sensors_measure_rough_terrain_from_above_and_from_within(rows, monkeypatch):
    monkeypatch.setattr("kiln.mujoco._scenery.slabs.MOST_BYTES", 0)  # As in thousands of worlds.
    cfg = load_env_cfg("Mjlab-Velocity-Rough-Unitree-Go1")
    terrain = cfg.scene.terrain.terrain_generator
    terrain.num_rows, terrain.num_cols, terrain.size, terrain.seed = rows, 7, (5.0, 5.0), 0
    terrain.difficulty_range = (0.8, 1.0)
    cfg.sim.nconmax, cfg.sim.njmax = 200, 1500  # The robot starts inside this smaller terrain.
    env = make(cfg)
    step(env)
    renderer, qpos = env.scene.sensor_context.renderer, env.sim.data.qpos
    fixed = renderer.fixed_geoms.size
    assert (fixed > 0) == (rows > 1)
    from_within = 0
    for origin in env.scene.terrain.terrain_origins[-1]:
        qpos[:, :2] = origin[:2] + 4 * torch.rand(WORLDS, 2, device=DEVICE) - 2
        qpos[:, 2] = origin[2] + torch.linspace(0.2, 1, WORLDS, device=DEVICE)
        env.sim.forward()
        env.sim.sense()
        ours = check_agreement(env)
        assert share(ours["terrain_scan"].distances > 0) > 0.3
        from_within += (ours["foot_height_scan"].normals_w[..., 2] < 0).sum()
    assert from_within > 0
    assert renderer.fixed_geoms.size == fixed
    if fixed:
        assert DEVICE == "cpu" or env.sim.sense_graph is not None
        env.sim.data.geom_xpos[1, torch.from_numpy(renderer.fixed_geoms).to(DEVICE), 2] -= 0.1
        env.scene.sensor_context.prepare()
        assert not renderer.fixed_geoms.size
        env.sim.sense()
        scans = check_agreement(env)["terrain_scan"], ours["terrain_scan"]
        assert (scans[0].distances != scans[1].distances).any(1).tolist() == [0, 1, 0, 0]


def test_a_world_that_diverges_stops_no_other():
    env = make(load_env_cfg("Mjlab-Lift-Cube-Yam-Rgb"))
    env.sim.data.qvel[2, 0] = torch.nan
    for _ in range(2):
        pictures = step(env)[0]["camera"]
    assert env.sim.data.qpos[2].isnan().any()
    assert pictures[0].std() > 0.01


def test_the_step_after_the_daemons_end_raises(monkeypatch):
    with kiln.LocalDaemon() as daemon:
        monkeypatch.setenv("KILN_ADDRESS", daemon.address)
        env = make(load_env_cfg("Mjlab-Lift-Cube-Yam-Depth"))
        step(env)
        os.kill(daemon.process_id, signal.SIGKILL)
        with pytest.raises(kiln.Error) as raised:
            [step(env) for _ in range(100)]
    assert raised.value.code == "UNAVAILABLE"


def test_environments_that_are_made_after_uninstall_are_mjlabs_own():
    kiln.mjlab.uninstall()
    env = make(load_env_cfg("Mjlab-Lift-Cube-Yam-Depth"))
    assert type(env.scene.sensor_context) is SensorContext
    assert env.scene["camera_d405"].data.depth.any()


def test_the_manuals_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/mjlab.md").read_text(), re.DOTALL)
    exec(example, {})


def test_mjlabs_own_command_trains_with_it(tmp_path):
    command = [sys.executable, ROOT / "examples/mjlab_train.py", "Mjlab-Lift-Cube-Yam-Rgb"]
    command += ["--env.scene.num-envs=4", "--agent.max-iterations=1", "--agent.logger=tensorboard"]
    command += ["--agent.num-steps-per-env=4", *(["--gpu-ids=None"] if DEVICE == "cpu" else [])]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert list(tmp_path.glob("logs/**/model_0.pt"))
    absent = os.environ | {"KILN_ADDRESS": f"unix://{tmp_path}/absent.sock"}
    without = subprocess.run(command, cwd=tmp_path, env=absent, capture_output=True, check=False)
    assert b"no kilnd serves" in without.stderr

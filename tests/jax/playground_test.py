"""`kiln.playground` in Playground's own tasks, against MuJoCo Warp's renderer.

`./dev check jax` runs this. It uses JAX's default device.
"""

import functools
import os
import re
import subprocess
import sys
from pathlib import Path

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from mujoco import mjx
from mujoco_playground import registry, wrapper
from mujoco_playground._src import mjx_env
from numpy.testing import assert_allclose

import kiln
import kiln.playground

ROOT = Path(__file__).parents[2]
WORLDS = 4
LEVEL = 1 / 255

TWO_CAMERAS = """
<mujoco>
  <option><flag contact="disable"/></option>
  <worldbody>
    <light pos="0 0 3"/><geom type="plane" size="3 3 1"/>
    <camera name="unused"/>
    <camera name="top" pos="0 0 3"/><camera name="side" pos="0 -3 .5" xyaxes="1 0 0 0 0 1"/>
    <body pos="0 0 .5"><joint type="slide" axis="1 0 0"/><geom size=".4" rgba="1 .5 0 1"/></body>
  </worldbody>
</mujoco>"""


@pytest.fixture(autouse=True)
def uninstalled():
    yield
    kiln.playground.uninstall()


def theirs_and_ours(run):
    theirs = run()
    kiln.playground.install()
    return theirs, run()


def episode(task, randomize=None, steps=3, repeat=8, **overrides):
    """The pictures that a learner would store, `[steps + 1, worlds, ...]`."""
    overrides |= {"vision": True, "vision_config.nworld": WORLDS}
    env = registry.load(task, config_overrides=overrides)
    env = wrapper.wrap_for_brax_training(env, 2 * repeat, repeat, randomization_fn=randomize)
    actions = jax.random.uniform(jax.random.key(1), (steps, WORLDS, env.action_size), minval=-1)

    def turn(state, action):
        state = env.step(state, action)
        return state, state.obs["pixels/view_0"]

    first = jax.jit(env.reset)(jax.random.split(jax.random.PRNGKey(0), WORLDS))
    later = jax.jit(lambda state: jax.lax.scan(turn, state, actions)[1])(first)
    return np.concatenate([first.obs["pixels/view_0"][None], later])


def check_pictures(theirs, ours):
    assert ours.shape == theirs.shape
    assert np.abs(ours - theirs).mean(axis=(2, 3, 4)).max() < LEVEL
    assert (ours[0] != ours[1]).any()
    assert (ours[:, 0] != ours[:, 1]).any()


def test_cartpole_sees_what_mujoco_warp_would_show_it():
    check_pictures(*theirs_and_ours(functools.partial(episode, "CartpoleBalance")))


def test_cartpole_has_pictures_with_mjxs_own_physics_too():
    theirs = episode("CartpoleBalance")
    kiln.playground.install()
    check_pictures(theirs, episode("CartpoleBalance", impl="jax"))


@pytest.mark.skipif(
    not (mjx_env.MENAGERIE_PATH / "franka_emika_panda").exists(),
    reason="Playground has not downloaded MuJoCo Menagerie, which has the Panda",
)
def test_the_panda_sees_what_mujoco_warp_would_show_it():
    run = functools.partial(
        episode, "PandaPickCubeCartesian", steps=1, repeat=3, naconmax=256, naccdmax=256
    )
    check_pictures(*theirs_and_ours(run))


def test_randomised_fields_are_drawn():
    def randomize(model):
        scales = jnp.linspace(0.3, 1, WORLDS)
        fields = {
            name: jnp.stack([getattr(model, name) * each for each in scales])
            for name in ("mat_rgba", "light_diffuse", "light_pos")
        }
        axes = jax.tree.map(lambda _: None, model).tree_replace(dict.fromkeys(fields, 0))
        return model.tree_replace(fields), axes

    theirs, ours = theirs_and_ours(functools.partial(episode, "CartpoleBalance", randomize))
    check_pictures(theirs, ours)
    assert (np.diff(ours.mean(axis=(0, 2, 3, 4))) > 0).all()


def test_each_of_mjxs_render_calls_gives_what_it_would():
    host = mujoco.MjModel.from_xml_string(TWO_CAMERAS)
    model = mjx.put_model(host, impl="warp")
    blue = model.replace(geom_rgba=model.geom_rgba.at[1].set(jnp.array([0, 0, 1.0, 1])))

    def run():
        context = mjx.create_render_context(
            host,
            WORLDS,
            cam_res=[(32, 24), (16, 40)],
            cam_active=["top", "side"],
            render_rgb=True,
            render_depth=[False, False, True],
            render_seg=True,
            use_precomputed_rays=False,
        )
        handle = context.pytree()

        def look(model, place):
            data = mjx.forward(model, mjx.make_data(host, impl="warp").replace(qpos=place[None]))
            data = mjx.refit_bvh(model, data, handle)
            rgb, depth, seg, _ = mjx.render_with_segmentation(model, data, handle)
            return {
                "top": mjx.get_rgb(handle, 0, rgb),
                "side": mjx.get_rgb(handle, 1, rgb),
                "depth": mjx.get_depth(handle, 1, depth, depth_scale=5),
                "objects": mjx.get_segmentation(handle, 1, seg),
                "alpha": rgb >> 24,
                "types": seg[..., 1],
            }

        places = jnp.linspace(-0.5, 0.5, WORLDS)
        plain, tinted = (jax.jit(jax.vmap(functools.partial(look, m))) for m in (model, blue))
        return jax.block_until_ready([plain(places), tinted(places), plain(places)])

    for theirs, ours in zip(*theirs_and_ours(run), strict=True):
        for name, expected in theirs.items():
            assert (ours[name].shape, ours[name].dtype) == (expected.shape, expected.dtype), name
            assert np.isclose(ours[name], expected, atol=2 * LEVEL).mean() > 0.995, name


def test_each_world_has_its_own_field_of_view():
    host = mujoco.MjModel.from_xml_string(TWO_CAMERAS)
    model = mjx.put_model(host, impl="jax")
    kiln.playground.install()
    context = mjx.create_render_context(
        host, WORLDS, cam_res=(64, 64), cam_active=[1], render_rgb=False, render_seg=True
    )

    def width_of_ball(degrees):
        own = model.replace(cam_fovy=jnp.full(host.ncam, degrees))
        data = mjx.forward(own, mjx.make_data(host, impl="jax"))
        objects = mjx.get_segmentation(
            context, 0, mjx.render_with_segmentation(own, data, context)[2]
        )
        return (objects[32] == 1).sum()

    for degrees in np.float32([[30, 45, 60, 90], [90, 30, 30, 20]]):
        expected = 64 * np.tan(np.arcsin(0.4 / 2.5)) / np.tan(np.radians(degrees / 2))
        assert_allclose(jax.jit(jax.vmap(width_of_ball))(degrees), expected, atol=1.1)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"enable_specular": False}, r"not \['enable_specular'\]"),
        ({"devices": ["cuda:0", "cuda:1"]}, "run a process for each"),
        ({"cam_active": [True]}, "a flag for each of the 3 cameras"),
        ({"render_rgb": [True, False]}, "one for each of the 3 active cameras"),
    ],
)
def test_what_it_cannot_do_is_refused_by_name(keywords, message):
    kiln.playground.install()
    with pytest.raises(kiln.InvalidArgumentError, match=message):
        mjx.create_render_context(mujoco.MjModel.from_xml_string(TWO_CAMERAS), 1, **keywords)


def test_the_manuals_examples_run():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/jax.md").read_text(), re.DOTALL):
        exec(block, names)
    assert "state" in names


def test_the_example_trains():
    sizes = [
        "num_envs=4",
        "num_eval_envs=2",
        "batch_size=2",
        "num_minibatches=2",
        "unroll_length=2",
    ]
    length = ["num_timesteps=8", "num_evals=2", "episode_length=4", "num_updates_per_batch=1"]
    command = [sys.executable, ROOT / "examples/playground_cartpole.py", *sizes, *length]
    curve = re.findall(r"(\d+) steps, reward (\S+)", subprocess.check_output(command, text=True))
    assert [int(steps) for steps, _ in curve] == [0, 8]
    assert all(0 < float(reward) < 1 for _, reward in curve)

"""`kiln.jax`, on the device that JAX has chosen. `./dev check jax` runs this.

It needs no other file, so that it can be taken to a machine with a GPU.
"""

import os

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kiln
import kiln.jax

WORLDS = 4
ROWS = np.arange(3 * WORLDS, dtype="f4").reshape(WORLDS, 3)

SCALE = """
[shader("compute")] [numthreads(1, 1, 1)]
void scale(uint3 id : SV_DispatchThreadID, StructuredBuffer<float> x, StructuredBuffer<float> by,
           RWStructuredBuffer<float> y, RWStructuredBuffer<uint> launches) {
  y[id.x] = x[id.x] * by[0];
  if (id.x == 0) ++launches[0];
}"""

SLIDER = """
<mujoco>
  <option gravity="0 0 0" timestep=".1"><flag contact="disable"/></option>
  <worldbody>
    <light pos="0 0 3"/><camera name="top" pos="0 0 3"/>
    <body><joint type="slide" axis="0 0 1"/><geom type="box" size=".5 .5 .1"/></body>
  </worldbody>
</mujoco>"""


@pytest.fixture(scope="module")
def session():
    adapter = "cuda" if jax.default_backend() == "gpu" else "cpu"
    with kiln.LocalDaemon() as daemon, kiln.connect(daemon.address, adapter) as connected:
        yield connected


class Scaling:
    def __init__(self, session, threads=ROWS.size):
        self.x, self.y = session.buffer(shape=ROWS.shape), session.buffer(shape=ROWS.shape)
        self.by, self.launches = session.buffer(shape=1), session.buffer(shape=1, dtype="u4")
        with session.capture() as self.graph:
            session.dispatch(session.compile(SCALE), threads, self.args)

    @property
    def args(self):
        return {name: getattr(self, name) for name in ("x", "by", "y", "launches")}

    def __call__(self, x, by):
        return kiln.jax.call(self.graph, {self.x: x, self.by: by}, self.y)


def test_a_graph_is_an_operation_whose_results_stay(session):
    scale = Scaling(session)
    first, second = scale(ROWS, jnp.array([2.0])), jax.jit(scale)(ROWS + 1, jnp.array([3.0]))
    assert_array_equal(first, 2 * ROWS, strict=True)
    assert_array_equal(second, 3 * (ROWS + 1))
    both = kiln.jax.call(scale.graph, {}, {"y": scale.y, "again": (scale.y, scale.launches)})
    assert_array_equal(both["again"][0], both["y"])
    assert both["again"][1].tolist() == [3]


def test_each_turn_of_a_scan_is_a_launch(session):
    scale = Scaling(session)

    def turn(x, by):
        return scale(x, by) + 1, x[1, 0]

    factors = np.resize(np.float32([2, 0.5]), (200, 1))
    last, seen = jax.jit(lambda x: jax.lax.scan(turn, x, factors))(ROWS)
    expected = [ROWS]
    for factor in factors:
        expected.append(expected[-1] * factor + 1)
    assert_array_equal(last, expected[-1])
    assert_array_equal(seen, np.array(expected[:-1])[:, 1, 0])
    assert scale.launches.numpy().tolist() == [200]


def test_vmaps_axis_is_the_rows(session):
    scale, two = Scaling(session), jnp.array([2.0])
    assert_array_equal(jax.jit(jax.vmap(scale, (0, None)))(ROWS, two), 2 * ROWS)
    assert scale.launches.numpy().tolist() == [1]
    assert_array_equal(jax.vmap(scale, (1, None), 1)(ROWS.T, two), 2 * ROWS.T)
    batches = np.stack([ROWS, -ROWS])
    assert_array_equal(jax.vmap(scale, (0, None))(batches, two), 2 * batches)
    assert_array_equal(jax.vmap(jax.vmap(scale, (0, None)), (0, None))(batches, two), 2 * batches)


def test_gradients_flow_around_it(session):
    scale = Scaling(session)
    gradient = jax.grad(lambda x: (x * scale(x, jnp.array([2.0]))).sum())(ROWS)
    assert_array_equal(gradient, 2 * ROWS)


def test_what_does_not_fit_is_refused(session):
    scale, two = Scaling(session), jnp.array([2.0])
    with pytest.raises(kiln.InvalidArgumentError, match=r"not int32 \[4, 3\]"):
        scale(ROWS.astype("i4"), two)
    with pytest.raises(kiln.InvalidArgumentError, match="has 3 worlds, but Kiln's has 4"):
        jax.vmap(scale, (0, None))(ROWS[:3], two)
    with pytest.raises(kiln.InvalidArgumentError, match="an input of all worlds"):
        jax.vmap(scale)(ROWS, ROWS[:, :1])
    with pytest.raises(Exception, match="the arrays are of one world, but Kiln has 4"):
        scale(ROWS[0], two).block_until_ready()


def test_a_failed_launch_is_raised(session):
    scale = Scaling(session, threads=ROWS.size + 1)

    def run():
        scale(ROWS, jnp.array([2.0])).block_until_ready()
        session.check_enqueued()

    with pytest.raises(Exception, match="kernel 'scale'"):
        run()
    # JAX would raise it again as Python exits.
    jax._src.dispatch.runtime_tokens.clear()


@pytest.mark.parametrize("implementation", ["jax", "warp"])
def test_a_scanned_batch_of_mjx_worlds_is_drawn_at_each_step(session, implementation):
    mujoco, mjx = pytest.importorskip("mujoco"), pytest.importorskip("mujoco.mjx")
    from kiln.mujoco import Renderer  # noqa: PLC0415

    host = mujoco.MjModel.from_xml_string(SLIDER)
    options = {"worlds": WORLDS, "cameras": {"top": (9, 9)}, "outputs": ("color", "depth")}
    renderer = Renderer(session, host, **options)
    model = mjx.put_model(host, impl=implementation)
    speeds = np.arange(WORLDS, dtype="f4")
    colors = np.eye(4, dtype="f4")[:, None] * 0.5 + np.float32([0, 0, 0, 0.5])
    colors[..., 3] = 1

    def start(speed):
        return mjx.make_data(host, impl=implementation).replace(qvel=speed[None])

    def step(data, rgba):
        data = mjx.step(model, data)
        return data, kiln.jax.render(renderer, data, {"geom_rgba": rgba})["top"]

    @jax.jit
    def episode(speeds):
        return jax.lax.scan(
            lambda d, _: jax.vmap(step)(d, colors), jax.vmap(start)(speeds), length=5
        )

    last, pictures = episode(speeds)
    # A step leaves the poses from which it started.
    heights = 0.1 * np.arange(5)[:, None] * speeds
    assert_allclose(pictures["depth"][..., 4, 4], 3 - 0.1 - heights, atol=1e-5)
    assert_array_equal(np.asarray(pictures["color"])[-1, :3, 4, 4].argmax(axis=-1), [0, 1, 2])
    whole = kiln.jax.render(renderer, last)["top"]
    assert_array_equal(whole["color"], pictures["color"][-1])


def test_a_lidar_follows_each_step_and_has_new_noise_in_each(session):
    mujoco, mjx = pytest.importorskip("mujoco"), pytest.importorskip("mujoco.mjx")
    from kiln.mujoco import Renderer  # noqa: PLC0415

    host = mujoco.MjModel.from_xml_string(SLIDER)
    model, renderer = mjx.put_model(host), Renderer(session, host)
    noise = kiln.RangeNoise(stddev=0.001, seed=0)
    lidar = renderer.scene.add_lidar(directions=[[0, 0, -1]], position=(0, 0, 3), noise=noise)

    def measure(height):
        data = mjx.forward(model, mjx.make_data(host).replace(qpos=jnp.array([height])))
        return kiln.jax.render(renderer, data, sensors={"down": lidar})["down"]["range"][0]

    heights = jnp.array([0.0, 1, 2])
    assert_allclose(jax.lax.map(measure, heights), 2.9 - heights, atol=0.01)
    assert len(np.unique(jax.lax.map(lambda _: measure(0.0), heights))) == 3


def test_mjx_moves_no_fixed_geom_but_one_that_differs_is_drawn(session):
    mujoco, mjx = pytest.importorskip("mujoco"), pytest.importorskip("mujoco.mjx")
    from kiln.mujoco import Renderer  # noqa: PLC0415

    posts = "".join(f'<geom size=".2" pos="{x} 0 0" euler="{x} 9 0"/>' for x in range(130))
    fence = f'<body pos="5 70 0" euler="10 20 30"><body euler="50 0 7">{posts}</body></body>'
    xml = SLIDER.replace("</worldbody>", f"{fence}</worldbody>")
    host = mujoco.MjModel.from_xml_string(xml.replace("<geom", '<geom contype="0"'))
    renderer = Renderer(session, host, worlds=WORLDS, cameras={"top": (9, 9)}, outputs="depth")
    model = mjx.put_model(host)

    @jax.jit
    @jax.vmap
    def centre(is_moved):
        data = mjx.kinematics(model, mjx.make_data(host))
        data = mjx.camlight(model, mjx.com_pos(model, data))
        place = jnp.where(is_moved, jnp.array([0, 0, 1.0]), data.geom_xpos[-1])
        data = data.replace(geom_xpos=data.geom_xpos.at[-1].set(place))
        return kiln.jax.render(renderer, data)["top"]["depth"][4, 4]

    assert_allclose(centre(jnp.zeros(WORLDS, bool)), 2.9, atol=1e-5)
    assert renderer.fixed_geoms.size == 130
    assert_allclose(centre(jnp.arange(WORLDS) == 2), [2.9, 2.9, 1.8, 2.9], atol=1e-5)
    assert renderer.fixed_geoms.size == 129

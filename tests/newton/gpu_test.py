"""`enqueue` in Warp's CUDA graphs, on an NVIDIA GPU."""

import numpy as np
import pytest
import warp as wp
from numpy.testing import assert_allclose, assert_array_equal

import kiln
import kiln.newton
from tests.newton import models
from tests.newton.agreement import RICH, Pair, measure, moved

pytestmark = pytest.mark.skipif(not wp.is_cuda_available(), reason="Warp finds no NVIDIA GPU")


@wp.kernel
def lift(body_q: wp.array[wp.transform]):
    body_q[wp.tid()] = wp.transform(wp.vec3(0.0, 0.0, 0.1), wp.quat_identity()) * body_q[wp.tid()]


@pytest.fixture
def session(kiln_daemon):
    with wp.ScopedDevice("cuda:0"), kiln.connect(kiln_daemon.address, "cuda:0") as made:
        yield made


def test_each_replay_draws_that_steps_state(session):
    model = models.slabs(device="cuda:0")
    state, mask = model.state(), wp.ones(3, dtype=wp.bool)
    renderer = kiln.newton.Renderer(
        session, model, cameras={"*/eye": (3, 3)}, outputs=("color", "depth")
    )
    outputs = renderer.cameras["*/eye"].outputs
    depth, color = wp.zeros((3, 3, 3)), wp.zeros((3, 3, 3, 3), dtype=wp.uint8)
    wp.load_module(lift.module)
    with wp.ScopedCapture() as capture:
        wp.launch(lift, 3, [state.body_q])
        renderer.enqueue(
            state, mask=mask, outputs={outputs["depth"]: depth, outputs["color"]: color}
        )

    def replay(times=1):
        for _ in range(times):
            wp.capture_launch(capture.graph)
        return depth.numpy()[:, 1, 1], color.numpy()[:, 1, 1].argmax(axis=1)

    assert_allclose(replay(5)[0], 1.5, atol=1e-5)

    mask[1:2].zero_()
    model.shape_color.fill_(wp.vec3(0, 0, 1))
    depths, colors = replay()
    assert_allclose(depths, [1.4, 1.5, 1.4], atol=1e-5)
    assert_array_equal(colors, [2, 0, 2])

    # The graph outlives a new camera, and buffers that widen.
    mask.fill_(True)
    mast = renderer.add_camera("mast", (3, 3), site="*/mast")
    for index in range(40):
        renderer.scene.add_sphere(0.1, position=(index + 5, 0, 0))
    assert renderer.scene.colors.shape[1] > 40
    assert_allclose(replay()[0], 1.3, atol=1e-5)
    assert_allclose(mast.outputs["depth"].numpy()[:, 1, 1], 0.9, atol=1e-5)

    places = wp.array([models.at(z=5)] * 3, dtype=wp.transform)
    with pytest.warns(kiln.KilnWarning, match="capture it again"):
        free = renderer.add_camera("free", (3, 3), xform=places)
    replay()
    assert_allclose(free.outputs["depth"].numpy()[:, 1, 1], 3.2, atol=1e-5)
    session.check_enqueued()


def test_a_replay_draws_deformables_as_newton_does(session):
    model = models.deformables("cuda:0")
    pair, state = Pair(session, model, RICH), model.state()
    with wp.ScopedCapture() as capture:
        pair.ours.enqueue(state)
    state.assign(moved(model))
    model.tri_color.assign(np.random.default_rng(0).random((model.tri_count, 3)))
    wp.capture_launch(capture.graph)
    wp.synchronize()
    replayed = pair.ours.cameras["*eye"].outputs["color"].numpy()

    ours, theirs = pair.draw(state)
    assert_array_equal(replayed, ours["color"])
    agreement = measure(ours, theirs)
    assert agreement.same_shape > 0.999
    assert agreement.close_colors > 0.99

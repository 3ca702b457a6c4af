"""A renderer whose worker dies while its work is waiting."""

import contextlib
import copy
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import kiln
from tests.mujoco.classic_models import SOFT, YARD
from tests.mujoco.models import (
    FLEXES,
    WORKSHOP,
    colors_of,
    data_of,
    model_of,
    renderer_of,
    share_apart,
)

# It ends by itself in a few seconds, if nothing kills it.
BUSY = """
[shader("compute")] [numthreads(1, 1, 1)]
void busy(RWStructuredBuffer<uint> started) {
  for (uint turn = 0, before; turn < 1000000000; ++turn) InterlockedOr(started[0], 1, before);
}"""
STRAY = """
[shader("compute")] [numthreads(1, 1, 1)]
void stray(uniform int* data, uniform uint64_t far) { data[far] = 1; }"""


@pytest.fixture
def model():
    return model_of(WORKSHOP + FLEXES)


@pytest.fixture
def fault(kiln_daemon, kiln_session):
    """`with fault():` loses the work that is submitted within it."""
    if kiln_session.adapter.is_gpu:
        pytest.skip("on a GPU, the kernel that holds up the work could run for many minutes")
    busy = kiln_session.compile(BUSY)
    (adapter,) = (
        i for i, each in enumerate(kiln.list_adapters(kiln_daemon.address)) if not each.is_gpu
    )

    @contextlib.contextmanager
    def losing():
        started = kiln_session.host_buffer(shape=1, dtype="u4")
        ticket = kiln_session.dispatch(busy, 1, {"started": started})
        while not started.array[0]:
            assert not ticket.done()
        try:
            yield
        finally:
            kiln_session.statistics()  # The worker has now taken all that came before.
            os.kill(kiln.list_adapters(kiln_daemon.address)[adapter].worker_process, signal.SIGKILL)
            with pytest.raises(kiln.Error, match="SIGKILL"):
                ticket.wait()

    return losing


@pytest.fixture
def strike(fault, monkeypatch):
    """`strike(n)` loses the nth dispatch from now, and says whether that has come."""

    def arm(count):
        dispatch, calls = kiln.Session.dispatch, []

        def counted(*arguments, **keywords):
            calls.append(arguments)
            if len(calls) != count:
                return dispatch(*arguments, **keywords)
            monkeypatch.undo()
            with fault():
                return dispatch(*arguments, **keywords)

        monkeypatch.setattr(kiln.Session, "dispatch", counted)
        return lambda: len(calls) >= count

    return arm


def moved(model):
    return data_of(model, model.qpos0 + 0.1)


def expected(session, model, data):
    renderer = renderer_of(session, model)
    renderer.update(data)
    return colors_of(renderer)


@pytest.mark.parametrize(
    ("mjcf", "options"),
    [(WORKSHOP + FLEXES, {}), (YARD + SOFT, {"look": "classic"})],
    ids=["plain", "classic"],
)
def test_a_loop_that_handles_no_error_outlasts_a_neighbours_faults(mjcf, options):
    def crash(neighbour):
        stray, data = neighbour.compile(STRAY), neighbour.buffer(shape=1, dtype="i4")
        for _ in range(12):
            with pytest.raises(kiln.Error, match="SIGSEGV"):
                neighbour.dispatch(stray, 1, {"data": data, "far": 1 << 40}).wait()
            neighbour.resume()

    def picture(data):
        renderer.update(data)
        return colors_of(renderer)

    model = model_of(mjcf)
    states = [data_of(model), moved(model)]
    with (
        kiln.LocalDaemon(
            ["--backends=cpu", "--max-session-faults=0", "--max-restart-delay=0", "--probation=0"]
        ) as daemon,
        kiln.connect(daemon.address, "cpu") as session,
        kiln.connect(daemon.address, "cpu") as neighbour,
        ThreadPoolExecutor(1) as pool,
    ):
        renderer = renderer_of(session, model, **options)
        pictures = [picture(data) for data in states]
        crashing = pool.submit(crash, neighbour)
        while not crashing.done():
            for data, right in zip(states, pictures, strict=True):
                assert share_apart(picture(data), right) < 0.0005
        crashing.result()


def test_an_update_that_returned_is_drawn_after_resume(kiln_session, model, fault):
    renderer = renderer_of(kiln_session, model)
    renderer.update(data_of(model))
    with fault():
        renderer.update(moved(model))
    kiln_session.resume()
    assert (colors_of(renderer) == expected(kiln_session, model, moved(model))).all()


def test_resume_passes_over_a_renderer_that_was_released(kiln_session, model, fault):
    renderer = renderer_of(kiln_session, model)
    renderer.update(data_of(model))
    with fault():
        renderer.update(moved(model))
    renderer.release()
    assert kiln_session.resume()


def test_resume_leaves_poses_that_were_written_since(kiln_session, model, fault):
    renderer = renderer_of(kiln_session, model)
    renderer.update(data_of(model))
    kiln_session.fill(renderer.scene.poses, 1).wait()
    with fault():
        pass
    kiln_session.resume()
    assert (renderer.scene.poses.numpy() == 1).all()


# Of the lights, the geoms and the last flex.
@pytest.mark.parametrize("dispatch", [1, 3, 6])
def test_an_update_that_raises_is_undone_and_can_be_repeated(kiln_session, model, strike, dispatch):
    changed, data = copy.copy(model), data_of(model)
    for field in ("mat_rgba", "flex_rgba", "light_diffuse"):
        getattr(changed, field)[:, 0] = 0
    changed.light_type, changed.hfield_data, changed.tex_data, changed.cam_fovy = 1, 1, 99, 30
    renderer = renderer_of(kiln_session, model)
    before = colors_of(renderer)

    has_struck = strike(dispatch)
    with pytest.raises(kiln.Error) as failure:
        renderer.update(data, changed)
    assert (failure.value.code, has_struck()) == ("ABORTED", True)
    kiln_session.resume()
    assert share_apart(colors_of(renderer), before) < 0.0005
    renderer.update(data, changed)
    assert share_apart(colors_of(renderer), expected(kiln_session, changed, data)) < 0.0005


def test_a_renderer_is_not_made_from_lost_work(kiln_session, model, strike):
    strike(1)
    with pytest.raises(kiln.Error, match="SIGKILL"):
        renderer_of(kiln_session, model)
    kiln_session.resume()


def test_an_update_of_some_worlds_is_not_lost_in_silence(kiln_session, model, strike):
    renderer = renderer_of(kiln_session, model, worlds=2)
    strike(1)
    with pytest.raises(kiln.Error, match="SIGKILL"):
        renderer.update(moved(model), indices=[1])
    kiln_session.resume()
    renderer.update(moved(model), indices=[1])
    assert (colors_of(renderer)[1] == expected(kiln_session, model, moved(model))).all()


def test_the_classic_look_outlasts_faults(kiln_session, fault, strike):
    model = model_of(YARD + SOFT)
    changed = copy.copy(model)
    changed.site_size, changed.tendon_width, changed.light_active, changed.skin_rgba = (
        0.2,
        0.1,
        0,
        1,
    )
    renderer = renderer_of(kiln_session, model, look="classic")
    renderer.update(moved(model))
    before = colors_of(renderer)
    renderer.update(data_of(model))
    with fault():
        renderer.update(moved(model))
    kiln_session.resume()
    assert (colors_of(renderer) == before).all()

    has_struck = strike(14)  # By then every look has changed, and most things have moved.
    with pytest.raises(kiln.Error, match="SIGKILL"):
        renderer.update(moved(model), changed)
    assert has_struck()
    kiln_session.resume()
    assert (colors_of(renderer) == before).all()

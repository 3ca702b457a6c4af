"""`enqueue` on the streams and in the CUDA graphs of PyTorch, CuPy and Warp, on an NVIDIA GPU.

It is run as gpu_test.py is.
"""

import contextlib
import gc
import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kiln

ADD = """
[shader("compute")] [numthreads(64, 1, 1)]
void add(uint3 id : SV_DispatchThreadID, StructuredBuffer<int> x, RWStructuredBuffer<int> sum) {
  sum[id.x] += x[id.x];
}"""

# `wait` takes a few seconds after the first `count`.
SLOW = """
[shader("compute")] [numthreads(1, 1, 1)]
void count(RWStructuredBuffer<uint> runs) { ++runs[0]; }

[shader("compute")] [numthreads(1, 1, 1)]
void wait(StructuredBuffer<uint> runs, RWStructuredBuffer<uint> zero) {
  uint stop = runs[0] - 1;
  for (uint i = 0; i < 5000000 && stop == 0; ++i) InterlockedOr(zero[0], 0, stop);
}"""

SLIDER = """
<mujoco>
  <worldbody>
    <light pos="0 0 3"/><camera name="top" pos="0 0 3"/>
    <body><joint type="slide" axis="0 0 1"/><geom type="box" size=".5 .5 .1"/></body>
  </worldbody>
</mujoco>"""


def adding(session, threads=64):
    """A graph that adds `x` to `total`."""
    x, total = (session.buffer(shape=64, dtype="i4") for _ in range(2))
    with session.capture() as graph:
        session.dispatch(session.compile(ADD), threads, {"x": x, "sum": total})
    return SimpleNamespace(graph=graph, x=x, total=total)


def captured(torch, work):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work(torch.cuda.current_stream())
    return graph


def numbers(torch):
    return torch.zeros(64, dtype=torch.int32, device="cuda")


def worker_of(daemon, session):
    adapters = kiln.list_adapters(daemon.address)
    return next(each.worker_process for each in adapters if each.uuid == session.adapter.uuid)


@contextlib.contextmanager
def stopped(process):
    os.kill(process, signal.SIGSTOP)
    try:
        time.sleep(0.02)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, signal.SIGCONT)


def settles(stream):
    """A stream that stays parked fails the test, and does not hang it."""
    deadline = time.monotonic() + 60
    while not stream.query() and time.monotonic() < deadline:
        time.sleep(0.001)
    return stream.query()


@pytest.mark.parametrize("is_captured", [False, True])
def test_every_step_of_a_torch_loop_sees_its_own_launch(gpu, torch, is_captured):
    kiln_side, (step, seen, sums) = adding(gpu), (numbers(torch) for _ in range(3))

    def work(stream):
        step.add_(1)
        kiln_side.graph.enqueue(stream, inputs={kiln_side.x: step}, outputs={kiln_side.total: seen})
        sums.add_(seen)

    step.add_(1).sub_(1), sums.add_(seen)  # Loads the kernels.
    graph = captured(torch, work) if is_captured else None
    assert kiln_side.graph.is_captured == is_captured
    for _ in range(2000):
        graph.replay() if graph else work(torch.cuda.current_stream())
    assert sums.unique().tolist() == [int(np.arange(1, 2001).cumsum().sum())]
    gpu.check_enqueued()


def test_the_host_runs_ahead_of_a_worker_that_stands_still(gpu_daemon, gpu, torch):
    kiln_side, ones, stream = adding(gpu), numbers(torch) + 1, torch.cuda.Stream()
    torch.cuda.synchronize()
    kiln_side.graph.enqueue(stream, inputs={kiln_side.x: ones})
    stream.synchronize()
    with stopped(worker_of(gpu_daemon, gpu)):
        for _ in range(9):
            kiln_side.graph.enqueue(stream, inputs={kiln_side.x: ones})
        time.sleep(0.1)
        assert not stream.query()
    assert kiln_side.total.numpy().tolist() == [10] * 64


def test_several_streams_and_graphs_take_turns(gpu, torch):
    kiln_side = adding(gpu)
    kiln_side.x.write(np.ones(64, "i4"))
    graphs = [captured(torch, kiln_side.graph.enqueue) for _ in range(2)]
    streams = [torch.cuda.Stream() for _ in range(3)]
    for _ in range(100):
        for stream, graph in zip(streams, graphs, strict=False):
            with torch.cuda.stream(stream):
                graph.replay()
        kiln_side.graph.enqueue(streams[2])
    assert kiln_side.total.numpy().tolist() == [300] * 64


def test_cupy_captures_it(gpu, cupy):
    kiln_side, step, seen = adding(gpu), cupy.zeros(64, "i4"), cupy.zeros(64, "i4")
    step += 0
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        try:
            step += 1
            kiln_side.graph.enqueue(
                stream, inputs={kiln_side.x: step}, outputs={kiln_side.total: seen}
            )
        finally:
            graph = stream.end_capture()
        for _ in range(100):
            graph.launch()
        assert seen.get().tolist() == [5050] * 64


def test_a_capture_survives_what_it_cannot_hold(gpu, torch):
    kiln_side = adding(gpu)

    def work(stream):
        with pytest.raises(kiln.Error, match="through the host"):
            kiln_side.graph.enqueue(stream, inputs={kiln_side.x: np.ones(64, "i4")})
        with pytest.raises(kiln.Error, match="CUDA graph capture"):
            kiln_side.graph.enqueue(None)
        kiln_side.graph.enqueue(stream)

    graph = captured(torch, work)
    kiln_side.x.write(np.ones(64, "i4"))
    graph.replay()
    assert kiln_side.total.numpy().tolist() == [1] * 64


def test_replays_follow_edits_and_own_the_sensors_buffers(gpu, torch):
    scene = gpu.scene(2)
    camera = scene.add_camera(8, 8, position=(0, 0, 5), outputs=["label"])
    with gpu.capture() as stored:
        frame = camera.render()
    graph, view = captured(torch, stored.enqueue), torch.from_dlpack(camera.outputs["label"])
    plain, seen = camera.render(), []
    for label in range(3):
        torch.cuda._sleep(20_000_000)  # The edit must not overtake the replay.
        graph.replay()
        seen.append(view[0, 4, 4].clone())
        scene.add_box((1, 1, 1 + label), label=label)
    assert [each.item() for each in seen] == [-1, 0, 1]
    assert frame["label"].numpy()[0, 4, 4] == 1
    with pytest.raises(kiln.Error, match="stale"):
        plain["label"].numpy()
    with gpu.capture(replace=stored):
        gpu.fill(camera.outputs["label"], 9)
    graph.replay()
    assert view.unique().tolist() == [9]


@pytest.mark.usefixtures("gpu_daemon")
def test_replays_go_on_while_a_frames_own_kernels_take_over(torch, tmp_path):
    with (
        kiln.LocalDaemon(["--backends", "cuda", "--cache-folder", str(tmp_path)]) as daemon,
        kiln.connect(daemon.address) as gpu,
    ):
        if not gpu.adapter.precompiled_kernels:
            pytest.skip("this build has no general kernels for the GPU")
        scene = gpu.scene(2)
        scene.add_box((9, 9, 1))
        camera = scene.add_camera(8, 8, position=(0, 0, 5), outputs=["depth"])
        with gpu.capture() as stored:
            camera.render()
        graph, view = captured(torch, stored.enqueue), torch.from_dlpack(camera.outputs["depth"])

        def replay():
            view.zero_()
            graph.replay()
            assert_allclose(view.cpu().numpy(), 4, rtol=1e-6)
            return gpu.statistics().driver_calls

        first, deadline = replay(), time.monotonic() + 120
        while replay()["CreateGraph"] == first["CreateGraph"]:
            assert time.monotonic() < deadline
        assert replay()["LoadKernel"] > first["LoadKernel"]
        gpu.check_enqueued()


def test_a_replays_copies_come_after_the_sessions_earlier_work(gpu, torch):
    kiln_side, ones = adding(gpu), numbers(torch) + 1
    args = {"runs": gpu.buffer([1], dtype="u4"), "zero": gpu.buffer(shape=1, dtype="u4")}
    wait = gpu.compile(SLOW, "wait")
    graph = captured(torch, lambda s: kiln_side.graph.enqueue(s, inputs={kiln_side.x: ones}))
    gpu.dispatch(wait, 1, args)
    gpu.fill(kiln_side.x, 7)
    graph.replay()
    assert kiln_side.total.numpy().tolist() == [1] * 64


def test_a_cuda_graphs_end_gives_back_what_it_held(gpu, torch):
    ones, before = numbers(torch), gpu.memory().device.used_bytes
    kiln_side = adding(gpu)
    graph = captured(torch, lambda s: kiln_side.graph.enqueue(s, inputs={kiln_side.x: ones}))
    graph.replay()
    del graph
    deadline = time.monotonic() + 10
    while kiln_side.graph.is_captured:
        assert time.monotonic() < deadline
        torch.cuda.synchronize()
    vars(kiln_side).clear()
    gc.collect()
    gpu.wait()
    assert gpu.memory().device.used_bytes == before


def test_each_failed_replay_is_announced(gpu, torch):
    kiln_side = adding(gpu, threads=65)
    graph = captured(torch, kiln_side.graph.enqueue)
    for _ in range(3):
        graph.replay()
    torch.cuda.synchronize()
    with pytest.raises(kiln.Error, match=r"2 more after it.*kernel 'add'"):
        gpu.check_enqueued()
    gpu.check_enqueued()


@pytest.mark.parametrize("repeatable", [True, False])
def test_a_replay_whose_worker_dies_is_redone_or_announced(gpu_daemon, gpu, torch, repeatable):
    runs = gpu.host_buffer(shape=1, dtype="u4")
    counted, zero = (gpu.buffer(shape=1, dtype="u4") for _ in range(2))
    count, wait = (gpu.compile(SLOW, each, repeatable=repeatable) for each in ("count", "wait"))
    with gpu.capture() as stored:
        gpu.dispatch(count, 1, {"runs": counted})
        gpu.copy(counted, runs)
        gpu.dispatch(wait, 1, {"runs": counted, "zero": zero})
    graph = captured(torch, stored.enqueue)
    graph.replay()
    graph.replay()
    while not runs.array[0]:
        time.sleep(0.001)
    os.kill(worker_of(gpu_daemon, gpu), signal.SIGKILL)
    assert settles(torch.cuda.current_stream())
    assert runs.array[0] == 2 + repeatable
    with contextlib.nullcontext() if repeatable else pytest.raises(kiln.Error, match="'count'"):
        gpu.check_enqueued()


@pytest.mark.parametrize("ending", ["released", "closed", "daemon killed"])
def test_no_replay_stays_parked_after_an_end(torch, ending):
    with kiln.LocalDaemon() as daemon:
        session = kiln.connect(daemon.address, "cuda")
        kiln_side, ones = adding(session), numbers(torch) + 1
        graph = captured(torch, lambda s: kiln_side.graph.enqueue(s, inputs={kiln_side.x: ones}))
        graph.replay()
        if ending == "daemon killed":
            torch.cuda.synchronize()
            with stopped(worker_of(daemon, session)):
                graph.replay()
                time.sleep(0.05)
                assert not torch.cuda.current_stream().query()
                os.kill(daemon.process_id, signal.SIGKILL)
                assert settles(torch.cuda.current_stream())
        elif ending == "closed":
            session.close()
        else:
            kiln_side.graph.release()
            assert kiln_side.total.numpy().tolist() == [1] * 64
        vars(kiln_side).clear()  # The replays still copy into one of its buffers.
        gc.collect()
        for _ in range(2):
            graph.replay()
            assert settles(torch.cuda.current_stream())
            with pytest.raises(kiln.Error, match=r"released|closed|has gone"):
                session.check_enqueued()
        session.close()


@pytest.mark.usefixtures("torch")
def test_an_exit_with_replays_under_way_is_quiet():
    program = """
import kiln, torch
daemon = kiln.LocalDaemon()
session = kiln.connect(daemon.address, "cuda")
with session.capture() as stored:
    session.fill(session.buffer(shape=1), 1)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    stored.enqueue(torch.cuda.current_stream())
for _ in range(100):
    graph.replay()
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    assert (ran.returncode, ran.stderr) == (0, b"")


@pytest.mark.parametrize("library", ["warp", "torch"])
def test_a_renderer_is_captured_with_no_call_before(gpu, torch, library):
    mujoco = pytest.importorskip("mujoco")
    from kiln.mujoco import Renderer  # noqa: PLC0415

    host, worlds = mujoco.MjModel.from_xml_string(SLIDER), 3
    options = {"worlds": worlds, "cameras": {"top": (9, 9)}, "outputs": ("color", "depth")}
    renderer = Renderer(gpu, host, **options)
    views = {name: torch.from_dlpack(o) for name, o in renderer.cameras["top"].outputs.items()}
    state = mujoco.MjData(host)
    mujoco.mj_forward(host, state)
    data = {
        name: torch.tensor(np.stack([each] * worlds), dtype=torch.float32, device="cuda")
        for name, each in renderer.arrays_of(state).items()
    }
    rgba, mask = torch.ones(worlds, 1, 4, device="cuda"), torch.ones(worlds, device="cuda").bool()
    torch.cuda.synchronize()
    if library == "warp":
        wp = pytest.importorskip("warp")
        wp.init()
        arrays = {name: wp.from_torch(each) for name, each in data.items()}
        with wp.ScopedCapture() as capture:
            model = {"geom_rgba": wp.from_torch(rgba, wp.vec4)}
            renderer.enqueue(arrays, wp.get_stream(), model=model, mask=wp.from_torch(mask))
        replay = lambda: wp.capture_launch(capture.graph)  # noqa: E731
    else:
        keywords = {"model": {"geom_rgba": rgba}, "mask": mask}
        replay = captured(torch, lambda stream: renderer.enqueue(data, stream, **keywords)).replay

    def centres():
        replay()
        return views["depth"][:, 4, 4].cpu().numpy(), views["color"][:, 4, 4].cpu().numpy()

    assert_allclose(centres()[0], 2.9, atol=1e-5)
    data["geom_xpos"][:, 0, 2], rgba[:, 0, :2], mask[1] = 1, 0, False
    depths, colors = centres()
    assert_allclose(depths, [1.9, 2.9, 1.9], atol=1e-5)
    assert_array_equal(colors[:, 0] < colors[:, 2], [True, False, True])
    renderer.update(data, {"geom_size": 2 * host.geom_size})
    mask[1] = True
    depths, colors = centres()
    assert_allclose(depths, 1.8, atol=1e-5)
    assert (colors[:, 0] < colors[:, 2]).all()
    gpu.check_enqueued()


@pytest.fixture
def posts(gpu, torch, monkeypatch):
    """200 fixed geoms, out of sight of a camera, in 7 worlds that take four slabs."""
    mujoco = pytest.importorskip("mujoco")
    from kiln.mujoco import Renderer  # noqa: PLC0415

    posts = "".join(f'<geom type="box" size=".2 .2 .1" pos="{2 + x} 0 0"/>' for x in range(200))
    host, worlds = mujoco.MjModel.from_xml_string(SLIDER.replace("<body", f"{posts}<body")), 7
    host.stat.extent = 1  # The near plane is a hundredth of this.
    monkeypatch.setattr("kiln.mujoco._scenery.slabs.MOST_BYTES", 2 * 48 * host.ngeom)
    renderer = Renderer(gpu, host, worlds=worlds, cameras={"top": (9, 9)}, outputs="depth")
    depth = torch.from_dlpack(renderer.cameras["top"].outputs["depth"])
    state = mujoco.MjData(host)
    mujoco.mj_forward(host, state)
    data = {
        name: torch.tensor(np.stack([each] * worlds), dtype=torch.float32, device="cuda")
        for name, each in renderer.arrays_of(state).items()
    }
    expected = np.full(worlds, 2.9)

    def lift(world, geoms, height):
        """Puts them under the camera."""
        data["geom_xpos"][world, geoms] = torch.tensor([0.0, 0, height], device="cuda")
        expected[world] = 2.9 - height
        torch.cuda.synchronize()

    def check(draw):
        draw()
        assert_allclose(depth[:, 4, 4].cpu().numpy(), expected, atol=1e-5)
        gpu.check_enqueued()

    torch.cuda.synchronize()
    return SimpleNamespace(renderer=renderer, data=data, lift=lift, check=check)


@pytest.fixture
def no_spare_memory(monkeypatch):
    """As in thousands of worlds."""
    pytest.importorskip("mujoco")
    monkeypatch.setattr("kiln.mujoco._scenery.scene.MOST_SPARE_BYTES", 0)


def drawing(posts, torch, library):
    """The data in that library's arrays; a call that enqueues it; and one that captures that."""
    if library == "torch":
        enqueue = lambda: posts.renderer.enqueue(posts.data, torch.cuda.current_stream())  # noqa: E731
        return posts.data, enqueue, lambda: captured(torch, lambda _: enqueue()).replay
    wp = pytest.importorskip("warp")
    wp.init()
    data = SimpleNamespace(**{name: wp.from_torch(each) for name, each in posts.data.items()})

    def enqueue_in_warp():
        posts.renderer.enqueue(data, wp.get_stream())

    def capture():
        with wp.ScopedCapture() as scope:
            enqueue_in_warp()
        return lambda: wp.capture_launch(scope.graph)

    return data, enqueue_in_warp, capture


def test_replays_move_any_number_of_fixed_geoms_in_a_small_scene(posts, torch):
    replay = drawing(posts, torch, "torch")[2]()
    posts.check(replay)
    posts.lift(3, slice(200), 2)
    posts.check(replay)
    assert posts.renderer.fixed_geoms.size == 200


@pytest.mark.usefixtures("no_spare_memory")
@pytest.mark.parametrize("library", ["torch", "warp"])
def test_replays_move_a_few_fixed_geoms_in_a_large_scene(gpu, posts, torch, library):
    data, _, capture = drawing(posts, torch, library)
    replay = capture()
    posts.check(replay)
    posts.lift(6, slice(150, 166), 1)
    posts.check(replay)
    assert posts.renderer.fixed_geoms.size == 200

    posts.lift(3, slice(17), 2)
    replay()
    torch.cuda.synchronize()
    with pytest.raises(kiln.Error, match="more than 16 of the fixed_geoms"):
        gpu.check_enqueued()
    posts.renderer.update(data)
    posts.lift(3, slice(17), 1.5)
    posts.check(replay)

    posts.renderer.release()
    vars(posts).pop("renderer")
    gc.collect()
    gpu.wait()
    replay()
    torch.cuda.synchronize()
    with pytest.raises(kiln.Error, match="released"):
        gpu.check_enqueued()


@pytest.mark.usefixtures("no_spare_memory")
def test_a_capture_finds_the_fixed_geoms_that_differ_already(posts, torch):
    posts.lift(2, slice(100), 1)
    replay = drawing(posts, torch, "warp")[2]()
    assert posts.renderer.fixed_geoms.size == 100
    posts.check(replay)


@pytest.mark.usefixtures("no_spare_memory")
@pytest.mark.parametrize("library", ["torch", "warp"])
def test_the_host_runs_ahead_of_fixed_geoms(gpu_daemon, gpu, posts, torch, library):
    enqueue = drawing(posts, torch, library)[1]
    posts.lift(2, slice(100), 1)
    for _ in range(2):
        posts.check(enqueue)
    posts.lift(5, slice(110), 2)

    def run_ahead():
        with stopped(worker_of(gpu_daemon, gpu)):
            for _ in range(3):
                enqueue()

    posts.check(run_ahead)

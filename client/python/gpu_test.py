"""Zero copy with PyTorch, CuPy, JAX and Warp, on an NVIDIA GPU.

Of the checkout it needs only conftest.py:
`PYTHONPATH=kiln-linux-x86_64/python python3 -m pytest gpu_test.py`.
"""

import gc
import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kiln

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

# Long enough that whatever fails to wait for it will overtake it: about 0.2 s.
SLOW_CYCLES = 400_000_000
DATA = np.arange(24, dtype="f4").reshape(4, 6)


def run_python(daemon, program, **environment):
    environment = os.environ | {"KILN_ADDRESS": daemon.address} | environment
    command = [sys.executable, "-c", program]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.parametrize("protocol", ["dlpack", "cuda_array_interface"])
def test_torch_shares_both_ways(gpu, torch, protocol):
    buffer = gpu.buffer(DATA)
    if protocol == "dlpack":
        view = torch.from_dlpack(buffer)
    else:
        view = torch.as_tensor(buffer, device="cuda")
    assert view.is_cuda
    assert_array_equal(view.cpu().numpy(), DATA, strict=True)
    view.mul_(2)
    torch.cuda._sleep(SLOW_CYCLES)
    view.mul_(2)
    assert_array_equal(buffer.numpy(), 4 * DATA)
    gpu.fill(buffer, 5).wait()
    assert (view == 5).all().item()


@pytest.mark.parametrize("share", ["from_dlpack", "asarray"])
def test_cupy_shares_both_ways(gpu, cupy, share):
    buffer = gpu.buffer(DATA)
    view = getattr(cupy, share)(buffer)
    view += 1
    assert_array_equal(buffer.numpy(), DATA + 1)
    buffer.write(cupy.asarray(np.ascontiguousarray(DATA.T)).T)
    assert_array_equal(view.get(), DATA)


def test_jax_reads_and_is_written(gpu):
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("JAX has no CUDA")
    buffer = gpu.buffer(DATA)
    view = jax.dlpack.from_dlpack(buffer)
    assert view.unsafe_buffer_pointer() == buffer.__cuda_array_interface__["data"][0]
    assert_array_equal(gpu.buffer(view * 2).numpy(), 2 * DATA, strict=True)


def test_warp_shares_both_ways(gpu):
    warp = pytest.importorskip("warp")
    warp.init()
    buffer = gpu.buffer(DATA)
    view = warp.from_dlpack(buffer)
    assert_array_equal(view.numpy(), DATA)
    view.fill_(3.0)
    assert (buffer.numpy() == 3).all()
    buffer.write(warp.array(DATA, dtype=warp.float32, device="cuda:0"))
    assert_array_equal(buffer.numpy(), DATA)
    vectors = warp.array(DATA.reshape(4, 2, 3), dtype=warp.vec3, device="cuda:0")
    assert_array_equal(gpu.buffer(vectors).numpy(), DATA.reshape(4, 2, 3), strict=True)
    with pytest.raises(kiln.InvalidArgumentError, match="not contiguous"):
        gpu.buffer(vectors[:, :1])
    with pytest.raises(kiln.InvalidArgumentError, match="no dtype"):
        gpu.buffer(warp.zeros(4, dtype=warp.bfloat16, device="cuda:0"))


def test_copies_are_apart_from_the_buffer(gpu, torch):
    buffer = gpu.buffer(DATA)
    on_gpu = torch.from_dlpack(buffer.__dlpack__(copy=True))
    on_host = [np.from_dlpack(buffer, device="cpu"), np.asarray(buffer)]
    gpu.fill(buffer, 0).wait()
    assert on_gpu.is_cuda
    for copy in (on_gpu.cpu().numpy(), *on_host):
        assert_array_equal(copy, DATA)
    with pytest.raises(kiln.ExportError, match="only have a copy"):
        buffer.__dlpack__(dl_device=(1, 0), copy=False)


def test_views_outlive_the_buffer_and_the_session(gpu, torch):
    views = [torch.from_dlpack(gpu.buffer(DATA)), torch.as_tensor(gpu.buffer(DATA), device="cuda")]
    with gpu.buffer(DATA) as released:
        views.append(torch.as_tensor(released, device="cuda"))
    gc.collect()
    for other in [gpu.buffer(shape=DATA.shape) for _ in range(8)]:
        gpu.fill(other, -1).wait()
    gpu.close()
    for view in views:
        assert_array_equal((view + 1).cpu().numpy(), DATA + 1)


def test_a_view_outlives_a_killed_worker(gpu_daemon, gpu, torch):
    def listing():
        adapters = kiln.list_adapters(gpu_daemon.address)
        return next(adapter for adapter in adapters if adapter.uuid == gpu.adapter.uuid)

    buffer = gpu.buffer(DATA)
    view = torch.from_dlpack(buffer)
    gpu.statistics()  # The worker has now dealt with all that was sent before.
    before = listing()
    assert before.worker_process > 0
    os.kill(before.worker_process, signal.SIGKILL)
    view.add_(1)
    assert_array_equal(view.cpu().numpy(), DATA + 1)
    while listing().restarts == before.restarts:
        time.sleep(0.01)
    assert_array_equal(buffer.numpy(), DATA + 1)


@pytest.mark.parametrize("keep_view", [True, False])
def test_a_render_does_not_overwrite_what_a_queued_kernel_reads(gpu, torch, keep_view):
    scene = gpu.scene(worlds=4)
    camera = scene.add_camera(32, 32, position=(0, 0, 5), outputs=["label"])
    camera.render()
    view = torch.from_dlpack(camera.outputs["label"])
    scene.add_plane(label=8)
    seen = torch.zeros_like(view)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(SLOW_CYCLES)
        seen.copy_(view)
    if not keep_view:
        del view
    frame = camera.render()
    assert (frame["label"].numpy() == 8).all()
    torch.cuda.synchronize()
    assert (seen == -1).all().item()


def lift(session, worlds=64):
    """A camera that looks down at a plane, and a function that draws it at some depth."""
    scene = session.scene(worlds, bodies=1)
    scene.add_plane(body=0)
    camera = scene.add_camera(64, 64, outputs=["depth"])

    def draw(depth):
        scene.poses.write(np.tile(np.float32([0, 0, -depth, 1, 0, 0, 0]), (worlds, 1, 1)))
        return camera.render()

    draw(1).wait()
    return camera, draw


def delay(session):
    """Has the session's next work start some tens of milliseconds late."""
    kernel = session.compile("""
      [shader("compute")] [numthreads(1, 1, 1)]
      void spin(RWStructuredBuffer<uint> flag) {
        uint stop = 0;
        for (uint i = 0; i < 200000 && stop == 0; ++i) InterlockedOr(flag[0], 0, stop);
      }""")
    session.dispatch(kernel, 1, {"flag": session.buffer(shape=1, dtype="u4")})


@pytest.mark.parametrize("keeper", ["torch", "jax", "cupy", "cupy.asarray"])
def test_frames_that_are_kept_stay_as_they_were(gpu, keeper):
    library = pytest.importorskip("jax.numpy" if keeper == "jax" else keeper.split(".")[0])
    keep = library.asarray if keeper == "cupy.asarray" else library.from_dlpack
    _, draw = lift(gpu)
    replay = []
    for step in range(1, 201):
        replay.append(keep(draw(step)["depth"]))
        keep(draw(1000)["depth"])  # Its memory goes to the next.
    gpu.close()
    for step, depth in enumerate(replay, 1):
        assert float(abs(depth - step).max()) < 1e-3


def test_an_export_is_not_used_again_while_a_queued_kernel_reads_it(gpu, torch):
    _, draw = lift(gpu)
    depth = torch.from_dlpack(draw(2)["depth"])
    seen = depth.clone().zero_()
    frame = draw(3)
    torch.cuda._sleep(SLOW_CYCLES)
    seen.copy_(depth)
    address = depth.data_ptr()
    del depth
    assert torch.from_dlpack(frame["depth"]).data_ptr() == address
    assert (seen - 2).abs().max().item() < 1e-3


@pytest.mark.parametrize("consumer", ["default", "torch", "cupy", "unknown"])
def test_a_view_of_the_outputs_follows_each_render_on_its_stream(gpu, torch, cupy, consumer):
    camera, draw = lift(gpu)
    if consumer == "cupy":
        stream, library = cupy.cuda.Stream(non_blocking=True), cupy
    else:
        side = torch.cuda.default_stream() if consumer == "default" else torch.cuda.Stream()
        stream, library = torch.cuda.stream(side), torch
    if consumer == "unknown":
        view = torch.from_dlpack(camera.outputs["depth"].__dlpack__(stream=side.cuda_stream))
    with stream:
        if consumer != "unknown":
            view = library.from_dlpack(camera.outputs["depth"])
        for depth in (2, 3, 4):
            delay(gpu)
            draw(depth)
            assert float(abs(view - depth).max()) < 1e-3


def test_a_stream_finds_no_picture_after_a_fault(gpu, torch):
    camera, draw = lift(gpu)
    view = torch.from_dlpack(camera.outputs["depth"])
    assert not view.isnan().any().item()
    stray = gpu.compile("""
      [shader("compute")] [numthreads(1, 1, 1)]
      void stray(uniform float* data, uniform uint64_t far) { data[far] = 1; }""")
    data = gpu.buffer(shape=1)
    delay(gpu)
    gpu.dispatch(stray, 1, {"data": data, "far": 1 << 34})
    draw(2)
    assert view.isnan().all().item()
    with pytest.raises(kiln.Error, match="stray"):
        draw(3)
    gpu.resume()
    draw(3)
    assert (view - 3).abs().max().item() < 1e-3


@pytest.mark.parametrize("maker", ["default", "torch", "cupy", "warp"])
def test_a_stream_waits_in_place_of_the_caller(gpu_daemon, gpu, torch, maker):
    if maker == "cupy":
        given = pytest.importorskip("cupy").cuda.Stream(non_blocking=True)
        stream = torch.cuda.ExternalStream(given.ptr)
    elif maker == "warp":
        warp = pytest.importorskip("warp")
        warp.init()
        given = warp.Stream("cuda:0")
        stream = torch.cuda.ExternalStream(given.cuda_stream)
    else:
        given = stream = torch.cuda.Stream() if maker == "torch" else torch.cuda.default_stream()
    adapters = kiln.list_adapters(gpu_daemon.address)
    worker = next(each.worker_process for each in adapters if each.uuid == gpu.adapter.uuid)
    buffer = gpu.buffer(DATA)
    view = torch.from_dlpack(buffer)
    seen = view.clone()
    os.kill(worker, signal.SIGSTOP)
    try:
        time.sleep(0.02)
        gpu.fill(buffer, 5)
        gpu.hold_gpu_stream(given)
        with torch.cuda.stream(stream):
            seen.copy_(view)
        time.sleep(0.1)  # For a copy that does not wait.
        assert not stream.query()
    finally:
        os.kill(worker, signal.SIGCONT)
    stream.synchronize()
    assert (seen == 5).all().item()


@pytest.mark.usefixtures("torch")
def test_an_exit_while_a_stream_has_yet_to_wait(gpu_daemon):
    program = f"""
import kiln, torch
session = kiln.connect(adapter="cuda")
view = torch.from_dlpack(session.buffer([1, 2]))
torch.cuda._sleep({SLOW_CYCLES})
session.hold_gpu_stream(0)
"""
    assert run_python(gpu_daemon, program).stderr == ""


@pytest.mark.parametrize("shared_memory", [True, False])
def test_a_write_follows_the_work_that_made_the_tensor(gpu_daemon, torch, shared_memory):
    with kiln.connect(gpu_daemon.address, "cuda", shared_memory=shared_memory) as session:
        buffer, tensor = session.buffer(shape=1 << 20), torch.ones(1 << 20, device="cuda")
        buffer.write(tensor)  # The first also loads and maps, which would hide a missing wait.
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(SLOW_CYCLES)
            tensor.fill_(7)
        buffer.write(tensor)
        assert (buffer.numpy() == 7).all()


def test_tensors_of_every_kind_can_be_written(gpu, torch):
    tensor = torch.tensor(DATA, device="cuda")
    for source in (
        tensor.clone().requires_grad_() * 1,
        tensor.T.contiguous().T,
        tensor.cpu().requires_grad_(),
        tensor.cpu().pin_memory(),
        SimpleNamespace(__cuda_array_interface__=tensor.__cuda_array_interface__),
    ):
        assert_array_equal(gpu.buffer(source).numpy(), DATA, strict=True)
    assert_array_equal(gpu.host_buffer(tensor).array, DATA)
    buffer = gpu.buffer(shape=DATA.shape)
    buffer.write(tensor[2:], offset=1)
    assert_array_equal(buffer.numpy()[1:3], DATA[2:])
    for wrong, words in ((tensor.double(), "not float64"), (tensor.bfloat16(), "no dtype")):
        with pytest.raises(kiln.InvalidArgumentError, match=words):
            buffer.write(wrong)


def test_a_torch_capture_survives_the_calls_that_it_refuses(gpu, torch):
    buffer, dropped = gpu.buffer(DATA), [torch.from_dlpack(gpu.buffer(DATA))]
    view = torch.from_dlpack(buffer)
    view.add_(1)  # Loads the kernel, before the capture.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        view.add_(1)
        for call in (
            lambda: gpu.fill(buffer, 0),
            lambda: buffer.write(view),
            buffer.numpy,
            buffer.__dlpack__,
            gpu.wait,
            lambda: gpu.hold_gpu_stream(torch.cuda.current_stream()),
        ):
            with pytest.raises(kiln.Error, match="CUDA graph capture"):
                call()
        dropped.clear()
        view.add_(1)
    graph.replay()
    assert_array_equal(buffer.numpy(), DATA + 3)


def test_a_cupy_capture_survives_the_calls_that_it_refuses(gpu, cupy):
    buffer = gpu.buffer(DATA)
    view = cupy.from_dlpack(buffer)
    view += 1
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        try:
            view += 1
            with pytest.raises(kiln.Error, match="CUDA graph capture"):
                gpu.fill(buffer, 0)
        finally:
            graph = stream.end_capture()
        graph.launch()
    assert_array_equal(buffer.numpy(), DATA + 2)


def test_the_driver_is_loaded_only_for_zero_copy(gpu_daemon):
    program = """
import kiln
def loaded():
    return "libcuda.so" in open("/proc/self/maps").read()
session = kiln.connect(adapter="cuda")
buffer = session.buffer(shape=1 << 20)
session.copy(buffer, session.host_buffer(shape=1 << 20))
buffer.numpy()
print(loaded())
capsule = buffer.__dlpack__()
print(loaded())
"""
    result = run_python(gpu_daemon, program)
    assert (result.stdout.split(), result.stderr) == (["False", "True"], "")


def test_hidden_gpus_give_the_cpu_and_a_warning(gpu_daemon):
    program = "import kiln; print(kiln.connect().adapter.backend)"
    result = run_python(gpu_daemon, program, CUDA_VISIBLE_DEVICES="")
    assert result.stdout.strip() == "cpu"
    assert "KilnWarning" in result.stderr
    assert "CUDA_VISIBLE_DEVICES" in result.stderr


@pytest.mark.parametrize("imports", ["torch, kiln", "kiln, torch"])
@pytest.mark.usefixtures("torch")
def test_either_order_of_imports_and_an_exit_with_a_view(gpu_daemon, imports):
    program = f"""
import {imports}
kiln.list_adapters()
session = kiln.connect(adapter="cuda")
buffer = session.buffer([1, 2])
session.wait()
print(torch.cuda.is_initialized())
view = torch.from_dlpack(buffer)
print(view.sum().item())
"""
    assert run_python(gpu_daemon, program).stdout.split() == ["False", "3"]


def test_torchs_masks_and_indices_choose_worlds(gpu, torch):
    rows = torch.as_tensor(DATA, device="cuda")
    mask = rows[:, 0] % 12 == 6
    indices = mask.nonzero().ravel().int()
    camera = gpu.scene(worlds=4).add_camera(1, 1)
    for worlds, data in [(mask, rows), (indices, rows[mask]), ([1, 3], rows), ([1, 3], rows[mask])]:
        buffer = gpu.buffer(shape=DATA.shape)
        buffer.write(data, worlds=worlds)
        assert_array_equal(buffer.numpy(), DATA * [[0], [1], [0], [1]])
        frame = camera.render(worlds=worlds)
    assert frame.numbers.numpy().tolist() == [0, 4, 0, 4]
    camera.render(mask=mask.int())
    assert camera.render(indices=indices.long()).numbers.numpy().tolist() == [0, 6, 0, 6]


def test_mujoco_warps_sites_and_tendons_have_the_classic_look_of_mjdata(gpu):
    mujoco, mjw = pytest.importorskip("mujoco"), pytest.importorskip("mujoco_warp")
    from kiln.mujoco import Renderer  # noqa: PLC0415

    host = mujoco.MjModel.from_xml_string("""
    <mujoco>
      <asset><material name="mirror" reflectance=".5"/></asset>
      <worldbody>
        <light pos="0 0 3"/><camera pos="0 -2 1.5" xyaxes="1 0 0 0 1 2"/>
        <geom type="plane" size="2 2 .1" material="mirror"/>
        <site name="hook" pos="-.6 0 1" size=".1" rgba="1 0 0 .5"/>
        <body pos=".4 0 .7">
          <joint axis="0 1 0"/><geom size=".1"/><site name="tip" pos=".3 0 0" size=".1"/>
        </body>
      </worldbody>
      <tendon>
        <spatial width=".03" range="0 1.6"><site site="hook"/><site site="tip"/></spatial>
      </tendon>
    </mujoco>""")
    worlds = 64
    angles = np.linspace(0, 6, worlds, dtype="f4")[:, None]
    sizes = np.linspace(0.5, 2, worlds, dtype="f4")[:, None, None] * host.site_size.astype("f4")
    model = mjw.put_model(host, batch_sizes={"site_size": worlds})
    data = mjw.make_data(host, nworld=worlds)
    model.site_size.assign(sizes)
    data.qpos.assign(angles)
    mjw.fwd_kinematics(model, data)
    assert data.wrap_xpos.device.is_cuda
    states = [mujoco.MjData(host) for _ in angles]
    for state, angle in zip(states, angles, strict=True):
        state.qpos = angle
        mujoco.mj_forward(host, state)

    def pictures(*update):
        options = {"cameras": {0: (64, 64)}, "outputs": ("color", "label")}
        renderer = Renderer(gpu, host, worlds=worlds, look="classic", **options)
        renderer.update(*update)
        frame = renderer.render()[0]
        return frame["color"].numpy().astype(int), renderer.label_objects[frame["label"].numpy()]

    (ours, objects), (theirs, _) = pictures(data, model), pictures(states, {"site_size": sizes})
    assert (np.abs(ours - theirs).max(axis=-1) > 1).mean() < 0.001
    for kind in (mujoco.mjtObj.mjOBJ_SITE, mujoco.mjtObj.mjOBJ_TENDON):
        assert (objects[..., 1] == int(kind)).any(axis=(1, 2)).all()

"""The stand-in's `mjr_` functions, called without installing them.

tests/frameworks/standin_test.py compares them with OpenGL's, where there is an OpenGL.
"""

import gc
import os
import signal
import types
from concurrent.futures import ThreadPoolExecutor, wait

import mujoco
import numpy as np
import pytest
from mujoco import MjrRect

import kiln
from kiln.mujoco import _versions
from kiln.mujoco._standin import _calls, _client, _devices

gl = types.SimpleNamespace(**_calls.BINDINGS)

NEAR, FAR = 0.5, 10
RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)

# The camera is 2 above the top of a glowing slab, which fills the lower left quarter of its view.
SLAB = f"""
<mujoco>
  <statistic extent="1"/>
  <visual>
    <headlight active="0"/>
    <global offwidth="160" offheight="120" ipd="0"/>
    <quality offsamples="0"/>
    <map znear="{NEAR}" zfar="{FAR}"/>
  </visual>
  <asset>
    <texture name="red" type="2d" builtin="flat" width="4" height="4" rgb1="1 0 0" rgb2="1 0 0"/>
    <material name="glow" texture="red" emission="1" specular="0"/>
  </asset>
  <worldbody>
    <camera pos="0 0 2" fovy="90"/>
    <light diffuse="0 0 0" specular="0 0 0" castshadow="false"/>
    <geom type="box" size="4 4 .1" pos="-4 -4 -.1" material="glow"/>
  </worldbody>
</mujoco>"""


def slab(width, height, color=RED):
    picture = np.zeros((height, width, 3), np.uint8)
    picture[: height // 2, : width // 2] = color
    return picture


@pytest.fixture(autouse=True)
def on_the_tests_daemon(kiln_daemon, monkeypatch):
    monkeypatch.setenv("KILN_ADDRESS", kiln_daemon.address)
    monkeypatch.setenv("KILN_ADAPTER", "cpu")
    monkeypatch.setattr(_client, "_connections", {})


@pytest.fixture
def model():
    return mujoco.MjModel.from_xml_string(SLAB)


@pytest.fixture
def scene(model):
    data, camera = mujoco.MjData(model), mujoco.MjvCamera()
    mujoco.mj_forward(model, data)
    camera.type, camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0
    scene = mujoco.MjvScene(model, 10)
    mujoco.mjv_updateScene(
        model, data, mujoco.MjvOption(), None, camera, mujoco.mjtCatBit.mjCAT_ALL, scene
    )
    return scene


@pytest.fixture
def con(model):
    return gl.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)


def read(con, *rect):
    rgb = np.full((rect[3], rect[2], 3), 7, np.uint8)
    gl.mjr_readPixels(rgb=rgb, depth=None, viewport=MjrRect(*rect), con=con)
    return rgb


def rendered(scene, con, width=8, height=6):
    gl.mjr_render(viewport=MjrRect(0, 0, width, height), scn=scene, con=con)
    return read(con, 0, 0, width, height)


def test_rows_start_at_the_bottom_in_either_order_of_channels(scene, con):
    assert np.array_equal(rendered(scene, con), slab(8, 6))
    con.readPixelFormat = 0x80E0
    assert np.array_equal(read(con, 0, 0, 8, 6), slab(8, 6, BLUE))


@pytest.mark.parametrize("zero_far", [False, True])
def test_both_depth_maps(scene, con, zero_far):
    if zero_far:
        con.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
    depth = np.empty((6, 8), np.float32)
    gl.mjr_render(MjrRect(0, 0, 8, 6), scene, con)
    gl.mjr_readPixels(None, depth, MjrRect(0, 0, 8, 6), con)
    from_near = np.where(slab(8, 6).any(axis=2), (1 / NEAR - 1 / 2) / (1 / NEAR - 1 / FAR), 1)
    assert depth == pytest.approx(1 - from_near if zero_far else from_near, abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_any_viewports_and_reads_agree_with_a_plain_array(scene, con, seed):
    random, margin = np.random.default_rng(seed), 40
    gl.mjr_resizeOffscreen(32, 24, con)
    plain = np.full((24 + 2 * margin, 32 + 2 * margin, 3), 7, np.uint8)
    inside = np.zeros(plain.shape, bool)
    inside[margin:-margin, margin:-margin] = True
    plain[inside] = 0
    for _ in range(60):
        left, bottom = random.integers(-10, 34, 2).tolist()
        width, height = (2 * random.integers(0, 12, 2)).tolist()
        part = np.s_[margin + bottom :, margin + left :], np.s_[:height, :width]
        if random.random() < 0.8:
            gl.mjr_render(MjrRect(left, bottom, width, height), scene, con)
            where = inside[part[0]][part[1]]
            np.copyto(plain[part[0]][part[1]], slab(width, height), where=where)
        if random.random() < 0.3:
            assert np.array_equal(read(con, left, bottom, width, height), plain[part[0]][part[1]])
    assert np.array_equal(read(con, -margin, -margin, *plain.shape[1::-1]), plain)


def test_a_picture_keeps_the_scene_and_the_texture_that_it_was_rendered_with(model, scene, con):
    gl.mjr_render(MjrRect(0, 0, 8, 6), scene, con)
    _versions.field(model, "tex_data").reshape(-1, 3)[:] = GREEN
    gl.mjr_uploadTexture(model, con, 0)
    gl.mjr_render(MjrRect(8, 0, 8, 6), scene, con)
    scene.ngeom = 0
    assert np.array_equal(read(con, 0, 0, 16, 6), np.hstack([slab(8, 6), slab(8, 6, GREEN)]))


def test_a_context_draws_each_change_of_a_geom_as_a_new_one_does(model, scene, con):
    changes = {
        "pos": (-3, -4, -0.1),
        "mat": np.eye(3)[[1, 0, 2]] * (1, -1, 1) * 0.9,
        "size": (4, 3, 0.1),
        "type": int(mujoco.mjtGeom.mjGEOM_CYLINDER),
        "emission": 0.5,
        "rgba": (1, 1, 1, 0.5),
    }
    for name, value in changes.items():
        before = rendered(scene, con, 32, 32)
        setattr(scene.geoms[0], name, value)
        after = rendered(scene, con, 32, 32)
        assert not np.array_equal(after, before), name
        assert np.array_equal(after, rendered(scene, gl.MjrContext(model, 100), 32, 32)), name


@pytest.mark.parametrize("upload", ["mjr_uploadTexture", "mjr_uploadMesh", "mjr_uploadHField"])
def test_an_upload_of_no_such_asset_is_refused(model, con, upload):
    with pytest.raises(mujoco.FatalError, match="3"):
        getattr(gl, upload)(model, con, 3)


def test_an_array_may_be_flat_and_too_long_but_not_too_short(scene, con):
    rendered(scene, con)
    flat, rect = np.full(150, 7, np.uint8), MjrRect(0, 0, 8, 6)
    gl.mjr_readPixels(flat, None, rect, con)
    assert flat.tolist() == [*slab(8, 6).flat, *[7] * 6]
    with pytest.raises(ValueError, match=r"rgb buffer is too small.* 143 .* 8x6 .* 144"):
        gl.mjr_readPixels(flat[:143], None, rect, con)
    with pytest.raises(ValueError, match="depth buffer must be C-contiguous"):
        gl.mjr_readPixels(None, np.zeros(96, np.float32)[::2], rect, con)
    with pytest.raises(TypeError, match="rgb must be a NumPy array, not list"):
        gl.mjr_readPixels(flat.tolist(), None, rect, con)


def test_stereo_is_side_by_side(scene, con):
    scene.stereo = mujoco.mjtStereo.mjSTEREO_QUADBUFFERED
    gl.mjr_rectangle(MjrRect(0, 0, 17, 6), 1, 1, 1, 1)
    expected = np.hstack([slab(8, 6), slab(8, 6), np.zeros((6, 1, 3))])
    assert np.array_equal(rendered(scene, con, 17, 6), expected)


def test_the_frame_a_rectangle_and_pixels(scene, con):
    scene.framewidth, scene.framergb = 1, (0, 1, 0)
    gl.mjr_render(MjrRect(0, 0, 8, 6), scene, con)
    gl.mjr_rectangle(MjrRect(3, 2, 2, 1), 0, 0, 1, 0.2)
    gl.mjr_drawPixels(np.arange(6, dtype=np.uint8), None, MjrRect(1, 1, 1, 2), con)
    expected = np.full((6, 8, 3), GREEN)
    expected[1:-1, 1:-1] = slab(8, 6)[1:-1, 1:-1]
    expected[2, 3:5] = (204, 0, 51), (0, 0, 51)
    expected[1:3, 1] = (0, 1, 2), (3, 4, 5)
    assert np.array_equal(read(con, 0, 0, 8, 6), expected)


def ink(picture):
    """The bounds of what is white: left, bottom, right and top."""
    rows, columns = np.nonzero((picture == WHITE).all(axis=2))
    return np.array([columns.min(), rows.min(), columns.max(), rows.max()])


def test_an_overlay_writes_on_a_dark_ground_in_its_corner(con):
    whole = gl.mjr_maxViewport(con)
    gl.mjr_rectangle(whole, 0, 0, 0.8, 1)
    gl.mjr_overlay(0, mujoco.mjtGridPos.mjGRID_BOTTOMLEFT, whole, b"L", b"", con)
    picture = read(con, 0, 0, 160, 120)
    ground = (picture != (0, 0, 204)).any(axis=2)
    assert ground[5:28, 5 : 18 + con.charWidth[ord("L")]].all()
    assert ground.sum() == (con.charHeight + 5) * (con.charWidth[ord("L")] + 13)
    assert picture[5, 5].tolist() == [0, 0, 102]
    left, bottom, right, top = ink(picture)
    letter = (picture == WHITE).all(axis=2)[bottom : top + 1, left : right + 1]
    assert (letter[:, 0].all(), letter[0].all(), letter[2:, 2:].any()) == (True, True, False)


def test_a_label_starts_at_its_geom(scene, con):
    scene.geoms[0].label = "L"
    scene.geoms[0].pos = 0, 0, 0
    at_the_centre = ink(rendered(scene, con, 160, 120))
    assert (at_the_centre[:2] - (80, 60) < 8).all()
    scene.geoms[0].pos = 1, -0.5, 0
    assert (ink(rendered(scene, con, 160, 120)) - at_the_centre).tolist() == [30, -15] * 2


def test_a_contexts_fields(model, con):
    assert (con.offWidth, con.offHeight, con.offSamples, con.ntexture) == (160, 120, 0, 1)
    gl.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_WINDOW, con)
    assert (con.windowAvailable, con.currentBuffer) == (0, mujoco.mjtFramebuffer.mjFB_OFFSCREEN)
    con.lineWidth = model.vis.global_.linewidth
    con.free()
    con.free()
    assert (con.offWidth, con.readDepthMap, con.charHeight) == (0, 0, 0)
    with pytest.raises(mujoco.FatalError, match="No OpenGL framebuffer"):
        read(con, 0, 0, 1, 1)


def read_rgba(con):
    con.readPixelFormat = 0x1908
    read(con, 0, 0, 1, 1)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("mjr_figure", lambda con: gl.mjr_figure(MjrRect(0, 0, 1, 1), mujoco.MjvFigure(), con)),
        ("mjr_addAux", lambda con: gl.mjr_addAux(0, 1, 1, 0, con)),
        ("mjr_blitBuffer", lambda con: gl.mjr_blitBuffer(None, None, 1, 0, con)),
        ("mjr_drawPixels", lambda con: gl.mjr_drawPixels(None, np.ones(1), None, con)),
        ("shadowClip", lambda con: setattr(con, "shadowClip", 9)),
        ("currentBuffer.*window", lambda con: setattr(con, "currentBuffer", 0)),
        ("readPixelFormat = 0x1908", read_rgba),
    ],
)
def test_what_it_does_not_do_raises_by_name(con, name, call):
    with pytest.raises(kiln.Error, match=name) as refusal:
        call(con)
    assert refusal.value.code == "UNIMPLEMENTED"


def test_no_function_that_needs_opengl_is_left():
    left = {name for name in dir(mujoco) if name.startswith("mjr_")} - set(_calls.BINDINGS)
    assert left <= {"mjr_findRect", "mjr_defaultRendererInfo", "mjr_getRendererInfo"}


def test_threads_draw_on_through_the_workers_deaths(kiln_daemon, model, scene):
    def kill_the_worker():
        (cpu,) = (each for each in kiln.list_adapters(kiln_daemon.address) if not each.is_gpu)
        os.kill(cpu.worker_process, signal.SIGKILL)

    def draw(size):
        con = gl.MjrContext(model, 100)
        while running:
            assert np.array_equal(rendered(scene, con, size, size), slab(size, size))
            counts[size] += 1

    running, counts = True, dict.fromkeys((60, 80, 100), 0)
    with ThreadPoolExecutor(len(counts)) as pool:
        threads = [pool.submit(draw, size) for size in counts]
        try:
            for is_last in False, False, True:
                before = dict(counts)
                while any(counts[size] < before[size] + 2 for size in counts):
                    assert not wait(threads, timeout=0.01).done, [t.exception(0) for t in threads]
                if not is_last:
                    kill_the_worker()
        finally:
            running = False
    assert [thread.exception() for thread in threads] == [None] * len(counts)


def test_a_destructor_on_a_loading_thread_may_free_a_context(con):
    with ThreadPoolExecutor(1) as pool, _client.lock:
        pool.submit(con.free).result(timeout=30)
    assert con.offWidth == 0


def test_contexts_that_are_freed_or_dropped_keep_no_memory(model, scene):
    def bytes_after(count):
        for turn in range(count):
            con = gl.MjrContext(model, 100)
            rendered(scene, con)
            if turn % 2:
                con.free()
        del con
        gc.collect()
        (connection,) = _client._connections.values()
        connection.session.wait()
        memory = connection.session.memory()
        return memory.device.used_bytes, memory.host.used_bytes

    assert bytes_after(2) == bytes_after(8)


@pytest.mark.parametrize(
    ("visible", "named", "robosuites", "ordinal"),
    [
        (None, None, -1, 0),
        (None, None, 2, 2),
        (None, "3", 2, 3),
        ("5", "5", -1, 0),
        ("4,5", None, 5, 1),
        ("4,5", "1", -1, 1),
        ("1,2", "1", -1, 0),
        ("GPU-a,GPU-b", "1", -1, 1),
    ],
)
def test_which_gpu_is_meant(monkeypatch, visible, named, robosuites, ordinal):
    for name, value in {"CUDA_VISIBLE_DEVICES": visible, "MUJOCO_EGL_DEVICE_ID": named}.items():
        monkeypatch.delenv(name, raising=False)
        if value is not None:
            monkeypatch.setenv(name, value)
    assert _devices.ordinal_for(robosuites) == ordinal

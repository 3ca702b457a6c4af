"""The `kiln` command, end to end."""

import itertools
import json
import os
import re
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

KILN = Path("kiln").absolute()
KILND = Path("kilnd").absolute()

# The camera and its views, as docs/command-line.md gives them.
FOV_Y = np.radians(30)
ELEVATION = np.radians(25)
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))

# Two boxes, each by its lowest and its highest corner.
BOXES = np.array([[[-2, -1, 0], [1, 1, 1]], [[1.5, -0.5, 0], [2, 0.5, 3]]])
BOX_FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


def write_boxes(path, boxes=BOXES, names=("slab", "tower")):
    path.with_name("paint.mtl").write_text("newmtl 0\nKd 1 0 0\nnewmtl 1\nKd 0 0 1\n")
    lines = ["mtllib paint.mtl"]
    for index, (name, box) in enumerate(zip(names, boxes, strict=True)):
        lines += [f"o {name}", f"usemtl {index}"]
        lines += ["v {} {} {}".format(*corner) for corner in itertools.product(*box.T)]
        lines += ["f " + " ".join(str(corner - 8) for corner in face) for face in BOX_FACES]
    path.write_text("\n".join(lines) + "\n")


def cast_rays(boxes, azimuth, width, height):
    """The depth and the label that a view should have, by the slab test."""
    low, high = boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)
    focal = height / 2 / np.tan(FOV_Y / 2)
    distance = np.linalg.norm(high - low) / 2 / np.sin(np.arctan(min(width, height) / 2 / focal))
    right = np.array([np.cos(azimuth), -np.sin(azimuth), 0])
    back = np.cos(ELEVATION) * np.cross(right, [0, 0, 1]) + [0, 0, np.sin(ELEVATION)]
    row, column = np.mgrid[:height, :width][..., None] + 0.5
    rays = (column - width / 2) * right + (height / 2 - row) * np.cross(back, right) - focal * back

    eye = (low + high) / 2 + distance * back
    crossings = (boxes - eye)[:, :, None, None] / (rays / focal)
    enter, leave = crossings.min(axis=1).max(axis=-1), crossings.max(axis=1).min(axis=-1)
    depths = np.where(enter <= leave, enter, np.inf)
    hit = np.isfinite(depths).any(axis=0)
    return np.where(hit, depths.min(axis=0), 0), np.where(hit, depths.argmin(axis=0), -1)


def check_views(folder, boxes, views, rtol=1e-4, step=GOLDEN_ANGLE):
    depths, labels = np.load(folder / "depth.npy"), np.load(folder / "label.npy")
    for view in views:
        depth, label = cast_rays(boxes, view * step, *depths.shape[:0:-1])
        assert (label >= 0).mean() > 0.05
        agree = np.isclose(depths[view], depth, rtol=rtol, atol=0) & (labels[view] == label)
        assert agree.mean() > 0.998, f"view {view}"


def png_size(path):
    return struct.unpack(">II", path.read_bytes()[16:24])


def kiln(*arguments, status=0):
    result = subprocess.run([KILN, *arguments], capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return result


@pytest.fixture(scope="module")
def shared_address():
    """A daemon for the tests that need none of their own."""
    # A socket's path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        address = f"unix://{folder}/kiln.sock"
        with subprocess.Popen([KILND, "--listen", address]) as daemon:
            try:
                probe = [KILN, "adapters", "--address", address]
                while subprocess.run(probe, capture_output=True, check=False).returncode:
                    assert daemon.poll() is None
                    time.sleep(0.05)
                yield address
            finally:
                daemon.terminate()


@pytest.fixture(autouse=True)
def workplace(shared_address, tmp_path, monkeypatch):
    """A folder that holds boxes.obj, and a default address of its own, at which nothing listens."""
    monkeypatch.chdir(tmp_path)
    write_boxes(tmp_path / "boxes.obj")
    monkeypatch.setenv("KILN_ADDRESS", shared_address)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("XDG_RUNTIME_DIR", folder)
        yield


def test_the_listing_is_the_same_as_text_and_as_json():
    listing = json.loads(kiln("adapters", "--json").stdout)
    text = kiln("adapters").stdout
    (cpu,) = (adapter for adapter in listing["adapters"] if adapter["backend"] == "cpu")
    assert cpu["ordinal"] == 0
    assert 1 <= cpu["compute_units"] <= os.cpu_count()
    assert cpu["memory_bytes"] > 2**20
    assert f"cpu:0  {cpu['name']}" in text
    assert cpu["uuid"] in text
    # The heading holds three fields, `load` has three rows, and each of the others has one.
    assert text.count("\n  ") == len(listing["adapters"]) * (len(cpu) - 3 + 2)
    backends = listing["adapters"] + listing["unavailable_backends"]
    assert "cuda" in {entry["backend"] for entry in backends}
    for entry in listing["unavailable_backends"]:
        assert f"{entry['backend']}  unavailable: {entry['reason']}" in text


def test_a_private_daemon_serves_when_none_is_running(monkeypatch):
    monkeypatch.delenv("KILN_ADDRESS")
    result = kiln("adapters", "--json")
    assert "private" in result.stderr
    assert json.loads(result.stdout)["adapters"]


def test_the_daemon_at_the_default_address_is_used(monkeypatch):
    monkeypatch.delenv("KILN_ADDRESS")
    with subprocess.Popen([KILND]) as daemon:
        try:
            deadline = time.monotonic() + 60
            while "private" in kiln("adapters").stderr:
                assert time.monotonic() < deadline
        finally:
            daemon.terminate()


def test_an_address_that_was_given_is_never_replaced(monkeypatch):
    nowhere = f"unix://{os.environ['XDG_RUNTIME_DIR']}/nobody.sock"
    assert nowhere in kiln("adapters", "--address", nowhere, status=1).stderr
    monkeypatch.setenv("KILN_ADDRESS", nowhere)
    assert nowhere in kiln("render", "boxes.obj", status=1).stderr


def test_render_writes_arrays_and_sheets_and_names_them():
    folder = Path("my frames/1")
    said = kiln("render", "boxes.obj", "--worlds=5", "--size=96x64", "--out", folder).stdout
    assert re.search(r"5 worlds of 96x64 on \w+:\d.* \d+ pictures a second", said)
    assert len(list(folder.iterdir())) == 7
    assert all(str(path) in said for path in folder.iterdir())

    color, depth, label = (np.load(folder / f"{name}.npy") for name in ["color", "depth", "label"])
    assert (color.shape, color.dtype) == ((5, 64, 96, 3), np.uint8)
    assert (depth.shape, depth.dtype) == ((5, 64, 96), np.float32)
    assert (label.shape, label.dtype) == ((5, 64, 96), np.int32)
    check_views(folder, BOXES, range(5))
    assert (color[label == 0].argmax(axis=-1) == 0).all()
    assert (color[label == 1].argmax(axis=-1) == 2).all()
    assert (folder / "label.txt").read_text() == "0\tslab\n1\ttower\n"
    assert {png_size(path) for path in folder.glob("*.png")} == {(3 * 98 - 2, 2 * 66 - 2)}


@pytest.mark.parametrize(
    ("scale", "offset", "size"),
    [(1e-5, 0, "64x64"), (1e5, 0, "64x64"), (1, 1000, "64x64"), (1, 0, "40x100")],
)
def test_the_camera_frames_any_model(scale, offset, size):
    boxes = BOXES * scale + offset
    write_boxes(Path("moved.obj"), boxes)
    kiln("render", "--outputs", "depth,label", "moved.obj", "--size", size)
    check_views(Path("frames"), boxes, range(4), rtol=1e-3)
    assert not Path("frames/color.npy").exists()
    label = np.load("frames/label.npy")
    assert (label[:, [0, -1]] == -1).all()
    assert (label[:, :, [0, -1]] == -1).all()


def test_many_worlds_come_in_batches_and_on_a_bounded_sheet():
    worlds = 2**14 + 1
    kiln("render", "boxes.obj", f"--worlds={worlds}", "--size=8x8", "--outputs=depth,label")
    array = np.load("frames/depth.npy", mmap_mode="r")
    assert array.shape == (worlds, 8, 8)
    assert Path("frames/depth.npy").stat().st_size == array.offset + array.nbytes
    check_views(Path("frames"), BOXES, [0, worlds // 2, worlds // 2 + 1, worlds - 1])
    assert png_size(Path("frames/depth.png")) == (64 * 10 - 2, 64 * 10 - 2)


def test_every_output_has_an_array_and_a_sheet():
    names = ["color", "albedo", "depth", "range", "normal", "instance", "label"]
    kiln("render", "boxes.obj", "--worlds=1", "--size=65x65", "--outputs", ",".join(names))
    out = {name: np.load(f"frames/{name}.npy")[0] for name in names}
    sheets = {name: np.asarray(Image.open(f"frames/{name}.png")) for name in names}
    hit = out["label"] >= 0
    assert (out["albedo"][out["label"] == 1] == [0, 0, 255]).all()
    assert (out["instance"] == out["label"]).all()
    row, column = np.mgrid[-32:33, -32:33] * np.tan(FOV_Y / 2) / 32.5
    np.testing.assert_allclose(
        out["range"], out["depth"] * np.hypot(1, np.hypot(row, column)), 1e-4
    )
    # The tops, the fronts, and the tower's side towards the middle.
    assert set(map(tuple, out["normal"][hit].round(3))) == {(0, 0, 1), (0, -1, 0), (-1, 0, 0)}
    np.testing.assert_allclose(sheets["normal"][hit], (out["normal"][hit] + 1) * 127.5, atol=1)
    assert (sheets["color"] == out["color"]).all()
    for sheet in sheets.values():
        assert (sheet.any(axis=-1) == hit).all()


def test_shadows_darken_and_supersampling_blends_edges():
    def draw(*options):
        kiln("render", "post.obj", "--worlds=1", "--size=64x64", *options)
        return np.load("frames/color.npy")[0].astype(int), np.load("frames/label.npy")[0]

    floor, post = [[-2, -2, -0.1], [2, 2, 0]], [[-0.3, -0.3, 0], [0.3, 0.3, 1]]
    write_boxes(Path("post.obj"), np.array([floor, post]))
    plain, label = draw()
    shaded, _ = draw("--shadows")
    assert (shaded <= plain + 1).all()
    # The sun is on the camera's left, so the post's shadow lies on the floor to its right.
    rows, columns = (shaded < plain - 20).any(axis=-1).nonzero()
    assert len(rows) > 10
    assert (label[rows, columns] == 0).all()
    assert (columns > 32).all()
    smooth, same_label = draw("--supersampling=3")
    assert (same_label == label).all()
    assert not plain[label < 0].any()
    assert smooth[label < 0].any()


def test_an_orbit_goes_round_once_as_an_animation():
    said = kiln("render", "boxes.obj", "--orbit", "--worlds=6", "--size=48x32").stdout
    check_views(Path("frames"), BOXES, range(6), step=2 * np.pi / 6)
    assert all(f"frames/{name}.gif" in said for name in ["color", "depth", "label"])
    with Image.open("frames/color.gif") as animation:
        assert (animation.info["loop"], animation.info["duration"]) == (0, 50)
        frames = [np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(animation)]
    np.testing.assert_array_equal(frames, np.load("frames/color.npy"))


def test_a_missing_material_library_is_a_warning():
    Path("paint.mtl").unlink()
    assert re.search("warning: boxes.obj.*paint.mtl", kiln("render", "boxes.obj").stderr)
    check_views(Path("frames"), BOXES, [0])


def test_names_cannot_drive_the_terminal():
    write_boxes(Path("odd.obj"), names=["\x1b[2J", "pièce"])
    kiln("render", "odd.obj")
    assert Path("frames/label.txt").read_text() == "0\t\\x1b[2J\n1\tpièce\n"
    assert "\\x1b[2J.obj" in kiln("render", "\x1b[2J.obj", status=1).stderr
    assert "\\x1b[2J" in kiln("render", "odd.obj", "--size=\x1b[2J", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("gone.glb", 1, "gone.glb.*No such file"),
        ("paint.mtl", 1, "paint.mtl.*extension"),
        ("point.obj", 1, "point.obj.*no triangles"),
        ("boxes.obj --outputs=color,heat", 1, "heat"),
        ("boxes.obj --adapter=abacus", 1, "abacus"),
        ("boxes.obj --out=boxes.obj/frames", 1, "boxes.obj/frames.*Not a directory"),
        ("boxes.obj --worlds=4000000000 --size=8x8", 1, "4000000000 worlds need"),
        ("boxes.obj --worlds=0", 2, "--worlds"),
        ("boxes.obj --worlds=-1", 2, "--worlds"),
        ("boxes.obj --size=64", 2, "--size"),
        ("boxes.obj --size=64x0", 2, "--size"),
        ("boxes.obj --supersampling=5", 2, "--supersampling.*5.*4"),
        ("", 2, "file is required"),
    ],
)
def test_a_failure_names_its_cause_and_writes_no_file(arguments, status, cause):
    Path("point.obj").write_text("v 1 1 1\nv 1 1 1\nv 1 1 1\nf 1 2 3\n")
    result = kiln("render", *arguments.split(), status=status)
    assert re.search(cause, result.stderr)
    assert not result.stdout
    assert not list(Path().glob("frames/*"))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def test_a_render_that_fails_or_is_stopped_leaves_earlier_results_alone():
    kiln("render", "boxes.obj", "--orbit", "--worlds=2", "--size=8x8")
    earlier = contents("frames")
    render = [KILN, "render", "boxes.obj", "--size=16x16"]

    said = kiln(*render[1:], "--worlds=4000000000", status=1).stderr
    assert "beside its earlier arrays" in said
    assert contents("frames") == earlier

    # A limit on a file's size stands for a disk that fills meanwhile.
    limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 64; exec "$@"', "sh", *render, "--worlds=100"]
    assert b"File too large" in subprocess.run(limited, capture_output=True, check=False).stderr
    assert contents("frames") == earlier

    Path("frames/normal.png").mkdir()
    assert "normal.png" in kiln(*render[1:], "--outputs=color,normal", status=1).stderr
    assert contents("frames") == earlier

    with subprocess.Popen([*render, "--worlds=100000", "--orbit"]) as stopped:
        while not list(Path("frames").glob(".*")):
            assert stopped.poll() is None
            time.sleep(0.01)
        stopped.terminate()
    assert contents("frames") == earlier


def test_a_file_that_is_replaced_keeps_its_mode_and_the_links_to_it():
    Path("frames").mkdir()
    Path("kept.npy").touch(mode=0o600)
    Path("frames/depth.npy").symlink_to("../kept.npy")
    kiln("render", "boxes.obj", "--size=8x8")
    assert Path("frames/depth.npy").is_symlink()
    assert np.load("kept.npy").shape == (4, 8, 8)
    assert Path("kept.npy").stat().st_mode & 0o777 == 0o600


SCALE = """import factor;
extern static const uint kWidth;
groupshared float staged[kWidth];
[shader("compute")] [numthreads(64, 1, 1)]
void scale(uint3 id : SV_GroupThreadID, RWStructuredBuffer<float> values) {
  staged[id.x] = values[id.x] * factor();
  GroupMemoryBarrierWithGroupSync();
  values[id.x] = staged[63 - id.x];
}"""


@pytest.mark.parametrize(("architecture", "backend"), [("sm_90", "cuda"), ("gfx942", "hip")])
def test_a_kernel_is_checked_for_an_adapter_that_is_not_there(architecture, backend):
    Path("scale.slang").write_text(SCALE)
    Path("factor.slang").write_text("float factor() { return FACTOR; }")
    command = ["compile", "scale.slang", "--arch", architecture, "--unchecked"]
    command += ["-D", "FACTOR=3", "--constant", "kWidth=64"]
    kernel = json.loads(kiln(*command, "--json").stdout)
    assert (kernel["backend"], kernel["architecture"]) == (backend, architecture)
    assert kernel["statistics"]["shared_bytes"] == 64 * 4
    assert kernel["statistics"]["registers"] > 0

    text = kiln(*command).stdout
    assert f"scale  for {architecture} (from the cache)" in text
    assert re.search(rf"registers +{kernel['statistics']['registers']}\n", text)
    assert "RWStructuredBuffer<float> values" in text


def test_a_kernel_that_does_not_compile_gets_its_diagnostics():
    Path("bad.slang").write_text("void f() {\n  missing;\n}")
    assert "bad.slang:2:3: error: " in kiln("compile", "bad.slang", "--arch=cpu", status=1).stderr
    error = json.loads(kiln("compile", "bad.slang", "--arch=cpu", "--json", status=1).stdout)
    assert error["diagnostics"][0]["line"] == 2
    assert "'vega' is no arch" in kiln("compile", "bad.slang", "--arch=vega", status=1).stderr
    assert "absent.slang" in kiln("compile", "absent.slang", "--arch=cpu", status=1).stderr


def test_run_takes_no_python_package_from_the_working_folder(monkeypatch):
    Path("kiln/mujoco/_standin/boot").mkdir(parents=True)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    assert "neither beside this program nor in PYTHONPATH" in kiln("run", "true", status=1).stderr

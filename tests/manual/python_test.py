"""The Python blocks that need more than their page gives them."""

import os
import weakref
from pathlib import Path

import models
import numpy as np
import pages
import pytest
import torch
from PIL import Image

import kiln

STRAY = """
[shader("compute")] [numthreads(1, 1, 1)]
void stray(uniform int* data, uniform uint64_t far) { data[far] = 1; }"""

WAITING_STRAY = """
[shader("compute")] [numthreads(1, 1, 1)]
void stray(RWStructuredBuffer<int> go, uniform int* data, uniform uint64_t far) {
  for (int turn = 0, seen = 0; turn < 1 << 30 && seen == 0; ++turn) InterlockedOr(go[0], 0, seen);
  data[far] = 1;
}"""


def run(page, **names):
    """Gives the names that the page's blocks define."""
    for block in pages.blocks(page, "python"):
        exec(block, names)
    return names


def test_a_stream_launches_a_stored_graph_and_a_renderer():
    names = run("docs/enqueue.md")
    assert names["pixels"].shape == (2, 64, 64, 3)
    names["session"].close()


def test_a_session_resumes_after_a_fault():
    with (
        kiln.LocalDaemon(["--backends", "cpu"]) as daemon,
        kiln.connect(daemon.address, "cpu") as session,
    ):
        stray, data = session.compile(STRAY), session.buffer([7, 8], dtype="i4")
        finished = session.fill(data[1:], 9)
        finished.wait()
        with session.capture() as step:
            session.dispatch(stray, 1, {"data": data, "far": 1 << 34})
        lost = run("docs/faults.md", kiln=kiln, session=session, step=step)["lost"]
        assert finished.number < min(lost)
        assert data.numpy().tolist() == [7, 9]


def test_the_integration_takes_tensors_and_outlives_a_fault():
    renderer_type = run("docs/integrations.md")["TableRenderer"]
    with (
        kiln.LocalDaemon(["--backends", "cpu"]) as daemon,
        kiln.connect(daemon.address, "cpu") as session,
    ):
        renderer = renderer_type(session, [(1, 1, 1)], worlds=2)
        renderer.update(torch.ones(2, 1, 3), mask=session.buffer([False, True]))
        assert renderer.scene.poses.numpy()[:, 0, 0].tolist() == [0, 1]

        # The kernel faults only once the update has been queued behind it.
        stray, go = session.compile(WAITING_STRAY), session.host_buffer(shape=1, dtype="i4")
        session.dispatch(stray, 1, {"go": go, "data": go, "far": 1 << 40})
        renderer.update(np.float32([[[2, 0, 0]], [[3, 0, 0]]]))
        session.statistics()
        go.array[0] = 1
        with pytest.raises(kiln.Error, match="SIGSEGV"):
            session.wait()
        session.resume()
        assert renderer.scene.poses.numpy()[:, 0, 0].tolist() == [2, 3]

        held = weakref.ref(renderer)
        del renderer
        assert held() is None


def test_a_classic_camera_blends_its_geoms_over_the_scene():
    names = run("docs/classic.md")
    with names["daemon"], names["session"]:
        goal, floor = names["camera"].render()["color"].numpy()[:, 16, 16, :3].tolist()
    assert floor == [51, 51, 51]
    # The goal's front and back are each drawn twice, and each time leave half of the floor's grey.
    assert goal[1:] == [round(51 / 16)] * 2
    assert goal[0] > 128


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, from which the reader beside the daemon must still be found."""
    if daemon := os.environ.get("KILN_DAEMON"):
        monkeypatch.setenv("KILN_DAEMON", str(Path(daemon).absolute()))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_models_wheel_moves_with_its_body(kiln_session, folder):
    models.write_glb(folder / "car.glb")
    (folder / "studio.hdr").write_bytes(b"#?RADIANCE\n\n-Y 1 +X 2\n" + b"\x80" * 8)
    for name in "wood.jpg", "grain.png":
        Image.new("RGB", (2, 2), (128, 128, 255)).save(folder / name)
    scene = kiln_session.scene(worlds=2, bodies=2)
    run("docs/model-files.md", session=kiln_session, scene=scene)

    poses = scene.poses.numpy()
    poses[1, 1, :3] = (0, 1, 2)
    scene.poses.write(poses)
    frame = scene.add_camera(1, 1, position=(0.1, 1.2, 5), outputs=("depth", "label")).render()
    assert frame["depth"].numpy().round(3).ravel().tolist() == [5, 3]
    assert frame["label"].numpy().ravel().tolist() == [3, 3]


def test_a_robots_forearm_turns_from_world_to_world(kiln_session, folder):
    (folder / "arm.urdf").write_text(*pages.blocks("docs/robots.md", "xml"))
    labels = run("docs/robots.md", np=np, session=kiln_session)["frame"]["label"].numpy()
    assert labels[[0, 15]][:, 32, [20, 44]].tolist() == [[-1, 1], [1, -1]]


def test_a_prim_moves_with_its_body(kiln_session, folder):
    header = '#usda 1.0\n(\nmetersPerUnit = 0.5\nupAxis = "Z"\n)\n'
    (folder / "crate.usda").write_text(header + 'def Cube "box" {}\ndef Cube "lid" {}')
    scene = kiln_session.scene(worlds=2, bodies=1)
    run("docs/usd.md", session=kiln_session, scene=scene)
    scene.poses.write(np.float32([[(9, 0, 0, 1, 0, 0, 0)], [(0, 0, 2, 1, 0, 0, 0)]]))
    frame = scene.add_camera(1, 1, position=(0, 0, 5), outputs="depth").render()
    assert frame["depth"].numpy().round(3).ravel().tolist() == [4.5, 2.5]

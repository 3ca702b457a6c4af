"""`kiln render` on MJCF files, which it has a Python child draw, and on URDF and USD."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import kiln

KILN = Path("kiln").absolute()
SITE = Path(kiln.__file__).parent.parent.absolute()

# The ball is all that is drawn and has a size, so it alone is framed.
SCENE = """<mujoco>
  <include file="colormap.xml"/>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" material="mirror"/>
    <geom name="hidden" size="9" group="3"/>
    <body name="ball" pos="5 -7 2"><geom size="2" rgba="1 0 0 1"/></body>
  </worldbody>
</mujoco>"""
PAINT = '<mujoco><asset><material name="mirror" reflectance="0.5"/></asset></mujoco>'

ROBOT = """<robot name="arm">
  <link name="base">
    <visual><geometry><box size="1 1 0.2"/></geometry></visual>
    <visual><geometry><mesh filename="package://parts/fin.obj"/></geometry></visual>
  </link>
  <link name="hand">
    <visual><origin xyz="0 0 0.5"/><geometry><sphere radius="0.3"/></geometry></visual>
  </link>
  <joint name="wrist" type="continuous"><parent link="base"/><child link="hand"/></joint>
</robot>"""


@pytest.fixture(scope="module")
def daemon():
    with kiln.LocalDaemon() as started:
        yield started


@pytest.fixture(autouse=True)
def workplace(daemon, tmp_path, monkeypatch):
    monkeypatch.setenv("KILN_ADDRESS", daemon.address)
    monkeypatch.setenv("PYTHONPATH", str(SITE))
    monkeypatch.chdir(tmp_path)
    Path("Modèle 1").mkdir()
    Path("Modèle 1/Scene.XML").write_text(SCENE)
    Path("Modèle 1/colormap.xml").write_text(PAINT)
    Path("ball.xml").write_text('<mujoco><worldbody><geom size="1"/></worldbody></mujoco>')


def render(*arguments, status=0):
    command = [KILN, "render", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return result


def test_mjcf_is_framed_and_written_like_any_other_file():
    Path("mujoco.py").write_text("raise SystemExit('imported from the working folder')")
    result = render("Modèle 1/Scene.XML", "--orbit", "--worlds=3", "--size=33x33")
    assert re.search(r"3 worlds of 33x33 on \w+:\d", result.stdout)
    assert re.search("kiln: warning: .*reflections.*'mirror'", result.stderr)
    assert len(list(Path("frames").iterdir())) == 10
    assert Path("frames/label.txt").read_text() == "0\tfloor\n1\thidden\n2\tball\n"

    color, depth, label = (np.load(f"frames/{name}.npy") for name in ["color", "depth", "label"])
    distance = 2 * np.sqrt(3) / np.sin(np.radians(15))
    np.testing.assert_allclose(depth[:, 16, 16], distance - 2, rtol=1e-4)
    assert set(np.unique(label)) == {0, 2}
    assert (color[label == 2].argmax(axis=-1) == 0).all()


def test_the_classic_look_has_sites_and_reflections():
    goal = '<site name="goal" pos="5 -7 5" size=".8"/></worldbody>'
    Path("Modèle 1/Scene.XML").write_text(SCENE.replace("</worldbody>", goal))
    result = render("Modèle 1/Scene.XML", "--look=classic", "--size=33x33")
    assert "does not draw" not in result.stderr
    assert set(np.unique(np.load("frames/label.npy"))) == {0, 2, 4}
    assert Path("frames/label.txt").read_text().endswith("\n4\tgoal\n")


@pytest.mark.parametrize("file", ["robot.urdf", "robot.xml"])
def test_urdf_shows_its_links_and_needs_no_python(file, monkeypatch):
    monkeypatch.setenv("KILN_PYTHON", "absent")
    Path(file).write_text(ROBOT)
    Path("Modèle 1/fin.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 0 1\nf 1 2 3\n")
    assert "fin.obj" in render(file, status=1).stderr
    assert "fin.obj" in render(file, "--allow-losses").stderr
    render("--package-path", "Modèle 1", file, "--size=33x33")
    label = np.load("frames/label.npy")
    assert set(np.unique(label)) == {-1, 0, 1}
    assert (label[0] != label[1]).any()
    assert Path("frames/label.txt").read_text() == "0\tbase\n1\thand\n"


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("ball.usda", '#usda 1.0\ndef Sphere "ball" {\ndouble radius = 200\n}'),
        (
            "ball.xacro",
            '<robot><link name="ball"><visual><geometry><sphere radius="$(arg radius)"/>'
            "</geometry></visual></link></robot>",
        ),
    ],
    ids=["usd", "xacro"],
)
def test_usd_and_xacro_are_drawn_in_metres(file, text):
    Path(file).write_text(text)
    render(file, "--size=33x33", "--xacro-arg", "radius=2")
    distance = 2 * np.sqrt(3) / np.sin(np.radians(15))
    np.testing.assert_allclose(np.load("frames/depth.npy")[:, 16, 16], distance - 2, rtol=1e-4)
    assert Path("frames/label.txt").read_text() == "0\tball\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("gone.xml", "gone.xml.*No such file"),
        ("cut.xml", "cut.xml.*parse error.*Line"),
        ("empty.xml", "empty.xml.*nothing"),
        ("box.obj --look=classic", "--look is for MJCF.*box.obj"),
        ("ball.xml --outputs=heat", "heat"),
        ("ball.xml --adapter=abacus", "abacus"),
    ],
)
def test_a_failure_names_its_cause_and_writes_no_file(arguments, cause):
    Path("cut.xml").write_text(SCENE[:50])
    Path("empty.xml").write_text("<mujoco/>")
    result = render(*arguments.split(), status=1)
    assert re.search(cause, result.stderr.splitlines()[-1])
    assert "Traceback" not in result.stderr
    assert not Path("frames").exists()


def test_what_is_not_installed_is_named(tmp_path, monkeypatch):
    Path("mujoco.py").write_text("raise ModuleNotFoundError(\"No module named 'mujoco'\")")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    said = render("ball.xml", status=1).stderr
    assert re.search("ball.xml needs Python 3.10.*No module named 'mujoco'\n$", said)
    assert "Traceback" not in said

    monkeypatch.setenv("PATH", str(tmp_path))
    assert re.search("needs Python.*python3: No such file", render("ball.xml", status=1).stderr)

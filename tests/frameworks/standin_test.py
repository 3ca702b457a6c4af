"""The stand-in under the real packages, apart from their pictures: imports, windows and text.

An environment's own Python runs this with pytest, with Kiln in reach and `kiln` in PATH.
"""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

# For each package: what imports it, what gives a picture, and what opens a window, with its name.
PACKAGES = {
    "mujoco": (
        "import mujoco, mujoco.viewer",
        """
model = mujoco.MjModel.from_xml_string('<mujoco><worldbody><geom size="1"/></worldbody></mujoco>')
data, renderer = mujoco.MjData(model), mujoco.Renderer(model, 48, 48)
mujoco.mj_forward(model, data)
renderer.update_scene(data)
draw = renderer.render""",
        "mujoco.viewer.launch_passive(model, data)",
        "mujoco.viewer.launch_passive",
    ),
    "gymnasium": (
        "import gymnasium, gymnasium.envs.mujoco",
        """
ant = gymnasium.make("Ant-v4", render_mode="rgb_array", width=48, height=48)
ant.reset()
draw = ant.render""",
        'gymnasium.make("Ant-v4", render_mode="human").reset()',
        'render_mode="human"',
    ),
    "dm_control": (
        "from dm_control import suite; from dm_control.mujoco.engine import TextOverlay",
        """
# Its reset uploads a height field, through `mjlib`.
quadruped = suite.load("quadruped", "escape")
quadruped.reset()
draw = lambda: quadruped.physics.render(48, 48, overlays=[TextOverlay("a", "b")])""",
        "from dm_control import viewer; viewer.launch(quadruped)",
        "dm_control.viewer.gui.RenderWindow",
    ),
    "robosuite": (
        "import robosuite",
        """
lift = robosuite.make("Lift", robots="Panda", camera_heights=48, camera_widths=48)
lift.step(0 * lift.action_spec[0])
draw = lambda: lift.sim.render(48, 48, camera_name="agentview")""",
        "import glfw; glfw.create_window(1, 1, '', None, None)",
        "glfw.create_window",
    ),
}

CHECKS = """
import concurrent.futures, os, re, sys, kiln, numpy
assert not any(folder.endswith("cv2") for folder in sys.path)
picture = draw()
assert picture.shape == (48, 48, 3) and picture.std() > 5
with concurrent.futures.ThreadPoolExecutor() as pool:
    assert numpy.array_equal(pool.submit(draw).result(), picture)
if os.fork() == 0:
    os._exit(not numpy.array_equal(draw(), picture))
assert os.wait()[1] == 0
assert numpy.array_equal(draw(), picture)
print("libraries:", re.findall(r"lib(?:E?GL|OSMesa|OpenGL)\\S*", open("/proc/self/maps").read()))
try:
    {window}
except kiln.Error as error:
    print(error)
"""
INSTALL = "import kiln.mujoco; kiln.mujoco.install()"


@pytest.fixture(params=PACKAGES)
def package(request):
    if importlib.util.find_spec(request.param) is None:
        pytest.skip(f"this environment has no {request.param}")
    return PACKAGES[request.param]


@pytest.fixture
def no_opengl(tmp_path, monkeypatch):
    for name in "OSMesa.so.8", "EGL.so.1", "GL.so.1", "GLX.so.0", "OpenGL.so.0":
        (tmp_path / f"lib{name}").touch()
        (tmp_path / f"lib{name}").with_suffix("").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=os.pathsep)


def run(*command, **variables):
    unset = {"MUJOCO_GL", "PYOPENGL_PLATFORM", "DISPLAY"}
    environment = {name: os.environ[name] for name in os.environ.keys() - unset} | variables
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=300, check=False
    )


def output_of(*lines, prefix=(), **variables):
    result = run(*prefix, sys.executable, "-c", "\n".join(lines), **variables)
    assert result.returncode == 0, result.stderr
    assert "Exception ignored" not in result.stderr
    return result.stdout


@pytest.mark.usefixtures("no_opengl")
@pytest.mark.parametrize("backend", [None, "egl", "osmesa", "glfw", "disable", "nonsense"])
def test_it_renders_with_no_opengl_whatever_is_asked_for(package, backend):
    imports, makes, window, name = package
    asks = f"import os; os.environ.update(MUJOCO_GL={backend!r}, PYOPENGL_PLATFORM={backend!r})"
    lines = asks if backend else "", imports, makes, CHECKS.format(window=window)
    output = output_of(*lines, prefix=("kiln", "run"))
    assert "libraries: []" in output
    assert f"does not do {name}:" in output


@pytest.mark.parametrize("backend", ["osmesa", "disable"])
def test_it_can_be_installed_after_the_imports(package, backend):
    imports, makes, window, name = package
    lines = imports, INSTALL, makes, CHECKS.format(window=window)
    assert f"does not do {name}:" in output_of(*lines, MUJOCO_GL=backend)


REUSE = """
import concurrent.futures, gc, itertools, numpy
from dm_control import mujoco
physics = mujoco.Physics.from_xml_string('''<mujoco>
  <asset>
    <texture name="t" type="2d" builtin="checker" width="8" height="8" rgb2="1 0 0"/>
    <material name="m" texture="t" texrepeat="3 3"/>
  </asset>
  <worldbody>
    <geom type="plane" size="0 0 1" material="m"/><geom size="1"/>
    <camera pos="0 -4 1" euler="80 0 0"/><camera pos="170 130 1" euler="80 0 0"/>
  </worldbody></mujoco>''')
kinds = {}, {"depth": True}, {"segmentation": True}, {"render_flag_overrides": {"fog": True}}

def check(case):
    camera, kind = case
    with_its_own_scene = mujoco.Camera(physics, 24, 32, camera).render(**kind)
    assert numpy.array_equal(physics.render(24, 32, camera, **kind), with_its_own_scene), case

cases = list(itertools.product((1, -1, 0, 1), kinds))
list(map(check, cases))
with concurrent.futures.ThreadPoolExecutor(3) as pool:
    list(pool.map(check, cases))
seen = []
for _ in range(2):
    physics.render(24, 32, scene_callback=lambda _, scene: seen.append(scene))
assert seen.pop() is not seen.pop()

def scenes():
    gc.collect()
    return sum(type(each) is mujoco.wrapper.MjvScene for each in gc.get_objects())

assert 1 <= scenes() <= 3
del physics
assert scenes() == 0
"""


def test_dm_controls_scenes_are_reused_unseen_and_end_with_their_model():
    if importlib.util.find_spec("dm_control") is None:
        pytest.skip("this environment has no dm_control")
    output_of(REUSE, prefix=("kiln", "run"))


def test_the_viewers_own_command_raises():
    result = run("kiln", "run", sys.executable, "-m", "mujoco.viewer")
    assert "does not do mujoco.viewer:" in result.stderr


def test_filament_raises():
    if importlib.util.find_spec("mujoco._render_filament") is None:
        pytest.skip("this environment has no Filament renderer")
    program = "from mujoco import mjrf; mjrf.Context(mjrf.ContextConfig())"
    assert "Filament" in run("kiln", "run", sys.executable, "-c", program).stderr


def test_text_and_rectangles_have_opengls_pixels():
    output = output_of(Path(__file__).with_name("flat.py").read_text(), MUJOCO_GL="osmesa")
    differences = dict(re.findall(r"(.*): (\d+)", output))
    assert len(differences) > 30
    assert {name: levels for name, levels in differences.items() if int(levels) > 1} == {}

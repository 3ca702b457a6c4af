"""Whole programs under `kiln run` and `install()`: their children, and their daemons."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import pytest

import kiln

SITE = Path(kiln.__file__).absolute().parents[1]
# A wheel has its own.
KILND = Path(os.environ.get("KILN_DAEMON", SITE / "kiln/bin/kilnd")).absolute()
KILN = KILND.with_name("kiln")
ROOT = Path(__file__).absolute().parents[2]
PAGE = ROOT / "docs/opengl.md"

# What the programs import. It knows nothing of Kiln but how to ask which daemon drew.
BALL = '''
import mujoco

model = mujoco.MjModel.from_xml_string(
    """<mujoco><worldbody><geom size="1" rgba="1 0 0 1"/></worldbody></mujoco>""")
data = mujoco.MjData(model)
mujoco.mj_forward(model, data)

def check(renderer=None):
    """Gives the process of the worker that drew."""
    renderer = renderer or mujoco.Renderer(model, 32, 32)
    renderer.update_scene(data)
    picture = renderer.render()
    assert picture[16, 16, 0] > 100 > picture[16, 16, 2] and not picture[0, 0].any()
    from kiln.mujoco._standin._client import _connections
    return _connections[0].session.adapter.worker_process
'''


@pytest.fixture(autouse=True)
def no_daemon_and_no_opengl(tmp_path, monkeypatch):
    (tmp_path / "ball.py").write_text(BALL)
    for name in "OSMesa.so.8", "OSMesa.so", "EGL.so.1", "EGL.so", "GL.so.1", "GL.so":
        (tmp_path / f"lib{name}").touch()
    for name in "KILN_ADDRESS", "KILN_JOB", "KILN_BOOT_FOLDER", "MUJOCO_GL":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", f"{SITE}{os.pathsep}{tmp_path}")
    monkeypatch.setenv("KILN_DAEMON", str(KILND))
    monkeypatch.setenv("KILN_ADAPTER", "cpu")
    monkeypatch.chdir(tmp_path)
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        monkeypatch.setenv("XDG_RUNTIME_DIR", short)
        yield


def attempt(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def output_of(*command):
    result = attempt(*command)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.split()


def python(source):
    """The command that runs it."""
    Path("program.py").write_text(source)
    return sys.executable, "program.py"


def await_end(process):
    deadline, stat = time.monotonic() + 60, Path(f"/proc/{process}/stat")
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        while ") Z " not in stat.read_text():
            assert time.monotonic() < deadline
            time.sleep(0.02)


def test_an_added_geom_is_in_the_depth_whatever_the_heap_held(monkeypatch):
    monkeypatch.setenv("MALLOC_PERTURB_", "1")  # New memory then reads as negative numbers.
    program = python("""
import mujoco, numpy as np, ball
renderer = mujoco.Renderer(ball.model, 32, 32, max_geom=2)
renderer.enable_depth_rendering()
renderer.update_scene(ball.data)
before, scene = renderer.render()[16, 16], renderer.scene
size, rgba = np.full(3, 1.5), np.ones(4, np.float32)
sphere = mujoco.mjtGeom.mjGEOM_SPHERE
mujoco.mjv_initGeom(scene.geoms[1], sphere, size, np.zeros(3), np.eye(3).ravel(), rgba)
scene.ngeom += 1
print(before - renderer.render()[16, 16])
""")
    assert float(*output_of(KILN, "run", *program)) == pytest.approx(0.5, abs=0.02)


def test_the_command_gets_its_words_and_gives_its_status():
    words = ["--help", "top", "[a,b]", "--", "", "--address", "a b"]
    result = attempt(KILN, "run", "sh", "-c", 'printf "%s\\n" "$@"; exit 3', "sh", *words)
    assert (result.returncode, result.stdout.splitlines()) == (3, words)
    assert attempt(KILN, "run", "--", "sh", "-c", "kill $$").returncode == -signal.SIGTERM
    absent = attempt(KILN, "run", "no-such-program")
    assert (absent.returncode, "'no-such-program'" in absent.stderr) == (127, True)
    assert attempt(KILN, "run", "./ball.py").returncode == 126
    assert attempt(KILN, "run", "--adapter", "cpu").returncode == 2


def test_a_python_without_mujoco_is_as_it_was():
    Path("sitecustomize.py").write_text("print('own')")
    program = python(
        "import sys\nprint(*sys.path, *sorted(sys.modules), sys.modules['sitecustomize'])"
    )
    plain = output_of(*program)
    assert "own" in plain
    assert output_of(KILN, "run", *program) == plain


def test_a_python_that_cannot_import_kiln_is_named():
    Path("numpy.py").write_text("raise ImportError('no such NumPy')")
    stderr = attempt(KILN, "run", *python("import mujoco")).stderr
    assert re.search(f"RuntimeError: .*{sys.executable}, cannot import Kiln.*no such NumPy", stderr)


def test_a_script_may_replace_pythonpath(tmp_path):
    """The wheel's .pth file then finds the hook, and the hook its own package."""
    site = sysconfig.get_path("purelib")
    output_of(sys.executable, "-m", "venv", "--without-pip", "venv")
    (own_site,) = tmp_path.glob("venv/lib/*/site-packages")
    (own_site / "others.pth").write_text(f"{site}\n{tmp_path}")
    (own_site / "kiln.pth").write_text((ROOT / "client/python/kiln.pth").read_text())
    output_of(
        KILN, "run", "sh", "-c", "PYTHONPATH= venv/bin/python -I -c 'import ball; ball.check()'"
    )


def test_a_scripts_programs_share_a_daemon_whatever_mujoco_gl_says():
    python(
        "import os, re, sys\n"
        "os.environ['MUJOCO_GL'] = os.environ['PYOPENGL_PLATFORM'] = sys.argv[1]\n"
        "import ball\n"
        "os.write(1, b'%d ' % ball.check())\n"
        "assert not re.search('libE?GL|OSMesa|glfw', open('/proc/self/maps').read())"
    )
    # They start at once, and the last once those have ended.
    script = f"""for gl in egl osmesa disable; do {sys.executable} -m program $gl & done; wait
                 echo "$({sys.executable} program.py nonsense 2>&1)" """
    workers = output_of(KILN, "run", "sh", "-c", script)
    assert workers == workers[:1] * 4
    await_end(workers[0])


CHILDREN = """
import multiprocessing, multiprocessing.forkserver, subprocess, sys, warnings
import ball
from mujoco import MjrContext, mjr_render

def with_the_parents_renderer(_):
    return ball.check(renderer)

if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)
    multiprocessing.forkserver.ensure_running()
    import kiln.mujoco
    kiln.mujoco.install()
    assert (MjrContext, mjr_render) == (ball.mujoco.MjrContext, ball.mujoco.mjr_render)
    for method in "fork", "spawn", "forkserver":
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.apply(ball.check))
    print(subprocess.getoutput(sys.executable + " -c 'import ball; print(ball.check())'"))
    renderer = ball.mujoco.Renderer(ball.model, 32, 32)
    print(ball.check(renderer), flush=True)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(*pool.map(with_the_parents_renderer, range(2)))
    print(ball.check(renderer))
"""


def test_all_children_share_a_daemon_after_a_late_install(monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    workers = output_of(*python(CHILDREN))
    assert workers == workers[:1] * 8
    await_end(workers[0])


ORPHAN = """
import os, signal, sys, time
import kiln.mujoco
assert "mujoco" not in sys.modules
kiln.mujoco.install()
import ball
renderer, parent = ball.mujoco.Renderer(ball.model, 32, 32), os.getpid()
print(ball.check(renderer), flush=True)
if os.fork():
    os.kill(parent, signal.SIGKILL)
while os.getppid() == parent:
    time.sleep(0.01)
time.sleep(0.3)
print(ball.check(renderer), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_the_daemon_ends_with_the_last_process_even_if_all_are_killed():
    first, last = attempt(*python(ORPHAN)).stdout.split()
    assert first == last
    await_end(last)


LOSS = """
import os, signal
import ball
def parent_of(process):
    return int(open(f"/proc/{process}/stat").read().rpartition(")")[2].split()[1])
renderer = ball.mujoco.Renderer(ball.model, 32, 32)
for is_supervisor in False, True:
    print(worker := ball.check(renderer))
    daemon = parent_of(worker)
    os.kill(*((parent_of(daemon), signal.SIGKILL) if is_supervisor else (daemon, signal.SIGINT)))
    while ball.check(renderer) == worker:
        pass
print(ball.check(renderer))
"""


def test_a_renderer_outlives_the_jobs_daemon_and_its_supervisor():
    workers = output_of(KILN, "run", *python(LOSS))
    assert len(set(workers)) == 3
    for worker in workers:
        await_end(worker)


def test_a_running_daemon_is_used(kiln_daemon):
    program = python("import ball\nprint(ball.check())")
    (cpu,) = (each for each in kiln.list_adapters(kiln_daemon.address) if not each.is_gpu)
    named = output_of(KILN, "run", "--address", kiln_daemon.address, *program)
    folder = Path(kiln_daemon.address.removeprefix("unix://")).parent
    default = Path(os.environ["XDG_RUNTIME_DIR"], "kiln")
    default.mkdir(mode=0o700)
    for name in "kiln.sock", "kiln.sock.local":
        (default / name).symlink_to(folder / name)
    assert named == output_of(KILN, "run", *program) == [str(cpu.worker_process)]


def test_a_daemon_that_is_named_or_cannot_start_is_not_passed_over():
    program = python("import ball\nball.check()")
    absent = attempt(KILN, "run", "--address", "unix:///tmp/no/such/kiln.sock", *program)
    assert "no kilnd serves 'unix:///tmp/no/such/kiln.sock'" in absent.stderr
    failed = attempt(KILN, "run", "--adapter", "cpu:7", *program)
    assert re.search("cannot start a daemon for this job.*no adapter 'cpu:7'", failed.stderr, re.S)


def test_the_guides_examples_run(monkeypatch):
    (line,) = re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)
    (example,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    assert output_of(*python(example)) == ["(240,", "320,", "3)"]
    Path("evaluate.py").write_text("import ball\nball.check()")
    monkeypatch.setenv("PATH", f"{KILN.parent}:{Path(sys.executable).parent}", prepend=os.pathsep)
    output_of("sh", "-c", line)

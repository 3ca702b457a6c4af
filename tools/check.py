"""The checks that are too slow for every change."""

import argparse
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from tools import package, workspace

_SHARED_DAEMON_TEST = "//tests/integration:shared_daemon_test"
_TETRAHEDRON = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 3 1 4\n"
_BALL = '<mujoco><worldbody><geom size="1"/></worldbody></mujoco>'


def check_sanitizers() -> None:
    """Runs every test under AddressSanitizer and UndefinedBehaviorSanitizer."""
    subprocess.check_call(["bazel", "test", "--config=asan", "//..."])


def check_threads() -> None:
    """Runs the tests of concurrency under ThreadSanitizer."""
    subprocess.check_call(
        ["bazel", "test", "--config=tsan", "--test_arg=[concurrent]", _SHARED_DAEMON_TEST]
    )


def check_large() -> None:
    """Runs the tests that move gigabytes."""
    subprocess.check_call(["bazel", "test", "--test_arg=[large]", _SHARED_DAEMON_TEST])


def check_fuzzers() -> None:
    """Runs each fuzzer for ten minutes. An input that fails is left in the checkout."""
    for name in ("channel", "request"):
        fuzzer = f"//tests/fuzz:{name}_fuzzer"
        # Each input costs a session, so long ones from the start make the most of the time.
        flags = ["-max_total_time=600", "-timeout=60", "-len_control=0", "-max_len=1024"]
        flags.append(f"-artifact_prefix={workspace.ROOT}/")
        subprocess.check_call(["bazel", "run", "--config=fuzz", fuzzer, "--", *flags])


def check_soak() -> None:
    """Puts the CPU adapter through 1,000 faults."""
    subprocess.check_call(["bazel", "run", "//tests/soak:kiln-soak", "--", "--adapter=cpu"])


def check_amd() -> None:
    """Compiles each kernel of the conformance suite for AMD's GPUs too, with the real hipRTC."""
    suite = "//tests/conformance:conformance_test"
    subprocess.check_call(
        ["bazel", "test", "--test_env=KILN_TEST_AMD=1", "--test_timeout=1800", suite]
    )


def check_variants() -> None:
    """Compiles the fullest cameras for NVIDIA, within the daemon's limit on a compile's time."""
    kernels = workspace.ROOT / "kernels" / "render"
    features = re.findall(r"^  (\w+),$", (kernels / "features.slang").read_text(), re.MULTILINE)
    of_other_sensors = {"Lidar", "Points", "Intensity", "Sweep", "RayOrigins", "Orthographic"}
    compile_draw = [
        sys.executable,
        "-m",
        "tools.run",
        "//:kiln",
        "compile",
        str(kernels / "draw.slang"),
    ]
    options = ["--arch=sm_90", "--unchecked", "--fast-math", "--max-registers=64"]
    for others in ({"RadialTangential", "Fisheye"}, {"Fisheye", "Rasterizing"}):
        left_out = of_other_sensors | others
        bits = sum(1 << bit for bit, name in enumerate(features) if name not in left_out)
        subprocess.check_call([*compile_draw, *options, "-D", f"FEATURES={bits:#x}ull"])


def check_mujoco() -> None:
    """Compares kiln.mujoco with MuJoCo Warp, whose kernels take minutes to compile."""
    tests = "tests/mujoco/simulators_test.py"
    subprocess.check_call([sys.executable, "-m", "tools.python", "-m", "pytest", "-rs", tests])


def check_package() -> None:
    """Unpacks the archive somewhere else, and uses it with nothing from the checkout."""
    with tempfile.TemporaryDirectory() as scratch:
        with tarfile.open(package.make_archive(Path(scratch))) as archive:
            archive.extractall(scratch, filter="data")
        programs = Path(scratch, package.NAME, "bin")
        environment = {"PATH": "/usr/bin:/bin", "HOME": scratch, "XDG_RUNTIME_DIR": scratch}

        # The checkout is still there, so a library that the archive lacks might yet load.
        linked = [*programs.iterdir(), *programs.parent.glob("python/kiln/*.so")]
        loaded = subprocess.check_output(["ldd", *linked], env=environment, text=True)
        for line in loaded.splitlines():
            if "not found" in line or str(workspace.ROOT) in line:
                sys.exit(f"check: the archive lacks {line.strip()}")

        Path(scratch, "model.obj").write_text(_TETRAHEDRON)
        render = ["render", "model.obj", "--worlds=4", "--outputs=label", "--out=frames"]
        no_compiler = environment | {"PATH": scratch}
        subprocess.check_call([programs / "kiln", *render], cwd=scratch, env=no_compiler)
        for world in np.load(Path(scratch, "frames", "label.npy")):
            if set(np.unique(world)) != {-1, 0}:
                sys.exit("check: the packaged kiln did not draw the model against its background")

        # The command finds the archive's Python package by itself.
        Path(scratch, "model.xml").write_text(_BALL)
        render = ["render", "model.xml", "--outputs=label", "--out=ball"]
        with_python = environment | {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
        subprocess.check_call([programs / "kiln", *render], cwd=scratch, env=with_python)
        if set(np.unique(np.load(Path(scratch, "ball", "label.npy")))) != {-1, 0}:
            sys.exit("check: the packaged kiln did not draw the MuJoCo model")

        environment["PYTHONPATH"] = str(programs.parent / "python")
        guest = shutil.copy(workspace.ROOT / "tools" / "check_python_package.py", scratch)
        for order in ("before", "globally-before", "after"):
            subprocess.check_call([sys.executable, guest, order], cwd=scratch, env=environment)


def main() -> None:
    checks = {
        "package": check_package,
        "amd": check_amd,
        "variants": check_variants,
        "mujoco": check_mujoco,
        "sanitizers": check_sanitizers,
        "large": check_large,
        "threads": check_threads,
        "fuzzers": check_fuzzers,
        "soak": check_soak,
    }
    parser = argparse.ArgumentParser(prog="./dev check", description=__doc__)
    parser.add_argument("only", nargs="?", choices=checks, help="run just this one")
    only = parser.parse_args().only
    for name in [only] if only else checks:
        try:
            checks[name]()
        except subprocess.CalledProcessError as error:
            sys.exit(f"check: {name} failed: {error}")
        print(f"check: {name} passed")


if __name__ == "__main__":
    main()

"""The checks that are too slow for every change."""

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from tools import check_frameworks, check_integration, check_opencl, run, workspace
from tools.trials import archive_trial, source_trial, versions_trial, wheel_trial

_SHARED_DAEMON_TEST = "//tests/integration:shared_daemon_test"


def check_sanitizers() -> None:
    """Runs every test under AddressSanitizer and UndefinedBehaviorSanitizer."""
    subprocess.check_call(["bazel", "test", "--config=asan", "//..."])


def check_threads() -> None:
    """Runs the tests of concurrency under ThreadSanitizer."""
    subprocess.check_call(
        ["bazel", "test", "--config=tsan", "--test_arg=[concurrent]", _SHARED_DAEMON_TEST]
    )


def check_large() -> None:
    """Runs the tests that move gigabytes, or compile hundreds of kernels."""
    subprocess.check_call(["bazel", "test", "--test_arg=[large]", _SHARED_DAEMON_TEST])


def _fuzz(names: Sequence[str], *flags: str) -> None:
    """Runs fuzzers side by side for ten minutes. A failing input is left in the checkout."""
    flags += ("-max_total_time=600", "-timeout=60", f"-artifact_prefix={workspace.ROOT}/")
    with tempfile.TemporaryDirectory() as scratch:
        # These scripts give each its environment and files, as `bazel run` would, without Bazel.
        scripts = [Path(scratch, name) for name in names]
        for script in scripts:
            fuzzer = f"//tests/fuzz:{script.name}"
            subprocess.check_call(
                ["bazel", "run", "--config=fuzz", f"--script_path={script}", fuzzer]
            )
        fuzzers = [subprocess.Popen([script, *flags]) for script in scripts]
        if failed := [process for process in fuzzers if process.wait()]:
            raise subprocess.CalledProcessError(failed[0].returncode, failed[0].args)


def check_fuzzers() -> None:
    """Fuzzes the channel and the checks of requests."""
    # Each input costs a session, so long ones from the start make the most of the time.
    _fuzz(["channel_fuzzer", "request_fuzzer"], "-len_control=0", "-max_len=1024")


def check_readers() -> None:
    """Fuzzes the readers of models and images."""
    _fuzz(["model_fuzzer"], "-seed=1", "-max_len=8192")


def check_soak() -> None:
    """Puts the CPU adapter through 1,000 faults."""
    soak = "//tests/soak:kiln-soak"
    workspace.build(soak, "//:kilnd", run.SITE)
    run.add_to_path(run.built(run.SITE))
    painter = [sys.executable, str(workspace.ROOT / "tests" / "soak" / "painter.py")]
    environment = os.environ | {"KILN_DAEMON": str(run.built("//:kilnd"))}
    subprocess.check_call(
        [run.built(soak), "--adapter=cpu", "--painter", *painter], env=environment
    )


def check_loops() -> None:
    """Puts 16 render loops, which handle no error, through 10,000 faults on the CPU adapter."""
    soak = "//tests/soak:kiln-soak"
    workspace.build(soak, "//:kilnd")
    environment = os.environ | {"KILN_DAEMON": str(run.built("//:kilnd"))}
    flags = ["--loops", "--adapter=cpu", "--faults=10000", "--memory=16MiB"]
    subprocess.check_call([run.built(soak), *flags], env=environment)


def check_amd() -> None:
    """Compiles each kernel of the conformance suite for AMD's GPUs too, with the real hipRTC."""
    suite = "//tests/conformance:conformance_test"
    subprocess.check_call(
        ["bazel", "test", "--test_env=KILN_TEST_AMD=1", "--test_timeout=1800", suite]
    )


def _features() -> list[str]:
    """The renderer's, in the order of their bits."""
    target = "//server/render:enums.json"
    workspace.build(target)
    enums = json.loads(run.built(target).read_text())
    cases = enums["Shape"]["cases"] + enums["Feature"]["cases"]
    return [case.removeprefix("k") for case in cases if case != "kCount"]


def check_variants() -> None:
    """Compiles the fullest cameras for NVIDIA, within the daemon's limit on a compile's time."""
    kernels = workspace.ROOT / "kernels" / "render"
    features = _features()
    of_lidars = {"Lidar", "Points", "Intensity", "Sweep", "RayOrigins", "RayQueries"}
    of_other_sensors = of_lidars | {"Orthographic"}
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
        words = (f"{(bits >> first) % 2**64:#x}ull" for first in range(0, len(features), 64))
        subprocess.check_call([*compile_draw, *options, "-D", f"FEATURES={','.join(words)}"])


def check_mujoco() -> None:
    """Compares kiln.mujoco with MuJoCo Warp, whose kernels take minutes to compile."""
    tests = "tests/mujoco/simulators_test.py"
    subprocess.check_call([sys.executable, "-m", "tools.python", "-m", "pytest", "-rs", tests])


_CHECKS: dict[str, Callable[[], None]] = {
    "archive": archive_trial.check_archive,
    "wheel": wheel_trial.check_wheel,
    "versions": versions_trial.check_versions,
    "source": source_trial.check_source,
    **{name: functools.partial(check_integration.check, name) for name in check_integration.NAMES},
    "amd": check_amd,
    "opencl": check_opencl.check_pocl,
    "ocloc": check_opencl.check_ocloc,
    "variants": check_variants,
    "mujoco": check_mujoco,
    "frameworks": check_frameworks.check_frameworks,
    "sanitizers": check_sanitizers,
    "large": check_large,
    "threads": check_threads,
    "fuzzers": check_fuzzers,
    "readers": check_readers,
    "soak": check_soak,
    "loops": check_loops,
}
# These run only by name. The first installs proprietary software; the rest repeat others' parts.
_OTHER_CHECKS = {
    "intel": check_opencl.check_intel,
    "quick-wheel": wheel_trial.check_quick_wheel,
    "quick-frameworks": check_frameworks.check_quick_frameworks,
}


def main() -> None:
    checks = _CHECKS | _OTHER_CHECKS
    parser = argparse.ArgumentParser(prog="./dev check", description=__doc__)
    parser.add_argument("names", nargs="*", choices=list(checks), help="run just these")
    for name in parser.parse_args().names or _CHECKS:
        try:
            checks[name]()
        except subprocess.CalledProcessError as error:
            sys.exit(f"check: {name} failed: {error}")
        print(f"check: {name} passed", flush=True)


if __name__ == "__main__":
    main()

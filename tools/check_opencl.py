"""The OpenCL back end on real drivers, and through Intel's compiler for its GPUs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tools import debian

_SUITES = ("//tests/conformance:conformance_test", "//tests/conformance:intrinsics_test")
_INTEL_DRIVER = "intel-opencl-rt==2026.2.0"
# Its sub-groups are right, but a group's waves take turns.
_SUB_GROUP_FILES = ("waves", "kernels", "language_hazards")


def _test(*arguments: str, **environment: str) -> None:
    environment |= {"KILN_TEST_BACKEND": "opencl", "KILN_TEST_UNCHECKED_RENDERER": "1"}
    variables = (f"--test_env={name}={value}" for name, value in environment.items())
    subprocess.check_call(["bazel", "test", "--test_timeout=3600", *variables, *arguments])


def check_pocl() -> None:
    """Runs the conformance suite on PoCL, and compares its depths with the CPU adapter's."""
    _test(*_SUITES)
    # What the packages ship renders with no compiler.
    cameras = ("--test_arg=--filenames-as-tags", "--test_arg=[#cameras_test]")
    _test(
        "--//server/precompile:spirv=spirv64-cpu", _SUITES[0], *cameras, KILN_CLANG="/nonexistent"
    )
    subprocess.check_call([sys.executable, "-m", "tools.bench", "renderer", "opencl", "--no-peer"])


def check_intel() -> None:
    """Runs the suite on Intel's proprietary CPU driver, and a part again with the GPUs' code."""
    pixi = [os.environ["PIXI_EXE"], "exec", "--quiet", "--channel=conda-forge"]
    where = [*pixi, f"--spec={_INTEL_DRIVER}", "--", "printenv", "CONDA_PREFIX"]
    vendors = str(Path(subprocess.check_output(where, text=True).strip(), "etc/OpenCL/vendors"))
    _test(*_SUITES, OCL_ICD_VENDORS=vendors)
    tags = ",".join(f"[#{name}_test]" for name in _SUB_GROUP_FILES)
    chosen = ("--test_arg=--filenames-as-tags", f"--test_arg={tags}")
    _test(_SUITES[0], *chosen, OCL_ICD_VENDORS=vendors, KILN_OPENCL_SUB_GROUPS="1")


def check_ocloc() -> None:
    """Compiles the daemon's own kernels for Intel's dg2 and pvc."""
    if not shutil.which("ocloc"):
        debian.install("intel-opencl-icd", need="Intel's ocloc")
    _test("//server/compile/child:spirv_test", "--test_arg=[ocloc]")

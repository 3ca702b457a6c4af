"""Which NVRTC a daemon takes, among stand-ins that compile nothing and so show their versions."""

import os
import subprocess
from pathlib import Path

import pytest

import kiln

DRIVER = """
#include <cstdlib>
extern "C" int cuDriverGetVersion(int* version) {
  *version = std::atoi(std::getenv("DRIVER_VERSION"));
  return 0;
}"""
NVRTC = """
extern "C" {
int nvrtcVersion(int* major, int* minor) { *major = MAJOR; *minor = 0; return 0; }
int nvrtcGetNumSupportedArchs(int* count) { *count = 2; return 0; }
int nvrtcGetSupportedArchs(int* numbers) { numbers[0] = OLDEST; numbers[1] = 90; return 0; }
int nvrtcCreateProgram() { return 11; }
const char* nvrtcGetErrorString(int) { return "a stand-in"; }
void nvrtcCompileProgram() {}
void nvrtcDestroyProgram() {}
void nvrtcGetCUBIN() {}
void nvrtcGetCUBINSize() {}
void nvrtcGetProgramLog() {}
void nvrtcGetProgramLogSize() {}
}"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A driver in `system`, and NVIDIA's two wheels in `site12` and `site13`."""
    root = tmp_path_factory.mktemp("nvidia")
    for library, source, flags in (
        ("system/libcuda.so.1", DRIVER, []),
        ("site12/nvidia/cuda_nvrtc/lib/libnvrtc.so.12", NVRTC, ["-DMAJOR=12", "-DOLDEST=70"]),
        ("site13/nvidia/cu13/lib/libnvrtc.so.13", NVRTC, ["-DMAJOR=13", "-DOLDEST=75"]),
    ):
        (root / library).parent.mkdir(parents=True)
        command = [os.environ.get("CXX", "c++"), "-shared", "-fPIC", "-xc++", "-", *flags]
        subprocess.run([*command, "-o", root / library], input=source, text=True, check=True)
    return root


@pytest.mark.parametrize(
    ("machine", "expected"),
    [
        ((13000, "sm_90", ["site12", "site13"], ""), 13),
        ((12040, "sm_90", ["site12", "site13"], ""), 12),
        ((13000, "sm_70", ["site12", "site13"], ""), 12),
        ((12040, "sm_90", ["site13"], "site12/nvidia/cuda_nvrtc/lib"), 12),
    ],
)
def test_nvrtc_suits_the_driver_and_the_gpu(installed, monkeypatch, tmp_path, machine, expected):
    driver, architecture, sites, library_path = machine
    monkeypatch.setenv("DRIVER_VERSION", str(driver))
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{installed / 'system'}:{installed / library_path}")
    monkeypatch.setenv("KILN_NVRTC_CANDIDATES", "")  # So that it is put back afterwards.
    monkeypatch.delenv("KILN_NVRTC_LIBRARY", raising=False)
    monkeypatch.setattr("sys.path", [str(installed / site) for site in sites])
    source = tmp_path / "idle.slang"
    source.write_text('[shader("compute")] [numthreads(1, 1, 1)] void idle() {}')
    with kiln.LocalDaemon(["--backends=cpu"]) as daemon:
        command = [Path("kiln").absolute(), "compile", source, "--arch", architecture]
        result = subprocess.run(
            [*command, "--address", daemon.address], capture_output=True, text=True, check=False
        )
    assert f"NVRTC {expected}.0 failed with a stand-in" in result.stderr

"""What `kiln doctor` finds out about a GPU, for which the stand-in for HIP serves, and OpenCL."""

import json
from pathlib import Path

import pytest

import kiln

# Spares a test the compiling of the renderer, which the doctor then reports as a problem.
NO_COMPILER = {"KILN_HIPRTC_LIBRARY": "/nonexistent"}


@pytest.fixture
def examine(monkeypatch, start):
    """Starts a daemon, and gives what returns the doctor's findings by their subjects."""
    doubles = Path("tests/doubles").absolute()
    monkeypatch.setenv("KILN_HIP_LIBRARY", str(doubles / "libfake_hip.so"))
    for variable in ("KILN_HIPRTC_LIBRARY", "KILN_COMGR_LIBRARY"):
        monkeypatch.setenv(variable, str(doubles / "hiprtc/libfake_hiprtc.so"))

    def start_one(*flags, **environment):
        daemon = start("--backends=hip", "--adapters=hip", *flags, **environment)

        def findings():
            report = json.loads(daemon.run("doctor", "--json", status=1).stdout)
            return {each["subject"]: each for each in report["findings"]}

        return daemon, findings

    return start_one


def test_memory_that_comes_back_is_ok(examine):
    _, findings = examine(**NO_COMPILER)
    found = findings()
    assert (found["hip:0 views"]["state"], found["hip:0 memory"]["state"]) == ("ok", "ok")


def test_a_driver_that_keeps_freed_memory_is_found_out(examine):
    _, findings = examine(KILN_FAKE_HIP_FAIL="hipMemRelease:999", **NO_COMPILER)
    memory = findings()["hip:0 memory"]
    assert memory["state"] == "problem"
    assert "32 MiB did not come back" in memory["detail"]


def test_a_client_whose_own_rocm_leaks_is_told(examine, monkeypatch):
    _, findings = examine(**NO_COMPILER)
    monkeypatch.setenv("KILN_FAKE_HIP_VERSION", "70051831")
    found = findings()
    assert "ROCm 7.0 never frees" in found["hip:0 views"]["detail"]
    assert found["hip:0 memory"]["state"] == "ok"


def test_opencl_without_clang_says_what_to_install(start):
    daemon = start("--backends=opencl", "--adapters=opencl", KILN_CLANG="/nonexistent")
    report = json.loads(daemon.run("doctor", "--json", status=1).stdout)
    found = {each["subject"]: each for each in report["findings"]}
    assert found["opencl:0"]["state"] == "ok"
    assert "llvm-spirv-19" in found["opencl:0 kernels"]["advice"]


def test_full_memory_is_not_blamed_on_the_compiler(examine):
    daemon, findings = examine("--memory-limit=16MiB")
    with kiln.connect(daemon.address) as hog:
        held = hog.buffer(shape=(16 << 20,), dtype="u1")
        found = findings()
        del held
    for job in ("renderer", "kernels"):
        finding = found[f"hip:0 {job}"]
        assert "--memory-limit" in finding["detail"]
        assert "kiln top" in finding["advice"]
        assert "compiler" not in finding["detail"] + finding["advice"]

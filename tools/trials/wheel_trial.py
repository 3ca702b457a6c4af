"""The wheel: its commands, its extras, and its package beside others."""

from pathlib import Path

from tools import pythons
from tools.package import wheel
from tools.trials import programs, python_package
from tools.trials.place import Place, empty_place

_GRPC = "grpcio==1.86.1"


def _make_wheel(place: Place) -> Path:
    return wheel.make(place.folder, [pythons.RUNNING], quickly=True)[pythons.RUNNING]


def check_quick_wheel() -> None:
    """The part of `wheel` that downloads nothing, which CI runs."""
    with empty_place() as place:
        packed = _make_wheel(place)
        venv = python_package.make_venv(place, place.python, sees_environment=True)
        python = venv / "bin" / "python"
        python_package.pip_install(place, "--no-index", packed, venv=venv)
        python_package.try_installed(place, venv)
        programs.try_mujoco(place)
        python_package.try_pytest_plugin(place, python)
        python_package.try_beside(place, python, "torch", "mujoco")


def check_wheel() -> None:
    """Installs the wheel and its extras, and uses it beside PyTorch, MuJoCo and grpcio."""
    with empty_place() as place:
        packed = _make_wheel(place)
        # This verifies each file against RECORD, which pip does not.
        place.run(place.python, "-m", "wheel", "unpack", "--dest=unpacked", packed)

        venv = python_package.make_venv(place, place.python, sees_environment=False)
        python = venv / "bin" / "python"
        # As constraints these install nothing themselves, so the wheel's metadata must ask.
        pins = [python_package.NUMPY, python_package.MUJOCO, programs.NVRTC, programs.NVRTC_12]
        place.write("pins.txt", "\n".join(pins))

        def install(requirement: str) -> None:
            python_package.pip_install(place, "--constraint=pins.txt", requirement, venv=venv)

        install(str(packed))
        python_package.try_installed(place, venv)
        # Kiln prefers the later NVRTC, so each is the one in use when it has just been installed.
        for extra, cuda_version in (("cuda12", 12), ("cuda", 13)):
            install(f"{packed}[{extra}]")
            programs.try_nvidia(place, cuda_version)
        install(f"{packed}[mujoco]")
        programs.try_mujoco(place)
        install(_GRPC)
        python_package.try_beside(place, python, "mujoco", "grpc", "system", "system-globally")

        python_package.make_venv(place, place.python, sees_environment=True)
        python_package.try_beside(place, python, "torch")
        python_package.try_pytest_plugin(place, python)

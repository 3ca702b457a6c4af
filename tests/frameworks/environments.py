"""The environments, and the cases that are played in each.

A case is PACKAGE:TASK, where PACKAGE names a function of tasks.py, or else scene:NAME.
"""

import dataclasses
import os
import subprocess
import sys
from pathlib import Path

from tests.frameworks import scenes

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kiln-frameworks"


@dataclasses.dataclass(frozen=True)
class Environment:
    """It has just the packages in pins/NAME.txt and pins/common.txt.

    Those leave out what only windows and input devices need, and Kiln comes from PYTHONPATH.
    """

    name: str
    python_version: str
    cases: tuple[str, ...]

    @property
    def pins(self) -> list[str]:
        files = (Path(__file__).with_name("pins") / f"{name}.txt" for name in ("common", self.name))
        lines = (line for file in files for line in file.read_text().splitlines())
        return [line for line in lines if not line.startswith("#")]

    def install(self) -> Path:
        """Gives its Python. It is made in the cache, unless that has it already."""
        from tools import pythons  # noqa: PLC0415 (a machine with its own Pythons needs no tools)

        folder = CACHE / "environments" / self.name
        python, stamp = folder / "bin" / "python", folder / "installed.txt"
        wanted = "\n".join([self.python_version, *self.pins])
        if not (python.exists() and stamp.exists() and stamp.read_text() == wanted):
            print(f"Installing {folder}", flush=True)
            base = pythons.interpreter(self.python_version)
            subprocess.check_call([base, "-m", "venv", "--clear", "--without-pip", folder])
            pip = [sys.executable, "-m", "pip", f"--python={python}", "install", "--quiet"]
            subprocess.check_call([*pip, "--no-deps", "--no-compile", *self.pins])
            stamp.write_text(wanted)
        return python


def _cases(**tasks: str) -> tuple[str, ...]:
    return tuple(f"{package}:{task}" for package, names in tasks.items() for task in names.split())


_SCENES = _cases(scene=" ".join(scenes.SCENES))
_GYMNASIUM = _cases(gymnasium="Ant-v5 Humanoid-v5 Pusher-v5")
_DM_CONTROL = _cases(
    dm_control="""cheetah-run walker-walk cartpole-swingup ball_in_cup-catch finger-turn_hard
                  quadruped-walk"""
)
_METAWORLD = _cases(metaworld="reach-v3 pick-place-v3 assembly-v3@corner2")
_ROBOTICS = _cases(robotics="FetchPush-v4 HandManipulateBlock-v1 FrankaKitchen-v1")
# robosuite randomizes textures only with MuJoCo 3.1.
_OLD_ROBOSUITE = _cases(robosuite="Lift", randomized="Stack@IIWA")

ENVIRONMENTS = {
    environment.name: environment
    for environment in (
        Environment("oldest", "3.10", _OLD_ROBOSUITE + _GYMNASIUM + _SCENES),
        Environment("libero", "3.11", _cases(robosuite="Lift PickPlace")),
        Environment("metaworld", "3.12", _METAWORLD + _SCENES),
        Environment("robosuite", "3.12", _cases(robosuite="Lift PickPlace Door@Sawyer")),
        Environment("robotics", "3.13", _ROBOTICS + _SCENES),
        Environment("mujoco3", "3.12", _SCENES),
        Environment("newest", "3.14", _DM_CONTROL + _GYMNASIUM + _SCENES),
    )
}

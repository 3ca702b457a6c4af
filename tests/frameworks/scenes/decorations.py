"""What `MjvOption` adds to a scene, and what a program adds itself."""

from collections.abc import Callable, Iterator, Sequence

import mujoco
import numpy as np

from tests.frameworks.scenes.variant import FLOOR, LAMP, Variant, mjcf

_ARM = mjcf(
    f"""{LAMP}{FLOOR}
    <light pos="-.8 .5 .9" dir="1 0 -1" diffuse=".1 .1 .1" castshadow="false"/>
    <camera pos=".8 .5 .7" euler="60 0 100" resolution="64 48"/>
    <body pos="-.5 0 .6">
      <joint name="hinge" axis="0 1 0"/><geom type="capsule" fromto="0 0 0 .4 0 0" size=".04"/>
      <site name="eye" pos=".2 -.1 0" zaxis="0 -.3 -1"/>
      <body pos=".4 0 0"><joint type="slide"/><geom type="box" size=".1 .05 .05"/></body>
    </body>
    <body pos=".4 -.4 .099"><freejoint/>
      <geom type="box" size=".15 .1 .1" density="90" rgba=".8 .3 .2 1"/></body>""",
    visual="""<map force=".1"/>
              <scale jointlength="2.5" jointwidth=".3" actuatorlength="2" actuatorwidth=".4"
                     contactwidth=".6" forcewidth=".2" com=".7" connect=".4" light=".8"/>""",
    rest="""<actuator><motor joint="hinge"/></actuator>
            <sensor><rangefinder site="eye"/></sensor>""",
)


def decorations() -> Iterator[Variant]:
    yield Variant("plain", _ARM, shown={"RANGEFINDER": False})
    for flag in (
        *("RANGEFINDER", "CONTACTPOINT", "CONTACTFORCE", "JOINT", "ACTUATOR", "INERTIA", "COM"),
        *("CAMERA", "LIGHT", "AUTOCONNECT", "TRANSPARENT", "BODYBVH"),
    ):
        yield Variant(flag.lower(), _ARM, shown={"RANGEFINDER": False, flag: True})
    for frame in ("BODY", "WORLD"):
        options = {"frame": getattr(mujoco.mjtFrame, f"mjFRAME_{frame}")}
        yield Variant(f"{frame.lower()} frames", _ARM, options=options)


def _adding(
    kind: str, size: Sequence[float], alpha: float = 1
) -> Callable[[mujoco.MjvScene], None]:
    """Adds three geoms of a kind, each turned another way."""

    def add(scene: mujoco.MjvScene) -> None:
        for place, turn in enumerate([(1, 0.2, 0.1, 0), (1, -0.4, 0.5, 0.3), (0.4, 1, 0, 0.2)]):
            geom, matrix = scene.geoms[scene.ngeom], np.empty(9)
            mujoco.mju_quat2Mat(matrix, np.divide(turn, np.linalg.norm(turn)))
            mujoco.mjv_initGeom(
                geom,
                getattr(mujoco.mjtGeom, f"mjGEOM_{kind}"),
                np.zeros(3),
                np.array([0.7 * (place - 1), 0, 0.45]),
                matrix,
                np.array([1, 0.4 * place, 0.1, alpha], np.float32),
            )
            geom.size = size
            geom.segid, geom.objtype, geom.objid = scene.ngeom, mujoco.mjtObj.mjOBJ_GEOM, 9 + place
            scene.ngeom += 1

    return add


def user_geoms() -> Iterator[Variant]:
    empty = mjcf(LAMP + FLOOR)
    yield Variant("empty", empty)
    for kind, size in {
        "ARROW": (0.05, 0.05, 0.9),
        "ARROW1": (0.05, 0.05, 0.9),
        "ARROW2": (0.05, 0.05, 0.7),
        "LINE": (3, 3, 0.4),
        "LINEBOX": (0.2, 0.15, 0.1),
        "TRIANGLE": (0.5, 0.4, 0),
        "DISC": (0.3, 0, 0),
        "PLANE": (0.25, 0.2, 0.1),
        "SPHERE": (0.3, 0.1, 0.2),
        "CAPSULE": (0.15, 0.07, 0.2),
        "CYLINDER": (0.2, 0.07, 0.2),
    }.items():
        if hasattr(mujoco.mjtGeom, f"mjGEOM_{kind}"):
            yield Variant(kind.lower(), empty, edit=_adding(kind, size))
    yield Variant("capsule of no length", empty, edit=_adding("CAPSULE", (0.2, 0.2, 0)))
    yield Variant("annulus", empty, edit=_adding("DISC", (0.3, 0.15, 0)), since=(4, 1))
    yield Variant("translucent arrow", empty, edit=_adding("ARROW", (0.08, 0.08, 0.9), 0.4))


SCENES = (decorations, user_geoms)

"""Where a picture is taken from, and how its pixels are sampled."""

from collections.abc import Iterator

import mujoco

from tests.frameworks.scenes.variant import FLOOR, LAMP, VERSION, Variant, mjcf, solids

_WORLD = LAMP + FLOOR + solids('rgba=".9 .7 .2 1"')


def _through(name: str, lens: str, since: tuple[int, ...] = ()) -> Variant:
    camera = f'<camera name="lens" pos=".9 -2 1.4" xyaxes="1 .4 0 -.2 .5 1" {lens}/>'
    return Variant(name, mjcf(_WORLD + camera), camera="lens", since=since)


def cameras() -> Iterator[Variant]:
    free = {"lookat": (0.1, 0, 0.3), "distance": 2.5, "azimuth": 130, "elevation": -30}
    tracking = free | {"type": mujoco.mjtCamera.mjCAMERA_TRACKING, "trackbodyid": 1}
    ball = '<body pos=".4 .1 .8"><freejoint/><geom size=".1"/></body>'
    yield Variant("fixed", mjcf(_WORLD))
    yield Variant("free", mjcf(_WORLD), camera=free)
    yield Variant("tracking", mjcf(_WORLD + ball), camera=tracking)
    yield Variant("tall and odd", mjcf(_WORLD), size=(75, 131))
    yield _through("wide", 'fovy="120"')

    def overturn(model: mujoco.MjModel, _: object) -> None:
        model.cam_fovy[0] = 300

    yield Variant("over 180 degrees", mjcf(_WORLD), prepare=overturn)
    sensor = 'resolution="192 144" sensorsize=".004 .003" focal=".004 .003"'
    yield _through("intrinsics", f'{sensor} principal=".0005 -.0003"')
    parallel = 'projection="orthographic"' if VERSION >= (3, 5) else 'orthographic="true"'
    yield _through("orthographic", f'{parallel} fovy="2"', since=(3, 2))
    flat = mjcf(
        _WORLD, visual=f'<global orthographic="true" fovy="{30 if VERSION >= (4, 1) else 2}"/>'
    )
    yield Variant("free orthographic", flat, camera=free | {"orthographic": True}, since=(3, 2))
    yield _through("distorted", 'fovy="60" distortion="-.2 .05 .01 0"', since=(4, 1))
    yield _through("fisheye", 'fovy="90" projection="fisheye"', since=(4, 1))


def scene_fields() -> Iterator[Variant]:
    def transform(scene: mujoco.MjvScene) -> None:
        scene.enabletransform = True
        scene.translate, scene.rotate, scene.scale = (0.2, 0.1, 0), (0.96, 0, 0, 0.28), 0.7

    def frame(scene: mujoco.MjvScene) -> None:
        scene.framewidth, scene.framergb = 5, (1, 0, 0.5)

    def stereo(scene: mujoco.MjvScene) -> None:
        scene.stereo = mujoco.mjtStereo.mjSTEREO_SIDEBYSIDE

    yield Variant("plain", mjcf(_WORLD))
    yield Variant("transformed", mjcf(_WORLD), edit=transform)
    yield Variant("framed", mjcf(_WORLD), edit=frame)
    yield Variant("side by side", mjcf(_WORLD), edit=stereo)
    yield Variant("offset", mjcf(_WORLD), options={"offset": (0.3, 0.2, 0)}, since=(4, 1))


def multisampling() -> Iterator[Variant]:
    fence = "".join(
        f'<geom type="box" size=".02 .02 .6" pos="{i / 7} 0 .4" euler="0 {3 * i} 0"/>'
        for i in range(-7, 8)
    )
    for samples in (0, 2, 4, 8):
        quality = f'<quality offsamples="{samples}"/>'
        yield Variant(f"{samples} samples", mjcf(LAMP + fence, visual=quality))


SCENES = (cameras, scene_fields, multisampling)

"""What shows through, in or behind a surface: blending, mirrors, the sky and fog."""

from collections.abc import Iterator

from tests.frameworks.scenes.variant import FLOOR, LAMP, Variant, mjcf, solids

_SKY = """<texture type="skybox" builtin="gradient" width="64" height="64" rgb1=".3 .5 .9"
                   rgb2=".9 .4 .1" mark="edge" markrgb="1 1 1"/>"""
_SUN = '<light pos="1 -1 3" dir="-.5 .4 -1" directional="true"/>'
_RED = solids('rgba=".9 .3 .2 1"')
_LOW = {"lookat": (0, 0, 0.4), "distance": 3, "azimuth": 70, "elevation": -12}


def blending() -> Iterator[Variant]:
    def panes(*alphas: float) -> str:
        world = "".join(
            f'<geom type="box" size=".5 .02 .4" pos="{0.25 * i - 0.3} {0.15 * i - 0.9} .6"'
            f' rgba="{i % 2} {i // 2 % 2} {1 - i % 2} {alpha}"/>'
            for i, alpha in enumerate(alphas)
        )
        return mjcf(LAMP + FLOOR + _RED + world)

    nested = '<geom size=".5" pos="0 -.4 .5" rgba="0 1 0 .3"/>' + solids('rgba="0 .3 1 .5"')
    yield Variant("plain", panes())
    yield Variant("one pane", panes(0.4))
    yield Variant("faint", panes(0.05))
    yield Variant("nearly opaque", panes(0.99, 0.996))
    yield Variant("four panes", panes(0.3, 0.5, 0.2, 0.7))
    yield Variant("twelve panes", panes(*12 * [0.1]))
    yield Variant("additive", panes(0.3, 0.5, 0.2), flags={"ADDITIVE": True})
    yield Variant("both sides", panes(0.3, 0.5), flags={"CULL_FACE": False})
    yield Variant("intersecting", mjcf(LAMP + FLOOR + nested))


def reflections() -> Iterator[Variant]:
    def over(mirrors: str, rest: str = LAMP + _RED) -> str:
        material = '<material name="mirror" rgba=".2 .25 .3 1" reflectance=".6"/>'
        return mjcf(mirrors + rest, assets=material + _SKY)

    plane = '<geom type="plane" size="1.5 1.5 .1" material="mirror"/>'
    box = '<geom type="box" size="1.1 .9 .1" pos="0 0 -.08" euler="4 0 10" material="mirror"/>'
    wall = '<geom type="plane" size="1 .6 .1" pos="0 .9 .6" euler="90 0 0" material="mirror"/>'
    yield Variant("off", over(plane), flags={"REFLECTION": False})
    yield Variant("plane", over(plane))
    yield Variant("box", over(box))
    yield Variant("two mirrors", over(wall + plane))
    yield Variant("with shadows", over(plane, _SUN + _RED))
    yield Variant("of glass", over(plane, LAMP + solids('rgba=".2 1 .4 .4"')))
    sunk = '<geom size=".4" pos="0 0 .1" rgba="1 1 0 1"/>'
    yield Variant("half sunk", over(plane, LAMP + sunk))


def skies() -> Iterator[Variant]:
    endless = LAMP + _RED + FLOOR.replace("2 2 .1", "0 0 .5")

    def under(name: str, visual: str = "", world: str = endless, **flags: bool) -> Variant:
        return Variant(name, mjcf(world, assets=_SKY, visual=visual), camera=_LOW, flags=flags)

    fog = '<map fogstart=".8" fogend="2.5"/><rgba fog=".7 .7 .5 1"/>'
    yield under("off", SKYBOX=False)
    yield under("skybox", HAZE=False)
    yield under("haze")
    yield under("thick haze", '<map haze=".8"/><rgba haze=".1 .6 .3 1"/>')
    yield under("no floor", world=LAMP + _RED)
    yield under("fog", fog, FOG=True)
    yield under("fog and shadows", fog, _SUN + FLOOR + _RED, FOG=True)


SCENES = (blending, reflections, skies)

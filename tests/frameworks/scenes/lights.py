"""Lights, how materials answer them, and shadows."""

from collections.abc import Iterator

from tests.frameworks.scenes.variant import FLOOR, LAMP, Variant, mjcf, solids

_NO_HEADLIGHT = '<headlight active="0"/>'
_SPOT = 'pos=".5 -.8 2.2" dir="-.2 .3 -1"'
_SUN = 'pos="1 -1 3" dir="-.5 .4 -1" directional="true"'


def _lit(name: str, *lights: str, since: tuple[int, ...] = ()) -> Variant:
    world = "".join(f'<light castshadow="false" {light}/>' for light in lights)
    world += FLOOR + solids('rgba=".9 .6 .4 1"')
    return Variant(name, mjcf(world, visual=_NO_HEADLIGHT), since=since)


def lights() -> Iterator[Variant]:
    yield _lit("none")
    headlight = '<headlight ambient=".2 .1 0" diffuse=".3 .6 .8" specular=".9 .9 .9"/>'
    yield Variant("headlight", mjcf(FLOOR + solids(), visual=headlight))
    yield _lit("directional", _SUN)
    yield _lit("spot", _SPOT)
    yield _lit("narrow spot", f'{_SPOT} cutoff="20" exponent="0" ambient=".2 .2 .2"')
    yield _lit("attenuated", f'{_SPOT} cutoff="80" exponent="1" attenuation=".2 .1 .2"')
    yield _lit("clamped", f'{_SUN} diffuse="1 1 1"', f'{_SPOT} diffuse="1 1 1" ambient=".5 .5 .5"')
    yield _lit("eight", *(f'pos="{i / 3 - 1} 0 2" diffuse=".{i} .1 .{8 - i}"' for i in range(8)))
    yield _lit("point", f'{_SPOT} type="point"', _SUN, since=(3, 11))
    coarse = FLOOR.replace("2 2 .1", "2 2 1") + '<geom type="box" size=".7 .5 .1"/>'
    spot = f'<light castshadow="false" {_SPOT} cutoff="30"/>'
    yield Variant("few vertices", mjcf(spot + coarse, visual='<quality numquads="2"/>'))


def materials() -> Iterator[Variant]:
    def of(name: str, material: str, lamps: str = LAMP) -> Variant:
        assets = f"""
            <texture name="red" builtin="flat" width="4" height="4"
                     rgb1=".6 .2 .2" rgb2=".6 .2 .2"/>
            <material name="it" {material}/>"""
        return Variant(name, mjcf(lamps + FLOOR + solids('material="it"'), assets=assets))

    blue = 'rgba=".2 .3 .7 1"'
    yield of("matt", f'{blue} specular="0"')
    yield of("shiny", f'{blue} specular="1" shininess="1"')
    yield of("no shininess", f'{blue} specular="1" shininess="0"')
    yield of("colour over 1", 'rgba="255 .3 0 1"')
    yield of("glowing", f'{blue} emission=".8"')
    yield of("highlight on a texture", 'texture="red" specular="1" shininess=".1"')
    yield of("clamped on a texture", 'texture="red"', 3 * LAMP)


def shadows() -> Iterator[Variant]:
    def under(*lights: str, look: str = "", visual: str = "") -> str:
        world = "".join(f"<light {light}/>" for light in lights) + FLOOR + solids(look)
        return mjcf(world, visual=visual)

    yield Variant("off", under(_SUN), flags={"SHADOW": False})
    yield Variant("directional", under(_SUN))
    yield Variant("spot", under(_SPOT))
    yield Variant("two", under(f'{_SUN} ambient=".2 .2 .2"', f'{_SPOT} diffuse=".6 .2 .2"'))
    yield Variant("clipped", under(_SUN, visual='<map shadowclip=".3"/>'))
    yield Variant("narrow cone", under(_SPOT, visual='<map shadowscale=".25"/>'))
    yield Variant("low light", under(_SUN.replace("1 -1 3", "0 0 .3")))
    yield Variant("small map", under(_SUN, visual='<quality shadowsize="512"/>'))
    yield Variant("no map", under(_SPOT, visual='<quality shadowsize="0"/>'))
    yield Variant("of glass", under(_SUN, look='rgba=".2 .9 .9 .3"'))
    yield Variant("of sites", mjcf(f"<light {_SUN}/>" + FLOOR + solids(element="site")))
    yield Variant("cast by none", under(_SPOT, look='castshadow="false"'), since=(4, 0))


SCENES = (lights, materials, shadows)

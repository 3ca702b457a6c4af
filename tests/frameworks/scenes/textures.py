"""How each kind of texture lies on each shape."""

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from PIL import Image

from tests.frameworks.scenes.variant import FLOOR, LAMP, Variant, mjcf, solids

_PLAIN = Variant("plain", mjcf(LAMP + FLOOR + solids()))
_WORLD = LAMP + '<geom type="plane" size="1.6 1.2 .1" material="it"/>' + solids('material="it"')
_SIDE = 32


def _paint(model: mujoco.MjModel, _: object = None) -> None:
    """Gives the texture ramps and blocks, which show any flip, turn or shift of a face."""
    texels = model.tex_data if hasattr(model, "tex_data") else model.tex_rgb
    rows, columns = np.mgrid[: model.tex_height[0], :_SIDE]
    blocks = (rows // 8 + columns // 8) % 2 * 100 + rows // _SIDE * 30
    texels[:] = np.stack([columns * 8, rows % _SIDE * 8, blocks], axis=-1).ravel()


def _painted(
    name: str, texture: str, material: str = "", world: str = _WORLD, more: str = "", **rest: object
) -> Variant:
    assets = f"""
        <texture name="it" builtin="checker" width="{_SIDE}" height="{_SIDE}" {texture}/>
        <material name="it" texture="it" {material}/>{more}"""
    fields: dict[str, Any] = {"prepare": _paint, **rest}
    return Variant(name, mjcf(world, assets=assets), **fields)


def _resize_floor(scene: mujoco.MjvScene) -> None:
    """OpenGL keeps the extent that it had when the context was made."""
    scene.geoms[0].size[:2] = (1, 0.5)


def flat_textures() -> Iterator[Variant]:
    flat = 'type="2d"'
    endless = LAMP + '<geom type="plane" size="0 0 .1" material="it"/>'
    low = {"distance": 3, "azimuth": 70, "elevation": -15}
    yield _PLAIN
    yield _painted("once", flat)
    yield _painted("repeated", flat, 'texrepeat="3 2"')
    yield _painted("uniform", flat, 'texrepeat="3 2" texuniform="true"')
    for uniform in ("true", "false"):
        material = f'texrepeat="3 2" texuniform="{uniform}"'
        yield _painted(f"floor resized, uniform {uniform}", flat, material, edit=_resize_floor)
    yield _painted("tinted", flat, 'rgba="1 .5 .5 1"')
    yield _painted("endless floor", flat, 'texrepeat="1.5 1" texuniform="true"', endless)
    yield _painted("to the horizon", flat, world=endless, camera=low)
    yield _painted("minified", flat, 'texrepeat="24 24"')
    yield _painted("switched off", flat, shown={"TEXTURE": False})
    yield _painted("sRGB", f'{flat} colorspace="sRGB"', since=(3, 3, 3))

    mapped = """<mesh name="mapped" vertex="-.7 -.5 0  .7 -.5 0  0 .7 0  0 0 .9"
                      texcoord="0 0  1 0  .2 1.5  .6 .7" face="0 2 1  0 1 3  1 2 3  2 0 3"/>"""
    tent = LAMP + FLOOR + '<geom type="mesh" mesh="mapped" material="it" pos="0 0 .05"/>'
    # MuJoCo 3.1 crashes on this mesh.
    yield _painted("coordinates", flat, "", tent, mapped, since=(3, 3))
    yield _painted("coordinates repeated", flat, 'texrepeat="3 2"', tent, mapped, since=(3, 3))


def cube_textures() -> Iterator[Variant]:
    cube = 'type="cube"'
    yield _PLAIN
    yield _painted("once", cube)
    yield _painted("uniform", cube, 'texuniform="true"')
    yield _painted("repeated", cube, 'texrepeat="3 2"')
    yield _painted("sRGB", f'{cube} colorspace="sRGB"', since=(3, 3, 3))
    for name, azimuth, elevation in (("sky above", 30, 40), ("sky below", 200, -40)):
        camera = {"distance": 3, "azimuth": azimuth, "elevation": elevation}
        yield _painted(name, 'type="skybox"', world=LAMP + solids(), camera=camera)


def _fading_png() -> bytes:
    rows, columns = np.mgrid[:_SIDE, :_SIDE]
    texels = np.stack([rows * 8, rows * 0 + 200, columns * 8, 255 - columns // 8 * 85], axis=-1)
    png = io.BytesIO()
    Image.fromarray(texels.astype(np.uint8)).save(png, "PNG")
    return png.getvalue()


def alpha_textures() -> Iterator[Variant]:
    def clear(name: str, material: str, lamp: str = LAMP) -> Variant:
        assets = f"""<texture name="it" type="2d" nchannel="4" file="fading.png"/>
                     <material name="it" texture="it" {material}/>"""
        xml = mjcf(lamp + FLOOR + solids('material="it"'), assets=assets)
        return Variant(name, xml, {"fading.png": _fading_png()}, since=(3, 3))

    yield _PLAIN
    yield clear("on opaque geoms", "")
    yield clear("on translucent geoms", 'rgba="1 1 1 .9"')
    yield clear("with shadows", "", LAMP.replace('castshadow="false"', ""))


def referenced_textures() -> Iterator[Variant]:
    """The model holds the file's path, and not its texels."""
    yield _PLAIN
    with tempfile.NamedTemporaryFile(suffix=".png") as file:
        Path(file.name).write_bytes(_fading_png())
        assets = f"""<texture name="it" type="2d" file="{file.name}" embed="false"/>
                     <material name="it" texture="it"/>"""
        yield Variant("by reference", mjcf(_WORLD, assets=assets), since=(3, 17))


def uploaded_textures() -> Iterator[Variant]:
    def upload(model: mujoco.MjModel, context: mujoco.MjrContext) -> None:
        _paint(model)
        mujoco.mjr_uploadTexture(model, context, 0)

    yield _painted("before", 'type="2d"', prepare=None)
    yield _painted("not uploaded", 'type="2d"', prepare=None, upload=_paint)
    yield _painted("flat", 'type="2d"', prepare=None, upload=upload)
    yield _painted("cube", 'type="cube"', prepare=None, upload=upload)


SCENES = (flat_textures, cube_textures, alpha_textures, referenced_textures, uploaded_textures)

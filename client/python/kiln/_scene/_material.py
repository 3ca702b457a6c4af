"""How surfaces look."""

import os
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kiln import _checks, _native
from kiln._core._resource import Resource, object_name
from kiln._core._session_base import SessionBase
from kiln._core._texture import Texture, TextureView, texture
from kiln._errors import InvalidArgumentError
from kiln._interop import _sources
from kiln.layouts import DEFAULT_MATERIAL

Shading: TypeAlias = Literal["metallic_roughness", "blinn_phong", "unlit"]
AlphaMode: TypeAlias = Literal["auto", "opaque", "mask", "blend"]

_SAME_UVS = ((1, 0, 0), (0, 1, 0))


@dataclass(frozen=True)
class MaterialMap:
    """A material's 2D map that takes its UVs in a way of its own."""

    map: Texture | TextureView | ArrayLike
    uv_set: int = 0
    """1 takes a mesh's `second_uvs`, where it has them."""
    uv_transform: ArrayLike = _SAME_UVS
    """`[2, 3]`, which multiplies the column u, v, 1, before the material's `uv_scale` does."""


Map: TypeAlias = Texture | TextureView | ArrayLike | MaterialMap

_FULL = 255

# The maps whose images are colours. Any other's are linear.
_SRGB_MAPS = ("base_color_map", "emissive_map")


class Material(Resource[_native.Material]):
    """A look that any number of instances and scenes share. See `Session.material`."""


def material(
    self: SessionBase,
    *,
    shading: Shading = "metallic_roughness",
    base_color: ArrayLike = DEFAULT_MATERIAL.base_color,
    emissive: ArrayLike = DEFAULT_MATERIAL.emissive,
    glow: float = DEFAULT_MATERIAL.glow,
    metallic: float = DEFAULT_MATERIAL.metallic,
    roughness: float = DEFAULT_MATERIAL.roughness,
    specular: float = DEFAULT_MATERIAL.specular,
    shininess: float = DEFAULT_MATERIAL.shininess,
    alpha_cutoff: float = DEFAULT_MATERIAL.alpha_cutoff,
    alpha_mode: AlphaMode = "auto",
    ignore_map_alpha: bool = False,
    uv_scale: ArrayLike = DEFAULT_MATERIAL.uv_scale,
    uv_offset: ArrayLike = DEFAULT_MATERIAL.uv_offset,
    normal_scale: float = DEFAULT_MATERIAL.normal_scale,
    occlusion_strength: float = DEFAULT_MATERIAL.occlusion_strength,
    base_color_map: Map | None = None,
    metallic_roughness_map: Map | None = None,
    normal_map: Map | None = None,
    emissive_map: Map | None = None,
    occlusion_map: Map | None = None,
    label: str = "",
) -> Material:
    """Makes a material, for instances' `material=`. Colours are linear.

    A surface's albedo is the product of its instance's colour, its vertices' colours, `base_color`
    and `base_color_map`. Its alpha is the product of the last two's. A map is a 2D texture, a view
    of one for its sampler, or a uint8 image: `[height, width]`, and then perhaps 3 or 4 channels.
    An image becomes a texture with mipmaps. A `MaterialMap` gives any of those UVs of its own.

    Args:
        shading: glTF's "metallic_roughness"; MuJoCo's "blinn_phong"; or the albedo, "unlit".
        base_color: RGB or RGBA.
        emissive: light that it gives off, times `emissive_map`.
        glow: it also gives off its albedo times this.
        metallic: for "metallic_roughness".
        roughness: for "metallic_roughness".
        specular: for "blinn_phong", a highlight's strength.
        shininess: for "blinn_phong", a highlight's exponent.
        alpha_cutoff: no ray hits the surface where its alpha is less.
        alpha_mode: what the cutoff leaves is opaque with "mask". With "blend", its alpha is its
            share of a pixel's colour, and of the light that it stops; other outputs keep it. The
            default, "auto", masks in each world where there is a cutoff, and blends in the others.
            "opaque" takes no cutoff and ignores alpha, which then costs nothing.
        ignore_map_alpha: takes the alpha of `base_color_map` to be 1, which is faster than finding
            that a texture's is.
        uv_scale: maps are sampled at `uv * uv_scale + uv_offset`.
        uv_offset: see `uv_scale`.
        normal_scale: of the normal map's X and Y.
        occlusion_strength: the share of `occlusion_map`'s darkening that shows.
        base_color_map: an image is sRGB. It may be a cube: an array of six square layers, or
            of one for all faces. That is looked up from the instance's centre, and has no alpha.
        metallic_roughness_map: green multiplies `roughness` or `shininess`, and blue `metallic`
            or `specular`.
        normal_map: its Y is up the image.
        emissive_map: an image is sRGB.
        occlusion_map: red is the share of ambient light that reaches the surface.
        label: what errors call it.
    """
    keywords = dict(locals())
    keywords |= {
        name: texture_map(self, name, given, srgb=name in _SRGB_MAPS)
        for name, given in keywords.items()
        if name.endswith("_map")
    }
    keywords["base_color"] = [*_checks.numbers("base_color", base_color, (3, 4)), 1][:4]
    if _is_opaque_image(base_color_map):
        keywords["ignore_map_alpha"] = True
    native = self._native.create_material(keywords)
    return Material(self, native, object_name("material", label))


def texture_map(
    session: SessionBase, name: str, given: Map | None, *, srgb: bool
) -> dict[str, object] | None:
    """The argument called `name`. `srgb` says how an image is encoded."""
    if given is None:
        return None
    if isinstance(given, MaterialMap):
        matrix = _sources.host_array(
            f"{name}'s uv_transform", given.uv_transform, np.float32, (2, 3)
        )
        plain = texture_map(session, name, given.map, srgb=srgb)
        return plain and plain | {"uv_set": given.uv_set, "uv_transform": matrix.ravel().tolist()}
    if isinstance(given, str | os.PathLike):
        raise InvalidArgumentError(
            f"{name} takes a kiln.Texture or a uint8 image, not a path: read {os.fspath(given)!r} "
            "with session.load_image"
        )
    if not isinstance(given, Texture | TextureView):
        given = _mipmapped(session, name, given, srgb=srgb)
    view = given.view() if isinstance(given, Texture) else given
    if view._level != 0:
        raise InvalidArgumentError(
            f"{name} starts at its texture's first level, but {view._name} starts at {view._level}"
        )
    fitting = view._texture._as_map(srgb=srgb)
    return {
        "texture": view if fitting is view._texture else fitting,
        "sampler": view._sampler,
        "uv_set": 0,
        "uv_transform": _SAME_UVS[0] + _SAME_UVS[1],
    }


def _is_opaque_image(given: Map | None) -> bool:
    """For what `texture_map` has taken. A texture may be written later, so it never counts."""
    if isinstance(given, MaterialMap):
        return _is_opaque_image(given.map)
    if given is None or isinstance(given, Texture | TextureView):
        return False
    image = np.atleast_3d(np.asarray(_sources.to_source(given, np.dtype(np.uint8))))
    return bool((image[..., 3:] == _FULL).all())


def _mipmapped(session: SessionBase, name: str, data: ArrayLike, *, srgb: bool) -> Texture:
    image = _sources.to_source(data, np.dtype(np.uint8))
    is_image = len(image.shape) > 1 and image.shape[2:] in [(), (3,), (4,)]
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or not is_image:
        raise InvalidArgumentError(
            f"{name} takes a kiln.Texture, or in host memory a uint8 image [height, width] or "
            f"[height, width, 3 or 4], not {_sources.layout_of(image)}"
        )
    # A texture of one channel would be red, and none has three.
    channels = np.atleast_3d(image)
    texels = np.full((*image.shape[:2], 4), _FULL, np.uint8)
    texels[..., : max(channels.shape[2], 3)] = channels
    return texture(
        session, texels, channel_type="srgb8" if srgb else "unorm8", levels="all", label=name
    )

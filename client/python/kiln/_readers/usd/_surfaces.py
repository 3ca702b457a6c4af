"""The surface shaders that are understood, in the terms of UsdPreviewSurface."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from pxr import UsdShade

from kiln._readers.usd._model import LossError
from kiln._readers.usd._signals import Node, Output, Signal, Texture, Uvs, constant, four, producer

_ZERO, _ONE, _FLAT = constant(0), constant(1), constant((0, 0, 1))
GREY = constant(0.8)
"""The colour of what has none."""
# Glass is drawn as a blend, since nothing refracts. This much of it remains, or it would vanish.
_GLASS_OPACITY = 0.25


@dataclass(frozen=True, eq=False)
class Surface:
    name: str
    color: Signal
    opacity: Signal = _ONE
    metallic: Signal = _ZERO
    roughness: Signal = _ONE
    emissive: Signal = _ZERO
    normal: Signal = _FLAT
    occlusion: Signal = _ONE
    cutoff: float = 0
    is_matt: bool = False

    @cached_property
    def signals(self) -> dict[str, Signal]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, Signal)}

    @cached_property
    def textures(self) -> list[Texture]:
        sources = (signal.source for signal in self.signals.values())
        return [source for source in sources if isinstance(source, Texture)]

    @cached_property
    def uv_sets(self) -> list[str]:
        """The names of their primvars."""
        return list(dict.fromkeys(texture.uvs.primvar for texture in self.textures))


DISPLAY = Surface("", Signal.of("displayColor"), Signal.of("displayOpacity", 1), is_matt=True)
"""For what has no material."""


def _preview(name: str, node: Node) -> Surface:
    normal = node.signal("normal", (0, 0, 1))
    # Many files forget that a map's values must be brought from 0..1 to -1..1.
    if normal.source and normal.scale[:3] == (1, 1, 1) and not any(normal.bias[:3]):
        normal = normal.mapped(2, -1)
    return Surface(
        name,
        node.signal("diffuseColor", 0.18),
        node.signal("opacity", 1),
        _ZERO if node.value("useSpecularWorkflow", 0) else node.signal("metallic", 0),
        node.signal("roughness", 0.5),
        node.signal("emissiveColor", 0),
        normal,
        node.signal("occlusion", 1),
        four(node.value("opacityThreshold", 0))[0],
    )


def _layered(surface: Surface, node: Node, coat: str, transmission: str) -> Surface:
    """With the tint of a coat, and the share of light that passes through."""
    weight = node.signal(coat, 0)
    if weight != _ZERO:
        tint = node.signal("coat_color", 1).mapped(1, -1).times(weight).mapped(1, 1)
        surface = replace(surface, color=surface.color.times(tint))
    weight = node.signal(transmission, 0)
    if weight != _ZERO:
        opacity = surface.opacity.times(weight.mapped(_GLASS_OPACITY - 1, 1))
        color = node.signal("transmission_color", 1) if weight == _ONE else surface.color
        surface = replace(surface, color=color, opacity=opacity)
    return surface


def _standard(name: str, node: Node) -> Surface:
    surface = Surface(
        name,
        node.signal("base_color", 0.8).times(node.signal("base", 1)),
        node.signal("opacity", 1),
        node.signal("metalness", 0),
        node.signal("specular_roughness", 0.2),
        node.signal("emission_color", 1).times(node.signal("emission", 0)),
        node.signal("normal", (0, 0, 1)),
    )
    return _layered(surface, node, "coat", "transmission")


def _open_pbr(name: str, node: Node) -> Surface:
    surface = Surface(
        name,
        node.signal("base_color", 0.8).times(node.signal("base_weight", 1)),
        node.signal("geometry_opacity", 1),
        node.signal("base_metalness", 0),
        node.signal("specular_roughness", 0.3),
        node.signal("emission_color", 1).times(node.signal("emission_luminance", 0)),
        node.signal("geometry_normal", (0, 0, 1)),
    )
    return _layered(surface, node, "coat_weight", "transmission_weight")


def _omni_pbr(name: str, node: Node) -> Surface:
    """Isaac Sim's usual material, whose inputs name their files themselves."""
    if node.value("project_uvw"):
        raise LossError("its textures are projected")
    if node.value("enable_opacity") and node.value("enable_opacity_texture"):
        raise LossError("it has an opacity texture of OmniPBR's")
    uvs = Uvs().placed(
        node.value("texture_scale", 1),
        -node.value("texture_rotate", 0),
        node.value("texture_translate", 0),
    )

    def mapped(port: str, otherwise: Signal) -> Signal:
        texture = node.texture(port, uvs)
        return Signal.of(texture, otherwise.bias) if texture else otherwise

    def mixed(kind: str, default: float, port: str, orm_channel: int) -> Signal:
        plain = node.signal(f"{kind}_constant", default)
        share = node.value(f"{kind}_texture_influence", 0)
        is_packed = node.value("enable_ORM_texture")
        signal = mapped("ORM_texture" if is_packed else port, plain) if share else plain
        signal = signal.channel(orm_channel if is_packed else 0)
        return signal.mapped(share, np.multiply(plain.bias, 1 - share))

    color = mapped("diffuse_texture", node.signal("diffuse_color_constant", 0.2))
    emission = _ZERO
    if node.value("enable_emission"):
        emission = mapped("emissive_color_texture", node.signal("emissive_color", (1, 0.1, 0.1)))
        emission = emission.times(mapped("emissive_mask_texture", _ONE))
    return Surface(
        name,
        color.times(node.signal("diffuse_tint", 1)),
        node.signal("opacity_constant", 1) if node.value("enable_opacity") else _ONE,
        mixed("metallic", 0, "metallic_texture", 2),
        mixed("reflection_roughness", 0.5, "reflectionroughness_texture", 1),
        emission,
        mapped("normalmap_texture", constant((0.5, 0.5, 1))).mapped(2, -1),
    )


# The best understood first.
_READERS: dict[str, Callable[[str, Node], Surface]] = {
    "UsdPreviewSurface": _preview,
    "standard_surface": _standard,
    "open_pbr_surface": _open_pbr,
    "OmniPBR": _omni_pbr,
}


def read_surface(material: UsdShade.Material) -> Surface:
    """Of its surfaces for several renderers, the one that is best understood."""
    sources = [producer(output.GetAttr()) for output in reversed(material.GetSurfaceOutputs())]
    shaders = [Node(source.prim) for source in sources if isinstance(source, Output)]
    nodes = {node.kind: node for node in shaders}
    for kind, read in _READERS.items():
        if kind in nodes:
            return read(material.GetPrim().GetName(), nodes[kind])
    if nodes:
        raise LossError(f"it has the shader {next(iter(nodes.values())).id!r}")
    return DISPLAY

"""The surface shaders that are understood, in the terms of UsdPreviewSurface."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pxr import UsdShade

from kiln._readers.usd._model import LossError
from kiln._readers.usd._signals import Node, Output, Signal, Texture, Uvs, constant, four, producer

_ZERO, _ONE, _FLAT = constant(0), constant(1), constant((0, 0, 1))
GREY = constant(0.8)
"""The colour of what has none."""
LAYER_CHANNELS = {
    "specular": 1,
    "specular_color": 3,
    "anisotropy": 1,
    "clearcoat": 1,
    "clearcoat_roughness": 1,
    "sheen_color": 3,
    "sheen_roughness": 1,
    "subsurface": 1,
    "subsurface_color": 3,
    "transmission": 1,
}
"""The signals of client/import/formats/layers/layers.h, which says what they and `ior` mean."""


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
    ior: float = 1.5
    specular: Signal = _ONE
    specular_color: Signal = _ONE
    anisotropy: Signal = _ZERO
    clearcoat: Signal = _ZERO
    clearcoat_roughness: Signal = _ZERO
    sheen_color: Signal = _ZERO
    sheen_roughness: Signal = _ZERO
    subsurface: Signal = _ZERO
    subsurface_color: Signal = _ONE
    transmission: Signal = _ZERO

    @property
    def has_layers(self) -> bool:
        names = "ior", *LAYER_CHANNELS
        return any(getattr(self, name) != getattr(Surface, name) for name in names)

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
    surface = Surface(
        name,
        node.signal("diffuseColor", 0.18),
        node.signal("opacity", 1),
        node.signal("metallic", 0),
        node.signal("roughness", 0.5),
        node.signal("emissiveColor", 0),
        normal,
        node.signal("occlusion", 1),
        four(node.value("opacityThreshold", 0))[0],
        ior=four(node.value("ior", 1.5))[0],
    )
    if node.value("useSpecularWorkflow", 0):
        reflectance = node.signal("specularColor", 0)
        surface = replace(surface, metallic=_ZERO, ior=0, specular_color=reflectance)
    if (coat := node.signal("clearcoat", 0)) != _ZERO:
        roughness = node.signal("clearcoatRoughness", 0.01)
        surface = replace(surface, clearcoat=coat, clearcoat_roughness=roughness)
    return surface


class _LayerInputs(NamedTuple):
    """What one of MaterialX's surfaces calls its layers, where they differ."""

    weight: str
    """What follows a layer's name in that of its weight."""
    sheen: str
    ior: str
    anisotropy: str
    thin_film: str
    coat_roughness: float
    sheen_roughness: float
    """These two are defaults."""


_STANDARD = _LayerInputs(
    "", "sheen", "specular_IOR", "specular_anisotropy", "thin_film_thickness", 0.1, 0.3
)
_OPEN_PBR = _LayerInputs(
    "_weight", "fuzz", "specular_ior", "specular_roughness_anisotropy", "thin_film_weight", 0, 0.5
)


def _layered(surface: Surface, node: Node, inputs: _LayerInputs) -> Surface:
    """A layer's other inputs are read only if it has a weight."""
    if node.signal(inputs.thin_film, 0) != _ZERO:
        raise LossError(f"it has the input {inputs.thin_film!r}, and a thin film cannot be drawn")
    surface = replace(
        surface,
        ior=four(node.value(inputs.ior, 1.5))[0],
        specular=node.signal(f"specular{inputs.weight}", 1),
        specular_color=node.signal("specular_color", 1),
        anisotropy=node.signal(inputs.anisotropy, 0),
    )
    if (weight := node.signal(f"coat{inputs.weight}", 0)) != _ZERO:
        tint = node.signal("coat_color", 1).mapped(1, -1).times(weight).mapped(1, 1)
        roughness = node.signal("coat_roughness", inputs.coat_roughness)
        color = surface.color.times(tint)
        surface = replace(surface, color=color, clearcoat=weight, clearcoat_roughness=roughness)
    if (weight := node.signal(f"{inputs.sheen}{inputs.weight}", 0)) != _ZERO:
        color = node.signal(f"{inputs.sheen}_color", 1).times(weight)
        roughness = node.signal(f"{inputs.sheen}_roughness", inputs.sheen_roughness)
        surface = replace(surface, sheen_color=color, sheen_roughness=roughness)
    if (weight := node.signal(f"subsurface{inputs.weight}", 0)) != _ZERO:
        color = node.signal("subsurface_color", 0.8)
        surface = replace(surface, subsurface=weight, subsurface_color=color)
    if (weight := node.signal(f"transmission{inputs.weight}", 0)) != _ZERO:
        color = node.signal("transmission_color", 1) if weight == _ONE else surface.color
        surface = replace(surface, color=color, transmission=weight)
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
    return _layered(surface, node, _STANDARD)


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
    return _layered(surface, node, _OPEN_PBR)


# Weights, each with the texture that it acts on and its default.
_OMNI_PBR_LOSSES = (
    ("albedo_desaturation", "diffuse_texture", 0),
    ("ao_to_diffuse", "ao_texture", 0),
    ("detail_bump_factor", "detail_normalmap_texture", 0.3),
)


def _omni_pbr(name: str, node: Node) -> Surface:
    """Isaac Sim's usual material, whose inputs name their files themselves."""
    if node.value("project_uvw"):
        raise LossError("its textures are projected")
    if node.value("enable_opacity") and node.value("enable_opacity_texture"):
        raise LossError("it has an opacity texture of OmniPBR's")
    for weight, port, default in _OMNI_PBR_LOSSES:
        if node.texture(port, Uvs()) and node.value(weight, default):
            raise LossError(f"it has the input {weight!r} of its {port!r}")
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
    if color.source:
        color = color.mapped(node.value("albedo_brightness", 1), node.value("albedo_add", 0))
    normal = mapped("normalmap_texture", constant((0.5, 0.5, 1))).mapped(2, -1)
    emission = _ZERO
    # Its intensity is in units that depend on a camera's exposure.
    if node.value("enable_emission") and node.value("emissive_intensity", 1):
        emission = mapped("emissive_color_texture", node.signal("emissive_color", (1, 0.1, 0.1)))
        emission = emission.times(mapped("emissive_mask_texture", _ONE))
    return Surface(
        name,
        color.times(node.signal("diffuse_tint", 1)),
        node.signal("opacity_constant", 1) if node.value("enable_opacity") else _ONE,
        mixed("metallic", 0, "metallic_texture", 2),
        mixed("reflection_roughness", 0.5, "reflectionroughness_texture", 1),
        emission,
        normal.mapped([node.value("bump_factor", 1)] * 2),
        cutoff=four(node.value("opacity_threshold", 0))[0],
        specular=node.signal("specular_level", 0.5).mapped(2),
    )


# The best understood first.
_READERS: dict[str, Callable[[str, Node], Surface]] = {
    "UsdPreviewSurface": _preview,
    "standard_surface": _standard,
    "open_pbr_surface": _open_pbr,
    "OmniPBR": _omni_pbr,
}


def is_displaced(material: UsdShade.Material) -> bool:
    """Exporters connect a UsdPreviewSurface's displacement even where it is zero."""
    for output in material.GetDisplacementOutputs():
        if isinstance(source := producer(output.GetAttr()), Output):
            try:
                if Node(source.prim).signal("displacement", 0) != _ZERO:
                    return True
            except LossError:
                return True
    return False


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

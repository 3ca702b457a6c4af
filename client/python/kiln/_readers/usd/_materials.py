"""Surfaces as Kiln's materials, whose maps each have several inputs in set channels."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
from pxr import Ar, Sdf

from kiln import _srgb
from kiln._readers.usd import _assets
from kiln._readers.usd._model import Model, Paint
from kiln._readers.usd._signals import Signal, Texture, constant
from kiln._readers.usd._surfaces import GREY, LAYER_CHANNELS, Surface

UDIM = "<UDIM>"
FIRST_TILE = 1001
UV_SETS = "uvs", "second_uvs"
_ALPHA = 3


class _Channel(NamedTuple):
    """A channel of a map: `scale` times one of an image's, plus `bias`."""

    image: int
    component: int
    is_srgb: bool
    scale: float
    bias: float


class Materials:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._paints: dict[tuple[Surface, int], Paint] = {}
        self._images: dict[tuple[str, str], int | None] = {}
        self._packed: dict[tuple[tuple[_Channel | None, ...], bool], int] = {}

    def paint(self, surface: Surface, tile: int = FIRST_TILE) -> Paint:
        """For a surface that reads no primvar."""
        if (surface, tile) not in self._paints:
            self._paints[surface, tile] = self._add(self._of_tile(surface, tile))
        return self._paints[surface, tile]

    def _image(self, texture: Texture) -> int | None:
        layer = Sdf.Layer.Find(texture.layer)
        path = _assets.resolve(Sdf.ComputeAssetPathRelativeToLayer(layer, texture.name))
        key = ("", path) if path else (str(PurePath(layer.realPath).parent), texture.name)
        if key not in self._images:
            if not Ar.IsPackageRelativePath(path):
                self._images[key] = self._model.find_image(*key)
                return self._images[key]
            try:
                self._images[key] = self._model.decode_image(texture.name, _assets.read(path))
            except (zipfile.BadZipFile, KeyError) as error:
                self._model.lose(f"the texture {texture.name!r} cannot be read: {error}")
        return self._images.get(key)

    def _of_tile(self, surface: Surface, tile: int) -> Surface:
        """With that tile's textures, and constants for those that cannot be had."""
        plain = Surface("", GREY).signals
        changes: dict[str, Any] = {}
        for name, signal in surface.signals.items():
            if isinstance(signal.source, Texture):
                texture = replace(signal.source, name=signal.source.name.replace(UDIM, str(tile)))
                if texture.name != signal.source.name:
                    texture = replace(texture, wrap=("repeat", "repeat"))
                if not any(signal.scale):
                    changes[name] = constant(signal.bias)
                elif self._image(texture) is None:
                    changes[name] = constant(signal.fallback or plain[name].bias)
                else:
                    changes[name] = replace(signal, source=texture)
        return replace(surface, **changes)

    def _pack(self, name: str, channels: tuple[_Channel | None, ...], is_srgb: bool) -> int:
        """An image of those channels, which is white where there is none."""
        images = {c.image: self._model.pixels(c.image) for c in set(channels) if c}
        height, width = np.max([pixels.shape[:2] for pixels in images.values()], axis=0)
        packed = np.full((height, width, 4), 255, np.uint8)
        for slot, channel in enumerate(channels):
            if channel is None:
                continue
            values = np.linspace(0, 1, 256)
            values = _srgb.decode(values) if channel.is_srgb else values
            values = np.clip(values * channel.scale + channel.bias, 0, 1)
            values = _srgb.encode(values) if is_srgb and slot != _ALPHA else values
            texels = images[channel.image][..., channel.component]
            for axis, size in enumerate((height, width)):
                if texels.shape[axis] != size:
                    texels = texels.take(np.arange(size) * texels.shape[axis] // size, axis)
            packed[..., slot] = np.rint(255 * values).astype(np.uint8)[texels]
        return self._model.add_image(name, packed)

    def _map(
        self, surface: Surface, slots: Sequence[Signal | None], *, is_srgb: bool, most: float = 1
    ) -> tuple[dict[str, object] | None, list[float]]:
        """A map whose channels hold `slots`, and a factor for each, which may be up to `most`.

        A slot that is None is not read.
        """
        factors = [1.0] * len(slots)
        channels: list[_Channel | None] = [None] * 4
        first: Texture | None = None
        for slot, signal in enumerate(slots):
            if signal is None:
                continue
            texture, scale, bias = signal.source, signal.scale[slot], signal.bias[slot]
            if not isinstance(texture, Texture) or (image := self._image(texture)) is None:
                factors[slot] = bias
                continue
            first = first or texture
            if texture.uvs != first.uvs:
                self._model.lose(
                    f"the material {surface.name!r} places {first.name!r} and {texture.name!r} "
                    "differently, which must share a map"
                )
            if bias == 0 and 0 <= scale <= most:
                factors[slot], scale = scale, 1
            index = signal.channels[slot]
            is_encoded = is_srgb and slot != _ALPHA if texture.is_srgb is None else texture.is_srgb
            is_encoded |= image in self._model.float_images
            channels[slot] = _Channel(image, index, is_encoded and index != _ALPHA, scale, bias)
        if first is None:
            return None, factors

        image = next(channel.image for channel in channels if channel)
        if any(
            channels[slot] != (image, slot, is_srgb and slot != _ALPHA, 1, 0)
            for slot, signal in enumerate(slots)
            if signal and factors[slot]
        ):
            key = tuple(channels), is_srgb
            if key not in self._packed:
                self._packed[key] = self._pack(first.name, *key)
            image = self._packed[key]
        uv_set = surface.uv_sets.index(first.uvs.primvar)
        if uv_set >= len(UV_SETS):
            self._model.lose(f"the material {surface.name!r} takes more than two sets of UVs")
        # Kiln's V runs down the image, where USD's runs up.
        a, b, c, d, e, f = first.uvs.transform
        transform = a, -b, b + c, -d, e, 1 - e - f
        fields = {"uv_set": uv_set % len(UV_SETS), "uv_transform": transform, "wrap": first.wrap}
        return {"image": image, **fields}, factors

    def _add(self, surface: Surface) -> Paint:
        opacity = surface.opacity.channel(0)
        if surface.is_matt and opacity.bias[0] >= 1:
            return Paint(surface.color.bias[:3], None)
        # Without a texture of its own, alpha is not read from the map.
        slots = [*[surface.color] * 3, opacity if opacity.source else None]
        base_color_map, (*color, alpha) = self._map(surface, slots, is_srgb=True)
        slots = [None, surface.roughness.channel(0), surface.metallic.channel(0)]
        metallic_roughness_map, (_, roughness, metallic) = self._map(surface, slots, is_srgb=False)
        emissive_map, emissive = self._map(
            surface, [surface.emissive] * 3, is_srgb=True, most=np.inf
        )
        normal_map, _ = self._map(
            surface, [surface.normal.mapped(0.5, 0.5)] * 3, is_srgb=False, most=0
        )
        occlusion_map, _ = self._map(surface, [surface.occlusion.channel(0)], is_srgb=False, most=0)
        material = {
            "name": surface.name,
            "is_matt": surface.is_matt,
            "alpha": alpha if opacity.source else opacity.bias[0],
            "has_alpha_map": bool(opacity.source),
            "cutoff": surface.cutoff,
            "metallic": metallic,
            "roughness": roughness,
            "emissive": emissive,
            "base_color_map": base_color_map,
            "metallic_roughness_map": metallic_roughness_map,
            "emissive_map": emissive_map,
            "normal_map": normal_map,
            "occlusion_map": occlusion_map,
        }
        layers = self._layers(surface) if surface.has_layers else None
        return self._model.add_material(material, color, layers)

    def _layers(self, surface: Surface) -> dict[str, object]:
        layers: dict[str, object] = {"ior": surface.ior}
        for name, count in LAYER_CHANNELS.items():
            slots = [surface.signals[name]] * count
            image, factor = self._map(surface, slots, is_srgb=count > 1, most=np.inf)
            layers[name] = {"map": image, "factor": factor}
        return layers

"""What a prim looks like: its material, with the values that its own primvars give that."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pxr import Sdf, Usd, UsdShade

from kiln._readers.usd._attributes import Attributes, Primvar
from kiln._readers.usd._materials import FIRST_TILE, Materials
from kiln._readers.usd._model import LossError, Model, Paint
from kiln._readers.usd._signals import Four, Signal, constant
from kiln._readers.usd._surfaces import DISPLAY, GREY, Surface, is_displaced, read_surface

_WHITE = (1.0,) * 4


def shared_path(prim: Usd.Prim) -> Sdf.Path:
    """The same for all instances of a prim."""
    return (prim.GetPrimInPrototype() if prim.IsInstanceProxy() else prim).GetPath()


def binding_of(prim: Usd.Prim) -> tuple[UsdShade.Material, Usd.Relationship]:
    binder = UsdShade.MaterialBindingAPI(prim)
    material, relationship = binder.ComputeBoundMaterial("preview")
    if not material:
        material, relationship = binder.ComputeBoundMaterial("full")
    return material, relationship


class Look(NamedTuple):
    surface: Surface
    """It reads no primvar. If one gave its colour, it is white."""
    color: Four | None
    """That colour, if it is even."""
    colors: Primvar | None
    """Or if it is not."""


class Looks:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._materials = Materials(model)
        self._surfaces: dict[Sdf.Path, Surface] = {}
        self._bound: dict[tuple[Surface, tuple[Four, ...]], Surface] = {}
        self.primvars_read: set[str] = set()
        """The names that the surfaces so far have taken values from."""

    def _surface(self, prim: Usd.Prim) -> Surface:
        material, _ = binding_of(prim)
        if not material:
            return DISPLAY
        path = shared_path(material.GetPrim())
        if path not in self._surfaces:
            if is_displaced(material):
                self._model.lose(f"the displacement of <{material.GetPath()}> cannot be drawn")
            try:
                self._surfaces[path] = read_surface(material)
            except LossError as loss:
                self._model.lose(f"the material <{material.GetPath()}> cannot be read: {loss}")
                self._surfaces[path] = DISPLAY
        return self._surfaces[path]

    def of(self, attributes: Attributes, subset: Usd.Prim | None = None) -> Look:
        surface = self._surface(subset or attributes.prim)
        values: dict[str, Four] = {}
        colors = None
        for name, signal in surface.signals.items():
            if not isinstance(signal.source, str):
                continue
            self.primvars_read.add(signal.source)
            if not (primvar := attributes.primvar(signal.source)):
                values[name] = signal.fallback or (GREY if name == "color" else constant(0)).bias
                continue
            values[name] = _apply(signal, primvar.values[0].tolist())
            if primvar.is_even():
                continue
            if name == "color":
                columns = _apply(signal, list(primvar.values.T))[:3]
                colors = primvar._replace(values=np.column_stack(columns))
            else:
                path = attributes.prim.GetPath()
                self._model.lose(f"<{path}> has a varying {name}, from {signal.source!r}")

        # A colour is the mesh's own, so that prims which differ only in that share a material.
        color = values.get("color")
        if color:
            values["color"] = _WHITE
        key = surface, tuple(values.values())
        if key not in self._bound:
            changes: dict[str, Any] = {name: constant(value) for name, value in values.items()}
            self._bound[key] = replace(surface, **changes)
        return Look(self._bound[key], None if colors else color, colors)

    def paint(self, look: Look, tile: int = FIRST_TILE) -> Paint:
        paint = self._materials.paint(look.surface, tile)
        if not look.color or not paint.color:
            return paint
        return Paint([a * b for a, b in zip(look.color, paint.color, strict=False)], paint.material)


def _apply(signal: Signal, components: list[Any]) -> tuple[Any, ...]:
    """The signal's four channels, from its source's numbers or arrays."""
    return tuple(
        components[min(channel, len(components) - 1)] * scale + bias
        for channel, scale, bias in zip(signal.channels, signal.scale, signal.bias, strict=True)
    )

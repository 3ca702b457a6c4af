"""Geometric prims, as meshes and exact shapes with their materials."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pxr import Sdf, Usd, UsdGeom, UsdShade

from kiln._readers.usd._materials import FIRST_TILE, UDIM, UV_SETS, Materials
from kiln._readers.usd._model import LossError, Model, Paint
from kiln._readers.usd._polygons import Indices, Polygons, tapered
from kiln._readers.usd._primvars import Primvar, Primvars, array_of
from kiln._readers.usd._signals import constant, four
from kiln._readers.usd._surfaces import DISPLAY, Surface, read_surface

# For each `axis`, the turn that takes Z to it. Rows are where X, Y and Z go.
_TURNS = {"X": np.eye(4)[[1, 2, 0, 3]], "Y": np.eye(4)[[2, 0, 1, 3]], "Z": np.eye(4)}
_TILES_IN_A_ROW = 10
_TRIANGLE = 3


def shared_path(prim: Usd.Prim) -> Sdf.Path:
    """The same for all instances of a prim."""
    return (prim.GetPrimInPrototype() if prim.IsInstanceProxy() else prim).GetPath()


def binding_of(prim: Usd.Prim) -> tuple[UsdShade.Material, Usd.Relationship]:
    binder = UsdShade.MaterialBindingAPI(prim)
    material, relationship = binder.ComputeBoundMaterial(UsdShade.Tokens.preview)
    if not material:
        material, relationship = binder.ComputeBoundMaterial(UsdShade.Tokens.full)
    return material, relationship


class Gprims:
    def __init__(self, model: Model, time: Usd.TimeCode) -> None:
        self._model = model
        self._time = time
        self._materials = Materials(model)
        self._surfaces: dict[Sdf.Path, Surface] = {}
        self.primvars_read: set[str] = set()
        """The names that the surfaces so far have taken values from."""

    def _get(self, prim: Usd.Prim, name: str, default: Any = None) -> Any:  # noqa: ANN401
        attribute = prim.GetAttribute(name)
        value = attribute.Get(self._time) if attribute else None
        return default if value is None else value

    def _indices(self, prim: Usd.Prim, name: str) -> Indices:
        return np.asarray(self._get(prim, name, ()), np.int64)

    def _points(self, prim: Usd.Prim) -> NDArray[np.float32]:
        points = array_of(self._get(prim, "points"))
        if points is not None and points.shape[1:] != (3,):
            raise LossError("its points do not have three coordinates")
        return np.zeros((0, 3), np.float32) if points is None else points

    def _surface(self, prim: Usd.Prim) -> Surface:
        material, _ = binding_of(prim)
        if not material:
            return DISPLAY
        path = shared_path(material.GetPrim())
        if path not in self._surfaces:
            try:
                self._surfaces[path] = read_surface(material)
            except LossError as loss:
                self._model.lose(f"the material <{material.GetPath()}> cannot be read: {loss}")
                self._surfaces[path] = DISPLAY
        return self._surfaces[path]

    def _bind(
        self, prim: Usd.Prim, surface: Surface, primvars: Primvars, *, takes_colors: bool
    ) -> tuple[Surface, Primvar | None]:
        """The surface with the prim's own values for primvars, but for colours that vary."""
        changes: dict[str, Any] = {}
        colors = None
        for name, signal in surface.signals().items():
            if not isinstance(signal.source, str):
                continue
            self.primvars_read.add(signal.source)
            if not (primvar := primvars.get(signal.source)):
                changes[name] = constant(signal.fallback or (0.8 if name == "color" else 0))
                continue
            channels = np.minimum(signal.channels, primvar.values.shape[1] - 1)
            values = primvar.values[:, channels] * signal.scale + signal.bias
            changes[name] = constant(four(values[0]))
            if primvar.is_even():
                continue
            if name == "color" and takes_colors:
                changes[name], colors = constant(1), primvar._replace(values=values[:, :3])
            else:
                self._model.lose(f"<{prim.GetPath()}> has a varying {name}, from {signal.source!r}")
        return replace(surface, **changes), colors

    def _paint(self, prim: Usd.Prim, primvars: Primvars) -> Paint:
        surface, _ = self._bind(prim, self._surface(prim), primvars, takes_colors=False)
        return self._materials.paint(surface)

    def _add_faces(
        self, prim: Usd.Prim, polygons: Polygons, faces: Indices, of: Usd.Prim, primvars: Primvars
    ) -> list[int]:
        """Adds those faces of `prim`, with the material of the prim or subset `of`."""
        surface, colors = self._bind(prim, self._surface(of), primvars, takes_colors=True)
        found = {"colors": colors, "normals": primvars.get("normals")}
        if not found["normals"] and (normals := array_of(self._get(prim, "normals"))) is not None:
            found["normals"] = Primvar(UsdGeom.PointBased(prim).GetNormalsInterpolation(), normals)
        found |= zip(UV_SETS, map(primvars.uvs, surface.uv_sets() or ["st"]), strict=False)

        arrays = {}
        for name, primvar in found.items():
            if primvar is None:
                continue
            size = polygons.elements(primvar.interpolation), 2 if name in UV_SETS else 3
            values = primvar.values[: size[0], : size[1]]
            if values.shape == size:
                values = values * (1, -1) + (0, 1) if name in UV_SETS else values
                arrays[name] = primvar._replace(values=values)
            elif name == "normals":
                self._model.warn(f"<{prim.GetPath()}> has too few normals, so they are worked out")
            elif name == "colors" or surface.textures():
                self._model.lose(f"<{prim.GetPath()}> has {len(values)} {name}, not {size[0]}")

        tiles = {FIRST_TILE: faces}
        if "uvs" in arrays and any(UDIM in texture.name for texture in surface.textures()):
            u, v = np.nan_to_num(polygons.centres(arrays["uvs"], faces)).T
            numbers = FIRST_TILE + np.floor(u) + _TILES_IN_A_ROW * np.floor(1 - v)
            numbers = numbers.clip(FIRST_TILE, FIRST_TILE + 999)
            tiles = {int(tile): faces[numbers == tile] for tile in np.unique(numbers)}
        return [
            self._model.add_mesh(
                polygons.counts[of_tile],
                *polygons.select(of_tile, arrays),
                self._materials.paint(surface, tile),
                is_smooth=polygons.is_smooth,
                is_clockwise=prim.IsA(UsdGeom.PointBased)
                and self._get(prim, "orientation") == "leftHanded",
            )
            for tile, of_tile in tiles.items()
        ]

    def _add_polygons(self, prim: Usd.Prim, polygons: Polygons, primvars: Primvars) -> list[int]:
        is_left = polygons.counts >= _TRIANGLE

        def take(indices: Indices) -> Indices:
            faces = np.unique(indices[(indices >= 0) & (indices < len(is_left))])
            faces = faces[is_left[faces]]
            is_left[faces] = False
            return faces

        take(self._indices(prim, "holeIndices"))
        groups = []
        for child in prim.GetFilteredChildren(Usd.TraverseInstanceProxies()):
            # Some exporters bind materials to subsets that they do not put in that family.
            is_bound = any(name.startswith("material:binding") for name in child.GetPropertyNames())
            if child.IsA(UsdGeom.Subset) and self._get(child, "elementType") == "face" and is_bound:
                groups.append((take(self._indices(child, "indices")), child))
        groups.append((np.flatnonzero(is_left), prim))
        return [
            mesh
            for faces, of in groups
            if len(faces)
            for mesh in self._add_faces(prim, polygons, faces, of, primvars)
        ]

    def _mesh(self, prim: Usd.Prim) -> Polygons:
        if prim.IsInstanceProxy() and prim.HasAttribute("primvars:skel:jointIndices"):
            self._model.lose(f"<{prim.GetPath()}> is skinned inside an instance")
        return Polygons(
            self._points(prim),
            self._indices(prim, "faceVertexCounts"),
            self._indices(prim, "faceVertexIndices"),
            is_smooth=self._get(prim, "subdivisionScheme") not in {"none", "bilinear"},
        )

    def _plane(self, prim: Usd.Prim) -> Polygons:
        width, length = self._get(prim, "width"), self._get(prim, "length")
        # Its width lies along X, unless that is its axis.
        sides = (width, length, 0) if self._get(prim, "axis") == "Z" else (length, width, 0)
        square = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) / 2
        return Polygons.of(square * sides, [range(4)])

    def _add_meshes(self, prim: Usd.Prim, primvars: Primvars) -> list[int]:
        kind = prim.GetTypeName()
        if prim.IsA(UsdGeom.Mesh):
            return self._add_polygons(prim, self._mesh(prim), primvars)
        if kind == "TetMesh":
            faces = UsdGeom.TetMesh.ComputeSurfaceFaces(UsdGeom.TetMesh(prim), self._time)
            polygons = Polygons.of(self._points(prim), np.reshape(faces, (-1, 3)))
            return self._add_polygons(prim, polygons, primvars)
        if kind == "Plane":
            return self._add_polygons(prim, self._plane(prim), primvars)
        shape = kind.removesuffix("_1").lower()
        if shape not in {"cube", "sphere", "capsule", "cylinder", "cone"}:
            raise LossError(f"it is of the type {kind}")
        radius = self._get(prim, "size") / 2 if shape == "cube" else self._get(prim, "radius")
        half_length = self._get(prim, "height", 0) / 2
        if kind.endswith("_1"):
            radius, bottom = self._get(prim, "radiusTop"), self._get(prim, "radiusBottom")
            if radius != bottom:
                polygons = tapered(radius, bottom, half_length, is_capsule=shape == "capsule")
                return self._add_polygons(prim, polygons, primvars)
        radius, half_length, *_ = np.abs(four((radius, half_length)))
        return [self._model.add_shape(shape, radius, half_length, self._paint(prim, primvars))]

    def _add_points(self, prim: Usd.Prim, primvars: Primvars) -> list[int]:
        """A sphere for each."""
        points, widths = self._points(prim), primvars.get("widths")
        sizes = widths.values if widths else array_of(self._get(prim, "widths"))
        if sizes is None:
            self._model.warn(f"<{prim.GetPath()}> is left out, since its points have no widths")
            return []
        self._model.check_size(nodes=len(points))
        surface, colors = self._bind(prim, self._surface(prim), primvars, takes_colors=True)
        rows = colors.values if colors else np.array([surface.color.bias[:3]])
        if {len(sizes), len(rows)} - {1, len(points)}:
            raise LossError(f"it has {len(sizes)} widths and {len(rows)} colours")
        paint = self._materials.paint(surface)
        unique, chosen = np.unique(rows, axis=0, return_inverse=True)
        balls = [
            self._model.add_shape(
                "sphere", 0.5, 0, paint._replace(color=color) if colors else paint
            )
            for color in unique.tolist()
        ]
        nodes = np.array([self._model.add_node(prim.GetName(), np.eye(4), [b], []) for b in balls])
        matrices = np.tile(np.eye(4), (len(points), 1, 1))
        matrices[:, :3, :3] *= sizes[:, :1, None]
        matrices[:, 3, :3] = points
        children = np.broadcast_to(nodes[chosen.ravel()], len(points))
        return list(self._model.add_instances(matrices, children))

    def add(self, prim: Usd.Prim, primvars: Primvars) -> tuple[list[int], list[int]]:
        """The meshes and the children of the prim's node."""
        if prim.IsA(UsdGeom.Points):
            return [], self._add_points(prim, primvars)
        meshes = self._add_meshes(prim, primvars)
        if (axis := self._get(prim, "axis", "Z")) == "Z" or prim.IsA(UsdGeom.PointBased):
            return meshes, []
        if axis not in _TURNS:
            raise LossError(f"its axis is {axis!r}")
        return [], [self._model.add_node("", _TURNS[axis], meshes, [])]

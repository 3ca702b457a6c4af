"""Geometric prims, as meshes and exact shapes."""

from collections.abc import Sequence

import numpy as np
from pxr import Usd, UsdGeom

from kiln._readers.usd._attributes import Attributes, Indices
from kiln._readers.usd._looks import Looks
from kiln._readers.usd._materials import FIRST_TILE, UDIM, UV_SETS
from kiln._readers.usd._model import LossError, Model
from kiln._readers.usd._polygons import Polygons, tapered
from kiln._readers.usd._signals import four

# For each `axis`, the turn that takes Z to it. Rows are where X, Y and Z go.
_TURNS = {"X": np.eye(4)[[1, 2, 0, 3]], "Y": np.eye(4)[[2, 0, 1, 3]]}
_TILES_IN_A_ROW = 10
_TRIANGLE = 3


class Gprims:
    def __init__(self, model: Model, looks: Looks, time: Usd.TimeCode) -> None:
        self._model = model
        self._looks = looks
        self._time = time

    def _add_faces(
        self, gprim: Attributes, polygons: Polygons, faces: Indices, subset: Usd.Prim | None
    ) -> list[int]:
        look = self._looks.of(gprim, subset)
        found = {"colors": look.colors, "normals": gprim.primvar_or_attribute("normals")}
        found |= zip(UV_SETS, map(gprim.uvs, look.surface.uv_sets or ["st"]), strict=False)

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
                self._model.warn(f"<{gprim.prim.GetPath()}> has too few normals to use them")
            elif name == "colors" or look.surface.textures:
                path = gprim.prim.GetPath()
                self._model.lose(f"<{path}> has {len(values)} {name}, not {size[0]}")

        tiles = {FIRST_TILE: faces}
        if "uvs" in arrays and any(UDIM in texture.name for texture in look.surface.textures):
            u, v = np.nan_to_num(polygons.centres(arrays["uvs"], faces)).T
            numbers = FIRST_TILE + np.floor(u) + _TILES_IN_A_ROW * np.floor(1 - v)
            numbers = numbers.clip(FIRST_TILE, FIRST_TILE + 999)
            tiles = {int(tile): faces[numbers == tile] for tile in np.unique(numbers)}
        return [
            self._model.add_mesh(
                polygons.counts[of_tile],
                *polygons.select(of_tile, arrays),
                self._looks.paint(look, tile),
                is_smooth=polygons.is_smooth,
                is_clockwise=polygons.is_clockwise,
            )
            for tile, of_tile in tiles.items()
        ]

    def _add_polygons(
        self, gprim: Attributes, polygons: Polygons, children: Sequence[Usd.Prim] = ()
    ) -> list[int]:
        is_left = polygons.counts >= _TRIANGLE

        def take(indices: Indices) -> Indices:
            faces = np.unique(indices[(indices >= 0) & (indices < len(is_left))])
            faces = faces[is_left[faces]]
            is_left[faces] = False
            return faces

        if len(holes := gprim.indices("holeIndices")):
            take(holes)
        groups = []
        for subset in (Attributes(c, self._time) for c in children if c.IsA(UsdGeom.Subset)):
            # Some exporters bind materials to subsets that they do not put in that family.
            is_bound = subset.value("familyName") == "materialBind" or any(
                name.startswith("material:binding") for name in subset.names
            )
            if is_bound and subset.value("elementType", "face") == "face":
                groups.append((take(subset.indices("indices")), subset.prim))
        groups.append((is_left.nonzero()[0], None))
        return [
            mesh
            for faces, subset in groups
            if len(faces)
            for mesh in self._add_faces(gprim, polygons, faces, subset)
        ]

    def _mesh(self, mesh: Attributes) -> Polygons:
        if "skel:jointIndices" in mesh.primvar_names and mesh.prim.IsInstanceProxy():
            self._model.lose(f"<{mesh.prim.GetPath()}> is skinned inside an instance")
        return Polygons(
            mesh.points(),
            mesh.indices("faceVertexCounts"),
            mesh.indices("faceVertexIndices"),
            is_smooth=mesh.value("subdivisionScheme") not in {"none", "bilinear"},
            is_clockwise=mesh.value("orientation") == "leftHanded",
        )

    def _add_shape(self, gprim: Attributes, kind: str) -> list[int]:
        """About Z, whatever its axis is."""
        if kind == "Plane":
            # Its width lies along X, unless that is its axis.
            sides = gprim.number("width"), gprim.number("length")
            sides = sides if gprim.value("axis", "Z") == "Z" else sides[::-1]
            square = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) / 2
            return self._add_polygons(gprim, Polygons.of(square * (*sides, 0), [range(4)]))
        shape = kind.removesuffix("_1").lower()
        if shape not in {"cube", "sphere", "capsule", "cylinder", "cone"}:
            raise LossError(f"it is of the type {kind}")
        radius = gprim.number("size") / 2 if shape == "cube" else gprim.number("radius")
        half_length = gprim.number("height") / 2
        if kind.endswith("_1"):
            radius, bottom = gprim.number("radiusTop"), gprim.number("radiusBottom")
            if radius != bottom:
                polygons = tapered(radius, bottom, half_length, is_capsule=shape == "capsule")
                return self._add_polygons(gprim, polygons)
        look = self._looks.of(gprim)
        if look.colors:
            self._model.lose(f"<{gprim.prim.GetPath()}> is a shape whose colour varies")
        radius, half_length, *_ = map(abs, four((radius, half_length)))
        return [self._model.add_shape(shape, radius, half_length, self._looks.paint(look))]

    def _add_points(self, gprim: Attributes) -> list[int]:
        """A sphere for each."""
        points, widths = gprim.points(), gprim.primvar_or_attribute("widths")
        if widths is None:
            self._model.warn(f"<{gprim.prim.GetPath()}> is left out: its points have no widths")
            return []
        self._model.check_size(nodes=len(points))
        look = self._looks.of(gprim)
        paint = self._looks.paint(look)
        colors = look.colors.values if look.colors else np.array([paint.color])
        if {len(widths.values), len(colors)} - {1, len(points)}:
            raise LossError(f"it has {len(widths.values)} widths and {len(colors)} colours")
        unique, chosen = np.unique(colors, axis=0, return_inverse=True)
        balls = [
            self._model.add_shape("sphere", 0.5, 0, paint._replace(color=color))
            for color in unique.tolist()
        ]
        name = gprim.prim.GetName()
        nodes = np.array([self._model.add_node(name, np.eye(4), [ball], []) for ball in balls])
        matrices = np.tile(np.eye(4), (len(points), 1, 1))
        matrices[:, :3, :3] *= widths.values[:, :1, None]
        matrices[:, 3, :3] = points
        children = np.broadcast_to(nodes[chosen.ravel()], len(points))
        return list(self._model.add_instances(matrices, children))

    def add(self, gprim: Attributes, children: Sequence[Usd.Prim]) -> tuple[list[int], list[int]]:
        """The meshes of the prim's node, and the nodes that it needs below that."""
        match kind := gprim.prim.GetTypeName():
            case "Mesh":
                return self._add_polygons(gprim, self._mesh(gprim), children), []
            case "TetMesh":
                faces = UsdGeom.TetMesh.ComputeSurfaceFaces(UsdGeom.TetMesh(gprim.prim), self._time)
                surface = Polygons.of(gprim.points(), np.reshape(faces, (-1, 3)))
                return self._add_polygons(gprim, surface), []
            case "Points":
                return [], self._add_points(gprim)
        meshes = self._add_shape(gprim, kind)
        if (turn := _TURNS.get(gprim.value("axis"))) is None:
            return meshes, []
        return [], [self._model.add_node(f"{gprim.prim.GetName()}/shape", turn, meshes, [])]

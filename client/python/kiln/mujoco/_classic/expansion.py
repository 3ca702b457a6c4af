"""The types of geom that only scenes have, in shapes that a classic camera draws."""

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

import kiln
from kiln.layouts import ClassicShape
from kiln.mujoco import _versions
from kiln.mujoco._classic.structs import Records

MeshData = dict[str, Any]
"""The keywords of `Session.mesh`."""

_HEAD = 1.75
# A piece is a shape; its radius, as a share of the arrow's; and its centre and half length, as
# shares of the arrow's length. A cone whose half length is negative points down.
_ARROWS: dict[str, list[tuple[int, float, float, float]]] = {
    "mjGEOM_ARROW": [
        (ClassicShape.CYLINDER, 1, 1 / 6, 1 / 6),
        (ClassicShape.CONE, _HEAD, 5 / 12, 1 / 12),
    ],
    "mjGEOM_ARROW1": [
        (ClassicShape.CYLINDER, 1, 1 / 6, 1 / 6),
        (ClassicShape.CONE, 1, 5 / 12, 1 / 12),
    ],
    "mjGEOM_ARROW2": [
        (ClassicShape.CYLINDER, 1, 0, 1 / 3),
        (ClassicShape.CONE, _HEAD, -5 / 12, -1 / 12),
        (ClassicShape.CONE, _HEAD, 5 / 12, 1 / 12),
    ],
}
_BOX_LINE_WIDTH = 1.5
_DISC_SLICES = 64
_TRIANGLE: MeshData = {
    "vertices": np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0)], np.float32),
    "triangles": np.array([(0, 1, 2)], np.uint32),
    "uvs": np.array([(0, 1), (1, 1), (0, 0)], np.float32) if _versions.SHAPES_HAVE_UVS else None,
}
_TYPE_NAMES = {int(value): name for name, value in mujoco.mjtGeom.__members__.items()}


class GeomExpander:
    """Keeps what `mjr_makeContext` copies of a model's skins."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._line_width = model.vis.global_.linewidth
        self._skins = [_skin_of(model, each) for each in range(model.nskin)]

    def pieces(
        self, scene: mujoco.MjvScene, given: Records, geoms: Records
    ) -> Iterator[tuple[Records, MeshData | None]]:
        """What draws these geoms, which have been converted, and the mesh that each run has."""
        for kind in np.unique(given["type"]).tolist():
            name, chosen = _TYPE_NAMES.get(kind, ""), given["type"] == kind
            some = geoms[chosen]
            if name in _ARROWS:
                yield from ((_arrow_piece(some, *piece), None) for piece in _ARROWS[name])
            elif name == "mjGEOM_LINE":
                widths, lengths = some["surface"]["size"][:, ::2].T
                yield (
                    _lines(
                        some,
                        2,
                        lengths[:, None] * (0, 0, 0.5),
                        lengths / 2,
                        widths * self._line_width,
                    ),
                    None,
                )
            elif name == "mjGEOM_LINEBOX":
                yield from ((edges, None) for edges in _box_edges(some, self._line_width))
            elif name == "mjGEOM_TRIANGLE":
                some["is_two_sided"] = _versions.TRIANGLES_ARE_TWO_SIDED
                _turn(
                    some,
                    np.eye(3) * np.insert(some["surface"]["size"][:, :2], 2, 1, axis=1)[:, None],
                )
                yield some, _TRIANGLE
            else:
                for each, geom in zip(given[chosen], some[:, None], strict=True):
                    yield from self._pieces_of_one(scene, name, each, geom)

    def _pieces_of_one(
        self, scene: mujoco.MjvScene, name: str, given: np.void, geom: Records
    ) -> Iterator[tuple[Records, MeshData | None]]:
        if name == "mjGEOM_DISC":
            yield geom, _disc(*given["size"][:2])
        elif name == "mjGEOM_SKIN":
            _check_id("skin", given["objid"], min(scene.nskin, len(self._skins)))
            start, count = scene.skinvertadr[given["objid"]], scene.skinvertnum[given["objid"]]
            points = {"vertices": scene.skinvert, "normals": scene.skinnormal}
            data = {key: _rows(values, start, count, 3) for key, values in points.items()}
            yield _in_world(geom), data | self._skins[given["objid"]]
        elif name == "mjGEOM_FLEX":
            _check_id("flex", given["objid"], scene.nflex)
            yield from _flex(scene, given, _in_world(geom))


def _check_id(noun: str, index: int, count: int) -> None:
    if not 0 <= index < count:
        raise kiln.InvalidArgumentError(f"a geom shows {noun} {index}, but there are {count}")


def _rows(values: NDArray[Any], start: int, count: int, width: int) -> NDArray[Any]:
    return values.reshape(-1, width)[start : start + count].copy()


def _skin_of(model: mujoco.MjModel, skin: int) -> MeshData:
    faces = _rows(model.skin_face, model.skin_faceadr[skin], model.skin_facenum[skin], 3)
    start = model.skin_texcoordadr[skin]
    uvs = _rows(model.skin_texcoord, start, model.skin_vertnum[skin], 2) if start >= 0 else None
    return {"triangles": faces, "uvs": uvs}


def _shift(geoms: Records, offsets: ArrayLike) -> None:
    """Along their own axes."""
    geoms["position"] += (geoms["matrix"].reshape(-1, 3, 3) @ np.expand_dims(offsets, -1))[..., 0]


def _turn(geoms: Records, matrices: ArrayLike) -> None:
    geoms["matrix"] = (geoms["matrix"].reshape(-1, 3, 3) @ matrices).reshape(-1, 9)


def _arrow_piece(
    arrows: Records, shape: int, radius: float, centre: float, half_length: float
) -> Records:
    pieces = arrows.copy()
    pieces["shape"] = shape
    _shift(pieces, pieces["surface"]["size"] * (0, 0, centre))
    pieces["surface"]["size"] *= (radius, radius, abs(half_length))
    if half_length < 0:
        _turn(pieces, np.diag([1, -1, -1]))
    return pieces


def _lines(
    geoms: Records, axis: int, centres: ArrayLike, half_lengths: ArrayLike, widths: ArrayLike
) -> Records:
    """One along an axis of each geom. OpenGL draws none thinner than a pixel."""
    lines = geoms.copy()
    lines["shape"] = ClassicShape.LINE
    _shift(lines, centres)
    _turn(lines, np.roll(np.eye(3), 2 - axis, axis=1))
    lines["surface"]["size"][:, 0] = np.maximum(widths, 1)
    lines["surface"]["size"][:, 2] = half_lengths
    return lines


def _box_edges(boxes: Records, line_width: float) -> Iterator[Records]:
    sizes = boxes["surface"]["size"]
    for axis in range(3):
        for signs in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
            centres = sizes * np.insert(signs, axis, 0)
            yield _lines(boxes, axis, centres, sizes[:, axis], _BOX_LINE_WIDTH * line_width)


def _disc(outer: float, inner: float) -> MeshData:
    """It has a face on each side."""
    angles = np.linspace(0, 2 * np.pi, _DISC_SLICES, endpoint=False)
    rim = np.stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)], axis=-1)
    points = np.concatenate([rim * inner, rim * outer])
    here = np.arange(_DISC_SLICES)
    after = np.roll(here, -1)
    halves = (here, here + _DISC_SLICES, after + _DISC_SLICES), (here, after + _DISC_SLICES, after)
    front = np.concatenate([np.stack(corners, axis=-1) for corners in halves])
    return {
        "vertices": points,
        "triangles": np.concatenate([front, front[:, ::-1]]),
        "uvs": 0.5 + points[:, :2] / (2 * outer or 1),
    }


def _in_world(geom: Records) -> Records:
    """A skin's or a flex's points are the world's, and its size scales only a uniform texture."""
    surface = geom["surface"]
    geom["position"], geom["matrix"] = 0, np.eye(3).ravel()
    if surface["is_texture_uniform"]:
        surface["texture_repeat"] *= np.where(surface["size"] > 0, surface["size"], 1)[:, :2]
    surface["size"] = 1
    return geom


def _flex(
    scene: mujoco.MjvScene, given: np.void, geom: Records
) -> Iterator[tuple[Records, MeshData | None]]:
    flex, radius = given["objid"], given["size"][0]
    faces, shows_vertices, shows_edges = _versions.flex_parts(scene, given)
    if faces:
        start, count = 3 * (scene.flexfaceadr[flex] + faces.start), 3 * len(faces)
        data = {
            "vertices": _rows(scene.flexface, start, count, 3),
            "triangles": np.arange(count, dtype=np.uint32).reshape(-1, 3),
            "normals": _rows(scene.flexnormal, start, count, 3),
            "uvs": _rows(scene.flextexcoord, start, count, 2) if given["texcoord"] else None,
        }
        yield geom, data

    points = _rows(scene.flexvert, scene.flexvertadr[flex], scene.flexvertnum[flex], 3)
    plain = geom.copy()
    plain["surface"]["texture"], plain["surface"]["size"] = -1, radius
    if radius > 0 and shows_vertices:
        spheres = plain.repeat(len(points))
        spheres["shape"], spheres["position"] = ClassicShape.ELLIPSOID, points
        yield spheres, None
    if radius > 0 and shows_edges:
        ends = points[_rows(scene.flexedge, scene.flexedgeadr[flex], scene.flexedgenum[flex], 2)]
        lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
        rods = plain.repeat(len(ends))
        rods["shape"], rods["position"] = ClassicShape.CYLINDER, ends.mean(axis=1)
        rods["matrix"] = _z_to((ends[:, 1] - ends[:, 0]) / (lengths[:, None] + mujoco.mjMINVAL))
        rods["surface"]["size"][:, 2] = lengths / 2
        yield rods, None


def _z_to(directions: NDArray[np.float32]) -> NDArray[np.float32]:
    """The shortest rotations that take Z to each, row by row."""
    x, y, z = np.where(directions[:, 2:] > -1 + 1e-6, directions, -directions).T
    k = 1 / (1 + z)
    return np.stack(
        [1 - k * x * x, -k * x * y, x, -k * x * y, 1 - k * y * y, y, -x, -y, z], axis=-1
    )

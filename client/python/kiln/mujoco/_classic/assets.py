"""A model's meshes, height fields and textures as OpenGL has them, shared by their content."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco import _meshes, _textures, _versions
from kiln.mujoco._assets import Asset

_FACES = 6

Make = Callable[[], Mapping[str, Any]]


class AssetSource(Protocol):
    """A `kiln.Session`, or what stands in front of one."""

    def shared_mesh(self, key: bytes, make: Make) -> kiln.Mesh: ...

    def shared_texture(self, key: bytes, make: Make) -> kiln.Texture: ...


def _shared_mesh(
    session: AssetSource,
    kind: str,
    asset: Asset,
    make: Make,
    *more: NDArray[Any],
) -> kiln.Mesh:
    return session.shared_mesh(kiln.digest("classic", kind, *asset.arrays.values(), *more), make)


def mesh(session: AssetSource, model: mujoco.MjModel, asset: Asset) -> kiln.Mesh:
    """One that has UVs keeps its normals even at sharp corners."""

    def make() -> dict[str, Any]:
        return _meshes.mesh_keywords(model, asset, flattens=not _meshes.has_uvs(asset))

    return _shared_mesh(session, "mesh", asset, make)


def convex_hull(session: AssetSource, model: mujoco.MjModel, asset: Asset) -> kiln.Mesh | None:
    """It is shaded flat. A mesh that nothing collides with has none."""
    if (start := model.mesh_graphadr[asset.index]) < 0:
        return None
    vertices, faces = model.mesh_graph[start : start + 2]
    triangles = model.mesh_graph[start + 2 + 3 * (vertices + faces) :][: 3 * faces].reshape(-1, 3)

    def make() -> dict[str, Any]:
        points, uvs = asset.arrays["mesh_vert"], asset.arrays.get("mesh_texcoord")
        if uvs is not None:  # MuJoCo indexes them as it does the points.
            uvs = uvs.take(np.arange(len(points)), axis=0, mode="clip")
        return {"vertices": points, "triangles": triangles, "uvs": uvs}

    return _shared_mesh(session, "hull", asset, make, triangles)


def height_field(session: AssetSource, model: mujoco.MjModel, asset: Asset) -> kiln.Mesh:
    """It has no UVs, so its texture is projected."""

    def make() -> dict[str, Any]:
        return _meshes.height_field_keywords(model, asset) | {"uvs": None}

    return _shared_mesh(
        session, "height field", asset, make, np.array(model.hfield_ncol[asset.index])
    )


def texture(session: AssetSource, model: mujoco.MjModel, asset: Asset) -> kiln.Texture | None:
    """2D, or a cube's layers. There is none unless it has three or four channels."""
    texels = _textures.texels_of(model, asset)
    if texels.shape[2] not in (3, 4):
        return None
    is_cube = bool(model.tex_type[asset.index] != mujoco.mjtTexture.mjTEXTURE_2D)
    is_srgb = not is_cube and _versions.is_srgb(model, asset.index)

    def make() -> dict[str, Any]:
        options = {"levels": "all", "bilinear_levels": True, "label": model.tex(asset.index).name}
        if is_cube:
            return options | {"data": _textures.as_rgba(_faces_of(texels)), "kind": "array"}
        rgba = texels if texels.shape[2] == 4 else _textures.as_rgba(texels)  # noqa: PLR2004
        return options | {"data": rgba, "channel_type": "srgb8" if is_srgb else "unorm8"}

    return session.shared_texture(kiln.digest("classic", texels, is_cube, is_srgb), make)


def _faces_of(texels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A square picture serves for all six. OpenGL is told that a texel has three bytes."""
    side = texels.shape[1]
    faces = 1 if len(texels) == side else _FACES
    return texels.reshape(-1)[: faces * side * side * 3].reshape(faces, side, side, 3)


def white_cube(session: AssetSource) -> kiln.Texture:
    texels = np.full((1, 1, 1, 4), 255, np.uint8)
    return session.shared_texture(kiln.digest(texels), lambda: {"data": texels, "kind": "array"})

"""Meshes and textures that sessions share."""

from collections.abc import Callable, Mapping
from typing import Any

from kiln._core._session_base import SessionBase
from kiln._core._texture import Texture, texture
from kiln._scene._mesh import Mesh, mesh


def shared_mesh(self: SessionBase, key: bytes, make: Callable[[], Mapping[str, Any]]) -> Mesh:
    """The rigid mesh of that key. If there is none, `make` gives the keywords of `mesh`."""
    if ("mesh", key) not in self._shared:
        made = mesh(self, **make())
        self._shared["mesh", key] = made._native, made._name
    return Mesh(self, *self._shared["mesh", key])


def shared_texture(self: SessionBase, key: bytes, make: Callable[[], Mapping[str, Any]]) -> Texture:
    """The texture of that key. If there is none, `make` gives the keywords of `texture`."""
    if ("texture", key) not in self._shared:
        made = texture(self, **make())
        self._shared["texture", key] = made._native, made._texels, made.label
    return Texture(self, *self._shared["texture", key])

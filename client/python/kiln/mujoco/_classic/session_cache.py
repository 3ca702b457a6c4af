"""What all of a session's contexts share, so that a reloaded model needs nothing new."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

import kiln
from kiln.mujoco._classic.assets import Make
from kiln.mujoco._classic.target import Target, TargetKey

_Asset = TypeVar("_Asset", kiln.Mesh, kiln.Texture)

_MOST_TARGETS = 32
_MOST_PIXELS = 1 << 23


class SessionCache:
    """One scene, whose assets stay while someone holds them, and the cameras used last."""

    latest: object = None
    """Holds the last context's assets, since a reset may free one before it makes the next."""

    def __init__(self, session: kiln.Session) -> None:
        self.session = session
        self._scene = session.scene(label="mjr_render")
        self._meshes: WeakValueDictionary[bytes, kiln.Mesh] = WeakValueDictionary()
        self._textures: WeakValueDictionary[bytes, kiln.Texture] = WeakValueDictionary()
        # With each index, the material that it needs to stay valid.
        self._indices: WeakKeyDictionary[Any, tuple[int, object]] = WeakKeyDictionary()
        # The one that was used longest ago comes first.
        self._targets: dict[TargetKey, Target] = {}

    def shared_mesh(self, key: bytes, make: Make) -> kiln.Mesh:
        return _kept(self._meshes, key, lambda: self.session.shared_mesh(key, make))

    def shared_texture(self, key: bytes, make: Make) -> kiln.Texture:
        return _kept(self._textures, key, lambda: self.session.shared_texture(key, make))

    def own_mesh(self, keywords: dict[str, Any]) -> kiln.Mesh:
        """One that changes at every step, and so is of no use to other sessions."""
        key = kiln.digest(*keywords.values())
        return _kept(self._meshes, key, lambda: self.session.mesh(**keywords))

    def index_of(self, asset: kiln.Mesh | kiln.Texture | None) -> int:
        """Of a mesh, or of a material that shows a texture, while that is held; or -1."""
        if asset is None:
            return -1
        if asset not in self._indices:
            if isinstance(asset, kiln.Mesh):
                self._indices[asset] = int(self._scene.index_of(asset)), None
            else:
                material = self.session.material(base_color_map=asset)
                self._indices[asset] = int(self._scene.index_of(material)), material
        return self._indices[asset][0]

    def target(self, key: TargetKey) -> Target:
        if (target := self._targets.pop(key, None)) is None:
            while self._targets and (
                len(self._targets) >= _MOST_TARGETS
                or sum(each.pixels for each in (key, *self._targets)) > _MOST_PIXELS
            ):
                del self._targets[next(iter(self._targets))]
            target = Target(self.session, self._scene, key)
        self._targets[key] = target
        return target


def _kept(
    assets: WeakValueDictionary[bytes, _Asset], key: bytes, make: Callable[[], _Asset]
) -> _Asset:
    if (asset := assets.get(key)) is None:
        asset = assets[key] = make()
    return asset


# A process has a session on each GPU that it draws with.
cache_of = functools.lru_cache(maxsize=16)(SessionCache)

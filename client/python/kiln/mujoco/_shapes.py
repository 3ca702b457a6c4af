"""The meshes that a renderer has made of a model's meshes and height fields."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from weakref import WeakKeyDictionary

import kiln
from kiln.mujoco._assets import Asset

_LOADING_THREADS = 8

Maker = Callable[[Asset], kiln.Mesh]


class Shapes:
    """Each goes with the last batch that has its asset."""

    def __init__(self, make_mesh: Maker, make_height_field: Maker) -> None:
        self._make_mesh, self._make_height_field = make_mesh, make_height_field
        self._made: WeakKeyDictionary[Asset, kiln.Mesh] = WeakKeyDictionary()

    def load(self, shapes: Iterable[Asset]) -> None:
        missing = [shape for shape in set(shapes) if shape not in self._made]
        largest_first = sorted(missing, key=lambda s: -sum(map(len, s.arrays.values())))
        with ThreadPoolExecutor(_LOADING_THREADS) as pool:
            self._made.update(zip(largest_first, pool.map(self._make, largest_first), strict=True))

    def _make(self, shape: Asset) -> kiln.Mesh:
        return (self._make_mesh if "mesh_face" in shape.arrays else self._make_height_field)(shape)

    def __getitem__(self, shape: Asset) -> kiln.Mesh:
        """One that has been loaded."""
        return self._made[shape]

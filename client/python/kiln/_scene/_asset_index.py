"""The numbers by which per-world buffers name meshes and materials."""

from kiln._scene._material import Material
from kiln._scene._mesh import Mesh
from kiln._typing import Self


class AssetIndex(int):
    """An int that holds its mesh or material, so that a list of them stays valid."""

    _asset: Mesh | Material

    def __new__(cls, index: int, asset: Mesh | Material) -> Self:
        made = super().__new__(cls, index)
        made._asset = asset
        return made

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __copy__(self) -> Self:
        return self

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        return int, (int(self),)

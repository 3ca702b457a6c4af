"""Cloth, the surfaces of soft bodies and their visual meshes, as meshes that deform.

Newton shades them flat, so no two triangles share a vertex. That also lets one mesh hold whatever
triangles each world has. Only those with a texture need a mesh for each set of UVs.
"""

import collections

import numpy as np
from newton.sensors import SensorCamera
from numpy.typing import NDArray

import kiln
from kiln.newton import _arrays, _columns, _skins, _textures
from kiln.newton._columns import NONE, Indices
from kiln.newton._palette import Palette
from kiln.newton._passes import Context, Pass
from kiln.newton._skins import Skin
from kiln.newton._textures import Textures

_Mode = SensorCamera.DeformableSurfaceMode


class Surfaces:
    """Adds them to the scene."""

    passes: list[Pass]

    def __init__(
        self,
        context: Context,
        label: int,
        *,
        mode: SensorCamera.DeformableSurfaceMode,
        has_globals: bool,
        textures: Textures | None,
    ) -> None:
        self._context, self._label = context, label
        self.passes = []
        model = context.model
        skins = [] if mode == _Mode.SIMULATION_ONLY else _skins.read(model)
        if not skins and not model.tri_count:
            return

        # The simulation's triangles come first, so that they keep their numbers.
        simulated = _arrays.indices(model.tri_indices).reshape(-1, 3)
        self._corners = np.vstack([simulated, *(skin.triangles for skin in skins)])
        counts = [len(simulated), *(len(skin.triangles) for skin in skins)]
        starts = np.cumsum(counts)
        world = np.repeat([NONE, *(skin.mesh.world for skin in skins)], counts)
        world[: len(simulated)] = _arrays.indices(model.particle_world)[simulated[:, 0]]
        rest = [model.particle_q] * bool(model.particle_count)
        rest += [skin.mesh.rest_vertices for skin in skins]
        self._rest_points = np.vstack([each.numpy() for each in rest])
        bindings = np.concatenate([np.zeros(0, _skins.BINDING), *(s.bindings for s in skins)])
        self._fixed = context.upload(corners=self._corners, bindings=bindings)

        is_plain = (world >= 0) | has_globals
        is_plain[: len(simulated)] &= mode != _Mode.VISUAL_ONLY
        by_uvs = collections.defaultdict(list)
        for skin, start in zip(skins, starts, strict=False):
            has_texture = skin.mesh.texture is not None and skin.mesh.uvs is not None
            if textures is not None and has_texture and (skin.mesh.world >= 0 or has_globals):
                is_plain[start : start + len(skin.triangles)] = False
                material = textures.material(skin.mesh.texture)
                by_uvs[kiln.digest(_corner_uvs(skin))].append((skin, start, material))
        for alike in by_uvs.values():
            self._add_textured(*zip(*alike, strict=True))
        if (plain := np.flatnonzero(is_plain)).size:
            self._add_plain(_columns.arrange(world[plain], model.world_count).of(plain))

    def _add_plain(self, table: NDArray[np.int32]) -> None:
        palette = Palette(self._context, table.shape[1])
        self._add(table, palette.uvs, palette.material)
        self.passes.append(palette.paint(self.passes[-1].fixed["triangles"], table.shape[1]))

    def _add_textured(
        self, skins: tuple[Skin, ...], starts: Indices, materials: tuple[kiln.Material, ...]
    ) -> None:
        """Skins that have the same UVs, with the first triangle and the material of each."""
        scene, count = self._context.scene, len(skins[0].triangles)
        numbers = np.array([self._context.index_of(each) for each in materials])
        columns = _columns.arrange(np.array([skin.mesh.world for skin in skins]), scene.worlds)
        for start, material in zip(columns.of(starts).T, columns.of(numbers).T, strict=True):
            table = start[:, np.newaxis] + np.arange(count, dtype=np.int32)
            table[start == NONE] = NONE
            instance = self._add(table, _corner_uvs(skins[0]), materials[0])
            chosen = scene.materials.numpy()
            chosen[:, instance.index] = material
            scene.materials.write(chosen)

    def _add(
        self, table: NDArray[np.int32], uvs: kiln.Data, material: kiln.Material
    ) -> kiln.Instance:
        """`table` has the triangles of each world, or `NONE`."""
        context, session = self._context, self._context.session
        worlds, count = table.shape
        vertices = session.buffer(shape=(worlds, 3 * count, 3), label="kiln.newton surface")
        # The mesh is built about its first world's shape, which may lack some triangles.
        fullest = table[(table != NONE).sum(axis=1).argmax()]
        vertices.write(self._rest_points[self._corners[fullest]].reshape(1, -1, 3), offset=0)
        mesh = session.mesh(vertices, np.arange(3 * count).reshape(-1, 3), uvs=uvs)
        self.passes.append(
            Pass(
                context.kernel("surfaces.slang", "place_triangles"),
                table.size,
                self._fixed | context.upload(triangles=table) | {"vertices": vertices},
                _arrays.inputs(context.model, "particle_q", "body_q"),
            )
        )
        return context.scene.add_mesh(mesh, material=material, label=self._label)


def _corner_uvs(skin: Skin) -> NDArray[np.float32]:
    return _textures.from_top_left(skin.mesh.uvs.numpy()[skin.mesh.indices.numpy()])

"""A model's deformable visual meshes, whose vertices follow its particles or its bodies."""

from typing import NamedTuple

import newton
import numpy as np
from newton.geometry import DeformableVisualMesh
from numpy.typing import NDArray

from kiln.newton import _arrays
from kiln.newton._columns import NONE

# As in surfaces.slang.
BINDING = np.dtype(
    [("particles", "i4", 4), ("weights", "f4", 4), ("body", "i4"), ("offset", "f4", 3)]
)

_Kind = DeformableVisualMesh.Kind


class Skin(NamedTuple):
    mesh: DeformableVisualMesh
    triangles: NDArray[np.int32]
    """Of points: the model's particles, and then the vertices of all skins."""
    bindings: NDArray[np.void]


def read(model: newton.Model) -> list[Skin]:
    particles_of = {
        _Kind.PARTICLE: np.arange(model.particle_count)[:, np.newaxis],
        _Kind.TRIANGLE: _arrays.indices(model.tri_indices).reshape(-1, 3),
        _Kind.TETRAHEDRON: _arrays.indices(model.tet_indices).reshape(-1, 4),
    }
    skins, first_point = [], model.particle_count
    for mesh in model.deformable_visual_meshes:
        bindings = np.zeros(mesh.vertex_count, BINDING)
        bindings["particles"] = bindings["body"] = NONE
        if mesh.kind == _Kind.BODY:
            bindings["body"], bindings["offset"] = mesh.parent.numpy(), mesh.local_offsets.numpy()
        else:
            particles = particles_of[mesh.kind][mesh.parent.numpy()]
            used = slice(particles.shape[1])
            bindings["particles"][:, used] = particles
            bindings["weights"][:, used] = 1 if mesh.weights is None else mesh.weights.numpy()
        triangles = _arrays.indices(mesh.indices).reshape(-1, 3) + first_point
        skins.append(Skin(mesh, triangles, bindings))
        first_point += mesh.vertex_count
    return skins

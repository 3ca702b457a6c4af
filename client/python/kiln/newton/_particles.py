"""The particles that belong to no surface, as spheres."""

import numpy as np

from kiln.newton import _arrays, _columns
from kiln.newton._passes import Context, Pass

_WHITE = (1, 1, 1)


def add(context: Context, label: int, *, has_globals: bool) -> list[Pass]:
    model, scene = context.model, context.scene
    world = _arrays.indices(model.particle_world)
    is_drawn = (world >= 0) | has_globals
    if model.tri_count:  # Without a surface, a solid's particles are all that shows of it.
        is_drawn[_arrays.indices(model.tri_indices)] = False
        is_drawn[_arrays.indices(model.tet_indices)] = False
    particles = np.flatnonzero(is_drawn)
    table = _columns.arrange(world[particles], scene.worlds).of(particles)
    if not table.size:
        return []
    # Nothing has been removed from the scene, so their indices follow each other.
    spheres = [scene.add_sphere(1, color=_WHITE, label=label) for _ in range(table.shape[1])]
    fixed = {"count": len(spheres), "first_instance": spheres[0].index}
    return [
        Pass(
            context.kernel("particles.slang", "place_particles"),
            table.size,
            fixed | context.upload(particles=table),
            _arrays.inputs(model, "particle_q", "particle_radius"),
            ("local_poses", "sizes"),
        )
    ]

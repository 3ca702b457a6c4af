"""Reads a Warp mesh of which only the id is known.

When a body takes another variant, its shapes' `shape_source` stays as it was. So their
`shape_source_ptr` is all that says what they have become.
"""

# Warp's kernels have types that only Warp reads.
# mypy: allow-untyped-decorators

import newton
import numpy as np
import warp as wp
from numpy.typing import NDArray


@wp.kernel(enable_backward=False)
def _count_corners(mesh: wp.uint64, count: wp.array[wp.int32]) -> None:
    count[0] = wp.mesh_get(mesh).indices.shape[0]


@wp.kernel(enable_backward=False)
def _copy_corners(mesh: wp.uint64, corners: wp.array[wp.vec3]) -> None:
    corners[wp.tid()] = wp.mesh_get_point(mesh, wp.tid())


def corners_of(model: newton.Model, mesh: int) -> NDArray[np.float32]:
    """`[3 * triangles, 3]`, for one of the model's `shape_source_ptr`."""
    count = wp.zeros(1, dtype=wp.int32, device=model.device)
    wp.launch(_count_corners, 1, [wp.uint64(mesh), count], device=model.device)
    corners = wp.empty(int(count.numpy()[0]), dtype=wp.vec3, device=model.device)
    wp.launch(_copy_corners, len(corners), [wp.uint64(mesh), corners], device=model.device)
    return np.array(corners.numpy())

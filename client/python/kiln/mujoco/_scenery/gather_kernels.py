"""Warp's kernels, which pick out of its arrays the geoms' poses that a scene needs."""

# Warp's kernels have types that only Warp reads.
# mypy: ignore-errors

import warp as wp

from kiln.layouts import SPARSE_POSE_COLUMNS

wp.set_module_options({"enable_backward": False})

Pose = wp.types.vector(7, float)

# Twice scenery.slang's, so that rounding makes this find none that an `update` would leave fixed.
_QUAT_TOLERANCE = 4e-6
_QUAT_LENGTH = 4


@wp.struct
class Rest:
    """As scenery.slang has it."""

    pose: Pose
    tolerance: float
    instance: int
    column: int


@wp.struct
class SparsePose:
    instance: int
    pose: Pose


@wp.func
def _quat_of(rotation: wp.array[float]) -> wp.vec4:
    """As w, x, y, z. Zeros, as in new data, give zeros."""
    if rotation.shape[0] == _QUAT_LENGTH:
        return wp.vec4(rotation[0], rotation[1], rotation[2], rotation[3])
    matrix = wp.mat33()
    for i in range(9):
        matrix[i // 3, i % 3] = rotation[i]
    if matrix[0] == wp.vec3():
        return wp.vec4()
    quat = wp.quat_from_matrix(matrix)
    return wp.vec4(quat[3], quat[0], quat[1], quat[2])


@wp.func
def _is_near(pose: Pose, rest: Rest, scale: float) -> bool:
    """With its quaternion times `scale`. What is not a number is near nothing."""
    is_near = True
    for i in range(3):
        is_near = is_near and wp.abs(pose[i] - rest.pose[i]) <= rest.tolerance
    for i in range(3, 7):
        is_near = is_near and wp.abs(pose[i] * scale - rest.pose[i]) <= _QUAT_TOLERANCE
    return is_near


@wp.kernel
def clear(counts: wp.array[int]) -> None:
    counts[wp.tid()] = 0


@wp.kernel
def gather(  # noqa: PLR0917
    positions: wp.array3d[float],
    rotations: wp.array3d[float],
    rests: wp.array[Rest],
    target: wp.array[wp.uint64],
    counts: wp.array[int],
    sparse: wp.array2d[SparsePose],
    moved: wp.array[wp.uint8],
) -> None:
    """A thread for each world and geom. `moved` may be empty.

    Those that have bodies go to the poses whose address and columns `target` has, since those may
    widen after a capture. Fixed ones that have moved go to `sparse`, and are counted.
    """
    world, geom = wp.tid()
    at = positions[world, geom]
    quat = _quat_of(rotations[world, geom])
    pose = Pose(at[0], at[1], at[2], quat[0], quat[1], quat[2], quat[3])
    rest = rests[geom]
    if rest.column >= 0:
        poses = wp.array(ptr=target[0], shape=(counts.shape[0], int(target[1])), dtype=Pose)
        if rest.column < poses.shape[1]:
            poses[world, rest.column] = pose
        return
    scale = 1.0 / wp.length(quat)
    if pose == Pose() or _is_near(pose, rest, scale) or _is_near(pose, rest, -scale):
        return
    if moved.shape[0] != 0:
        moved[geom] = wp.uint8(1)
    if rest.instance >= 0:
        column = wp.atomic_add(counts, world, 1)
        if column < SPARSE_POSE_COLUMNS:
            sparse[world, column] = SparsePose(rest.instance, pose)

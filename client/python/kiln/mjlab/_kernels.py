"""What a step needs around Kiln's launch. In mjlab's CUDA graph, it costs the host nothing."""

# Warp's kernels have types that only Warp reads.
# mypy: ignore-errors

import warp as wp

wp.set_module_options({"enable_backward": False})

# Two queries that meet one surface give ranges within this fraction of each other.
_SAME_RANGE = 1e-5


@wp.kernel
def look_up_labels(
    labels: wp.array[int], objects: wp.array[wp.vec2i], segmentation: wp.array[wp.vec2i]
) -> None:
    """The last of `objects` is for a label of -1."""
    label = labels[wp.tid()]
    segmentation[wp.tid()] = objects[wp.where(label < 0, objects.shape[0] - 1, label)]


@wp.kernel
def split_by_frame(given: wp.array2d[wp.vec3], split: wp.array3d[wp.vec3]) -> None:
    """From `[worlds, frames * rays]` to `[frames, worlds, rays]`."""
    frame, world, ray = wp.tid()
    split[frame, world, ray] = given[world, frame * split.shape[2] + ray]


@wp.kernel
def merge_hits(  # noqa: PLR0917
    front_ranges: wp.array3d[float],
    front_normals: wp.array3d[wp.vec3],
    solid_ranges: wp.array3d[float],
    solid_normals: wp.array3d[wp.vec3],
    lengths: wp.array[float],
    distances: wp.array2d[float],
    normals: wp.array2d[wp.vec3],
) -> None:
    """The way back, for `RayScanner`'s two kinds of hits. `lengths` are those of the directions."""
    frame, world, ray = wp.tid()
    nearest = front_ranges[frame, world, ray]
    normal = front_normals[frame, world, ray]
    solid = solid_ranges[frame, world, ray]
    if solid > 0.0 and (nearest == 0.0 or solid < nearest * (1.0 - _SAME_RANGE)):
        nearest = solid
        normal = -solid_normals[frame, world, ray]
    column = frame * lengths.shape[0] + ray
    distances[world, column] = wp.where(nearest > 0.0, nearest / lengths[ray], -1.0)
    normals[world, column] = normal


@wp.kernel
def compare_bytes(
    addresses: wp.array[wp.uint64],
    starts: wp.array[int],
    kept: wp.array[wp.uint8],
    differs: wp.array[int],
) -> None:
    """`kept` has a copy of each of some arrays, from its start to the next. A thread for a byte."""
    at = wp.tid()
    which = wp.lower_bound(starts, at + 1) - 1
    size = starts[which + 1] - starts[which]
    values = wp.array(ptr=addresses[which], shape=(size,), dtype=wp.uint8)
    if values[at - starts[which]] != kept[at]:
        differs[0] = 1

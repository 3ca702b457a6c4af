"""An mjlab ray sensor, as lidars that are mounted in the world."""

from collections.abc import Collection
from typing import NamedTuple

import mujoco
import numpy as np
import torch
import warp as wp
from mjlab.sensor import RayCastSensor
from mjlab.utils.lab_api.math import quat_from_matrix

import kiln
from kiln.mujoco import Renderer

# MuJoCo Warp's rays see only the fronts of these, and the other shapes from inside too.
_ONE_SIDED = [
    int(each)
    for each in (
        mujoco.mjtGeom.mjGEOM_PLANE,
        mujoco.mjtGeom.mjGEOM_HFIELD,
        mujoco.mjtGeom.mjGEOM_MESH,
    )
]
# Two lidars that meet one surface give ranges within this fraction of each other.
_SAME_RANGE = 1e-5
_NEAREST_METRES = 1e-9


class _Hits(NamedTuple):
    """`[frames, worlds, rays]`. A range of 0 is a miss, and normals face the ray."""

    range: torch.Tensor
    normal: torch.Tensor


class RayScanner:
    """Each of the sensor's frames has a lidar for all fronts, and one for two-sided shapes.

    Where the second sees something nearer, the ray began inside it. mjlab tells that by a normal
    that points along the ray, so that a foot that has sunk into the ground has a height of zero.
    """

    sensors: list[kiln.Sensor]
    inputs: dict[kiln.Buffer, torch.Tensor]
    outputs: dict[kiln.Buffer, torch.Tensor]

    def __init__(
        self,
        renderer: Renderer,
        model: mujoco.MjModel,
        sensor: RayCastSensor,
        drawn_groups: Collection[int],
    ) -> None:
        self._sensor = sensor
        directions, worlds = sensor._local_directions, renderer.scene.worlds
        self._lengths = directions.norm(dim=-1)
        self._mounts = directions.new_zeros((sensor.num_frames, worlds, 7))
        shape = (sensor.num_frames, worlds, sensor.num_rays_per_frame)
        self._fronts, self._solids = (
            _Hits(directions.new_zeros(shape), directions.new_zeros((*shape, 3))) for _ in range(2)
        )
        self.sensors, self.inputs, self.outputs = [], {}, {}

        groups = sensor.include_geom_groups
        is_drawn = np.isin(model.geom_group, list(drawn_groups))
        is_included = is_drawn if groups is None else np.isin(model.geom_group, groups)
        is_two_sided = ~np.isin(model.geom_type, _ONE_SIDED)
        for frame, (_, _, body) in enumerate(sensor._frame_infos):
            is_seen = is_included & ~((model.geom_bodyid == body) & sensor.cfg.exclude_parent_body)
            for hits, sees in ((self._fronts, is_seen), (self._solids, is_seen & is_two_sided)):
                lidar = renderer.scene.add_lidar(
                    directions=directions.cpu(),
                    origins=sensor._local_offsets.cpu(),
                    near=_NEAREST_METRES,
                    outputs=hits._fields,
                    cull_backfaces=hits is self._fronts,
                    ignore_bodies=[
                        renderer.geom_body(int(g)) for g in np.flatnonzero(is_drawn & ~sees)
                    ],
                    label=sensor.cfg.name,
                )
                self.sensors.append(lidar)
                self.inputs[lidar.mounts] = self._mounts[frame]
                self.outputs |= {lidar.outputs[n]: t[frame] for n, t in hits._asdict().items()}

    def aim(self) -> None:
        """After the sensor's `prepare_rays`."""
        sensor = self._sensor
        rotations = sensor._compute_alignment_rotation(sensor._cached_frame_mat.flatten(0, 1))
        quats = quat_from_matrix(rotations).view(-1, sensor.num_frames, 4)
        self._mounts.copy_(torch.cat([sensor._cached_frame_pos, quats], dim=-1).transpose(0, 1))

    def finish(self) -> None:
        """Before the sensor's `postprocess_rays`."""
        fronts, solids = self._fronts, self._solids
        is_nearer = (fronts.range == 0) | (solids.range < fronts.range * (1 - _SAME_RANGE))
        is_inside = (solids.range > 0) & is_nearer
        ranges = torch.where(is_inside, solids.range, fronts.range)
        distances = torch.where(ranges > 0, ranges / self._lengths, -1)
        normals = torch.where(is_inside[..., None], -solids.normal, fronts.normal)
        for array, values in (
            (self._sensor._ray_dist, distances),
            (self._sensor._ray_normal, normals),
        ):
            wp.to_torch(array).copy_(values.transpose(0, 1).flatten(1, 2))

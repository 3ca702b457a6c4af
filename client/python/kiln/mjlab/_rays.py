"""An mjlab ray sensor, as ray queries."""

from typing import NamedTuple

import mujoco
import numpy as np
import torch
import warp as wp
from mjlab.sensor import RayCastSensor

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
# Two queries that meet one surface give ranges within this fraction of each other.
_SAME_RANGE = 1e-5


class _Hits(NamedTuple):
    """`[frames, worlds, rays]`. A range of 0 is a miss, and normals face the ray."""

    range: torch.Tensor
    normal: torch.Tensor


class RayScanner:
    """Each of the sensor's frames has queries for all fronts, and others for two-sided shapes.

    Where the second see something nearer, the ray began inside it. mjlab tells that by a normal
    that points along the ray, so that a foot that has sunk into the ground has a height of zero.
    """

    sensors: list[kiln.Sensor]
    inputs: dict[kiln.Buffer, torch.Tensor]
    outputs: dict[kiln.Buffer, torch.Tensor]

    def __init__(self, renderer: Renderer, model: mujoco.MjModel, sensor: RayCastSensor) -> None:
        self._sensor = sensor
        directions, worlds = sensor._local_directions, renderer.scene.worlds
        self._lengths = directions.norm(dim=-1)
        shape = (sensor.num_frames, worlds, sensor.num_rays_per_frame)
        self._origins, self._directions = directions.new_zeros((2, *shape, 3))
        self._fronts, self._solids = (
            _Hits(directions.new_zeros(shape), directions.new_zeros((*shape, 3))) for _ in range(2)
        )
        self.sensors, self.inputs, self.outputs = [], {}, {}

        groups = sensor.include_geom_groups
        is_included = groups is None or np.isin(model.geom_group, groups)
        is_two_sided = ~np.isin(model.geom_type, _ONE_SIDED)
        for frame, (_, _, body) in enumerate(sensor._frame_infos):
            is_seen = is_included & ~((model.geom_bodyid == body) & sensor.cfg.exclude_parent_body)
            for hits, sees in ((self._fronts, is_seen), (self._solids, is_seen & is_two_sided)):
                queries = renderer.scene.add_ray_queries(
                    sensor.num_rays_per_frame,
                    outputs=hits._fields,
                    cull_backfaces=hits is self._fronts,
                    ignore_labels=np.flatnonzero(~sees).tolist(),
                    label=sensor.cfg.name,
                )
                self.sensors.append(queries)
                self.inputs[queries.origins] = self._origins[frame]
                self.inputs[queries.directions] = self._directions[frame]
                self.outputs |= {queries.outputs[n]: t[frame] for n, t in hits._asdict().items()}

    def aim(self) -> None:
        """After the sensor's `prepare_rays`, which gives `[worlds, frames * rays]`."""
        sensor = self._sensor
        for own, array in ((self._origins, sensor._ray_pnt), (self._directions, sensor._ray_vec)):
            own.copy_(wp.to_torch(array).unflatten(1, (sensor.num_frames, -1)).transpose(0, 1))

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

"""An mjlab ray sensor, as ray queries."""

from typing import NamedTuple

import mujoco
import numpy as np
import torch
import warp as wp
from mjlab.sensor import RayCastSensor

import kiln
from kiln.mjlab import _kernels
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


class _Hits(NamedTuple):
    """`[frames, worlds, rays]`. A range of 0 is a miss, and normals face the ray."""

    range: torch.Tensor
    normal: torch.Tensor

    def for_warp(self) -> tuple[wp.array, wp.array]:
        return wp.from_torch(self.range), wp.from_torch(self.normal, wp.vec3)


class RayScanner:
    """Each of the sensor's frames has queries for all fronts, and others for two-sided shapes.

    Where the second see something nearer, the ray began inside it. mjlab tells that by a normal
    that points along the ray, so that a foot that has sunk into the ground has a height of zero.
    """

    sensors: list[kiln.Sensor]
    inputs: dict[kiln.Buffer, torch.Tensor]
    outputs: dict[kiln.Buffer, torch.Tensor]

    def __init__(self, renderer: Renderer, model: mujoco.MjModel, sensor: RayCastSensor) -> None:
        directions, worlds = sensor._local_directions, renderer.scene.worlds
        self._shape = shape = (sensor.num_frames, worlds, sensor.num_rays_per_frame)
        origins, aims = directions.new_zeros((2, *shape, 3))
        fronts, solids = (
            _Hits(directions.new_zeros(shape), directions.new_zeros((*shape, 3))) for _ in range(2)
        )
        # The kernels' arguments.
        self._splits = [
            [sensor._ray_pnt, wp.from_torch(origins, wp.vec3)],
            [sensor._ray_vec, wp.from_torch(aims, wp.vec3)],
        ]
        self._merge = [
            *(*fronts.for_warp(), *solids.for_warp()),
            *(wp.from_torch(directions.norm(dim=-1)), sensor._ray_dist, sensor._ray_normal),
        ]
        self.sensors, self.inputs, self.outputs = [], {}, {}

        groups = sensor.include_geom_groups
        is_included = groups is None or np.isin(model.geom_group, groups)
        is_two_sided = ~np.isin(model.geom_type, _ONE_SIDED)
        for frame, (_, _, body) in enumerate(sensor._frame_infos):
            is_seen = is_included & ~((model.geom_bodyid == body) & sensor.cfg.exclude_parent_body)
            for hits, sees in ((fronts, is_seen), (solids, is_seen & is_two_sided)):
                queries = renderer.scene.add_ray_queries(
                    sensor.num_rays_per_frame,
                    outputs=hits._fields,
                    cull_backfaces=hits is fronts,
                    ignore_labels=np.flatnonzero(~sees).tolist(),
                    label=sensor.cfg.name,
                )
                self.sensors.append(queries)
                self.inputs[queries.origins] = origins[frame]
                self.inputs[queries.directions] = aims[frame]
                self.outputs |= {queries.outputs[n]: t[frame] for n, t in hits._asdict().items()}

    def aim(self) -> None:
        """After the sensor's `prepare_rays`."""
        for arguments in self._splits:
            wp.launch(_kernels.split_by_frame, self._shape, arguments)

    def finish(self) -> None:
        """Before the sensor's `postprocess_rays`."""
        wp.launch(_kernels.merge_hits, self._shape, self._merge)

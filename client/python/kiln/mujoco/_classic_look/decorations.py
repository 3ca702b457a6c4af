"""What MuJoCo draws by default of actuators and sensors: slider-cranks, and rangefinders' rays."""

from collections.abc import Container, Mapping

import mujoco
import numpy as np

import kiln
from kiln.mujoco import _versions
from kiln.mujoco._batch import Batch
from kiln.mujoco._classic_look.sites import site_arrays, sites_argument
from kiln.mujoco._classic_look.slots import GeomSlots
from kiln.mujoco._device import NEEDS_KINEMATICS
from kiln.mujoco._fields import Layout
from kiln.mujoco._part import Context, Mover
from kiln.mujoco._world_mask import WorldMask

# In widths of a line, of which none is under a pixel.
_RAY_WIDTH = 3


class Cranks(Mover):
    fields = ("actuator_cranklength",)
    fixed = ("vis.scale.slidercrank", "vis.rgba.slidercrank", "vis.rgba.crankbroken")
    optional = ("site_xquat",)

    def __init__(self, context: Context, slots: GeomSlots) -> None:
        self._context, self._slots = context, slots
        model = context.model
        ids = np.flatnonzero(model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_SLIDERCRANK))
        first_slots = slots.reserve(mujoco.mjtObj.mjOBJ_ACTUATOR, ids, 2)
        cranks = np.column_stack([ids, model.actuator_trnid[ids], first_slots])
        self._threads = context.scene.worlds * len(ids)
        self._args = {
            "actuators": len(model.actuator_trntype),
            "width": model.stat.meansize * model.vis.scale.slidercrank,
            "whole_rgba": model.vis.rgba.slidercrank.tolist(),
            "broken_rgba": model.vis.rgba.crankbroken.tolist(),
            **context.device.upload(cranks=cranks.astype(np.uint32)),
        }

    def __bool__(self) -> bool:
        return bool(self._threads)

    def arrays(self, has: Container[str]) -> Mapping[str, Layout]:
        return site_arrays(self._context.model, has)

    def move(
        self, batch: Batch, arrays: Mapping[str, kiln.Buffer], worlds: WorldMask
    ) -> kiln.Ticket | None:
        args = self._args | {"worlds": worlds.argument, "geoms": self._slots.buffer}
        args |= {"sites": sites_argument(self._context, arrays), **batch.on_device(self.fields)}
        return self._context.device.dispatch(
            "decorations.slang", "move_cranks", self._threads, args, NEEDS_KINEMATICS
        )


class Rays(Mover):
    fixed = ("vis.rgba.rangefinder", "vis.global_.linewidth")
    optional = ("site_xquat",)

    def __init__(self, context: Context, slots: GeomSlots) -> None:
        self._context, self._slots = context, slots
        model = context.model
        sensors = _versions.ray_sensors(model)
        ids = np.flatnonzero(sensors.of_sites | sensors.between_geoms)
        sites = np.where(sensors.of_sites, model.sensor_objid, -1)[ids]
        own = slots.reserve(mujoco.mjtObj.mjOBJ_SENSOR, ids, decor_rgba=model.vis.rgba.rangefinder)
        rays = np.column_stack([sites, model.sensor_adr[ids], own])
        self._threads = context.scene.worlds * len(ids)
        self._args = {
            "values": model.nsensordata,
            "width": max(_RAY_WIDTH * model.vis.global_.linewidth, 1),
            **context.device.upload(rays=rays.astype(np.int32)),
        }

    def __bool__(self) -> bool:
        return bool(self._threads)

    def arrays(self, has: Container[str]) -> Mapping[str, Layout]:
        model = self._context.model
        return site_arrays(model, has) | {"sensordata": Layout((model.nsensordata,))}

    def move(
        self, _batch: Batch, arrays: Mapping[str, kiln.Buffer], worlds: WorldMask, /
    ) -> kiln.Ticket | None:
        args = self._args | {"worlds": worlds.argument, "geoms": self._slots.buffer}
        args |= {"sites": sites_argument(self._context, arrays), "sensordata": arrays["sensordata"]}
        return self._context.device.dispatch("decorations.slang", "move_rays", self._threads, args)

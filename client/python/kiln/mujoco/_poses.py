"""Moves a scene's bodies, and all else that moves, to where a simulator's data has them."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.extend import GpuTensor, Source, to_source
from kiln.mujoco import _fields
from kiln.mujoco._batch import Batch
from kiln.mujoco._device import NEEDS_KINEMATICS, Entry, Staging
from kiln.mujoco._fields import Layout, Struct
from kiln.mujoco._part import Context, Mover
from kiln.mujoco._scenery import slabs
from kiln.mujoco._scenery.poses import ARRAYS, GeomPoses, warp_place
from kiln.mujoco._scenery.scene import SceneryScene
from kiln.mujoco._world_mask import WorldMask

# Where a model has its lights. Only a simulator that does not place them leaves these to be read.
FIELDS = (
    *("light_mode", "light_bodyid", "light_targetbodyid"),
    *("light_pos", "light_dir", "light_pos0", "light_poscom0", "light_dir0"),
)

_OF_LIGHTS = ("light_xpos", "light_xdir")
_OF_POSES = ("geom_xpos", "geom_xquat", "geom_xmat", "cam_xpos", "cam_xmat", *_OF_LIGHTS)
# What places the lights, if the data has not.
_OF_BODIES = ("xpos", "xmat", "subtree_com")
# Unequal, so that the numbers of a simple rotation do not cancel.
_WEIGHTS = np.sqrt(np.arange(2, 11, dtype=np.float32))
# The arrays that show whether a stage has run, by this many numbers at their end; or by their sum.
_TELLING_ENDS = {
    "geom_xquat": 4,
    "geom_xmat": 9,
    "site_xquat": 4,
    "site_xmat": 9,
    "xquat": 4,
    "cam_xmat": 9,
    "light_xdir": 3,
    "flexvert_xpos": 6,
    "ten_wrapnum": 0,
}
_REMEDY = "the data's kinematics have not been worked out: call mj_forward, or its like, first"


def kernels(*, has_fixed_geoms: bool) -> list[Entry]:
    """Those that a first update runs."""
    pose = Entry("poses.slang", "pose", NEEDS_KINEMATICS)
    return [pose, *slabs.KERNELS] if has_fixed_geoms else [pose]


class Inputs(NamedTuple):
    """Where kernels find some data's arrays, and the movers that read them."""

    movers: Sequence[Mover]
    parts: Mapping[str, kiln.Buffer]
    args: dict[str, object]


class _Plan(NamedTuple):
    """The way to the device for data of one form."""

    form: list[object]
    # The name, the rows and the telling end of each array that the host checks.
    checked: list[tuple[str, int, int]]
    layouts: Mapping[str, Layout]
    staging: Staging
    inputs: Inputs


class Poses:
    """Writes `scene.poses`, and runs the movers. No update that returned is lost in a fault."""

    of_geoms: GeomPoses | None
    """If some geoms are fixed, all geoms are left to this."""

    def __init__(self, context: Context, movers: Sequence[Mover]) -> None:
        self._model, self._device, self._scene = context.model, context.device, context.scene
        self._movers = movers
        self._optional = ["geom_xquat", "light_xpos", *{n for m in movers for n in m.optional}]
        scene, model = context.scene, context.model
        has_scenery = isinstance(scene, SceneryScene)
        self.of_geoms = GeomPoses(self._device, scene) if isinstance(scene, SceneryScene) else None
        self._apart = ARRAYS if has_scenery else ()
        self._geoms = 0 if has_scenery else model.ngeom
        self._threads = scene.worlds * (self._geoms + model.ncam + model.nlight)
        self._fields = functools.cache(functools.partial(_data_fields, context.model))
        # By whether the update waits, so that one which does leaves the other's data to use again.
        self._plans: dict[bool, _Plan] = {}
        # The last update, if nobody has waited for it, and its ticket until that is known lost.
        self._repeat: Callable[[], kiln.Ticket | None] | None = None
        self._ticket: kiln.Ticket | None = None
        self._has_checked_gpu = False

    def update(
        self, data: Struct, batch: Batch, worlds: WorldMask, *, fallback: Batch | None = None
    ) -> None:
        """With a `fallback`, it waits for the session's own stream, and uses that if `batch` fails.

        One for only some worlds waits too, since the next could not make up for it. So does the
        first from a GPU, so that it can raise at once what the kernel finds; and each that compares
        fixed geoms.
        """
        movers, fields = self._reading(data)
        arrays = _arrays_in(data, fields)
        sources = {name: to_source(each, None) for name, each in arrays.items()}
        is_unchecked = not self._has_checked_gpu and GpuTensor in map(type, sources.values())
        waits = fallback is not None or is_unchecked or not worlds.is_all or bool(self.of_geoms)

        form: list[object] = [(name, type(s), s.shape, s.dtype) for name, s in sources.items()]
        plan = self._plans.get(waits)
        if plan is None or plan.form != form or plan.inputs.movers != movers:
            plan = self._plans[waits] = self._plan(form, sources, fields)
        self._check_worked_out(plan, sources, worlds)
        plan.staging.load(sources)
        if self.of_geoms:
            geoms = {name: sources[name] for name in ARRAYS if name in sources}
            layouts = {name: plan.layouts[name] for name in geoms}
            with _explaining_zeros():
                self.of_geoms.update(geoms, layouts, worlds, warp_place(arrays))
        dispatch = functools.partial(self.move, plan.inputs, batch, worlds)
        ticket = dispatch()
        if waits:
            self._wait(plan, batch, worlds, fallback)
            self._has_checked_gpu |= is_unchecked
        self._repeat, self._ticket = None if waits else dispatch, ticket

    def redo(self, lost: range) -> None:
        """Runs the last update again, unless its work was done before the first that was lost."""
        if self._repeat and (self._ticket is None or (lost and self._ticket.number >= lost.start)):
            self._ticket = None
            self._ticket = self._repeat()

    def arrays_of(self, data: Struct) -> dict[str, kiln.Data]:
        return _arrays_in(data, self._reading(data)[1])

    def on_stream(
        self, data: Struct
    ) -> tuple[dict[str, kiln.Data], dict[str, tuple[Source, Layout]]]:
        """The arrays that a stream is to copy: as given, and each with a buffer's layout for it."""
        fields, worlds, found = self._reading(data)[1], self._scene.worlds, {}
        arrays = _arrays_in(data, fields)
        for name, array in arrays.items():
            source = to_source(array, None, on_stream=True)
            found[name] = source, _fields.checked_layout(name, source, fields[name], worlds)
        return arrays, found

    def inputs_in(self, parts: Mapping[str, kiln.Buffer]) -> Inputs:
        """`parts` are the bytes of the arrays that were read of some data."""
        device, model = self._device, self._model
        movers, fields = self._reading(parts)
        if missing := [name for name in fields if name not in (*parts, *self._apart)]:
            raise kiln.Error(
                f"the renderer now draws what moves by {missing}, which a captured enqueue does "
                "not copy: capture it again",
                "FAILED_PRECONDITION",
            )
        args: dict[str, object] = {name: parts.get(name, device.empty) for name in _OF_POSES}
        if "subtree_com" in parts:
            shape = (self._scene.worlds, model.nlight, 3)
            args |= {name: device.session.buffer(shape=shape, label=name) for name in _OF_LIGHTS}
        counts = {"geoms": self._geoms, "cameras": model.ncam, "lights": model.nlight}
        return Inputs(movers, parts, args | counts)

    def _reading(self, data: Struct) -> tuple[tuple[Mover, ...], Mapping[str, Layout]]:
        """The movers that have anything to move, and one world's layout of each array."""
        movers = tuple(filter(None, self._movers))
        return movers, self._fields(tuple(_fields.present(data, self._optional)), movers)

    def _plan(
        self, form: list[object], sources: Mapping[str, Source], fields: Mapping[str, Layout]
    ) -> _Plan:
        worlds = self._scene.worlds
        layouts = {n: _fields.checked_layout(n, s, fields[n], worlds) for n, s in sources.items()}
        staged = {name: each for name, each in sources.items() if name not in self._apart}
        staging = Staging(self._device, staged, layouts)
        checked = [
            (name, layouts[name].shape[0], size)
            for name, size in _TELLING_ENDS.items()
            if isinstance(sources.get(name), np.ndarray)
        ]
        return _Plan(form, checked, layouts, staging, self.inputs_in(staging.parts))

    def _check_worked_out(self, plan: _Plan, sources: Mapping[str, Any], worlds: WorldMask) -> None:
        """New data is all zeros. One stage fills each array, so its end stands for all of it."""
        is_used = {"cam_xmat": self._scene.uses_cameras, "light_xdir": self._scene.uses_lights}
        for name, rows, size in plan.checked:
            if is_used.get(name, True):
                ends = sources[name].reshape(rows, -1)[:, -size:]
                # Every step asks, and a product finds that no row is zero sooner than `any` does.
                if np.count_nonzero(ends.dot(_WEIGHTS[:size]) if size else ends.sum(1)) == rows:
                    continue
                if fault := worlds.first_fault(~ends.any(axis=1) & ~_has_diverged(sources)):
                    raise kiln.InvalidArgumentError(
                        f"{name} is zero in world {fault[0]}, so {_REMEDY}"
                    )

    def move(self, inputs: Inputs, batch: Batch, worlds: WorldMask) -> kiln.Ticket | None:
        """The last ticket, if there was anything to move."""
        parts, ticket = inputs.parts, None
        if "subtree_com" in parts:
            self._place_lights(inputs, batch, worlds)
        if self._threads:
            args = inputs.args | {
                "poses": self._scene.own_poses(),
                "worlds": worlds.argument,
                "uses_cameras": self._scene.uses_cameras,
                "uses_lights": self._scene.uses_lights,
            }
            ticket = self._device.dispatch(
                "poses.slang", "pose", self._threads, args, NEEDS_KINEMATICS
            )
        for mover in inputs.movers:
            ticket = mover.move(batch, parts, worlds)
        return ticket

    def _place_lights(self, inputs: Inputs, batch: Batch, worlds: WorldMask) -> None:
        """Works out `light_xpos` and `light_xdir`, which MJX's own physics leaves out."""
        model = self._model
        arrays: dict[str, kiln.Buffer] = {name: inputs.parts[name] for name in _OF_BODIES}
        args = {"worlds": worlds.argument, "bodies": model.nbody, "lights": model.nlight}
        args |= arrays | batch.on_device(FIELDS) | {name: inputs.args[name] for name in _OF_LIGHTS}
        self._device.dispatch("poses.slang", "place_lights", worlds.count * model.nlight, args)

    def _wait(self, plan: _Plan, batch: Batch, worlds: WorldMask, fallback: Batch | None) -> None:
        with _explaining_zeros():
            try:
                batch.checks.wait()
            except kiln.Error as error:
                is_refusal = error.code != "ABORTED" and NEEDS_KINEMATICS not in str(error)
                if (
                    is_refusal and fallback is not None
                ):  # The field may have placed a flex or light.
                    self.move(plan.inputs, fallback, worlds)
                    fallback.checks.wait()
                raise


@contextlib.contextmanager
def _explaining_zeros() -> Iterator[None]:
    try:
        yield
    except kiln.Error as error:
        if error.code == "ABORTED" or NEEDS_KINEMATICS not in str(error):
            raise
        raise kiln.InvalidArgumentError(f"the arrays on the GPU are zero, so {_REMEDY}") from None


def _has_diverged(sources: Mapping[str, Any]) -> NDArray[np.bool_]:
    """For each world, or for all. MuJoCo Warp then has zeros for some rotations."""
    positions = sources.get("geom_xpos")
    if not isinstance(positions, np.ndarray):
        return np.zeros(1, np.bool_)
    return ~np.isfinite(positions).all(axis=(-2, -1)).reshape(-1)


def _arrays_in(data: Struct, fields: Mapping[str, Layout]) -> dict[str, kiln.Data]:
    arrays = _fields.find(data, fields)
    if len(arrays) < len(fields):
        missing = next(name for name in fields if name not in arrays)
        raise kiln.InvalidArgumentError(
            f"the {type(data).__name__} has no {missing}: give an MjData, a list of them, or "
            "MuJoCo Warp's or MJX's data"
        )
    return arrays


def _data_fields(
    model: mujoco.MjModel, has: Sequence[str], movers: Sequence[Mover]
) -> dict[str, Layout]:
    """Every step looks these up, so the arrays that are always empty are left out."""
    has_quats, has_lights = "geom_xquat" in has, "light_xpos" in has
    geoms, cameras = model.ngeom, model.ncam
    lights, bodies = (model.nlight, 0) if has_lights or not model.nlight else (0, model.nbody)
    shapes = {
        "geom_xpos": (geoms, 3),
        "geom_xquat": (geoms if has_quats else 0, 4),
        "geom_xmat": (0 if has_quats else geoms, 9),
        "cam_xpos": (cameras, 3),
        "cam_xmat": (cameras, 9),
        "light_xpos": (lights, 3),
        "light_xdir": (lights, 3),
        "xpos": (bodies, 3),
        "xmat": (bodies, 9),
        "subtree_com": (bodies, 3),
    }
    layouts = {name: Layout(shape) for name, shape in shapes.items() if shape[0]}
    return layouts | {name: each for mover in movers for name, each in mover.arrays(has).items()}

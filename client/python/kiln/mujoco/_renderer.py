"""A MuJoCo model in many worlds, with its cameras."""

import inspect
import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln import extend
from kiln.mujoco import _fields, _labels, _poses
from kiln.mujoco._batch import Batch
from kiln.mujoco._cameras import Cameras, own_noise
from kiln.mujoco._classic_look import Classic
from kiln.mujoco._device import Device
from kiln.mujoco._enqueue import Enqueuer
from kiln.mujoco._fields import Struct
from kiln.mujoco._look import Choices, Look
from kiln.mujoco._scene import ModelScene
from kiln.mujoco._scenery.scene import SceneryScene
from kiln.mujoco._updater import Updater
from kiln.mujoco._warp_look import Warp
from kiln.mujoco._world_mask import WorldMask

if TYPE_CHECKING:
    from typing_extensions import Self

Name = str | int

_LOOKS: dict[str, type[Look]] = {"warp": Warp, "classic": Classic}
_OF_MODELS_ALONE = frozenset(dir(mujoco.MjModel)) - frozenset(dir(mujoco.MjData))
# The model's fields from which a simulator works out poses.
_OF_KINEMATICS = re.compile(
    r"(body|jnt|geom|site|cam)_(i?pos|i?quat|axis|pos0|poscom0|mat0|mode|targetbodyid)|cam_bodyid|qpos0"
)
_CAMERA_KEYWORDS = inspect.getfullargspec(kiln.Scene.add_camera).kwonlyargs
_INT32 = range(-(2**31), 2**31)


class _Parts(NamedTuple):
    """What a renderer holds until it is released, apart from its scene."""

    look: Look
    device: Device
    all_worlds: WorldMask
    cameras: Cameras
    updater: Updater
    poses: _poses.Poses
    enqueuer: Enqueuer


class Renderer:
    """Draws a MuJoCo model in many worlds, as MuJoCo Warp's renderer does, or as OpenGL's.

    A geom's `label` is its id, and a flex's is its id plus `model.ngeom`; `label_objects` has the
    rest. Each world starts at the model's `qpos0`. What the model has and it cannot draw is named
    in a `KilnWarning`. Call `update` and `enqueue` from one thread at a time.
    """

    scene: kiln.Scene
    """To which more can be added, such as a lidar on the body that `geom_body` gives.

    Its cameras have the renderer's look, and `ignore_body` leaves out a whole MuJoCo body. A shape
    that is added without a `label` gets `model.ngeom + model.nflex`.
    """
    cameras: dict[Name, kiln.Camera]
    """What `render` draws. One that has been released is dropped."""
    label_objects: NDArray[np.int32]
    """For each `label`, an id and an `mjtObj`; and last -1, -1, which a label of -1 finds.

    So `label_objects[label]` is MuJoCo's segmentation. The labels number the geoms, the flexes, one
    for what is added to `scene`, and then the skins, sites, tendons, actuators and sensors.
    """

    def __init__(
        self,
        session: kiln.Session,
        model: mujoco.MjModel,
        *,
        worlds: int = 1,
        cameras: Mapping[str, tuple[int, int]] | Mapping[int, tuple[int, int]] | None = None,
        look: Literal["warp", "classic"] = "warp",
        geom_groups: Iterable[int] = (0, 1, 2),
        site_groups: Iterable[int] | None = None,
        tendon_groups: Iterable[int] | None = None,
        rangefinders: bool | None = None,
        textures: bool = True,
        skybox: bool | None = None,
        max_instances: int | None = None,
        max_materials: int | None = None,
        max_lights: int | None = None,
        **options: Any,  # noqa: ANN401
    ) -> None:
        """Loads the model into a new scene.

        Args:
            session: where it draws.
            model: as it is now. Later changes to it are drawn once `update` is given it.
            worlds: how many.
            cameras: the width and height of each camera to draw, by its name or id.
            look: whose pictures it matches: MuJoCo Warp's, or those of `mujoco.Renderer`.
            geom_groups: the groups of geoms, flexes and skins to draw.
            site_groups: the same for sites: in the classic look by default 0, 1 and 2. MuJoCo
                Warp's has none.
            tendon_groups: the same for tendons.
            rangefinders: whether their rays are drawn, as by default in the classic look alone.
            textures: whether materials show theirs.
            skybox: whether the model's skybox is the background, which is otherwise black. By
                default it is in the classic look.
            max_instances: as for `Session.scene`. Each geom and flex that is drawn takes one.
            max_materials: the same; and once looks differ, or from the start in the classic look,
                each texture takes one, plus one.
            max_lights: the same. The headlight, the ambient light and the sky take one each. In the
                classic look, only the lights that you add take any.
            **options: for all cameras, as for `Scene.add_camera`: such as `outputs`, `shadows`,
                `supersampling` and `noise`. But by default `encoding` is "linear",
                `cull_backfaces` is true, `shadows` and `mipmaps` are true only in the classic look,
                and `near` and `far` are the model's. Each camera's noise has a seed of its own,
                which follows from this one and the camera's id.
        """
        extend.instance("session", session, kiln.Session)
        if not isinstance(model, mujoco.MjModel):
            raise extend.refusal("model", "a mujoco.MjModel", model)
        if not isinstance(cameras, Mapping | None):
            raise extend.refusal("cameras", "a width and a height by each name", cameras)
        if not (isinstance(look, str) and look in _LOOKS):
            raise kiln.InvalidArgumentError(f"look is {look!r}, but takes one of {list(_LOOKS)}")
        choices = Choices(
            _groups("geom", geom_groups),
            None if site_groups is None else _groups("site", site_groups),
            None if tendon_groups is None else _groups("tendon", tendon_groups),
            rangefinders,
            textures,
            skybox,
        )
        # A keyword that no camera takes is an error even before there is a camera.
        known = [*inspect.getfullargspec(Renderer).kwonlyargs, *_CAMERA_KEYWORDS]
        if unknown := [name for name in options if name not in known]:
            raise TypeError(
                f"Renderer() got an unexpected keyword argument {unknown[0]!r}; it takes "
                f"{', '.join(known)}"
            )
        self._model = model
        self._options = options
        chosen = _LOOKS[look](session, model, choices)

        device = Device(session)
        fields = (*chosen.fields, *Cameras.fields, *_poses.FIELDS)
        batch = Batch(device, model, fields, chosen.fixed, chosen.textures)
        fixed = chosen.fixed_geoms()
        self.scene = self._scene = (SceneryScene if fixed.any() else ModelScene)(
            device,
            model,
            worlds,
            fixed,
            camera_options=options,
            on_color=chosen.begin_color,
            max_instances=max_instances,
            max_materials=max_materials,
            max_lights=max_lights,
        )
        self.label_objects = _labels.objects(model)
        all_worlds = WorldMask(device, self.scene.worlds)
        context = chosen.context(device, self._scene, all_worlds)

        kernels = [*chosen.kernels, *_poses.kernels(has_fixed_geoms=bool(fixed.any()))]
        with device.compiling(kernels):
            with ThreadPoolExecutor(1) as pool:  # Copying fills the time in which meshes are built.
                detached = pool.submit(batch.assets[0].detach)
                built = chosen.build(context, batch)
            detached.result()
            self._scene.settle()
            self._scene.look_options |= built.camera_options
            optics = Cameras(context, chosen.optics)
            updater = Updater(batch, [optics, *built.parts], all_worlds)
            poses = _poses.Poses(context, built.movers)
            poses.update(built.at_rest, batch, all_worlds, fallback=batch)
        self.cameras = {}
        enqueuer = Enqueuer(
            device,
            updater,
            poses,
            all_worlds,
            self.cameras,
            scenery=built.scenery,
        )
        self._held: _Parts | None = _Parts(
            chosen, device, all_worlds, optics, updater, poses, enqueuer
        )
        self.scene.on_widen(enqueuer.note_change)
        for name, size in (cameras or {}).items():
            self.add_camera(name, size)
        session.on_resume(self._recover)
        chosen.warn()

    @property
    def _parts(self) -> _Parts:
        if self._held is None:
            raise kiln.Error("the renderer has been released", "FAILED_PRECONDITION")
        return self._held

    def add_camera(self, name: Name, size: tuple[int, int], **options: Any) -> kiln.Camera:  # noqa: ANN401
        """Adds one of the model's cameras to `cameras`, with options of its own."""
        camera = self._id_of(mujoco.mjtObj.mjOBJ_CAMERA, "camera", name, self._model.ncam)
        self._drop_released_cameras()
        if name in self.cameras:
            raise kiln.InvalidArgumentError(f"the renderer already draws the camera {name!r}")
        width, height = extend.camera_size(name, size)
        chosen = self._options | options
        if "noise" not in options and (shared := chosen.get("noise")) is not None:
            chosen["noise"] = own_noise(shared, camera)
        batch = self._parts.updater.batch
        self.cameras[name] = self._parts.cameras.add(batch, camera, (width, height), chosen)
        self._parts.enqueuer.note_change()
        return self.cameras[name]

    def _drop_released_cameras(self) -> None:
        if self.scene.released:  # A released renderer must raise, and not draw nothing.
            return
        for name in [name for name, camera in self.cameras.items() if camera.released]:
            del self.cameras[name]

    @property
    def fixed_geoms(self) -> NDArray[np.intp]:
        """The ids of those that have no body so far, and so take no memory in any world."""
        return np.flatnonzero(self._scene.numbering.of_geoms < 0)

    def geom_body(self, name: Name) -> int:
        """The body of `scene` that has a geom's pose, whether or not the geom is drawn.

        One of the `fixed_geoms` gets its body now, for which this waits.
        """
        geom = self._id_of(mujoco.mjtObj.mjOBJ_GEOM, "geom", name, self._model.ngeom)
        return self._scene.bodies_of([geom])[0]

    def geom_instances(self, name: Name) -> list[int]:
        """A geom's columns in `scene.visible`, `scene.colors` and their like.

        It has none if it is not drawn, and more than one once worlds give it different types.
        """
        geom = self._id_of(mujoco.mjtObj.mjOBJ_GEOM, "geom", name, self._model.ngeom)
        return list(self._scene.instances_of_geoms.get(geom, ()))

    def camera_body(self, name: Name) -> int:
        """The same for a camera. From now on, data must have placed the cameras."""
        camera = self._id_of(mujoco.mjtObj.mjOBJ_CAMERA, "camera", name, self._model.ncam)
        body = self._scene.numbering.cameras[camera]
        self._scene.use_body(body)
        return body

    def _id_of(self, kind: mujoco.mjtObj, noun: str, name: Name, count: int) -> int:
        if isinstance(name, str):
            found = int(mujoco.mj_name2id(self._model, kind, name))
        else:
            found = extend.integer(f"a {noun}", name, _INT32)
        if 0 <= found < count:
            return found
        known = [mujoco.mj_id2name(self._model, kind, each) or each for each in range(count)]
        raise kiln.InvalidArgumentError(f"the model has no {noun} {name!r}; it has {known}")

    def update(
        self,
        data: Struct,
        model: Struct = None,
        *,
        mask: kiln.Data = None,
        indices: kiln.Data = None,
        worlds: kiln.Data = None,
    ) -> None:
        """Takes the worlds' poses, and perhaps their looks. It has taken them when it returns.

        Each array has a first axis for the worlds; or it has none, or one of 1, and stands for all.
        Arrays on this process's GPU are copied there, after the work that made them. With a model,
        for only some worlds, or with `fixed_geoms`, it waits for the session's own stream.
        If it raises, the looks stay as they were, and it can be called again.

        Args:
            data: an `MjData` for each world, or one for all; or MuJoCo Warp's or MJX's data; or a
                mapping of such arrays by name. Its kinematics must have been worked out.
            model: the same for models. Each field that it has stays in force until it is given
                again, and the others keep their values. One that cannot vary is an error, as is
                naming one whose effect comes through the data, such as `geom_pos`.
            mask: changes only these worlds, as in `Camera.render`. If they are on the host, a list
                of `MjData` or `MjModel` may have one for each that is chosen.
            indices: the same, in any order. But with a list, indices that name every world must be
                sorted, since the list could follow either their order or the worlds'. So for
                resets, give a list of all worlds with sorted indices, or with a mask.
            worlds: either of those.
        """
        chosen = self._parts.all_worlds
        if mask is not None or indices is not None or worlds is not None:
            session, count = self._parts.device.session, chosen.count
            selection = extend.select(
                session, "the renderer", count, mask=mask, indices=indices, worlds=worlds
            )
            if selection and selection.listed is not None and not selection.listed.size:
                return
            chosen = WorldMask(self._parts.device, count, selection)
        data = chosen.expand("data", data)
        _check_names(data, model)
        self._parts.updater.roll_back()
        if model is None:
            self._parts.poses.update(data, self._parts.updater.batch, chosen)
            return
        before, fields = self._parts.updater.batch, chosen.expand("model", model)
        with (
            self._parts.enqueuer.editing(),
            self._parts.updater.transaction(fields, chosen) as batch,
        ):
            if not batch.is_like(before):
                self._parts.enqueuer.note_change()
            self._parts.poses.update(data, batch, chosen, fallback=before)
            self._parts.look.follow(batch)

    def enqueue(
        self,
        data: Struct,
        stream: object,
        *,
        model: Mapping[str, kiln.Data] | None = None,
        mask: kiln.Data = None,
        sensors: Iterable[kiln.Sensor] | None = None,
        inputs: Mapping[kiln.Buffer, kiln.Data] | None = None,
        outputs: Mapping[kiln.Buffer, kiln.Data] | None = None,
    ) -> None:
        """`update` and `render` in the order of a GPU's stream, as `Graph.enqueue` has it.

        The pictures land in each camera's `outputs`. A CUDA graph that captures this reads the same
        arrays at each replay, and follows later changes to the renderer and its scene. A value that
        `update` would refuse fails the launch, and the session's next call raises; but a colour may
        overshoot its range by 1. With `fixed_geoms`, the first call of a kind that is not captured
        waits for the stream, to see which differ. In a large scene, later launches can move only 16
        others in each world, and fail beyond that.

        Args:
            data: as for `update`. Arrays on a GPU must be contiguous.
            stream: PyTorch's, Warp's or CuPy's, or its handle. With None, the caller waits.
            model: fields by name, each with a row for every world. They are taken whole, whatever
                the mask. Those that decide what the scene holds, such as `geom_dataid` and
                `cam_fovy`, are for `update`.
            mask: a bool or a byte for each world. Only those chosen are posed and drawn.
            sensors: those of `scene` to draw, in place of `cameras`.
            inputs: what the stream first copies into other buffers, such as a sensor's `mounts`.
            outputs: where it then copies each of these buffers.
        """
        fields = extend.by_name("model", model)
        data = self._parts.all_worlds.expand("data", data)
        _check_names(data, fields)
        listed = None if sensors is None else extend.sensor_list(sensors)
        if not isinstance(inputs, Mapping | None):
            raise extend.refusal("inputs", "an array or a tensor for each kiln.Buffer", inputs)
        *earlier, (graph, copied) = self._parts.enqueuer.prepare(data, stream, fields, mask, listed)
        for each, its_inputs in earlier:
            each.enqueue(stream, inputs=its_inputs)
        graph.enqueue(stream, inputs={**copied, **(inputs or {})}, outputs=outputs)

    def arrays_of(self, data: Struct) -> dict[str, kiln.Data]:
        """Those of the data's arrays that `update` and `enqueue` read, by name."""
        return self._parts.poses.arrays_of(data)

    def fields_of(
        self, model: Struct, data: Struct
    ) -> tuple[dict[str, kiln.Data], dict[str, kiln.Data]]:
        """The model's fields that may vary and that are read beside this data, by name.

        First come those that `enqueue` takes, and then those that only `update` does. The contents
        of meshes, height fields and textures are left out.
        """
        streamed, others = self._parts.updater.batch.variable_in(model)
        unread = _unread_beside(data)
        return {name: each for name, each in streamed.items() if name not in unread}, others

    def render(
        self, *, mask: kiln.Data = None, indices: kiln.Data = None, worlds: kiln.Data = None
    ) -> dict[Name, kiln.Frame]:
        """Draws each camera, in all worlds or some, as `Session.render` does."""
        self._parts.updater.roll_back()
        self._drop_released_cameras()
        frames = self._parts.device.session.render(
            self.cameras.values(), mask=mask, indices=indices, worlds=worlds
        )
        return dict(zip(self.cameras, frames, strict=True))

    def _recover(self, lost: range) -> None:
        if self.scene.released:
            return
        self._parts.poses.redo(lost)
        try:
            self._scene.settle()
            self._parts.updater.roll_back()
        except kiln.Error as error:
            # Any other failure is left for the next `update` or `render`, which try again.
            if error.code == "ABORTED":
                raise

    def release(self) -> None:
        """Lets go of the scene, the cameras and all else that it has in the session."""
        if self._held:
            self._held.enqueuer.release()
            self._held.device.empty.release()
        self._held = None
        for camera in self.cameras.values():
            camera.release()
        self.scene.release()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()


def _groups(noun: str, groups: Iterable[int]) -> list[int]:
    if not isinstance(groups, Iterable):
        raise extend.refusal(f"{noun}_groups", "a list", groups)
    return [extend.integer(f"a {noun} group", group, _INT32) for group in groups]


def _unread_beside(data: Struct) -> Sequence[str]:
    """The model's fields that place lights, if the data has placed them."""
    return _poses.FIELDS if _fields.present(data, ["light_xpos"]) else ()


def _check_names(data: Struct, model: Struct) -> None:
    """Refuses arrays that are given to `update` by name where they would have no effect."""
    if isinstance(data, Mapping) and (
        names := [name for name in data if str(name).partition(".")[0] in _OF_MODELS_ALONE]
    ):
        raise kiln.InvalidArgumentError(
            f"the data has {names}, but a model's fields go in update's second argument"
        )
    if model is not None and isinstance(model, Mapping):  # The first test is far quicker.
        unread = _unread_beside(data)
        if names := [n for n in model if n in unread or _OF_KINEMATICS.fullmatch(str(n))]:
            raise kiln.InvalidArgumentError(
                f"to change {names}, change the model and call mj_forward, or its like: the "
                "renderer takes those poses from the data"
            )

"""A Newton model's worlds, with their cameras."""

import inspect
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import newton
import newton.utils
import numpy as np
import warp as wp
from newton.sensors import SensorCamera
from numpy.typing import ArrayLike, NDArray

import kiln
from kiln import extend
from kiln.newton import _cameras, _insides, _labels, _particles, _shapes
from kiln.newton._bodies import Bodies
from kiln.newton._columns import NONE
from kiln.newton._enqueue import Enqueuer
from kiln.newton._labels import Labels
from kiln.newton._lights import Lights
from kiln.newton._passes import Context, Pass
from kiln.newton._patterns import Pattern
from kiln.newton._shapes import Shapes
from kiln.newton._steps import Steps
from kiln.newton._surfaces import Surfaces
from kiln.newton._textures import Textures

if TYPE_CHECKING:
    from typing_extensions import Self

_Mode = SensorCamera.DeformableSurfaceMode
_CAMERA_KEYWORDS = [
    name
    for name in inspect.getfullargspec(kiln.Scene.add_camera).kwonlyargs
    if name not in ("body", *_cameras.PLACEMENT)
]
_FLAGS = range(2**31)


class Renderer:
    """Draws each world of a Newton model, as `newton.sensors.SensorCamera` does.

    Each step reads the state, and also the model's transforms, scales, colours and the like. So
    edits to those need no call of their own, and no BVH needs refitting. Each world starts at the
    model's own state. What the model has and it cannot draw is named in a `KilnWarning`. Call it
    from one thread at a time.
    """

    scene: kiln.Scene
    """To which more can be added, such as a lidar on the body that `scene_body` gives."""
    cameras: dict[str, kiln.Camera]
    """What `render` draws. One that has been released is dropped."""
    label_shapes: NDArray[np.int32]
    """`[worlds, labels]`: the index of the shape that each `label` is in each world.

    Copies of a world give their shapes the same labels. It has -2 for particles, -3 for deformable
    surfaces and -4 for what is added to `scene`; and last -1, which a label of -1 finds.
    """

    def __init__(
        self,
        session: kiln.Session,
        model: newton.Model,
        *,
        cameras: Mapping[str, tuple[int, int]] | None = None,
        render_config: SensorCamera.RenderConfig | None = None,
        shape_flags: int = newton.ShapeFlags.VISIBLE,
        deformable_surface_mode: SensorCamera.DeformableSurfaceMode = _Mode.BOTH,
        **options: Any,  # noqa: ANN401
    ) -> None:
        """Loads the model into a new scene.

        Args:
            session: where it draws.
            model: which it keeps, and reads at each step.
            cameras: a width and a height for each of the model's cameras to draw, by a glob that
                matches its label in each world.
            render_config: as for `SensorCamera`, and as it is now. By default there are no textures
                and no shadows.
            shape_flags: the shapes that have any of these are drawn, as in `bvh_build_shapes`.
            deformable_surface_mode: as for `SensorCamera`.
            **options: for all cameras, as for `Scene.add_camera`: such as `outputs` and
                `supersampling`. By default `shadows`, `cull_backfaces`, `encoding` and `far` follow
                `render_config`, and `mipmaps` is false.
        """
        extend.instance("session", session, kiln.Session)
        if not isinstance(model, newton.Model):
            raise extend.refusal("model", "a newton.Model, as a builder's finalize gives", model)
        config = SensorCamera.RenderConfig() if render_config is None else render_config
        if not isinstance(config, SensorCamera.RenderConfig):
            raise extend.refusal("render_config", "a SensorCamera.RenderConfig", config)
        if deformable_surface_mode not in list(_Mode):
            wanted = "a SensorCamera.DeformableSurfaceMode"
            raise extend.refusal("deformable_surface_mode", wanted, deformable_surface_mode)
        flags = extend.integer("shape_flags", shape_flags, _FLAGS)
        sizes = extend.by_name("cameras", cameras)
        # A keyword that no camera takes is an error even before there is a camera.
        if unknown := [name for name in options if name not in _CAMERA_KEYWORDS]:
            known = [*inspect.getfullargspec(Renderer).kwonlyargs, *_CAMERA_KEYWORDS]
            raise TypeError(
                f"Renderer() got an unexpected keyword argument {unknown[0]!r}; it takes "
                f"{', '.join(known)}"
            )
        self._defaults, self._options = _camera_defaults(config), options

        self._bodies = Bodies(model)
        self.scene = session.scene(model.world_count, self._bodies.count, label="kiln.newton")
        self._context = context = Context(session, model, self.scene)
        has_globals = bool(config.enable_global_world)
        textures = Textures(session) if config.enable_textures else None
        if textures and config.texture_projection_mode != SensorCamera.TextureProjectionMode.CUBIC:
            extend.warn("kiln.newton does not draw triplanar textures, but projects them as CUBIC")

        shapes = Shapes(
            context, self._bodies, flags=flags, has_globals=has_globals, textures=textures
        )
        self._instances = shapes.instances
        labels = Labels.after(len(self._instances.types))
        self.label_shapes = _labels.shapes_of_labels(self._instances.shapes)
        self.scene.default_label = labels.added
        passes = [*self._bodies.passes(context), *shapes.passes()]
        if config.enable_particles:
            passes += _particles.add(context, labels.particle, has_globals=has_globals)
        surfaces = Surfaces(
            context,
            labels.surface,
            mode=deformable_surface_mode,
            has_globals=has_globals,
            textures=textures,
        )
        has_ambient = bool(config.enable_ambient_lighting)
        self._lights = Lights(self.scene, model.up_axis, has_ambient=has_ambient)

        self._steps = Steps(context, passes + surfaces.passes)
        self.cameras = self._steps.cameras
        self._enqueuer = Enqueuer(context, self._steps)
        self.scene.on_widen(self._enqueuer.note_change)
        self._steps.update(model)  # A model has its first state's arrays.
        for name, size in sizes.items():
            self.add_camera(name, size)

    def add_camera(
        self,
        name: str,
        size: tuple[int, int],
        *,
        camera: Pattern | None = None,
        site: Pattern | None = None,
        body: Pattern | None = None,
        xform: kiln.Data = None,
        **options: Any,  # noqa: ANN401
    ) -> kiln.Camera:
        """Adds one to `cameras`. It looks along its -Z with +Y up, as Newton's do.

        Cameras, sites and bodies are chosen by a glob of their labels, a list of those, a regular
        expression, or indices. A global one serves all worlds. At most one may match in each world,
        and a world that has none sees nothing.

        Args:
            name: its key. If no keyword says where it is, this is also its `camera`.
            size: its width and height.
            camera: the model's, whose place, lens and clipping range it takes.
            site: whose place it takes.
            body: what it moves with.
            xform: its place on `body`, or else in the world: a `wp.transform`, or one for each
                world. A Warp array of them is read anew at each step.
            **options: as for `Scene.add_camera`, such as `fov_y_degrees`. In place of `xform`, it
                takes `position`, and `quat_wxyz` or `look_at`, which keeps the model's up axis up.
        """
        context, bodies, model = self._context, self._bodies, self._context.model
        if not isinstance(name, str):
            raise extend.refusal("a camera's name", "text", name)
        self._steps.drop_released_cameras()
        if name in self.cameras:
            raise kiln.InvalidArgumentError(f"the renderer already draws the camera {name!r}")
        width, height = extend.camera_size(name, size)
        placement = [each for each in _cameras.PLACEMENT if each in options]
        places = {"camera": camera, "site": site, "xform": xform}
        given = [each for each, value in places.items() if value is not None] + placement[:1]
        if body is not None and (camera is not None or site is not None):
            given.append("body")
        if len(given) > 1:
            raise kiln.InvalidArgumentError(
                f"{given[0]} and {given[1]} both say where the camera {name!r} is: give one"
            )

        options = self._options | options
        carrier = self.scene_body(body) if placement and body is not None else None
        if placement:
            options = _cameras.upright(model.up_axis, options)
            made = self.scene.add_camera(width, height, body=carrier, **self._defaults | options)
            passes: list[Pass] = []
        else:
            if site is not None:
                mount = _cameras.of_site(model, site)
            elif body is None and xform is None:
                mount = _cameras.of_camera(model, name if camera is None else camera)
            else:
                carriers = None if body is None else bodies.find(body)
                mount = _cameras.of_xform(self.scene.worlds, xform, carriers)
            made, passes = _cameras.add(
                context, bodies, mount, (width, height), defaults=self._defaults, options=options
            )
        self._steps.add_camera(name, made, passes)
        self._enqueuer.note_change()
        chosen = self._defaults | options
        if chosen["cull_backfaces"] and not chosen.get("ignore_body"):
            what = f"the inside of a shape that the camera {name!r} is in, with cull_backfaces"
            _shapes.warn(model, what, _insides.find(self.scene, self._instances, made, carrier))
        return made

    def scene_body(self, body: Pattern) -> int:
        """The body of `scene` with the pose of one of the model's, chosen as in `add_camera`."""
        found = self._bodies.find(body)
        return self._bodies.only(f"body={body!r}", found[found != NONE])

    def create_default_light(
        self,
        *,
        enable_shadows: bool = True,
        direction: ArrayLike | None = None,
        color: ArrayLike | None = None,
    ) -> None:
        """Adds the sun of `SensorCamera.create_default_light`, in place of the last call's.

        Its shadows show only if `render_config` enables them too. `scene` takes any other lights.
        """
        self._lights.set_sun(direction, color, has_shadow=enable_shadows)

    def set_ambient_light(
        self, sky_color: ArrayLike, ground_color: ArrayLike | None = None
    ) -> None:
        """The linear RGB of the light from above, and from below, which by default is the same."""
        self._lights.set_ambient(sky_color, sky_color if ground_color is None else ground_color)

    def update(self, state: newton.State) -> None:
        """Takes the state's `body_q` and `particle_q`, and the model as it now is.

        It has taken them when it returns, and does not wait for the daemon. Arrays on this
        process's GPU are copied there, after the work that made them. If a shape has changed in a
        way that cannot be drawn, the session's next wait or read raises.
        """
        self._steps.update(state)

    def render(
        self, *, mask: kiln.Data = None, indices: kiln.Data = None, worlds: kiln.Data = None
    ) -> dict[str, kiln.Frame]:
        """Draws each camera, in all worlds or some, as `Session.render` does."""
        self._steps.drop_released_cameras()
        frames = self._context.session.render(
            self.cameras.values(), mask=mask, indices=indices, worlds=worlds
        )
        return dict(zip(self.cameras, frames, strict=True))

    def enqueue(
        self,
        state: newton.State,
        stream: object = None,
        *,
        mask: kiln.Data = None,
        sensors: Iterable[kiln.Sensor] | None = None,
        outputs: Mapping[kiln.Buffer, kiln.Data] | None = None,
    ) -> None:
        """`update` and `render` in the order of a GPU's stream, as `Graph.enqueue` has it.

        The pictures land in each camera's `outputs`. A CUDA graph that captures this reads the same
        arrays at each replay, and follows later changes to the renderer and its scene.

        Args:
            state: as for `update`.
            stream: Warp's, PyTorch's or CuPy's, or its handle. By default it is Warp's current one
                on the model's device; and if that is the CPU, the caller waits.
            mask: a bool or a byte for each world. Only those chosen are drawn.
            sensors: those of `scene` to draw, in place of `cameras`.
            outputs: where the stream then copies each of these buffers.
        """
        listed = None if sensors is None else extend.sensor_list(sensors)
        device = self._context.model.device
        if stream is None and device.is_cuda:
            stream = wp.get_stream(device)
        graph, copied = self._enqueuer.prepare(state, stream, mask, listed)
        graph.enqueue(stream, inputs=copied, outputs=outputs)
        self._steps.note_enqueued()

    def shape_indices(self, labels: kiln.Data) -> NDArray[np.uint32]:
        """Newton's `shape_index_image`, on the host, for a sensor's `label` output.

        `label_shapes` serves on a GPU. Its negative numbers are Newton's own, as int32.
        """
        return _labels.to_shape_indices(self.label_shapes, np.asarray(labels))

    def release(self) -> None:
        """Lets go of the scene and the cameras."""
        self._enqueuer.release()
        self._steps.release()
        self._lights.release()
        self._context.release()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()


def _camera_defaults(config: SensorCamera.RenderConfig) -> kiln.CameraOptions:
    is_linear = config.output_color_space == newton.utils.ColorSpace.LINEAR
    return {
        "encoding": "linear" if is_linear else "srgb",
        "shadows": bool(config.enable_shadows),
        "cull_backfaces": bool(config.enable_backface_culling),
        "mipmaps": False,
        "far": config.max_distance,
    }

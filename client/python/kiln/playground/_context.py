"""What MJX's render calls know as a render context."""

import inspect
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco import mjx

import kiln
import kiln.jax
from kiln import extend
from kiln.mujoco import Renderer

# One for all active cameras, or one for each.
_Flags: TypeAlias = bool | Sequence[bool] | None

# For each output: the keyword that asks for it, and the bit of a camera's `output` that does.
_OUTPUTS = {
    "color": ("render_rgb", mujoco.mjtCamOutBit.mjCAMOUT_RGB),
    "depth": ("render_depth", mujoco.mjtCamOutBit.mjCAMOUT_DEPTH),
    "label": ("render_seg", mujoco.mjtCamOutBit.mjCAMOUT_SEG),
}
# These choose how MuJoCo Warp computes a picture, and not what is in it.
_WITHOUT_EFFECT = ("use_fast_math", "use_precomputed_rays", "deterministic", "backend")
LEVELS = 255


class _View(NamedTuple):
    camera: int
    size: tuple[int, int]
    outputs: list[str]


@jax.tree_util.register_static
class RenderContext:
    """Takes the arguments of `mjx.create_render_context`, and is its own `pytree`."""

    def __init__(
        self,
        mjm: mujoco.MjModel,
        nworld: int,
        devices: Sequence[str] | None = None,
        *,
        cam_res: Sequence[Any] | None = None,
        cam_active: Sequence[bool | int | str] | None = None,
        render_rgb: _Flags = None,
        render_depth: _Flags = None,
        render_seg: _Flags = None,
        use_textures: bool = True,
        use_shadows: bool = False,
        enabled_geom_groups: Iterable[int] = (0, 1, 2),
        render_skybox: bool = False,
        enable_backface_culling: bool = True,
        samples_per_pixel: int = 1,
        **others: object,
    ) -> None:
        if unknown := [name for name in others if name not in _WITHOUT_EFFECT]:
            known = [*inspect.getfullargspec(type(self)).kwonlyargs, *_WITHOUT_EFFECT]
            raise kiln.InvalidArgumentError(f"Kiln's render context takes {known}, not {unknown}")
        if devices is not None and len(devices) != 1:
            raise kiln.InvalidArgumentError(
                f"devices is {devices}, but Kiln's render context draws on one: run a process for "
                "each"
            )
        wanted = {"color": render_rgb, "depth": render_depth, "label": render_seg}
        self.nworld, self._model = nworld, mjm
        self._views = _views(mjm, _active_cameras(mjm, cam_active), cam_res, wanted)
        self._session = extend.connect_or_start(devices[0] if devices else _adapter(), "mjx")
        self._options: dict[str, Any] = {
            "worlds": nworld,
            "geom_groups": list(enabled_geom_groups),
            "textures": use_textures,
            "skybox": render_skybox,
            "shadows": use_shadows,
            "cull_backfaces": enable_backface_culling,
            "supersampling": samples_per_pixel,
        }
        # By the fields that a call gives. A field keeps its value, so others must not share one.
        self._renderers = {frozenset[str](): self._new_renderer()}

    def pytree(self) -> "RenderContext":
        return self

    def _new_renderer(self) -> Renderer:
        renderer = Renderer(self._session, self._model, **self._options)
        for camera, size, outputs in self._views:
            if outputs:
                renderer.add_camera(camera, size, outputs=outputs)
        return renderer

    def draw(self, model: mjx.Model, data: mjx.Data) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Colour, depth and segmentation, with all cameras' pixels along one axis as in MJX."""
        plain = self._renderers[frozenset()]
        streamed, others = plain.fields_of(model, data)
        fields = {n: each for n, each in (streamed | others).items() if self._may_differ(n, each)}
        if (key := frozenset(fields)) not in self._renderers:
            self._renderers[key] = self._new_renderer()
        frames = kiln.jax.render(self._renderers[key], data, fields).values()
        batch = data.qpos.shape[:-1]

        def joined(output: str, dtype: type, *channels: int) -> jax.Array:
            images = [
                frame[output].reshape(*batch, -1, *channels) for frame in frames if output in frame
            ]
            return jnp.concatenate([jnp.zeros((*batch, 0, *channels), dtype), *images], len(batch))

        red, green, blue = jnp.moveaxis(joined("color", np.uint8, 3).astype(np.uint32), -1, 0)
        packed = np.uint32(LEVELS << 24) | red << 16 | green << 8 | blue
        objects = jnp.asarray(plain.label_objects)[joined("label", np.int32)]
        return packed, joined("depth", np.float32), objects

    def _may_differ(self, name: str, field: jax.Array) -> bool:
        """From the `MjModel`'s. Randomised fields are traced."""
        if isinstance(field, jax.core.Tracer):
            return True
        values = np.asarray(field)
        return not np.array_equal(values, getattr(self._model, name).astype(values.dtype))

    def image(self, index: int, output: str, pixels: jax.Array) -> jax.Array:
        """`[..., height, width]` of the active camera with that index, from `[..., pixels]`."""
        if not (0 <= index < len(self._views) and output in self._views[index].outputs):
            raise kiln.InvalidArgumentError(
                f"the render context has no active camera {index} with {_OUTPUTS[output][0]} set"
            )
        start = sum(w * h for _, (w, h), outputs in self._views[:index] if output in outputs)
        width, height = self._views[index].size
        return pixels[..., start : start + width * height].reshape(
            *pixels.shape[:-1], height, width
        )


def _adapter() -> str:
    device = jax.config.jax_default_device or jax.local_devices()[0]
    if isinstance(device, str):
        device = jax.local_devices(backend=device)[0]
    return "cpu" if device.platform == "cpu" else f"cuda:{device.local_hardware_id}"


def _active_cameras(model: mujoco.MjModel, active: Sequence[bool | int | str] | None) -> list[int]:
    if active is None:
        return list(range(model.ncam))
    if np.asarray(active).dtype != np.bool_:
        return [model.camera(each).id for each in active]
    if len(active) != model.ncam:
        raise extend.refusal("cam_active", f"a flag for each of the {model.ncam} cameras", active)
    return np.flatnonzero(active).tolist()


def _views(
    model: mujoco.MjModel,
    cameras: list[int],
    sizes: Sequence[Any] | None,
    wanted: dict[str, _Flags],
) -> list[_View]:
    """What is not given is as the model has it."""

    def for_each(name: str, given: object, of_model: kiln.Data) -> list[Any]:
        values = np.asarray(of_model[cameras] if given is None else given)
        if values.shape == of_model.shape and len(values) != len(cameras):
            values = values[cameras]
        try:
            return list(np.broadcast_to(values, of_model[cameras].shape).tolist())
        except ValueError:
            expected = f"one value, or one for each of the {len(cameras)} active cameras"
            raise extend.refusal(name, expected, given) from None

    resolutions = for_each("cam_res", sizes, model.cam_resolution)
    flags = {
        output: for_each(keyword, wanted[output], (model.cam_output & int(bit)) != 0)
        for output, (keyword, bit) in _OUTPUTS.items()
    }
    return [
        _View(camera, tuple(resolutions[i]), [output for output in flags if flags[output][i]])
        for i, camera in enumerate(cameras)
    ]

"""Has MJX's render calls, and so MuJoCo Playground's vision tasks, drawn by Kiln."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from mujoco import mjx

from kiln.playground._context import LEVELS, RenderContext

__all__ = ["install", "uninstall"]


def install() -> None:
    """Render contexts that MJX makes from now on are Kiln's, on JAX's default device.

    They use the running daemon, or else start one that ends with this process.
    """
    mjx.create_render_context = RenderContext
    for name, ours in _CALLS.items():
        setattr(mjx, name, _either(ours, _OWN[name]))


def uninstall() -> None:
    """Contexts that are made from now on are MuJoCo Warp's. The others stay Kiln's."""
    mjx.create_render_context = _OWN["create_render_context"]


def _refit_bvh(m: mjx.Model, d: mjx.Data, ctx: RenderContext) -> mjx.Data:
    return d


def _render(m: mjx.Model, d: mjx.Data, ctx: RenderContext) -> tuple[Any, ...]:
    return *ctx.draw(m, d)[:2], d


def _render_with_segmentation(m: mjx.Model, d: mjx.Data, ctx: RenderContext) -> tuple[Any, ...]:
    return *ctx.draw(m, d), d


def _get_rgb(rc: RenderContext, cam_id: int, rgb_data: jax.Array) -> jax.Array:
    channels = rc.image(cam_id, "color", rgb_data)[..., None] >> np.array([16, 8, 0], np.uint32)
    return (channels & LEVELS).astype(np.float32) / LEVELS


def _get_depth(
    rc: RenderContext, cam_id: int, depth_data: jax.Array, depth_scale: float
) -> jax.Array:
    return jnp.clip(rc.image(cam_id, "depth", depth_data)[..., None] / depth_scale, 0, 1)


def _get_segmentation(rc: RenderContext, cam_id: int, seg_data: jax.Array) -> jax.Array:
    return rc.image(cam_id, "label", seg_data[..., 0])


# By MJX's names. Their parameters have MJX's too.
_CALLS: dict[str, Callable[..., Any]] = {
    call.__name__.removeprefix("_"): call
    for call in (
        _refit_bvh,
        _render,
        _render_with_segmentation,
        _get_rgb,
        _get_depth,
        _get_segmentation,
    )
    if hasattr(mjx, call.__name__.removeprefix("_"))
}
_OWN = {name: getattr(mjx, name) for name in ("create_render_context", *_CALLS)}


def _either(ours: Callable[..., Any], theirs: Callable[..., Any]) -> Callable[..., Any]:
    """A call that goes to whichever made its context."""

    @functools.wraps(theirs)
    def call(*args: object, **keywords: object) -> object:
        is_ours = any(isinstance(each, RenderContext) for each in (*args, *keywords.values()))
        return (ours if is_ours else theirs)(*args, **keywords)

    return call

"""Kiln's frames and stored graphs as JAX operations, which work under `jit`, `vmap` and `scan`.

Each is an XLA foreign call. On a GPU it is ordered on XLA's stream, and the host does not wait.
`vmap`'s axis is the worlds. Results are ordinary arrays, through which no gradient flows.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap
from jax.experimental.buffer_callback import ExecutionContext, buffer_callback

import kiln
from kiln import extend

if TYPE_CHECKING:
    from kiln.mujoco import Renderer

__all__ = ["call", "render"]

# Buffers, or arrays, in any of JAX's containers.
PyTree: TypeAlias = Any

# It is given a stream or None, XLA's memory for each input, and that for each output buffer.
_Enqueue: TypeAlias = Callable[
    [int | None, Sequence[kiln.Data], Mapping[kiln.Buffer, kiln.Data]], None
]

# XLA's CPU back end runs calls side by side, and they may share buffers.
_lock = threading.Lock()
_DLPACK_HOST = 1


def render(
    renderer: "Renderer",
    data: object,
    model: Mapping[str, jax.Array] | None = None,
    *,
    sensors: Mapping[str, kiln.Sensor] | None = None,
) -> dict[str | int, dict[str, jax.Array]]:
    """Each output of each of the renderer's cameras, as `Renderer.enqueue` draws them.

    Args:
        renderer: its cameras are those that it has when the call is traced.
        data: MJX's, of either implementation, or its arrays by name: of all worlds, or under
            `vmap` of one. Its kinematics must have been worked out.
        model: the fields that differ between worlds or steps, by name, in the same way. Those that
            only `Renderer.update` takes, such as `cam_fovy`, make XLA's host thread wait.
        sensors: those of the renderer's scene to draw in place of its cameras, by any names.
    """
    of_data = {name: _narrowed(each) for name, each in renderer.arrays_of(data).items()}
    of_model = {name: _narrowed(each) for name, each in extend.by_name("model", model).items()}
    for_update = renderer.fields_of(of_model, of_data)[1].keys()
    drawn: dict[str | int, kiln.Sensor] = {
        name: extend.instance("a sensor", each, kiln.Sensor)
        for name, each in extend.by_name("sensors", sensors).items()
    }
    if sensors is None:
        drawn = {name: each for name, each in renderer.cameras.items() if not each.released}

    def enqueue(
        stream: int | None, inputs: Sequence[kiln.Data], outputs: Mapping[kiln.Buffer, kiln.Data]
    ) -> None:
        arrays = dict(zip(of_data, inputs[: len(of_data)], strict=True))
        fields = dict(zip(of_model, inputs[len(of_data) :], strict=True))
        if for_update:
            renderer.update(arrays, {name: fields.pop(name) for name in for_update})
        renderer.enqueue(arrays, stream, model=fields, sensors=drawn.values(), outputs=outputs)

    inputs = [*of_data.values(), *of_model.values()]
    is_one_world = any(each.ndim == 2 for name, each in of_data.items() if name.endswith("xpos"))  # noqa: PLR2004
    buffers = [each for sensor in drawn.values() for each in sensor.outputs.values()]
    rows = renderer.scene.worlds if is_one_world else None
    # Noise differs at each call, so XLA must not take two with equal inputs for one.
    has_noise = any(each.noise_seed is not None for each in drawn.values())
    results = iter(
        _apply(enqueue, inputs, [rows] * len(inputs), buffers, has_side_effect=has_noise)
    )
    return {name: {key: next(results) for key in each.outputs} for name, each in drawn.items()}


def call(graph: kiln.Graph, inputs: Mapping[kiln.Buffer, jax.Array], outputs: PyTree) -> PyTree:
    """Launches a stored graph. Only the flow of data orders two calls.

    Args:
        graph: it runs at each call, even if no result is used.
        inputs: what is first copied into each of these buffers. Under `vmap`, an array may have
            one of its buffer's rows, and the results then have one row each.
        outputs: the buffers whose contents are returned afterwards, in the same containers.
    """
    extend.instance("graph", graph, kiln.Graph)
    if not isinstance(inputs, Mapping):
        raise extend.refusal("inputs", "an array for each kiln.Buffer", inputs)
    targets = [extend.instance("a key of inputs", each, kiln.Buffer) for each in inputs]
    arrays = [jnp.asarray(each) for each in inputs.values()]
    buffers, structure = jax.tree.flatten(outputs)
    for each in buffers:
        extend.instance("each of outputs", each, kiln.Buffer)

    def enqueue(
        stream: int | None, inputs: Sequence[kiln.Data], outputs: Mapping[kiln.Buffer, kiln.Data]
    ) -> None:
        graph.enqueue(stream, inputs=dict(zip(targets, inputs, strict=True)), outputs=outputs)

    rows = [_rows_lacked(*each) for each in zip(arrays, targets, strict=True)]
    distinct = list(dict.fromkeys(buffers))
    results = _apply(enqueue, arrays, rows, distinct, has_side_effect=True)
    return structure.unflatten([results[distinct.index(each)] for each in buffers])


def _narrowed(values: object) -> jax.Array:
    """The renderer reads 32 bits, which JAX's 64-bit mode would not give it."""
    array = jnp.asarray(values)
    return array.astype({"f": jnp.float32, "i": jnp.int32}.get(array.dtype.kind, array.dtype))


def _rows_lacked(array: jax.Array, buffer: kiln.Buffer) -> int | None:
    """The buffer's rows, if the array has just one of them."""
    if array.dtype != buffer.dtype or array.shape not in (buffer.shape, buffer.shape[1:]):
        raise kiln.InvalidArgumentError(
            f"{buffer!r} takes an array like itself, or under vmap like one of its rows, and not "
            f"{array.dtype} {list(array.shape)}"
        )
    return None if array.shape == buffer.shape else buffer.shape[0]


def _apply(
    enqueue: _Enqueue,
    inputs: Sequence[jax.Array],
    rows: Sequence[int | None],
    outputs: Sequence[kiln.Buffer],
    *,
    has_side_effect: bool,
) -> list[jax.Array]:
    """`rows` is None for an input that is whole, and else says of how many it is one."""

    def callback(context: ExecutionContext, results: Sequence[Any], *arrays: Any) -> None:  # noqa: ANN401
        on_gpu = any(each.__dlpack_device__()[0] != _DLPACK_HOST for each in (*results, *arrays))
        with _lock:
            stream = context.stream if on_gpu else None
            enqueue(stream, arrays, dict(zip(outputs, results, strict=True)))

    types = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in outputs]
    # A `vmap` over whole batches has them take turns.
    whole = buffer_callback(
        callback, types, has_side_effect=has_side_effect, vmap_method="sequential"
    )
    if any(each is not None for each in rows):
        whole = _by_rows(whole, rows, outputs)
    return list(whole(*map(jax.lax.stop_gradient, inputs)))


def _by_rows(
    whole: Callable[..., list[jax.Array]],
    rows: Sequence[int | None],
    outputs: Sequence[kiln.Buffer],
) -> Callable[..., list[jax.Array]]:
    """A function of one world, which `vmap` turns into one call of `whole`."""
    counts = {each for each in rows if each is not None}
    counts |= {each.shape[0] if each.shape else 0 for each in outputs}
    if len(counts) > 1:
        raise kiln.InvalidArgumentError(
            "under vmap, the outputs and the mapped inputs each need a row for every world, but "
            f"they have {sorted(counts)}"
        )
    (worlds,) = counts

    def of_all(size: int, are_mapped: Sequence[bool], *arrays: jax.Array) -> PyTree:
        if size != worlds:
            raise kiln.InvalidArgumentError(
                f"vmap's axis has {size} worlds, but Kiln's has {worlds}"
            )
        stacked = []
        for array, count, is_mapped in zip(arrays, rows, are_mapped, strict=True):
            if is_mapped and count is None:
                raise kiln.InvalidArgumentError(
                    f"vmap maps an input of all worlds, {list(array.shape[1:])}, beside those "
                    "of one"
                )
            repeats = count is not None and not is_mapped
            stacked.append(jnp.broadcast_to(array, (size, *array.shape)) if repeats else array)
        return whole(*stacked), [True] * len(outputs)

    def refuse(*_: object) -> None:
        raise kiln.InvalidArgumentError(
            f"the arrays are of one world, but Kiln has {worlds}: give all, or map over them "
            "with vmap, on whose axis at least one must depend"
        )

    def of_one(*arrays: jax.Array) -> list[jax.Array]:
        if worlds == 1:
            return [each[0] for each in of_all(1, [False] * len(arrays), *arrays)[0]]
        # `vmap` traces this before it replaces it, so only running it can be an error.
        types = [jax.ShapeDtypeStruct(each.shape[1:], each.dtype) for each in outputs]
        return list(buffer_callback(refuse, types)(*arrays))

    mapped = custom_vmap(of_one)
    mapped.def_vmap(of_all)
    return cast("Callable[..., list[jax.Array]]", mapped)

"""The kernels that take a model and its state to the scene."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import newton
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.newton._arrays import Input

_KERNELS = Path(__file__).with_name("kernels")


@dataclasses.dataclass(frozen=True)
class Pass:
    """A dispatch that each step repeats. Its arguments come in three kinds, by parameter."""

    kernel: kiln.Kernel
    threads: int
    fixed: Mapping[str, object]
    reads: Mapping[str, Input]
    writes: tuple[str, ...] = ()
    """The scene's buffers. They are asked for each time, since the scene may have widened them."""
    then: Callable[[], object] | None = None
    """A command that follows it."""


def inputs_of(passes: Iterable[Pass]) -> tuple[Input, ...]:
    return tuple(dict.fromkeys(each for step in passes for each in step.reads.values()))


class Context:
    """What all parts of a renderer share."""

    def __init__(self, session: kiln.Session, model: newton.Model, scene: kiln.Scene) -> None:
        self.session, self.model, self.scene = session, model, scene
        self._kernels: dict[str, kiln.Kernel] = {}
        self._assets: list[kiln.Mesh | kiln.Material] = []

    def kernel(self, file: str, entry: str, remark: str = "") -> kiln.Kernel:
        """`remark` ends its label, which a failure shows."""
        if entry not in self._kernels:
            self._kernels[entry] = self.session.compile_file(
                _KERNELS / file, entry, repeatable=True, label=f"kiln.newton {entry}{remark}"
            )
        return self._kernels[entry]

    def upload(self, **arrays: NDArray[Any]) -> dict[str, object]:
        """A kernel's arguments. They are bytes, which it may read as vectors and structs."""
        return {
            name: self.session.buffer(array.ravel().view(np.uint8), label=name)
            for name, array in arrays.items()
        }

    def index_of(self, asset: kiln.Mesh | kiln.Material) -> int:
        """As `Scene.index_of`, but the number stays the asset's even while no world shows it."""
        self._assets.append(asset)
        return self.scene.index_of(asset)

    def widen(self, passes: Iterable[Pass]) -> None:
        """Lets the scene widen now what they write, since it cannot within a capture."""
        for step in passes:
            for name in step.writes:
                getattr(self.scene, name)

    def run(self, passes: Iterable[Pass], buffers: Mapping[Input, kiln.Buffer]) -> None:
        """`buffers` hold what the passes read."""
        for step in passes:
            args = {
                **step.fixed,
                **{name: buffers[each] for name, each in step.reads.items()},
                **{name: getattr(self.scene, name) for name in step.writes},
            }
            self.session.dispatch(step.kernel, step.threads, args)
            if step.then is not None:
                step.then()

    def release(self) -> None:
        self.scene.release()
        self._kernels, self._assets = {}, []

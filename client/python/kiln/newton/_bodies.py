"""A model's bodies as a scene's."""

import newton
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.newton import _arrays, _columns, _patterns
from kiln.newton._columns import NONE, Indices
from kiln.newton._passes import Context, Pass
from kiln.newton._patterns import Pattern


class Bodies:
    """The n-th body of each world is one body of the scene, and each global body another."""

    count: int
    """Of the scene's."""

    def __init__(self, model: newton.Model) -> None:
        self._model = model
        self._world = _arrays.indices(model.body_world)
        # A body that carries something of another world must be in that world too.
        seen_in = self._world.copy()
        for bodies, worlds in (
            (model.shape_body, model.shape_world),
            (model.camera_body, model.camera_world),
        ):
            body, world = _arrays.indices(bodies), _arrays.indices(worlds)
            body, world = body[body != NONE], world[body != NONE]
            seen_in[body[self._world[body] != world]] = -1
        self._columns = _columns.arrange(seen_in, model.world_count)
        self.count = len(self._columns.first_item)

    def in_scene(self, bodies: Indices) -> NDArray[np.int32]:
        """For some of the model's. `NONE`, which is the world itself, stays that."""
        return np.append(self._columns.of_item, NONE).astype(np.int32)[bodies]

    def find(self, pattern: Pattern) -> NDArray[np.int32]:
        """The model's body that matches in each world, or `NONE`."""
        labels, worlds = self._model.body_label, self._model.world_count
        return _patterns.one_in_each_world("body", pattern, labels, self._world, worlds)

    def only(self, name: str, bodies: Indices) -> int:
        """The scene's body that all of these are."""
        first, *others = np.unique(self.in_scene(bodies)).tolist()
        if others:
            raise kiln.InvalidArgumentError(
                f"{name} needs a body that has the same place among the bodies of each world, but "
                f"it is the scene's body {first} in one and {others[0]} in another"
            )
        return int(first)

    def passes(self, context: Context) -> list[Pass]:
        table = self._columns.table
        if not table.size:
            return []
        kernel = context.kernel("bodies.slang", "place_bodies")
        reads = _arrays.inputs(self._model, "body_q")
        return [Pass(kernel, table.size, context.upload(bodies=table), reads, ("poses",))]

"""The model that the parent builds.

A request is a JSON object, whose "do" says what it is, and then the arrays that it has. Materials,
meshes and nodes are each numbered in the order in which they are sent.
"""

import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from kiln._parent import Parent


class RefusalError(Exception):
    """The file is not read at all."""


class LossError(Exception):
    """Something cannot be read, and the rest can."""


class Paint(NamedTuple):
    color: Sequence[float] | None
    material: int | None


def _bytes_of(values: ArrayLike | None, dtype: DTypeLike) -> bytes:
    return b"" if values is None else np.asarray(values, dtype).tobytes()


class Model:
    def __init__(self, parent: Parent, most_nodes: int, most_depth: int) -> None:
        self._most_nodes = most_nodes
        self.most_depth = most_depth
        self._parent = parent
        self._materials = itertools.count()
        self.float_images: set[int] = set()
        """Those whose files hold floats, which the parent has encoded as sRGB."""
        self._meshes = itertools.count()
        self._nodes = 1  # The root is sent last, but is the first.

    def _request(self, do: str, *arrays: bytes, **fields: object) -> None:
        # Those that only add something can wait, which spares the parent a waking for each.
        request = json.dumps({"do": do, **fields}).encode()
        self._parent.send(request, *arrays, flush=not do.startswith("add_"))

    def _answer(self) -> Any:  # noqa: ANN401
        return json.loads(self._parent.receive())

    def check_size(self, nodes: int = 0, depth: int = 0) -> None:
        if nodes > self._most_nodes:
            raise RefusalError(f"it has {nodes} nodes or more, and the limit is {self._most_nodes}")
        if depth > self.most_depth:
            raise RefusalError(f"it has more levels of nodes than the limit of {self.most_depth}")

    def warn(self, text: str) -> None:
        self._request("warn", text=" ".join(text.split()))

    def lose(self, text: str) -> None:
        """The parent ends this process, unless losses are allowed."""
        self._request("lose", text=" ".join(text.split()))

    def fail(self, text: str) -> None:
        self._request("fail", text=" ".join(text.split()))

    def find_image(self, folder: str, name: str) -> int | None:
        self._request("find_image", folder=folder, name=name)
        return self._image()

    def decode_image(self, name: str, contents: bytes) -> int | None:
        self._request("decode_image", contents, name=name)
        return self._image()

    def add_image(self, name: str, pixels: NDArray[np.uint8]) -> int:
        self._request("add_image", _bytes_of(pixels, np.uint8), name=name, width=pixels.shape[1])
        return int(self._answer()[0])

    def _image(self) -> int | None:
        if (answer := self._answer()) is None:
            return None
        image, is_from_floats = answer
        if is_from_floats:
            self.float_images.add(image)
        return int(image)

    def pixels(self, image: int) -> NDArray[np.uint8]:
        """As `[height, width, 4]`."""
        self._request("get_pixels", image=image)
        width = self._answer()
        return np.frombuffer(self._parent.receive(), np.uint8).reshape(-1, width, 4)

    def add_material(
        self, fields: Mapping[str, object], color: Sequence[float], layers: object
    ) -> Paint:
        """Unless `layers` is None, the parent flattens them, and answers with the new colour."""
        self._request("add_material", color=color, layers=layers, **fields)
        if layers is not None:
            color = np.frombuffer(self._parent.receive(), np.float32).tolist()
        return Paint(color, next(self._materials))

    def add_shape(self, kind: str, radius: float, half_length: float, paint: Paint) -> int:
        """A box's `radius` is half of its side."""
        self._request(
            "add_shape", kind=kind, radius=radius, half_length=half_length, **paint._asdict()
        )
        return next(self._meshes)

    def add_mesh(
        self,
        counts: ArrayLike,
        corners: ArrayLike,
        vertices: Mapping[str, ArrayLike],
        paint: Paint,
        *,
        is_smooth: bool,
        is_clockwise: bool,
    ) -> int:
        """Polygons of `counts` corners each, which are indices of the arrays in `vertices`."""
        names = "points", "normals", "uvs", "second_uvs", "colors"
        self._request(
            "add_mesh",
            _bytes_of(counts, np.uint32),
            _bytes_of(corners, np.uint32),
            *(_bytes_of(vertices.get(name), np.float32) for name in names),
            is_smooth=is_smooth,
            is_clockwise=is_clockwise,
            **paint._asdict(),
        )
        return next(self._meshes)

    def add_node(
        self, name: str, matrix: ArrayLike, meshes: Sequence[int], children: Sequence[int]
    ) -> int:
        """The matrix is USD's, which has the translation in its last row."""
        arrays = _bytes_of(matrix, np.float64), _bytes_of(children, np.uint32)
        self._request("add_node", *arrays, name=name, meshes=meshes)
        self._nodes += 1
        return self._nodes - 1

    def add_instances(self, matrices: ArrayLike, children: NDArray[np.integer]) -> range:
        """Adds a node with one child for each matrix."""
        self._request(
            "add_instances", _bytes_of(matrices, np.float64), _bytes_of(children, np.uint32)
        )
        self._nodes += len(children)
        return range(self._nodes - len(children), self._nodes)

    def finish(self, matrix: ArrayLike, children: Sequence[int]) -> None:
        """Gives the root."""
        self._request("finish", _bytes_of(matrix, np.float64), _bytes_of(children, np.uint32))

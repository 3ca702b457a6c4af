"""What a network of shaders gives an input, as far as a constant, a texture or a primvar can."""

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pxr import Usd, UsdShade

from kiln._readers.usd._model import LossError

_WRAPS = {"clamp": "clamp", "mirror": "mirror", "black": "border", "constant": "border"}
_CHANNELS = {"r": 0, "g": 1, "b": 2, "a": 3, "x": 0, "y": 1, "z": 2, "w": 3}
_MOST_DEPTH = 64

Four = tuple[float, ...]


def four(value: ArrayLike) -> Four:
    """A number in each channel, or a vector that is filled up with ones."""
    numbers = np.nan_to_num(np.ravel(np.asarray(value, np.float32))).tolist()
    return tuple(numbers * 4 if len(numbers) == 1 else [*numbers, 1.0, 1.0][:4])


@dataclass(frozen=True)
class Uvs:
    primvar: str = "st"
    transform: tuple[float, ...] = (1, 0, 0, 0, 1, 0)
    """Two rows, which multiply the column s, t, 1."""

    def placed(self, scale: ArrayLike, degrees: float, translation: ArrayLike) -> "Uvs":
        """Scaled, then turned anticlockwise, then moved."""
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        matrix = np.array([[cos, -sin], [sin, cos]]) * four(scale)[:2]
        matrix = matrix @ np.reshape(self.transform, (2, 3))
        matrix[:, 2] += four(translation)[:2]
        return replace(self, transform=tuple(matrix.ravel().tolist()))


@dataclass(frozen=True)
class Texture:
    name: str
    """As in the file. It may hold <UDIM>."""
    layer: str
    """The identifier of the layer that names it."""
    is_srgb: bool | None
    """None leaves that to what it is used for."""
    uvs: Uvs
    wrap: tuple[str, str] = ("repeat", "repeat")


@dataclass(frozen=True)
class Signal:
    """`scale` times some channels of a source, plus `bias`."""

    bias: Four
    scale: Four = (0.0,) * 4
    source: Texture | str | None = None
    """A string names a primvar."""
    channels: tuple[int, ...] = (0, 1, 2, 3)
    fallback: Four | None = None
    """The whole value if the source is absent."""

    @staticmethod
    def of(source: Texture | str, fallback: ArrayLike | None = None) -> "Signal":
        return Signal(
            four(0), four(1), source, fallback=None if fallback is None else four(fallback)
        )

    def channel(self, index: int) -> "Signal":
        def pick(values: tuple[Any, ...]) -> tuple[Any, ...]:
            return (values[index],) * 4

        fallback = self.fallback and pick(self.fallback)
        return Signal(pick(self.bias), pick(self.scale), self.source, pick(self.channels), fallback)

    def mapped(self, scale: ArrayLike, bias: ArrayLike = 0) -> "Signal":
        """Times `scale`, plus `bias`."""

        def apply(values: Four, offset: ArrayLike = bias) -> Four:
            return four(np.multiply(values, four(scale)) + four(offset))

        fallback = self.fallback and apply(self.fallback)
        return replace(self, bias=apply(self.bias), scale=apply(self.scale, 0), fallback=fallback)

    def times(self, other: "Signal") -> "Signal":
        if self.source and other.source:
            raise LossError("it multiplies two textures or primvars")
        return other.mapped(self.bias) if other.source else self.mapped(other.bias)


def constant(value: ArrayLike) -> Signal:
    return Signal(four(value))


class Output(NamedTuple):
    """One of a shader's, which the file need not declare."""

    prim: Usd.Prim
    name: str


def producer(attribute: Usd.Attribute) -> Output | Usd.Attribute | None:
    """What an input comes from, through any node graphs: an output, or an input with a value."""
    valued = None
    for _ in range(_MOST_DEPTH):
        if not attribute:
            return valued
        valued = attribute if attribute.HasAuthoredValue() else valued
        if not (paths := attribute.GetConnections()):
            return valued
        stage, path = attribute.GetStage(), paths[0]
        prim = stage.GetPrimAtPath(path.GetPrimPath())
        if prim and prim.IsA(UsdShade.Shader) and path.name.startswith("outputs:"):
            return Output(prim, path.name.removeprefix("outputs:"))
        attribute = stage.GetAttributeAtPath(path)
    raise LossError("its connections form a loop")


class Node:
    """A shader prim."""

    def __init__(self, prim: Usd.Prim, depth: int = 0, known: dict[Any, Any] | None = None) -> None:
        if depth > _MOST_DEPTH:
            raise LossError(f"its shaders form a loop, or a chain of more than {_MOST_DEPTH}")
        self._shader = UsdShade.Shader(prim)
        self._time = Usd.TimeCode(prim.GetStage().GetStartTimeCode())
        self._depth = depth
        self._known: dict[Output, Signal | None] = {} if known is None else known
        self.id = str(
            self._shader.GetIdAttr().Get() or self._shader.GetSourceAssetSubIdentifier("mdl") or ""
        )
        # MaterialX's ids are its nodes' names between a prefix and their types.
        types = (
            r"(_(float\d?|color\d|vector\d?|normal|point|int|integer|string|surfaceshader)(FA)?)*"
        )
        self.kind = re.sub(rf"^ND_|{types}$", "", self.id)

    def _producer(self, name: str) -> Output | Usd.Attribute | None:
        return producer(self._shader.GetPrim().GetAttribute(f"inputs:{name}"))

    def _upstream(self, output: Output) -> "Node":
        return Node(output.prim, self._depth + 1, self._known)

    def value(self, name: str, default: Any = None) -> Any:  # noqa: ANN401
        """Of an input that cannot vary over a surface."""
        source = self._producer(name)
        if isinstance(source, Output):
            if (node := self._upstream(source)).kind != "constant":
                raise LossError(f"the input {name!r} of {self.id!r} is not a constant")
            return node.value("value", default)
        value = None if source is None else source.Get(self._time)
        return default if value is None else value

    def signal(self, name: str, default: ArrayLike) -> Signal:
        source = self._producer(name)
        if not isinstance(source, Output):
            return constant(self.value(name, default))
        if source not in self._known:
            self._known[source] = self._upstream(source)._output(source.name)
        return self._known[source] or constant(default)

    def texture(self, name: str, uvs: Uvs) -> Texture | None:
        """Of an input that names a file."""
        asset, attribute = self.value(name), self._producer(name)
        if isinstance(attribute, Output):
            return self._upstream(attribute).texture("value", uvs)
        if attribute is None or not (file := str(getattr(asset, "path", asset or ""))):
            return None
        specs = attribute.GetPropertyStack(self._time)
        layer = next((spec for spec in specs if spec.HasDefaultValue()), specs[0]).layer
        space = str(self.value("sourceColorSpace", "auto")).lower()
        if space == "auto":
            space = attribute.GetColorSpace().lower() or space
        is_srgb = None if space == "auto" else space.startswith(("srgb", "g22"))
        return Texture(getattr(asset, "evaluatedPath", "") or file, layer.identifier, is_srgb, uvs)

    def _uvs(self, name: str) -> Uvs:
        source = self._producer(name)
        if not isinstance(source, Output):
            return Uvs()
        node = self._upstream(source)
        match node.kind:
            case "UsdPrimvarReader" | "geompropvalue":
                return Uvs(node._primvar() or "st")
            case "texcoord":
                return Uvs(f"st{int(node.value('index', 0)) or ''}")
            case "UsdTransform2d":
                scale, degrees = node.value("scale", 1), node.value("rotation", 0)
                return node._uvs("in").placed(scale, degrees, node.value("translation", 0))
            case "multiply":
                return node._uvs("in1").placed(node.value("in2", 1), 0, 0)
            case "add":
                return node._uvs("in1").placed(1, 0, node.value("in2", 0))
        raise LossError(f"its UVs come from the shader {node.id!r}")

    def _primvar(self) -> str:
        return str(self.value("varname") or self.value("geomprop") or "")

    def _sample(self, uvs: Uvs, wrap_names: tuple[str, str], fallback: str) -> Signal | None:
        if not (texture := self.texture("file", uvs)):
            return None if self.value(fallback) is None else constant(self.value(fallback))
        s, t = (_WRAPS.get(self.value(name), "repeat") for name in wrap_names)
        return Signal.of(replace(texture, wrap=(s, t)), self.value(fallback))

    def _whole_output(self) -> Signal | None:
        match self.kind:
            case "UsdUVTexture" | "UsdUVTexture_23":
                signal = self._sample(self._uvs("st"), ("wrapS", "wrapT"), "fallback")
                if signal and signal.source:
                    scale, bias = four(self.value("scale", 1)), four(self.value("bias", 0))
                    signal = replace(signal, scale=scale, bias=bias)
            case "image" | "tiledimage":
                uvs = self._uvs("texcoord").placed(
                    self.value("uvtiling", 1), 0, np.negative(four(self.value("uvoffset", 0)))
                )
                tile, image = (
                    four(self.value(f"realworld{of}size", 1)) for of in ("tile", "image")
                )
                uvs = uvs.placed(np.divide(tile, image), 0, 0)
                signal = self._sample(uvs, ("uaddressmode", "vaddressmode"), "default")
                if signal and self.id.endswith("_float"):
                    signal = signal.channel(0)
            case "UsdPrimvarReader" | "geompropvalue":
                signal = Signal.of(self._primvar(), self.value("fallback", self.value("default")))
            case "geomcolor":
                signal = Signal.of("displayColor")
            case "constant":
                signal = self.signal("value", 0)
            case "multiply":
                signal = self.signal("in1", 0).times(self.signal("in2", 1))
            case "extract":
                signal = self.signal("in", 0).channel(int(self.value("index", 0)))
            case "normalmap":
                strength = four(self.value("scale", 1))[0]
                signal = self.signal("in", (0.5, 0.5, 1)).mapped(2, -1).mapped((strength,) * 2)
            case "convert" | "dot" | "separate2" | "separate3" | "separate4":
                signal = self.signal("in", 0)
            case _:
                raise LossError(f"it has the shader {self.id!r}")
        return signal

    def _output(self, name: str) -> Signal | None:
        """None if it has neither a source nor a value of its own."""
        signal, index = self._whole_output(), _CHANNELS.get(name.removeprefix("out"))
        return signal if signal is None or index is None else signal.channel(index)

"""A MaterialX document as the layer that USD's own plug-in would make of it."""

from xml.etree import ElementTree

from pxr import Sdf, Tf, Usd, UsdShade

from kiln._readers.usd import _assets
from kiln._readers.usd._model import LossError

_TYPES = Sdf.ValueTypeNames
_VECTORS = {1: _TYPES.Float, 2: _TYPES.Float2, 3: _TYPES.Float3, 4: _TYPES.Float4}
_METERS = {"millimeter": 1e-3, "centimeter": 1e-2, "inch": 0.0254, "foot": 0.3048, "yard": 0.9144}


class _Translator:
    def __init__(self, path: str, document: ElementTree.Element, stage: Usd.Stage) -> None:
        self._path = path
        self._document = document
        self._stage = stage

    def add_material(self, element: ElementTree.Element) -> None:
        name = Tf.MakeValidIdentifier(element.get("name", ""))
        material = UsdShade.Material.Define(self._stage, f"/MaterialX/Materials/{name}")
        for port in element.iterfind("input[@name='surfaceshader']"):
            if source := self._source(material.GetPath(), self._document, port):
                material.CreateSurfaceOutput("mtlx").ConnectToSource(source)

    def _source(
        self, home: Sdf.Path, graph: ElementTree.Element, port: ElementTree.Element
    ) -> UsdShade.Output | None:
        """What `port`, which is in `graph`, is connected to. Its nodes are put below `home`."""
        if name := port.get("nodegraph"):
            inner = _child(self._document, name)
            output = (
                _child(inner, port.get("output")) if port.get("output") else inner.find("output")
            )
            return None if output is None else self._source(home, inner, output)
        if not (name := port.get("nodename")):
            return None
        path = home.AppendChild(Tf.MakeValidIdentifier(f"{graph.get('name', '')}_{name}"))
        if not (shader := UsdShade.Shader.Get(self._stage, path)):
            node = _child(graph, name)
            shader = UsdShade.Shader.Define(self._stage, path)
            shader.CreateIdAttr(f"ND_{node.tag}_{node.get('type', 'float')}")
            for inner_port in node.iterfind("input"):
                self._add_input(shader, graph, inner_port)
        return shader.CreateOutput(port.get("output", "out"), _TYPES.Token)

    def _add_input(
        self, shader: UsdShade.Shader, graph: ElementTree.Element, port: ElementTree.Element
    ) -> None:
        name = port.get("name", "")
        if outer := port.get("interfacename"):
            port = _child(graph, outer)
        kind, text = port.get("type"), port.get("value", "")
        if source := self._source(shader.GetPath().GetParentPath(), graph, port):
            shader.CreateInput(name, _TYPES.Token).ConnectToSource(source)
        elif kind == "filename":
            prefix = graph.get("fileprefix", self._document.get("fileprefix", ""))
            file = shader.CreateInput(name, _TYPES.Asset)
            file.Set(_assets.beside(self._path, prefix + text))
            file.GetAttr().SetColorSpace(port.get("colorspace", ""))
        elif kind in {"string", "boolean"}:
            shader.CreateInput(name, _TYPES.String).Set(text)
        elif words := text.replace(",", " ").split():
            numbers = tuple(float(word) * _METERS.get(port.get("unit", ""), 1) for word in words)
            value = numbers if len(numbers) > 1 else numbers[0]
            shader.CreateInput(name, _VECTORS[len(numbers)]).Set(value)


def _child(parent: ElementTree.Element, name: str | None) -> ElementTree.Element:
    for child in parent:
        if child.get("name") == name:
            return child
    raise LossError(f"it has no element {name!r}")


def translate(path: str) -> Sdf.Layer:
    layer = Sdf.Layer.CreateAnonymous()
    stage = Usd.Stage.Open(layer)
    stage.SetDefaultPrim(stage.DefinePrim("/MaterialX"))
    try:
        document = ElementTree.fromstring(_assets.read(path))
        translator = _Translator(path, document, stage)
        for element in document.iterfind("surfacematerial"):
            translator.add_material(element)
    except (ElementTree.ParseError, OSError, KeyError, ValueError, RecursionError) as error:
        raise LossError(f"it is damaged: {error}") from None
    return layer

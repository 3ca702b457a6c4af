"""Opens a stage, ready to be read at its first time."""

import os

from pxr import Gf, Pcp, Sdf, Tf, Usd, UsdSkel, UsdUtils

from kiln._readers.usd import _assets, _materialx
from kiln._readers.usd._model import LossError, Model, RefusalError


class _Census:
    """Counts prims from the layers alone, since composing a few lines can make billions.

    Where opinions may be about the same prims it takes the largest, so it does not count too many.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._counts: dict[tuple[str, str], int] = {}
        self._layers: dict[str, Sdf.Layer | None] = {}

    def _open(self, anchor: Sdf.Layer, name: str) -> Sdf.Layer | None:
        path = Sdf.ComputeAssetPathRelativeToLayer(anchor, name) if name else anchor.identifier
        if path not in self._layers:
            try:
                self._layers[path] = Sdf.Layer.FindOrOpen(path)
            except Tf.ErrorException:  # It is reported if the stage turns out to need it.
                self._layers[path] = None
        return self._layers[path]

    def count(self, layer: Sdf.Layer | None, path: Sdf.Path, depth: int = 0) -> int:
        if not layer:
            return 0
        key = layer.identifier, str(path)
        if key not in self._counts:
            self._model.check_size(depth=depth)
            self._counts[key] = 0  # For a cycle, which USD reports.
            sublayers = (self._open(layer, name) for name in layer.subLayerPaths if name)
            counts = [self.count(sublayer, path, depth + 1) for sublayer in sublayers]
            if spec := layer.GetPrimAtPath(path or f"/{layer.defaultPrim}"):
                counts.append(self._count_spec(spec, depth))
            self._counts[key] = max(counts, default=0)
        return self._counts[key]

    def _count_spec(self, spec: Sdf.PrimSpec, depth: int) -> int:
        self._model.check_size(depth=depth)
        if not spec.active:
            return 0
        counts = [1 + sum([self._count_spec(child, depth + 1) for child in spec.nameChildren])]
        for arcs in spec.referenceList, spec.payloadList:
            for arc in arcs.GetAddedOrExplicitItems():
                layer = self._open(spec.layer, arc.assetPath)
                counts.append(self.count(layer, arc.primPath, depth + 1))
        for paths in spec.inheritPathList, spec.specializesList:
            for path in paths.GetAddedOrExplicitItems():
                counts.append(self.count(spec.layer, path, depth + 1))
        for selection in spec.GetInfo("variantSelection").items():
            path = spec.path.AppendVariantSelection(*selection)
            counts.append(self.count(spec.layer, path, depth + 1))
        self._model.check_size(nodes=max(counts))
        # Instances share their prims, and the parent counts what they come to.
        return 1 if spec.instanceable else max(counts)


def _translate_materialx(stage: Usd.Stage, model: Model) -> None:
    """Has references to .mtlx files, which usd-core cannot read, lead to layers in memory."""
    translated: dict[str, Sdf.Layer] = {}
    for layer in stage.GetUsedLayers():
        for name in layer.GetCompositionAssetDependencies():
            if not name.lower().endswith(".mtlx"):
                continue
            if path := _assets.resolve(Sdf.ComputeAssetPathRelativeToLayer(layer, name)):
                try:
                    if path not in translated:
                        translated[path] = _materialx.translate(path)
                    layer.UpdateCompositionAssetDependency(name, translated[path].identifier)
                except LossError as loss:
                    model.lose(f"{name!r} cannot be read: {loss}")


def _report_composition(stage: Usd.Stage, model: Model) -> None:
    """What is absent is a warning. A layer that is there, and cannot be read, is a loss."""
    errors = stage.GetCompositionErrors()
    for error in errors:
        model.warn(str(error))
    unopened = (Pcp.ErrorType_InvalidAssetPath, Pcp.ErrorType_InvalidSublayerPath)
    reasons = "".join({str(error) for error in errors if error.errorType in unopened})
    for layer in stage.GetUsedLayers() if reasons else ():
        for name in filter(None, layer.GetCompositionAssetDependencies()):
            path = Sdf.ComputeAssetPathRelativeToLayer(layer, name)
            is_named = f"@{path}@" in reasons or f"@{name}@" in reasons
            if is_named and _assets.resolve(path) and not Sdf.Layer.Find(path):
                model.lose(f"the layer {name!r} is damaged, or of a format that usd-core lacks")


def _pose_skins(stage: Usd.Stage) -> None:
    if any(prim.IsA(UsdSkel.Root) for prim in stage.Traverse()):
        stage.SetEditTarget(stage.GetSessionLayer())
        UsdSkel.BakeSkinning(stage.Traverse(), Gf.Interval(stage.GetStartTimeCode()))


# While it lives, USD prints nothing. What bears on the picture is found out and said here.
_DIAGNOSTICS = UsdUtils.CoalescingDiagnosticDelegate()


def open_stage(file: str, model: Model) -> Usd.Stage:
    """No file is written."""
    root = Sdf.Layer.FindOrOpen(os.path.abspath(file))  # noqa: PTH100
    if not root:
        raise RefusalError("it is not a USD file")
    census = _Census(model)  # It keeps the layers open for the stage.
    census.count(root, Sdf.Path.absoluteRootPath)
    stage = Usd.Stage.Open(root, Usd.Stage.LoadAll)
    _translate_materialx(stage, model)
    _report_composition(stage, model)
    _pose_skins(stage)
    return stage

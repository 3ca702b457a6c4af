"""A stage's prims as nodes. Instances that look alike share theirs, and so are read once."""

import re
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from pxr import Sdf, Tf, Usd, UsdGeom, UsdShade

from kiln._readers.usd._attributes import Attributes, Inherited
from kiln._readers.usd._gprims import Gprims
from kiln._readers.usd._looks import Looks, binding_of, shared_path
from kiln._readers.usd._model import LossError, Model

# A point instancer's prototypes are often below an `over`, where nothing counts as defined.
_CHILDREN = Usd.TraverseInstanceProxies(Usd.PrimIsActive & Usd.PrimHasDefiningSpecifier)
_GPRIM, _XFORMABLE = Tf.Type.Find(UsdGeom.Gprim), Tf.Type.Find(UsdGeom.Xformable)
_COLLECTION_BINDING = re.compile(r"material:binding(:\w+)?:collection:")
_IDENTITY = np.eye(4)
# Rows are where X, Y and Z go.
_Y_UP_TO_Z_UP = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


class _Above(NamedTuple):
    """What a prim's ancestors hand down."""

    primvars: Inherited = ()
    purpose: str = "default"
    # Collections bind materials by path, so that each instance may differ.
    has_collections: bool = False


class _Walk:
    def __init__(self, model: Model, stage: Usd.Stage) -> None:
        self._model = model
        self._time = Usd.TimeCode(stage.GetStartTimeCode())
        self._looks = Looks(model)
        self._gprims = Gprims(model, self._looks, self._time)
        self._instanced: dict[Hashable, list[int]] = {}
        self._prototypes: dict[Hashable, int | None] = {}
        self._depth = 0
        self.roots: list[int] = []
        """The nodes of prims that ignore their ancestors' transforms."""

    def add_children(self, prim: Usd.Prim, above: _Above) -> list[int]:
        children = prim.GetFilteredChildren(_CHILDREN)
        nodes = [self._add_prim(c, above) for c in children if c.GetSpecifier() == Sdf.SpecifierDef]
        return [node for node in nodes if node is not None]

    def _add_instance(self, prim: Usd.Prim, above: _Above) -> list[int]:
        key: Hashable = prim.GetPath(), above
        if not above.has_collections:
            material, binding = binding_of(prim)
            strength = binding and UsdShade.MaterialBindingAPI.GetMaterialBindingStrength(binding)
            look = (shared_path(material.GetPrim()), strength) if material else None
            key = prim.GetPrototype().GetPath(), above, look
        if key not in self._instanced:
            self._instanced[key] = self.add_children(prim, above)
        return self._instanced[key]

    def _add_prototype(self, prim: Usd.Prim, above: _Above) -> int | None:
        key = prim.GetPath(), above
        if key not in self._prototypes:
            self._prototypes[key] = (
                self._add_prim(prim, above) if prim and prim.IsActive() else None
            )
        return self._prototypes[key]

    def _add_point_instances(self, own: Attributes, above: _Above) -> list[int]:
        prim = own.prim
        instancer = UsdGeom.PointInstancer(prim)
        chosen = own.indices("protoIndices")
        if not len(chosen):
            return []
        self._model.check_size(nodes=len(chosen))
        matrices = instancer.ComputeInstanceTransformsAtTime(
            self._time, self._time, instancer.ExcludeProtoXform, instancer.IgnoreMask
        )
        paths = instancer.GetPrototypesRel().GetForwardedTargets()
        if len(matrices) != len(chosen) or chosen.min() < 0 or chosen.max() >= len(paths):
            raise LossError("its arrays differ in length, or name a prototype that it lacks")
        prototypes = [prim.GetStage().GetPrimAtPath(path) for path in paths]
        for index in np.unique(chosen):
            if not prototypes[index]:
                self._model.warn(f"the prototype <{paths[index]}> is absent")
            self._add_prototype(prototypes[index], above)

        # By now it is known which of the primvars that differ between instances would show.
        varying = {
            name: primvar.values
            for name in sorted(self._looks.primvars_read.intersection(own.primvar_names))
            if (primvar := own.primvar(name)) and primvar.interpolation != "constant"
        }
        if any(len(values) != len(chosen) for values in varying.values()):
            raise LossError(f"its primvars {list(varying)} do not have a value for each instance")
        looks = np.column_stack([chosen, *varying.values()])
        _, examples, kinds = np.unique(looks, axis=0, return_index=True, return_inverse=True)
        nodes = []
        for example in examples:
            its = {name: tuple(values[example].tolist()) for name, values in varying.items()}
            inherited = tuple(sorted((dict(above.primvars) | its).items()))
            prototype = prototypes[chosen[example]]
            node = self._add_prototype(prototype, above._replace(primvars=inherited))
            nodes.append(-1 if node is None else node)
        children = np.array(nodes)[kinds.ravel()]
        is_shown = (children >= 0) & np.array(instancer.ComputeMaskAtTime(self._time) or True)
        return list(self._model.add_instances(np.asarray(matrices)[is_shown], children[is_shown]))

    def _add_contents(self, own: Attributes, above: _Above) -> tuple[list[int], list[int]]:
        """The meshes and the children of the prim's node."""
        prim = own.prim
        children = prim.GetFilteredChildren(_CHILDREN)
        is_instancer = prim.GetTypeName() == "PointInstancer"
        if children or is_instancer:
            has_collections = any(map(_COLLECTION_BINDING.match, own.names))
            above = above._replace(
                primvars=own.for_children(),
                has_collections=above.has_collections or has_collections,
            )
        if is_instancer:
            return [], self._add_point_instances(own, above)
        is_drawn = prim.IsA(_GPRIM) and above.purpose not in {"guide", "proxy"}
        meshes, nodes = self._gprims.add(own, children) if is_drawn else ([], [])
        if children:
            add = self._add_instance if prim.IsInstance() else self.add_children
            nodes = nodes + add(prim, above)
        return meshes, nodes

    def _add_prim(self, prim: Usd.Prim, above: _Above) -> int | None:
        """Its node, unless that is not to be its parent's child."""
        if prim.GetTypeName() in {"Material", "NodeGraph", "Shader", "GeomSubset"}:
            return None
        own = Attributes(prim, self._time, above.primvars)
        if own.value("visibility") == "invisible":
            return None
        if purpose := own.value("purpose"):
            above = above._replace(purpose=purpose)
        self._depth += 1
        self._model.check_size(depth=self._depth)
        try:
            meshes, children = self._add_contents(own, above)
        except LossError as loss:
            self._model.lose(f"<{prim.GetPath()}> cannot be read: {loss}")
            meshes, children = [], []
        self._depth -= 1

        is_xformable = prim.IsA(_XFORMABLE)
        if not (is_xformable or meshes or children):
            return None
        steps = own.value("xformOpOrder", ()) if is_xformable else ()
        matrix = UsdGeom.Xformable(prim).GetLocalTransformation(self._time) if steps else _IDENTITY
        node = self._model.add_node(prim.GetName(), matrix, meshes, children)
        if "!resetXformStack!" in steps:
            self.roots.append(node)
            return None
        return node


def add_stage(model: Model, stage: Usd.Stage) -> None:
    """In metres, with Z up."""
    walk = _Walk(model, stage)
    children = walk.add_children(stage.GetPseudoRoot(), _Above())
    turn = _Y_UP_TO_Z_UP if UsdGeom.GetStageUpAxis(stage) == "Y" else _IDENTITY
    meters = UsdGeom.GetStageMetersPerUnit(stage)
    model.finish(turn @ np.diag([meters, meters, meters, 1]), children + walk.roots)

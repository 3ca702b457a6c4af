"""Copies what is drawn of compiled models into a new one, so that scenes can be made of others."""

from collections.abc import Mapping, Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]

_GROUPS = ("geom_", "body_", "jnt_", "mesh_", "hfield_", "mat_", "tex_")
_RGB = int(mujoco.mjtTextureRole.mjTEXROLE_RGB)
_SHADING = ("rgba", "texrepeat", "texuniform", "emission", "specular", "shininess")


def arrays_of(model: mujoco.MjModel) -> dict[str, NDArray[Any]]:
    """All that a `Prop` reads. Unlike a model, these pass from one MuJoCo version to another."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    quats = np.empty((model.ngeom, 4))
    for quat, matrix in zip(quats, data.geom_xmat, strict=True):
        mujoco.mju_mat2Quat(quat, matrix)
    fields = {name: getattr(model, name) for name in dir(model) if name.startswith(_GROUPS)}
    return fields | {"geom_xpos": data.geom_xpos.copy(), "geom_xquat": quats}


class Prop:
    """Some of a model's geoms. All copies share its meshes, textures and materials."""

    def __init__(self, spec: mujoco.MjSpec, name: str, arrays: Arrays, geoms: NDArray[Any]) -> None:
        """`geoms` are flags."""
        self._spec, self._name, self._arrays = spec, name, arrays
        self._geoms = np.flatnonzero(geoms).tolist()
        self._assets: set[str] = set()

    def weld(self, position: Sequence[float] = (0, 0, 0), yaw_degrees: float = 0) -> None:
        """Adds a copy that is fixed in the world, with its joints at rest."""
        half = np.radians(yaw_degrees) / 2
        body = self._spec.worldbody.add_body(pos=position, quat=(np.cos(half), 0, 0, np.sin(half)))
        for geom in self._geoms:
            self._add_geom(body, geom, "geom_xpos", "geom_xquat")

    def articulate(self) -> list[mujoco.MjsBody]:
        """Adds a copy with its joints. Gives its bodies, by their ids in the model."""
        arrays, bodies = self._arrays, [self._spec.worldbody]
        for body, parent in list(enumerate(arrays["body_parentid"]))[1:]:
            own = {
                name: arrays[f"body_{name}"][body] for name in ("pos", "quat", "mass", "inertia")
            }
            bodies.append(bodies[parent].add_body(explicitinertial=True, ipos=(0, 0, 0), **own))
        for joint, body in enumerate(arrays["jnt_bodyid"]):
            own = {name: arrays[f"jnt_{name}"][joint] for name in ("pos", "axis", "range")}
            bodies[body].add_joint(type=mujoco.mjtJoint(arrays["jnt_type"][joint]), **own)
        for geom in self._geoms:
            self._add_geom(bodies[arrays["geom_bodyid"][geom]], geom, "geom_pos", "geom_quat")
        return bodies

    def _add_geom(self, body: mujoco.MjsBody, geom: int, position: str, quat: str) -> None:
        arrays = self._arrays
        kind, shape = mujoco.mjtGeom(arrays["geom_type"][geom]), arrays["geom_dataid"][geom]
        added = body.add_geom(
            type=kind,
            pos=arrays[position][geom],
            quat=arrays[quat][geom],
            contype=0,
            conaffinity=0,
            mass=0,
            **{name: arrays[f"geom_{name}"][geom] for name in ("size", "rgba", "group")},
        )
        if kind == mujoco.mjtGeom.mjGEOM_MESH:
            added.meshname = self._asset("mesh", shape)
        elif kind == mujoco.mjtGeom.mjGEOM_HFIELD:
            added.hfieldname = self._asset("hfield", shape)
        if (material := arrays["geom_matid"][geom]) >= 0:
            added.material = self._asset("material", material)

    def _asset(self, kind: str, index: int) -> str:
        """Its name. It is copied when it is first needed."""
        name = f"{self._name} {kind} {index}"
        if name not in self._assets:
            self._assets.add(name)
            getattr(self, f"_add_{kind}")(name, index)
        return name

    def _rows(self, field: str, group: str, index: int) -> NDArray[Any]:
        first, count = (self._arrays[f"{group}{each}"][index] for each in ("adr", "num"))
        return self._arrays[field][first : first + count].ravel()

    def _add_mesh(self, name: str, index: int) -> None:
        mesh = self._spec.add_mesh(name=name, inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL)
        has_uvs = self._arrays["mesh_texcoordadr"][index] >= 0
        mesh.uservert = self._rows("mesh_vert", "mesh_vert", index)
        mesh.userface = self._rows("mesh_face", "mesh_face", index)
        for each in ("normal", "texcoord") if has_uvs else ("normal",):
            setattr(mesh, f"user{each}", self._rows(f"mesh_{each}", f"mesh_{each}", index))
            setattr(mesh, f"userface{each}", self._rows(f"mesh_face{each}", "mesh_face", index))

    def _add_hfield(self, name: str, index: int) -> None:
        rows, columns, first, size = (
            self._arrays[f"hfield_{each}"][index] for each in ("nrow", "ncol", "adr", "size")
        )
        heights = self._arrays["hfield_data"][first : first + rows * columns]
        self._spec.add_hfield(name=name, size=size, nrow=rows, ncol=columns, userdata=heights)

    def _add_material(self, name: str, index: int) -> None:
        values = {each: self._arrays[f"mat_{each}"][index].tolist() for each in _SHADING}
        material = self._spec.add_material(name=name, **values)
        if (texture := self._arrays["mat_texid"][index, _RGB]) >= 0:
            material.textures[_RGB] = self._asset("texture", texture)

    def _add_texture(self, name: str, index: int) -> None:
        own = {n: self._arrays[f"tex_{n}"][index] for n in ("width", "height", "nchannel")}
        kind = mujoco.mjtTexture(self._arrays["tex_type"][index])
        texels = self._arrays["tex_data"][self._arrays["tex_adr"][index] :]
        texture = self._spec.add_texture(name=name, type=kind, **own)
        texture.data = texels[: np.prod(list(own.values()))].tobytes()

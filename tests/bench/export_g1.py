"""Writes the scene that render_bench draws: Unitree's G1 on a floor, in differently posed worlds.

The file is a run of little-endian arrays, each behind its size in bytes as a uint64: the worlds and
the bodies; the poses; the floor's half extents; and then each mesh's vertices and triangles. The
floor is on body 0, each mesh is on the next, and the camera is on the last.
"""

import argparse
from pathlib import Path

import mujoco
import numpy as np

VISUAL_GROUPS = (0, 1, 2)


def load(model_file: Path) -> mujoco.MjModel:
    spec = mujoco.MjSpec.from_file(str(model_file))
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(10, 10, 0.1))
    spec.worldbody.add_camera(name="bench", pos=(1.6, 0, 1.1), xyaxes=(0, 1, 0, -0.25, 0, 1))
    return spec.compile()


def joint_positions(model: mujoco.MjModel, worlds: int) -> np.ndarray:
    """The robot stands up to 5 cm off, and each hinge turns by up to 0.5 rad within its range."""
    random = np.random.default_rng(0)
    positions = np.tile(model.qpos0, (worlds, 1))
    positions[:, :3] += random.uniform(-0.05, 0.05, (worlds, 3))
    for hinge in np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE):
        angles = positions[:, model.jnt_qposadr[hinge]]
        angles[:] = (angles + random.uniform(-0.5, 0.5, worlds)).clip(*model.jnt_range[hinge])
    return positions.astype("f4")


def body_poses(model: mujoco.MjModel, geoms: np.ndarray, worlds: int) -> np.ndarray:
    data = mujoco.MjData(model)
    camera = model.camera("bench").id
    poses = np.zeros((worlds, len(geoms) + 1, 7))
    for world, joints in zip(poses, joint_positions(model, worlds), strict=True):
        data.qpos = joints
        mujoco.mj_kinematics(model, data)
        mujoco.mj_camlight(model, data)
        world[:, :3] = [*data.geom_xpos[geoms], data.cam_xpos[camera]]
        for pose, matrix in zip(
            world, [*data.geom_xmat[geoms], data.cam_xmat[camera]], strict=True
        ):
            mujoco.mju_mat2Quat(pose[3:], matrix)
    # No two worlds share their rays.
    poses[:, -1, :3] += np.random.default_rng([0, 1]).uniform(-0.05, 0.05, (worlds, 3)).astype("f4")
    return poses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "model", type=Path, help="asset_zoo/robots/unitree_g1/xmls/g1.xml of mjlab 1.6.1"
    )
    parser.add_argument("out", type=Path)
    parser.add_argument("--worlds", type=int, default=4096)
    args = parser.parse_args()

    model = load(args.model)
    geoms = np.flatnonzero(np.isin(model.geom_group, VISUAL_GROUPS))
    arrays = [
        np.array([args.worlds, len(geoms) + 1], "<u4"),
        body_poses(model, geoms, args.worlds).astype("<f4"),
        model.geom_size[geoms[0], :2].astype("<f4"),
    ]
    for mesh in model.geom_dataid[geoms[1:]]:
        arrays.append(
            model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]].astype("<f4")
        )
        arrays.append(
            model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]].astype("<u4")
        )
    args.out.write_bytes(
        b"".join(array.nbytes.to_bytes(8, "little") + array.tobytes() for array in arrays)
    )


if __name__ == "__main__":
    main()

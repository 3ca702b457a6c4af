"""Models to draw. Each has a camera called "eye" in every world."""

from pathlib import Path

import newton
import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

ASSETS = Path(newton.__file__).parent / "examples" / "assets"
HIDDEN = newton.ModelBuilder.ShapeConfig(is_visible=False)


def at(x: float = 0, y: float = 0, z: float = 0, *, tilt: float = 0) -> wp.transform:
    return wp.transform((x, y, z), wp.quat_rpy(float(tilt), tilt / 2, tilt / 3))


def looking(eye: ArrayLike, target: ArrayLike, up: ArrayLike = (0, 0, 1)) -> wp.transform:
    back = np.subtract(eye, target) / np.linalg.norm(np.subtract(eye, target))
    right = np.cross(np.asarray(up), back)
    right /= np.linalg.norm(right)
    axes = np.column_stack([right, np.cross(back, right), back])
    return wp.transform(np.asarray(eye).tolist(), wp.quat_from_matrix(wp.mat33(axes)))


EYE = looking((0.3, -3, 2.2), (0, 0, 0.3))


def finished(builder: newton.ModelBuilder, device: str = "cpu") -> newton.Model:
    """With the ground and the camera, which are global."""
    builder.add_ground_plane(color=(0.5, 0.55, 0.5))
    builder.add_camera(-1, xform=EYE, label="eye")
    return builder.finalize(device)


def picture(seed: int) -> NDArray[np.uint8]:
    """It is smooth and repeats, and no turn or mirror leaves it the same."""
    y, x = np.mgrid[:32, :32] * (2 * np.pi / 32)
    waves = np.dstack([np.sin(x + seed), np.sin(y + 1), np.sin(x + 2 * y)])
    return (140 + 100 * waves).astype(np.uint8)


def ball(**keywords: object) -> newton.Mesh:
    """So coarse that its normals and its facets look different."""
    made = newton.Mesh.create_sphere(0.3, num_latitudes=6, num_longitudes=8, compute_inertia=False)
    given = {"normals": made.normals, "uvs": made.uvs} | keywords
    return newton.Mesh(made.vertices, made.indices, compute_inertia=False, **given)


def every_shape() -> newton.Model:
    world = newton.ModelBuilder()
    world.default_shape_cfg.density = 0
    places = (at(x, y, 0.45, tilt=x + y) for y in (-0.9, 0, 0.9) for x in (-1.2, -0.4, 0.4, 1.2))
    bodies = (world.add_body(xform=place, mass=1.0) for place in places)
    world.add_shape_sphere(next(bodies), radius=0.25, xform=at(0.05))
    world.add_shape_box(next(bodies), hx=0.1, hy=0.2, hz=0.3, xform=at(tilt=0.4))
    world.add_shape_capsule(next(bodies), radius=0.12, half_height=0.2)
    world.add_shape_cylinder(next(bodies), radius=0.2, half_height=0.1)
    world.add_shape_cylinder(next(bodies), radius=0.15, half_height=0.25, barrel_radius=0.4)
    world.add_shape_cone(next(bodies), radius=0.2, half_height=0.3)
    world.add_shape_ellipsoid(next(bodies), rx=0.3, ry=0.1, rz=0.2)
    world.add_shape_mesh(next(bodies), mesh=ball(), scale=(1, 0.6, 1.2))
    world.add_shape_mesh(next(bodies), mesh=ball(normals=None), scale=(-1, 1, 1))
    world.add_shape_convex_hull(next(bodies), mesh=ball())
    world.add_site(next(bodies), scale=(0.2, 0.2, 0.2), visible=True)
    world.add_shape_plane(xform=at(1.2, 0.9, 0.6, tilt=0.5), width=0.4, length=0.7)
    heights = np.random.default_rng(0).random((5, 7), np.float32)
    field = newton.Heightfield(heights, 5, 7, hx=1, hy=0.4, min_z=0, max_z=0.4)
    world.add_shape_heightfield(heightfield=field, xform=at(0, 1.9, 0.1), scale=(1.5, 1, 1))
    world.add_shape_box(-1, xform=at(z=1), cfg=HIDDEN, label="hidden")
    world.add_shape_box(-1, xform=at(1, z=1.2), opacity=0, label="clear")
    world.add_shape_sphere(-1, radius=0.2, xform=at(0, -1.4, 0.2), opacity=0.3)
    builder = newton.ModelBuilder()
    builder.replicate(world, 2)
    return finished(builder)


def unlike_worlds() -> newton.Model:
    """Their shapes, bodies and cameras differ in all ways. One has no shape that shows."""
    random = np.random.default_rng(1)
    builder = newton.ModelBuilder()
    builder.default_shape_cfg.density = 0
    builder.add_shape_sphere(builder.add_body(xform=at(0, 1.5, 0.5), mass=1.0), radius=0.4)
    lenses = [
        {"fov": 0.9},
        {"focal_length": 0.02, "horizontal_aperture": 0.03, "horizontal_aperture_offset": 0.004},
        {"focal_length": 0.02, "vertical_aperture": 0.02, "vertical_aperture_offset": -0.003},
        {"focal_length": 0.03, "horizontal_aperture": 0.02, "vertical_aperture": 0.03},
        {"fov": 0.7, "pixel_aspect_ratio": 1.5},
    ]
    for count, lens in zip((3, 0, 7, 1, 5), lenses, strict=True):
        builder.begin_world()
        for _ in range(count):
            x, y, tilt = random.uniform(-1, 1, 3).tolist()
            body = builder.add_body(xform=at(x, y, 0.5, tilt=tilt), mass=1.0)
            size, color = random.uniform(0.1, 0.35, 3), tuple(random.random(3))
            if (kind := random.integers(3)) == 0:
                builder.add_shape_box(body, hx=size[0], hy=size[1], hz=size[2], color=color)
            elif kind == 1:
                builder.add_shape_capsule(body, radius=size[0], half_height=size[1], color=color)
            else:
                mesh = newton.Mesh.create_box(*size) if count % 3 else ball()
                builder.add_shape_mesh(body, mesh=mesh, scale=tuple(4 * size), color=color)
        carrier = builder.add_body(xform=at(0.2, tilt=0.1), mass=1.0)
        builder.add_site(carrier)
        builder.add_camera(carrier if count else -1, xform=EYE, label="eye", **lens)
        builder.end_world()
    builder.add_ground_plane()
    return builder.finalize("cpu")


def textured() -> newton.Model:
    builder = newton.ModelBuilder()
    for seed in range(2):
        builder.begin_world()
        keywords = {"texture": picture(seed), "color": (1, 1, 1)}
        meshes = [
            ball(**keywords),
            ball(texture_transform=((2, 0.5, 0.1), (0, 1, 0.3)), **keywords),
            ball(uvs=None, normals=None, **keywords),
        ]
        for x, mesh in zip((-1.2, 0, 1.2), meshes, strict=True):
            builder.add_shape_mesh(-1, mesh=mesh, xform=at(x, 0.5, 0.7, tilt=x), scale=(1.5, 2, 2))
        builder.add_shape_convex_hull(-1, mesh=meshes[0], xform=at(0, -1, 0.4), color=(1, 0.7, 0.7))
        builder.end_world()
    return finished(builder)


def add_cloth(builder: newton.ModelBuilder, cells: int, place: ArrayLike, **more: object) -> None:
    cell = 0.8 / cells
    builder.add_cloth_grid(
        pos=wp.vec3(*np.asarray(place)),
        rot=wp.quat_rpy(0.5, 0.0, 0.1),
        vel=wp.vec3(),
        dim_x=cells,
        dim_y=cells,
        cell_x=cell,
        cell_y=cell,
        mass=1.0,
        **more,
    )


def add_soft_box(builder: newton.ModelBuilder, place: ArrayLike) -> None:
    builder.add_soft_grid(
        pos=wp.vec3(*np.asarray(place)),
        rot=wp.quat_identity(),
        vel=wp.vec3(),
        **dict.fromkeys(["dim_x", "dim_y", "dim_z"], 2),
        **dict.fromkeys(["cell_x", "cell_y", "cell_z"], 0.25),
        **dict.fromkeys(["density", "k_mu", "k_lambda", "k_damp"], 1.0),
        color=(0.2, 0.8, 0.9),
    )


def add_skins(builder: newton.ModelBuilder, seed: int) -> None:
    """One of each kind, where the simulation's surfaces are not, but for the one on triangles."""
    square = np.array([(0, 0, 0), (1, 0, 0), (1, 0, 1), (0, 0, 1)], np.float32)
    faces, look = [0, 1, 2, 0, 2, 3], {"uvs": square[:, ::2], "texture": picture(seed)}
    body = builder.add_body(xform=at(-1.5, 0.8, 0.5, tilt=0.2), mass=1.0)
    on_body = 0.7 * square + (-1.5, 0.8, 0.5)
    builder.add_deformable_visual_mesh(on_body, faces, kind="body", parent=[body] * 4, **look)
    free = 0.6 * square + (1, 1, 0.7)
    particles = [builder.add_particle(each, (0, 0, 0), 1, radius=0.08) for each in free.tolist()]
    builder.add_deformable_visual_mesh(free, faces, kind="particle", parent=particles)
    first = builder.tet_count
    add_soft_box(builder, (0.7, -1, 0.1))
    inside, solid = 0.4 * square + (0.75, -0.9, 0.15), (first, builder.tet_count)
    builder.add_deformable_visual_mesh(inside, faces, kind="tetrahedron", tet_range=solid, **look)
    first = builder.tri_count
    add_cloth(builder, 2, (-0.4, 1, 1))
    near, cloth = 0.3 * square + (-0.2, 1.2, 1), (first, builder.tri_count)
    builder.add_deformable_visual_mesh(near, faces, kind="triangle", tri_range=cloth)


def deformables(device: str = "cpu") -> newton.Model:
    """The first world has no triangle of its own."""
    builder = newton.ModelBuilder()
    add_cloth(builder, 2, (-1.5, -0.8, 0.3), color=(0.9, 0.8, 0.1))
    builder.add_particle((0, -1.3, 0.3), (0, 0, 0), 1, radius=0.15)
    for world in range(4):
        builder.begin_world()
        for index in range(3 - world):
            builder.add_particle((0.4 * index, 0, 1), (0, 0, 0), 1, radius=0.1 + 0.03 * index)
        if world:
            add_cloth(builder, 2 + world, (-0.5, -0.5, 0.2), color=(0.3 * world, 0.2, 0.6))
        if world > 1:
            add_skins(builder, world)
        builder.end_world()
    return finished(builder, device)


def with_variants() -> newton.Model:
    """Each of four worlds has one body, which starts as a ball with normals."""
    variants = [newton.ModelBuilder() for _ in range(4)]
    for each in variants:
        each.add_body(mass=1.0)
    variants[0].add_shape_mesh(0, mesh=ball(), scale=(2, 2, 2), color=(1, 0, 0))
    variants[1].add_shape_box(0, hx=0.5, hy=0.2, hz=0.3, color=(0, 1, 0))
    variants[1].add_shape_sphere(0, radius=0.3, xform=at(z=0.5))
    variants[2].add_shape_cone(0, radius=0.4, half_height=0.5, color=(0, 0, 1))
    variants[3].add_shape_mesh(0, mesh=newton.Mesh.create_box(0.3, 0.4, 0.5))
    world = newton.ModelBuilder()
    world.add_body_variants(world.add_body(xform=at(z=0.7, tilt=0.3), mass=1.0), variants)
    builder = newton.ModelBuilder()
    builder.replicate(world, 4)
    return finished(builder)


def robots() -> newton.Model:
    """Newton's own quadruped and ant, from URDF and MJCF."""
    quadruped, ant, builder = (newton.ModelBuilder() for _ in range(3))
    quadruped.add_urdf(str(ASSETS / "quadruped.urdf"), xform=at(z=0.7), floating=True, scale=1.5)
    ant.add_mjcf(str(ASSETS / "nv_ant.xml"), ignore_names=["floor"])
    for each in (quadruped, ant):
        builder.add_world(each)
    model = finished(builder)
    newton.eval_fk(model, model.joint_q, model.joint_qd, model)
    return model


def slabs(worlds: int = 3, device: str = "cpu") -> newton.Model:
    """Each world has a box whose top is 2 m below its camera, with a site 1 m above its centre."""
    world, builder = newton.ModelBuilder(), newton.ModelBuilder()
    body = world.add_body(xform=at(z=0.9), label="slab")
    world.add_shape_box(body, hx=0.5, hy=0.5, hz=0.1, color=(1, 0, 0), label="top")
    world.add_site(body, xform=at(z=1), label="mast")
    world.add_camera(-1, xform=at(z=3), label="eye")
    builder.replicate(world, worlds, label_prefixes=[f"env{each}" for each in range(worlds)])
    builder.add_ground_plane()
    return builder.finalize(device)

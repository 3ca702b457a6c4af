"""The first frame of a daemon whose cache is empty, and what its general kernels draw."""

import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeAlias

import mujoco
import numpy as np

import kiln
from kiln.mujoco import Renderer
from tests.bench.renderer import agreement
from tests.bench.renderer.run import Row, Run, median_ms
from tests.bench.renderer.scenes import CAMERA, Poses

_SIZE = 64
_GOAL_SECONDS = 2
# The two variants differ only in rounding, which can move an edge past a ray.
_LEAST_EQUAL_SHARE = 0.9995

# Makes a scene, and gives what adds a camera to it. All such cameras are alike.
Builder: TypeAlias = Callable[[kiln.Session], Callable[[], kiln.Camera]]


def _kitchen(model: mujoco.MjModel, worlds: int) -> Builder:
    states = Poses(model, worlds).of_frame(0, worlds)

    def build(session: kiln.Session) -> Callable[[], kiln.Camera]:
        renderer = Renderer(session, model, worlds=worlds, shadows=True)
        renderer.update(states)

        def add_camera() -> kiln.Camera:
            for earlier in renderer.cameras.values():
                earlier.release()
            return renderer.add_camera(CAMERA, (_SIZE, _SIZE), outputs=("color", "depth"))

        return add_camera

    return build


def _every_material(session: kiln.Session) -> list[kiln.Material]:
    random = np.random.default_rng(0)
    image = random.integers(64, 256, (16, 16, 4), np.uint8)
    cube = session.texture(random.integers(0, 256, (6, 8, 8, 4), np.uint8), kind="array")
    return [
        session.material(base_color_map=image, normal_map=image, metallic_roughness_map=image),
        session.material(base_color_map=image, alpha_cutoff=0.5),
        session.material(base_color=(0.6, 0.9, 1, 0.4)),
        session.material(shading="blinn_phong", specular=0.5, emissive_map=image),
        session.material(shading="unlit", base_color_map=cube),
    ]


def _every_feature(worlds: int) -> Builder:
    def build(session: kiln.Session) -> Callable[[], kiln.Camera]:
        scene = session.scene(worlds=worlds)
        corners = np.eye(3, dtype="f4") / 2
        mesh = session.mesh(corners, [(0, 1, 2)], normals=corners, colors=2 * corners)
        shapes: list[Callable[..., kiln.Instance]] = [
            partial(scene.add_box, (0.2, 0.3, 0.2)),
            partial(scene.add_sphere, 0.3),
            partial(scene.add_capsule, 0.2, 0.2),
            partial(scene.add_cylinder, 0.2, 0.3),
            partial(scene.add_cone, 0.3, 0.3),
            partial(scene.add_mesh, mesh),
        ]
        scene.add_plane((4, 4))
        for row, material in enumerate(_every_material(session)):
            for column, add in enumerate(shapes):
                add(position=(0.8 * column - 2, 0.8 * row - 1, 0.45), material=material, label=row)
        scene.add_directional_light((1, 1, -2), color=(0.5, 0.5, 0.5), shadow=True)
        scene.add_spot_light((0, 0, 3), (0, 0, -1), inner_degrees=20, outer_degrees=40, shadow=True)
        scene.add_sky(map=np.full((8, 16, 4), 128, np.uint8))
        scene.material_parameters.write(scene.material_parameters.numpy())
        return lambda: scene.add_camera(
            _SIZE,
            _SIZE,
            position=(0.1, -4, 2.5),
            look_at=(0, 0, 0),
            outputs=("color", "albedo", "depth", "range", "normal", "instance", "label"),
            distortion=(-0.1, 0.01, 0.001, 0.001),
            channels=4,
            supersampling=2,
            noise=kiln.RangeNoise(stddev=(0.001,), dropout=0.01, seed=1),
        )

    return build


def _first_pictures(camera: kiln.Camera) -> agreement.Pictures:
    frame = camera.render()
    return {name: frame[name].numpy() for name in camera.outputs}


def _compare(general: agreement.Pictures, own: agreement.Pictures) -> dict[str, float]:
    """The least share of any output's values that are equal but for rounding, and in all bits."""
    close = min(
        np.isclose(general[name], each, rtol=1e-4, atol=1 if each.dtype == "u1" else 1e-4).mean()
        for name, each in own.items()
    )
    if close < _LEAST_EQUAL_SHARE or not own["depth"].any():
        raise agreement.WrongPicturesError(f"the variants agree on {close:.4%} of an output")
    same = min((general[name] == each).mean() for name, each in own.items())
    return {"equal": float(close), "same_bits": float(same)}


def _measure(run: Run, work: str, build: Builder) -> Row:
    with (
        tempfile.TemporaryDirectory() as cache,
        kiln.LocalDaemon(["--cache-folder", cache]) as daemon,
        kiln.connect(daemon.address, run.adapter) as session,
        ThreadPoolExecutor(1) as pool,
    ):
        start = time.perf_counter()
        add_camera = build(session)
        camera = add_camera()
        general = _first_pictures(camera)
        seconds = time.perf_counter() - start

        def frame_ms(frames: int) -> float:
            return median_ms(frames, lambda _: None, lambda: camera.render().wait())

        details = {"general_ms": frame_ms(run.frames), "longest_meanwhile_ms": 0.0}
        compiled = pool.submit(session.wait_for_kernels)
        while not compiled.done():
            before = time.perf_counter()
            camera.render().wait()
            ms = 1e3 * (time.perf_counter() - before)
            details["longest_meanwhile_ms"] = max(details["longest_meanwhile_ms"], ms)
        compiled.result()
        details |= {"own_after_s": time.perf_counter() - start, "own_ms": frame_ms(run.frames)}
        # Noise follows a frame's number, so it takes another camera's first.
        details |= _compare(general, _first_pictures(add_camera()))
        if not session.adapter.precompiled_kernels:
            work += ", from a build without this adapter's kernels"
    goal = f"under {_GOAL_SECONDS} s"
    return Row(work, "s", seconds, goal=goal, met=seconds < _GOAL_SECONDS, details={**details})


def measure(run: Run) -> Iterator[Row]:
    worlds = run.scale(1024, quick=1)
    yield _measure(
        run, "kitchen's first frame with an empty cache", _kitchen(run.model("kitchen"), worlds)
    )
    yield _measure(run, "a first frame with every feature", _every_feature(worlds))

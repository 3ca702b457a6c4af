"""Drops a ball in each of many Newton worlds, and finds its height from a camera's depth.

On a GPU, a step's physics and its pictures are one CUDA graph. It needs the `newton` package.
"""

import argparse

import newton
import numpy as np
import warp as wp

import kiln
import kiln.newton

CAMERA_HEIGHT = 3.0
DROP = 1.0
STEP_SECONDS, SUBSTEPS = 0.02, 10


def create_model(radii: list[float]) -> newton.Model:
    """Each world's ball has a size of its own. The ground and the camera are in all of them."""
    builder = newton.ModelBuilder()
    for radius in radii:
        builder.begin_world()
        ball = builder.add_body(xform=wp.transform((0, 0, DROP + radius), wp.quat_identity()))
        builder.add_shape_sphere(ball, radius=radius)
        builder.end_world()
    builder.add_ground_plane()
    above = wp.transform((0, 0, CAMERA_HEIGHT), wp.quat_identity())
    builder.add_camera(-1, xform=above, label="above")
    return builder.finalize()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", type=int, default=64)
    parser.add_argument("--size", type=int, default=64, help="of a picture's side, in pixels")
    arguments = parser.parse_args()
    worlds, size = arguments.worlds, arguments.size

    radii = np.linspace(0.1, 0.3, worlds)
    model = create_model(radii.tolist())
    solver, control = newton.solvers.SolverXPBD(model), model.control()
    collisions = newton.CollisionPipeline(model)
    states, contacts = [model.state(), model.state()], collisions.contacts()

    with kiln.LocalDaemon() as daemon, kiln.connect(daemon.address) as session:
        renderer = kiln.newton.Renderer(session, model)
        camera = renderer.add_camera("above", (size, size), outputs="depth")
        depth = wp.zeros((worlds, size, size))

        def step() -> None:
            for _ in range(
                SUBSTEPS
            ):  # They are even, so each step ends in the same state's arrays.
                states[0].clear_forces()
                collisions.collide(states[0], contacts)
                solver.step(*states, control, contacts, STEP_SECONDS / SUBSTEPS)
                states.reverse()
            renderer.enqueue(states[0], outputs={camera.outputs["depth"]: depth})

        graph = None
        if model.device.is_cuda:
            with wp.ScopedCapture() as capture:
                step()
            graph = capture.graph

        for count in range(1, 51):
            if graph is None:
                step()
            else:
                wp.capture_launch(graph)
            session.check_enqueued()
            if count % 10 == 0:
                tops = CAMERA_HEIGHT - depth.numpy().min(axis=(1, 2))
                height = np.mean(tops - 2 * radii)
                print(f"{count * STEP_SECONDS:.1f} s: the balls are {height:.3f} m high")


if __name__ == "__main__":
    main()

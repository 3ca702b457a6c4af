"""Drops a box in each of 64 worlds, and watches it from above: `./dev python falling_boxes.py`.

One graph steps the physics in a Slang kernel and draws the result, so no pose leaves the device.
"""

import numpy as np

import kiln

WORLDS = 64
HALF_SIDE = 0.25
CAMERA_HEIGHT = 4.0

SOURCE = """
import kiln.pose;

[shader("compute")] [numthreads(64, 1, 1)]
void fall(uint3 id : SV_DispatchThreadID, uniform float seconds, uniform float rest,
          RWStructuredBuffer<Pose> poses, RWStructuredBuffer<float> speeds) {
  speeds[id.x] -= 9.81 * seconds;
  poses[id.x].position.z = max(poses[id.x].position.z + speeds[id.x] * seconds, rest);
}"""


def main() -> None:
    with kiln.LocalDaemon() as daemon, kiln.connect(daemon.address) as session:
        scene = session.scene(worlds=WORLDS, bodies=1)
        scene.add_plane()
        scene.add_box((HALF_SIDE,) * 3, body=0)
        camera = scene.add_camera(32, 32, position=(0, 0, CAMERA_HEIGHT), outputs=["depth"])

        poses = scene.poses.numpy()
        poses[:, 0, 2] = np.linspace(1, 3, WORLDS)
        scene.poses.write(poses)

        fall = session.compile(SOURCE)
        speeds = session.buffer(shape=WORLDS, dtype="f4")
        args = {"seconds": 0.1, "rest": HALF_SIDE, "poses": scene.poses, "speeds": speeds}
        with session.capture() as step:
            session.dispatch(fall, threads=WORLDS, args=args)
            frame = camera.render()

        for number in range(8):
            step.launch()
            tops = CAMERA_HEIGHT - frame["depth"].numpy()[:, 16, 16]
            print(f"step {number}: {np.isclose(tops, 2 * HALF_SIDE).sum()} of {WORLDS} have landed")


if __name__ == "__main__":
    main()

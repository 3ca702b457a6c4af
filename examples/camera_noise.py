"""Adds a sensor's noise with a kernel of your own: `./dev python examples/camera_noise.py`.

One graph draws the pictures, and then gives each world's a gain of its own and a noise that grows
with the light. A frame's number seeds it, so each launch differs and each run repeats.
"""

import numpy as np

import kiln

WORLDS = 4
SIDE = 64

SOURCE = """
uint mix(uint x) {
  x = (x ^ (x >> 16)) * 0x85ebca6b;
  x = (x ^ (x >> 13)) * 0xc2b2ae35;
  return x ^ (x >> 16);
}

float normal(uint key) {
  let a = (float(mix(key) >> 8) + 1) / 16777216;
  let b = float(mix(~key) >> 8) / 16777216;
  return sqrt(-2 * log(a)) * cos(6.2831853 * b);
}

[shader("compute")] [numthreads(256, 1, 1)]
void expose(uint3 id : SV_DispatchThreadID, uniform uint values, uniform float full_well,
            uniform float read_noise, StructuredBuffer<float> gains, StructuredBuffer<uint> numbers,
            StructuredBuffer<uint8_t> clean, RWStructuredBuffer<float> noisy) {
  if (id.x >= values) return;
  let world = id.y;
  let index = world * values + id.x;
  let electrons = float(clean[index]) / 255 * full_well;
  let stddev = sqrt(electrons + read_noise * read_noise);
  let counted = electrons + stddev * normal(mix(index) + mix(~numbers[world]));
  noisy[index] = saturate(gains[world] * counted / full_well);
}"""


def main() -> None:
    with kiln.LocalDaemon() as daemon, kiln.connect(daemon.address) as session:
        scene = session.scene(worlds=WORLDS)
        scene.add_plane(color=(0.2, 0.2, 0.2))
        scene.add_ambient_light((1, 1, 1))
        # Noise belongs to the light, and so comes before any sRGB encoding.
        camera = scene.add_camera(SIDE, SIDE, position=(0, 0, 1), encoding="linear")

        expose = session.compile(SOURCE)
        gains = session.buffer(np.linspace(1, 4, WORLDS), dtype="f4")
        noisy = session.buffer(shape=camera.outputs["color"].shape, dtype="f4")
        values = SIDE * SIDE * 3
        with session.capture() as step:
            frame = camera.render()
            args = {
                "values": values,
                "full_well": 2000,
                "read_noise": 15,
                "gains": gains,
                "numbers": frame.numbers,
                "clean": frame["color"],
                "noisy": noisy,
            }
            session.dispatch(expose, threads=(values, WORLDS), args=args)

        pictures = []
        for _ in range(2):
            step.launch()
            pictures.append(noisy.numpy())
        for world, (first, second) in enumerate(zip(*pictures, strict=True)):
            noise = (first - second).std() / np.sqrt(2)
            print(f"world {world}: brightness {first.mean():.4f} noise {noise:.4f}")


if __name__ == "__main__":
    main()

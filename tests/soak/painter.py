"""A client of the soak that renders, edits scenes and makes textures and MuJoCo renderers.

It repeats a call that raises ABORTED, and trusts every call that returns. So a picture is wrong if
Kiln lost something in silence. `kiln-soak --painter` starts it with an address and a seed.
"""

import mmap
import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
import kiln.mujoco

WORLDS, TILES, HEIGHT = 3, 4, 10.0
# Where kiln-soak hands over its Tally.
TALLY_DESCRIPTOR, ROUNDS, ABORTS = 3, 0, 1
# Each channel is on or off, which no difference in lighting can confuse.
LIT = 20

MODEL = """
<mujoco>
  <asset>
    <texture name="floor" type="2d" builtin="flat" rgb1="{0} {1} {2}" width="32" height="32"/>
    <material name="floor" texture="floor" specular="0"/>
    <material name="ball" specular="0"/>
  </asset>
  <worldbody>
    <camera name="above" pos="0 0 3"/>
    <geom type="plane" size="9 9 1" material="floor"/>
    <body pos="0 0 1"><freejoint/><geom size="0.3" material="ball" rgba="1 1 1 1"/></body>
  </worldbody>
</mujoco>"""

Values: TypeAlias = NDArray[Any]

Result = TypeVar("Result")


@dataclass
class Tile:
    instance: kiln.Instance
    texture: kiln.Texture
    color: Values


class Painter:
    def __init__(self, session: kiln.Session, seed: int, tally: Values) -> None:
        self.session, self.tally = session, tally
        self.random = np.random.default_rng(seed)
        self.scene = self.persist(lambda: session.scene(WORLDS, bodies=TILES))
        self.camera = self.persist(
            lambda: self.scene.add_camera(
                TILES,
                1,
                lens="orthographic",
                position=((TILES - 1) / 2, 0, HEIGHT),
                outputs=("color", "depth"),
            )
        )
        self.tiles: dict[int, Tile] = {}
        self.heights = np.zeros((WORLDS, TILES), np.float32)
        self.kept: deque[tuple[Values, Values]] = deque(maxlen=8)
        self.make_renderer()

    def persist(self, call: Callable[[], Result]) -> Result:
        while True:
            try:
                return call()
            except kiln.Error as error:
                self.recover(error)

    def recover(self, error: kiln.Error) -> None:
        if error.code != "ABORTED":
            raise error
        self.tally[ABORTS] += 1
        self.persist(self.session.resume)

    def pick_colors(self, *shape: int) -> Values:
        """Any but black."""
        return (self.random.integers(1, 8, (*shape, 1)) >> np.arange(3) & 1).astype(np.uint8)

    def pick_image(self) -> tuple[Values, Values]:
        # The larger ones go through the staging buffers.
        side, color = int(self.random.choice([8, 256])), self.pick_colors()
        return color, np.tile(np.append(255 * color, np.uint8(255)), (side, side, 1))

    def replace_tile(self) -> None:
        place = int(self.random.integers(TILES))
        if place in self.tiles:
            self.tiles.pop(place).instance.remove()
        color, image = self.pick_image()
        texture = self.persist(lambda: self.session.texture(image, levels="all"))
        material = self.persist(
            lambda: self.session.material(shading="unlit", base_color_map=texture)
        )
        instance = self.persist(
            lambda: self.scene.add_plane(
                (0.4, 0.4), body=place, position=(place, 0, 0), material=material
            )
        )
        self.tiles[place] = Tile(instance, texture, color)

    def repaint_tile(self) -> None:
        if tile := self.tiles.get(int(self.random.integers(TILES))):
            tile.color = self.pick_colors()
            texel = np.append(255 * tile.color, np.uint8(255))
            self.persist(lambda: tile.texture.write(np.tile(texel, (*tile.texture.shape[:2], 1))))

    def move_tiles(self) -> None:
        world = int(self.random.integers(WORLDS))
        self.heights[world] = self.random.uniform(0, HEIGHT / 2, TILES)
        poses = np.zeros((WORLDS, TILES, 7), np.float32)
        poses[..., 2], poses[..., 3] = self.heights, 1
        indices = [world] if self.random.integers(2) else None
        self.persist(lambda: self.scene.poses.write(poses, indices=indices))

    def make_renderer(self) -> None:
        self.floor, self.balls = self.pick_colors(), np.ones((WORLDS, 3), np.uint8)
        self.model = mujoco.MjModel.from_xml_string(MODEL.format(*self.floor))
        self.data = mujoco.MjData(self.model)
        mujoco.mj_forward(self.model, self.data)
        self.renderer = self.persist(
            lambda: kiln.mujoco.Renderer(
                self.session, self.model, worlds=WORLDS, cameras={"above": (9, 9)}
            )
        )

    def recolor_balls(self) -> None:
        self.balls = self.pick_colors(WORLDS)
        rgba = np.tile(self.model.geom_rgba, (WORLDS, 1, 1))
        rgba[:, 1, :3] = self.balls
        self.persist(lambda: self.renderer.update(self.data, {"geom_rgba": rgba}))

    def draw(self, render: Callable[[], kiln.Frame], check: Callable[[kiln.Frame], None]) -> None:
        """A frame whose reading was aborted is read again: it must then be right, or raise."""
        while True:
            frame = self.persist(render)
            for _ in range(2):
                try:
                    return check(frame)
                except kiln.Error as error:
                    self.recover(error)

    def check_tiles(self, frame: kiln.Frame) -> None:
        colors, depths = np.zeros((WORLDS, TILES, 3)), np.zeros((WORLDS, TILES))
        for place, tile in self.tiles.items():
            colors[:, place], depths[:, place] = tile.color, HEIGHT - self.heights[:, place]
        np.testing.assert_array_equal(frame["color"].numpy()[:, 0] > LIT, colors)
        np.testing.assert_allclose(frame["depth"].numpy_async().wait()[:, 0], depths, atol=1e-4)
        if self.session.uses_shared_memory and self.session.adapter.buffers_on_host:
            self.kept.append((np.from_dlpack(frame["depth"])[:, 0], depths))
        for exported, expected in self.kept:
            np.testing.assert_allclose(exported, expected, atol=1e-4)

    def check_balls(self, frame: kiln.Frame) -> None:
        lit = frame["color"].numpy() > LIT
        np.testing.assert_array_equal(lit[:, 4, 4], self.balls)
        np.testing.assert_array_equal(lit[:, 0, 0], np.tile(self.floor, (WORLDS, 1)))

    def run(self) -> None:
        edits = [self.replace_tile, self.repaint_tile, self.move_tiles, self.recolor_balls]
        while True:
            if self.random.integers(8) == 0:
                self.make_renderer()
            for edit in self.random.integers(len(edits), size=3):
                edits[edit]()
            self.draw(self.camera.render, self.check_tiles)
            self.draw(lambda: self.renderer.render()["above"], self.check_balls)
            self.tally[ROUNDS] += 1


def main() -> None:
    address, seed = sys.argv[1], int(sys.argv[2])
    tally = np.frombuffer(mmap.mmap(TALLY_DESCRIPTOR, 0), np.uint64)
    adapter = kiln.list_adapters(address)[0].uuid
    session = kiln.connect(address, adapter, f"painter {seed}", shared_memory=seed % 2 == 0)
    Painter(session, seed, tally).run()


if __name__ == "__main__":
    main()

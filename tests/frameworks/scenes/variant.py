"""A model, how it is to be drawn, and the parts that many models have."""

import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import mujoco

from tests.frameworks.view import Array, View

_Struct = TypeVar("_Struct")

VERSION = tuple(int(part) for part in re.findall(r"\d+", mujoco.__version__)[:3])

LAMP = '<light pos="1 -2 3" dir="-1 2 -3" directional="true" castshadow="false"/>'
FLOOR = '<geom type="plane" size="2 2 .1" rgba=".5 .55 .6 1"/>'
WEDGE = (
    '<mesh name="wedge" vertex="-.2 -.15 -.15  .2 -.15 -.15  .2 .15 -.15  -.2 .15 -.15'
    '  -.1 0 .2  .15 0 .1"/>'
)
_SOLIDS = (
    'type="sphere" size=".22"',
    'type="capsule" size=".12 .18"',
    'type="ellipsoid" size=".25 .12 .18"',
    'type="cylinder" size=".16 .2"',
    'type="box" size=".2 .14 .17"',
    'type="mesh" mesh="wedge"',
)


def solids(attributes: str = "", element: str = "geom") -> str:
    """One of each solid, askew, in two rows. Sites have no mesh."""
    return "".join(
        f'<{element} {solid} pos="{0.7 * (i % 3 - 1)} {0.8 * (i // 3) - 0.4} .35"'
        f' euler="20 {15 * i} 30" {attributes}/>'
        for i, solid in enumerate(_SOLIDS if element == "geom" else _SOLIDS[:-1])
    )


def mjcf(world: str, *, assets: str = "", visual: str = "", rest: str = "") -> str:
    """A model whose camera "main" sees the metre around the origin."""
    return f"""
    <mujoco>
      <statistic extent="2.5" center="0 0 .3" meansize=".15"/>
      <visual>{visual}</visual>
      <asset>{WEDGE}{assets}</asset>
      <worldbody>
        <camera name="main" pos=".31 -2.03 1.62" xyaxes="1 .15 0 -.09 .58 .82"/>
        {world}
      </worldbody>
      {rest}
    </mujoco>"""


@dataclasses.dataclass(frozen=True)
class Variant:
    """
    Attributes:
        files: those that `xml` names.
        camera: a name, or the fields of an `MjvCamera`.
        shown: the flags of `MjvOption`, by what follows mjVIS_.
        flags: those of `MjvScene`, by what follows mjRND_.
        options: other fields of `MjvOption`.
        prepare: is given the model and the data, before their kinematics are worked out.
        upload: is given the model and the `MjrContext`, after a first picture.
        edit: is given the `MjvScene`, after it is filled.
        since: the first MuJoCo that has the feature.
    """

    name: str
    xml: str
    files: Mapping[str, bytes] = dataclasses.field(default_factory=dict)
    camera: str | Mapping[str, Any] = "main"
    size: tuple[int, int] = (192, 144)
    shown: Mapping[str, bool] = dataclasses.field(default_factory=dict)
    flags: Mapping[str, bool] = dataclasses.field(default_factory=dict)
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    prepare: Callable[[mujoco.MjModel, mujoco.MjData], None] | None = None
    upload: Callable[[mujoco.MjModel, mujoco.MjrContext], None] | None = None
    edit: Callable[[mujoco.MjvScene], None] | None = None
    since: Sequence[int] = ()

    def play(self) -> Iterator[View]:
        """Yields its one view, or none if this MuJoCo is too old."""
        if tuple(self.since) > VERSION:
            return
        model = mujoco.MjModel.from_xml_string(self.xml, dict(self.files))
        if not model.light_castshadow.any():
            model.vis.quality.shadowsize = 0  # OSMesa is slow to make one that nothing uses.
        data = mujoco.MjData(model)
        if self.prepare:
            self.prepare(model, data)
        mujoco.mj_forward(model, data)
        renderer = mujoco.Renderer(model, width=self.size[0], height=self.size[1])
        renderer.update_scene(data, self._camera(), self._option())
        for name, value in self.flags.items():
            renderer.scene.flags[getattr(mujoco.mjtRndFlag, f"mjRND_{name}")] = value
        if self.edit:
            self.edit(renderer.scene)
        if self.upload:
            renderer.render()
            self.upload(model, renderer._mjr_context)

        def render(output: str) -> Array:
            # These two would paint over the ids.
            renderer.scene.framewidth = 0
            if "DEPTH" in self.flags:
                renderer.scene.flags[mujoco.mjtRndFlag.mjRND_DEPTH] = False
            getattr(renderer, f"enable_{output}_rendering")()
            picture: Array = renderer.render()
            getattr(renderer, f"disable_{output}_rendering")()
            return picture

        try:
            yield View(
                self.name, renderer.render, lambda: render("depth"), lambda: render("segmentation")
            )
        finally:
            # MuJoCo 3.1 leaves this to its destructor, which frees the next renderer's objects.
            renderer._mjr_context.free()
            renderer.close()

    def _camera(self) -> "str | mujoco.MjvCamera":
        if isinstance(self.camera, str):
            return self.camera
        return _with_fields(mujoco.MjvCamera(), self.camera)

    def _option(self) -> mujoco.MjvOption:
        option = _with_fields(mujoco.MjvOption(), self.options)
        for name, value in self.shown.items():
            option.flags[getattr(mujoco.mjtVisFlag, f"mjVIS_{name}")] = value
        return option


def _with_fields(struct: _Struct, fields: Mapping[str, Any]) -> _Struct:
    for name, value in fields.items():
        setattr(struct, name, value)
    return struct

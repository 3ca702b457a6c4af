"""Whatever has a surface: geoms, sites, tendons, height fields, skins and flexes."""

from collections.abc import Iterator

import mujoco
import numpy as np

from tests.frameworks.scenes.variant import FLOOR, LAMP, Variant, mjcf, solids

_EMPTY = Variant("empty", mjcf(LAMP + FLOOR))
_CHECKER = """
    <texture name="checker" type="2d" builtin="checker" width="64" height="64"
             rgb1="1 .8 .2" rgb2=".1 .3 .9"/>
    <material name="checker" texture="checker" texrepeat="2 2"/>"""
# An L, which is not convex, with smooth and sharp edges.
_BRACKET = """
    <mesh name="bracket" scale=".5 .5 .5"
          vertex="0 0 0  2 0 0  2 0 .6  .6 0 .6  .6 0 2  0 0 2
                  0 1 0  2 1 0  2 1 .6  .6 1 .6  .6 1 2  0 1 2"
          face="0 1 2  0 2 3  0 3 4  0 4 5  6 8 7  6 9 8  6 10 9  6 11 10  0 6 7  0 7 1
                1 7 8  1 8 2  2 8 9  2 9 3  3 9 10  3 10 4  4 10 11  4 11 5  5 11 6  5 6 0" {}/>"""


def geoms() -> Iterator[Variant]:
    world = LAMP + FLOOR + solids('rgba=".9 .4 .2 1"')
    yield _EMPTY
    yield Variant("solids", mjcf(world))
    yield Variant("coarse", mjcf(world, visual='<quality numslices="6" numstacks="4"/>'))
    yield Variant("fine", mjcf(world, visual='<quality numslices="60" numstacks="40"/>'))
    yield Variant("wireframe", mjcf(world), flags={"WIREFRAME": True})
    yield Variant("segment colours", mjcf(world), flags={"SEGMENT": True})
    # MuJoCo cannot read this back from a buffer with several samples.
    close = mjcf(world, visual='<quality offsamples="0"/><map znear=".4"/>')
    yield Variant("depth as grey", close, flags={"DEPTH": True}, since=(3, 5))
    hidden = mjcf(LAMP + FLOOR + solids('group="4"'))
    yield Variant("group 4", hidden, options={"geomgroup": (1, 0, 0, 0, 1, 0)})


def meshes() -> Iterator[Variant]:
    world = LAMP + FLOOR + '<geom type="mesh" mesh="bracket" pos="-.5 -.3 0" rgba=".3 .8 .4 1"/>'
    sharp = mjcf(world, assets=_BRACKET.format(""))
    yield _EMPTY
    yield Variant("sharp", sharp)
    yield Variant("smooth", mjcf(world, assets=_BRACKET.format('smoothnormal="true"')))
    yield Variant("convex hull", sharp, shown={"CONVEXHULL": True})

    def stretch(model: mujoco.MjModel, context: mujoco.MjrContext) -> None:
        mesh = model.mesh("bracket")
        model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]] *= (1.5, 0.6, 1.2)
        mujoco.mjr_uploadMesh(model, context, mesh.id)

    yield Variant("uploaded", sharp, upload=stretch)


def culling() -> Iterator[Variant]:
    room = mjcf(LAMP + solids() + '<geom type="box" size="3 3 3" rgba=".8 .5 .5 1"/>')
    yield Variant("inside a box", room)
    yield Variant("not culled", room, flags={"CULL_FACE": False})
    below = {"distance": 3, "elevation": 25, "azimuth": 70}
    yield Variant("under the floor", mjcf(LAMP + FLOOR + solids()), camera=below)
    cut = mjcf(LAMP + FLOOR + solids(), visual='<map znear=".8" zfar="1.3"/>')
    yield Variant("near and far", cut)


def sites() -> Iterator[Variant]:
    yield _EMPTY
    yield Variant("solid", mjcf(LAMP + FLOOR + solids('rgba="1 0 0 1"', "site")))
    yield Variant("translucent", mjcf(LAMP + FLOOR + solids('rgba="0 1 0 .3"', "site")))
    yield Variant("small", mjcf(LAMP + FLOOR + '<site pos="0 0 .4" size=".03" rgba="1 0 0 1"/>'))
    wedge = '<site type="mesh" mesh="wedge" pos="0 0 .4"/>'
    yield Variant("mesh", mjcf(LAMP + FLOOR + wedge), since=(4, 2))


def tendons() -> Iterator[Variant]:
    def model(attributes: str, wrap: str = "") -> str:
        world = """
            <site name="a" pos="-.9 0 .3"/><site name="over" pos="0 0 .9"/>
            <geom name="drum" type="cylinder" size=".25 .1" pos="0 0 .5" euler="90 0 0"/>
            <body pos=".9 -.05 .3"><joint type="slide"/><geom size=".05"/><site name="b"/></body>"""
        path = f'<site site="a"/>{wrap}<site site="b"/>'
        rest = f"<tendon><spatial {attributes}>{path}</spatial></tendon>"
        return mjcf(LAMP + FLOOR + world, rest=rest)

    thick = 'width=".03" rgba="1 .2 .2 1"'
    yield Variant("hidden", model(thick), shown={"TENDON": False})
    yield Variant("straight", model(thick))
    yield Variant("wrapped", model(thick, '<geom geom="drum" sidesite="over"/>'))
    yield Variant("slack", model(f'{thick} limited="true" range="0 1.9"'))
    yield Variant("thin", model('width=".005" rgba="1 1 0 1"'))


def _raise_hills(model: mujoco.MjModel, waves: float) -> None:
    rows, columns = np.mgrid[:13, :17] / 14
    model.hfield_data[:] = (0.5 + 0.5 * np.sin(waves * rows) * np.cos(waves * columns)).ravel()


def height_fields() -> Iterator[Variant]:
    def hills(look: str) -> str:
        field = '<hfield name="hills" nrow="13" ncol="17" size="1 .7 .4 .1"/>'
        geom = f'<geom type="hfield" hfield="hills" pos="0 0 .12" euler="0 0 25" {look}/>'
        return mjcf(LAMP + FLOOR + geom, assets=field + _CHECKER)

    def prepare(model: mujoco.MjModel, _: object) -> None:
        _raise_hills(model, 7)

    def upload(model: mujoco.MjModel, context: mujoco.MjrContext) -> None:
        _raise_hills(model, 12)
        mujoco.mjr_uploadHField(model, context, 0)

    yield _EMPTY
    yield Variant("hills", hills('rgba=".4 .8 .3 1"'), prepare=prepare)
    yield Variant("textured", hills('material="checker"'), prepare=prepare)
    yield Variant("uploaded", hills('rgba=".4 .8 .3 1"'), prepare=prepare, upload=upload)


def skins() -> Iterator[Variant]:
    def sheet(attributes: str) -> str:
        world = """
            <body name="left" pos="-.4 0 .3"><geom size=".03"/></body>
            <body name="right" pos="0 0 .3"><joint axis="0 1 0"/><geom size=".03"/></body>"""
        skin = f"""
            <skin {attributes} face="0 2 1  1 2 3  2 4 3  3 4 5"
                  vertex="-.8 -.4 .3  -.8 .4 .3  0 -.4 .3  0 .4 .3  .8 -.4 .3  .8 .4 .3">
              <bone body="left" bindpos="-.4 0 .3" bindquat="1 0 0 0"
                    vertid="0 1 2 3" vertweight="1 1 .5 .5"/>
              <bone body="right" bindpos="0 0 .3" bindquat="1 0 0 0"
                    vertid="2 3 4 5" vertweight=".5 .5 1 1"/>
            </skin>"""
        return mjcf(LAMP + FLOOR + world, assets=_CHECKER + skin)

    def bend(_: object, data: mujoco.MjData) -> None:
        data.qpos[0] = -0.8

    mapped = 'material="checker" texcoord="0 0  0 1  .5 0  .5 1  1 0  1 1"'
    yield Variant("hidden", sheet(""), shown={"SKIN": False})
    yield Variant("bent", sheet('rgba=".9 .3 .6 1" inflate=".05"'), prepare=bend)
    yield Variant("textured", sheet(mapped), prepare=bend)
    yield Variant("translucent", sheet('rgba=".9 .3 .6 .4"'), prepare=bend)


def flexes() -> Iterator[Variant]:
    def flex(dimensions: int, count: str, look: str = 'rgba=".2 .7 .9 1"') -> str:
        grid = f"""
            <flexcomp name="flex" type="grid" dim="{dimensions}" count="{count}" pos="0 0 .5"
                      spacing=".3 .3 .3" radius=".03" {look}><edge equality="true"/></flexcomp>"""
        return mjcf(LAMP + FLOOR + grid, assets=_CHECKER + '<material name="red" rgba="1 0 0 1"/>')

    def crumple(_: object, data: mujoco.MjData) -> None:
        data.qpos[:] = np.random.default_rng(0).uniform(-0.06, 0.06, data.qpos.shape)

    def variant(name: str, xml: str, **shown: bool) -> Variant:
        return Variant(name, xml, shown=shown, prepare=crumple)

    cloth, block = flex(2, "5 4 1"), flex(3, "4 3 2")
    yield _EMPTY
    yield variant("rope", flex(1, "6 1 1"))
    yield variant("cloth", cloth)
    yield variant("block", block)
    yield variant("textured", flex(2, "5 4 1", 'material="checker"'))
    yield variant("flat faces", block, FLEXSKIN=False, FLEXFACE=True, FLEXEDGE=False)
    patched = flex(2, "3 2 1", 'material="checker red red checker"')
    yield Variant("two materials", patched, prepare=crumple, since=(4, 0))
    yield variant("edges", cloth, FLEXSKIN=False)
    yield variant("vertices", cloth, FLEXSKIN=False, FLEXEDGE=False, FLEXVERT=True)


SCENES = (geoms, meshes, culling, sites, tendons, height_fields, skins, flexes)

"""Models with all that the classic look draws, in MJCF that each version of MuJoCo reads."""

import mujoco

from tests.mujoco.models import ASLANT

# Some of everything, but for what deforms.
YARD = f"""
<visual><quality shadowsize="1024"/></visual>
<statistic extent="2.5" meansize=".2"/>
<asset>
  <texture type="skybox" builtin="gradient" width="16" height="96" rgb1=".3 .5 .9" rgb2=".9 .4 .1"/>
  <texture name="chequer" type="2d" builtin="checker" width="32" height="32" rgb1="1 .2 .2"/>
  <texture name="die" type="cube" builtin="checker" width="16" height="16" rgb1="0 0 1"
           mark="cross" markrgb="1 1 0"/>
  <material name="tiles" texture="chequer" texrepeat="2 3" texuniform="true" reflectance=".4"/>
  <material name="die" texture="die" shininess="0" specular=".3"/>
  <material name="glow" rgba=".2 .9 .3 1" emission=".5" texture="chequer"/>
  <mesh name="wedge" vertex="0 0 0  .5 0 0  0 .4 0  0 0 .6"/>
  <hfield name="hill" nrow="2" ncol="3" size=".3 .2 .3 .1"/>
</asset>
<worldbody>
  {ASLANT}
  <camera name="low" pos="2 -1 .5" xyaxes=".45 .9 0 0 0 1" sensorsize=".01 .01" focal=".008 .009"
          principal=".001 .002" resolution="10 10"/>
  <light pos="0 -.5 2" cutoff="60" exponent="4" attenuation=".5 .1 .05" ambient=".1 .05 0"/>
  <light directional="true" dir="-.5 .4 -1" diffuse=".3 .3 .3" active="false"/>
  <geom type="plane" size="0 0 .5" material="tiles"/>
  <geom type="hfield" hfield="hill" pos="-.8 .8 .1" material="glow"/>
  <geom type="mesh" mesh="wedge" pos=".5 -.6 .01" material="tiles"/>
  <geom name="pane" type="box" size=".3 .02 .3" pos="-.6 -.7 .3" rgba=".2 .4 1 .4"/>
  <geom name="drum" type="cylinder" size=".15 .1" pos="0 .5 .7" euler="90 0 0" material="die"/>
  <site name="goal" pos=".7 .3 .3" size=".15" rgba="1 0 0 .5"/>
  <site name="hook" type="box" pos="-.8 .5 .9" size=".1 .06 .08" euler="10 20 30" material="die"/>
  <site name="over" pos="0 .5 1" group="4" size=".08"/>
  <site name="slider" type="cylinder" pos=".9 -.3 .2" size=".05 .08" zaxis="-1 0 .2"/>
  <body name="arm" pos=".2 0 .4">
    <joint axis="1 1 1"/>
    <light pos="0 0 .8" dir=".3 0 -1" diffuse="0 .3 .3" castshadow="false"/>
    <geom name="crate" type="box" size=".2 .15 .1" rgba=".9 .8 .1 1"/>
    <site name="tip" type="capsule" pos=".3 0 .2" size=".05 .1" zaxis="1 0 -1" material="glow"/>
  </body>
</worldbody>
<tendon>
  <spatial name="belt" width=".04" material="glow">
    <site site="hook"/><geom geom="drum" sidesite="over"/><site site="goal"/>
    <pulley divisor="2"/><site site="goal"/><site site="tip"/>
  </spatial>
  <spatial name="rope" width=".03" limited="true" range="0 1.8">
    <site site="hook"/><site site="tip"/>
  </spatial>
</tendon>
<actuator><motor cranksite="tip" slidersite="slider" cranklength=".6"/></actuator>
<sensor><rangefinder site="tip"/></sensor>"""

# A skin, a sheet, a block and a cable, to go with it.
SOFT = """
<asset>
  <skin name="sail" material="glow" inflate=".02" face="0 2 1  1 2 3  2 4 3  3 4 5"
        vertex="-.4 -.2 .6  -.4 .1 .6  0 -.2 .6  0 .1 .6  .4 -.2 .6  .4 .1 .6"
        texcoord="0 0  0 1  .5 0  .5 1  1 0  1 1">
    <bone body="mast" bindpos="-.4 0 .6" bindquat="1 0 0 .1"
          vertid="0 1 2 3" vertweight="1 1 .5 .5"/>
    <bone body="arm" bindpos=".2 0 .4" bindquat="1 0 0 0" vertid="2 3 4 5" vertweight=".5 .5 1 1"/>
  </skin>
</asset>
<worldbody>
  <body name="mast" pos="-.4 0 .6"/>
  <flexcomp name="sheet" type="grid" dim="2" count="3 3 1" spacing=".2 .2 .2" radius=".02"
            pos="-.1 -.9 .5" material="glow"><edge equality="true"/></flexcomp>
  <flexcomp name="block" type="grid" dim="3" count="2 2 2" spacing=".2 .2 .2" radius=".02"
            pos="-.9 0 .3" rgba="0 .6 1 1" flatskin="true"><edge equality="true"/></flexcomp>
  <flexcomp name="cable" type="grid" dim="1" count="4 1 1" spacing=".2 .2 .2" radius=".04"
            pos=".5 -.7 .9" euler="0 20 30"><edge equality="true"/></flexcomp>
</worldbody>"""


def scene_of(
    model: mujoco.MjModel, data: mujoco.MjData, camera: int = 0, **groups: list[int]
) -> mujoco.MjvScene:
    """What MuJoCo would draw by default, but for `MjvOption`'s flags of these groups."""
    scene, option, view = mujoco.MjvScene(model, 1000), mujoco.MjvOption(), mujoco.MjvCamera()
    for name, flags in groups.items():
        setattr(option, name, flags)
    if model.ncam:
        view.type, view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, camera
    for _ in range(2):  # It centres an endless plane on the camera of the update before.
        mujoco.mjv_updateScene(model, data, option, None, view, mujoco.mjtCatBit.mjCAT_ALL, scene)
    return scene

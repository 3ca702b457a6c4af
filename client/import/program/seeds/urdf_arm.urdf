<?xml version="1.0"?>
<robot name="arm">
  <material name="red"><color rgba="1 0 0 0.5"/><texture filename="absent.png"/></material>
  <link name="base">
    <visual><origin xyz="0 0 1" rpy="0.1 0.2 0.3"/><geometry><box size="1 2 3"/></geometry><material name="red"/></visual>
    <visual><geometry><mesh filename="package://arm/urdf_arm.obj" scale="1 -2 3"/></geometry><material><color rgba="0 1 0"/></material></visual>
    <inertial><mass value="1"/></inertial>
  </link>
  <link name="a"><visual><geometry><cylinder radius="0.1" length="$(optenv LENGTH 1)"/></geometry></visual></link>
  <link name="b"><visual><origin quat_xyzw="0 0 1 1"/><geometry><capsule radius="0.1" length="1"/></geometry></visual></link>
  <link name="c"><visual><geometry><drake:ellipsoid a="1" b="2" c="3"/></geometry></visual></link>
  <link name="d"><visual><geometry><sphere radius="1"/></geometry></visual></link>
  <joint name="free" type="floating"><parent link="world"/><child link="base"/></joint>
  <joint name="ja" type="revolute"><parent link="base"/><child link="a"/><axis xyz="0 1 0"/><limit lower="-1" upper="1"/></joint>
  <joint name="jb" type="prismatic"><parent link="a"/><child link="b"/><mimic joint="ja" multiplier="2" offset="1"/></joint>
  <joint name="jc" type="planar"><parent link="a"/><child link="c"/><origin xyz="1 0 0"/></joint>
  <drake:joint name="jd" type="screw"><parent link="c"/><child link="d"/><drake:screw_thread_pitch value="0.1"/></drake:joint>
</robot>

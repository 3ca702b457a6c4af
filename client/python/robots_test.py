"""URDF and xacro: what is drawn, where its files are found, and where its links go."""

import base64
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kiln

TURNS = {"roll": 0.4, "pitch": 0.5, "yaw": 0.6}
CYAN_PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGNg+P8fAAMBAf+2EqLVAAAAAElFTkSuQmCC"
)
BALL = '<sphere radius="0.5"/>'
# A right triangle at a height of 3, whose legs are 1 along X and 2 along Y.
CORNERS = [(0, 0, 3), (1, 0, 3), (0, 2, 3)]
POINTS = "\n".join("{} {} {}".format(*corner) for corner in CORNERS)
STL = "solid\nfacet normal 0 0 1\nouter loop\n{}\nendloop\nendfacet\nendsolid\n".format(
    "\n".join(f"vertex {line}" for line in POINTS.splitlines())
)
OBJ = "".join(f"v {line}\n" for line in POINTS.splitlines())
PLY = (
    "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\n"
    "property float z\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n"
    f"{POINTS}\n3 0 1 2\n"
)
# It is blue, and in half metres.
DAE = f"""<COLLADA version="1.4.1"><asset><unit meter="0.5"/><up_axis>Y_UP</up_axis></asset>
<library_effects><effect id="e"><profile_COMMON><technique sid="t"><lambert><diffuse>
  <color>0 0 1 1</color></diffuse></lambert></technique></profile_COMMON></effect></library_effects>
<library_materials><material id="m"><instance_effect url="#e"/></material></library_materials>
<library_geometries><geometry id="g"><mesh>
  <source id="p"><float_array id="a" count="9">{POINTS}</float_array><technique_common>
    <accessor source="#a" count="3" stride="3"><param name="X" type="float"/>
    <param name="Y" type="float"/><param name="Z" type="float"/></accessor>
  </technique_common></source>
  <vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
  <triangles count="1" material="s"><input semantic="VERTEX" source="#v" offset="0"/><p>0 1 2</p>
  </triangles></mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="s"><node id="base"><instance_geometry url="#g">
  <bind_material><technique_common><instance_material symbol="s" target="#m"/></technique_common>
  </bind_material></instance_geometry></node></visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#s"/></scene></COLLADA>"""
GLTF = json.dumps(
    {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
        "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "buffers": [
            {
                "byteLength": 36,
                "uri": "data:application/octet-stream;base64,"
                + base64.b64encode(np.float32(CORNERS).tobytes()).decode(),
            }
        ],
    }
)


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in "ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH", "CMAKE_PREFIX_PATH", "KILN_PYTHON":
        monkeypatch.delenv(variable, raising=False)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return path


def robot(*elements, path="robot.urdf"):
    namespace = 'xmlns:xacro="http://www.ros.org/wiki/xacro"'
    return write(path, f'<robot name="r" {namespace}>{"".join(elements)}</robot>')


def visual(shape=BALL, x=0, more=""):
    return f'<visual><origin xyz="{x} 0 0"/><geometry>{shape}</geometry>{more}</visual>'


def link(name, *visuals):
    return f'<link name="{name}">{"".join(visuals)}</link>'


def joint(name, kind, parent, child, more=""):
    ends = f'<parent link="{parent}"/><child link="{child}"/>'
    return f'<joint name="{name}" type="{kind}">{ends}{more}</joint>'


def mesh(name, scale=""):
    return f'<mesh filename="{name}" scale="{scale}"/>'


def paint(rgba, name="paint"):
    return f'<material name="{name}"><color rgba="{rgba}"/></material>'


def manifest(folder, name):
    write(f"{folder}/package.xml", f"<package><name>{name}</name></package>")


def test_shapes_are_exact_and_collisions_are_not_drawn(kiln_session, from_above):
    shapes = [
        BALL,
        '<box size="1 1 3"/>',
        '<cylinder radius="0.5" length="4"/>',
        '<capsule radius="0.5" length="2"/>',
        '<drake:ellipsoid a="0.5" b="1" c="2"/>',
    ]
    collision = '<collision><geometry><box size="99 9 9"/></geometry></collision>'
    visuals = [visual(shape, x=2 * index) for index, shape in enumerate(shapes)]
    model = kiln_session.load(robot(link("base", *visuals, collision)))
    heights = from_above(model, [(x + 0.3, 0) for x in (0, 2, 4, 6, 8, 10)])["height"]
    assert_allclose(heights, [0.4, 1.5, 2, 1.4, 1.6, np.nan], atol=1e-5)
    assert_allclose(model.bounds, [(-0.5, -1, -2), (8.5, 1, 2)], atol=1e-6)


def test_each_visual_has_its_own_material(kiln_session, from_above):
    materials = [
        '<material name="late"/>',
        paint("1 0 0 1", "late"),
        paint("0 1 0", "twice"),
        paint("0 0 1.2 1", "twice"),
        '<material name="twice"/>',
        '<material><color rgba="1 1 0 1"/></material>',
        '<material><texture filename="package://r/cyan.png"/></material>',
        paint("1 1 1 0", "clear"),
    ]
    Path("cyan.png").write_bytes(base64.b64decode(CYAN_PNG))
    visuals = [visual(x=index, more=more) for index, more in enumerate(materials)]
    model = kiln_session.load(robot(link("base", *visuals), paint("0.2 0.4 0.6 1", "late")))
    seen = from_above(model, [(x, 0) for x in range(8)])
    red, green, blue = 255 * np.eye(3)
    expected = [(51, 102, 153), red, green, blue, green, red + green, green + blue, (0, 0, 0)]
    assert_allclose(seen["albedo"], expected, atol=1)
    assert seen["label"].tolist() == [0] * 7 + [-1]


def test_a_clear_visual_shows_what_is_behind_it(kiln_session):
    pane = visual('<box size="9 9 2"/>', more=paint("0 0 0 0.25", "pane"))
    scene = kiln_session.scene()
    scene.add_model(kiln_session.load(robot(link("a", pane, visual(more=paint("1 1 1 1"))))))
    scene.add_ambient_light(color=(1, 1, 1))
    frame = scene.add_camera(1, 1, position=(0, 0, 5), encoding="linear").render()
    assert_allclose(frame["color"].numpy().ravel(), 0.75 * 255, atol=1)


@pytest.mark.parametrize(
    ("name", "text", "corner"),
    [
        ("a.STL", STL, (1, 2, 3)),
        ("a.obj", OBJ + "f 1 2 3\n", (1, 2, 3)),
        ("a.ply", PLY, (1, 2, 3)),
        ("a.dae", DAE, (0.5, 1, 1.5)),
        ("a.gltf", GLTF, (1, -3, 2)),
    ],
    ids=lambda value: str(value)[:6],
)
def test_meshes_have_the_axes_and_units_that_rviz_gives_them(kiln_session, name, text, corner):
    scale = (-2, 3, 4)
    model = kiln_session.load(robot(link("base", visual(mesh(write(name, text), "-2 3 4")))))
    far = np.where(np.abs(model.bounds.min) > np.abs(model.bounds.max), *model.bounds)
    assert_allclose(far, np.multiply(corner, scale), atol=1e-5)
    assert [node.name for node in model.nodes if node.name] == ["base"]


def test_a_mesh_keeps_a_look_of_its_own(kiln_session, from_above):
    write("a.mtl", "newmtl blue\nKd 0 0 1\nnewmtl green\nKd 0 1 0\n")
    one = f"mtllib a.mtl\n{OBJ}usemtl blue\nf 1 2 3\n"
    two = f"{one}v 0 0 2\nusemtl green\nf 1 2 4\n"
    files = {"a.stl": STL, "a.ply": PLY, "one.obj": one, "two.obj": two, "a.dae": DAE}
    visuals = [
        visual(mesh(write(*file), "1"), x=2 * index, more=paint("1 0 0 1"))
        for index, file in enumerate(files.items())
    ]
    # The same file again: unpainted, and mirrored.
    visuals.append(visual(mesh("one.obj", "-1 1 1"), x=10.2))
    model = kiln_session.load(robot(link("base", *visuals)))
    seen = from_above(model, [(x + 0.1, 0.1) for x in range(0, 12, 2)])
    assert seen["albedo"].tolist() == [[255, 0, 0]] * 3 + [[0, 0, 255]] * 3
    assert_allclose(seen["normal"], [(0, 0, 1)] * 6, atol=1e-5)


@pytest.mark.parametrize(
    ("folder", "has_manifest", "variable", "value"),
    [
        ("ws/src/repo/own", True, None, None),
        ("ws/src/repo/own", False, None, None),
        ("ws/src/repo/parts", False, None, None),
        ("ws/src/repo/renamed", True, None, None),
        ("ws/src/other/deep/renamed", True, None, None),
        ("far/deep/renamed", True, "ROS_PACKAGE_PATH", "nowhere:far"),
        ("far/share/parts", False, "AMENT_PREFIX_PATH", "far"),
        ("far/parts", False, "package_paths", "far"),
        ("far/renamed", False, "package_paths", "far/renamed"),
    ],
)
def test_a_package_is_found(kiln_session, monkeypatch, *, folder, has_manifest, variable, value):
    shape = mesh("package://parts/meshes/my%20part.stl")
    path = robot(link("base", visual(shape)), path="ws/src/repo/own/urdf/robot.urdf")
    if not folder.endswith("own"):
        manifest("ws/src/repo/own", "own")
        # Another package's file of the same name is never taken for it.
        write("ws/src/repo/own/meshes/my part.stl", STL.replace("3", "7"))
    with pytest.raises(kiln.Error, match=r"link 'base'.*'parts'.*ROS_PACKAGE_PATH.*package_paths"):
        kiln_session.load(path)

    write(f"{folder}/meshes/my part.stl", STL)
    if has_manifest:
        manifest(folder, "parts")
    if variable and variable.isupper():
        monkeypatch.setenv(variable, value)
    given = [Path(value)] if variable == "package_paths" else []
    assert kiln_session.load(path, package_paths=given).bounds.max == (1, 2, 3)


def test_a_file_for_mujoco_in_utf16_finds_its_meshes(kiln_session):
    write("assets/a.stl", STL)
    folder = '<mujoco><compiler meshdir="assets"/></mujoco>'
    path = Path(robot(folder, link("épaule", visual(mesh("package://gone/meshes/a.stl")))))
    path.write_text(path.read_text(), encoding="utf-16")
    model = kiln_session.load(path)
    assert (model.links, model.bounds.max) == (["épaule"], (1, 2, 3))


def test_what_no_picture_shows_is_ignored(kiln_session):
    write(
        "robot.urdf",
        f"""<!-- A licence. --><?xml version="1.0"?><robot version="0.3">
        <link name="%s%n"><inertial><mass value="heavy"/></inertial>{visual()}
          <collision><geometry><mesh filename="absent.vtk"/></geometry></collision></link>
        <link name="b"><visual/>{visual(mesh(""))}<contact/></link>
        <link name="alone">{visual(x="$(optenv KILN_UNSET -1)")}</link><link name="c"/>
        <material name="unused"/><transmission/><gazebo><material>Gazebo/Red</material></gazebo>
        {joint("weld", "fixed", "world", "%s%n", '<origin xyz=" 1&#9;2&#10;3 " rpy=""/><axis/>')}
        {joint("hinge", "revolute", "%s%n", "b", "<dynamics/><safety_controller/>")}
        {joint("slide", "prismatic", "b", "c", '<limit lower="-1" upper="2"/>')}</robot>""",
    )
    model = kiln_session.load("robot.urdf")
    assert model.links == ["alone", "world", "%s%n", "b", "c"]
    assert model.joints == [
        kiln.Joint("hinge", "revolute", "b", -np.inf, np.inf),
        kiln.Joint("slide", "prismatic", "c", -1, 2),
    ]
    assert model.bounds == ((-1.5, -0.5, -0.5), (1.5, 2.5, 3.5))


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        (mesh("gone.stl"), "'gone.stl'.*no such file"),
        (mesh("robot.urdf"), "'robot.urdf'.*extension"),
        ('<plane normal="0 0 1"/>', "'base'.*'plane'"),
    ],
)
def test_a_visual_that_cannot_be_read_is_a_loss(kiln_session, shape, cause):
    path = robot(link("base", visual(shape), visual()))
    with pytest.raises(kiln.InvalidArgumentError, match=cause):
        kiln_session.load(path)
    with pytest.warns(kiln.KilnWarning, match=cause):
        assert kiln_session.load(path, allow_losses=True).bounds.max == (0.5, 0.5, 0.5)


def test_a_model_with_nothing_left_says_what_was_lost(kiln_session):
    with pytest.raises(kiln.InvalidArgumentError, match=r"no triangles.*'gone\.stl'"):
        kiln_session.load(robot(link("base", visual(mesh("gone.stl")))), allow_losses=True)


def test_a_robot_without_visuals_shows_its_collision_shapes(kiln_session):
    path = robot(link("base", visual(x=2).replace("visual", "collision")))
    with pytest.warns(kiln.KilnWarning, match="collision shapes are drawn"):
        assert kiln_session.load(path).bounds.max == (2.5, 0.5, 0.5)


def test_a_colour_in_bytes_is_named(kiln_session):
    with pytest.warns(kiln.KilnWarning, match="'255 128 0 255' is cut off"):
        kiln_session.load(robot(link("base", visual(more=paint("255 128 0 255")))))


def chain(length):
    links = [link(index, visual()) for index in range(length)]
    return "".join(links + [joint(index, "fixed", index - 1, index) for index in range(1, length)])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (link("a"), "no link has a <visual>"),
        ("", "no <link>"),
        (link("a", visual('<box size="1 %n 2"/>')), "line 1: the size of <box>.*'1 %n 2'"),
        (link("a", visual(), visual("<sphere/>")), "radius.*Link .a."),
        (link("a", visual()) * 2, "'a' is not unique"),
        (link("a", visual()) + joint("j", "fixed", "b", "a"), r"link .b. of joint .j. not found"),
        (chain(2) + joint("j", "fixed", 1, 0), "loop"),
        (link("a", visual()) + link("b") + joint("j", "hinge", "a", "b"), "'j'.*'hinge'"),
        (chain(5000), "levels of nodes"),
        ("<a>" * 5000, "levels of nesting"),
        ("<link", "line 1: its XML is damaged"),
    ],
    ids=lambda value: value[:16],
)
def test_a_bad_file_is_refused_with_its_cause(kiln_session, text, cause):
    with pytest.raises(kiln.InvalidArgumentError, match=f"robot.urdf: .*{cause}"):
        kiln_session.load(robot(text))


def matrices(poses):
    """Rotations from `[..., 7]`, beside their positions."""
    w, axis = poses[..., 3, None, None], poses[..., 4:]
    cross = np.cross(np.eye(3), axis[..., None, :])
    return np.concatenate([np.eye(3) + 2 * w * cross + 2 * cross @ cross, poses[..., :3, None]], -1)


@pytest.mark.parametrize("seed", range(3))
def test_a_random_trees_links_go_where_mujoco_puts_them(kiln_session, seed):
    mujoco = pytest.importorskip("mujoco")
    random = np.random.default_rng(seed)

    def three():
        return " ".join(map(str, random.uniform(-2, 2, 3)))

    mass = '<mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
    elements = [link(f"l{index}", visual(), f"<inertial>{mass}</inertial>") for index in range(20)]
    for index in range(1, 20):
        kind = random.choice(["revolute", "continuous", "prismatic", "fixed"])
        more = f'<origin xyz="{three()}" rpy="{three()}"/><axis xyz="{three()}"/>'
        more += '<limit lower="-1" upper="1" effort="1" velocity="1"/>'
        elements.append(joint(f"j{index}", kind, f"l{random.integers(index)}", f"l{index}", more))
    keep = '<mujoco><compiler fusestatic="false"/></mujoco>'
    path = robot(keep, *random.permutation(elements))
    model, peer = kiln_session.load(path), mujoco.MjModel.from_xml_path(path)
    positions = random.uniform(-3, 3, (4, len(model.joints)))

    data = mujoco.MjData(peer)
    for row, poses in zip(positions, model.poses(positions), strict=True):
        for each, position in zip(model.joints, row, strict=True):
            data.joint(each.name).qpos = position
        mujoco.mj_kinematics(peer, data)
        expected = np.array([[*data.body(n).xpos, *data.body(n).xquat] for n in model.links])
        assert_allclose(matrices(poses), matrices(expected), atol=2e-5)


@pytest.fixture
def hand(kiln_session):
    """Three fingers that slide along Z: `c` mimics `b`, which mimics `a`."""
    mimics = {
        "c": '<mimic joint="jb" multiplier="-1"/>',
        "b": '<mimic joint="ja" multiplier="2" offset="0.5"/>',
        "a": "",
    }
    elements = [link("palm"), link("tool"), joint("weld", "fixed", "palm", "tool")]
    for x, (name, mimic) in enumerate(mimics.items()):
        more = f'<origin xyz="{x} 0 0"/><axis xyz="0 0 2"/>{mimic}'
        elements += [
            link(name, visual(), visual()),
            joint(f"j{name}", "prismatic", "palm", name, more),
        ]
    return kiln_session.load(robot(*elements))


def test_mimic_joints_follow_unless_they_are_named(hand, from_above):
    assert [each.name for each in hand.joints] == ["ja"]
    assert hand.links == ["palm", "tool", "c", "b", "a"]
    assert hand.poses([[0], [1]])[:, 2:, 2].tolist() == [[-0.5, 0.5, 0], [-2.5, 2.5, 1]]
    assert hand.poses({"jb": [3, 4], "weld": 0})[:, 2:, 2].tolist() == [[-3, 3, 0], [-4, 4, 0]]
    seen = from_above(hand, [(0, 0), (1, 0), (2, 0)])
    assert_allclose(seen["height"], [0, 1, 0.5], atol=1e-5)
    assert seen["label"].tolist() == [0, 1, 2]


def test_a_scaled_robot_stays_whole(kiln_session, hand):
    scene = kiln_session.scene(bodies=len(hand.links))
    scene.add_model(hand, bodies=hand.bodies(), scale=0.5)
    scene.poses.write(hand.poses([[1]], base=(0, 0, 1, 1, 0, 0, 0), scale=0.5))
    frame = scene.add_camera(1, 1, position=(0.5, 0, 10), outputs="depth").render()
    assert_allclose(10 - frame["depth"].numpy(), 1 + (2.5 + 0.5) / 2, atol=1e-5)


@pytest.mark.parametrize(
    ("own", "tag"),
    [("robot/A.STL", ""), ("robot/assets/a.stl", '<mujoco><compiler meshdir="assets"/></mujoco>')],
)
def test_a_robots_own_mesh_counts_before_one_in_a_folder_above(kiln_session, own, tag):
    write(own, STL)
    write("a.stl", "another robot's")
    path = robot(tag, link("base", visual(mesh("a.stl"))), path="robot/robot.urdf")
    assert kiln_session.load(path).bounds.max == (1, 2, 3)


def test_poses_move_the_links_in_a_scene(kiln_session, hand):
    scene = kiln_session.scene(worlds=2, bodies=1 + len(hand.links))
    scene.add_model(hand, bodies=hand.bodies(first=1))
    # The second is upside down, and has the finger `b` where the first has.
    bases = [(0, 0, 0, 1, 0, 0, 0), (0, 0, 1, 0, 1, 0, 0)]
    scene.poses.write(np.insert(hand.poses([1], base=bases), 0, bases[0], axis=1))
    frame = scene.add_camera(1, 1, position=(1, 0, 10), outputs="depth").render()
    assert_allclose(10 - frame["depth"].numpy().ravel(), [3, -1], atol=1e-5)


@pytest.mark.parametrize(
    ("positions", "base", "cause"),
    [
        ([[0, 0]], (0, 0, 0, 1, 0, 0, 0), r"\[worlds, 1\], not the shape \(1, 2\)"),
        ([[0], [np.nan]], (0, 0, 0, 1, 0, 0, 0), "'ja' is at nan in world 1"),
        ({"thumb": 0}, (0, 0, 0, 1, 0, 0, 0), "no joint 'thumb'"),
        ([[0], [0]], np.ones((3, 7)), "worlds disagree"),
        ([0], np.zeros(7), "quaternion is 0"),
    ],
)
def test_bad_positions_are_refused(hand, positions, base, cause):
    with pytest.raises(kiln.Error, match=cause):
        hand.poses(positions, base=base)


@pytest.mark.parametrize(
    ("kind", "positions", "xyz", "rpy"),
    [
        ("floating", {"x": 1, "y": 2, "z": 3, **TURNS}, "1 2 3", "0.4 0.5 0.6"),
        ("spherical", TURNS, "0 0 0", "0.4 0.5 0.6"),
        ("planar", {"x": 1, "y": 2, "yaw": 0.6}, "1 2 0", "0 0 0.6"),
    ],
)
def test_a_joint_of_several_degrees_moves_as_an_origin(kiln_session, kind, positions, xyz, rpy):
    model = kiln_session.load(
        robot(
            link("a", visual()) + link("b") + link("c"),
            joint("j", kind, "a", "b"),
            joint("k", "fixed", "a", "c", f'<origin xyz="{xyz}" rpy="{rpy}"/>'),
        )
    )
    assert len(model.joints) == len(positions)
    _, moved, placed = model.poses({f"j/{name}": value for name, value in positions.items()})
    assert_allclose(moved, placed, atol=1e-6)


def test_a_loop_of_mimics_is_broken(kiln_session):
    joints = [joint(a, "prismatic", "base", a, f'<mimic joint="{b}"/>') for a, b in ("ab", "ba")]
    with pytest.warns(kiln.KilnWarning, match="'b' cannot mimic 'a'"):
        model = kiln_session.load(robot(link("base", visual()), link("a"), link("b"), *joints))
    assert model.poses([2])[:, 0].tolist() == [0, 2, 2]


@pytest.mark.parametrize("name", ["robot.urdf.xacro", "robot.urdf"])
def test_xacro_is_expanded_with_its_arguments_and_packages(kiln_session, name):
    pytest.importorskip("xacro")
    manifest("far/kit", "parts")
    write("far/kit/a.stl", STL)
    shape = mesh("file://$(find parts)/a.stl", "${2 * size} 1 1")
    macro = f'<xacro:macro name="part" params="size">{link("base", visual(shape))}</xacro:macro>'
    robot(macro, path="far/kit/part.xacro")
    include = '<xacro:include filename="$(find parts)/part.xacro"/>'
    path = robot(include, '<xacro:part size="$(arg size)"/>', path=name)
    model = kiln_session.load(path, package_paths=["far"], xacro_arguments={"size": 4})
    assert model.bounds.max == (8, 2, 3)
    with pytest.raises(kiln.InvalidArgumentError, match=r"xacro: .*size"):
        kiln_session.load(path, package_paths=["far"])


def test_a_misspelt_xacro_argument_is_named(kiln_session):
    pytest.importorskip("xacro")
    unused = '<xacro:if value="0"><xacro:arg default="1" name="spare"/></xacro:if>'
    ball = link("base", visual('<sphere radius="$(eval size)"/>'))
    path = robot(unused, ball, path="a.xacro")
    assert kiln_session.load(path, xacro_arguments={"size": 2, "spare": 0}).bounds.max == (2, 2, 2)
    with pytest.raises(kiln.InvalidArgumentError, match=r"'sise', only \['size', 'spare'\]"):
        kiln_session.load(path, xacro_arguments={"size": 2, "sise": 3})
    with pytest.raises(kiln.InvalidArgumentError, match="not xacro, and has no argument 'size'"):
        kiln_session.load(robot(link("base", visual())), xacro_arguments={"size": 2})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_xacro_files_are_read_however_they_were_saved(kiln_session, encoding):
    pytest.importorskip("xacro")
    robot(link("base", visual()), path="part.xacro")
    robot('<xacro:include filename="part.xacro"/>', path="a.xacro")
    for path in map(Path, ["a.xacro", "part.xacro"]):
        path.write_text(f'\n<!-- Zoë -->\n<?xml version="1.0"?>{path.read_text()}', encoding)
    assert kiln_session.load("a.xacro").bounds.max == (0.5, 0.5, 0.5)


def test_the_loss_of_a_mesh_is_the_robots(kiln_session):
    write("a.obj", f"{OBJ}f 1 2 3\nsurf 0 1 0 1 1 2 3\n")
    with pytest.raises(kiln.InvalidArgumentError, match=r"'a\.obj'.*'surf'") as raised:
        kiln_session.load(robot(link("base", visual(mesh("a.obj")))))
    assert str(raised.value).count("allow_losses") == 1


def test_macros_that_multiply_are_refused(kiln_session):
    pytest.importorskip("xacro")
    bodies = ["", *(f"<xacro:m{level}/>" * 2 for level in range(40))]
    macros = [f'<xacro:macro name="m{i}">{body}</xacro:macro>' for i, body in enumerate(bodies)]
    with pytest.raises(kiln.InvalidArgumentError, match="macros more than 20000 times"):
        kiln_session.load(robot(*macros, "<xacro:m40/>", path="a.xacro"))


@pytest.mark.parametrize(("path", "module"), [("a.xacro", "xacro"), ("a.usda", "pxr")])
def test_a_package_that_is_not_installed_is_named(kiln_session, monkeypatch, path, module):
    write(f"site/{module}.py", f"raise ModuleNotFoundError('No module named {module}')")
    monkeypatch.setattr(sys, "path", [str(Path("site").absolute()), *sys.path])
    with pytest.raises(kiln.Error, match=rf"pip install 'kiln\[(xacro|usd)\]'.*named {module}"):
        kiln_session.load(robot(path=path))

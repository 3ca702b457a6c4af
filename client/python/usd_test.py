"""USD stages. Each load starts a Python, so a test tries many things in one stage."""

import os
import select
import signal
import struct
import threading
import zlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kiln

pytestmark = pytest.mark.filterwarnings("error::kiln.KilnWarning")

pytest.importorskip("pxr")
from pxr import Sdf, UsdUtils  # noqa: E402

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
NOTHING = (0, 0, 0)
# Two unit squares side by side, which face up.
STRIP = """
  point3f[] points = [(0, 0, 0), (1, 0, 0), (2, 0, 0), (0, 1, 0), (1, 1, 0), (2, 1, 0)]
  int[] faceVertexCounts = [4, 4]
  int[] faceVertexIndices = [0, 1, 4, 3, 1, 2, 5, 4]
"""
STRIP_UVS = """texCoord2f[] primvars:st = [(0, 0), (.5, 0), (1, 0), (0, 1), (.5, 1), (1, 1)] (
  interpolation = "vertex")"""


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stage(*prims, path="stage.usda", header='metersPerUnit = 1\nupAxis = "Z"'):
    Path(path).write_text(f"#usda 1.0\n(\n{header}\n)\n" + "\n".join(prims))
    return path


def prim(kind, name, *body, at=None, meta=""):
    order = 'uniform token[] xformOpOrder = ["xformOp:translate"]'
    place = [] if at is None else [f"double3 xformOp:translate = {at}", order]
    return "\n".join([f'def {kind} "{name}" (\n{meta}\n) {{', *place, *body, "}"])


def colors(*values, interpolation="constant"):
    listed = [tuple(channel / 255 for channel in color) for color in values]
    return f'color3f[] primvars:displayColor = {listed} (interpolation = "{interpolation}")'


def bound(name):
    return f"rel material:binding = </{name}>"


def shader(name, kind, *inputs):
    return prim("Shader", name, f'uniform token info:id = "{kind}"', *inputs)


def material(name, *inputs, kind="UsdPreviewSurface", nodes=()):
    output = f"token outputs:surface.connect = </{name}/surface.outputs:surface>"
    return prim("Material", name, output, shader("surface", kind, *inputs), *nodes)


def plain(name, color):
    return material(name, f"color3f inputs:diffuseColor = {tuple(c / 255 for c in color)}")


def textured(name, file, *inputs, nodes=(), surface=()):
    texture = shader("image", "UsdUVTexture", f"asset inputs:file = @{file}@", *inputs)
    connection = f"color3f inputs:diffuseColor.connect = </{name}/image.outputs:rgb>"
    return material(name, connection, *surface, nodes=[texture, *nodes])


def write_png(path, rows):
    """Each texel is made 8 x 8, so that filtering leaves its middle alone."""
    pixels = np.uint8(rows).repeat(8, 0).repeat(8, 1)
    height, width, channels = pixels.shape
    chunks = [
        b"IHDR" + struct.pack(">2I5B", width, height, 8, {3: 2, 4: 6}[channels], 0, 0, 0),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels)),
        b"IEND",
    ]
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def on_strips(count):
    """The middles of both squares of strips at y = 0, 1 and so on."""
    return [(x, y + 0.5) for y in range(count) for x in (0.5, 1.5)]


def strips(*bodies):
    return [prim("Mesh", f"m{y}", STRIP, body, at=(0, y, 0)) for y, body in enumerate(bodies)]


@pytest.mark.parametrize("extension", ["usd", "usdc", "usdz"])
def test_each_kind_of_file_has_its_units_axis_and_textures(kiln_session, from_above, extension):
    write_png("a.png", [[RED, GREEN], [BLUE, WHITE]])
    upright = 'float xformOp:rotateX = -90\nuniform token[] xformOpOrder = ["xformOp:rotateX"]'
    floor = prim("Mesh", "floor", STRIP, STRIP_UVS, upright, bound("a"))
    source = stage(floor, textured("a", "./a.png"), header="")  # Centimetres, with Y up.
    if extension == "usdz":
        assert UsdUtils.CreateNewUsdzPackage(source, "b.usdz")
        Path("a.png").unlink()
    else:
        Sdf.Layer.FindOrOpen(source).Export(f"b.{extension}")
    model = kiln_session.load(f"b.{extension}")
    assert_allclose(model.bounds, [(0, 0, 0), (0.02, 0.01, 0)], atol=1e-8)
    seen = from_above(model, np.multiply([(1, 1.5), (3, 1.5), (1, 0.5), (3, 0.5)], 0.005))
    assert_allclose(seen["albedo"], [RED, GREEN, BLUE, WHITE])


def test_primvars_subsets_holes_and_orientation(kiln_session, from_above):
    subset = prim("GeomSubset", "right", "int[] indices = [1]", bound("green"))
    leaning = 'normal3f[] primvars:normals = [(0, 0, 1), (.6, 0, .8)] (interpolation = "uniform")'
    meshes = strips(
        "",
        colors(RED, GREEN, interpolation="uniform"),
        colors(*[RED, RED, BLUE] * 2, interpolation="vertex"),
        colors(RED, GREEN, interpolation="faceVarying")
        + "\nint[] primvars:displayColor:indices = [1, 1, 1, 1, 0, 0, 0, 0]",
        f"{bound('red')}\n{subset}",
        "int[] holeIndices = [0]",
        leaning,
    )
    # An L, whose notch a fan from its first corner would cover.
    concave = """
        point3f[] points = [(2, 0, 0), (2, .2, 0), (1, .2, 0), (1, 1, 0), (0, 1, 0), (0, 0, 0)]
        int[] faceVertexCounts = [6]\nint[] faceVertexIndices = [0, 1, 2, 3, 4, 5]"""
    left = prim("Mesh", "left", STRIP, 'uniform token orientation = "leftHanded"', at=(0, 8, 0))
    root = prim(
        "Xform", "root", colors(BLUE), *meshes, prim("Mesh", "l", concave, at=(0, 7, 0)), left
    )
    model = kiln_session.load(stage(root, plain("red", RED), plain("green", GREEN)))
    seen = from_above(model, on_strips(8))
    purple = (188, 0, 188)
    expected = [BLUE, BLUE, RED, GREEN, RED, purple, GREEN, RED, RED, GREEN, NOTHING, *[BLUE] * 4]
    assert_allclose(seen["albedo"], [*expected, NOTHING], atol=1)
    assert_allclose(seen["normal"][12:14], [(0, 0, 1), (0.6, 0, 0.8)], atol=1e-3)

    scene = kiln_session.scene()
    scene.add_model(model)
    cameras = [
        scene.add_camera(1, 1, position=(0.5, y, 1), outputs="depth", cull_backfaces=True)
        for y in (0.5, 8.5)
    ]
    assert [camera.render()["depth"].numpy().item() for camera in cameras] == [1, 0]


def test_shapes_are_exact_and_only_what_renders_is_drawn(kiln_session, from_above):
    rod = "double radius = 0.5\ndouble height = 2"
    bodies = [
        ("Sphere", "double radius = 0.5", 0.4),
        ("Cube", "double size = 1", 0.5),
        ("Cylinder", f'{rod}\nuniform token axis = "Y"', 0.4),
        ("Cylinder", f'{rod}\nuniform token axis = "X"', 0.5),
        ("Capsule", rod, 1.4),
        ("Cone", rod, -0.2),
        ("Cone", f'{rod}\nuniform token axis = "X"', 0.175),
        ("Cylinder_1", "double radiusTop = 0.2\ndouble radiusBottom = 0.4", 0),
        ("Plane", "double width = 1\ndouble length = 0.1", 0),
        ("Points", "point3f[] points = [(0, 0, 1)]\nfloat[] widths = [1]", 1.4),
        ("Cube", 'uniform token purpose = "render"', 1),
        ("Cube", 'uniform token purpose = "proxy"', np.nan),
        ("Xform", 'uniform token purpose = "guide"\ndef Cube "c" {}', np.nan),
        ("Xform", 'token visibility = "invisible"\ndef Cube "c" {}', np.nan),
        ("Xform", 'class Cube "c" {}\nover Cube "o" {}\ndef Cube "i" (active = false) {}', np.nan),
        ("Cube", "double size.timeSamples = {1: 9, 5: 1, 9: 9}", 0.5),
    ]
    prims = [prim(k, f"p{x}", body, at=(3 * x, 0, 0)) for x, (k, body, _) in enumerate(bodies)]
    header = 'metersPerUnit = 1\nupAxis = "Z"\nstartTimeCode = 5'
    model = kiln_session.load(stage(*prims, header=header))
    heights = from_above(model, [(3 * x + 0.3, 0) for x in range(len(bodies))])["height"]
    assert_allclose(heights, [height for *_, height in bodies], atol=1e-4)


def test_a_shape_that_must_become_triangles_looks_the_same(kiln_session, from_above):
    write_png("a.png", [[RED, GREEN, BLUE], [WHITE, BLUE, RED]])
    shift = shader("uv", "UsdTransform2d", "float2 inputs:translation = (1, 0)")
    connection = "float2 inputs:st.connect = </shifted/uv.outputs:result>"
    materials = textured("plain", "a.png"), textured("shifted", "a.png", connection, nodes=[shift])
    turn = """float3 xformOp:rotateXYZ = (70, 30, 0)
        uniform token[] xformOpOrder = ["xformOp:rotateXYZ"]"""
    kinds = "Sphere", "Cube", "Cylinder", "Capsule", "Cone"
    prims = [
        prim("Xform", f"{kind}{y}", prim(kind, "shape", turn, bound(look)), at=(4 * x, 4 * y, 0))
        for x, kind in enumerate(kinds)
        for y, look in enumerate(["plain", "shifted"])
    ]
    model = kiln_session.load(stage(*prims, *materials))
    points = np.random.default_rng(0).uniform((-2, -1), (18, 1), (2000, 2))
    exact, meshed = from_above(model, points), from_above(model, np.add(points, (0, 4)))
    assert len(set(exact["label"])) == 1 + len(kinds)
    for name, tolerance in ("depth", 0.02), ("normal", 0.05), ("albedo", 24):
        differs = ~np.isclose(exact[name].astype(float), meshed[name], rtol=0, atol=tolerance)
        assert differs.mean() < 0.005, name


def test_instances_have_their_own_places_and_looks(kiln_session, from_above):
    model_class = (
        f'class Xform "model" {{\n{prim("Cube", "c", "double size = 1", at=(0, 0, 1))}\n}}'
    )
    shared = "instanceable = true\nreferences = </model>"
    looks = [colors(RED), colors(RED), colors(GREEN), bound("blue")]
    native = [
        prim("Xform", f"i{x}", look, at=(x, 0, x), meta=shared) for x, look in enumerate(looks)
    ]
    instancer = prim(
        "PointInstancer",
        "points",
        "rel prototypes = [</points/kinds/ball>, </points/kinds/box>]",
        "int[] protoIndices = [0, 1, 0, 0]\nint64[] invisibleIds = [3]",
        "point3f[] positions = [(0, 0, 0), (1, 0, 0), (2, 0, 1), (3, 0, 0)]",
        "float3[] scales = [(.5, .5, .5), (1, 1, 2), (.5, .5, 3), (1, 1, 1)]",
        colors(RED, GREEN, BLUE, RED, interpolation="vertex"),
        f'over "kinds" {{\n{prim("Sphere", "ball")}\n{prim("Xform", "box", meta=shared)}\n}}',
        at=(0, 5, 0),
    )
    reset = 'uniform token[] xformOpOrder = ["!resetXformStack!", "xformOp:translate"]'
    loose = prim("Cube", "loose", reset, "double3 xformOp:translate = (0, 9, 0)", colors(RED))
    path = stage(
        model_class,
        *native,
        instancer,
        prim("Xform", "far", loose, at=(50, 0, 0)),
        plain("blue", BLUE),
    )
    model = kiln_session.load(path)
    seen = from_above(model, [(x, y) for y in (0, 5) for x in range(4)] + [(0, 9)])
    assert_allclose(seen["albedo"], [RED, RED, GREEN, BLUE, RED, GREEN, BLUE, NOTHING, RED])
    assert_allclose(seen["height"], [1.5, 2.5, 3.5, 4.5, 0.5, 3, 4, np.nan, 1], atol=1e-5)
    first, second, *_ = (node.meshes for node in model.nodes if node.meshes)
    assert first == second


def test_textures_are_placed_scaled_and_masked(kiln_session, from_above):
    write_png("a.png", [[(*RED, 0), (128, 255, 0, 255)]])
    write_png("tile.1001.png", [[BLUE]])
    write_png("tile.1012.png", [[GREEN]])

    def placed(name, *inputs):
        reader = shader("read", "UsdPrimvarReader_float2", 'string inputs:varname = "other"')
        source = f"float2 inputs:in.connect = </{name}/read.outputs:result>"
        connection = f"float2 inputs:st.connect = </{name}/uv.outputs:result>"
        nodes = [reader, shader("uv", "UsdTransform2d", source, *inputs)]
        return textured(name, "a.png", connection, 'token inputs:wrapS = "clamp"', nodes=nodes)

    raw = 'token inputs:sourceColorSpace = "raw"'
    mask = (
        "float inputs:opacity.connect = </m5/image.outputs:a>\nfloat inputs:opacityThreshold = .5"
    )
    Path("look.mtlx").write_text("""<materialx><nodegraph name="g">
        <image name="i" type="color3"><input name="file" type="filename" value="a.png"/></image>
        <output name="o" nodename="i"/></nodegraph>
      <standard_surface name="s"><input name="base_color" nodegraph="g" output="o"/>
        <input name="base" type="float" value="0.5"/></standard_surface>
      <surfacematerial name="x"><input name="surfaceshader" nodename="s"/></surfacematerial>
    </materialx>""")
    materials = [
        # These read UVs of (.25, .75) and (.25, .25).
        placed("m0", "float inputs:rotation = -90"),
        placed("m1", "float2 inputs:scale = (8, 1)\nfloat2 inputs:translation = (-.75, 0)"),
        textured("m2", "a.png", raw),
        textured("m3", "a.png", "float4 inputs:scale = (.5, .5, 1, 1)"),
        textured(
            "m4", "a.png", "float4 inputs:scale = (-1, -1, 0, 1)\nfloat4 inputs:bias = (1, 1, 1, 0)"
        ),
        textured("m5", "a.png", surface=[mask]),
        textured("m6", "gone.png", "float4 inputs:fallback = (0, 0, 1, 1)"),
        textured("m7", "tile.<UDIM>.png"),
        prim("Material", "m8", meta="references = @look.mtlx@</MaterialX/Materials/x>"),
        material("m9", "color3f inputs:diffuse_color_constant = (0, 1, 0)", kind="OmniPBR"),
    ]
    by_face = 'texCoord2f[] primvars:{} = {} (interpolation = "uniform")'.format
    uvs = [f"{STRIP_UVS}\n{by_face('other', [(0.25, 0.75), (0.25, 0.25)])}"] * len(materials)
    uvs[7] = by_face("st", [(0.5, 0.5), (1.5, 1.5)])
    meshes = strips(*(f"{uv}\n{bound(f'm{index}')}" for index, uv in enumerate(uvs)))
    with pytest.warns(kiln.KilnWarning, match="gone.png"):
        model = kiln_session.load(stage(prim("Xform", "root", *meshes), *materials))
    lime, halved = (128, 255, 0), [(188, 0, 0), (92, 188, 0)]
    expected = [
        (lime, RED),
        (lime, lime),
        (RED, (188, 255, 0)),
        halved,
        ((0, 255, 255), (229, 0, 255)),
        (NOTHING, lime),
        (BLUE, BLUE),
        (BLUE, GREEN),
        halved,
        (GREEN, GREEN),
    ]
    seen = from_above(model, on_strips(len(materials)))["albedo"]
    assert_allclose(seen.reshape(-1, 2, 3), expected, atol=1)


def test_maps_shade_as_the_same_constants_do(kiln_session):
    write_png("a.png", [[(51, 204, 102)]])
    image = shader("image", "UsdUVTexture", "asset inputs:file = @a.png@")
    mapped = material(
        "mapped",
        "float inputs:metallic.connect = </mapped/image.outputs:g>",
        "float inputs:roughness.connect = </mapped/image.outputs:b>",
        "float inputs:opacity.connect = </mapped/image.outputs:g>",
        "color3f inputs:emissiveColor.connect = </mapped/image.outputs:rgb>",
        nodes=[image],
    )
    meshes = strips(f"{STRIP_UVS}\n{bound('mapped')}")
    pictures = []
    for is_read in True, False:
        scene = kiln_session.scene()
        if is_read:
            scene.add_model(kiln_session.load(stage(*meshes, mapped)))
        else:
            same = kiln_session.material(
                base_color=(0.18, 0.18, 0.18, 0.8),
                metallic=0.8,
                roughness=0.4,
                emissive=(0.0331, 0.6038, 0.1329),
            )
            scene.add_plane(material=same)
        camera = scene.add_camera(8, 8, position=(1, 0.5, 0.5))
        pictures.append(camera.render()["color"].numpy().astype(int))
    assert np.ptp(pictures[1][..., 0]) > 20
    assert_allclose(*pictures, atol=1)


def test_omni_pbr_gives_off_light_where_its_mask_says(kiln_session):
    write_png("mask.png", [[NOTHING, WHITE]])
    green = "color3f inputs:emissive_color = (0, 1, 0)\nfloat inputs:emissive_intensity = {}".format
    on, mask = "bool inputs:enable_emission = 1", "asset inputs:emissive_mask_texture = @mask.png@"
    inputs = [(on, green(5000)), (on, green(40), mask), (green(40),), (on, green(0))]
    materials = [material(f"m{i}", *each, kind="OmniPBR") for i, each in enumerate(inputs)]
    meshes = strips(*(f"{STRIP_UVS}\n{bound(f'm{index}')}" for index in range(4)))
    scene = kiln_session.scene()
    scene.add_model(kiln_session.load(stage(prim("Xform", "root", *meshes), *materials)))
    scene.add_ambient_light(color=(0, 0, 0))
    camera = scene.add_camera(2, 4, position=(1, 2, 20), fov_y_degrees=11.4, mipmaps=False)
    seen = camera.render()["color"].numpy()[0, ::-1]
    assert_allclose(seen, [(GREEN, GREEN), (NOTHING, GREEN), *[(NOTHING, NOTHING)] * 2], atol=1)


def test_layers_are_flattened(kiln_session, from_above):
    write_png("a.png", [[NOTHING, WHITE]])
    black = "color3f inputs:base_color = (0, 0, 0)"
    materials = [
        material(
            "m0",
            "int inputs:useSpecularWorkflow = 1\ncolor3f inputs:diffuseColor = (0, 0, 0)",
            "color3f inputs:specularColor = (1, 0, 0)",
        ),
        material(
            "m1",
            black,
            "float inputs:subsurface.connect = </m1/image.outputs:g>",
            "color3f inputs:subsurface_color = (0, 0, 1)",
            kind="ND_standard_surface_surfaceshader",
            nodes=[shader("image", "UsdUVTexture", "asset inputs:file = @a.png@")],
        ),
    ]
    meshes = strips(*(f"{STRIP_UVS}\n{bound(f'm{index}')}" for index in range(2)))
    with pytest.warns(kiln.KilnWarning, match="subsurface"):
        model = kiln_session.load(stage(prim("Xform", "root", *meshes), *materials))
    assert_allclose(from_above(model, on_strips(2))["albedo"], [RED, RED, NOTHING, BLUE], atol=1)


def test_a_skin_stands_in_its_first_pose(kiln_session):
    identity = "((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1))"
    joints, binding = 'uniform token[] joints = ["j"]', 'prepend apiSchemas = ["SkelBindingAPI"]'
    motion = """float3[] translations.timeSamples = {0: [(0, 0, 2)], 9: [(0, 0, 7)]}
        quatf[] rotations = [(1, 0, 0, 0)]\nhalf3[] scales = [(1, 1, 1)]"""
    rest = [f"uniform matrix4d[] {kind}Transforms = [{identity}]" for kind in ("bind", "rest")]
    weights = """int[] primvars:skel:jointIndices = [0]\nfloat[] primvars:skel:jointWeights = [1]
        rel skel:skeleton = </root/bones>"""
    path = stage(
        prim(
            "SkelRoot",
            "root",
            prim("SkelAnimation", "move", joints, motion),
            prim(
                "Skeleton",
                "bones",
                joints,
                *rest,
                "rel skel:animationSource = </root/move>",
                meta=binding,
            ),
            prim("Mesh", "skin", STRIP, weights, meta=binding),
        )
    )
    text = Path(path).read_text()
    assert kiln_session.load(path).bounds == ((0, 0, 2), (2, 1, 2))
    assert Path(path).read_text() == text


def test_losses_are_named(kiln_session):
    Path("cut.usda").write_text("#usda 1.0\ndef {")
    path = stage(
        prim("Xform", "cut", meta="references = @cut.usda@"),
        prim("Xform", "gone", meta="references = @gone.usda@"),
        prim("BasisCurves", "hair"),
        prim("Mesh", "torn", STRIP.replace("5, 4]", "6, 4]")),
        prim("Cube", "box", bound("odd")),
        material("odd", kind="PxrSurface"),
        prim("Cube", "soap", bound("film")),
        material("film", "float inputs:thin_film_weight = 1", kind="ND_open_pbr_surface"),
        prim("Cube", "rock", bound("rough")),
        material(
            "rough",
            "float inputs:displacement = 0.1",
            nodes=["token outputs:displacement.connect = </rough/surface.outputs:displacement>"],
        ),
    )
    with pytest.raises(kiln.InvalidArgumentError, match=r"'cut.usda' is damaged"):
        kiln_session.load(path)
    with pytest.warns(kiln.KilnWarning) as warned:
        assert kiln_session.load(path, allow_losses=True).bounds == ((-1, -1, -1), (1, 1, 1))
    said = " ".join(str(warning.message) for warning in warned)
    for name in "gone.usda", "BasisCurves", "</torn>", "PxrSurface", "thin_film", "</rough>":
        assert name in said


def doubling(meta):
    """Each of 40 prims has the one before it twice."""
    twice = [
        "\n".join(prim("Xform", n, meta=f"references = </p{level}>\n{meta}") for n in "ab")
        for level in range(40)
    ]
    prims = [
        prim("Xform", f"p{level}", body) for level, body in enumerate(['def Cube "c" {}', *twice])
    ]
    return "\n".join(prims)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (doubling(""), "nodes.*1048576"),
        (doubling("instanceable = true"), "nodes.*1048576"),
        ('def "a" {\n' * 1100 + "}\n" * 1100, "levels of nodes.*1024"),
        ('def "a" {\n' * 100_000, "USD could not read it|stage.usda:"),
        ("def Cube {", r"stage.usda:\d"),
    ],
    ids=["references", "instances", "deep", "deeper", "damaged"],
)
def test_a_bad_file_is_refused_with_its_cause(kiln_session, text, cause):
    with pytest.raises(kiln.InvalidArgumentError, match=cause):
        kiln_session.load(stage(text))


def test_ctrl_c_ends_a_load_and_its_python(kiln_session):
    os.mkfifo("endless.mtlx")
    path = stage(prim("Scope", "looks", meta="references = @endless.mtlx@"))
    pipes = []

    def interrupt():
        pipes.append(os.open("endless.mtlx", os.O_WRONLY))  # It waits for USD's Python to read.
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        kiln_session.load(path)
    watch = select.poll()
    watch.register(pipes[0], 0)
    assert watch.poll(10_000) == [(pipes[0], select.POLLERR)]
    os.close(pipes[0])

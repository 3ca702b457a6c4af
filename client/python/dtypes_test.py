"""A buffer's dtype and axes, against the elements of a kernel's parameter."""

import numpy as np
import pytest

import kiln

ELEMENTS = {
    "floats": "float",
    "doubles": "double",
    "halves": "half",
    "ints": "int",
    "uints": "uint",
    "bools": "bool",
    "counters": "Atomic<uint>",
    "kinds": "Kind",
    "points": "float3",
    "colors": "float4",
    "short_points": "half3",
    "matrices": "float3x3",
    "short_matrices": "half2x3",
    "poses": "Pose",
    "padded": "Padded",
    "items": "Item",
    "pairs": "Pair",
    "crowds": "Crowd",
}
BUFFERS = "".join(f"RWStructuredBuffer<{kind}> {name};\n" for name, kind in ELEMENTS.items())
SOURCE = f"""
import kiln.pose;

enum Kind {{ Box, Ball }}
struct Padded {{ float3 position; float4 quat; }}
struct Item {{ uint8_t tag; float mass; int2 cell; }}
struct Pair {{ Item items[2]; }}
struct Crowd {{ Item items[1000]; }}
struct Nested {{ StructuredBuffer<float> parts[2]; }}
{BUFFERS}
[shader("compute")] [numthreads(1, 1, 1)]
void read(uniform Padded* pointer, uniform bool follow, ByteAddressBuffer bytes,
          uniform Nested nested, RWStructuredBuffer<float4> result) {{
  if (floats.getCount() > 1) result[0] = float4(floats[0], floats[1], 0, 0);
  if (ints.getCount() > 1) result[0] = float4(ints[0], ints[1], 0, 0);
  if (padded.getCount() > 1) result[0] = padded[1].quat;
  if (follow) result[0] = pointer[1].quat;
  if (items.getCount() > 1) result[0] = float4(items[1].tag, items[1].mass, items[1].cell);
  if (short_matrices.getCount() > 1) result[0] = float4(short_matrices[1][1], 0);
  if (poses.getCount() > 1) {{
    result[0] = float4(poses[1].transform(float3(1, 2, 3)), 0);
    poses[0] = Pose(poses[1].position, float4(1, 0, 0, 0));
    poses[0].quat_wxyz = poses[1].quat_wxyz;
  }}
}}"""


def struct(itemsize, **fields):
    """Each field is its format and its offset."""
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype(
        {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": itemsize}
    )


POSE = np.dtype([("position", "f4", 3), ("quat", "f4", 4)])
PADDED = struct(32, position=("3f4", 0), quat=("4f4", 16))
ITEM = struct(16, tag=("u1", 0), mass=("f4", 4), cell=("2i4", 8))


class Reader:
    """Runs the kernel on some buffers, with empty ones for the rest."""

    def __init__(self, session):
        self.session, self.kernel = session, session.compile(SOURCE)
        self.result, empty = session.buffer(shape=4), session.buffer(shape=0)
        self.defaults = dict.fromkeys([*ELEMENTS, "pointer", "bytes"], empty)
        self.defaults |= {"follow": False, "nested": {"parts": [empty] * 2}, "result": self.result}

    def submit(self, **args):
        self.session.dispatch(self.kernel, 1, self.defaults | args, label="read")

    def __call__(self, **args):
        self.submit(**args)
        return self.result.numpy().tolist()


@pytest.fixture
def read(kiln_session):
    return Reader(kiln_session)


def test_pythons_numbers_are_32_bits_wide(kiln_session, read):
    assert read(floats=kiln_session.buffer([1.5, 2])) == [1.5, 2, 0, 0]
    assert read(ints=kiln_session.host_buffer(range(-1, 1))) == [-1, 0, 0, 0]
    for data, dtype in [
        (1.5, "f4"),
        ([], "f4"),
        ([(1, 2)], "i4"),
        ([True], "?"),
        ([1j], "c8"),
        ([np.zeros(2)], "f8"),
        ([np.float64(1)], "f8"),
        (np.arange(2), "i8"),
    ]:
        assert kiln_session.buffer(data).dtype == dtype, data
    for too_large in (2**31, 2**63, 1e39):
        with pytest.raises(kiln.InvalidArgumentError, match=r"32 cannot hold .*: give a dtype"):
            kiln_session.buffer([too_large])
    assert kiln_session.buffer([2**40], dtype="i8").numpy()[0] == 2**40


@pytest.mark.parametrize(
    ("name", "dtype", "shape"),
    [
        ("floats", "f4", (2, 3)),
        ("floats", "c8", 2),
        ("floats", POSE, 2),
        ("doubles", "f8", 2),
        ("halves", "f2", 2),
        ("uints", "i4", 2),
        ("uints", "u1", (2, 2, 4)),
        ("bools", "?", 2),
        ("bools", "u1", (2, 2)),
        ("counters", "u4", 2),
        ("kinds", "i4", 2),
        ("points", "f4", 6),
        ("points", "f4", (2, 6)),
        ("short_points", "f2", (2, 4)),
        ("matrices", "f4", (2, 3, 3)),
        ("matrices", "f4", (2, 9)),
        ("poses", POSE, 1),
        ("padded", "f4", (2, 8)),
        ("padded", "f4", 8),
        ("padded", [("position", "f4", 4), ("quat", "f4", 4)], 2),
        ("padded", [("position", "f4", 3), ("unused", "i4"), ("quat", "f4", 4)], 2),
        ("items", "u1", 32),
        ("items", "u1", (2, 16)),
        ("items", "V16", 2),
        ("pairs", ITEM, (3, 2)),
        ("pairs", [("items", ITEM, 2)], 3),
        ("crowds", [("items", ITEM, 1000)], 2),
        ("bytes", "f8", 2),
    ],
)
def test_what_fits_is_taken(kiln_session, read, name, dtype, shape):
    assert read(**{name: kiln_session.buffer(shape=shape, dtype=dtype)}) == [0] * 4


@pytest.mark.parametrize(
    ("name", "dtype", "shape", "words"),
    [
        ("floats", "f8", 2, r"float64 \[2\] does not fit elements of float: each needs float32"),
        ("floats", "i4", 2, "needs float32, and finds int32"),
        ("floats", "?", 4, "finds bool"),
        ("floats", "u1", (2, 2, 4), "finds uint8"),
        ("floats", ITEM, 2, "each has 4 bytes, not 16"),
        ("doubles", "f4", 2, "needs float64"),
        ("halves", "u2", 2, "needs float16"),
        ("ints", "i8", 2, "needs int32, and finds int64"),
        ("uints", "?", 4, "finds bool"),
        ("bools", "i4", 2, "needs bool"),
        ("counters", "f4", 2, "needs uint32"),
        ("kinds", "i8", 2, "needs int32"),
        ("points", "f8", (2, 3), "finds float64"),
        ("points", "f4", (3, 4), "each has 12 bytes, not 16"),
        ("colors", "f4", (4, 3), "each has 16 bytes, not 12"),
        ("short_points", "f2", (4, 3), r"8 bytes \(2 of them padding\), not 6"),
        ("short_matrices", "f2", (4, 2, 3), r"16 bytes \(4 of them padding\)"),
        ("matrices", "f4", (9, 4, 4), "each has 36 bytes"),
        ("poses", PADDED, 7, "each has 28 bytes, not 32"),
        ("padded", "f4", (8, 7), r"elements of Padded: each has 32 bytes \(4 of .*\), not 28"),
        ("padded", "f4", 56, "4 of them padding"),
        ("padded", POSE, 8, "not 28"),
        ("padded", struct(32, p=("3f4", 0), q=("4f4", 12)), 2, "'quat' is at byte 16.* 'q' at 12"),
        ("padded", struct(32, quat=("4f4", 0), position=("4f4", 16)), 2, "'position' at 16"),
        ("pointer", "f4", (8, 7), "not 28"),
        ("items", "f4", (2, 4), "field 'tag' needs uint8"),
        ("items", "u1,f4,2i4", 16, r"each has 16 bytes \(3 of them padding\), not 13"),
        ("items", struct(16, a=("u1", 0), b=("f4", 4), c=("i4", 8)), 2, "12, and finds padding"),
        ("items", struct(16, a=("u1", 0), b=("3f4", 4)), 2, "'cell' needs int32 at byte 8"),
        ("pairs", [("a", ITEM), ("b", "f4", 4)], 2, r"'items\[1\]\.tag' needs uint8 at byte 16"),
    ],
)
def test_what_does_not_fit_is_refused(read, name, dtype, shape, words):
    with pytest.raises(kiln.InvalidArgumentError, match=rf"argument '{name}'.*{words}"):
        read(**{name: read.session.buffer(shape=shape, dtype=dtype)})


def test_the_kernel_finds_fields_where_a_dtype_that_fits_has_them(kiln_session, read):
    padded = kiln_session.buffer([(0, 0), ((1, 2, 3), (4, 5, 6, 7))], dtype=PADDED)
    assert read(padded=padded) == [4, 5, 6, 7]
    assert read(items=kiln_session.buffer([(0, 0, 0), (1, 2, (3, 4))], dtype=ITEM)) == [1, 2, 3, 4]
    assert read(pointer=padded, follow=True) == [4, 5, 6, 7]
    rows = np.arange(16, dtype="f2").reshape(2, 2, 4)
    assert read(short_matrices=kiln_session.buffer(rows)) == [12, 13, 14, 0]


def test_every_way_to_give_a_buffer_is_checked(kiln_session, read):
    doubles, floats = kiln_session.buffer(np.ones(4)), kiln_session.buffer([3.0, 4.0])
    scene = kiln_session.scene(worlds=8, bodies=1)
    camera = scene.add_camera(2, 2, outputs=("color", "label"))
    frame = camera.render()
    with kiln_session.capture() as graph:
        read.submit(floats=floats)
    for call in (
        lambda: read(floats=doubles[2:]),
        lambda: read(floats=kiln_session.host_buffer(np.ones(4))),
        lambda: read(nested={"parts": [floats, doubles.read_only()]}),
        lambda: graph.launch(args={"read": {"floats": doubles}}),
        lambda: read(floats=frame["color"]),
        lambda: read(floats=frame["label"]),
        lambda: read(floats=camera.outputs["label"]),
        lambda: read(padded=frame.poses),
        lambda: read(padded=scene.poses),
        lambda: read(colors=scene.colors),
        lambda: read(ints=scene.visible),
    ):
        with pytest.raises(kiln.InvalidArgumentError, match="does not fit"):
            call()
    graph.launch(args={"read": {"floats": floats[:]}})
    assert read.result.numpy().tolist() == [3, 4, 0, 0]


def test_a_view_reinterprets_the_same_memory(kiln_session, read):
    bits = np.float32([[1, 2], [3, 4]]).view("i4")
    buffer = kiln_session.buffer(bits)
    assert read(floats=buffer.view("f4")[1:]) == [3, 4, 0, 0]
    assert read(floats=buffer.view("u1")) == [1, 2, 0, 0]
    for dtype in ("f4", "u1", "f8", "i2,i2"):
        np.testing.assert_array_equal(
            buffer[1:].view(dtype).numpy(), bits[1:].view(dtype), strict=True
        )
    buffer.view("f4").write([[5, 6]], offset=0)
    assert buffer.numpy()[0].view("f4").tolist() == [5, 6]
    with pytest.raises(kiln.InvalidArgumentError, match="8 bytes of its last axis"):
        buffer.view("3f4")

    scene = kiln_session.scene()
    scene.add_plane(label=np.float32(9).view("i4").item())
    label = scene.add_camera(2, 1, position=(0, 0, 1), outputs="label").render()["label"]
    assert read(floats=label.view("f4")) == [9, 9, 0, 0]
    assert label.view("f4").numpy().tolist() == [[[9, 9]]]


def test_the_pose_module_is_a_scenes_pose(kiln_session, read):
    scene = kiln_session.scene(worlds=2, bodies=1)
    quarter_turn_about_z = [10, 20, 30, 2, 0, 0, 2]
    scene.poses.write([[quarter_turn_about_z]], offset=1)
    assert read(poses=scene.poses) == pytest.approx([10 - 2, 20 + 1, 30 + 3, 0])
    assert scene.poses.numpy()[0, 0].tolist() == quarter_turn_about_z


def test_many_arguments_go_by_name_in_any_order(kiln_session):
    names = [f"a{index}" for index in range(40)]
    stores = "".join(f"result[{index}] = {name};" for index, name in enumerate(names))
    source = f"""{"".join(f"uniform int {name};" for name in names)}
        [shader("compute")] [numthreads(1, 1, 1)]
        void store(RWStructuredBuffer<int> result) {{ {stores} }}"""
    kernel, result = kiln_session.compile(source), kiln_session.buffer(shape=40, dtype="i4")
    args = {name: int(name[1:]) for name in sorted(names)} | {"result": result}
    with kiln_session.capture() as graph:
        kiln_session.dispatch(kernel, 1, args, label="store")
    graph.launch(args={"store": dict.fromkeys(names[::-2], -1)})
    assert result.numpy().tolist() == [-1 if index % 2 else index for index in range(40)]
    with pytest.raises(kiln.InvalidArgumentError, match="'a40' is not among"):
        kiln_session.dispatch(kernel, 1, args | {"a40": 0})


@pytest.mark.parametrize("data", [np.zeros((4, 3)), np.zeros((3, 4), np.float32)])
def test_numbers_that_do_not_fit_are_to_be_converted_and_not_reinterpreted(kiln_session, data):
    with pytest.raises(kiln.InvalidArgumentError, match="Convert the data first") as refusal:
        Reader(kiln_session)(points=kiln_session.buffer(data))
    assert "view" not in str(refusal.value)

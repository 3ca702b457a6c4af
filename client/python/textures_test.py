"""Textures: their shapes and channels, transfers, mip levels and samplers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kiln

PROBE = """
SamplerState how;
[shader("compute")] [numthreads(1, 1, 1)]
void probe(uint3 id : SV_DispatchThreadID, Texture2D<float> plane, Texture2DArray<float> layers,
           Texture3D<float> volume, StructuredBuffer<float4> places, RWTexture2D<float4> seen) {
  let at = places[id.x];
  seen[uint2(id.x, 0)] = float4(plane.SampleLevel(how, at.xy, at.w),
                                layers.SampleLevel(how, at.xyz, at.w),
                                volume.SampleLevel(how, at.xyz, at.w), 0);
}"""
PARAMETERS = {"2d": "plane", "array": "layers", "3d": "volume"}


def sample(session, texture, places, **sampler):
    """Each place is three coordinates and a level. The kernel writes the second level of `seen`."""
    seen = session.texture(shape=(2, 2 * len(places), 4), levels=2)
    args = {
        name: session.texture(shape=(1, 1, 1), kind=kind) for kind, name in PARAMETERS.items()
    } | {
        PARAMETERS[texture.kind]: texture.view(**sampler) if sampler else texture,
        "places": session.buffer(places, dtype="f4"),
        "seen": seen.view(level=1),
    }
    session.dispatch(session.compile(PROBE), len(places), args)
    assert not seen.numpy().any()
    return seen.numpy(level=1)[0, :, list(PARAMETERS).index(texture.kind)]


@pytest.mark.parametrize(
    ("kind", "shape", "dtype", "channel_type"),
    [
        ("2d", (3, 5), "u1", "unorm8"),
        ("2d", (3, 5, 4), "f2", "float16"),
        ("array", (2, 3, 5), "i1", "int8"),
        ("array", (2, 3, 5, 1), "u4", "uint32"),
        ("3d", (2, 3, 5, 2), "f4", "float32"),
        ("3d", (2, 3, 5, 4), "i4", "int32"),
    ],
)
def test_an_array_comes_back(session, kind, shape, dtype, channel_type):
    data = np.arange(np.prod(shape)).astype(dtype).reshape(shape[::-1]).T
    texture = session.texture(data, kind=kind)
    assert (texture.shape, texture.channel_type, texture.levels) == (shape, channel_type, 1)
    assert_array_equal(texture.numpy(), data, strict=True)


def test_levels_and_layers_are_written_and_copied_one_at_a_time(session):
    texture = session.texture(shape=(3, 4, 6), kind="array", channel_type="uint8", levels="all")
    assert [texture.shape_of(level) for level in range(texture.levels)] == [
        (3, 4, 6),
        (3, 2, 3),
        (3, 1, 1),
    ]
    data = np.arange(18, dtype="u1").reshape(3, 2, 3)
    buffer = session.buffer(data)
    texture.write(data[0], level=1, layer=2)
    texture.copy_from(buffer[2:], level=1, layer=0)
    assert_array_equal(texture.numpy(level=1), [data[2], 0 * data[1], data[0]])
    assert_array_equal(texture.numpy(level=1, layer=2), data[0])
    texture.copy_to(buffer[1:2], level=1, layer=2)
    assert_array_equal(buffer.numpy(), data[[0, 0, 2]])


def test_generated_levels_are_means(session):
    data = np.random.default_rng(1).random((4, 2, 8), "f4")
    volume = session.texture(data, kind="3d", levels=2)
    assert_allclose(volume.numpy(level=1), data.reshape(2, 2, 1, 2, 4, 2).mean((1, 3, 5)), 1e-6)


def test_filters_and_addresses(kiln_session):
    row = kiln_session.texture([[1, 2, 4, 8]])
    across = np.array([-0.3, 0.2, 0.55, 1.2])
    places = [(x, 0.5, 0, 0) for x in across]
    linear = np.interp(across, (np.arange(4) + 0.5) / 4, [1, 2, 4, 8], period=1)
    assert_allclose(sample(kiln_session, row, places), linear, 1e-5)
    for address, expected in [
        ("repeat", [4, 1, 4, 1]),
        ("clamp", [1, 1, 4, 8]),
        ("mirror", [2, 1, 4, 8]),
        (("border", "clamp"), [0, 1, 4, 0]),
    ]:
        assert_array_equal(
            sample(kiln_session, row, places, filter="nearest", address=address), expected
        )


def test_bilinear_levels_sample_each_texels_centre(session):
    ramp = np.float32([0, 10, 40, 90, 160])
    texture = session.texture(np.add.outer(ramp, ramp), levels=2, bilinear_levels=True)
    sampled = np.interp([0.75, 3.25], np.arange(5), ramp)
    assert_allclose(texture.numpy(level=1), np.add.outer(sampled, sampled), rtol=1e-6)
    # As Mesa 22.3 does, bytes are rounded up from a half along each axis.
    corner = session.texture(np.uint8([[0, 0], [0, 1]]), levels=2, bilinear_levels=True)
    assert corner.numpy(level=1).tolist() == [[1]]


def test_kernels_see_layers_depth_levels_and_linear_values(kiln_session):
    session, stack = kiln_session, [[[1]], [[3]]]
    assert sample(session, session.texture(stack, kind="array"), [(0.5, 0.5, 1, 0)]) == 3
    assert sample(session, session.texture(stack, kind="3d"), [(0.5, 0.5, 0.5, 0)]) == 2

    mips = session.texture(shape=(2, 2), levels=2)
    mips.write([[8]], level=1)
    between = [(0.5, 0.5, 0, 0.75)]
    assert sample(session, mips, between) == 6
    assert sample(session, mips, between, mip_filter="nearest") == 8

    gray = session.texture(np.full((1, 1, 4), 128), channel_type="srgb8")
    assert_allclose(sample(session, gray, between), ((128 / 255 + 0.055) / 1.055) ** 2.4, 1e-4)


def test_what_does_not_fit_is_refused_by_name(kiln_session):
    make = kiln_session.texture
    sky, gone = make(shape=(2, 2), label="sky"), make(shape=(2, 2), label="gone")
    gone.release()
    for call, words in [
        (make, "needs data or a shape"),
        (lambda: make(shape=(2, 2, 3)), r"1, 2 or 4 channels may follow, not \[2, 2, 3\]"),
        (lambda: make(shape=(0, 2, 2), kind="3d"), "depth takes a whole number from 1"),
        (lambda: make(shape=(2, 2), channel_type="rgb"), "channel_type takes one of 'unorm8'"),
        (lambda: make(shape=(2, 2), levels=0), "levels takes"),
        (lambda: make(np.zeros((2, 2))), "no texture holds float64"),
        (lambda: make([[0.5]], channel_type="unorm8"), "uint8 cannot hold 0.5"),
        (lambda: sky.write([[1]]), r"'sky' is float32 \[2, 2\], not float32 \[1, 1\]"),
        (lambda: sky.numpy(level=1), "a level of texture 'sky' takes .* 0 to 0"),
        (lambda: sky.numpy(layer=0), "'sky' is 2D"),
        (lambda: sky.copy_to(kiln_session.buffer(shape=5)), r"the buffer is float32 \[5\]"),
        (lambda: sky.view(address="wrap"), r"address\[0\] takes one of 'repeat'"),
        (lambda: sample(kiln_session, gone, [(0, 0, 0, 0)]), "'gone' has been released"),
    ]:
        with pytest.raises(kiln.Error, match=words):
            call()

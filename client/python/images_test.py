"""Image files, against Pillow and against files that are put together here."""

import base64
import struct
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

import kiln

pillow = pytest.importorskip("PIL.Image", reason="Pillow writes most of the files")

# Odd sizes, for formats that pad their rows; and some runs, for those that compress them.
PIXELS = np.random.default_rng(0).integers(0, 256, (7, 9, 4), np.uint8)
PIXELS[2:4] = PIXELS[2, 0]
# Red and green, over blue and grey, in blocks of 4 x 4, from Basis Universal's encoder.
BASIS = {
    "etc1s": """
        q0tUWCAyMLsNChoKAAAAAAEAAAAIAAAACAAAAAAAAAAAAAAAAQAAAAEAAAABAAAAaAAAACwAAACUAAAAJAAAALgA
        AAAAAAAAjQAAAAAAAABFAQAAAAAAAAIAAAAAAAAAAAAAAAAAAAAsAAAAAAAAAAIAKACjAQIAAwMAAAgAAAAAAAAA
        AAA/AAAAAAAAAAAA/////x8AAABLVFh3cml0ZXIAQmFzaXMgVW5pdmVyc2FsIDIuMTAAAAQAAgAvAAAACQAAAC0A
        AAAAAAAAAAAAAAAAAAACAAAAAAAAAAAAAAAgwEQAAAAAAADiBAgwEQAAAAAABCk8QQLABIAAAAAAACICMAUAAAAA
        AAJlEf5IAKyqqqpSVVVVBQDBRAAAAAAAAPJfjQCYAQAAAAAAQMIIMCFAAAAAAASRUwoAJgAAAAAAABBAABAG""",
    "uastc": """
        q0tUWCAyMLsNChoKAAAAAAEAAAAIAAAACAAAAAAAAAAAAAAAAQAAAAEAAAAAAAAAaAAAACwAAACUAAAALAAAAAAA
        AAAAAAAAAAAAAAAAAADAAAAAAAAAAEAAAAAAAAAAQAAAAAAAAAAsAAAAAAAAAAIAKACmAQIAAwMAABAAAAAAAAAA
        AAB/AAAAAAAAAAAA/////x8AAABLVFh3cml0ZXIAQmFzaXMgVW5pdmVyc2FsIDIuMTAAAAQAAAB/fwAA9x8A4B96
        AAAAAAAAAAAAABfgH+AfAg8AAAAAAAAAAAAXAOD/HwLgAQAAAAAAAAAAFxAQ8B9ACAEAAAAAAAAAAA==""",
}


def load(session: kiln.Session, folder: Path, data: bytes, **options: Any) -> kiln.Texture:
    (folder / "image").write_bytes(data)
    return session.load_image(folder / "image", **options)


def exr(pixels: NDArray[np.float32]) -> bytes:
    """Of RGB, with no compression."""
    height, width, _ = pixels.shape
    window = struct.pack("<4i", 0, 0, width - 1, height - 1)
    channels = b"".join(struct.pack("<2si4xii", name, 2, 1, 1) for name in (b"B", b"G", b"R"))
    header = b"v/1\x01\x02\0\0\0"
    for name, kind, value in [
        (b"channels", b"chlist", channels + b"\0"),
        (b"compression", b"compression", b"\0"),
        (b"dataWindow", b"box2i", window),
        (b"displayWindow", b"box2i", window),
        (b"lineOrder", b"lineOrder", b"\0"),
        (b"pixelAspectRatio", b"float", struct.pack("<f", 1)),
        (b"screenWindowCenter", b"v2f", bytes(8)),
        (b"screenWindowWidth", b"float", struct.pack("<f", 1)),
    ]:
        header += b"%s\0%s\0%s%s" % (name, kind, struct.pack("<i", len(value)), value)
    rows = [
        struct.pack("<2i", y, row.nbytes) + row.T[::-1].tobytes() for y, row in enumerate(pixels)
    ]
    offsets = len(header) + 1 + 8 * height + len(rows[0]) * np.arange(height, dtype="<i8")
    return header + b"\0" + offsets.tobytes() + b"".join(rows)


def ktx2(vulkan_format: int, pixels: NDArray[Any], *values: bytes) -> bytes:
    height, width, _ = pixels.shape
    pairs = b"".join(struct.pack("<I", len(each)) + each + bytes(-len(each) % 4) for each in values)
    sizes = (vulkan_format, pixels.itemsize, width, height, 0, 0, 1, 1, 0)
    places = (0, 0, 104, len(pairs), 0, 0, 104 + len(pairs), pixels.nbytes, pixels.nbytes)
    header = b"\xabKTX 20\xbb\r\n\x1a\n" + struct.pack("<13I5Q", *sizes, *places)
    return header + pairs + pixels.tobytes()


@pytest.mark.parametrize(
    ("name", "modes", "options"),
    [
        ("a.png", "RGBA RGB LA P 1", {}),
        ("a.jpg", "RGB L CMYK", {}),
        ("a.tga", "RGBA RGB LA P", {}),
        ("a.tga", "RGBA L", {"rle": True, "orientation": 1}),
        ("a.tif", "RGBA RGB LA P 1 CMYK", {"compression": "tiff_lzw"}),
        ("a.tif", "RGB P", {"tiffinfo": {274: 3}}),  # Upside down.
        ("a.bmp", "RGB L P 1", {}),
        ("a.gif", "P", {}),
        ("a.webp", "RGBA RGB", {}),
        ("a.dds", "RGBA", {}),
    ],
)
def test_an_image_is_what_pillow_reads_unless_it_is_cut_short(
    kiln_session: kiln.Session, tmp_path: Path, name: str, modes: str, options: dict[str, Any]
) -> None:
    path = tmp_path / name
    for mode in modes.split():
        pillow.fromarray(PIXELS).convert(mode).save(path, **options)
        texture = kiln_session.load_image(path)
        assert (texture.channel_type, texture.levels) == ("srgb8", 4)
        with pillow.open(path) as image:
            expected = np.asarray(image.convert("RGBA"), int)
        np.testing.assert_allclose(
            texture.numpy(), expected, atol=int(mode == "CMYK"), err_msg=mode
        )
    whole = path.read_bytes()
    with pytest.raises(kiln.InvalidArgumentError, match="image: as "):
        load(kiln_session, tmp_path, whole[: len(whole) // 2])


def test_a_jpeg_with_a_hole_is_refused_and_one_with_junk_is_not(
    kiln_session: kiln.Session, tmp_path: Path
) -> None:
    noise = np.random.default_rng(2).integers(0, 256, (64, 64, 3), np.uint8)
    pillow.fromarray(noise).save(tmp_path / "a.jpg")
    whole = (tmp_path / "a.jpg").read_bytes()
    end, scan = whole[-2:], whole.index(b"\xff\xda")
    with pytest.raises(kiln.InvalidArgumentError, match=r"as JPEG: .*end of data segment"):
        load(kiln_session, tmp_path, whole[: len(whole) // 2] + end)
    with pillow.open(tmp_path / "a.jpg") as image:
        expected = np.asarray(image)
    padded = load(kiln_session, tmp_path, whole[:scan] + bytes(5) + whole[scan:])
    assert np.array_equal(padded.numpy()[..., :3], expected)


def test_a_bmp_may_hold_runs(kiln_session: kiln.Session, tmp_path: Path) -> None:
    palette = bytes(range(12))
    # From the bottom: a run, the row's end, three literals, a run, the image's end.
    runs = bytes([4, 1, 0, 0, 0, 3, 2, 0, 1, 0, 1, 2, 0, 1])
    header = struct.pack("<2s8xIIiiHHI12xI4x", b"BM", 66, 40, 4, 2, 1, 8, 1, 3)
    reds = load(kiln_session, tmp_path, header + palette + runs).numpy()[..., 0]
    assert reds.tolist() == [[10, 2, 6, 10], [6, 6, 6, 6]]


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_sixteen_bits_are_kept(kiln_session: kiln.Session, tmp_path: Path, name: str) -> None:
    heights = np.array([[0, 1, 257], [32768, 65534, 65535]], np.uint16)
    pillow.fromarray(heights).save(tmp_path / name)
    stored = kiln_session.load_image(tmp_path / name).numpy()
    assert np.array_equal(np.rint(stored[..., 1] * 65535), heights)
    linear = kiln_session.load_image(tmp_path / name, srgb=True).numpy()
    assert linear[1, 0] == pytest.approx([0.21405, 0.21405, 0.21405, 1], abs=1e-4)


def test_floats_are_kept(session: kiln.Session, tmp_path: Path) -> None:
    floats = np.random.default_rng(1).normal(0, 1e4, (3, 5, 3)).astype(np.float32)
    for data in (exr(floats), ktx2(106, floats)):
        texture = load(session, tmp_path, data, levels=1)
        assert np.array_equal(texture.numpy(), np.dstack([floats, np.ones((3, 5))]))
    pillow.fromarray(floats[..., 0]).save(tmp_path / "a.tif")
    assert np.array_equal(session.load_image(tmp_path / "a.tif").numpy()[..., 2], floats[..., 0])


def test_an_hdr_may_hold_runs(kiln_session: kiln.Session, tmp_path: Path) -> None:
    header = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 2 +X 8\n"
    planes = bytes([2, 2, 0, 8, 136, 128, 8, *range(8), 136, 0, 136, 140])
    flat = bytes([128, 64, 32, 129]) * 8
    pixels = load(kiln_session, tmp_path, header + planes + flat).numpy()
    assert pixels[0].tolist() == [[2048, 16 * x, 0, 1] for x in range(8)]
    assert pixels[1].tolist() == [[1, 0.5, 0.25, 1]] * 8


def test_a_ktx2_is_turned_and_swizzled(kiln_session: kiln.Session, tmp_path: Path) -> None:
    data = ktx2(43, PIXELS, b"KTXorientation\0ru\0", b"KTXswizzle\0bgra\0")
    assert np.array_equal(load(kiln_session, tmp_path, data).numpy(), PIXELS[::-1, :, [2, 1, 0, 3]])


@pytest.mark.parametrize("codec", BASIS)
def test_basis_is_transcoded(kiln_session: kiln.Session, tmp_path: Path, codec: str) -> None:
    pixels = load(kiln_session, tmp_path, base64.b64decode(BASIS[codec])).numpy()
    expected = [[[255, 0, 0, 255], [0, 255, 0, 255]], [[0, 0, 255, 255], [128, 128, 128, 255]]]
    np.testing.assert_allclose(pixels[::4, ::4], expected, atol=8)


@pytest.mark.parametrize("vulkan_format", [37, 91])
def test_each_map_takes_an_image_as_it_needs(
    kiln_session: kiln.Session, tmp_path: Path, vulkan_format: int
) -> None:
    leaning = np.array([[[204, 128, 230, 255]]], np.uint8)
    stored = leaning if vulkan_format == 37 else leaning.astype(np.uint16) * 257
    image = load(kiln_session, tmp_path, ktx2(vulkan_format, stored))
    scene = kiln_session.scene(worlds=1, bodies=1)
    triangle = kiln_session.mesh(
        [[-9, -9, 0], [9, -9, 0], [0, 9, 0]], [[0, 1, 2]], uvs=[[0, 1], [1, 1], [0.5, 0]]
    )
    material = kiln_session.material(base_color_map=image, normal_map=image.view(address="clamp"))
    scene.add_mesh(triangle, material=material)
    frame = scene.add_camera(3, 3, position=(0, 0, 3), outputs=("albedo", "normal")).render()
    np.testing.assert_allclose(frame["albedo"].numpy()[0, 1, 1], [204, 128, 230], atol=1)
    np.testing.assert_allclose(frame["normal"].numpy()[0, 1, 1], [0.6, 0, 0.8], atol=0.01)


def test_a_bad_image_is_refused_by_name(kiln_session: kiln.Session, tmp_path: Path) -> None:
    with pytest.raises(kiln.Error, match=r"gone\.png.*No such file"):
        kiln_session.load_image(tmp_path / "gone.png")
    for data, cause in [
        (b"<svg/>", "none of PNG, JPEG"),
        (exr(np.ones((2, 2, 3), np.float32))[:-9], "as OpenEXR"),
        (ktx2(37, PIXELS)[:-1], "cut short"),
        (ktx2(145, PIXELS), "VkFormat 145"),
        (b"#?RADIANCE\n\n-Y 8193 +X 16384\n", "16384x8193, but the limits are 16384 .* 134217728"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ]:
        with pytest.raises(kiln.InvalidArgumentError, match=f"image: .*{cause}"):
            load(kiln_session, tmp_path, data)

"""Making, writing, reading, copying and filling buffers."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kiln

PARTICLE = np.dtype([("position", "f4", 3), ("id", "i4")])


@pytest.mark.parametrize(
    "data",
    [
        np.arange(24, dtype="f4").reshape(2, 3, 4),
        np.arange(24, dtype="i2").reshape(4, 6).T[::-1],
        np.array([((1, 2, 3), 4), ((5, 6, 7), 8)], PARTICLE),
        np.array([True, False, True]),
        np.float64(2.5),
        np.zeros((0, 3), "u1"),
        np.arange(3_000_001, dtype="u4"),
    ],
    ids=["plain", "strided", "structured", "bool", "scalar", "empty", "large"],
)
@pytest.mark.parametrize("kind", ["buffer", "host_buffer"])
def test_data_comes_back(session, kind, data):
    buffer = getattr(session, kind)(data)
    assert (buffer.shape, buffer.dtype, buffer.nbytes) == (data.shape, data.dtype, data.nbytes)
    assert_array_equal(buffer.numpy(), data, strict=True)
    assert_array_equal(buffer.numpy_async().wait(), data, strict=True)


def test_a_shape_gives_zeros(session):
    zeros = np.zeros((2, 3), "f4")
    assert_array_equal(session.buffer(shape=(2, 3)).numpy(), zeros, strict=True)
    assert_array_equal(session.buffer(shape=2, dtype=("f4", 3)).numpy(), zeros, strict=True)


def test_writes_take_rows_lists_and_bytes(session):
    buffer = session.buffer(shape=(3, 2), dtype="u1")
    buffer.write([[1, 2], [3, 4], [5, 6]])
    buffer.write(np.array([[8, 9]], "u1"), offset=2)
    assert buffer.numpy().tolist() == [[1, 2], [3, 4], [8, 9]]
    assert session.buffer(b"ab").numpy().tolist() == [97, 98]


@pytest.mark.parametrize(
    ("data", "offset", "words"),
    [
        (np.ones((3, 2), "f4"), None, "'b' holds int32, not float32"),
        (np.ones((3, 2), ">i4"), None, "holds int32, not >i4"),
        (np.ones(6, "i4"), None, r"has shape \(3, 2\), not \(6,\)"),
        (np.ones((2, 2), "i4"), None, "give an offset"),
        (np.ones((2, 2), "i4"), 2, "2 rows at offset 2 exceed buffer 'b'"),
        (np.ones((2, 2), "i4"), -1, "offset takes a whole number"),
        ([[0.5, 1]], 0, "int32 cannot hold 0.5"),
        ([[2**31, 1]], 0, "int32 cannot hold 2147483648"),
        ([[1], [1, 2]], 0, "cannot read the list"),
        ("text", None, "holds int32"),
    ],
)
def test_a_wrong_write_changes_nothing(kiln_session, data, offset, words):
    buffer = kiln_session.buffer(shape=(3, 2), dtype="i4", label="b")
    with pytest.raises(kiln.InvalidArgumentError, match=words):
        buffer.write(data, offset)
    assert not buffer.numpy().any()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "data or a shape"),
        ({"shape": -1}, "each size of a shape"),
        ({"shape": (2**62, 4)}, "size in bytes"),
        ({"shape": 1, "dtype": object}, "not object"),
        ({"shape": 1, "dtype": "nonsense"}, "a NumPy dtype"),
        ({"data": [1, 2], "shape": 3}, "has shape"),
        ({"shape": 1, "label": "\udc80"}, "UTF-8"),
    ],
)
def test_a_wrong_buffer_is_refused(kiln_session, options, words):
    with pytest.raises(kiln.InvalidArgumentError, match=words):
        kiln_session.buffer(**options)


def test_reading_into_an_array(session):
    buffer = session.buffer([1, 2, 3], dtype="f4")
    out = np.zeros(6, "f4")
    part = out[:3]
    assert buffer.numpy(out=part) is part
    buffer.numpy(out=out[1::2])
    assert out.tolist() == [1, 1, 3, 2, 0, 3]
    with pytest.raises(kiln.InvalidArgumentError, match=r"but out is int32 \[3\]"):
        buffer.numpy(out=np.zeros(3, "i4"))


def test_a_download_does_not_see_later_work(session):
    buffer = session.buffer([1, 2], dtype="i4")
    download = buffer.numpy_async()
    session.fill(buffer, 9).wait()
    assert download.wait().tolist() == [1, 2]
    assert download.done()


def test_copies_and_fills_count_rows(session):
    source = session.buffer(np.arange(8, dtype="f2").reshape(4, 2))
    destination = session.buffer(shape=(3, 2), dtype="f2")
    stream = session.stream()
    session.wait()
    session.fill(destination, 1.5, offset=1, stream=stream)
    session.copy(source, destination, source_offset=3, destination_offset=2, stream=stream)
    assert destination.numpy(stream=stream).tolist() == [[0, 0], [1.5, 1.5], [6, 7]]
    with pytest.raises(kiln.InvalidArgumentError, match="has shape"):
        session.copy(source, destination)


def test_fills_of_narrow_and_wide_elements(session):
    narrow, wide = session.buffer(shape=7, dtype="u1"), session.buffer(shape=2, dtype="i8")
    session.fill(narrow, 5, offset=1, count=5)
    session.fill(wide, -1)
    assert narrow.numpy().tolist() == [0, 5, 5, 5, 5, 5, 0]
    assert wide.numpy().tolist() == [-1, -1]
    with pytest.raises(kiln.InvalidArgumentError, match="repeats 4 bytes"):
        session.fill(wide, 1)


def test_a_host_buffer_is_used_in_place_and_its_array_outlives_all(session):
    host, device = session.host_buffer(shape=4, dtype="i4"), session.buffer(shape=4, dtype="i4")
    array = host.array
    array[:] = [1, 2, 3, 4]
    session.copy(host, device).wait()
    assert device.numpy().tolist() == [1, 2, 3, 4]
    host.write([7], offset=3)
    host.release()
    session.close()
    assert array.tolist() == [1, 2, 3, 7]


def test_release_frees_the_memory(session):
    before = session.statistics().used_bytes
    with session.buffer(shape=1 << 18, label="b") as buffer:
        assert session.statistics().used_bytes >= before + (1 << 20)
    session.wait()
    assert session.statistics().used_bytes == before
    with pytest.raises(kiln.Error, match="buffer 'b' has been released"):
        buffer.numpy()


def test_small_staging_buffers_and_objects_that_keep_their_session(kiln_daemon):
    data = np.arange(1 << 18, dtype="i4")
    options = {"staging_buffers": 2, "staging_buffer_bytes": 1 << 16}
    buffer = kiln.connect(kiln_daemon.address, **options).buffer(data)
    assert_array_equal(buffer.numpy(), data)
    with pytest.raises(kiln.InvalidArgumentError, match="staging buffer of 1 bytes"):
        kiln.connect(kiln_daemon.address, staging_buffer_bytes=1)

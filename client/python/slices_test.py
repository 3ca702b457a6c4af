"""Parts of buffers, and read-only views."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kiln


@pytest.mark.parametrize("make", ["buffer", "host_buffer"])
def test_a_slice_is_a_buffer_as_in_numpy(session, make):
    expected = np.arange(20, dtype="i4").reshape(10, 2)
    buffer = getattr(session, make)(expected)
    for rows in (np.s_[2:5], np.s_[-3:], np.s_[:99], np.s_[7:3]):
        assert_array_equal(buffer[rows].numpy(), expected[rows], strict=True)
    assert_array_equal(buffer[2:][1:3].numpy_async().wait(), expected[3:5])

    buffer[1:][:3].write([[-1, -2]], offset=1)
    expected[2] = -1, -2
    session.fill(buffer[8:], 7, offset=1)
    expected[9] = 7
    session.copy(buffer[1:3], buffer[5:7])
    expected[5:7] = expected[1:3]
    assert_array_equal(buffer.numpy(), expected)


def test_a_slice_shares_its_memory_and_keeps_it_alive(kiln_session):
    whole = kiln_session.host_buffer(np.arange(8, dtype="f4"))
    part = whole[5:]
    whole.array[6] = -1
    whole.release()
    for view in (part.array, np.asarray(part), np.from_dlpack(part), part.numpy()):
        assert view.tolist() == [5, -1, 7]


def test_a_kernel_sees_a_slice_as_the_whole(session, saxpy):
    data = session.buffer([1, 2, 3, 4, 5, 6], dtype="f4")
    args = {"a": 10, "n": 2, "x": data[3:].read_only(), "y": data[1:3]}
    session.dispatch(saxpy, 2, args)
    assert data.numpy().tolist() == [1, 42, 53, 4, 5, 6]
    with pytest.raises(kiln.Error, match="out of bounds"):
        session.dispatch(saxpy, 2, args | {"y": data[:1]}).wait()
    with pytest.raises(kiln.Error, match="read-only"):
        session.dispatch(saxpy, 2, args | {"y": data.read_only()}).wait()
    assert data.numpy()[1] == 42


def test_other_indices_are_refused(kiln_session):
    buffer = kiln_session.buffer(shape=(4, 4), label="grid")
    for index in (1, np.s_[::2], np.s_[:, 1:], np.s_[0.5:]):
        with pytest.raises(kiln.InvalidArgumentError, match="'grid' takes a slice"):
            buffer[index]
    with pytest.raises(kiln.InvalidArgumentError, match=r"exceed buffer 'grid'\[1:3\]"):
        kiln_session.fill(buffer[1:3], count=3)
    with pytest.raises(kiln.InvalidArgumentError, match="no axis"):
        kiln_session.buffer(shape=())[:]

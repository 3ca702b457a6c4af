"""What sessions hold, and copies from one to another."""

import numpy as np
import pytest

import kiln

MIB = 1 << 20


def test_usage_by_heap(session):
    held = [
        session.buffer(shape=3 * MIB, dtype="u1", label="grid"),
        session.host_buffer(shape=2 * MIB, dtype="u1", label="frame"),
        session.texture(shape=(512, 512), label="sky"),
    ]
    memory = session.memory()
    assert (memory.device.used_bytes, memory.host.used_bytes) == (4 * MIB, held[1].nbytes)
    assert memory.device.budget_bytes == session.adapter.memory_bytes
    assert memory.largest == [
        kiln.Allocation("buffer 'grid'", 3 * MIB),
        kiln.Allocation("buffer 'frame'", 2 * MIB),
        kiln.Allocation("texture 'sky'", MIB),
    ]


def test_bytes_kept_and_trimmed(session):
    def kept_after_use():
        session.buffer(shape=8 * MIB, dtype="u1").release()
        return session.memory().device.empty_bytes

    assert kept_after_use() == 8 * MIB
    assert session.trim_memory() == 8 * MIB
    session.keep_memory(MIB, heap="host")
    assert (kept_after_use(), session.memory().host.keep_bytes) == (8 * MIB, MIB)
    session.keep_memory(0)
    assert kept_after_use() == 0
    with pytest.raises(kiln.InvalidArgumentError, match="heap takes one of 'device', 'host'"):
        session.keep_memory(0, heap="disk")


@pytest.mark.parametrize("route", ["device_to_device", "through_host"])
def test_a_copy_between_sessions(kiln_session, remote, route):
    source = kiln_session.buffer(np.arange(6))
    destination = remote.buffer(np.full(6, -1), label="there")
    taken = kiln.copy_across(source[3:], destination[1:4], through_host=route == "through_host")
    assert taken == route
    assert destination.numpy().tolist() == [-1, 3, 4, 5, -1, -1]
    with pytest.raises(kiln.InvalidArgumentError, match=r"'there' is int64 \[6\], not int64 \[3\]"):
        kiln.copy_across(source[3:], destination)
    with pytest.raises(kiln.InvalidArgumentError, match="of one session"):
        kiln.copy_across(source[:3], source[3:])

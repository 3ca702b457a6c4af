"""Meshes and textures that sessions and processes share, and their keys."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import kiln

# It prints how many of the two assets it made, then waits for a line, and prints what it sees.
PROCESS = """
import sys
import numpy as np
import kiln

made = []

def square():
    made.append("mesh")
    corners = np.float32([[-1, -1, -3], [1, -1, -3], [1, 1, -3], [-1, 1, -3]])
    return {"vertices": corners, "triangles": [[0, 1, 2], [0, 2, 3]], "uvs": corners[:, :2]}

def grey():
    made.append("texture")
    texels = np.full((1024, 1024, 4), 100, np.uint8)
    return {"data": texels, "levels": "all", "channel_type": "srgb8"}

with kiln.connect(sys.argv[1], adapter="cpu") as session:
    mesh = session.shared_mesh(kiln.digest("square"), square)
    material = session.material(base_color_map=session.shared_texture(kiln.digest("grey"), grey))
    scene = session.scene(worlds=1)
    scene.add_mesh(mesh, material=material, position=(0.2, 0.1, 0))
    camera = scene.add_camera(width=1, height=1, outputs=("depth", "albedo"))
    print(len(made), flush=True)
    input()
    frame = camera.render()
    print([round(frame["depth"].numpy().item(), 3), int(frame["albedo"].numpy().flat[0])])
"""


def never():
    raise AssertionError("it was made again")


def fresh_key():
    return os.urandom(16)


def test_a_digest_is_xxh3_of_each_parts_size_and_bytes():
    # From the reference implementation: xxhash.xxh3_128 of the same stream.
    assert kiln.digest().hex() == "99aa06d3014798d86001c324468d497f"
    long = bytes(range(251)) * 5000
    assert kiln.digest(long, "é").hex() == "0c43d5ecb9e99fa2413ebc5538bf2aca"


def test_digests_differ_wherever_their_parts_do():
    numbers = np.arange(6, dtype=np.int32)
    different = [
        *[(), (None,), ("",), (b"",), (0,), (0.0,), (-0.0,), (1,), (1.0,), ("1",), (2**80,)],
        *[("ab", "c"), ("a", "bc"), ("abc",), (b"abc",), ("c", "ab"), (numbers.tobytes(),)],
        *[(numbers,), (numbers[::-1],), (numbers.view(np.uint32),), (numbers.view(">i4"),)],
        *[(numbers.reshape(2, 3),), (numbers.reshape(3, 2),), (numbers.reshape(3, 2).T,)],
        *[(numbers.view("i4,i4"),), (numbers.view("i4,f4"),), (np.zeros((0, 3)),), (np.zeros(0),)],
        (np.array(1),),
    ]
    assert len({kiln.digest(*parts) for parts in different}) == len(different)
    strided = numbers.reshape(2, 3).T
    assert kiln.digest(strided, np.int8(3), np.float32(0.5), memoryview(b"a-b")[::2]) == (
        kiln.digest(strided.copy(), 3, 0.5, bytearray(b"ab"))
    )
    for bad in ([1], np.array([None]), np.ma.array([1], mask=[True]), 1j):
        with pytest.raises(kiln.InvalidArgumentError, match="digest takes"):
            kiln.digest(bad)


@pytest.mark.parametrize(
    ("shape", "kind", "channel_type"),
    [((4, 2), "2d", "unorm8"), ((6, 4, 4, 4), "array", "srgb8"), ((2, 4, 4, 2), "3d", "uint8")],
)
def test_a_found_texture_is_like_a_sessions_own(session, shape, kind, channel_type):
    data = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    keywords = {"data": data, "kind": kind, "channel_type": channel_type, "levels": "all"}
    own, key = session.texture(**keywords), fresh_key()
    session.shared_texture(key, lambda: keywords | {"label": "wood"}).release()
    found = session.shared_texture(key, never)
    assert (found.shape, found.kind, found.channel_type) == (shape, kind, channel_type)
    assert (found.label, found.levels, found.is_shared, own.is_shared) == ("wood", 3, True, False)
    assert (found.numpy() == data).all()
    assert all((found.numpy(level=each) == own.numpy(level=each)).all() for each in (1, 2))
    with pytest.raises(kiln.InvalidArgumentError, match="'wood' is shared"):
        found.write(data)


def test_what_cannot_be_shared_is_refused(kiln_session):
    session, key, triangle = kiln_session, fresh_key(), {"triangles": [[0, 1, 2]]}
    cloth = session.buffer(shape=(2, 3, 3))
    for call, bad_key, make, words in [
        (session.shared_mesh, "text", never, "key takes bytes"),
        (session.shared_mesh, b"", never, "not 0"),
        (session.shared_texture, bytes(65), never, "not 65"),
        (session.shared_mesh, key, triangle, "make takes a function"),
        (session.shared_mesh, key, list, "mapping of keywords"),
        (session.shared_mesh, key, lambda: triangle, "vertices"),
        (session.shared_mesh, key, lambda: triangle | {"vertices": cloth}, "is rigid"),
        (session.shared_texture, key, lambda: {"size": 3}, "size"),
        (session.shared_texture, key, lambda: {"shape": (2, 2)}, "needs data"),
    ]:
        with pytest.raises(kiln.InvalidArgumentError, match=words):
            call(bad_key, make)
    assert session.memory().device.shared_bytes == 0


def test_a_make_that_waits_for_its_own_key_does_not_hang(kiln_daemon, kiln_session):
    key = fresh_key()

    def make():
        with kiln.connect(kiln_daemon.address) as other:  # It waits until the claim runs out.
            other.shared_texture(key, lambda: {"data": np.float32([[1]])})
        return {"data": np.float32([[2]])}

    assert kiln_session.shared_texture(key, make).numpy() == 1


def test_processes_that_start_at_once_hold_one_copy_through_a_restart():
    def start():
        command = [sys.executable, "-c", PROCESS, daemon.address]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def seen_by(process):
        return json.loads(process.communicate("\n")[0])

    with kiln.LocalDaemon(["--backends=cpu"]) as daemon:
        processes = [start() for _ in range(4)]
        assert sum(int(each.stdout.readline()) for each in processes) == 2
        sessions = kiln.list_sessions(daemon.address)
        (shared_bytes,) = {each.shared_bytes for each in sessions}
        assert 5 << 20 < shared_bytes <= kiln.list_adapters(daemon.address)[0].load.shared_bytes
        assert kiln.list_adapters(daemon.address)[0].load.shared_bytes < 2 * shared_bytes
        assert all(each.device_bytes <= 2 << 20 for each in sessions)

        kiln.restart_adapter("cpu:0", daemon.address)
        while kiln.list_adapters(daemon.address)[0].restarts == 0:
            os.sched_yield()
        assert list(map(seen_by, processes)) == [[3, 100]] * 4

        later = start()
        assert later.stdout.readline() == "0\n"
        assert seen_by(later) == [3, 100]

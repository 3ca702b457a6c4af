"""What `Session.load` does with any format: its losses, its interruption, and maps' own UVs."""

import base64
import json
import signal
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import kiln

_CORNERS = np.float32([(-9, -9, 0), (9, -9, 0), (0, 9, 0)])


def _write_gltf(path: Path, **members: Any) -> Path:
    """Its second accessor is a million zeros."""
    vectors = {"componentType": 5126, "type": "VEC3"}
    document = {
        "asset": {"version": "2.0"},
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [vectors | {"bufferView": 0, "count": 3}, vectors | {"count": 10**6}],
        "bufferViews": [{"buffer": 0, "byteLength": _CORNERS.nbytes}],
        "buffers": [{"uri": f"data:;base64,{base64.b64encode(_CORNERS.tobytes()).decode()}"}],
    }
    path.write_text(json.dumps(document | members))
    return path


def test_a_loss_is_an_error_unless_it_is_allowed(session: kiln.Session, tmp_path: Path) -> None:
    path = _write_gltf(tmp_path / "odd.gltf", extensionsRequired=["ACME_shapes"])
    with pytest.raises(kiln.Error, match=r"odd\.gltf.*'ACME_shapes'.*allow_losses"):
        session.load(path)
    with pytest.warns(kiln.KilnWarning, match="'ACME_shapes'"):
        assert session.load(path, allow_losses=True).bounds.max == (9, 0, 9)


def test_ctrl_c_ends_a_load(kiln_session: kiln.Session, tmp_path: Path) -> None:
    instancing = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 1}}}
    slow = _write_gltf(tmp_path / "slow.gltf", nodes=[{"mesh": 0, "extensions": instancing}])
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            kiln_session.load(slow)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert len(kiln_session.load(_write_gltf(tmp_path / "quick.gltf")).nodes) == 1


def test_a_map_takes_its_own_uvs(kiln_session: kiln.Session) -> None:
    image = np.uint8([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 0)]])
    mesh = kiln_session.mesh(
        _CORNERS, [(0, 1, 2)], uvs=[(0.25, 0.25)] * 3, second_uvs=[(0.75, 0.25)] * 3
    )
    swap = [(0, 1, 0), (1, 0, 0)]
    for given, texel in [
        (image, image[0, 0]),
        (kiln.MaterialMap(image, uv_set=1), image[0, 1]),
        (kiln.MaterialMap(image, uv_set=1, uv_transform=swap), image[1, 0]),
    ]:
        scene = kiln_session.scene()
        scene.add_mesh(mesh, material=kiln_session.material(base_color_map=given))
        camera = scene.add_camera(1, 1, position=(0, 0, 1), outputs=["albedo"])
        assert camera.render()["albedo"].numpy().ravel().tolist() == texel.tolist()
    with pytest.raises(kiln.Error, match="a sky's map takes no uv_set"):
        scene.add_sky(map=kiln.MaterialMap(image, uv_set=1))

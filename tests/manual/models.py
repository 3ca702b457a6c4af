"""The model files that the manual's examples name."""

import json
import struct
from pathlib import Path


def write_glb(path: Path) -> None:
    """Writes two nodes, `chassis` and `wheel`: each a square of side 1 about its origin, level."""
    corners = [(-1, -1), (-1, 1), (1, 1), (-1, -1), (1, 1), (1, -1)]
    data = b"".join(struct.pack("<3f", x / 2, 0, z / 2) for x, z in corners)
    bounds = {"min": [-0.5, 0, -0.5], "max": [0.5, 0, 0.5]}
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0, 1]}],
        "nodes": [
            {"name": "chassis", "mesh": 0},
            {"name": "wheel", "mesh": 0, "translation": [1, 0, 0]},
        ],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 6, "type": "VEC3"} | bounds
        ],
        "bufferViews": [{"buffer": 0, "byteLength": len(data)}],
        "buffers": [{"byteLength": len(data)}],
    }
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(data), b"BIN") + data
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)


def write_mjcf(path: Path) -> None:
    """Writes a lit ball."""
    path.write_text('<mujoco><worldbody><light pos="0 0 3"/><geom size="1"/></worldbody></mujoco>')

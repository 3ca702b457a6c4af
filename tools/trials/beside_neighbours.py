"""Imports Kiln and other packages in the order of the arguments, and then uses each.

Each neighbour brings its own libstdc++, protobuf, Abseil, gRPC or OpenSSL. The trials copy this
beside a model.obj and a model.xml.
"""

# Their order is what is tried, so each is imported where it is used.
# ruff: noqa: PLC0415

import ctypes
import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import kiln

_SYSTEM_FOLDERS = ("/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib")
_SYSTEM_MODES = {"system": os.RTLD_LOCAL, "system-globally": os.RTLD_GLOBAL}
_LABEL = 7


def _load_system_libraries(mode: int) -> None:
    for name in ("libstdc++.so.6", "libcrypto.so.3", "libssl.so.3"):
        if path := next(filter(Path.exists, (Path(each, name) for each in _SYSTEM_FOLDERS)), None):
            ctypes.CDLL(str(path), mode)


def _draw(session: "kiln.Session") -> "kiln.FrameOutput":
    scene = session.scene()
    scene.add_model(session.load("model.obj"), label=_LABEL)
    camera = scene.add_camera(16, 16, position=(2, 2, 2), look_at=(0, 0, 0), outputs="label")
    return camera.render()["label"]


def _kiln_works(address: str) -> bool:
    import kiln

    seen = []
    for shared_memory in (True, False):
        with kiln.connect(address, "cpu", shared_memory=shared_memory) as session:
            seen.append(set(_draw(session).numpy().flat))
    return seen == [{-1, _LABEL}] * 2


def _torch_works(address: str) -> bool:
    import torch

    import kiln

    with kiln.connect(address, "cpu") as session:
        return bool(torch.from_dlpack(_draw(session)).unique().tolist() == [-1, _LABEL])


def _mujoco_works(address: str) -> bool:
    import mujoco

    import kiln.mujoco

    model = mujoco.MjModel.from_xml_path("model.xml")
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data)
    with kiln.connect(address, "cpu") as session:
        renderer = kiln.mujoco.Renderer(session, model, cameras={0: (16, 16)}, outputs=("label",))
        renderer.update([data])
        return set(renderer.render()[0]["label"].numpy().flat) == {-1, 0}


def _grpc_works(address: str) -> bool:
    import grpc

    with grpc.insecure_channel(address) as channel:
        return b"cpu" in channel.unary_unary("/kiln.v1.Adapters/ListAdapters")(b"", timeout=60)


_USES: dict[str, Callable[[str], bool]] = {
    "kiln": _kiln_works,
    "torch": _torch_works,
    "mujoco": _mujoco_works,
    "grpc": _grpc_works,
}


def main() -> None:
    names = sys.argv[1:]
    for name in names:
        if name in _SYSTEM_MODES:
            _load_system_libraries(_SYSTEM_MODES[name])
        else:
            importlib.import_module(name)

    import kiln

    with kiln.LocalDaemon(["--backends=cpu"]) as daemon:
        for name in names:
            if name not in _SYSTEM_MODES and not _USES[name](daemon.address):
                sys.exit(f"{name} gave a wrong result")


if __name__ == "__main__":
    main()

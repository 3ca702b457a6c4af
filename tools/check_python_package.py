"""Uses the archive's Python package beside the system's own C++ and TLS libraries.

PyTorch, JAX and the like load those, before or after `import kiln`. The one argument says when:
before, globally-before or after. `./dev check package` runs this beside a model.obj.
"""

import ctypes
import importlib
import os
import sys
from pathlib import Path

_FOLDERS = ("/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib")


def _load_system_libraries(mode: int) -> None:
    for name in ("libstdc++.so.6", "libcrypto.so.3", "libssl.so.3"):
        if path := next(filter(Path.exists, (Path(each, name) for each in _FOLDERS)), None):
            ctypes.CDLL(str(path), mode)


def main() -> None:
    order = sys.argv[1]
    if order != "after":
        _load_system_libraries(os.RTLD_GLOBAL if order == "globally-before" else os.RTLD_LOCAL)
    kiln = importlib.import_module("kiln")
    _load_system_libraries(os.RTLD_GLOBAL)

    with kiln.LocalDaemon() as daemon:
        for shared_memory in (True, False):
            with kiln.connect(daemon.address, "cpu", shared_memory=shared_memory) as session:
                scene = session.scene()
                scene.add_model(session.load("model.obj"), label=7)
                camera = scene.add_camera(
                    16, 16, position=(2, 2, 2), look_at=(0, 0, 0), outputs="label"
                )
                if set(camera.render()["label"].numpy().flat) != {-1, 7}:
                    sys.exit("check: the packaged module did not draw the model")


if __name__ == "__main__":
    main()

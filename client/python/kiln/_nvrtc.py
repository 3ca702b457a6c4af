"""NVIDIA's wheel of NVRTC, which the daemon needs to compile for CUDA."""

import os
import sys
from pathlib import Path

_LIBRARIES = ("nvidia/cu13/lib/libnvrtc.so.13", "nvidia/cuda_nvrtc/lib/libnvrtc.so.12")


def offer_to_daemons() -> None:
    """Names the one that this Python has, if any, to the daemons that it starts from now on.

    By itself a daemon looks only beside the package, but pip leaves NVRTC where it finds it: with
    the system's PyTorch, say. What the user has set is kept.
    """
    places = (Path(folder, library) for library in _LIBRARIES for folder in sys.path)
    if found := next(filter(os.path.isfile, places), None):
        os.environ.setdefault("KILN_NVRTC_LIBRARY", str(found.absolute()))

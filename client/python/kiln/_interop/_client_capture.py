"""Keeps Kiln out of the CUDA graph captures of the client's own libraries.

Waiting for the client's GPU would spoil one. The C++ client notices a capture on a blocking stream,
but only a stream's owner knows of any other.
"""

from sys import modules

from kiln import _native
from kiln._errors import Error


def _capturing_library() -> str | None:
    """Imports and initialises nothing.

    A library may be unable to say: while it is being imported, after a fork, or during another
    library's capture on a blocking stream. It is then not the one that is capturing.
    """
    try:
        torch = modules.get("torch")
        if torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            return "PyTorch"
    except (AttributeError, RuntimeError):
        pass
    try:
        # CuPy cannot say whether it has initialised CUDA, and asking for its stream would do so.
        cupy = modules.get("cupy")
        if cupy and _native.thread_has_cuda_context():
            return "CuPy" if cupy.cuda.get_current_stream().is_capturing() else None
    except (AttributeError, RuntimeError):
        pass
    return None


def _warps_runtime() -> object:
    """None unless Warp has been started, which asking it anything would do."""
    return getattr(modules.get("warp._src.context"), "runtime", None)


def refuse(action: str) -> None:
    """Raises if this thread is capturing. `action` is such as "a dispatch"."""
    if ("torch" in modules or "cupy" in modules) and (library := _capturing_library()):
        if _native.is_beside_gpu_work():
            return
        raise Error(
            f"{action} cannot be part of {library}'s CUDA graph capture, since Kiln works in "
            "another process: make it before or after the capture, or enqueue a graph that "
            "holds it",
            "FAILED_PRECONDITION",
        )


def refuse_on_host(action: str) -> None:
    """The same, and in Warp's capture on the CPU too, whose replays would leave `action` out."""
    refuse(action)
    if _warps_runtime() is not None and modules["warp"].get_device("cpu").is_capturing:
        raise Error(
            f"{action} cannot be part of Warp's graph capture on the CPU: make it between replays",
            "FAILED_PRECONDITION",
        )


def is_capturing() -> bool:
    """Whether this thread is, or Warp on any. The native module then puts off releases.

    Under MJX, Warp captures on XLA's stream, which is not a blocking one.
    """
    return _capturing_library() is not None or bool(getattr(_warps_runtime(), "captures", None))

"""The part of a session that its objects hold: waiting, recovering and closing."""

import atexit
import contextlib
import sys
import threading
import weakref
from collections.abc import Callable

from kiln import _native
from kiln._core._adapters import Adapter
from kiln._core._callbacks import WeakCallbacks
from kiln._core._printing import Listener
from kiln._errors import Error
from kiln._interop import _client_capture, _gpu_streams
from kiln._interop._gpu_streams import GpuStream
from kiln._records import from_fields
from kiln._typing import Self

_sessions: weakref.WeakSet["SessionBase"] = weakref.WeakSet()


@atexit.register
def _conclude_all() -> None:
    """Python ends objects in no order, so a private daemon may go before its sessions' work has.

    A program that Ctrl-C or another exception has ended does not wait.
    """
    with contextlib.ExitStack() as each:  # One's failure stops no other.
        for session in list(_sessions):
            each.callback(session.abort if hasattr(sys, "last_value") else session._native.conclude)


class SessionBase:
    """A `Session`, less the calls that make objects. So the objects' modules can lie above it."""

    adapter: Adapter
    number: int
    """Its public name, in the daemon's log."""
    tenant: str
    """Whose worker and quotas it uses, such as `user:alice`."""
    uses_shared_memory: bool
    """Whether it has its own channel to the worker, rather than gRPC."""

    def __init__(self, native: _native.Session, listener: Listener) -> None:
        self._native = native
        self._listener = listener
        self.adapter = from_fields(Adapter, native.adapter)
        self.number = native.number
        self.tenant = native.tenant
        self.uses_shared_memory = native.uses_shared_memory
        self._capturing_threads: set[int] = set()
        self._on_resume: WeakCallbacks[[range]] = WeakCallbacks()
        # The package's own, by entry point. A `Kernel` would keep its session alive.
        self._kernels: dict[str, _native.Kernel] = {}
        # As this process numbers its devices. The first export finds that out.
        self._gpu_ordinal: int | None = None
        _sessions.add(self)

    @property
    def _is_capturing(self) -> bool:
        return threading.get_ident() in self._capturing_threads

    def wait(self) -> None:
        """Waits for all that has been submitted, on every stream, or enqueued."""
        _client_capture.refuse("a wait")
        self._native.wait()

    def check_enqueued(self) -> None:
        """Raises the failure of an enqueued launch that no call has raised, or the session's end.

        It waits for nothing, so a loop that only replays a CUDA graph can call it at each step.
        """
        self._native.check_enqueued()

    def hold_gpu_stream(self, gpu_stream: GpuStream | None) -> None:
        """Has one of this process's GPU streams wait as `wait` does, and returns at once.

        What is then queued on that stream may use the session's views. A session with no view on a
        GPU waits here instead. If the work fails, the stream goes on with every bit set in the
        viewed outputs of its frames, and the session's next submission, transfer or wait raises.

        Args:
            gpu_stream: PyTorch's, Warp's or CuPy's, on the views' GPU; or its CUDA or HIP handle.
                With None, the caller waits.
        """
        _client_capture.refuse("a wait")
        if gpu_stream is None:
            self._native.wait()
        else:
            self._native.hold_gpu_stream(_gpu_streams.handle_of(gpu_stream))

    def resume(self) -> range:
        """Goes on after the worker died with unfinished work, which ABORTED tells of.

        Writes that were lost are sent again.

        Returns:
            The numbers of the tickets whose work may not have been done.
        """
        lost = range(0)
        while True:
            reply = self._native.resume()
            if last := reply["last_lost_ticket"]:
                lost = range(lost.start if lost else reply["first_lost_ticket"], last + 1)
            try:
                self._on_resume.call(lost)
            except Error as error:
                if error.code != "ABORTED":
                    raise
            else:
                return lost

    def on_resume(self, method: Callable[[range], object]) -> None:
        """Has `resume` call a bound method with the numbers of the lost tickets.

        It is for an object that submits work of its own, and so has to repeat what a fault loses.
        If another fault strikes meanwhile, it is called again. This keeps no object alive.
        """
        self._on_resume.add("on_resume", method)

    def close(self) -> None:
        """Waits for all work, passes on what it printed, and raises a failure that no call has.

        The session is closed even then. Exported views and the arrays of host buffers stay valid.
        """
        self._native.close()

    def abort(self) -> None:
        """Closes it at once, and drops the work that has not started. Other threads' calls fail."""
        self._native.abort()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        if kind is None:
            self.close()
        else:
            self.abort()

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():  # The native session then closes itself.
            self.close()

    def __repr__(self) -> str:
        return f"<kiln.Session {self.number} on {self.adapter.name}>"

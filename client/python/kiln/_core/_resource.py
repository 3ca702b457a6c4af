"""What all of a session's objects have in common."""

from typing import Generic, TypeVar

from kiln._core._session_base import SessionBase
from kiln._errors import Error
from kiln._native import Argument
from kiln._typing import Self, override

Native = TypeVar("Native")


def object_name(kind: str, label: str) -> str:
    """What errors call an object."""
    return f"{kind} {label!r}" if label else f"the {kind}"


class Resource(Generic[Native]):
    """An object in the daemon. It keeps its session open.

    It is released by `release()`, at the end of a `with` block, or when it is collected. Work that
    has been submitted, graphs, scenes and exported views keep alive what they use.
    """

    def __init__(self, session: SessionBase, native: Native | None, name: str) -> None:
        self._held = native
        self._session = session
        self._name = name

    @property
    def _native(self) -> Native:
        # A call holds what this returns, so another thread's release cannot take it away.
        native = self._held
        if native is None:
            raise self._absence()
        return native

    @property
    def released(self) -> bool:
        """Whether any use of it would now be an error."""
        return self._held is None

    def _absence(self) -> Error:
        return Error(f"{self._name} has been released", "FAILED_PRECONDITION")

    def release(self) -> None:
        """Lets go of it now. Any later use is an error, apart from another release."""
        self._held = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __repr__(self) -> str:
        return f"<kiln.{type(self).__name__}: {self._name}>"


class Bindable(Resource[Native]):
    """A resource that kernels take as an argument."""

    def __init__(self, session: SessionBase, native: Native, name: str, argument: Argument) -> None:
        super().__init__(session, native, name)
        # A dispatch reads this without entering Python.
        self._argument: Argument | None = argument

    @override
    def release(self) -> None:
        self._argument = None
        super().release()

"""What `typing` lacks in Python 3.10. Only type checkers heed these, so they need no package."""

from typing import TYPE_CHECKING, TypeVar

__all__ = ["Self", "override"]

if TYPE_CHECKING:
    from typing_extensions import Self, override
else:
    Self = TypeVar("Self")

    def override(method):  # noqa: ANN001, ANN202
        return method

"""Compiled kernels, and the options that make them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, TypedDict

from kiln import _checks, _native
from kiln._errors import Diagnostic
from kiln._records import from_fields
from kiln._resource import Resource, object_name

if TYPE_CHECKING:
    from kiln._session import Session


class CompileOptions(TypedDict, total=False):
    """The keywords of `Session.compile` and `Session.compile_file`."""

    files: Mapping[str, str] | None
    """The text of each file that is imported or included, by its relative path."""
    defines: Mapping[str, str | int | float] | None
    file_name: str | None
    """What diagnostics call the source."""
    unchecked: bool
    """Leaves out the bounds checks."""
    fast_math: bool


def native_options(
    entry: str | None,
    *,
    files: Mapping[str, str] | None = None,
    defines: Mapping[str, str | int | float] | None = None,
    file_name: str | None = None,
    unchecked: bool = False,
    fast_math: bool = False,
) -> _native.CompileOptions:
    options = _native.CompileOptions()
    options.entry = _checks.text("entry", entry)
    options.file_name = _checks.text("file_name", file_name)
    options.files = {
        _checks.text("a file's name", name): _checks.text(f"file {name!r}", text)
        for name, text in (files or {}).items()
    }
    options.defines = {
        _checks.text("a define's name", name): str(int(value) if isinstance(value, bool) else value)
        for name, value in (defines or {}).items()
    }
    options.unchecked = bool(unchecked)
    options.fast_math = bool(fast_math)
    return options


class Kernel(Resource[_native.Kernel]):
    """A compiled entry point, loaded on its session's adapter. See `Session.compile`."""

    entry: str
    group_size: tuple[int, ...]
    """Threads in a group, along x, y and z."""
    parameters: dict[str, str]
    """The Slang type of each, by name."""
    warnings: list[Diagnostic]
    cached: bool
    """Whether the daemon had compiled it before."""

    def __init__(self, session: "Session", native: _native.Kernel) -> None:
        signature = native.signature
        super().__init__(session, native, object_name("kernel", signature["entry"]))
        self.entry = signature["entry"]
        self.group_size = tuple(signature["group_size"])
        self.parameters = {each["name"]: each["type"]["name"] for each in signature["parameters"]}
        self.warnings = [from_fields(Diagnostic, fields) for fields in native.warnings]
        self.cached = native.cached

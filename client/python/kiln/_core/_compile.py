"""The calls that make kernels of Slang."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from kiln import _checks
from kiln._core._kernel import Conformance, Kernel, KernelReport
from kiln._core._session_base import SessionBase

Expression: TypeAlias = str | bool | int | float


def compile(  # noqa: A001 (it is a method)
    self: SessionBase,
    source: str,
    entry: str | None = None,
    *,
    files: Mapping[str, str] | None = None,
    defines: Mapping[str, str | int | float] | None = None,
    constants: Mapping[str, Expression] | None = None,
    types: Mapping[str, Conformance] | None = None,
    generic_arguments: Sequence[Expression] | None = None,
    conformances: Sequence[Conformance] | None = None,
    file_name: str | None = None,
    unchecked: bool = False,
    fast_math: bool = False,
    max_registers: int | None = None,
    line_info: bool = False,
    repeatable: bool = False,
    label: str = "",
) -> Kernel:
    """Compiles Slang, or raises `CompileError`.

    Args:
        source: the text.
        entry: needed if there are several entry points.
        files: the text of each file that is imported or included, by its relative path.
        defines: the value of each preprocessor macro, by its name.
        constants: a number, a bool or a Slang expression for each `extern static const`, by its
            name.
        types: the type that each `extern struct` stands for, by its name.
        generic_arguments: a type or a value for each generic parameter: the module's, then the
            entry point's.
        conformances: the types that a value of an interface can have at run time.
        file_name: what diagnostics call the source.
        unchecked: leaves out the bounds checks.
        fast_math: lets division, square roots and transcendental functions be approximate.
        max_registers: the most that a thread may take on a GPU.
        line_info: keeps the source's lines in the code, for profilers.
        repeatable: promises that a dispatch gives the same result when it runs again, whatever has
            been written meanwhile to what it can write. An enqueued graph then survives a fault.
        label: what errors call the kernel; by default, its entry point's name.
    """
    native = self._native.compile(_checks.text("source", source), _options(locals()))
    return Kernel(self, native, label)


def compile_file(
    self: SessionBase,
    path: str | os.PathLike[str],
    entry: str | None = None,
    *,
    files: Mapping[str, str] | None = None,
    defines: Mapping[str, str | int | float] | None = None,
    constants: Mapping[str, Expression] | None = None,
    types: Mapping[str, Conformance] | None = None,
    generic_arguments: Sequence[Expression] | None = None,
    conformances: Sequence[Conformance] | None = None,
    file_name: str | None = None,
    unchecked: bool = False,
    fast_math: bool = False,
    max_registers: int | None = None,
    line_info: bool = False,
    repeatable: bool = False,
    label: str = "",
) -> Kernel:
    """As `compile`. It also reads the files that are imported and included, from the folder."""
    return Kernel(self, self._native.compile_file(path, _options(locals())), label)


def check(
    self: SessionBase,
    source: str,
    entry: str | None = None,
    *,
    architecture: str | None = None,
    files: Mapping[str, str] | None = None,
    defines: Mapping[str, str | int | float] | None = None,
    constants: Mapping[str, Expression] | None = None,
    types: Mapping[str, Conformance] | None = None,
    generic_arguments: Sequence[Expression] | None = None,
    conformances: Sequence[Conformance] | None = None,
    file_name: str | None = None,
    unchecked: bool = False,
    fast_math: bool = False,
    max_registers: int | None = None,
    line_info: bool = False,
    repeatable: bool = False,
    label: str = "",
) -> KernelReport:
    """As `compile`, for an architecture such as "sm_90", "gfx942" or "cpu", and loads nothing.

    The daemon needs that architecture's compiler, but no such adapter. It caches the result.
    """
    text, target = _checks.text("source", source), _checks.text("architecture", architecture)
    return KernelReport(self._native.check(text, target, _options(locals())))


def check_file(
    self: SessionBase,
    path: str | os.PathLike[str],
    entry: str | None = None,
    *,
    architecture: str | None = None,
    files: Mapping[str, str] | None = None,
    defines: Mapping[str, str | int | float] | None = None,
    constants: Mapping[str, Expression] | None = None,
    types: Mapping[str, Conformance] | None = None,
    generic_arguments: Sequence[Expression] | None = None,
    conformances: Sequence[Conformance] | None = None,
    file_name: str | None = None,
    unchecked: bool = False,
    fast_math: bool = False,
    max_registers: int | None = None,
    line_info: bool = False,
    repeatable: bool = False,
    label: str = "",
) -> KernelReport:
    """As `check`, with the files that `compile_file` reads."""
    target = _checks.text("architecture", architecture)
    return KernelReport(self._native.check_file(path, target, _options(locals())))


def wait_for_kernels(self: SessionBase) -> None:
    """Waits until the frames so far have their own kernels, as before timing later ones.

    While those are compiled, frames run general kernels, which are slower.
    """
    self._native.wait_for_kernels()


def _options(keywords: dict[str, Any]) -> dict[str, Any]:
    """Spells Python's values as Slang does."""
    defines, constants, types = (
        _checks.by_name(name, keywords[name]).items() for name in ("defines", "constants", "types")
    )
    generic_arguments, conformances = (
        _checks.sequence(name, keywords[name]) for name in ("generic_arguments", "conformances")
    )
    return keywords | {
        "defines": {
            name: str(int(value) if isinstance(value, bool) else value) for name, value in defines
        },
        "constants": {name: _to_slang(f"constant {name!r}", value) for name, value in constants},
        "types": {name: _fields_of(f"type {name!r}", value) for name, value in types},
        "generic_arguments": [_to_slang("a generic argument", each) for each in generic_arguments],
        "conformances": [_fields_of("each of conformances", each) for each in conformances],
        "max_registers": _checks.optional_integer("max_registers", keywords["max_registers"]) or 0,
    }


def _fields_of(name: str, conformance: object) -> dict[str, object]:
    return vars(_checks.instance(name, conformance, Conformance))


def _to_slang(name: str, value: object) -> str:
    match value:
        case bool() | np.bool_():
            return "true" if value else "false"
        case str():
            return _checks.text(name, value)
        case int() | np.integer():
            return str(value)
        case float() | np.floating() if np.isfinite(value):
            return repr(float(value))
    raise _checks.refusal(name, "a finite number, a bool or Slang text", value)

"""Errors and warnings. All of them pickle, and so can cross from one process to another."""

import inspect
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from kiln._records import from_fields


@dataclass(frozen=True)
class Diagnostic:
    """One message of the compiler. Lines and columns count from 1, and are 0 if unknown."""

    severity: Literal["note", "warning", "error"]
    file: str
    line: int
    column: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.severity}: {self.message}"


class Error(Exception):
    """Any failure of Kiln's."""

    code: str
    """The name of its gRPC status, such as "OUT_OF_RANGE"."""

    def __init__(self, message: str, code: str = "UNKNOWN") -> None:
        super().__init__(message)
        self.code = code


class InvalidArgumentError(Error, ValueError):
    """A value of the wrong type, shape or range."""

    def __init__(self, message: str, code: str = "INVALID_ARGUMENT") -> None:
        super().__init__(message, code)


class ExportError(Error, BufferError):
    """Memory cannot be shared in the way that was asked for."""

    def __init__(self, message: str, code: str = "FAILED_PRECONDITION") -> None:
        super().__init__(message, code)


class CompileError(Error):
    """A kernel did not compile."""

    diagnostics: list[Diagnostic]

    def __init__(
        self, message: str, code: str = "INVALID_ARGUMENT", diagnostics: Iterable[Diagnostic] = ()
    ) -> None:
        super().__init__(message, code)
        self.diagnostics = list(diagnostics)


class KilnWarning(UserWarning):
    """Kiln went on, but perhaps not as was meant: on the CPU, or with part of a model file."""


def warn(*messages: str) -> None:
    """Gives a `KilnWarning` for each, and blames the nearest caller outside of this package."""
    package = f"{Path(__file__).parent}{os.sep}"
    for message in messages:
        frame, level = inspect.currentframe(), 1
        while frame and frame.f_code.co_filename.startswith(package):
            frame, level = frame.f_back, level + 1
        warnings.warn(message, KilnWarning, stacklevel=level)


def from_status(code: str, message: str, diagnostics: Sequence[Mapping[str, Any]]) -> Error:
    """The exception for a status of the C++ client. The native module calls this."""
    if diagnostics:
        return CompileError(message, code, (from_fields(Diagnostic, each) for each in diagnostics))
    if code in {"INVALID_ARGUMENT", "OUT_OF_RANGE"}:
        return InvalidArgumentError(message, code)
    return Error(message, code)

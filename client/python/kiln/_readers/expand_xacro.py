"""Expands a xacro file. It takes the file, and then a NAME=VALUE for each of its arguments.

Each message is followed by a text: "find" by a package's name, which the parent answers with its
folder; "urdf" by the result; and "fail" by the reason.
"""

import codecs
import itertools
import os
import re
import sys
from pathlib import Path

import xacro
from xacro import substitution_args

from kiln._parent import Parent
from kiln._readers import confine

_MOST_MACRO_CALLS = 20_000
# As in <xacro:arg name="size"/>, $(arg size) and arg('size').
_ARGUMENT = re.compile(
    r"""(?:<[\w:]*\barg\s[^>]*?\bname\s*=\s*["']|\$\(arg\s+|\barg\(["'])([^"')\s]+)"""
)


class _Arguments(dict[str, str]):
    """Their values. It notes the names that the files have, or that their expressions ask for."""

    def __init__(self, given: dict[str, str]) -> None:
        super().__init__(given)
        self._given = list(given)
        self.known: set[str] = set()

    def __getitem__(self, name: str) -> str:
        self.known.add(name)
        return super().__getitem__(name)

    def check_known(self) -> None:
        for name in self._given:
            if name not in self.known:
                others = f", only {sorted(self.known)}" if self.known else ""
                raise xacro.XacroException(f"it has no argument {name!r}{others}")


def _read_text(path: str) -> str:
    """Without its XML declaration, which expat would refuse after a blank line or a comment."""
    data = Path(path).read_bytes()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Bytes that are not UTF-8 are mostly an author's name, in a comment.
    text = data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    return re.sub(r"<\?xml\s[^>]*>", "", text, count=1)


def _read_files_for(arguments: _Arguments) -> None:
    parse = xacro.parse

    def parse_text(source: object, filename: str | None = None) -> object:
        if source is None and filename and Path(filename).is_file():
            source = _read_text(filename)
            arguments.known.update(_ARGUMENT.findall(source))
        return parse(source, filename)

    xacro.parse = parse_text


def _limit_macro_calls() -> None:
    """A few macros that each call the last one twice would run until the time is up."""
    resolve, calls = xacro.resolve_macro, itertools.count(1)

    def counting(*arguments: object) -> object:
        if next(calls) > _MOST_MACRO_CALLS:
            raise xacro.XacroException(f"it calls macros more than {_MOST_MACRO_CALLS} times")
        return resolve(*arguments)

    xacro.resolve_macro = counting


def main() -> None:
    confine(seconds=20, gigabytes=2)
    parent = Parent()

    def find(package: str) -> str:
        parent.send(b"find", package.encode())
        return os.fsdecode(parent.receive())

    # xacro has no hook for this, and would know only the packages that ROS has installed.
    substitution_args._eval_find = substitution_args._eval_dict["find"] = find
    _limit_macro_calls()
    file, *assignments = sys.argv[1:]
    arguments = _Arguments(dict(assignment.split("=", 1) for assignment in assignments))
    _read_files_for(arguments)
    try:
        document = xacro.process_file(file, mappings=arguments)
        arguments.check_known()
        parent.send(b"urdf", document.toxml().encode())
    except Exception as error:  # The file's own expressions may raise anything.
        reason = " ".join(str(error).split()) or type(error).__name__
        parent.send(b"fail", reason.encode(errors="replace"))


if __name__ == "__main__":
    main()

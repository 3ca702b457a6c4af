"""Expands a xacro file. It takes the file, and then a NAME=VALUE for each of its arguments.

Each message is followed by a text: "find" by a package's name, which the parent answers with its
folder; "urdf" by the result; and "fail" by the reason.
"""

import itertools
import os
import sys

import xacro
from xacro import substitution_args

from kiln._parent import Parent
from kiln._readers import confine

_MOST_MACRO_CALLS = 20_000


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
    file, *arguments = sys.argv[1:]
    try:
        mappings = dict(argument.split("=", 1) for argument in arguments)
        parent.send(b"urdf", xacro.process_file(file, mappings=mappings).toxml().encode())
    except Exception as error:  # The file's own expressions may raise anything.
        reason = " ".join(str(error).split()) or type(error).__name__
        parent.send(b"fail", reason.encode(errors="replace"))


if __name__ == "__main__":
    main()

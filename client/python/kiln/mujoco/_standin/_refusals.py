"""How the stand-in names what it does not do."""

from typing import NoReturn

import kiln

WINDOW = "it draws offscreen, and has no window"


def error(what: str, why: str) -> kiln.Error:
    return kiln.Error(f"Kiln's stand-in for OpenGL does not do {what}: {why}", "UNIMPLEMENTED")


def refusing(what: str, why: str) -> type:
    """Takes the place of a function or a class. It can be imported and subclassed, not called."""

    def refuse(*arguments: object, **keywords: object) -> NoReturn:
        raise error(what, why)

    return type(what.rpartition(".")[2], (), {"__new__": refuse})

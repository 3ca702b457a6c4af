"""Documentation that several calls share."""

import inspect
from collections.abc import Callable
from typing import TypeVar

Function = TypeVar("Function", bound=Callable[..., object])


def documented_with(text: str) -> Callable[[Function], Function]:
    """Appends `text` to a function's docstring, and changes nothing else."""

    def decorate(function: Function) -> Function:
        function.__doc__ = f"{inspect.getdoc(function)}\n{text}"
        return function

    return decorate

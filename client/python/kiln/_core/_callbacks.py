"""Methods that are called back for as long as their objects live."""

import inspect
import weakref
from collections.abc import Callable
from typing import Generic, ParamSpec

from kiln import _checks

Parameters = ParamSpec("Parameters")


class WeakCallbacks(Generic[Parameters]):
    def __init__(self) -> None:
        self._methods: dict[object, weakref.WeakMethod[Callable[Parameters, object]]] = {}

    def add(self, name: str, method: Callable[Parameters, object]) -> None:
        """`name` is what an error calls the argument."""
        if not inspect.ismethod(method):
            raise _checks.refusal(name, "a bound method", method)
        methods, key = self._methods, object()
        methods[key] = weakref.WeakMethod(method, lambda _: methods.pop(key))

    def call(self, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> None:
        for reference in list(self._methods.values()):
            if method := reference():
                method(*arguments, **keywords)

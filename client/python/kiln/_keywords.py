"""Methods whose keywords are the keys of a `TypedDict`."""

import functools
import inspect
from collections.abc import Callable


def takes[**Parameters, Result](
    options: type,
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Refuses other keywords in the method's own name, and adds `options` to its `help`."""

    def decorate(method: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        _self, *parameters = inspect.signature(method).parameters.values()
        own = [each.name for each in parameters if each.kind != each.VAR_KEYWORD]
        known = dict.fromkeys([*own, *inspect.get_annotations(options)])
        call = method.__qualname__.removesuffix(".__init__")

        @functools.wraps(method)
        def checked(*args: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            for name in keywords:
                if name not in known:
                    raise TypeError(
                        f"{call}() has no keyword {name!r}; it takes {', '.join(known)}"
                    )
            return method(*args, **keywords)

        checked.__doc__ = f"{inspect.getdoc(method)}\n\n{inspect.getdoc(options)}"
        return checked

    return decorate

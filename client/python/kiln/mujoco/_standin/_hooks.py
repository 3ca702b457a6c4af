"""Changes other packages' modules, whether they are loaded already or will be."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


@dataclass(frozen=True)
class Patch:
    """What is done to one module."""

    names: Callable[[ModuleType], Mapping[str, object]]
    """Is given the module, and says which names to set in it."""
    runs_module: bool = True
    """Whether the module's own code runs first. If not, those names are all that it has."""
    around: Callable[[ModuleType], AbstractContextManager[object]] = nullcontext
    """What its code runs within."""


class _Loader:
    """Wraps a module's own loader, until the module has loaded."""

    def __init__(self, loader: Any, patch: Patch) -> None:  # noqa: ANN401
        self._loader = loader
        self._patch = patch

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._loader
        if self._patch.runs_module:
            with self._patch.around(module):
                self._loader.exec_module(module)
        vars(module).update(self._patch.names(module))


class _Finder:
    def __init__(self, patches: Mapping[str, Patch]) -> None:
        self._patches = patches

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._patches:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            # Before Python 3.12, a finder need not have this method.
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                spec.loader = _Loader(spec.loader, self._patches[name])  # type: ignore[assignment]
                return spec
        return None


def _patch_loaded(patches: Mapping[str, Patch]) -> None:
    """Also finds where `from ... import ...` has copied the functions and classes that go."""
    # By the id of what is replaced, which the entry keeps alive.
    replaced: dict[int, tuple[object, object]] = {}
    for module_name in [name for name in patches if sys.modules.get(name)]:
        module = sys.modules[module_name]
        for name, new in patches[module_name].names(module).items():
            if callable(old := vars(module).get(name)):
                replaced.setdefault(id(old), (old, new))
            setattr(module, name, new)
    if not replaced:
        return
    for module in list(sys.modules.values()):
        if issubclass(type(module), ModuleType):
            # `vars` would load a lazy module.
            names = object.__getattribute__(module, "__dict__")
            for name, value in list(names.items()):
                if id(value) in replaced:
                    names[name] = replaced[id(value)][1]


def install(patches: Mapping[str, Patch]) -> None:
    """Applies each to the module of its name, unless an earlier call has."""
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder(patches))
        _patch_loaded(patches)

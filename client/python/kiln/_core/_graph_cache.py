"""What an integration's `enqueue` needs, whatever it draws."""

import abc
import contextlib
import dataclasses
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

import numpy as np

from kiln import _native
from kiln._core._graph import Graph, is_waited_for
from kiln._core._session_base import SessionBase
from kiln._errors import InvalidArgumentError
from kiln._interop import _gpu_streams, _sources
from kiln._interop._gpu_streams import GpuStream
from kiln._interop._sources import Data, GpuTensor, Source

_Form = TypeVar("_Form", bound=Hashable)


class GraphCache(abc.ABC, Generic[_Form]):
    """Has a stored graph for each form of a call, and keeps those in CUDA graphs up to date."""

    def __init__(self, session: SessionBase) -> None:
        self.__session = session
        self.__graphs: dict[_Form, Graph] = {}
        self.__is_editing = self.__is_stale = False

    @abc.abstractmethod
    def record(self, form: _Form, replace: Graph | None) -> Graph:
        """Captures the graph of a form, and gives `replace` to `Session.capture`."""

    def is_capturing(self, stream: GpuStream | None) -> bool:
        """Whether a CUDA graph is being captured on that stream."""
        handle = None if stream is None else _gpu_streams.handle_of(stream, "stream")
        return handle is not None and self.__session._native.is_capturing(handle)

    def waits_for(self, stream: GpuStream | None) -> bool:
        """Whether `Graph.enqueue` on that stream returns only when the launch is over."""
        return is_waited_for(self.__session, stream)

    def beside(self, stream: GpuStream | None) -> contextlib.AbstractContextManager[object]:
        """If that stream is being captured, the block's calls are no part of that."""
        return _native.BesideGpuWork() if self.is_capturing(stream) else contextlib.nullcontext()

    def get(self, form: _Form, stream: GpuStream | None) -> Graph:
        """To enqueue on that stream. It calls `record` `beside` that."""
        if form not in self.__graphs:
            with self.beside(stream):
                with self.editing():
                    graph = self.record(form, None)
                self.__graphs[form] = graph
        return self.__graphs[form]

    @contextlib.contextmanager
    def editing(self) -> Iterator[None]:
        """Puts off `note_change` until the block has ended, and left all whole."""
        was_editing, self.__is_editing = self.__is_editing, True
        try:
            yield
        finally:
            self.__is_editing = was_editing
            if self.__is_stale:
                self.note_change()

    def note_change(self) -> None:
        """The graphs may hold what is no longer in force. Give this to `Scene.on_widen` too."""
        self.__is_stale = bool(self.__graphs)
        if self.__is_editing or not self.__is_stale:
            return
        # The others are made again when they are next needed.
        self.__graphs = {form: each for form, each in self.__graphs.items() if each.is_captured}
        self.__is_editing = True
        try:
            for form, graph in self.__graphs.items():
                self.record(form, graph)
        except BaseException:
            self.release()  # A replay then fails, where it would draw what is out of date.
            raise
        finally:
            self.__is_editing = self.__is_stale = False

    def release(self) -> None:
        for graph in self.__graphs.values():
            graph.release()
        self.__graphs = {}


def mask_on_stream(mask: Data, worlds: int) -> Source:
    """As an input of `Graph.enqueue`, for a uint8 buffer with an element for each world."""
    source = _sources.to_source(mask, None, on_stream=True)
    if isinstance(source, np.ndarray) and source.dtype.kind in "iu":
        source = source != 0
    if source.shape != (worlds,) or source.dtype.kind not in "biu" or source.dtype.itemsize != 1:
        raise InvalidArgumentError(
            f"the mask is {source.dtype} {list(source.shape)}, but enqueue takes a bool or a byte "
            f"for each of the {worlds} worlds"
        )
    if isinstance(source, GpuTensor):
        return dataclasses.replace(source, dtype=np.dtype(np.uint8))
    return source.view(np.uint8)

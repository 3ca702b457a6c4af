"""For modules that a C++ program runs. client/child/python_child.h is the other side."""

import socket
import struct

_SOCKET = 3
_SIZE = struct.Struct("=Q")


class Parent:
    """The program that started this process. Making this tells it that the imports worked."""

    def __init__(self) -> None:
        self._stream = socket.socket(fileno=_SOCKET).makefile("rwb")
        self.send(b"")

    def send(self, *messages: bytes | memoryview, flush: bool = True) -> None:
        """Unless they are flushed, they may wait for a later `send` or `receive`."""
        for message in messages:
            self._stream.write(_SIZE.pack(memoryview(message).nbytes))
            self._stream.write(message)
        if flush:
            self._stream.flush()

    def send_words(self, *words: object) -> None:
        self.send(" ".join(map(str, words)).encode())

    def receive(self) -> bytes:
        """Empty once the parent has gone."""
        self._stream.flush()
        header = self._stream.read(_SIZE.size)
        return header and self._stream.read(*_SIZE.unpack(header))

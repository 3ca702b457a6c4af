"""Meshes and textures that sessions share."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from kiln import _checks, _native
from kiln._core._resource import object_name
from kiln._core._session_base import SessionBase
from kiln._core._texels import Texels, texels_and_contents
from kiln._core._texture import Texture, texture, texture_options
from kiln._errors import InvalidArgumentError
from kiln._interop import _client_capture
from kiln._scene._mesh import Mesh, mesh, rigid_arrays

Make: TypeAlias = Callable[[], Mapping[str, Any]]
Asset = TypeVar("Asset")


def shared_mesh(self: SessionBase, key: bytes, make: Make) -> Mesh:
    """Finds a rigid mesh by its key, or else makes it.

    All of one caller's sessions on an adapter hold one copy, which outlives them for a while. If
    another is making it, this waits. Making one also does a `trim_memory`.

    Args:
        key: from 1 to 64 bytes that stand for all that `make` would give, such as a `digest` of
            the data that it starts from.
        make: gives the keywords of `mesh`. It is called only if there is no mesh of that key.
    """

    def create() -> _native.Mesh:
        given = _keywords_for(mesh, make)
        label = _checks.text("label", given.pop("label"))
        if getattr(given["vertices"], "shape", ())[2:]:
            raise InvalidArgumentError(
                "a shared mesh is rigid, so its vertices have shape (n, 3), not "
                f"{tuple(given['vertices'].shape)}"
            )
        return _native.create_shared_mesh(self._native, key, rigid_arrays(**given), label)

    native = _find_or_create(self, key, make, _native.find_mesh, create)
    return Mesh(self, native, object_name("shared mesh", ""))


def shared_texture(self: SessionBase, key: bytes, make: Make) -> Texture:
    """As `shared_mesh`, for a texture that nothing can write.

    Args:
        key: as in `shared_mesh`. Meshes and textures have keys of their own.
        make: gives the keywords of `texture`, with `data` in host memory. If that has an axis of
            one channel, the texture's arrays do without it.
    """

    def create() -> _native.Texture:
        given = _keywords_for(texture, make)
        contents = (given.pop(name) for name in ("data", "shape", "kind", "channel_type"))
        texels, data = texels_and_contents(*contents)
        if not isinstance(data, np.ndarray):
            raise InvalidArgumentError("a shared texture needs data, in host memory")
        return _native.create_shared_texture(
            self._native, key, data, texture_options(texels, **given)
        )

    native = _find_or_create(self, key, make, _native.find_texture, create)
    options = native.options
    return Texture(self, native, Texels.from_options(options), options["label"])


def _find_or_create(
    session: SessionBase,
    key: bytes,
    make: Make,
    find: Callable[[_native.Session, bytes], tuple[Asset | None, _native.KeyClaim | None]],
    create: Callable[[], Asset],
) -> Asset:
    _client_capture.refuse("a write")
    if not isinstance(key, bytes):
        raise _checks.refusal("key", "bytes, such as kiln.digest gives", key)
    if not callable(make):
        raise _checks.refusal("make", "a function", make)
    found, claim = find(session._native, key)
    try:
        return create() if found is None else found
    finally:
        del claim  # A traceback would keep it, and others waiting.


def _keywords_for(call: Callable[..., object], make: Make) -> dict[str, Any]:
    """What `make` gives, with the defaults of a session's `call`."""
    given = make()
    if not isinstance(given, Mapping):
        raise _checks.refusal("make", "a function that gives a mapping of keywords", given)
    try:
        bound = inspect.signature(call).bind(None, **given)
    except TypeError as error:
        raise InvalidArgumentError(
            f"make must give the keywords of {call.__name__}: {error}"
        ) from None
    bound.apply_defaults()
    return {name: value for name, value in bound.arguments.items() if name != "self"}

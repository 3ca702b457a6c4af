"""The files that a stage names, which may lie inside a USDZ package."""

import io
import posixpath
import zipfile
from pathlib import Path

from pxr import Ar


def resolve(identifier: str) -> str:
    """Empty if there is no such asset."""
    return str(Ar.GetResolver().Resolve(identifier).GetPathString())


def beside(path: str, name: str) -> str:
    """The path of what the asset at `path` calls `name`."""
    if not Ar.IsPackageRelativePath(path):
        return posixpath.join(posixpath.dirname(path), name)
    package, inner = Ar.SplitPackageRelativePathInner(path)
    return str(Ar.JoinPackageRelativePath(package, posixpath.normpath(beside(inner, name))))


def read(path: str) -> bytes:
    """The contents of an asset that has been resolved."""
    if not Ar.IsPackageRelativePath(path):
        return Path(path).read_bytes()
    outer, inner = Ar.SplitPackageRelativePathInner(path)
    file = io.BytesIO(read(outer)) if Ar.IsPackageRelativePath(outer) else outer
    with zipfile.ZipFile(file) as package:
        return package.read(inner)

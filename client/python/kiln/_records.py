"""The protocol's messages as dataclasses."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")


def from_fields(kind: type[Record], fields: Mapping[str, Any]) -> Record:
    """Takes those of a message's fields that `kind` declares."""
    return kind(**{field.name: fields[field.name] for field in dataclasses.fields(kind)})

"""Calls whose keywords are those of an options class."""

import inspect
import typing

import pytest

import kiln

OPTIONS = {
    method: typing.get_args(parameter.annotation)[0]
    for owner in (kiln.Session, kiln.Scene)
    for _, method in inspect.getmembers(owner, inspect.isfunction)
    for parameter in inspect.signature(method).parameters.values()
    if typing.get_origin(parameter.annotation) is typing.Unpack
}


@pytest.mark.parametrize("method", OPTIONS, ids=lambda method: method.__name__)
def test_a_call_names_and_describes_its_keywords(method):
    with pytest.raises(TypeError, match=rf"{method.__name__}\(\) has no keyword 'colour'") as error:
        method(None, colour=1)
    for keyword in inspect.get_annotations(OPTIONS[method]):
        assert keyword in str(error.value)
        assert f"{keyword}: " in method.__doc__

"""Reads protobuf's JSON into dataclasses."""

import dataclasses
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

from .errors import ProtocolError

T = TypeVar("T")
Object = dict[str, Any]

_fields = functools.cache(get_type_hints)


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Turns a missing key or a value of the wrong shape into a ProtocolError."""
    try:
        yield
    except (KeyError, TypeError, ValueError) as error:
        raise ProtocolError(f"{what} is malformed: {error!r}") from error


def decode(cls: type[T], value: object) -> T:
    """Ignores unknown keys. A missing one is an error, or a proxy's `{}` could pass for an empty balance."""
    return cast(T, _decode(cls, value))


def _decode(hint: Any, value: object) -> object:
    origin = get_origin(hint)
    if origin is UnionType:
        return None if value is None else _decode(get_args(hint)[0], value)
    if origin is list and isinstance(value, list):
        return [_decode(get_args(hint)[0], each) for each in value]
    if origin is dict and isinstance(value, dict):
        return {key: _decode(get_args(hint)[1], each) for key, each in value.items()}
    if type(value) is hint:
        return value
    if hint is int and isinstance(value, str):  # as 64-bit numbers are sent
        return int(value)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint) and isinstance(value, dict):
        return hint(**{name: _decode(each, value[name]) for name, each in _fields(hint).items() if name in value})
    raise TypeError(f"a {type(value).__name__} is in the place of {hint}")


def given(**keys: object) -> Object:
    """Leaves out what is None, so that the server's default holds."""
    return {name: value for name, value in keys.items() if value is not None}

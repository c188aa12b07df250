"""Turn a value into JSON and back. Unlike unpickling, the way back can only make data.

None, truth values, Python's numbers and text stand for themselves. Anything else is a list: a tag, and then its parts.
"""

import builtins
import dataclasses
from base64 import b64decode, b64encode
from collections import deque, namedtuple
from collections.abc import Callable, Iterator, Mapping, Set, ValuesView
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from types import MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

import ml_dtypes
import numpy as np
import pandas as pd
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from gpucourse.collectives import Schedule, Transfer
from gpucourse.exercises.calling import items_of
from gpucourse.exercises.checker import Note
from gpucourse.exercises.comparing import fields_of

Packed = Any


class UnknownObject(SimpleNamespace):
    """Stands for an object of a class that the judge does not have. It has the fields, and none of the methods."""


class Packer:
    def __init__(self) -> None:
        self._within: set[int] = set()  # so that an object which holds itself ends

    def pack(self, value: Any) -> Packed:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) in self._within:
            return ["record", "...", ["dict"]]
        self._within.add(id(value))
        try:
            return self._pack_number(value) or self._pack_container(value) or self.pack_other(value)
        finally:
            self._within.remove(id(value))

    def _pack_number(self, value: Any) -> Packed:
        match value:
            case np.ndarray() | np.generic() if not value.dtype.hasobject:
                data = b64encode(value.tobytes()).decode()
                return ["array", self.pack_dtype(value.dtype), value.shape, data, isinstance(value, np.generic)]
            case Enum():
                return self.pack_member(value)
            case complex():
                return ["complex", value.real, value.imag]
            case Fraction():
                return ["fraction", value.numerator, value.denominator]
            case Decimal():
                return ["decimal", str(value)]
            case int() | float():
                return ["plain", value.real]
        return None

    def _pack_container(self, value: Any) -> Packed:
        match value:
            case str():
                return ["note" if isinstance(value, Note) else "plain", str.__str__(value)]
            case bytes() | bytearray():
                return ["bytes", b64encode(value).decode()]
            case Transfer():
                return ["transfer", *map(self.pack, value)]
            case Schedule():
                return ["schedule", self.pack({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})]
            case tuple() if hasattr(value, "_fields"):
                return ["named tuple", type(value).__name__, value._fields, *map(self.pack, value)]
            case tuple():
                return ["tuple", *map(self.pack, value)]
            case range() | slice():
                return [type(value).__name__, *map(self.pack, (value.start, value.stop, value.step))]
            case list() | deque() | ValuesView():
                return ["list", *map(self.pack, value)]
            case Iterator():
                return self.pack(items_of(value))
            case np.ndarray():
                return self.pack(value.tolist())
            case Set():
                return ["frozenset" if isinstance(value, frozenset) else "set", *map(self.pack, value)]
            case Mapping():
                return ["dict", *([self.pack(key), self.pack(item)] for key, item in value.items())]
            case pd.Series():
                return ["series", self.pack(value.to_numpy()), self.pack(list(value.index))]
            case pd.DataFrame():
                return ["frame", self.pack({column: value[column] for column in value})]
        return ["ellipsis"] if value is ... else None

    def pack_dtype(self, dtype: np.dtype[Any]) -> Packed:
        return dtype.name if hasattr(ml_dtypes, dtype.name) else self.pack(dtype_to_descr(dtype))

    def pack_member(self, member: Enum) -> Packed:
        return ["member", type(member).__name__, member.name, self.pack(member.value), isinstance(member, int)]

    def pack_other(self, value: Any) -> Packed:
        if hasattr(value, "__array__") and not isinstance(value, type):
            return self.pack(np.asarray(value))
        fields = {} if isinstance(value, ModuleType) or callable(value) else fields_of(value)
        return ["record", type(value).__name__, self.pack(fields)]


class Unpacker:
    """`names` are those of the instructor's notebook. An object of a class that it defines is of that class here too."""

    def __init__(self, names: Mapping[str, object] = MappingProxyType({})) -> None:
        self._classes = {
            name: value for name, value in names.items() if isinstance(value, type) and value.__module__ == "__main__"
        }

    def unpack(self, packed: Packed) -> Any:
        if not isinstance(packed, list):
            return packed
        match packed:
            case ["plain", str() | int() | float() as value]:
                return value
            case ["array", dtype, shape, data, is_scalar]:
                array = np.frombuffer(b64decode(data), self.unpack_dtype(dtype)).reshape(shape).copy()
                return array[()] if is_scalar else array
            case ["list" | "tuple" | "set" | "frozenset" as kind, *items]:
                return getattr(builtins, kind)(map(self.unpack, items))
            case ["dict", *pairs]:
                return {self.unpack(key): self.unpack(item) for key, item in pairs}
            case ["named tuple", name, fields, *items]:
                return self._named_tuple(name, fields, list(map(self.unpack, items)))
            case ["member", kind, name, value, is_int]:
                return self._member(kind, name, self.unpack(value), is_int)
            case ["record", name, fields]:
                return self._record(name, self.unpack(fields))
            case [str(tag), *parts] if tag in MAKERS:
                return MAKERS[tag](*map(self.unpack, parts))
        return self.unpack_other(packed)

    def _named_tuple(self, name: str, fields: list[str], items: list[object]) -> object:
        own: Any = self._classes.get(name)
        if getattr(own, "_fields", None) == tuple(fields):
            return own._make(items)
        made: Any = namedtuple(name, fields, rename=True)  # type: ignore[misc]  # it takes only identifiers
        return made(*items)

    def _member(self, kind: str, name: str, value: object, is_int: bool) -> object:
        own: Any = self._classes.get(kind)
        if name in getattr(own, "__members__", ()):
            return own[name]
        return Enum(kind, {name: value}, type=int if is_int else None)[name]  # type: ignore[index]

    def _record(self, name: str, fields: Mapping[str, object]) -> object:
        if name not in self._classes:
            return type(name, (UnknownObject,), {})(**fields)
        record: object = object.__new__(self._classes[name])
        for field, value in fields.items():
            if not callable(getattr(type(record), field, None)):  # or a field could stand in for a method
                object.__setattr__(record, field, value)
        return record

    def unpack_dtype(self, packed: Packed) -> np.dtype[Any]:
        dtype: np.dtype[Any] = descr_to_dtype(self.unpack(packed))
        return dtype

    def unpack_other(self, packed: Packed) -> Any:
        raise ValueError(f"not a packed value: {packed!r:.40}")


MAKERS: dict[str, Callable[..., object]] = {
    "bytes": b64decode,
    "complex": complex,
    "decimal": Decimal,
    "ellipsis": lambda: ...,
    "fraction": Fraction,
    "frame": pd.DataFrame,
    "note": Note,
    "range": range,
    "schedule": lambda fields: Schedule(**fields),
    "series": pd.Series,
    "slice": slice,
    "transfer": Transfer,
}

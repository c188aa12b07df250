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
from types import ModuleType, SimpleNamespace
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
MAX_DESCRIPTION = 200


class Record(SimpleNamespace):
    """Stands for an object of any other class. It has the fields, and none of the methods."""

    __slots__ = ("__description",)

    def __init__(self, description: str, fields: Mapping[str, object]) -> None:
        super().__init__(**fields)
        self.__description = description

    def __repr__(self) -> str:
        return self.__description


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
        return ["record", repr(value)[:MAX_DESCRIPTION], self.pack(fields)]


class Unpacker:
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
                return namedtuple(name, fields, rename=True)(*map(self.unpack, items))  # it takes only identifiers
            case ["member", kind, name, value, is_int]:
                return Enum(kind, {name: self.unpack(value)}, type=int if is_int else None)[name]  # type: ignore[index]
            case [str(tag), *parts] if tag in MAKERS:
                return MAKERS[tag](*map(self.unpack, parts))
        return self.unpack_other(packed)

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
    "record": Record,
    "schedule": lambda fields: Schedule(**fields),
    "series": pd.Series,
    "slice": slice,
    "transfer": Transfer,
}

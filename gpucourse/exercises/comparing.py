"""Compare what a function returns with the right result by meaning, whatever types hold it."""

import cmath
from collections import deque
from collections.abc import Iterator, Mapping, Set, ValuesView
from dataclasses import dataclass, is_dataclass
from decimal import Decimal
from enum import Enum
from numbers import Complex, Integral
from types import SimpleNamespace
from typing import Any

import numpy as np

from gpucourse.exercises.verdict_texts import Said
from gpucourse.text.language import tr

TOLERANCE = 1e-9  # relative
FLOAT32_TOLERANCE = 1e-6
ZERO_TOLERANCE = 1e-12  # absolute, since nothing but 0 is relatively close to 0
SHORT = 40  # characters, up to which a sequence is quoted whole
SEQUENCES = (list, tuple, range, deque, ValuesView, np.ndarray)


@dataclass(frozen=True)
class Mismatch:
    """The first part that differs. `path` leads to it, as in `[2]['a']`."""

    path: str
    found: object
    expected: object


def brief(value: object) -> str:
    """A value as a message can quote it: never a whole raw array."""
    if isinstance(value, np.ndarray) and value.size > (32 if value.dtype.kind == "i" else 4):
        return tr("an array of {size:,} values", size=value.size)
    if isinstance(value, float):
        return repr(float(f"{value:.12g}"))
    text = repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)
    return text if len(text) <= 200 else text[:199] + "…"


def difference(found: Any, expected: Any, arguments: tuple[Any, ...] = ()) -> str | None:
    """How a result differs from the right one, or None if it does not.

    >>> difference(np.array([0.1 + 0.2, 1]), [0.3, True])
    >>> difference({"a": (1, 2)}, {"a": [1, 3]})
    "It gives 2 at `['a'][1]`, and should give 3."
    """
    mismatch = _mismatch(found, expected, "")
    if mismatch is None:
        return None
    if mismatch.path and _is_short(found) and _is_short(expected):
        return Said.RETURNS_OTHER(found=brief(found), expected=brief(expected))
    if mismatch.path:
        return Said.ELEMENT_DIFFERS(
            found=brief(mismatch.found), position=mismatch.path, expected=brief(mismatch.expected)
        )
    if isinstance(expected, np.ndarray) and expected.ndim:
        return Said.NEEDS_AN_ARRAY(found=brief(mismatch.found), shape=expected.shape)
    return Said.RETURNS_OTHER(found=brief(mismatch.found), expected=brief(expected))


def _is_short(value: object) -> bool:
    return isinstance(value, list | tuple) and len(repr(value)) <= SHORT


def as_an_int(found: Any, expected: int, arguments: tuple[Any, ...] = ()) -> str | None:
    """Like `difference`, for an exercise that asks for an `int`."""
    if isinstance(found, float) and found == expected:
        return Said.NEEDS_AN_INT(found=found, expected=expected)
    return difference(found, expected)


def _mismatch(found: Any, expected: Any, path: str) -> Mismatch | None:
    if _is_a_record(found) and _is_a_record(expected) and type(found).__name__ != type(expected).__name__:
        return Mismatch(path, found, expected)
    found, expected = _plain(found), _plain(expected)
    if _is_number(expected):
        is_same = _is_number(found) and same_number(found, expected)
    elif isinstance(expected, Set):
        is_same = isinstance(found, (Set, *SEQUENCES)) and _same_members(list(found), list(expected))
    elif isinstance(expected, SEQUENCES):
        if isinstance(found, SEQUENCES) and len(found) == len(expected):
            parts = zip(found, expected, strict=True)
            return _first(_mismatch(one, other, f"{path}[{index}]") for index, (one, other) in enumerate(parts))
        is_same = False
    elif isinstance(expected, Mapping):
        if isinstance(found, Mapping) and found.keys() == expected.keys():
            return _first(_mismatch(found[key], expected[key], f"{path}[{key!r}]") for key in expected)
        is_same = False
    else:
        is_same = not isinstance(found, SEQUENCES) and bool(found == expected)
    return None if is_same else Mismatch(path, found, expected)


def _first(mismatches: Iterator[Mismatch | None]) -> Mismatch | None:
    return next(filter(None, mismatches), None)


def _plain(value: Any) -> Any:
    if hasattr(value, "columns") and hasattr(value, "__array__"):  # a DataFrame
        return {column: value[column] for column in value.columns}
    if hasattr(value, "__array__"):
        return np.asarray(value)[()]  # with no dimensions, that is its one number
    if isinstance(value, Iterator):
        return list(value)
    if isinstance(value, Enum):
        return value.value
    return fields_of(value) if _is_a_record(value) else value


def _is_a_record(value: object) -> bool:
    """Such an object is compared by its class's name and its fields. Its own `==` may be the student's."""
    if isinstance(value, (Mapping, Set, str, Complex, Enum, *SEQUENCES)):
        return False
    return is_dataclass(value) or isinstance(value, SimpleNamespace) or type(value).__module__ == "__main__"


def fields_of(value: object) -> dict[str, Any]:
    names = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
    return {name: getattr(value, name) for name in names if not name.startswith("__") and hasattr(value, name)}


def _is_number(value: object) -> bool:
    return isinstance(value, Complex | Decimal | np.bool_)


def same_number(found: Any, expected: Any, tolerance: float = TOLERANCE) -> bool:
    if isinstance(expected, Integral | np.bool_):
        if isinstance(found, Integral | np.bool_):
            return int(found) == int(expected)
    elif any(isinstance(number, np.float32 | np.complex64 | np.float16) for number in (found, expected)):
        tolerance = max(tolerance, FLOAT32_TOLERANCE)
    if cmath.isnan(expected):
        return cmath.isnan(found)
    return cmath.isclose(found, expected, rel_tol=tolerance, abs_tol=ZERO_TOLERANCE if expected == 0 else 0)


def _same_members(found: list[Any], expected: list[Any]) -> bool:
    """In any order, each once."""
    if len(found) != len(expected):
        return False
    for member in expected:
        twin = next((index for index, own in enumerate(found) if not _mismatch(own, member, "")), None)
        if twin is None:
            return False
        del found[twin]
    return True

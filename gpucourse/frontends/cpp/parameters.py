"""Match a launch's Python arguments to a kernel's C++ parameters."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from gpucourse.frontends.cpp.c_types import VOID, CType
from gpucourse.frontends.cpp.refusals import CppRefusal
from gpucourse.simt.device_arrays import without_hint
from gpucourse.simt.errors import KernelError
from gpucourse.text.language import tr, tr_as
from gpucourse.text.spelling import commas


def matched(name: str, kind: CType, value: Any, is_parameter: bool = True) -> dict[str, Any]:
    """A struct that is passed by value is one argument for each number and pointer in it."""
    if kind.is_struct:
        names = [field.name for field in kind.fields]
        if isinstance(value, np.void) and value.dtype.names:
            value = dict(zip(value.dtype.names, value.item(), strict=True))
        if isinstance(value, tuple | list) and len(value) == len(names):
            value = dict(zip(names, value, strict=True))
        if not isinstance(value, Mapping) or set(value) != set(names):
            raise _wrong(name, kind, value, tr("a tuple or a dict of {names}", names=commas(names)))
        parts = [matched(f"{name}.{field.name}", field.type, value[field.name], False) for field in kind.fields]
        return {key: own for part in parts for key, own in part.items()}
    if kind.is_array and not is_parameter:
        if np.shape(value)[:1] != (kind.length,):
            raise _wrong(name, kind, value, tr("{length} values", length=kind.length))
        return {
            key: own
            for at, item in enumerate(value)
            for key, own in matched(f"{name}[{at}]", kind.element, item, False).items()
        }
    return {name: _number(name, kind, value) if kind.scalar else array_for(name, kind, value)}


def _number(name: str, kind: CType, value: Any) -> np.generic:
    assert kind.scalar is not None
    dtype = kind.scalar.dtype
    if not isinstance(value, Real | np.bool_) and not (isinstance(value, np.generic) and value.dtype == dtype):
        raise _wrong(name, kind, value, tr_as("what to pass", "a number"))
    plain: Any = value.item() if isinstance(value, np.generic) else value
    if kind.scalar.is_integer and (plain % 1 != 0 or not np.iinfo(dtype).min <= plain <= np.iinfo(dtype).max):
        raise CppRefusal.DOES_NOT_FIT(name=name, expected=str(kind), value=repr(value))
    with np.errstate(over="ignore"):
        number: np.generic = dtype.type(value)
    return np.float32(number) if dtype.name == "bfloat16" else number  # which the engine's arguments lack


def array_for(name: str, kind: CType, value: Any) -> Any:
    """None is the null pointer. `void*` and pointers to bytes take any array."""
    if value is None:
        return None
    array, element = without_hint(value), kind.element if kind.is_pointer or kind.is_array else kind
    component = element.component
    if isinstance(array, np.generic) or not hasattr(array, "dtype") or not hasattr(array, "strides"):
        raise _wrong(
            name,
            kind,
            value,
            tr("an array of {dtype}", dtype=component) if component else tr_as("what to pass", "an array"),
        )
    is_record = (
        array.dtype.names is not None and array.dtype.itemsize == element.innermost.size and element.innermost.is_struct
    )
    is_bytes = element.kind == VOID or (
        element.scalar and element.scalar.is_integer and element.size == 1 == array.dtype.itemsize
    )
    if not (
        is_bytes
        or (is_record and _same_fields(array.dtype, element.innermost))
        or (component and array.dtype == component.dtype)
    ):
        if not component:
            raise _wrong(name, kind, value, tr("an array of records with the same fields, made with align=True"))
        code = f"{name}.astype(np.{component})".replace("np.bfloat16", "ml_dtypes.bfloat16")
        raise _wrong(name, kind, value, tr("an array of {dtype}, such as `{code}`", dtype=component, code=code))
    strides = [array.dtype.itemsize * int(np.prod(array.shape[axis + 1 :])) for axis in range(len(array.shape))]
    is_flat = all(
        size == 1 or found == wanted for size, found, wanted in zip(array.shape, array.strides, strides, strict=True)
    )
    if not is_flat and array.size:
        raise CppRefusal.NOT_CONTIGUOUS(name=name)
    return array.view(np.uint16) if array.dtype.name == "bfloat16" else value


def _same_fields(dtype: np.dtype[Any], kind: CType) -> bool:
    theirs = [(offset, own.base) for own, offset, *_ in (dtype.fields or {}).values()]
    ours = [(field.offset, field.type.component) for field in kind.fields]
    return len(ours) == len(theirs) and all(
        at == offset and (own is None or other.names or own.dtype == other)
        for (at, own), (offset, other) in zip(ours, theirs, strict=True)
    )


def _wrong(name: str, kind: CType, value: Any, cure: str) -> KernelError:
    is_array = hasattr(value, "dtype") and not isinstance(value, np.generic)
    given = (
        tr("an array of {dtype}", dtype=value.dtype)
        if is_array
        else tr("a value of type {type}", type=type(value).__name__)
    )
    return CppRefusal.WRONG_ARGUMENT(name=name, expected=str(kind).strip(), given=given, cure=cure)

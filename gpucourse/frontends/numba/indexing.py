"""Subscripts and attributes of arrays, records and tuples."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpucourse.frontends.numba.arithmetic import integer
from gpucourse.frontends.numba.builder import Site
from gpucourse.frontends.numba.conversions import cast, to_common_type
from gpucourse.frontends.numba.implicit_code import hold
from gpucourse.frontends.numba.outer_values import static
from gpucourse.simt.ir.accesses import Access, Locate, PickItem, Slice
from gpucourse.simt.ir.expressions import UNKNOWN, Compute, Expression, Pack, Part, Then
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.types import ADDRESS, INT64, NONE, Array, Record, Region, Scalar, Tuple
from gpucourse.simt.refusals import Refusal
from gpucourse.text.spelling import commas

Index = Expression | Slice


@dataclass(frozen=True)
class Element:
    """A number in memory, which can be loaded or stored."""

    address: Expression
    dtype: np.dtype[Any]
    region: Region
    name: str


def load(site: Site, lvalue: Element | Expression) -> Expression:
    """Views and records are values already; only a number has to be fetched."""
    if isinstance(lvalue, Expression):
        return lvalue
    declare_access(site, lvalue, writes=False)
    return Access(
        Opcode.LOAD, lvalue.address, [], lvalue.dtype, lvalue.region, lvalue.name, site.line, _element_text(site)
    )


def _element_text(site: Site) -> str:
    return ast.unparse(site.node.target) if isinstance(site.node, ast.AugAssign) else site.text


def declare_access(site: Site, lvalue: Element, writes: bool) -> None:
    region, accessed = lvalue.region, site.builder.accessed
    if writes and region.space == "constant":
        raise site.refuse(Refusal.WRITES_A_CONSTANT)
    accessed.setdefault(region, set()).add(lvalue.dtype.itemsize)
    if writes:
        site.builder.written |= region.roots


def store(site: Site, lvalue: Element, value: Expression) -> Expression:
    declare_access(site, lvalue, writes=True)
    converted = cast(site, value, Scalar(lvalue.dtype))
    return Access(
        Opcode.STORE,
        lvalue.address,
        [converted],
        lvalue.dtype,
        lvalue.region,
        lvalue.name,
        site.line,
        _element_text(site),
    )


def subscript(site: Site, base: Expression, indices: Sequence[Index], name: str) -> Element | Expression:
    only = indices[0] if len(indices) == 1 else None
    if label_of(base) == "flat" and isinstance(only, Expression):
        return flat_element(site, items(base)[0], as_index(site, only), name)
    if isinstance(base.type, Array | Record) and isinstance(only, Expression) and not label_of(only):
        if isinstance(only.constant, str):
            return field(site, base, only.constant, name)
        if isinstance(base.type, Record) and isinstance(only.constant, int):
            return field(site, base, dict(enumerate(base.type.dtype.names or ())).get(only.constant, ""), name)
        if isinstance(only.type, Tuple):  # `a[position]`, where position is (row, column)
            save, held = hold(site, only)
            return subscript(site, Then(save, base), items(held), name)
    if isinstance(base.type, Array):
        return _index_array(site, base, base.type, indices, name)
    if isinstance(base.type, Tuple) and not base.type.label and only is not None:
        return _index_tuple(site, base, base.type, only, name)
    raise site.refuse(Refusal.NOT_INDEXABLE, name=name, type=base.type)


def as_index(site: Site, value: Expression) -> Expression:
    return cast(site, require_integer(site, value), INT64)


def require_integer(site: Site, value: Expression) -> Expression:
    if isinstance(value.type, Scalar) and value.type.is_integer:
        return value
    is_float = isinstance(value.type, Scalar) and value.type.dtype.kind == "f"
    raise site.refuse(Refusal.FLOAT_INDEX if is_float else Refusal.BAD_INDEX, type=value.type)


def _index_array(
    site: Site, base: Expression, kind: Array, indices: Sequence[Index], name: str
) -> Element | Expression:
    given = [index for index in indices if isinstance(index, Slice) or index.constant not in (..., None)]
    if len(given) > kind.ndim:
        raise site.refuse(Refusal.TOO_MANY_INDICES, name=name, ndim=kind.ndim, given=len(given))
    full: list[Index] = []  # one for each axis of the array
    is_new: list[bool] = []  # for each axis of the result
    for index in _without_ellipsis(indices, kind.ndim - len(given)):
        if isinstance(index, Expression) and index.type == NONE:
            is_new.append(True)
            continue
        full.append(_as_axis(site, index))
        if isinstance(full[-1], Slice):
            is_new.append(False)
    if is_new:
        view = Locate(base, full, replace(kind, ndim=is_new.count(False)), name, site.line)
        if not any(is_new):
            return view
        return Part(view, "new axes", Opcode.INSERT_AXES, replace(kind, ndim=len(is_new)), tuple(is_new))
    if kind.dtype.names:
        return Locate(base, full, Record(kind.dtype, kind.region), name, site.line)
    return Element(Locate(base, full, ADDRESS, name, site.line), kind.dtype, kind.region, name)


def _without_ellipsis(indices: Sequence[Index], missing: int) -> list[Index]:
    """Put a whole slice for each missing axis where the `...` is, or else at the end."""
    whole_axes = [Slice() for _ in range(missing)]
    for position, index in enumerate(indices):
        if isinstance(index, Expression) and index.constant is ...:
            return [*indices[:position], *whole_axes, *indices[position + 1 :]]
    return [*indices, *whole_axes]


def _as_axis(site: Site, index: Index) -> Index:
    if isinstance(index, Slice):
        return index
    if label_of(index) == "slice":
        return Slice(*(None if part.type == NONE else as_index(site, part) for part in items(index)))
    return require_integer(site, index)


def flat_element(site: Site, array: Expression, k: Expression, name: str) -> Element | Expression:
    """`array.flat[k]`."""
    (save_array, array), (save_k, k) = hold(site, array), hold(site, k)
    indices = unravel(site, k, load(site, attribute(site, array, "shape", name)))
    return subscript(site, Then(save_array, save_k, array), indices, name)


def unravel(site: Site, k: Expression, shape: Expression) -> list[Expression]:
    """The indices of element number `k`, with the last changing fastest. Both are evaluated more than once."""
    indices = []
    for size in reversed(items(shape)[1:]):
        indices.append(Compute(Opcode.FLOORED_REMAINDER, [k, size], INT64, site.line))
        k = Compute(Opcode.FLOORED_QUOTIENT, [k, size], INT64, site.line)
    return [k, *reversed(indices)] if items(shape) else []


def shape_type(ndim: int) -> Tuple:
    return Tuple((INT64,) * ndim)


def label_of(value: Expression) -> str:
    return value.type.label if isinstance(value.type, Tuple) else ""


def items(whole: Expression) -> list[Expression]:
    """The items of a tuple. Each evaluates `whole` again, so hold it first if it does any work."""
    assert isinstance(whole.type, Tuple)
    parts: list[Expression] = []
    for position, kind in enumerate(whole.type.items):
        parts.append(Part(whole, f"[{position}]", Opcode.TUPLE_ITEM, kind, position))
        if whole.constant is not UNKNOWN:
            parts[-1].constant = whole.constant[position]
    return parts


def _index_tuple(site: Site, base: Expression, kind: Tuple, index: Index, name: str) -> Expression:
    length = len(kind.items)
    if isinstance(index, Expression) and isinstance(index.constant, int | np.integer):
        if not -length <= index.constant < length:
            raise site.refuse(Refusal.NO_SUCH_ITEM, name=name, index=int(index.constant), length=length)
        return items(base)[index.constant]
    save, held = hold(site, base)
    if isinstance(index, Slice):
        bounds = [None if part is None else part.constant for part in (index.start, index.stop, index.step)]
        if any(bound is UNKNOWN for bound in bounds):
            raise site.refuse(Refusal.TUPLE_SLICE)
        return Then(save, Pack(items(held)[slice(*bounds)]))
    if len(set(map(str, kind.items))) != 1:
        raise site.refuse(Refusal.MIXED_TUPLE, name=name, type=kind)
    return Then(save, PickItem(to_common_type(site, items(held)), as_index(site, index), name, site.line))


def field(site: Site, base: Expression, member: str, name: str) -> Element | Expression:
    """One field of a record, or of every record in an array."""
    assert isinstance(base.type, Array | Record)
    fields: dict[str, Any] = dict(base.type.dtype.fields or {})
    if member not in fields:
        refusal = Refusal.NO_SUCH_FIELD if fields else Refusal.NO_FIELDS
        raise site.refuse(refusal, name=name, member=member, fields=commas(fields))
    whole, offset = fields[member][:2]
    dtype, inner = whole.base, np.empty(whole.shape, whole.base)
    shape, strides = tuple(map(np.int64, inner.shape)), tuple(map(np.int64, inner.strides))
    is_packed = offset % dtype.itemsize != 0 or base.type.dtype.itemsize % dtype.itemsize != 0
    region = replace(base.type.region, aligned=base.type.region.aligned and not is_packed)
    if isinstance(base.type, Array):
        kind = Array(dtype, base.type.ndim + inner.ndim, region)
        return Part(base, member, Opcode.FIELD_OF_ARRAY, kind, offset, shape, strides)
    if shape:
        return Part(base, member, Opcode.ARRAY_IN_RECORD, Array(dtype, len(shape), region), offset, shape, strides)
    if dtype.names:
        return Part(base, member, Opcode.RECORD_IN_RECORD, Record(dtype, region), offset)
    return Element(Part(base, member, Opcode.ADDRESS_IN_RECORD, ADDRESS, offset), dtype, region, name)


def length(site: Site, value: Expression) -> Expression:
    if isinstance(value.constant, str):
        return integer(len(value.constant))
    if label_of(value) == "range":
        return Part(value, "len", Opcode.BOUNDS_LENGTH, INT64)
    if label_of(value) == "flat":
        return load(site, attribute(site, items(value)[0], "size", site.text))
    if isinstance(value.type, Tuple):
        return Then(value, integer(len(value.type.items)))
    if isinstance(value.type, Array) and value.type.ndim:
        return Part(value, "len", Opcode.ARRAY_LENGTH, INT64)
    raise site.refuse(Refusal.NO_LENGTH, type=value.type)


def attribute(site: Site, base: Expression, member: str, name: str) -> Element | Expression:
    kind = base.type
    if isinstance(kind, Tuple) and member in kind.fields:
        return items(base)[kind.fields.index(member)]
    if isinstance(kind, Scalar) and member in ("real", "imag"):
        part = Scalar(kind.dtype.type(0).real.dtype)
        opcode = Opcode.REAL_PART if member == "real" else Opcode.IMAGINARY_PART
        return Compute(opcode, [base], part, site.line)
    if kind == INT64 and member == "value":  # of an enum
        return base
    if isinstance(kind, Array) and (found := _array_attribute(base, kind, member)):
        return found
    if isinstance(kind, Record) or (isinstance(kind, Array) and kind.dtype.names):
        return field(site, base, member, name)
    raise site.refuse(Refusal.NO_ATTRIBUTE, type=kind, member=member)


def _array_attribute(base: Expression, kind: Array, member: str) -> Expression | None:
    match member:
        case "shape":
            return Part(base, member, Opcode.ARRAY_SHAPE, shape_type(kind.ndim))
        case "strides":
            return Part(base, member, Opcode.ARRAY_STRIDES, shape_type(kind.ndim))
        case "size":
            return Part(base, member, Opcode.ARRAY_SIZE, INT64)
        case "nbytes":
            return Part(base, member, Opcode.ARRAY_BYTES, INT64, kind.dtype.itemsize)
        case "ndim":
            return integer(kind.ndim)
        case "itemsize":
            return integer(kind.dtype.itemsize)
        case "dtype":
            return static(Scalar(kind.dtype))
        case "real" | "imag" if kind.dtype.kind == "c":
            part = kind.dtype.type(0).real.dtype
            offset = part.itemsize if member == "imag" else 0
            return Part(base, member, Opcode.FIELD_OF_ARRAY, replace(kind, dtype=part), offset, (), ())
        case "flat":
            return Pack([base], label="flat")
        case "T":
            return Part(base, member, Opcode.TRANSPOSE, kind)
    return None

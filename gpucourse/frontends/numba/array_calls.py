"""The methods of arrays and numbers, and the NumPy functions that need no memory of their own."""

import ast
import cmath
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpucourse.frontends.numba import indexing, prelude
from gpucourse.frontends.numba.arithmetic import boolean, integer, operate
from gpucourse.frontends.numba.builder import Handler, Site
from gpucourse.frontends.numba.conversions import cast, scalar_types
from gpucourse.frontends.numba.functions import call_prelude
from gpucourse.frontends.numba.implicit_code import hold, require
from gpucourse.frontends.numba.math_calls import cmath_call
from gpucourse.frontends.numba.outer_values import element_type, lift, static
from gpucourse.simt.ir.expressions import Compute, Expression, Pack, Part, Then
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.types import BOOL, FLOAT64, Array, Region, Scalar, Tuple
from gpucourse.simt.refusals import Caution, Refusal


def _array(site: Site, value: Expression) -> Array:
    if not isinstance(value.type, Array) or value.type.dtype.names:
        raise site.refuse(Refusal.WRONG_TYPES, types=value.type)
    return value.type


def _reduction(function: Callable[..., Any], site: Site, a: Expression) -> Expression:
    _array(site, a)
    return call_prelude(function, site, a)


def _accumulation(function: Callable[..., Any], start: int, site: Site, a: Expression) -> Expression:
    """Floats are added up in their own type, and integers in 64 bits."""
    dtype = _array(site, a).dtype
    if dtype.kind in "fc":
        total = dtype.type(start)
    elif function is prelude.mean:
        total = np.float64(start)
    else:
        total = np.uint64(start) if dtype.kind == "u" else np.int64(start)
    return call_prelude(function, site, a, lift(site, total))


def _off_target(name: str, function: Callable[..., Any], site: Site, a: Expression) -> Expression:
    site.caution(Caution.USE_A_LOOP, name=name)
    return _reduction(function, site, a)


def _variance_of_numbers(site: Site, a: Expression) -> Expression:
    save, held = hold(site, a)
    middle = _reduction(prelude.mean_of_numbers, site, held)
    return Then(save, call_prelude(prelude.variance_of_numbers, site, held, middle))


def _root_of(variance: Handler, site: Site, a: Expression) -> Expression:
    return call_prelude(prelude.root, site, variance(site, a))


def _searchsorted(site: Site, a: Expression, v: Expression, side: Expression | None = None) -> Expression:
    if _array(site, a).ndim != 1 or not isinstance(v.type, Scalar) or (side and side.constant not in ("left", "right")):
        raise site.refuse(Refusal.NUMPY_FUNCTION, name="searchsorted")
    return call_prelude(prelude.insertion_point, site, a, v, boolean(side is not None and side.constant == "right"))


def _reshape(site: Site, a: Expression, *sizes: Expression) -> Expression:
    kind = _array(site, a)
    is_one_tuple = len(sizes) == 1 and isinstance(sizes[0].type, Tuple)
    save, given = hold(site, sizes[0] if is_one_tuple else Pack(sizes))
    shape = Pack([indexing.as_index(site, size) for size in indexing.items(given)])
    save_both, both = hold(site, Pack([a, shape]))
    result = Array(kind.dtype, len(indexing.items(given)), kind.region)
    check = require(site, Part(both, "fits", Opcode.CAN_RESHAPE, BOOL, kind.dtype.itemsize), Refusal.BAD_RESHAPE)
    return Then(save, save_both, check, Part(both, "reshape", Opcode.RESHAPE, result, kind.dtype.itemsize))


def _view(site: Site, a: Expression, dtype: Expression) -> Expression:
    """The same bits as another type."""
    new = element_type(site, dtype)
    if isinstance(a.type, Scalar) and a.type.dtype.itemsize == new.itemsize:
        return Compute(Opcode.REINTERPRET, [a], Scalar(new), site.line, new)
    kind = _array(site, a)
    old, ndim, region = kind.dtype.itemsize, kind.ndim, kind.region
    # A view of wider elements may start between two of them.
    result = Array(new, ndim, Region(region.space, region.roots, region.aligned and new.itemsize <= old))
    if old == new.itemsize:
        return Part(a, "view", Opcode.SAME_ARRAY, result)
    save, held = hold(site, a)
    check = require(site, Part(held, "fits", Opcode.CAN_RESIZE_ELEMENTS, BOOL, old, new.itemsize), Refusal.BAD_RESHAPE)
    return Then(save, check, Part(held, "view", Opcode.RESIZE_ELEMENTS, result, old, new.itemsize))


def _item(site: Site, a: Expression) -> Expression:
    if isinstance(a.type, Scalar):
        return a
    return indexing.load(site, indexing.flat_element(site, a, integer(0), "the array"))


def _fill(site: Site, a: Expression, value: Expression) -> Expression:
    return call_prelude(prelude.fill, site, a, cast(site, value, Scalar(_array(site, a).dtype)))


def _attribute(member: str, site: Site, a: Expression) -> Expression:
    return indexing.load(site, indexing.attribute(site, a, member, site.text))


def _conjugate(site: Site, z: Expression) -> Expression:
    return Compute(Opcode.CONJUGATE, [z], scalar_types(site, [z])[0], site.line)


def _complex_log(site: Site, z: Expression, base: Expression | None = None) -> Expression:
    natural = cmath_call("log", site, z)
    return operate(site, ast.Div(), natural, cmath_call("log", site, base)) if base else natural


def _index(site: Site, items: Expression, value: Expression) -> Expression:
    return call_prelude(prelude.index_of_item, site, items, value)


_variance = partial(_reduction, prelude.variance)
_OF_ARRAYS: dict[str, Handler] = {
    "sum": partial(_accumulation, prelude.total, 0),
    "prod": partial(_accumulation, prelude.product, 1),
    "mean": partial(_accumulation, prelude.mean, 0),
    "var": _variance,
    "std": partial(_root_of, _variance),
    "all": partial(_reduction, prelude.has_no_false),
    "any": partial(_reduction, prelude.has_true),
    "argmin": partial(_reduction, prelude.index_of_smallest),
    "argmax": partial(_reduction, prelude.index_of_largest),
    "min": partial(_off_target, "min", prelude.smallest),
    "max": partial(_off_target, "max", prelude.largest),
}
METHODS: dict[str, Handler] = {
    **_OF_ARRAYS,
    "conjugate": _conjugate,
    "fill": _fill,
    "index": _index,
    "item": _item,
    "reshape": _reshape,
    "transpose": partial(_attribute, "T"),
    "view": _view,
}
ARRAY_CALLS: dict[object, Handler] = {
    **{getattr(np, name): handler for name, handler in _OF_ARRAYS.items()},
    **{getattr(np, name): partial(_attribute, name) for name in ("real", "imag", "shape", "size")},
    np.angle: lambda site, z: cmath_call("phase", site, z),
    np.asarray: lambda site, a: Part(a, "asarray", Opcode.SAME_ARRAY, _array(site, a)),
    np.average: _OF_ARRAYS["mean"],
    np.count_nonzero: partial(_reduction, prelude.count_true),
    np.dtype: lambda site, dtype: static(Scalar(element_type(site, dtype))),
    np.isscalar: lambda site, value: Then(value, boolean(isinstance(value.type, Scalar))),
    np.nanmean: partial(_reduction, prelude.mean_of_numbers),
    np.nanprod: partial(_accumulation, prelude.product_of_numbers, 1),
    np.nanstd: partial(_root_of, _variance_of_numbers),
    np.nansum: partial(_accumulation, prelude.total_of_numbers, 0),
    np.nanvar: _variance_of_numbers,
    np.searchsorted: _searchsorted,
    np.sinc: lambda site, x: call_prelude(prelude.sinc, site, cast(site, x, FLOAT64)),
    np.trace: partial(_reduction, prelude.diagonal_total),
    cmath.log: _complex_log,
    cmath.rect: lambda site, r, phi: call_prelude(prelude.from_polar, site, r, phi),
}

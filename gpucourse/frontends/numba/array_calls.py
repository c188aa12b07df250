"""The methods of arrays and numbers, and the NumPy functions that need no memory of their own."""

import ast
import cmath
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpucourse.frontends.numba import indexing, prelude
from gpucourse.frontends.numba.arithmetic import boolean, cast, integer, operate, scalar_types
from gpucourse.frontends.numba.builder import Site
from gpucourse.frontends.numba.functions import call_prelude
from gpucourse.frontends.numba.math_calls import Handler, cmath_call
from gpucourse.frontends.numba.outer_values import element_type, lift, static
from gpucourse.frontends.numba.scope import hold, require
from gpucourse.simt.ir.expressions import Compute, Expression, Pack, Part, Then
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.ir.types import BOOL, FLOAT64, Array, Region, Scalar, Tuple, Value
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
    whole = np.float64 if function is prelude.mean else np.uint64 if dtype.kind == "u" else np.int64
    return call_prelude(function, site, a, lift(site, dtype.type(start) if dtype.kind in "fc" else whole(start)))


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


def _strides_for(shape: tuple[Value, ...], itemsize: int) -> tuple[Value, ...]:
    return tuple(math.prod(shape[axis + 1 :], start=np.int64(itemsize)) for axis in range(len(shape)))


def _has_no_gaps(itemsize: int, array: Value, first_axis: int = 0) -> Value:
    _, shape, strides = array
    steps = zip(shape, strides, _strides_for(shape, itemsize), strict=True)
    return math.prod([(size <= 1) | (own == dense) for size, own, dense in steps][first_axis:], start=np.True_)


def _reshape(site: Site, a: Expression, *sizes: Expression) -> Expression:
    kind = _array(site, a)
    save, given = hold(site, sizes[0] if len(sizes) == 1 and isinstance(sizes[0].type, Tuple) else Pack(sizes))
    save_both, both = hold(site, Pack([a, Pack([indexing.as_index(site, size) for size in indexing.items(given)])]))

    def reshaped(pair: Value) -> Value:
        (address, old, _), wanted = pair
        rest = math.prod(old, start=np.int64(1)) // abs(math.prod(wanted, start=np.int64(1)))
        shape = tuple(np.where(size < 0, rest, size)[()] for size in wanted)
        return address, shape, _strides_for(shape, kind.dtype.itemsize)

    def fits(pair: Value) -> Value:
        same_size = math.prod(pair[0][1], start=np.int64(1)) == math.prod(reshaped(pair)[1])
        return _has_no_gaps(kind.dtype.itemsize, pair[0]) & same_size

    result = Array(kind.dtype, len(indexing.items(given)), kind.region)
    check = require(site, Part(both, "fits", fits, BOOL), Refusal.BAD_RESHAPE)
    return Then(save, save_both, check, Part(both, "reshape", reshaped, result))


def _view(site: Site, a: Expression, dtype: Expression) -> Expression:
    """The same bits as another type."""
    new = element_type(site, dtype)
    if isinstance(a.type, Scalar) and a.type.dtype.itemsize == new.itemsize:
        return Compute(Op.RENAME, "view", lambda number: number.view(new), [a], Scalar(new), site.line)
    kind = _array(site, a)
    old, ndim, region = kind.dtype.itemsize, kind.ndim, kind.region
    # A view of wider elements may start between two of them.
    result = Array(new, ndim, Region(region.space, region.roots, region.aligned and new.itemsize <= old))
    if old == new.itemsize:
        return Part(a, "view", lambda array: array, result)
    save, held = hold(site, a)

    def fits(array: Value) -> Value:
        return _has_no_gaps(old, array, ndim - 1) & (array[1][-1] * old % new.itemsize == 0)

    def viewed(array: Value) -> Value:
        address, shape, strides = array
        return address, (*shape[:-1], shape[-1] * old // new.itemsize), (*strides[:-1], np.int64(new.itemsize))

    check = require(site, Part(held, "fits", fits, BOOL), Refusal.BAD_RESHAPE)
    return Then(save, check, Part(held, "view", viewed, result))


def _item(site: Site, a: Expression) -> Expression:
    return (
        a
        if isinstance(a.type, Scalar)
        else indexing.load(site, indexing.flat_element(site, a, integer(0), "the array"))
    )


def _attribute(member: str, site: Site, a: Expression) -> Expression:
    return indexing.load(site, indexing.attribute(site, a, member, site.text))


def _conjugate(site: Site, z: Expression) -> Expression:
    return Compute(Op.BITWISE, "conjugate", np.conjugate, [z], scalar_types(site, [z])[0], site.line)


def _complex_log(site: Site, z: Expression, base: Expression | None = None) -> Expression:
    natural = cmath_call("log", np.log, site, z)
    return operate(site, ast.Div(), natural, cmath_call("log", np.log, site, base)) if base else natural


def _index(site: Site, items: Expression, value: Expression) -> Expression:
    return call_prelude(prelude.place_of_item, site, items, value)


_variance = partial(_reduction, prelude.variance)
_OF_ARRAYS: dict[str, Handler] = {
    "sum": partial(_accumulation, prelude.total, 0),
    "prod": partial(_accumulation, prelude.product, 1),
    "mean": partial(_accumulation, prelude.mean, 0),
    "var": _variance,
    "std": partial(_root_of, _variance),
    "all": partial(_reduction, prelude.has_no_false),
    "any": partial(_reduction, prelude.has_true),
    "argmin": partial(_reduction, prelude.place_of_smallest),
    "argmax": partial(_reduction, prelude.place_of_largest),
    "min": partial(_off_target, "min", prelude.smallest),
    "max": partial(_off_target, "max", prelude.largest),
}
METHODS: dict[str, Handler] = {
    **_OF_ARRAYS,
    "conjugate": _conjugate,
    "fill": lambda site, a, value: call_prelude(
        prelude.fill, site, a, cast(site, value, Scalar(_array(site, a).dtype))
    ),
    "index": _index,
    "item": _item,
    "reshape": _reshape,
    "transpose": partial(_attribute, "T"),
    "view": _view,
}
ARRAY_CALLS: dict[object, Handler] = {
    **{getattr(np, name): handler for name, handler in _OF_ARRAYS.items()},
    **{getattr(np, name): partial(_attribute, name) for name in ("real", "imag", "shape", "size")},
    np.angle: lambda site, z: cmath_call("phase", np.angle, site, z),
    np.asarray: lambda site, a: Part(a, "asarray", lambda array: array, _array(site, a)),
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

"""cuda.atomic."""

import ast
from functools import partial

import numpy as np

from gpucourse.frontends.numba import indexing
from gpucourse.frontends.numba.arithmetic import cast, integer
from gpucourse.frontends.numba.builder import Site
from gpucourse.frontends.numba.math_calls import Handler
from gpucourse.simt.ir.accesses import Access
from gpucourse.simt.ir.expressions import Expression, Part
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.ir.types import INT64, Array, Scalar
from gpucourse.simt.machine import atomics
from gpucourse.simt.machine.atomics import Update
from gpucourse.simt.refusals import Refusal
from gpucourse.text.spelling import commas

UNSIGNED = ("uint32", "uint64")
INTEGERS = ("int32", "int64", *UNSIGNED)
NUMBERS = (*INTEGERS, "float32", "float64")


def _atomic(
    update: Update, accepted: tuple[str, ...], site: Site, array: Expression, index: Expression, *operands: Expression
) -> Expression:
    assert isinstance(site.node, ast.Call)
    name = ast.unparse(site.node.args[0]) if site.node.args else "the array"
    if not isinstance(array.type, Array) or array.type.region.space == "constant":
        raise site.refuse(Refusal.ATOMIC_TARGET, name=name, type=array.type)
    if array.type.dtype.name not in accepted:
        raise site.refuse(Refusal.ATOMIC_DTYPE, dtype=array.type.dtype, accepted=commas(accepted))
    if isinstance(index.type, Scalar):
        index = cast(site, index, INT64)  # unlike a subscript, an atomic takes even a float
    place = indexing.subscript(site, array, [index], name)
    if not isinstance(place, indexing.Element):
        raise site.refuse(Refusal.ATOMIC_INDEX, name=name, ndim=array.type.ndim)
    values = [cast(site, operand, Scalar(place.dtype)) for operand in operands]
    if (
        update in (np.maximum, np.minimum) and place.dtype.kind == "f"
    ):  # these ignore a NaN operand, but keep a NaN in memory
        neutral = -np.inf if update is np.maximum else np.inf
        values = [Part(values[0], "", lambda value: np.where(np.isnan(value), neutral, value)[()], values[0].type)]
    indexing.note_access(site, place, writes=True)
    return Access(Op.ATOMIC, place.address, values, place.dtype, place.region, name, site.line, update=update)


def _with_one_operand(update: Update, accepted: tuple[str, ...]) -> Handler:
    return lambda site, ary, idx, val: _atomic(update, accepted, site, ary, idx, val)


_swap_if_equal = partial(_atomic, atomics.swap_if_equal, INTEGERS)
ATOMIC_CALLS: dict[str, Handler] = {
    "atomic.add": _with_one_operand(np.add, NUMBERS),
    "atomic.sub": _with_one_operand(np.subtract, NUMBERS),
    "atomic.max": _with_one_operand(np.maximum, NUMBERS),
    "atomic.min": _with_one_operand(np.minimum, NUMBERS),
    "atomic.nanmax": _with_one_operand(np.fmax, NUMBERS),
    "atomic.nanmin": _with_one_operand(np.fmin, NUMBERS),
    "atomic.and_": _with_one_operand(np.bitwise_and, INTEGERS),
    "atomic.or_": _with_one_operand(np.bitwise_or, INTEGERS),
    "atomic.xor": _with_one_operand(np.bitwise_xor, INTEGERS),
    "atomic.exch": _with_one_operand(atomics.exchange, INTEGERS),
    "atomic.inc": _with_one_operand(atomics.count_up, UNSIGNED),
    "atomic.dec": _with_one_operand(atomics.count_down, UNSIGNED),
    "atomic.cas": lambda site, ary, idx, old, val: _swap_if_equal(site, ary, idx, old, val),
    "atomic.compare_and_swap": lambda site, ary, old, val: _swap_if_equal(site, ary, integer(0), old, val),
}

"""cuda.atomic."""

import ast
from functools import partial

import numpy as np

from gpucourse.frontends.numba import indexing
from gpucourse.frontends.numba.arithmetic import integer
from gpucourse.frontends.numba.builder import Handler, Site
from gpucourse.frontends.numba.conversions import cast
from gpucourse.simt.ir.accesses import Access
from gpucourse.simt.ir.expressions import Expression, Part
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.types import INT64, Array, Scalar
from gpucourse.simt.refusals import Refusal
from gpucourse.text.spelling import commas

UNSIGNED = ("uint32", "uint64")
INTEGERS = ("int32", "int64", *UNSIGNED)
NUMBERS = (*INTEGERS, "float32", "float64")
# These ignore a NaN operand, but keep a NaN in memory. So a NaN operand becomes one that changes nothing.
NEUTRAL = {Opcode.ATOMIC_MAX: -np.inf, Opcode.ATOMIC_MIN: np.inf}


def _atomic(
    opcode: Opcode, accepted: tuple[str, ...], site: Site, array: Expression, index: Expression, *operands: Expression
) -> Expression:
    assert isinstance(site.node, ast.Call)
    name = ast.unparse(site.node.args[0]) if site.node.args else "the array"
    if not isinstance(array.type, Array) or array.type.region.space == "constant":
        raise site.refuse(Refusal.ATOMIC_TARGET, name=name, type=array.type)
    if array.type.dtype.name not in accepted:
        raise site.refuse(Refusal.ATOMIC_DTYPE, dtype=array.type.dtype, accepted=commas(accepted))
    if isinstance(index.type, Scalar):
        index = cast(site, index, INT64)  # unlike a subscript, an atomic takes even a float
    lvalue = indexing.subscript(site, array, [index], name)
    if not isinstance(lvalue, indexing.Element):
        raise site.refuse(Refusal.ATOMIC_INDEX, name=name, ndim=array.type.ndim)
    values = [cast(site, operand, Scalar(lvalue.dtype)) for operand in operands]
    if opcode in NEUTRAL and lvalue.dtype.kind == "f":
        values = [Part(values[0], "", Opcode.REPLACE_NAN, values[0].type, NEUTRAL[opcode])]
    indexing.declare_access(site, lvalue, writes=True)
    return Access(opcode, lvalue.address, values, lvalue.dtype, lvalue.region, name, site.line)


def _with_one_operand(opcode: Opcode, accepted: tuple[str, ...]) -> Handler:
    return lambda site, ary, idx, val: _atomic(opcode, accepted, site, ary, idx, val)


_swap_if_equal = partial(_atomic, Opcode.ATOMIC_COMPARE_AND_SWAP, INTEGERS)
ATOMIC_CALLS: dict[str, Handler] = {
    "atomic.add": _with_one_operand(Opcode.ATOMIC_ADD, NUMBERS),
    "atomic.sub": _with_one_operand(Opcode.ATOMIC_SUBTRACT, NUMBERS),
    "atomic.max": _with_one_operand(Opcode.ATOMIC_MAX, NUMBERS),
    "atomic.min": _with_one_operand(Opcode.ATOMIC_MIN, NUMBERS),
    "atomic.nanmax": _with_one_operand(Opcode.ATOMIC_NANMAX, NUMBERS),
    "atomic.nanmin": _with_one_operand(Opcode.ATOMIC_NANMIN, NUMBERS),
    "atomic.and_": _with_one_operand(Opcode.ATOMIC_AND, INTEGERS),
    "atomic.or_": _with_one_operand(Opcode.ATOMIC_OR, INTEGERS),
    "atomic.xor": _with_one_operand(Opcode.ATOMIC_XOR, INTEGERS),
    "atomic.exch": _with_one_operand(Opcode.ATOMIC_EXCHANGE, INTEGERS),
    "atomic.inc": _with_one_operand(Opcode.ATOMIC_INCREMENT, UNSIGNED),
    "atomic.dec": _with_one_operand(Opcode.ATOMIC_DECREMENT, UNSIGNED),
    "atomic.cas": lambda site, ary, idx, old, val: _swap_if_equal(site, ary, idx, old, val),
    "atomic.compare_and_swap": lambda site, ary, old, val: _swap_if_equal(site, ary, integer(0), old, val),
}

"""numba.cuda's arithmetic intrinsics: bit counting, fma, selp and float16."""

from functools import partial

import numpy as np

from gpucourse.frontends.numba.arithmetic import truth
from gpucourse.frontends.numba.builder import Handler, Site
from gpucourse.frontends.numba.conversions import Cases, overloaded, scalar_types
from gpucourse.simt.ir.expressions import Compute, Expression
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.types import BOOL, FLOAT16, FLOAT32, FLOAT64, UINT32, UINT64, Scalar, Type
from gpucourse.simt.refusals import Refusal
from gpucourse.simt.semantics.libraries import FP16_BINARY, FP16_COMPARISONS, FP16_UNARY, library_call

ANY_INTEGER: Cases = [(Scalar(np.dtype(f"{sign}{size}")),) for sign in "iu" for size in (1, 2, 4, 8)]


def _of_bits(opcode: Opcode, cases: Cases, result: Type | None, site: Site, *arguments: Expression) -> Expression:
    """With no `result`, it has its operand's type."""
    operands = overloaded(site, cases, arguments)
    return Compute(opcode, operands, result or operands[0].type, site.line)


def _fma(cases: Cases, site: Site, *arguments: Expression) -> Expression:
    operands = overloaded(site, cases, arguments)
    return Compute(Opcode.FMA, operands, operands[0].type, site.line, flops=2)


def _cbrt(site: Site, *arguments: Expression) -> Expression:
    operands = overloaded(site, [(FLOAT32,), (FLOAT64,)], arguments)
    return library_call(Opcode.CALL_MATH, "cbrt", operands, operands[0].type, site.line)


def _of_halves(name: str, arity: int, result: Type, site: Site, *arguments: Expression) -> Expression:
    operands = overloaded(site, [(FLOAT16,) * arity], arguments)
    return library_call(Opcode.CALL_FP16, name, operands, result, site.line)


def _selp(site: Site, test: Expression, a: Expression, b: Expression) -> Expression:
    """Unlike `a if test else b`, this evaluates both."""
    first, second = scalar_types(site, [a, b])
    if first != second:
        raise site.refuse(Refusal.SELP_TYPES, one=first, other=second)
    return Compute(Opcode.SELECT, [truth(site, test), a, b], first, site.line)


INTRINSIC_CALLS: dict[str, Handler] = {
    "popc": partial(_of_bits, Opcode.COUNT_ONES, ANY_INTEGER, None),
    "clz": partial(_of_bits, Opcode.COUNT_LEADING_ZEROS, ANY_INTEGER, None),
    "ffs": partial(_of_bits, Opcode.FIND_FIRST_SET, ANY_INTEGER, UINT32),
    "brev": partial(_of_bits, Opcode.REVERSE_BITS, [(UINT32,), (UINT64,)], None),
    "cbrt": _cbrt,
    "fma": partial(_fma, [(FLOAT32,) * 3, (FLOAT64,) * 3]),
    "selp": _selp,
    "fp16.hfma": partial(_fma, [(FLOAT16,) * 3]),
    **{f"fp16.h{name}": partial(_of_halves, name, 1, FLOAT16) for name in FP16_UNARY},
    **{f"fp16.h{name}": partial(_of_halves, name, 2, FLOAT16) for name in FP16_BINARY},
    **{f"fp16.h{name}": partial(_of_halves, name, 2, BOOL) for name in FP16_COMPARISONS},
}

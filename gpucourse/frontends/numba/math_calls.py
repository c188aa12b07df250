"""The `math` and `cmath` modules, with the signatures of numba's CUDA target."""

import cmath
import math
from functools import partial

import numpy as np

from gpucourse.frontends.numba.builder import Handler, Site
from gpucourse.frontends.numba.conversions import Cases, cast, overloaded
from gpucourse.simt.ir.expressions import Expression
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.types import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, UINT64, Scalar, Tuple, Type
from gpucourse.simt.semantics.libraries import CMATH, MATH, library_call

ONE_FLOAT: Cases = [(FLOAT32,), (FLOAT64,)]
ONE: Cases = [(INT64,), (UINT64,), *ONE_FLOAT]
TWO_FLOATS: Cases = [(FLOAT32, FLOAT32), (FLOAT64, FLOAT64)]
TWO: Cases = [(INT64, INT64), (UINT64, UINT64), *TWO_FLOATS]
FLOAT_AND_INT: Cases = [(FLOAT32, INT32), (FLOAT64, INT32)]
KEEPS_FLOAT16 = {"sin", "cos", "ceil", "floor", "sqrt", "log", "log2", "log10", "exp", "exp2", "fabs", "trunc"}
# The other functions of `math` take ONE.
SIGNATURES: dict[str, Cases] = {
    **dict.fromkeys(["copysign", "fmod", "nextafter", "remainder"], TWO_FLOATS),
    **dict.fromkeys(["frexp", "modf"], ONE_FLOAT),
    **dict.fromkeys(["atan2", "hypot"], TWO),
    "pow": [*TWO_FLOATS, *FLOAT_AND_INT],
    "ldexp": FLOAT_AND_INT,
}
COMPLEX: Cases = [(Scalar(np.dtype(np.complex64)),), (Scalar(np.dtype(np.complex128)),)]
NOT_ON_TARGET = {"cbrt"}  # it is cuda.cbrt there


def math_call(name: str, site: Site, *arguments: Expression) -> Expression:
    cases = SIGNATURES.get(name, ONE)
    if name in KEEPS_FLOAT16:
        cases = [*cases, (FLOAT16,)]
    operands = overloaded(site, cases, arguments)
    if operands[0].type in (INT64, UINT64):
        operands = [cast(site, operand, FLOAT64) for operand in operands]
    return library_call(Opcode.CALL_MATH, name, operands, _result_type(name, operands[0].type), site.line)


def cmath_call(name: str, site: Site, value: Expression) -> Expression:
    (operand,) = overloaded(site, COMPLEX, [value])
    return library_call(Opcode.CALL_CMATH, name, [operand], _result_type(name, operand.type), site.line)


def _result_type(name: str, operand: Type) -> Type:
    assert isinstance(operand, Scalar)
    real = Scalar(operand.dtype.type(0).real.dtype)
    match name:
        case "isnan" | "isinf" | "isfinite":
            return BOOL
        case "frexp":
            return Tuple((real, INT32))
        case "modf" | "polar":
            return Tuple((real, real))
        case "phase":
            return real
    return operand


MATH_CALLS: dict[object, Handler] = {
    **{getattr(math, name): partial(math_call, name) for name in MATH if name not in NOT_ON_TARGET},
    **{getattr(cmath, name): partial(cmath_call, name) for name in CMATH},
}

"""The `math` and `cmath` modules, with the signatures of numba's CUDA target."""

import cmath
import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from gpucourse.frontends.numba.arithmetic import cast, scalar_types, wrong_types
from gpucourse.frontends.numba.builder import Site
from gpucourse.frontends.numba.numba_rules import best_overload
from gpucourse.simt.ir.expressions import Compute, Expression
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.ir.types import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, UINT64, Scalar, Tuple, Value, blank
from gpucourse.simt.libdevice import IN_DOUBLE
from gpucourse.simt.numerics import in_double

Handler = Callable[..., Expression]
Cases = Sequence[tuple[Scalar, ...]]

ONE: Cases = [(INT64,), (UINT64,), (FLOAT32,), (FLOAT64,)]
TWO_FLOATS: Cases = [(FLOAT32, FLOAT32), (FLOAT64, FLOAT64)]
TWO: Cases = [(INT64, INT64), (UINT64, UINT64), *TWO_FLOATS]
FLOAT_AND_INT: Cases = [(FLOAT32, INT32), (FLOAT64, INT32)]
KEEPS_FLOAT16 = {"sin", "cos", "ceil", "floor", "sqrt", "log", "log2", "log10", "exp", "exp2", "fabs", "trunc"}
# These only look at or move bits, so they are not floating-point operations.
NO_FLOPS = {"fabs", "copysign", "isnan", "isinf", "isfinite", "nextafter", "frexp"}
CHEAPER = {
    **dict.fromkeys(["fabs", "copysign", "isnan", "isinf", "isfinite"], Op.BITWISE),
    **dict.fromkeys(["floor", "ceil", "trunc"], Op.CONVERSION),
    **dict.fromkeys(["degrees", "radians"], Op.MULTIPLY_LIKE),
    "sqrt": Op.SQRT_LIKE,
}


def overloaded(site: Site, cases: Cases, arguments: Sequence[Expression]) -> list[Expression]:
    """Cast the arguments to the case that numba would pick."""
    kinds = scalar_types(site, arguments)
    chosen = best_overload(cases, kinds)
    if chosen is None:
        raise wrong_types(site, kinds)
    return [cast(site, argument, kind) for argument, kind in zip(arguments, chosen, strict=True)]


def math_call(
    name: str, function: Callable[..., Value], cases: Cases, site: Site, *arguments: Expression
) -> Expression:
    if name in KEEPS_FLOAT16:
        cases = [*cases, (FLOAT16,)]
    operands = overloaded(site, cases, arguments)
    if operands[0].type in (INT64, UINT64):
        operands = [cast(site, operand, FLOAT64) for operand in operands]
    kind = operands[0].type
    result = {"frexp": Tuple((kind, INT32)), "modf": Tuple((kind, kind))}.get(name, BOOL if name[:2] == "is" else kind)
    return Compute(
        CHEAPER.get(name, Op.MATH), name, function, operands, result, site.line, flops=int(name not in NO_FLOPS)
    )


def cmath_call(name: str, function: Callable[..., Value], site: Site, value: Expression) -> Expression:
    (operand,) = overloaded(site, [(Scalar(np.dtype(kind)),) for kind in (np.complex64, np.complex128)], [value])
    result = function(blank(operand.type) + 0.5)
    kind = Tuple(tuple(Scalar(part.dtype) for part in result)) if isinstance(result, tuple) else Scalar(result.dtype)
    return Compute(
        CHEAPER.get(name, Op.MATH), name, function, [operand], kind, site.line, flops=int(name not in NO_FLOPS)
    )


_INVERSES = {name: getattr(np, f"arc{name[1:]}") for name in ["acos", "acosh", "asin", "asinh", "atan", "atanh"]}
_COMPLEX = {
    **_INVERSES,
    **{
        name: getattr(np, name) for name in ["cos", "cosh", "sin", "sinh", "tan", "tanh", "exp", "log", "log10", "sqrt"]
    },
    **{name: getattr(np, name) for name in ["isnan", "isinf", "isfinite"]},
    "phase": np.angle,
    "polar": lambda z: (np.abs(z), np.angle(z)),
}
_LIBRARY = "cos cosh sin sinh tan tanh exp exp2 expm1 log log2 log10 log1p erf erfc lgamma"
_ROUNDED: dict[str, Callable[..., Value]] = {
    **{name: IN_DOUBLE[name] for name in [*_INVERSES, *_LIBRARY.split()]},
    "degrees": np.degrees,
    "radians": np.radians,
    "gamma": IN_DOUBLE["tgamma"],
}
_EXACT = ["sqrt", "ceil", "floor", "trunc", "fabs", "isnan", "isinf", "isfinite"]
FUNCTIONS: dict[str, tuple[Callable[..., Value], Cases]] = {
    **{name: (in_double(function), ONE) for name, function in _ROUNDED.items()},
    **{name: (getattr(np, name), ONE) for name in _EXACT},
    **{name: (getattr(np, name), TWO_FLOATS) for name in ["copysign", "fmod", "nextafter"]},
    **{name: (getattr(np, name), [(FLOAT32,), (FLOAT64,)]) for name in ["frexp", "modf"]},
    "atan2": (in_double(np.arctan2), TWO),
    "hypot": (in_double(np.hypot), TWO),
    "remainder": (in_double(IN_DOUBLE["remainder"]), TWO_FLOATS),
    "pow": (in_double(np.power), [*TWO_FLOATS, *FLOAT_AND_INT]),
    "ldexp": (np.ldexp, FLOAT_AND_INT),
}
MATH_CALLS: dict[object, Handler] = {
    getattr(math, name): partial(math_call, name, function, cases) for name, (function, cases) in FUNCTIONS.items()
}
MATH_CALLS |= {getattr(cmath, name): partial(cmath_call, name, function) for name, function in _COMPLEX.items()}

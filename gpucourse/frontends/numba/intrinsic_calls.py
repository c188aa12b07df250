"""numba.cuda's arithmetic intrinsics: bit counting, fma, selp and float16."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from gpucourse.frontends.numba.arithmetic import scalar_types, truth
from gpucourse.frontends.numba.builder import Site
from gpucourse.frontends.numba.math_calls import CHEAPER, Cases, Handler, overloaded
from gpucourse.simt import numerics
from gpucourse.simt.ir.expressions import Compute, Expression
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.ir.types import BOOL, FLOAT16, FLOAT32, FLOAT64, UINT32, UINT64, Scalar, Type, Value
from gpucourse.simt.numerics import in_double
from gpucourse.simt.refusals import Refusal

ANY_INTEGER: Cases = [(Scalar(np.dtype(f"{sign}{size}")),) for sign in "iu" for size in (1, 2, 4, 8)]
OPS = {
    **CHEAPER,
    **dict.fromkeys(["popc", "clz", "ffs", "brev", "abs", "neg"], Op.BITWISE),
    **dict.fromkeys(["eq", "ne", "ge", "gt", "le", "lt"], Op.COMPARISON),
    **dict.fromkeys(["add", "sub"], Op.ADD_LIKE),
    **dict.fromkeys(["max", "min"], Op.SELECTION),
    "mul": Op.MULTIPLY_LIKE,
    "div": Op.DIVIDE_LIKE,
    "fma": Op.FMA_LIKE,
    "rint": Op.CONVERSION,
}


def _call(
    name: str,
    function: Callable[..., Value],
    cases: Cases,
    result: Type | None,
    flops: int,
    site: Site,
    *arguments: Expression,
) -> Expression:
    operands = overloaded(site, cases, arguments)
    return Compute(OPS.get(name, Op.MATH), name, function, operands, result or operands[0].type, site.line, flops)


def _selp(site: Site, test: Expression, a: Expression, b: Expression) -> Expression:
    """Unlike `a if test else b`, this evaluates both."""
    first, second = scalar_types(site, [a, b])
    if first != second:
        raise site.refuse(Refusal.SELP_TYPES, one=first, other=second)
    return Compute(
        Op.SELECTION, "selp", lambda *values: np.where(*values)[()], [truth(site, test), a, b], first, site.line
    )


_HALF_UNARY: dict[str, Callable[..., Value]] = {
    **{name: getattr(np, name) for name in ["sin", "cos", "log", "log10", "log2", "exp", "exp2", "sqrt"]},
    **{name: getattr(np, name) for name in ["ceil", "floor", "trunc", "rint", "abs"]},
    "neg": operator.neg,
    "exp10": lambda x: 10**x,
    "rcp": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}
_HALF_BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "max": np.fmax, "min": np.fmin}
INTRINSIC_CALLS: dict[str, Handler] = {
    "popc": partial(_call, "popc", numerics.popc, ANY_INTEGER, None, 0),
    "clz": partial(_call, "clz", numerics.clz, ANY_INTEGER, None, 0),
    "ffs": partial(_call, "ffs", numerics.ffs, ANY_INTEGER, UINT32, 0),
    "brev": partial(_call, "brev", numerics.brev, [(UINT32,), (UINT64,)], None, 0),
    "cbrt": partial(_call, "cbrt", in_double(np.cbrt), [(FLOAT32,), (FLOAT64,)], None, 1),
    "fma": partial(_call, "fma", numerics.fused_multiply_add, [(FLOAT32,) * 3, (FLOAT64,) * 3], None, 2),
    "selp": _selp,
    "fp16.hfma": partial(_call, "fma", numerics.fused_multiply_add, [(FLOAT16,) * 3], None, 2),
    **{
        f"fp16.h{name}": partial(_call, name, in_double(function), [(FLOAT16,)], None, int(name not in ("abs", "neg")))
        for name, function in _HALF_UNARY.items()
    },
    **{
        f"fp16.h{name}": partial(_call, name, function, [(FLOAT16,) * 2], None, int(name not in ("max", "min")))
        for name, function in _HALF_BINARY.items()
    },
    **{
        f"fp16.h{name}": partial(_call, name, getattr(operator, name), [(FLOAT16,) * 2], BOOL, 0)
        for name in ("eq", "ne", "ge", "gt", "le", "lt")
    },
}

"""NumPy's ufuncs: of numbers, or of arrays with the result as a last argument."""

import math
from functools import reduce

import numpy as np

from gpucourse.frontends.numba import indexing, numba_rules
from gpucourse.frontends.numba.arithmetic import cast, scalar_types, wrong_types
from gpucourse.frontends.numba.builder import Site
from gpucourse.frontends.numba.scope import hold, repeat
from gpucourse.simt.ir.expressions import Compute, Expression, Part, Then
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.ir.types import BOOL, INT64, Array, Value
from gpucourse.simt.numerics import in_double
from gpucourse.simt.refusals import Caution, Refusal

# Those of numba's CUDA target, by what they cost.
ON_TARGET = {
    name: op
    for op, names in {
        Op.MATH: "sin cos tan arcsin arccos arctan arctan2 hypot sinh cosh tanh arcsinh arccosh arctanh log log2 log10",
        Op.MULTIPLY_LIKE: "deg2rad radians rad2deg degrees",
        Op.DIVIDE_LIKE: "divide",
        Op.COMPARISON: "greater greater_equal less less_equal not_equal equal isnan",
        Op.SELECTION: "maximum minimum fmax fmin",
        Op.BITWISE: "logical_and logical_or logical_xor logical_not conjugate bitwise_and bitwise_or bitwise_xor invert "
        "left_shift right_shift",
    }.items()
    for name in names.split()
}
OFF_TARGET = {
    **dict.fromkeys(["add", "subtract"], Op.ADD_LIKE),
    **dict.fromkeys(["multiply", "square"], Op.MULTIPLY_LIKE),
    **dict.fromkeys(["floor_divide", "remainder", "fmod", "reciprocal"], Op.DIVIDE_LIKE),
    **dict.fromkeys(["floor", "ceil", "trunc", "rint"], Op.CONVERSION),
    **dict.fromkeys(["absolute", "fabs", "negative", "sign", "copysign", "isinf", "isfinite", "signbit"], Op.BITWISE),
    "sqrt": Op.SQRT_LIKE,
}
BUILT_IN = {"absolute": "abs", "power": "pow", "rint": "round"}


def ufunc_call(ufunc: np.ufunc, site: Site, *arguments: Expression) -> Expression:
    name = ufunc.__name__
    if ufunc.nout != 1:
        raise site.refuse(Refusal.NUMPY_FUNCTION, name=name)
    if name not in ON_TARGET:
        instead = BUILT_IN.get(name) or (hasattr(math, name) and f"math.{name}")
        site.caution(Caution.USE_MATH if instead else Caution.USE_OPERATORS, name=name, instead=instead)
    if len(arguments) == ufunc.nin + 1 and isinstance(arguments[-1].type, Array):
        return _of_arrays(ufunc, site, arguments)
    return _of_numbers(ufunc, site, *arguments)


def _of_numbers(ufunc: np.ufunc, site: Site, *operands: Expression) -> Expression:
    kinds = scalar_types(site, operands)
    found = numba_rules.signature(ufunc, kinds) if len(kinds) == ufunc.nin else None
    if found is None:
        raise wrong_types(site, kinds)
    result, op = found.result, (ON_TARGET | OFF_TARGET).get(ufunc.__name__, Op.MATH)
    common = reduce(numba_rules.unify, kinds) if result == BOOL else result
    converted = [cast(site, operand, common) for operand in operands]
    if ufunc is np.ldexp:
        converted[1] = operands[1]
    function = in_double(ufunc) if op is Op.MATH and result.dtype.kind == "f" and ufunc is not np.ldexp else ufunc
    flops = int(result.dtype.kind in "fc" and op not in (Op.SELECTION, Op.BITWISE))
    return Compute(op, ufunc.__name__, function, converted, result, site.line, flops)


def _of_arrays(ufunc: np.ufunc, site: Site, arguments: tuple[Expression, ...]) -> Expression:
    """One thread goes through the whole result. The other arguments are broadcast to its shape."""
    saves, (*inputs, out) = zip(*(hold(site, argument) for argument in arguments), strict=True)
    assert isinstance(out.type, Array)
    ndim = out.type.ndim

    def stretched(array: Value) -> Value:
        address, shape, strides = array
        # Along an axis of one element, every index is right and none moves.
        sizes = tuple(np.where(size == 1, np.int64(2**40), size)[()] for size in shape)
        return address, sizes, tuple(stride * (size != 1) for size, stride in zip(shape, strides, strict=True))

    def element(value: Expression, indices: list[Expression]) -> Expression:
        if not isinstance(value.type, Array):
            return value
        array, own = Part(value, "broadcast", stretched, value.type), indices[max(0, ndim - value.type.ndim) :]
        return indexing.load(site, indexing.subscript(site, array, own, "an argument"))

    def body(k: Expression) -> list[Expression]:
        indices = indexing.unravel(site, k, Part(out, "shape", lambda array: array[1], indexing.shape_type(ndim)))
        place = indexing.subscript(site, out, indices, "the result")
        assert isinstance(place, indexing.Element)
        return [indexing.store(site, place, _of_numbers(ufunc, site, *(element(value, indices) for value in inputs)))]

    size = Part(out, "size", lambda array: math.prod(array[1], start=np.int64(1)), INT64)
    return Then(*saves, repeat(site, size, body), out)

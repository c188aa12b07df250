"""NumPy's ufuncs: of numbers, or of arrays with the result as a last argument."""

import math
from functools import reduce

import numpy as np

from gpucourse.frontends.numba import indexing, numba_rules
from gpucourse.frontends.numba.builder import Site
from gpucourse.frontends.numba.conversions import cast, scalar_types, wrong_types
from gpucourse.frontends.numba.implicit_code import hold_each, repeat
from gpucourse.simt.ir.expressions import Expression, Part, Then
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.types import BOOL, INT64, Array
from gpucourse.simt.refusals import Caution, Refusal
from gpucourse.simt.semantics.libraries import library_call

_ON_TARGET = """
    sin cos tan arcsin arccos arctan arctan2 hypot sinh cosh tanh arcsinh arccosh arctanh log log2 log10
    deg2rad radians rad2deg degrees divide greater greater_equal less less_equal not_equal equal isnan
    maximum minimum fmax fmin logical_and logical_or logical_xor logical_not conjugate
    bitwise_and bitwise_or bitwise_xor invert left_shift right_shift
"""
ON_TARGET = frozenset(_ON_TARGET.split())  # those that numba's CUDA target has
BUILT_IN = {"absolute": "abs", "power": "pow", "rint": "round"}


def ufunc_call(ufunc: np.ufunc, site: Site, *arguments: Expression) -> Expression:
    name = ufunc.__name__
    if ufunc.nout != 1:
        raise site.refuse(Refusal.NUMPY_FUNCTION, name=name)
    if name not in ON_TARGET:
        instead = BUILT_IN.get(name, f"math.{name}" if hasattr(math, name) else "")
        site.caution(Caution.USE_MATH if instead else Caution.USE_OPERATORS, name=name, instead=instead)
    if len(arguments) == ufunc.nin + 1 and isinstance(arguments[-1].type, Array):
        return _of_arrays(ufunc, site, arguments)
    return _of_numbers(ufunc, site, *arguments)


def _of_numbers(ufunc: np.ufunc, site: Site, *operands: Expression) -> Expression:
    kinds = scalar_types(site, operands)
    found = numba_rules.signature(ufunc, kinds) if len(kinds) == ufunc.nin else None
    if found is None:
        raise wrong_types(site, kinds)
    result = found.result
    common = reduce(numba_rules.unify, kinds) if result == BOOL else result
    converted = [cast(site, operand, common) for operand in operands]
    if ufunc is np.ldexp:
        converted[1] = operands[1]
    return library_call(Opcode.CALL_UFUNC, ufunc.__name__, converted, result, site.line)


def _of_arrays(ufunc: np.ufunc, site: Site, arguments: tuple[Expression, ...]) -> Expression:
    """One thread goes through the whole result. The other arguments are broadcast to its shape."""
    saves, (*inputs, out) = hold_each(site, arguments)
    assert isinstance(out.type, Array)
    ndim = out.type.ndim

    def element(value: Expression, indices: list[Expression]) -> Expression:
        if not isinstance(value.type, Array):
            return value
        array = Part(value, "broadcast", Opcode.BROADCAST, value.type)
        own = indices[max(0, ndim - value.type.ndim) :]  # axes pair up from the last
        return indexing.load(site, indexing.subscript(site, array, own, "an argument"))

    def body(k: Expression) -> list[Expression]:
        indices = indexing.unravel(site, k, Part(out, "shape", Opcode.ARRAY_SHAPE, indexing.shape_type(ndim)))
        lvalue = indexing.subscript(site, out, indices, "the result")
        assert isinstance(lvalue, indexing.Element)
        return [indexing.store(site, lvalue, _of_numbers(ufunc, site, *(element(value, indices) for value in inputs)))]

    size = Part(out, "size", Opcode.ARRAY_SIZE, INT64)
    return Then(*saves, repeat(site, size, body), out)

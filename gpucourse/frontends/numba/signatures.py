"""Explicit signatures, as in @cuda.jit("void(float32[:], int32)"): they fix the types of the arguments."""

from collections.abc import Sequence
from typing import NamedTuple

from gpucourse.frontends.numba.adapter.kernels import Parameter, signatures_of
from gpucourse.frontends.numba.numba_rules import best_overload
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.types import Array, Region, Scalar, Type
from gpucourse.simt.refusals import Refusal


class Declared(NamedTuple):
    """A type that the engine does not convert to is None."""

    parameters: tuple[Type | None, ...]
    result: Type | None
    text: str


def pick_signature(function: object, given: Sequence[Type], line: Line | None = None) -> Declared | None:
    """The declared signature that numba would use for these arguments, or None if there are none."""
    declared = [
        Declared(tuple(map(_type_of, parameters)), _type_of(result), text)
        for parameters, result, text in signatures_of(function)
    ]
    if not declared:
        return None
    fitting: dict[tuple[Scalar, ...], Declared] = {}  # by the types of their numbers; of two alike, the first wins
    for signature in reversed(declared):
        if len(signature.parameters) == len(given) and all(map(_fits, given, signature.parameters)):
            fitting[tuple(kind for kind in signature.parameters if isinstance(kind, Scalar))] = signature
    scalars = tuple(kind for kind in given if isinstance(kind, Scalar))
    chosen = best_overload(list(reversed(fitting)), scalars)
    if chosen is None:
        raise Refusal.SIGNATURE(line, given=", ".join(map(str, given)), signature=declared[0].text)
    return fitting[chosen]


def _type_of(parameter: Parameter) -> Type | None:
    dtype, ndim = parameter
    if dtype is None or (ndim is None and dtype.names):
        return None
    return Scalar(dtype) if ndim is None else Array(dtype, ndim, Region("global", frozenset()))


def _fits(given: Type, declared: Type | None) -> bool:
    if isinstance(declared, Array):
        return isinstance(given, Array) and (given.dtype, given.ndim) == (declared.dtype, declared.ndim)
    return isinstance(given, Scalar) == isinstance(declared, Scalar)

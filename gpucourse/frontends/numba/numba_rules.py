"""numba's rules for the types of numbers, in the engine's own types."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from gpucourse.frontends.numba.adapter import typing_rules
from gpucourse.simt.ir.types import Scalar


class Signature(NamedTuple):
    operands: tuple[Scalar, ...]
    result: Scalar


@cache
def signature(function: Callable[..., Any], operands: tuple[Scalar, ...]) -> Signature | None:
    """What the operands of an operator or a builtin are cast to, and what comes out."""
    found = typing_rules.signature(function, [operand.dtype for operand in operands])
    return None if found is None else Signature(tuple(map(Scalar, found[0])), Scalar(found[1]))


@cache
def _best_overload(cases: tuple[tuple[Scalar, ...], ...], operands: tuple[Scalar, ...]) -> tuple[Scalar, ...] | None:
    *dtypes, given = ([kind.dtype for kind in kinds] for kinds in (*cases, operands))
    found = typing_rules.best_overload(dtypes, given)
    return None if found is None else tuple(map(Scalar, found))


def best_overload(cases: Sequence[tuple[Scalar, ...]], operands: tuple[Scalar, ...]) -> tuple[Scalar, ...] | None:
    """Of several lists of parameter types, the one that numba would call."""
    return _best_overload(tuple(cases), operands)


@cache
def unify(first: Scalar, second: Scalar) -> Scalar:
    """The type of a variable that may hold either."""
    return Scalar(typing_rules.unify(first.dtype, second.dtype))

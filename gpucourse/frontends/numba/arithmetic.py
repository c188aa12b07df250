"""Operators, conversions and merges of types."""

import ast
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpucourse.frontends.numba import numba_rules
from gpucourse.frontends.numba.builder import Site
from gpucourse.frontends.numba.outer_values import INDICES, Computed, CudaName
from gpucourse.simt import numerics
from gpucourse.simt.ir.expressions import UNKNOWN, Compute, Constant, Expression, Part
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.ir.types import (
    BOOL,
    FLOAT16,
    INT64,
    NONE,
    SPACE_TAGS,
    Array,
    Optional,
    Record,
    Region,
    Scalar,
    Static,
    Tuple,
    Type,
    Value,
    blank,
)
from gpucourse.simt.refusals import Refusal


class Operator(NamedTuple):
    op: Op
    symbol: str
    python: Callable[..., Any]
    lanewise: Callable[..., Value] | None = None  # where NumPy's meaning of the operator will not do
    flops: int = 0
    complex_flops: int = 0


OPERATORS: dict[type[ast.AST], Operator] = {
    ast.Add: Operator(Op.ADD_LIKE, "+", operator.add, flops=1, complex_flops=2),
    ast.Sub: Operator(Op.ADD_LIKE, "-", operator.sub, flops=1, complex_flops=2),
    ast.Mult: Operator(Op.MULTIPLY_LIKE, "*", operator.mul, flops=1, complex_flops=6),
    ast.Div: Operator(Op.DIVIDE_LIKE, "/", operator.truediv, flops=1, complex_flops=11),
    ast.FloorDiv: Operator(Op.DIVIDE_LIKE, "//", operator.floordiv, numerics.floor_divide, flops=1),
    ast.Mod: Operator(Op.DIVIDE_LIKE, "%", operator.mod, flops=1),
    ast.Pow: Operator(Op.POWER, "**", operator.pow, numerics.power, flops=1, complex_flops=6),
    ast.LShift: Operator(Op.BITWISE, "<<", operator.lshift, lambda value, bits: value << bits.astype(value.dtype)),
    ast.RShift: Operator(Op.BITWISE, ">>", operator.rshift, lambda value, bits: value >> bits.astype(value.dtype)),
    ast.BitAnd: Operator(Op.BITWISE, "&", operator.and_),
    ast.BitOr: Operator(Op.BITWISE, "|", operator.or_),
    ast.BitXor: Operator(Op.BITWISE, "^", operator.xor),
    ast.Eq: Operator(Op.COMPARISON, "==", operator.eq),
    ast.NotEq: Operator(Op.COMPARISON, "!=", operator.ne),
    ast.Lt: Operator(Op.COMPARISON, "<", operator.lt),
    ast.LtE: Operator(Op.COMPARISON, "<=", operator.le),
    ast.Gt: Operator(Op.COMPARISON, ">", operator.gt),
    ast.GtE: Operator(Op.COMPARISON, ">=", operator.ge),
    ast.USub: Operator(Op.BITWISE, "neg", operator.neg),
    ast.UAdd: Operator(Op.RENAME, "pos", operator.pos),
    ast.Invert: Operator(Op.BITWISE, "~", operator.invert),
}
COMPARISONS = {"==", "!=", "<", "<=", ">", ">="}
FLOAT16_OPERATORS = COMPARISONS | {"+", "-", "*", "/", "neg"}


def integer(value: int) -> Constant:
    return Constant(np.int64(value), INT64, value)


def boolean(value: bool) -> Constant:
    return Constant(np.bool_(value), BOOL, value)


def scalar_types(site: Site, operands: Sequence[Expression]) -> tuple[Scalar, ...]:
    kinds = []
    for operand in operands:
        if isinstance(operand.type, Array):
            raise site.refuse(Refusal.WHOLE_ARRAY)
        if not isinstance(operand.type, Scalar):
            has_axes = isinstance(operand.constant, CudaName) and operand.constant.path in INDICES
            raise site.refuse(Refusal.NEEDS_AN_AXIS if has_axes else Refusal.NEEDS_A_NUMBER, type=operand.type)
        kinds.append(operand.type)
    return tuple(kinds)


def wrong_types(site: Site, kinds: Sequence[Type]) -> Exception:
    return site.refuse(Refusal.WRONG_TYPES, types=", ".join(map(str, kinds)))


def operate(site: Site, node: ast.AST, *operands: Expression) -> Expression:
    if type(node) not in OPERATORS:
        raise site.refuse(Refusal.UNSUPPORTED)
    op, symbol, python, lanewise, flops, complex_flops = OPERATORS[type(node)]
    kinds = scalar_types(site, operands)
    found: numba_rules.Signature | None
    if FLOAT16 in kinds and symbol in FLOAT16_OPERATORS and all(k == FLOAT16 or k.dtype.char == "b" for k in kinds):
        found = numba_rules.Signature((FLOAT16,) * len(kinds), BOOL if symbol in COMPARISONS else FLOAT16)
    else:
        found = numba_rules.signature(python, kinds)
    if found is None and symbol == "^":
        raise site.refuse(Refusal.CARET)
    if found is None:
        raise wrong_types(site, kinds)
    converted = [cast(site, operand, kind) for operand, kind in zip(operands, found.operands, strict=True)]
    if len(operands) == 1 and found.operands[0].is_integer:
        # numba negates or inverts a narrow integer in its own width, and widens afterwards.
        return cast(site, Compute(op, symbol, python, converted, found.operands[0], site.line), found.result)
    if symbol not in COMPARISONS | {"/"}:
        keeps_type = symbol in ("**", "<<", ">>")  # the exponent, or the number of bits
        converted = [cast(site, converted[0], found.result)] + [
            right if keeps_type else cast(site, right, found.result) for right in converted[1:]
        ]
    count = {"f": flops, "c": complex_flops}.get(found.result.dtype.kind, 0)
    result = Compute(op, symbol, lanewise or python, converted, found.result, site.line, count)
    known = [operand.constant for operand in operands]
    if symbol in COMPARISONS and all(map(_is_literal, known)):
        result.constant = bool(python(*known))  # numba drops a branch that such a test rules out
    elif result.type == INT64 and all(isinstance(value, int | np.integer) for value in known):
        with np.errstate(all="ignore"):
            result.constant = Computed(result.function(*map(np.int64, known)))
    return result


def _is_literal(constant: object) -> bool:
    return constant is not UNKNOWN and not isinstance(constant, Computed)


def truth(site: Site, value: Expression) -> Expression:
    if isinstance(value.type, Scalar):
        result = cast(site, value, BOOL)
        if result is not value and _is_literal(value.constant):
            result.constant = bool(value.constant)
        return result
    if value.constant is None:
        return boolean(False)
    raise site.refuse(Refusal.NO_TRUTH, type=value.type)


def negate(site: Site, value: Expression) -> Expression:
    value = truth(site, value)
    result = Compute(Op.BITWISE, "not", np.logical_not, [value], BOOL, site.line)
    if value.constant is not UNKNOWN:
        result.constant = not value.constant
    return result


def cast(site: Site, value: Expression, kind: Type) -> Expression:
    if value.type == kind:
        return value
    if isinstance(kind, Scalar):
        (source,) = scalar_types(site, [value])
        if source.dtype.kind == "c" and kind.dtype.kind not in "cb":
            raise site.refuse(Refusal.COMPLEX_TO_REAL, type=kind)
        if isinstance(value, Constant):
            return Constant(numerics.convert(value.value, kind.dtype), kind)
        op = Op.RENAME if source.dtype.kind in "iub" and kind.is_integer else Op.CONVERSION
        return Compute(op, "convert", numerics.converter(source.dtype, kind.dtype), [value], kind, site.line)
    return Part(value, "converted", partial(_convert_parts, value.type, kind), kind)


def widen(site: Site, value: Expression, at_least: Type) -> Expression:
    return cast(site, value, merge_types(at_least, value.type) or value.type)


def _convert_parts(source: Type, target: Type, value: Value) -> Value:
    match source, target:
        case Tuple(ours), Tuple(theirs):
            return tuple(map(_convert_parts, ours, theirs, value))
        case Optional(ours), Optional(theirs):
            return value[0], _convert_parts(ours, theirs, value[1])
        case _, Optional(inner):
            return blank(target) if source == NONE else (np.True_, _convert_parts(source, inner, value))
        case _, Scalar(dtype):
            return numerics.convert(value, dtype)
        case (Array(region=region) | Record(region=region), Array() | Record()) if target.region.space != region.space:
            tag = SPACE_TAGS[region.space]
            return (value[0] + tag, *value[1:]) if isinstance(source, Array) else value + tag
    return value


def merge_types(first: Type, second: Type) -> Type | None:
    """The type of something that may be either, or None if there is no such type."""
    if first == second:
        return first
    if isinstance(first, Scalar) and isinstance(second, Scalar):
        return numba_rules.unify(first, second)
    if NONE in (first, second) or isinstance(first, Optional) or isinstance(second, Optional):
        kinds = [kind.inner if isinstance(kind, Optional) else kind for kind in (first, second) if kind != NONE]
        inner = merge_types(kinds[0], kinds[-1])
        return None if inner is None or isinstance(inner, Static) else Optional(inner)
    if isinstance(first, Tuple) and isinstance(second, Tuple) and len(first.items) == len(second.items):
        items = [item for item in map(merge_types, first.items, second.items) if item is not None]
        fits = len(items) == len(first.items) and first.label == second.label
        return Tuple(tuple(items), first.fields if first.fields == second.fields else (), first.label) if fits else None
    if isinstance(first, Array | Record) and isinstance(second, Array | Record):
        one, other = first.region, second.region
        if replace(first, region=other) == second:
            space = one.space if one.space == other.space else "generic"
            return replace(first, region=Region(space, one.roots | other.roots, one.aligned and other.aligned))
    return None


def to_common_type(site: Site, values: Sequence[Expression]) -> list[Expression]:
    kind = values[0].type
    for value in values[1:]:
        merged = merge_types(kind, value.type)
        if merged is None:
            raise site.refuse(Refusal.TWO_TYPES_OF_VALUE, one=kind, other=value.type)
        kind = merged
    return [cast(site, value, kind) for value in values]

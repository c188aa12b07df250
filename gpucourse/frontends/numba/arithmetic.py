"""Operators, conversions and merges of types."""

import ast
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpucourse.frontends.numba import numba_rules
from gpucourse.frontends.numba.builder import Site
from gpucourse.frontends.numba.outer_values import INDICES, Computed, CudaName
from gpucourse.simt import numerics
from gpucourse.simt.ir.expressions import UNKNOWN, Compute, Constant, Expression, Part, conversion
from gpucourse.simt.ir.opcodes import COMPARISONS, Opcode
from gpucourse.simt.ir.types import (
    BOOL,
    FLOAT16,
    INT64,
    NONE,
    Array,
    Optional,
    Record,
    Region,
    Scalar,
    Static,
    Tuple,
    Type,
)
from gpucourse.simt.refusals import Refusal
from gpucourse.simt.semantics.table import fold


class Operator(NamedTuple):
    opcode: Opcode
    python: Callable[..., Any]  # numba's typing rules go by it, and it folds literals
    flops: int = 0
    complex_flops: int = 0


OPERATORS: dict[type[ast.AST], Operator] = {
    ast.Add: Operator(Opcode.ADD, operator.add, flops=1, complex_flops=2),
    ast.Sub: Operator(Opcode.SUBTRACT, operator.sub, flops=1, complex_flops=2),
    ast.Mult: Operator(Opcode.MULTIPLY, operator.mul, flops=1, complex_flops=6),
    ast.Div: Operator(Opcode.DIVIDE, operator.truediv, flops=1, complex_flops=11),
    ast.FloorDiv: Operator(Opcode.FLOORED_QUOTIENT, operator.floordiv, flops=1),
    ast.Mod: Operator(Opcode.FLOORED_REMAINDER, operator.mod, flops=1),
    ast.Pow: Operator(Opcode.POWER, operator.pow, flops=1, complex_flops=6),
    ast.LShift: Operator(Opcode.SHIFT_LEFT, operator.lshift),
    ast.RShift: Operator(Opcode.SHIFT_RIGHT, operator.rshift),
    ast.BitAnd: Operator(Opcode.AND, operator.and_),
    ast.BitOr: Operator(Opcode.OR, operator.or_),
    ast.BitXor: Operator(Opcode.XOR, operator.xor),
    ast.Eq: Operator(Opcode.EQUAL, operator.eq),
    ast.NotEq: Operator(Opcode.NOT_EQUAL, operator.ne),
    ast.Lt: Operator(Opcode.LESS, operator.lt),
    ast.LtE: Operator(Opcode.LESS_OR_EQUAL, operator.le),
    ast.Gt: Operator(Opcode.GREATER, operator.gt),
    ast.GtE: Operator(Opcode.GREATER_OR_EQUAL, operator.ge),
    ast.USub: Operator(Opcode.NEGATE, operator.neg),
    ast.UAdd: Operator(Opcode.UNARY_PLUS, operator.pos),
    ast.Invert: Operator(Opcode.INVERT, operator.invert),
}
IN_FLOAT16 = COMPARISONS | {Opcode.ADD, Opcode.SUBTRACT, Opcode.MULTIPLY, Opcode.DIVIDE, Opcode.NEGATE}
RIGHT_KEEPS_ITS_TYPE = {Opcode.POWER, Opcode.SHIFT_LEFT, Opcode.SHIFT_RIGHT}  # an exponent, or a number of bits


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
    chosen = OPERATORS[type(node)]
    opcode = chosen.opcode
    signature = _signature(site, chosen, scalar_types(site, operands))
    converted = [cast(site, operand, kind) for operand, kind in zip(operands, signature.operands, strict=True)]
    if len(operands) == 1 and signature.operands[0].is_integer:
        # numba negates or inverts a narrow integer in its own width, and widens afterwards.
        return cast(site, Compute(opcode, converted, signature.operands[0], site.line), signature.result)
    if opcode in RIGHT_KEEPS_ITS_TYPE:
        converted[0] = cast(site, converted[0], signature.result)
    elif opcode not in COMPARISONS and opcode is not Opcode.DIVIDE:
        converted = [cast(site, operand, signature.result) for operand in converted]
    flops = {"f": chosen.flops, "c": chosen.complex_flops}.get(signature.result.dtype.kind, 0)
    result = Compute(opcode, converted, signature.result, site.line, flops=flops)
    known = [operand.constant for operand in operands]
    if opcode in COMPARISONS and all(map(_is_literal, known)):
        result.constant = bool(chosen.python(*known))  # numba drops a branch that such a test rules out
    elif result.type == INT64 and all(isinstance(value, int | np.integer) for value in known):
        result.constant = Computed(fold(result, *map(np.int64, known)))
    return result


def _signature(site: Site, chosen: Operator, kinds: tuple[Scalar, ...]) -> numba_rules.Signature:
    fits_float16 = all(kind == FLOAT16 or kind.dtype == np.int8 for kind in kinds)
    if FLOAT16 in kinds and fits_float16 and chosen.opcode in IN_FLOAT16:
        return numba_rules.Signature((FLOAT16,) * len(kinds), BOOL if chosen.opcode in COMPARISONS else FLOAT16)
    signature = numba_rules.signature(chosen.python, kinds)
    if signature is not None:
        return signature
    if chosen.opcode is Opcode.XOR:
        raise site.refuse(Refusal.CARET)
    raise wrong_types(site, kinds)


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
    result = Compute(Opcode.LOGICAL_NOT, [value], BOOL, site.line)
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
        return Compute(conversion(source, kind), [value], kind, site.line, kind.dtype)
    return Part(value, "converted", Opcode.CONVERT_PARTS, kind, value.type, kind)


def widen(site: Site, value: Expression, at_least: Type) -> Expression:
    return cast(site, value, merge_types(at_least, value.type) or value.type)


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

"""C++'s operators and conversions. clang has already spelt out the promotions, so both operands have one type."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpucourse.simt import numerics
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.expressions import Compute, Constant, Expression, Part
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.ir.types import BOOL, FLOAT32, INT64, Scalar, Value


def _divide(left: Value, right: Value) -> Value:
    """Integers are rounded towards zero."""
    if left.dtype.kind == "i":
        return (left - np.fmod(left, right)) // right
    return left // right if left.dtype.kind == "u" else left / right


def select(test: Value, yes: Value, no: Value) -> Value:
    chosen: Value = np.where(test, yes, no)
    return chosen[()]


OPERATORS: dict[str, tuple[Op, Callable[..., Value]]] = {
    "+": (Op.ADD_LIKE, operator.add),
    "-": (Op.ADD_LIKE, operator.sub),
    "*": (Op.MULTIPLY_LIKE, operator.mul),
    "/": (Op.DIVIDE_LIKE, _divide),
    "%": (Op.DIVIDE_LIKE, np.fmod),
    "<<": (Op.BITWISE, operator.lshift),
    ">>": (Op.BITWISE, operator.rshift),
    "&": (Op.BITWISE, operator.and_),
    "|": (Op.BITWISE, operator.or_),
    "^": (Op.BITWISE, operator.xor),
    "==": (Op.COMPARISON, operator.eq),
    "!=": (Op.COMPARISON, operator.ne),
    "<": (Op.COMPARISON, operator.lt),
    "<=": (Op.COMPARISON, operator.le),
    ">": (Op.COMPARISON, operator.gt),
    ">=": (Op.COMPARISON, operator.ge),
    "neg": (Op.BITWISE, operator.neg),
    "~": (Op.BITWISE, operator.invert),
}


def kind_of(value: Expression) -> Scalar:
    assert isinstance(value.type, Scalar)
    return value.type


def number(value: Any, kind: Scalar = INT64) -> Constant:
    """An integer that does not fit wraps round."""
    with np.errstate(all="ignore"):
        typed = np.asarray(value).astype(kind.dtype)[()]
    return Constant(typed, kind, typed.item() if kind.dtype.kind in "iub" else float(typed))


def is_zero(value: Expression) -> bool:
    return isinstance(value, Constant) and value.value == 0


def compute(
    op: Op,
    name: str,
    function: Callable[..., Value],
    operands: Sequence[Expression],
    kind: Scalar,
    line: Line,
    flops: int = 0,
) -> Expression:
    known = [operand.value for operand in operands if isinstance(operand, Constant)]
    if len(known) < len(operands):
        return Compute(op, name, function, operands, kind, line, flops)
    with np.errstate(all="ignore"):
        return number(function(*known), kind)


def operate(symbol: str, line: Line, first: Expression, *others: Expression) -> Expression:
    (op, function), kind = OPERATORS[symbol], kind_of(first)
    operands = [first, *(convert(other, kind, line) for other in others)]
    if kind.is_integer and symbol in ("+", "-") and is_zero(operands[1]):
        return first
    if kind.is_integer and symbol == "+" and is_zero(first):
        return operands[1]
    flops = op in (Op.ADD_LIKE, Op.MULTIPLY_LIKE, Op.DIVIDE_LIKE) and not kind.is_integer
    return compute(op, symbol, function, operands, BOOL if op is Op.COMPARISON else kind, line, int(flops))


def convert(value: Expression, kind: Scalar, line: Line) -> Expression:
    source = kind_of(value)
    if source == kind:
        return value
    if source.dtype.name == "bfloat16" and kind != FLOAT32:  # the upper half of a float, so this step is free
        return convert(convert(value, FLOAT32, line), kind, line)
    op = Op.RENAME if source.dtype.kind in "iub" and kind.is_integer else Op.CONVERSION
    is_plain = "bfloat16" not in (source.dtype.name, kind.dtype.name)
    function = numerics.converter(source.dtype, kind.dtype) if is_plain else lambda x: x.astype(kind.dtype)
    return compute(op, "convert", function, [value], kind, line)


def bits_as(value: Expression, kind: Scalar) -> Expression:
    if value.type == kind:
        return value
    if isinstance(value, Constant):
        return number(np.asarray(value.value).view(kind.dtype), kind)
    return Part(value, "bits", lambda x: np.asarray(x).view(kind.dtype)[()], kind)

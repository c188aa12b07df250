"""C++'s operators and conversions. clang has already spelt out the promotions, so both operands have one type."""

from typing import Any

import numpy as np

from gpucourse.simt.errors import Line
from gpucourse.simt.ir.expressions import Compute, Constant, Expression, Part, conversion
from gpucourse.simt.ir.opcodes import COMPARISONS, Opcode
from gpucourse.simt.ir.types import BOOL, FLOAT32, INT64, Scalar
from gpucourse.simt.semantics.table import fold

OPERATORS = {
    "+": Opcode.ADD,
    "-": Opcode.SUBTRACT,
    "*": Opcode.MULTIPLY,
    "/": Opcode.DIVIDE,
    "%": Opcode.TRUNCATED_REMAINDER,
    "<<": Opcode.SHIFT_LEFT,
    ">>": Opcode.SHIFT_RIGHT,
    "&": Opcode.AND,
    "|": Opcode.OR,
    "^": Opcode.XOR,
    "==": Opcode.EQUAL,
    "!=": Opcode.NOT_EQUAL,
    "<": Opcode.LESS,
    "<=": Opcode.LESS_OR_EQUAL,
    ">": Opcode.GREATER,
    ">=": Opcode.GREATER_OR_EQUAL,
    "neg": Opcode.NEGATE,
    "~": Opcode.INVERT,
}
COUNT_AS_FLOPS = {"+", "-", "*", "/", "%"}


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


def folded(node: Compute) -> Expression:
    """Its value, if all its operands are constants."""
    known = [operand.value for operand in node.operands if isinstance(operand, Constant)]
    if len(known) < len(node.operands):
        return node
    return number(fold(node, *known), kind_of(node))


def operate(symbol: str, line: Line, first: Expression, *others: Expression) -> Expression:
    opcode, kind = OPERATORS[symbol], kind_of(first)
    if opcode is Opcode.DIVIDE and kind.is_integer:
        opcode = Opcode.TRUNCATED_QUOTIENT
    operands = [first, *(convert(other, kind, line) for other in others)]
    if kind.is_integer and symbol in ("+", "-") and is_zero(operands[1]):
        return first
    if kind.is_integer and symbol == "+" and is_zero(first):
        return operands[1]
    is_a_flop = symbol in COUNT_AS_FLOPS and not kind.is_integer
    return folded(Compute(opcode, operands, BOOL if opcode in COMPARISONS else kind, line, flops=int(is_a_flop)))


def convert(value: Expression, kind: Scalar, line: Line) -> Expression:
    source = kind_of(value)
    if source == kind:
        return value
    if source.dtype.name == "bfloat16" and kind != FLOAT32:  # the upper half of a float, so this step is free
        return convert(convert(value, FLOAT32, line), kind, line)
    return folded(Compute(conversion(source, kind), [value], kind, line, kind.dtype))


def bits_as(value: Expression, kind: Scalar) -> Expression:
    if value.type == kind:
        return value
    if isinstance(value, Constant):
        return number(np.asarray(value.value).view(kind.dtype), kind)
    return Part(value, "bits", Opcode.BITS_AS, kind, kind.dtype)

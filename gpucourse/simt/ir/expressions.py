"""Nodes that give a value."""

from collections.abc import Callable, Sequence
from typing import Any

from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Op, Operand, Operation, Slot, unit_for
from gpucourse.simt.ir.types import Scalar, Static, Tuple, Type, Value

UNKNOWN: Any = object()


class Expression:
    type: Type
    origin: tuple[Operand, ...]  # what a warp must wait for before it can use the value
    constant: Any = UNKNOWN  # the Python value, where the language knows it at compile time


def origins(expressions: Sequence[Expression]) -> tuple[Operand, ...]:
    return tuple(operand for expression in expressions for operand in expression.origin)


class Constant(Expression):
    def __init__(self, value: Value, kind: Type, constant: Any = UNKNOWN) -> None:
        self.value, self.type, self.constant = value, kind, constant
        self.origin = (str(value),)


class Variable(Expression):
    def __init__(self, slot: Slot, constant: Any = UNKNOWN) -> None:
        self.slot, self.type = slot, slot.type
        self.constant = slot.type.value if isinstance(slot.type, Static) else constant
        self.origin = (slot,)


class MaybeUnset(Variable):
    """A variable that some path leaves without a value."""

    def __init__(self, slot: Slot, line: Line) -> None:
        super().__init__(slot)
        self.line = line


class Save(Expression):
    """Give a value, and also keep it in a variable."""

    def __init__(self, slot: Slot, value: Expression, line: Line, assigns: str = "") -> None:
        self.assigns = assigns  # the variable's name, if this is an assignment in the source
        self.slot, self.value, self.type, self.constant = slot, value, value.type, value.constant
        self.origin = (slot,)
        self.operation = Operation(Op.MOVE, line, operands=value.origin, target=slot)


class Then(Expression):
    """Evaluate some expressions for their effects, then give the last one's value."""

    def __init__(self, *parts: Expression) -> None:
        *self.effects, self.last = parts
        self.type, self.origin, self.constant = self.last.type, self.last.origin, self.last.constant


class Pack(Expression):
    def __init__(self, items: Sequence[Expression], fields: tuple[str, ...] = (), label: str = "") -> None:
        self.items = items
        self.type, self.origin = Tuple(tuple(item.type for item in items), fields, label), origins(items)
        if not label and all(item.constant is not UNKNOWN for item in items):
            self.constant = tuple(item.constant for item in items)


class Part(Expression):
    """A piece of a value that costs a GPU nothing to get, such as a tuple's item or an array's shape."""

    def __init__(self, whole: Expression, label: str, take: Callable[[Value], Value], kind: Type) -> None:
        self.whole, self.take, self.type = whole, take, kind
        self.origin = (*whole.origin, label)


class Compute(Expression):
    """Arithmetic: `function` of the operands, lane by lane."""

    def __init__(
        self,
        op: Op,
        name: str,
        function: Callable[..., Value],
        operands: Sequence[Expression],
        kind: Type,
        line: Line,
        flops: int = 0,
    ) -> None:
        self.function, self.operands, self.type, self.flops = function, operands, kind, flops
        unit = unit_for(kind, *(operand.type for operand in operands))
        size = kind.dtype.itemsize if isinstance(kind, Scalar) else 0
        self.operation = Operation(op, line, name, origins(operands), unit=unit, size=size)
        self.origin = (self.operation,)


class Intrinsic(Expression):
    """An operation that depends on which lanes run it, such as reading threadIdx or waiting at a barrier.

    `function` gets the batch, the lanes and the line before the operands.
    """

    def __init__(
        self,
        op: Op,
        name: str,
        function: Callable[..., Value],
        operands: Sequence[Expression],
        kind: Type,
        line: Line,
        size: int = 0,
    ) -> None:
        self.function, self.operands, self.type = function, operands, kind
        self.operation = Operation(op, line, name, origins(operands), size=size)
        self.origin = (self.operation,)


class Choose(Expression):
    """`a if test else b`, and so also `and` and `or`. Each lane evaluates only the side that it takes."""

    def __init__(self, test: Expression, if_true: Expression, if_false: Expression, line: Line) -> None:
        self.test, self.if_true, self.if_false, self.type = test, if_true, if_false, if_true.type
        self.operation = Operation(Op.SELECTION, line, "select", origins([test, if_true, if_false]))
        self.origin = (self.operation,)

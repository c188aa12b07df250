"""What an expression stands for while it is translated: an rvalue, or an lvalue that says where a value is.

An rvalue is a tree of plain arithmetic on variables, so it can be evaluated later, or twice. Whatever has an effect, a
load included, is written out as a statement at once. Every function is inlined, so a reference, and `this`, are simply
the lvalue that they were bound to. "Item" is Wirth's name for such a description.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field

from gpucourse.frontends.cpp.c_types import CType
from gpucourse.frontends.cpp.syntax import Node
from gpucourse.simt.ir.accesses import Subscript
from gpucourse.simt.ir.allocations import Allocation
from gpucourse.simt.ir.expressions import Expression
from gpucourse.simt.ir.operations import Slot


@dataclass(frozen=True)
class Pointer:
    """The number of an allocation, and a byte offset into it. `targets` are the allocations that it may point into."""

    allocation: Expression
    offset: Expression
    targets: frozenset[Allocation]
    subscripts: tuple[Subscript, ...] = ()  # those that led here, which are checked if it is followed
    # Of the pointer of an lvalue: how the source writes that lvalue, and whether its type is volatile.
    text: str = field(default="", compare=False)
    is_volatile: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class InRegister:
    """A number. `owner` is the declaration of the whole variable that it is part of."""

    slot: Slot
    owner: Hashable
    starts_unset: bool = False
    constant: Expression | None = None  # its value, if that is known and cannot change


@dataclass(eq=False)
class PointerInRegisters:
    allocation: Slot
    offset: Slot
    owner: Hashable
    key: Hashable
    was_read: bool = False


@dataclass(frozen=True)
class InMemory:
    pointer: Pointer
    type: CType


@dataclass(frozen=True)
class StructInRegisters:
    """A struct whose address nobody needs, so that each of its members can be a variable of its own."""

    items: dict[str, "Item"]
    type: CType
    owner: Hashable


@dataclass(frozen=True)
class ConditionalLvalue:
    """The lvalue `test ? yes : no`."""

    test: Expression
    yes: "Item"
    no: "Item"
    type: CType
    owner: Hashable


@dataclass(frozen=True)
class FunctionValue:
    """A function as a value. A lambda has the variables that it `captured`."""

    function: Node | None
    captured: dict[int, "Item"] = field(default_factory=dict)


# Bytes are a string literal, and None is void.
Item = (
    Expression
    | Pointer
    | InRegister
    | PointerInRegisters
    | InMemory
    | StructInRegisters
    | ConditionalLvalue
    | FunctionValue
    | bytes
    | None
)

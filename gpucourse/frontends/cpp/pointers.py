"""Pointers, and the allocations that they may point into.

Each pointer variable has a set of targets, which decides the memory space of its accesses. If the set grows after the
variable has been read, as when two buffers are swapped in a loop, the pass starts again.
"""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from gpucourse.frontends.cpp.arithmetic import convert, number, operate
from gpucourse.frontends.cpp.c_types import CType
from gpucourse.frontends.cpp.items import Pointer
from gpucourse.frontends.cpp.translator import StartAgain, Translator
from gpucourse.simt.ir.allocations import NULL, Allocation
from gpucourse.simt.ir.expressions import Expression
from gpucourse.simt.ir.types import INT64, Region, Space
from gpucourse.text.language import tr

OFFSET_BITS = 40  # in memory, a pointer is one number: its allocation, and then its offset
STORED = "the pointers that are stored in memory"
CAST = "the pointers that are cast to numbers"


def start_of(allocation: Allocation) -> Pointer:
    return Pointer(number(allocation.number), number(0), frozenset({allocation}))


NULL_POINTER = start_of(NULL)


def allocate(t: Translator, key: Hashable, name: str, space: Space, kind: CType, alignment: int = 1) -> Allocation:
    """In global memory it is placed at the launch, and so is shared memory of no fixed size."""
    if key not in t.known.allocations:
        element = kind.innermost
        dtype = element.scalar.dtype if element.scalar else np.dtype((np.void, element.size))
        placement = None
        if space != "global" and min(kind.shape, default=0) >= 0:
            placement = t.known.spaces[space].declare(
                key, name, kind.shape or (1,), dtype, max(alignment, kind.alignment)
            )
        t.known.allocations[key] = Allocation(len(t.known.allocations), name, space, element.size, placement)
    return t.known.allocations[key]


def region_of(pointer: Pointer) -> Region:
    targets = pointer.targets - {NULL}
    spaces = {target.space for target in targets} or {"global"}
    roots, is_restricted = frozenset(target.root for target in targets), [a.is_restricted for a in targets] == [True]
    return Region(spaces.pop() if len(spaces) == 1 else "generic", roots, is_restricted=is_restricted)


def name_of(pointer: Pointer) -> str:
    return " or ".join(sorted({target.name for target in pointer.targets - {NULL}})) or NULL.name


def moved(t: Translator, pointer: Pointer, count: Expression, size: int = 1, symbol: str = "+") -> Pointer:
    distance = convert(count, INT64, t.line)
    distance = distance if size == 1 else operate("*", t.line, distance, number(size))
    return replace(pointer, offset=operate(symbol, t.line, pointer.offset, distance))


def held(t: Translator, pointer: Pointer) -> Pointer:
    return Pointer(t.hold(pointer.allocation), t.hold(pointer.offset), pointer.targets)


def widen(t: Translator, key: Hashable, pointer: Pointer, was_read: bool) -> None:
    if not pointer.targets <= t.known.targets[key]:
        t.known.targets[key] |= pointer.targets
        if was_read:
            raise StartAgain


def among(t: Translator, key: Hashable, allocation: Expression, offset: Expression) -> Pointer:
    targets = t.known.targets[key] or frozenset({NULL})
    return Pointer(number(next(iter(targets)).number) if len(targets) == 1 else allocation, offset, targets)


def as_number(t: Translator, pointer: Pointer) -> Expression:
    return operate("+", t.line, operate("<<", t.line, pointer.allocation, number(OFFSET_BITS)), pointer.offset)


def packed(t: Translator, pointer: Pointer, key: str = STORED) -> Expression:
    widen(t, key, pointer, t.has_loaded_a_pointer)
    return as_number(t, pointer)


def unpacked(t: Translator, value: Expression, key: str = STORED) -> Pointer:
    t.has_loaded_a_pointer = True
    rounded = operate("+", t.line, value, number(1 << OFFSET_BITS - 1))  # an offset may be negative
    allocation = t.hold(operate(">>", t.line, rounded, number(OFFSET_BITS)))
    return among(
        t, key, allocation, operate("-", t.line, value, operate("<<", t.line, allocation, number(OFFSET_BITS)))
    )


def _moved_by_its_start(t: Translator, pointer: Pointer, symbol: str) -> Pointer:
    """A declared array need not start at a round address, and the low bits of a number must show that."""
    for target in sorted(pointer.targets, key=lambda target: target.number):
        if target.placement and target.placement.address:
            is_own = operate("==", t.line, pointer.allocation, number(target.number))
            pointer = moved(t, pointer, is_own, target.placement.address, symbol)
    return pointer


def to_number(t: Translator, pointer: Pointer) -> Expression:
    return packed(t, _moved_by_its_start(t, pointer, "+"), CAST)


def from_number(t: Translator, value: Expression) -> Pointer:
    """It may point wherever a pointer that was cast to a number did, as when code rounds an address, or nowhere."""
    if not t.known.targets[CAST]:
        raise t.not_run(tr("pointers that are made from a number that never was a pointer"))
    t.known.targets[CAST] |= {NULL}
    return _moved_by_its_start(t, unpacked(t, t.hold(convert(value, INT64, t.line)), CAST), "-")

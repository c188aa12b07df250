"""Follow an index back through the source's variables, to see whether it was read from memory."""

from collections.abc import Iterator
from typing import NamedTuple

from gpucourse.simt.ir.operations import Op, Operand, Operation, Slot
from gpucourse.simt.outline import Outline

ENDS_THE_TRAIL = {Op.ADDRESS, Op.COMPARISON, Op.LOAD, Op.ATOMIC}  # their operands do not say how large the result is


class IndexOrigin(NamedTuple):
    """What a subscript makes one of its indices from."""

    subscript: Operation
    operands: tuple[Operand, ...]

    @property
    def text(self) -> str:
        """The variable that holds the index, or a word to stand for it."""
        match self.operands:
            case (Slot(name=name),) if name.isidentifier():
                return name
        return "index"

    def loaded_from(self, outline: Outline) -> list[str]:
        """The names of arrays. Local memory does not count, because C++ keeps some plain variables there."""
        pending = [(operand, outline.position(self.subscript)) for operand in self.operands]
        seen, names = set(), set()
        while pending:
            operand, position = use = pending.pop()
            if use in seen or isinstance(operand, str):
                continue
            seen.add(use)
            if isinstance(operand, Slot):
                pending += _assignments(outline, operand, position)
            elif operand.kind is Op.LOAD and operand.space != "local":
                names.add(operand.name)
            elif operand.kind not in ENDS_THE_TRAIL:
                pending += [(earlier, position) for earlier in operand.operands]
        return sorted(names)


def _assignments(outline: Outline, slot: Slot, position: int) -> Iterator[tuple[Operation, int]]:
    """Those before `position` whose value the variable may still hold there, each with its own position."""
    reader = outline.operations[position]
    for earlier in reversed(range(position)):
        operation = outline.operations[earlier]
        if operation.target is slot:
            yield operation, earlier
            always_runs = outline.enclosing(operation) == outline.enclosing(operation, reader)
            if always_runs:
                return

"""Where each operation stands in a kernel, once its functions are inlined: in which order, and inside what."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from gpucourse.simt.ir.operations import Op, Operand, Operation


class Construct(NamedTuple):
    """An `if`, with both its arms, or a loop."""

    test: Operation
    is_loop: bool


class Outline:
    def __init__(self) -> None:
        self.operations: list[Operation] = []  # in the order of the source
        self.flags: set[Operation] = set()  # volatile accesses that work as atomics do
        self.signals: set[Operation] = set()  # flags, and atomics on an array whose atomics some thread looks at
        self.observers: set[Operation] = set()  # signals whose result steers the thread
        self.waits: set[Operation] = set()  # reads that a loop repeats until another thread changes the value
        self.seeds: set[Operation] = set()  # plain reads that only give a compare-and-swap loop its first guess
        self.generator_accesses: set[Operation] = set()  # those of a random generator to its state
        self._enclosing: list[tuple[Construct, ...]] = []
        self._positions: dict[Hashable, int] = {}
        self._open: tuple[Construct, ...] = ()

    def add(self, operation: Operation) -> None:
        self._positions.setdefault(_identity(operation), len(self.operations))
        self.operations.append(operation)
        self._enclosing.append(self._open)

    @contextmanager
    def inside(self, construct: Construct) -> Iterator[None]:
        outer, self._open = self._open, (*self._open, construct)
        yield
        self._open = outer

    def position(self, operation: Operation) -> int:
        return self._positions[_identity(operation)]

    def enclosing(self, *operations: Operation) -> list[Construct]:
        """What all of them are inside, outermost first."""
        first, *others = (self._enclosing[self.position(operation)] for operation in operations)
        return [construct for construct in first if all(construct in other for other in others)]

    def is_flag(self, site: Operation) -> bool:
        return site.is_volatile and self.operations[self.position(site)] in self.flags

    def is_signal(self, site: Operation) -> bool:
        return self.operations[self.position(site)] in self.signals

    def is_observer(self, site: Operation) -> bool:
        return self.operations[self.position(site)] in self.observers

    def is_wait(self, site: Operation) -> bool:
        return self.operations[self.position(site)] in self.waits

    def is_seed(self, site: Operation) -> bool:
        return self.operations[self.position(site)] in self.seeds

    def is_generator_access(self, site: Operation) -> bool:
        return self.operations[self.position(site)] in self.generator_accesses

    def may_diverge(self, construct: Construct) -> bool:
        """Whether its test may differ between the threads of a block."""
        return construct.test in self._thread_dependent

    def stored_value(self, store: Operation) -> Operation | None:
        """The operation that works out what a store writes, behind any variables and conversions."""
        value = store.operands[-1]
        for operation in reversed(self.operations[: self.position(store)]):
            if value not in (operation, operation.target):
                continue
            if operation.kind not in (Op.MOVE, Op.CONVERSION, Op.RENAME) or not operation.operands:
                return operation
            value = operation.operands[0]
        return None

    def made_from(self, load: Operation, store: Operation) -> list[Operation]:
        """The operations between the two that use what the load has read, directly or through others."""
        first = self.position(load)
        carriers: set[Operand | None] = {self.operations[first]}
        found = []
        for operation in self.operations[first + 1 : self.position(store)]:
            if not carriers.isdisjoint(operation.operands):
                carriers.update([operation, operation.target])
                found.append(operation)
        return found

    @cached_property
    def _thread_dependent(self) -> set[Operand | None]:
        return thread_dependent(self.operations)


def thread_dependent(operations: Sequence[Operation]) -> set[Operand | None]:
    """The operations and variables that are made from the thread's own number."""
    found: set[Operand | None] = {operation for operation in operations if _is_per_thread(operation)}
    size = None
    while size != len(found):
        size = len(found)
        for operation in operations:
            if operation.kind is not Op.BARRIER and not found.isdisjoint(operation.operands):
                found.update([operation, operation.target])
    return found


def _is_per_thread(operation: Operation) -> bool:
    return operation.kind is Op.ATOMIC or (operation.kind is Op.INDEX and not operation.name.startswith("blockIdx"))


def _identity(operation: Operation) -> Hashable:
    """An access that may go to any memory space has a copy for each, and the copies stand where it does."""
    return operation.kind, operation.line, operation.name, operation.operands

"""Machine instructions, and the values that pass between them."""

from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Operation

MEMORY = ("load", "store", "atomic")


class MachineInstruction(NamedTuple):
    kind: str  # an arithmetic pipe, or load, store, atomic, shuffle, barrier, or control for a branch
    slots: int  # machine instructions in this one, issued back to back
    waits_for: tuple[int, ...]
    line: Line
    event: int  # its position in the representative block, where it finds its weight and an access its addresses
    size: int = 0  # of an access, its bytes a lane; 0 for a spill


@dataclass(eq=False, slots=True)
class RuntimeValue:
    """A value that is not a compile-time constant. A parameter has no producer."""

    producers: tuple["Pending", ...] = ()
    load_depth: int = 0  # the loads in a row that it depends on; 0 if it does not come from memory
    is_counter: bool = False  # it changes only with a loop's counter
    serial: int = field(default_factory=count().__next__)


class LinearSum(NamedTuple):
    """An integer that is not worked out until it is needed. In an index, its constant part costs nothing."""

    terms: frozenset[tuple[RuntimeValue, int]]
    constant: int

    def oldest_first(self) -> list[tuple[RuntimeValue, int]]:
        """A set's own order follows addresses in memory, and would make the program differ from run to run."""
        return sorted(self.terms, key=lambda term: term[0].serial)


Input = RuntimeValue | LinearSum | int | str  # a string is any other constant
Inputs = tuple[Input, ...]


@dataclass(eq=False)
class Pending:
    """An instruction whose position in the program is not yet fixed."""

    kind: str
    slots: int
    producers: tuple["Pending", ...]
    operation: Operation
    event: int
    group: int  # instructions may be reordered only within one group
    words: int  # registers for its result
    size: int = 0
    after: list["Pending"] = field(default_factory=list)  # accesses that may touch the same memory
    base: object = None  # of an access: others with the same base are a constant distance away
    is_paired: bool = False  # it works out both halves of a half2
    is_ldmatrix: bool = False

    @property
    def is_global_load(self) -> bool:
        """Into a register. An asynchronous copy writes shared memory, so it stays where it is."""
        return self.kind == "load" and self.operation.space == "global" and not self.operation.is_async


@dataclass(frozen=True)
class SourceRewrites:
    """What a compiler cannot do and a programmer can. `advise` asks what each would gain."""

    index_by_constants: bool = False  # so that every local array lives in registers
    load_ahead: bool = False  # whatever stores, tests and other loads lie in between
    larger_blocks: bool = False  # with `load_ahead`, in Triton: a pass of a loop does four times its present work


AS_WRITTEN = SourceRewrites()

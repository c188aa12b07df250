"""Check the reads of variables that may have no value, except those that only go into a shuffle.

In `if (lane == 0) x = ...; x = __shfl_sync(mask, x, 0)` most lanes pass a value that they never set, and nobody takes
it. So the shuffle is told which lanes have set theirs, and a lane that takes any other gets junk.
"""

from collections import Counter, defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np

from gpucourse.simt.ir.expressions import MaybeUnset
from gpucourse.simt.lowering.drafts import Atom, Drafts, RegisterAssignment
from gpucourse.simt.machine import threads
from gpucourse.simt.program import Register


class _CheckedRead(NamedTuple):
    was_set: Register
    check: RegisterAssignment


class UnsetReads:
    def __init__(self, drafts: Drafts) -> None:
        self._drafts = drafts
        self._read_in: dict[Atom, _CheckedRead] = {}  # by each register that holds what was read
        self._shuffled: set[Atom] = set()
        self._harmless_uses: Counter[Atom] = Counter()  # of each register: copies and shuffles

    def read(self, node: MaybeUnset, variable: Register, is_set: Register) -> Register:
        drafts = self._drafts
        was_set = drafts.compute("{}", is_set)
        drafts.call(partial(threads.check_set, node.slot.name, node.line), "batch", "lanes", was_set)
        read = _CheckedRead(was_set, check=drafts.assignments[-1])
        value = drafts.compute("{}", variable)
        self._read_in[value] = read
        return value

    def copied(self, source: Atom, target: Register) -> None:
        """As it is, or as another type."""
        self._read_in.pop(target, None)
        if source in self._read_in:
            self._read_in[target] = self._read_in[source]
            self._harmless_uses[source] += 1

    def shuffled(self, value: Atom) -> Register:
        """Return the register that says which lanes have set the value."""
        if value not in self._read_in:
            return self._drafts.in_register(self._drafts.constant(np.True_))
        self._shuffled.add(value)
        self._harmless_uses[value] += 1
        return self._read_in[value].was_set

    def drop_needless_checks(self) -> None:
        if not self._shuffled:
            return
        drafts = self._drafts
        uses = Counter[Atom](register for assignment in drafts.assignments for register in assignment.reads)
        writes = Counter[Atom | None](assignment.target for assignment in drafts.assignments)
        holders: defaultdict[_CheckedRead, set[Atom]] = defaultdict(set)
        for register, read in self._read_in.items():
            holders[read].add(register)
        needless = set()
        for read, registers in holders.items():
            has_no_other_use = all(uses[own] == self._harmless_uses[own] and writes[own] == 1 for own in registers)
            if has_no_other_use and registers & self._shuffled:
                needless.add(read.check)
        for assignments in drafts.basic_blocks.values():
            assignments[:] = [assignment for assignment in assignments if assignment not in needless]

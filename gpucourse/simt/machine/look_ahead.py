"""Run one thread ahead through a long loop, alone, to see whether the loop will reach the limit on iterations.

It runs only the loop's slice (`lowering/slicing.py`), on plain numbers, so an iteration takes microseconds whatever
the size of the launch. The verdict is the one that the whole batch would come to, only sooner. Nothing is changed.
"""

import copy
from collections import Counter
from collections.abc import Callable, Hashable

import numpy as np

from gpucourse.simt.ir.types import Space, Value
from gpucourse.simt.lanes import Lanes, PackedLayout
from gpucourse.simt.machine.batch import Batch
from gpucourse.simt.machine.groups import Group
from gpucourse.simt.machine.tallies import Tallies
from gpucourse.simt.program import BasicBlock, Fork, Goto, LoopInfo, LoopSlice, Recurse, Register, Sync
from gpucourse.simt.sanitizer.hazard_log import HazardLog

MAX_NEW_ADDRESSES = 1000  # each costs as much as in the batch, so a thread that walks through memory gives up
MAX_STATES = 128  # that are compared, to find a loop that repeats itself


class GiveUp(Exception):
    """Only the whole batch can tell how the loop goes on."""


class LoneThread:
    """The first thread of a group that is about to go round a loop again."""

    def __init__(self, batch: Batch, group: Group, body: BasicBlock) -> None:
        self._batch = _without_effects(batch)
        self._lanes = Lanes(PackedLayout(group.lanes.layout.whole, group.lanes.ids[:1]))
        self._body = body
        self._registers = {register: _first(group.values[register], group.lanes) for register in body.live}
        self._latest_calls: dict[Register, tuple[Value, Value]] = {}  # the inputs, and the result
        self._loaded: dict[Hashable, Value] = {}
        self._stored: dict[Hashable, Value] = {}
        self._new_addresses = 0
        self.iterations: Counter[LoopInfo] = Counter()

    def find_endless(self, loop: LoopInfo, iterations: int) -> LoopInfo | None:
        """Go on after so many `iterations`. Return this loop, or one inside it, if that reaches the limit."""
        assert loop.slice is not None
        self.iterations[loop] = iterations
        try:
            endless = self._run(loop, loop.slice)
        except GiveUp:
            return None
        # What it stores is its own, or there is a race. What it only loads, another thread in the loop may store.
        if loop.slice.has_stores and not self._loaded.keys() <= self._stored.keys():
            return None
        return endless

    def _run(self, loop: LoopInfo, own: LoopSlice) -> LoopInfo | None:
        batch, lanes, registers, iterations = self._batch, self._lanes, self._registers, self.iterations
        limit = batch.run.limits.max_iterations
        steps, current = own.steps(), self._body
        states: set[Value] = set()
        while step := steps.get(current):
            test = step(self, batch, lanes, registers)
            end = current.end
            if isinstance(end, Fork):
                current = end.yes if test else end.no
                if test and end.enters:
                    iterations[end.enters] = 0
                elif test and end.repeats:
                    iterations[end.repeats] += 1
                    if end.repeats is loop and len(states) < MAX_STATES and not own.has_stores:
                        state = tuple(registers[register] for register in loop.state)
                        if state in states:  # it waits, or is stuck. The batch will soon say which.
                            raise GiveUp
                        states.add(state)
                    if iterations[end.repeats] >= limit and not end.repeats.always_ends:
                        return end.repeats
            elif isinstance(end, Goto | Sync | Recurse):
                current = end.target
            else:
                break
        return None

    # What a slice calls.

    def call(self, target: Register, inputs: Value, compute: Callable[[], Value], is_address: bool) -> Value:
        """For what needs the machine, which is slow. Mostly its inputs are those of the last iteration."""
        latest_inputs, result = self._latest_calls.get(target, (None, None))
        if inputs != latest_inputs:
            if is_address:
                self._count_new_address()
            result = _first(compute(), self._lanes)
            self._latest_calls[target] = inputs, result
        return result

    def load(self, space: Space, address: Value, compute: Callable[[], Value]) -> Value:
        offset, shift = address
        key = space, int(offset + shift)
        if key in self._stored:
            return self._stored[key]
        if key not in self._loaded:
            self._count_new_address()
            self._loaded[key] = _first(compute(), self._lanes)
        return self._loaded[key]

    def store(self, space: Space, address: Value, value: Value) -> None:
        offset, shift = address
        self._stored[space, int(offset + shift)] = value

    def _count_new_address(self) -> None:
        self._new_addresses += 1
        if self._new_addresses > MAX_NEW_ADDRESSES:
            raise GiveUp


def _first(value: Value, lanes: Lanes) -> Value:
    if isinstance(value, tuple):
        return tuple(_first(item, lanes) for item in value)
    if isinstance(value, np.ndarray):
        return lanes.flat(value)[0] if value.ndim else value[()]
    return value


def _without_effects(batch: Batch) -> Batch:
    """A batch with the same memory, whose counts, records and hazards go nowhere."""
    scratch, run = copy.copy(batch), copy.copy(batch.run)
    run.hazards = HazardLog(run.launch)
    scratch.run = run
    scratch.tallies = Tallies(run.program.code)
    scratch.sites = [make() for make in run.program.code.sites]
    scratch.checkers = {}
    scratch.uncounted = set()
    scratch.record = lambda event: None
    return scratch

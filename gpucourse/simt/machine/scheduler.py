"""The engine's main loop: it runs one basic block at a time, for a group of lanes.

It always takes the group that is furthest back in the source. That one rule makes lanes rejoin: whoever reaches the
end of an `if` or a loop first waits there, because the others are still behind.

Two things suspend a group. Lanes whose loop waits for another thread are parked until memory changes (`loops.py`).
And at a barrier or a shuffle, lanes may be held until the others come (`meetings.py`).
"""

import math
from collections.abc import Sequence

import numpy as np

from gpucourse.simt.errors import Line
from gpucourse.simt.ir.types import Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.machine.batch import Batch
from gpucourse.simt.machine.groups import Group, merge, pack
from gpucourse.simt.machine.loop_sampling import LoopSkipper, skipper_for
from gpucourse.simt.machine.sync import WaitingRoom
from gpucourse.simt.machine.termination import Deadlock, LoopWatch
from gpucourse.simt.program import BasicBlock, Fork, Goto, LoopInfo, Meet, Recurse, Return, Routine
from gpucourse.simt.refusals import Refusal

DEEPEST_RECURSION = 200
ITERATIONS_A_TICK = 64
LONGEST_QUEUE = 64  # of groups at one block, before they are merged to save memory
MIN_TO_PACK = 1024  # places; below that, idle lanes cost less than packing does


class Scheduler:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self._ready: dict[int, list[Group]] = {}  # by the number of the block that they run next
        self._first_ready = math.inf
        self._loops: dict[LoopInfo, LoopWatch] = {}
        self._skippers: dict[LoopInfo, LoopSkipper | None] = {}
        self._parked: list[tuple[BasicBlock, Group, LoopWatch]] = []
        self._room = WaitingRoom(batch)
        self._returned: list[Group] = []

    def run(self, routine: Routine, lanes: Lanes, arguments: Sequence[Value]) -> Group | None:
        """If the routine returns a value, give the lanes that came back, with that value in register 0."""
        batch, warps, threads = self.batch, self.batch.tallies.warps, self.batch.tallies.threads
        steps = batch.steps
        group = Group(lanes, routine.blanks | dict(zip(routine.parameters, arguments, strict=True)))
        block: BasicBlock | None = routine.entry
        while block:
            lanes = group.lanes
            if block.per_warp:
                warps[block.number] += lanes.warps
                steps[lanes] += block.steps
            threads[block.number] += lanes.threads
            test = block.code and block.code(batch, lanes, group.values)
            match end := block.end:
                case Fork():
                    block = self._fork(end, group, test)
                case Goto():
                    block = end.target
                case Meet():
                    block = self._room.arrive(block, group)
                case Recurse():
                    block = self._recurse(end, group)
                case Return():
                    self._returned.append(Group(lanes, {0: group.values[end.result]}))
                    block = None
                case _:
                    batch.end_threads(lanes)
                    block = None
            if block is None or block.number >= self._first_ready or self._parked or self._room.held:
                if block:
                    self._queue(block, group)
                block, group = self._next() or (None, group)
        return merge(self._returned, [0], batch.everyone) if self._returned else None

    def _fork(self, fork: Fork, group: Group, test: Value) -> BasicBlock | None:
        """Carry on with the lanes that say yes, and queue the others."""
        lanes, uneven = group.lanes, False
        if test.ndim:
            yes, no = self.batch.split(lanes, test)
            if yes is None:
                return fork.no
            if no is not None:
                if fork.line:  # a warp diverges when it has lanes on both sides, and then it is counted twice here
                    self.batch.tallies.lines[fork.line]["divergent_branches"] += yes.warps + no.warps - lanes.warps
                self._queue(fork.no, group.part(no))
                group.lanes = yes
            uneven = test.size == lanes.layout.size
        elif not test:
            return fork.no
        if fork.enters:
            self._loops[fork.enters] = LoopWatch(fork.enters, self.batch)
            self._skippers[fork.enters] = skipper_for(fork.enters.regular, self.batch, group)
        elif fork.repeats:
            watch = self._loops[fork.repeats]
            self._tick(fork.repeats.line)
            if watch.is_needed and watch.is_waiting(group):
                self._parked.append((fork.yes, Group(group.lanes, group.values), watch.parked()))
                self.batch.run.has_waited = self._room.is_scattered = True
                return None
            if skipper := self._skippers[fork.repeats]:
                skipper.go_round(group)
            # Packing loses the small shapes, so it waits longer where values may have them.
            size = lanes.layout.size
            if size >= MIN_TO_PACK and group.lanes.count < size * (0.7 if uneven and group.lanes is not lanes else 0.1):
                packed = pack(group, fork.yes.live)
                group.lanes, group.values = packed.lanes, packed.values
        return fork.yes

    def _recurse(self, call: Recurse, group: Group) -> BasicBlock | None:
        batch = self.batch
        if batch.depth == DEEPEST_RECURSION:
            raise Refusal.RECURSION_TOO_DEEP(call.line, who=batch.name_first(group.lanes), limit=DEEPEST_RECURSION)
        batch.depth += 1
        back = Scheduler(batch).run(call.routine, group.lanes, [group.values[operand] for operand in call.operands])
        batch.depth -= 1
        self._tick(call.line)
        if back is None:
            return None
        if back.lanes is not group.lanes:  # some threads ended in there, or a loop packed them
            caller = merge([group], [r for r in call.target.live if r != call.result], batch.everyone, unpack=True)
            back = merge([back], [0], batch.everyone, unpack=True)
            group.lanes, group.values = back.lanes, caller.values
        group.values[call.result] = back.values[0]
        return call.target

    def _tick(self, line: Line) -> None:
        """Only loops and recursion can make a kernel take long."""
        run = self.batch.run
        run.iterations += 1
        if run.iterations % ITERATIONS_A_TICK == 0:
            self.batch.settle()
            if run.iterations > run.limits.total_iterations:
                raise Refusal.TOO_MUCH_WORK(line, limit=run.limits.total_iterations)

    def _queue(self, block: BasicBlock, group: Group) -> None:
        queue = self._ready.setdefault(block.number, [])
        queue.append(group)
        if len(queue) > LONGEST_QUEUE:
            queue[:] = [merge(queue, block.live, self.batch.everyone)]
        self._first_ready = min(self._first_ready, block.number)

    def _next(self) -> tuple[BasicBlock, Group] | None:
        if self._parked:
            parked, self._parked = self._parked, []
            for block, group, watch in parked:
                if watch.memory_has_changed():
                    self._loops[watch.cycle].look_again_soon()
                    self._queue(block, group)
                else:
                    self._parked.append((block, group, watch))
        while self._room.held and self._first_ready >= self._room.patience():
            released = self._room.release(insist=not self._parked)
            if not released:
                break
            for block, group in released:
                self._queue(block, group)
        if not self._ready:
            if self._parked:
                _, group, watch = self._parked[0]
                raise Deadlock(watch.cycle, self.batch, group.lanes)
            return None
        block = self.batch.run.program.code.blocks[int(self._first_ready)]
        queue = self._ready.pop(block.number)
        self._first_ready = min(self._ready, default=math.inf)
        return block, queue[0] if len(queue) == 1 else merge(queue, block.live, self.batch.everyone)


def run_batch(batch: Batch) -> None:
    with np.errstate(all="ignore"):  # a GPU overflows and divides by zero in silence
        Scheduler(batch).run(batch.run.program.code.entry, batch.everyone, batch.run.arguments.values)
    batch.finish()

"""Tell a loop that is long from one that waits, or never ends. The clock has no say.

If all that a loop's tests depend on comes round to what it was, the loop will do the same for ever, unless another
thread changes the memory that it reads. To see that cheaply, the state is saved at ever longer intervals, and
compared with later ones (Brent's method). A loop that never repeats itself is refused at a limit on its iterations,
which one thread runs ahead to find (`look_ahead.py`).
"""

import copy

from gpucourse.simt.ir.types import Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.machine.batch import Batch
from gpucourse.simt.machine.groups import Group
from gpucourse.simt.machine.look_ahead import LoneThread
from gpucourse.simt.memory.storage import Memory
from gpucourse.simt.program import BasicBlock, LoopInfo
from gpucourse.simt.refusals import Refusal

FIRST_INTERVAL = 64  # iterations. A loop that may be waiting for memory starts with 1.
# A saved state is compared with the next few, which finds the usual short periods, and then only now and then.
MAX_SHORT_PERIOD = 2
COMPARE_EVERY = 16
# A thread first runs ahead after so many iterations, or sooner if the lanes have made so many between them.
FIRST_LOOK_AHEAD = 512
LANE_ITERATIONS_BEFORE_LOOK_AHEAD = 2**18


class Deadlock(Exception):
    """Every thread of the batch that is left waits for another."""

    def __init__(self, loop: LoopInfo, batch: Batch, waiting: Lanes) -> None:
        self.loop = loop
        self.who = batch.name_first(waiting)
        self.hazards = batch.run.hazards.collect()  # so far
        self.blocks = batch.blocks
        is_running = ~batch.exited.reshape(batch.blocks, -1)
        self.blocks_left = int(is_running.any(axis=1).sum())


class TerminationCheck:
    """Checks one run of a loop that need not end."""

    def __init__(self, loop: LoopInfo, batch: Batch) -> None:
        self.loop = loop
        self._batch = batch
        self.iterations = 0
        self._interval = 1 if loop.reads else FIRST_INTERVAL
        self._first_look_ahead = min(FIRST_LOOK_AHEAD, LANE_ITERATIONS_BEFORE_LOOK_AHEAD // batch.everyone.count)
        # The saved state.
        self._saved_after = 0  # iterations
        self._lanes: Lanes | None = None
        self._registers: list[Value] = []
        self._versions: dict[Memory, int] = {}

    def is_waiting(self, group: Group) -> bool:
        """Called when the lanes go round again. Raises if they would never stop."""
        batch, loop = self._batch, self.loop
        self.iterations += 1
        if self.iterations >= batch.run.limits.max_iterations:
            raise Refusal.LOOP_TOO_LONG(loop.line, who=batch.name_first(group.lanes), limit=self.iterations)
        age = self.iterations - self._saved_after
        if (age <= MAX_SHORT_PERIOD or age % COMPARE_EVERY == 0) and self._is_in_saved_state(group):
            if not loop.reads:
                raise Refusal.ENDLESS_LOOP(loop.line, who=batch.name_first(group.lanes))
            return True
        if age >= self._interval:
            self._save(group)
            self._interval *= 2
        return False

    def look_ahead(self, group: Group, body: BasicBlock) -> None:
        """Now and then in a long loop, raise if the first of the lanes is bound to reach the limit."""
        batch, loop, run = self._batch, self.loop, self._batch.run
        if loop.slice is None or self.iterations < run.next_look_ahead.get(loop, self._first_look_ahead):
            return
        if loop.reads and run.has_waited:  # the lanes that wait may yet change what it reads
            return
        thread = LoneThread(batch, group, body)
        if endless := thread.find_endless(loop, self.iterations):
            raise Refusal.LOOP_TOO_LONG(
                endless.line, who=batch.name_first(group.lanes), limit=thread.iterations[endless]
            )
        run.next_look_ahead[loop] = max(2 * self.iterations, thread.iterations[loop] + 1)

    def for_parked_lanes(self) -> "TerminationCheck":
        """A copy for lanes that stop here, while others may yet come through the same loop."""
        own = copy.copy(self)
        self.restart()
        return own

    def restart(self) -> None:
        self._lanes = None
        self._saved_after = self.iterations
        self._interval = 1

    def memory_has_changed(self) -> bool:
        return any(memory.version != version for memory, version in self._versions.items())

    def _save(self, group: Group) -> None:
        self._saved_after = self.iterations
        self._lanes = group.lanes
        self._registers = [group.values[register] for register in self.loop.state]
        self._versions = {memory: memory.poll() for memory in self._batch.memories_of(self.loop.reads)}

    def _is_in_saved_state(self, group: Group) -> bool:
        then, now = self._lanes, group.lanes
        if then is None or then.count != now.count or self.memory_has_changed():
            return False
        registers = [group.values[register] for register in self.loop.state]
        return all(_same(then, old, now, new) for old, new in zip(self._registers, registers, strict=True))


def _same(then: Lanes, old: Value, now: Lanes, new: Value) -> bool:
    if isinstance(old, tuple):
        return all(_same(then, one, now, other) for one, other in zip(old, new, strict=True))
    if old.ndim or new.ndim:
        old, new = then.flat(old), now.flat(new)
    return bool(old.tobytes() == new.tobytes())

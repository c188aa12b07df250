"""Tell a loop that is long from one that waits, or never ends. The clock has no say, unless the caller asks.

If all that a loop's tests depend on comes round to what it was, the loop will do the same for ever, unless another
thread changes the memory that it reads. To see that cheaply, the state is noted at ever longer intervals, and
compared with later ones (Brent's method).
"""

import copy
import time

from gpucourse.simt.ir.types import Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.machine.batch import Batch
from gpucourse.simt.machine.groups import Group
from gpucourse.simt.memory.storage import Memory
from gpucourse.simt.program import LoopInfo
from gpucourse.simt.refusals import Refusal

FIRST_LOOK = 64  # iterations. A loop that may be waiting for memory is looked at straight away.


class Deadlock(Exception):
    """Every thread of the batch that is left waits for another."""

    def __init__(self, cycle: LoopInfo, batch: Batch, waiting: Lanes) -> None:
        self.cycle, self.who, self.blocks = cycle, batch.name_first(waiting), batch.blocks
        self.blocks_left = int((~batch.exited).reshape(batch.blocks, -1).any(axis=1).sum())


class LoopWatch:
    """Watches one run of one loop."""

    def __init__(self, cycle: LoopInfo, batch: Batch) -> None:
        self.cycle, self._batch, self._limits = cycle, batch, batch.run.limits
        self.is_needed = not cycle.always_ends or self._limits.loop_seconds is not None
        self._started = 0.0 if self._limits.loop_seconds is None else time.monotonic()
        self._iterations = self._noted_at = 0
        self._interval = 1 if cycle.reads else FIRST_LOOK
        self._lanes: Lanes | None = None
        self._state: list[Value] = []
        self._changes: list[tuple[Memory, int]] = []

    def is_waiting(self, group: Group) -> bool:
        """Called when the lanes go round again. Raises if they would never stop."""
        self._iterations += 1
        batch, cycle, seconds = self._batch, self.cycle, self._limits.loop_seconds
        if seconds is not None and time.monotonic() - self._started > seconds:
            who = batch.name_first(group.lanes)
            raise Refusal.LOOP_OVER_TIME(cycle.line, who=who, seconds=seconds, iterations=self._iterations)
        if cycle.always_ends:
            return False
        if self._iterations >= self._limits.max_iterations:
            raise Refusal.LOOP_TOO_LONG(cycle.line, who=batch.name_first(group.lanes), limit=self._iterations)
        age = self._iterations - self._noted_at
        if (age <= 2 or age % 16 == 0) and self._has_come_round(group):
            if not cycle.reads:
                raise Refusal.ENDLESS_LOOP(cycle.line, who=batch.name_first(group.lanes))
            return True
        if age >= self._interval:
            self._lanes, self._state = group.lanes, [group.values[register] for register in cycle.state]
            self._changes = [(memory, memory.watch_for_changes()) for memory in batch.memories_of(cycle.reads)]
            self._noted_at, self._interval = self._iterations, 2 * self._interval
        return False

    def parked(self) -> "LoopWatch":
        """A watch for lanes that stop here, while others may yet come through the same loop."""
        own = copy.copy(self)
        self.look_again_soon()
        return own

    def look_again_soon(self) -> None:
        self._lanes, self._noted_at, self._interval = None, self._iterations, 1

    def memory_has_changed(self) -> bool:
        return any(memory.changes != seen for memory, seen in self._changes)

    def _has_come_round(self, group: Group) -> bool:
        lanes, then = group.lanes, self._lanes
        if then is None or then.count != lanes.count or self.memory_has_changed():
            return False
        now = [group.values[register] for register in self.cycle.state]
        return all(_same(then, old, lanes, new) for old, new in zip(self._state, now, strict=True))


def _same(then: Lanes, old: Value, now: Lanes, new: Value) -> bool:
    if isinstance(old, tuple):
        return all(_same(then, one, now, other) for one, other in zip(old, new, strict=True))
    if old.ndim or new.ndim:
        old, new = then.flat(old), now.flat(new)
    return bool(old.tobytes() == new.tobytes())

"""In an estimate, run a spread of a long, regular loop's iterations, and interpolate the counts of the rest."""

from gpucourse.simt.ir.types import Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.machine.batch import Batch
from gpucourse.simt.machine.groups import Group
from gpucourse.simt.machine.tallies import Snapshot
from gpucourse.simt.program import Regular

SHORTEST_LOOP = 256
SAMPLES = 32
# Buffers that take turns in twos, threes or fours stay in turn, and the odd stride meets every alignment.
GAP_UNIT = 12
FIRST_RUN, LAST_RUN = 4, 2  # iterations at either end that are never skipped
FIRST_RUN_OF_INNERMOST = 16  # so that the SM model sees how a cache line is used up


class LoopSkipper:
    def __init__(self, loop: Regular, batch: Batch, length: int) -> None:
        self._loop, self._batch = loop, batch
        self._gap = GAP_UNIT * max(1, length // (SAMPLES * GAP_UNIT))
        self._started = batch.run.iterations
        self._lanes: Lanes | None = None
        self._before: Snapshot = {}
        self._values: list[Value] = []
        self._owed = 0  # iterations of the last gap that count as much as the one after it

    def go_round(self, group: Group) -> None:
        """Called between two iterations."""
        loop, batch, values, lanes = self._loop, self._batch, group.values, group.lanes
        done, length = int(values[loop.counter]), values[loop.length]
        has_room = (lanes.flat(length).min() if length.ndim else length) - done >= self._gap + LAST_RUN
        first_run = FIRST_RUN_OF_INNERMOST if batch.run.iterations - self._started <= done else FIRST_RUN
        if done < first_run or not (has_room or self._owed):
            self._lanes = None
            return
        batch.settle()
        skips = has_room and lanes is self._lanes
        batch.tallies.repeat_since(self._before, self._owed + self._gap // 2 * skips)
        self._owed = self._gap // 2 * skips
        if skips:
            for register, before in zip(loop.counted, self._values, strict=True):
                values[register] = _extrapolated(before, values[register], self._gap)
            batch.note_skip(lanes, self._gap, loop.stores_on_chip)
        self._lanes, self._before = lanes, batch.tallies.snapshot()
        self._values = [values[register] for register in loop.counted]


def _extrapolated(before: Value, now: Value, steps: int) -> Value:
    if isinstance(now, tuple):
        return tuple(_extrapolated(old, new, steps) for old, new in zip(before, now, strict=True))
    return now if now is before else now + (now - before) * now.dtype.type(steps)


def skipper_for(loop: Regular | None, batch: Batch, group: Group) -> LoopSkipper | None:
    if loop is None or batch.run.blocks_run is None or batch.run.has_waited:
        return None
    length = int(group.lanes.flat(group.values[loop.length]).max())
    return LoopSkipper(loop, batch, length) if length >= SHORTEST_LOOP else None

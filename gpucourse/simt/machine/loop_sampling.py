"""In an estimate, run a spread of a long, regular loop's iterations, and interpolate the counts of the rest.

Half of each gap is counted like the iteration before it, and half like the one after it.
"""

from gpucourse.simt.ir.types import Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.machine.batch import Batch
from gpucourse.simt.machine.groups import Group
from gpucourse.simt.machine.tallies import Snapshot
from gpucourse.simt.program import RegularLoop

MIN_LENGTH = 256
SAMPLES = 32
# Buffers that take turns in twos, threes or fours stay in turn, and the odd stride meets every alignment.
GAP_UNIT = 12
# Iterations at either end that are never skipped.
HEAD = 4
HEAD_OF_INNERMOST = 16  # so that the SM model sees how a cache line is used up
TAIL = 2


class LoopSampler:
    def __init__(self, loop: RegularLoop, batch: Batch, length: int) -> None:
        self._loop = loop
        self._batch = batch
        self._gap = GAP_UNIT * max(1, length // (SAMPLES * GAP_UNIT))
        self._iterations_before = batch.run.iterations  # of all loops
        self._owed = 0  # iterations of the last gap that count as much as the one after it
        # How things stood before the iteration that has just run.
        self._lanes: Lanes | None = None
        self._tallies: Snapshot = {}
        self._values: list[Value] = []

    def between_iterations(self, group: Group) -> None:
        loop, batch, values, lanes = self._loop, self._batch, group.values, group.lanes
        done, length = int(values[loop.counter]), values[loop.length]
        shortest = lanes.flat(length).min() if length.ndim else length
        has_room = shortest - done >= self._gap + TAIL
        is_innermost = batch.run.iterations - self._iterations_before <= done
        head = HEAD_OF_INNERMOST if is_innermost else HEAD
        if done < head or not (has_room or self._owed):
            self._lanes = None
            return
        batch.flush()
        skips = has_room and lanes is self._lanes
        half_gap = self._gap // 2 if skips else 0
        batch.tallies.repeat_since(self._tallies, self._owed + half_gap)
        self._owed = half_gap
        if skips:
            for register, before in zip(loop.counted, self._values, strict=True):
                values[register] = _extrapolated(before, values[register], self._gap)
            batch.record_skip(lanes, self._gap, loop.stores_on_chip)
        self._lanes = lanes
        self._tallies = batch.tallies.snapshot()
        self._values = [values[register] for register in loop.counted]


def _extrapolated(before: Value, now: Value, steps: int) -> Value:
    if isinstance(now, tuple):
        return tuple(_extrapolated(old, new, steps) for old, new in zip(before, now, strict=True))
    return now if now is before else now + (now - before) * now.dtype.type(steps)


def sampler_for(loop: RegularLoop | None, batch: Batch, group: Group) -> LoopSampler | None:
    if loop is None or not batch.run.is_estimate or batch.run.has_waited:
        return None
    length = int(group.lanes.flat(group.values[loop.length]).max())
    return LoopSampler(loop, batch, length) if length >= MIN_LENGTH else None

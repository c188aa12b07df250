"""Choose the cure for an index that left its array, from what the threads of one block really did.

Only the first faulty thread's block is looked at, so the cure does not depend on how the blocks were batched. Swapped
axes may show only in the whole launch, so `reconsidered` waits for its end.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpucourse.simt.errors import Line
from gpucourse.simt.ir.types import Ints, Space, Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.launch import Launch, coordinates
from gpucourse.simt.machine.batch import Batch
from gpucourse.simt.machine.index_origins import IndexOrigin
from gpucourse.simt.sanitizer.hazard_log import LateField
from gpucourse.simt.sanitizer.messages import OverrunCure
from gpucourse.simt.spellings import Spellings
from gpucourse.text.findings import Finding, code_of
from gpucourse.text.spelling import commas

HAS_A_MASK = re.compile(r"\bmask\s*=|,\s*\w*mask")  # by its keyword, or by position
UNSIGNED_RANGE = 2**32
MAX_WRAPPED = 2**24  # an index this close to UNSIGNED_RANGE is a negative number that has wrapped round


class AxisUse(NamedTuple):
    """The indices that some lanes used along one axis, and its size."""

    indices: Value
    size: Value


class EarlierUse(NamedTuple):
    """The indices that the same subscript used the last time that it ran."""

    lanes: Lanes
    indices: Value


class FlatView(NamedTuple):
    """How C++ can count through all the rows of an array, and how many elements that reaches."""

    text: str
    size: int


@dataclass(frozen=True)
class Overrun:
    line: Line
    space: Space | None  # None for a tuple
    limit: str  # how the source could write the size
    use: AxisUse
    is_literal: bool
    earlier: EarlierUse | None = None
    other_axis: AxisUse | None = None  # of an array that has two
    origin: IndexOrigin | None = None
    flat: FlatView | None = None  # if every other index is the constant 0


def cure_for(overrun: Overrun, batch: Batch, lanes: Lanes, faulty: Lanes) -> str:
    """`lanes` ran the subscript, and the `faulty` ones among them left the array."""
    hazards = batch.run.hazards
    _, block = batch.who(faulty)
    if hazards.has_example("out-of-bounds", overrun.line, block):
        return ""  # nobody will read it
    if overflow := hazards.first_line("overflow"):
        return OverrunCure.OVERFLOW_CAME_FIRST(number=overflow.number)
    return _Evidence(overrun, batch, lanes, faulty).cure()


def reconsidered(cure: str, overrun: Overrun, batch: Batch, faulty: Lanes) -> str | LateField:
    """A guard against the wrong axis looks like a missing one, until it is known how far all the faulty threads go."""
    other = overrun.other_axis
    if other is None:
        return cure
    reach, key = batch.run.overrun_reach, (overrun.line, overrun.limit)
    highest, other_highest = reach.get(key, (0, 0))
    reach[key] = (
        max(highest, int(faulty.flat(overrun.use.indices).max())),
        max(other_highest, int(faulty.flat(other.indices).max())),
    )
    guards = (OverrunCure.ADD_A_GUARD, OverrunCure.GUARD_IS_OFF_BY_ONE, OverrunCure.GUARD_HAS_ANOTHER_LIMIT)
    if code_of(cure) not in [guard.code for guard in guards]:
        return cure
    size, other_size = int(faulty.flat(overrun.use.size)[0]), int(faulty.flat(other.size)[0])

    def final_cure() -> str:
        highest, other_highest = reach[key]
        if other_highest != size - 1 or highest >= other_size:
            return cure
        if highest == other_size - 1:
            return OverrunCure.INDICES_FIT_SWAPPED(highest=highest, other=other_highest)
        return OverrunCure.LIMITS_ARE_SWAPPED(other=other_highest)

    return LateField(final_cure)


class _Evidence:
    """Each array here has an element for each thread of the block that ran the subscript."""

    def __init__(self, overrun: Overrun, batch: Batch, lanes: Lanes, faulty: Lanes) -> None:
        self._overrun = overrun
        self._launch: Launch = batch.run.launch
        self._spellings: Spellings = batch.run.program.spellings
        self._outline = batch.run.program.code.outline
        self._lanes = lanes
        self._in_block = lanes.block == faulty.block[0]
        self._is_per_block = overrun.space in ("shared", "local")
        self._indices = self._of_block(overrun.use.indices)
        self._index = int(faulty.flat(overrun.use.indices)[0])
        self._size = int(faulty.flat(overrun.use.size)[0])
        self._highest = int(self._indices.max())
        self._step = _step(overrun.earlier, faulty, self._index)
        _, block = batch.who(faulty)
        self._block = coordinates(block, self._launch.grid)
        self._threads = coordinates(lanes.thread[self._in_block], self._launch.block)
        self._positions = [self._block[axis] * self._launch.block[axis] + self._threads[axis] for axis in range(3)]

    def _of_block(self, value: Value) -> Ints:
        own: Ints = self._lanes.flat(value)[self._in_block].astype(np.int64)
        return own

    def _guard(self, test: str) -> str:
        return self._spellings.guard.format(test=test)

    def cure(self) -> Finding:
        if self._spellings.mask:
            return self._cure_for_a_tile()
        if self._overrun.is_literal:
            return OverrunCure.CHANGE_THE_CONSTANT()
        if 0 < UNSIGNED_RANGE - self._index <= MAX_WRAPPED:
            return unsigned_wrap(self._index)
        origin, flat = self._overrun.origin, self._overrun.flat
        if flat and self._indices.min() >= 0 and self._highest < flat.size:
            return OverrunCure.RUNS_INTO_THE_NEXT_ROW(flat=flat.text, size=self._size)
        sources = origin.loaded_from(self._outline) if origin else []
        if sources and self._size:
            return OverrunCure.INDEX_WAS_LOADED(sources=commas(f"`{name}`" for name in sources), last=self._size - 1)
        if self._index < 0:
            return OverrunCure.GUARD_THE_START(guard=self._guard("index >= 0"))
        if self._axes_are_swapped():
            return OverrunCure.SWAP_THE_INDICES()
        if self._loop_goes_too_far():
            return OverrunCure.END_THE_LOOP_SOONER(before=self._index - self._step, size=self._size)
        by_thread = self._cure_in_block() if self._is_per_block else self._cure_in_grid()
        if by_thread:
            return by_thread
        if self._follows_the_block():
            return OverrunCure.ONE_ELEMENT_FOR_EACH_BLOCK(size=self._size)
        if len(self._indices) > 1 and (self._indices == self._index).all():
            return OverrunCure.SAME_IN_EVERY_THREAD(size=self._size)
        return OverrunCure.WORK_OUT_THE_INDEX(
            highest=self._highest, guard=self._guard(f"index < {self._overrun.limit}")
        )

    def _cure_for_a_tile(self) -> Finding:
        """The compiler chose which thread has which element, so the threads' numbers tell nothing."""
        mask = self._spellings.mask.format
        if self._index < 0:
            return OverrunCure.MASK_THE_START(mask=mask(test="offsets >= 0"))
        if HAS_A_MASK.search(self._overrun.line.text):
            return OverrunCure.MASK_LETS_IT_THROUGH(mask=mask(test="offsets < n"))
        if (self._indices == self._index).all() and self._follows_the_block():
            return OverrunCure.CHECK_THE_GRID(mask=mask(test="tl.program_id(0) < n"))
        return OverrunCure.ADD_A_MASK(mask=mask(test="offsets < n"))

    def _offset_from(self, numbers: Ints) -> int | None:
        """What every thread added to its own number to get its index, if they all added the same."""
        offsets = self._indices - numbers
        is_telling = offsets[0] == 0 or numbers.min() < numbers.max()  # any one index is some number plus something
        return int(offsets[0]) if is_telling and (offsets == offsets[0]).all() else None

    def _cure_in_block(self) -> Finding | None:
        """For an array of which each block or thread has its own."""
        for axis, threads in enumerate(self._threads):
            offset = self._offset_from(threads)
            if offset is None or self._launch.block[axis] == 1:
                continue
            if self._block[axis] and offset == self._block[axis] * self._launch.block[axis]:
                return OverrunCure.INDEX_BY_THREAD(axis="xyz"[axis])
            if offset == 0 and threads.max() + 1 == self._launch.block[axis]:
                return OverrunCure.SMALLER_THAN_THE_BLOCK(threads=self._launch.block[axis], axis="xyz"[axis])
            if offset > 0:
                guard = self._guard(f"index < {self._size}")
                return OverrunCure.NO_ROOM_FOR_THE_OFFSET(
                    axis="xyz"[axis], offset=offset, needed=self._highest + 1, guard=guard
                )
        return None

    def _cure_in_grid(self) -> Finding | None:
        limit = self._overrun.limit
        for axis, positions in enumerate(self._positions):
            offset = self._offset_from(positions)
            if offset is None or self._launch.block[axis] == 1 < self._launch.threads_per_block:
                continue
            if offset > 0:
                return OverrunCure.GUARD_THE_NEIGHBOUR(offset=offset, guard=self._guard(f"i + {offset} < {limit}"))
            if offset < 0:
                continue
            guard = self._guard(f"i < {limit}")
            first = self._block[axis] * self._launch.block[axis]
            passed = len(np.unique(positions))
            has_a_guard = passed < self._launch.block[axis] and self._highest == first + passed - 1
            if not has_a_guard:
                return OverrunCure.ADD_A_GUARD(guard=guard)
            if self._highest == self._size:
                return OverrunCure.GUARD_IS_OFF_BY_ONE(guard=guard)
            return OverrunCure.GUARD_HAS_ANOTHER_LIMIT(highest=self._highest, guard=guard)
        return None

    def _follows_the_block(self) -> bool:
        return self._index > 0 and self._index in self._block and bool((self._indices == self._index).all())

    def _loop_goes_too_far(self) -> bool:
        """Spare threads can also leave an array late in a loop, but then their neighbours stay inside it."""
        if self._step <= 0:
            return False
        if len(self._indices) > 1 and self._indices.min() >= self._size:
            return True
        if self._highest != self._size:
            return False
        if self._step == self._launch.grid[0] * self._launch.block[0]:  # a grid-stride loop, which some have left
            return len(self._indices) < self._launch.threads_per_block or self._step == 1
        slides_a_window = any(self._offset_from(threads) is not None for threads in self._threads)
        return self._step == 1 and not slides_a_window

    def _axes_are_swapped(self) -> bool:
        """Whether each index is a thread's coordinate, and the launch fits the array only the other way round."""
        other = self._overrun.other_axis
        if other is None:
            return False
        own_axis = self._launch_axis(self._indices)
        other_axis = self._launch_axis(self._of_block(other.indices))
        if own_axis is None or other_axis is None or own_axis == other_axis:
            return False
        other_size = int(self._of_block(other.size)[0])
        fits_as_it_is = self._just_covers(own_axis, self._size) and self._just_covers(other_axis, other_size)
        fits_swapped = self._just_covers(own_axis, other_size) and self._just_covers(other_axis, self._size)
        return fits_swapped and not fits_as_it_is

    def _launch_axis(self, indices: Ints) -> int | None:
        numbers = self._threads if self._is_per_block else self._positions
        return next((axis for axis in range(3) if (indices == numbers[axis]).all()), None)

    def _just_covers(self, axis: int, size: int) -> bool:
        threads = self._launch.block[axis]
        if self._is_per_block:
            return threads <= size <= threads + 1  # a tile may have one element of padding
        return 0 <= threads * self._launch.grid[axis] - size < threads


def wants_a_larger_array(cure: str) -> bool:
    """For dynamic shared memory, it is then the launch that must change."""
    return code_of(cure) in (OverrunCure.SMALLER_THAN_THE_BLOCK.code, OverrunCure.NO_ROOM_FOR_THE_OFFSET.code)


def blames_the_index(cure: str) -> bool:
    """Whether no array, however large, would do."""
    cures = (
        OverrunCure.USE_A_SIGNED_INDEX,
        OverrunCure.USE_64_BITS,
        OverrunCure.GUARD_THE_START,
        OverrunCure.OVERFLOW_CAME_FIRST,
        OverrunCure.INDEX_BY_THREAD,
    )
    return code_of(cure) in [known.code for known in cures]


def unsigned_wrap(index: int) -> Finding:
    return OverrunCure.USE_A_SIGNED_INDEX(negative=index - UNSIGNED_RANGE, unsigned=index)


def _step(earlier: EarlierUse | None, faulty: Lanes, index: int) -> int:
    """How far the first faulty thread's index has moved since the last iteration; 0 if there was none."""
    if earlier is None:
        return 0
    before = earlier.lanes.flat(earlier.indices)[earlier.lanes.ids == faulty.ids[0]]
    return index - int(before[0]) if len(before) else 0

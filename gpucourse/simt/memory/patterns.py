"""Notice that an access has the same pattern as an earlier one, only moved.

From one iteration to the next, and from one batch to the next, the lanes' indices mostly all change by one amount.
Their bounds, their cost and their conflicts then follow from what was worked out the first time.
"""

from functools import cached_property, lru_cache
from itertools import count
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from gpucourse.simt.ir.types import Ints, Value
from gpucourse.simt.lanes import Lanes, Tally, layout_of
from gpucourse.simt.memory.costs import SECTOR_BYTES, sectors_of_warps, wavefronts_of_parts
from gpucourse.simt.program import Program

Key = TypeVar("Key")
Kept = TypeVar("Kept")
ROOM = 500_000  # elements, in each cache
ENTRY_WEIGHT = 256
MAX_STRIDES = 16


class Recent(dict[Key, Kept], Generic[Key, Kept]):
    """A cache that starts afresh when it is full."""

    weight = 0

    def keep(self, key: Key, value: Kept, elements: int) -> Kept:
        self.weight += elements + ENTRY_WEIGHT
        if self.weight > ROOM:
            self.clear()
            self.weight = elements
        self[key] = value
        return value


class Spread:
    """The lanes' indices, less the first one."""

    def __init__(self, steps: Ints) -> None:
        self.steps, self.low, self.high = steps, int(steps.min()), int(steps.max())
        self._times: dict[int, Ints] = {1: steps}
        self._live: tuple[Lanes | None, int, int] = None, 0, 0

    def matches(self, steps: Ints) -> bool:
        if steps.shape != self.steps.shape or steps.item(-1) != self.steps.item(-1):
            return False
        return steps.tobytes() == self.steps.tobytes() if steps.size < 4096 else bool((steps == self.steps).all())

    def times(self, stride: int) -> Ints:
        if stride not in self._times:
            if len(self._times) > MAX_STRIDES:  # as in a[k * i], where k counts
                self._times.clear()
            self._times[stride] = self.steps * stride
        return self._times[stride]

    def live_range(self, lanes: Lanes) -> tuple[int, int]:
        """The lowest and the highest, leaving out the junk that idle lanes hold."""
        if self._live[0] is not lanes:
            live = lanes.standing_for_all(self.steps).flat(self.steps)
            self._live = lanes, int(live.min()), int(live.max())
        return self._live[1:]


class Index(NamedTuple):
    given: Value
    first: int
    spread: Spread


class SectorCost:
    def __init__(self, count: Tally, sectors: Ints) -> None:
        self.count, self.sectors = count, sectors


class Request:
    """Some lanes, each with the offset of an element of `size` bytes. A shift makes the offsets into addresses."""

    _serials = count()

    def __init__(self, lanes: Lanes, offsets: Value, size: int) -> None:
        self.lanes, self.offsets, self.size, self.serial = lanes, offsets, size, next(self._serials)
        self.few = lanes.standing_for_all(offsets)
        self.few_offsets: Ints = self.few.flat(offsets)
        self.low, self.high = int(self.few_offsets.min()), int(self.few_offsets.max()) + size
        self._sectors: dict[int, SectorCost] = {}
        self._wavefronts: dict[int, tuple[Tally, Tally]] = {}
        self._indices: dict[tuple[int, int], Value] = {}
        self._flat_indices: dict[tuple[int, int], Ints] = {}

    def indices(self, each_block: int, scale: int) -> Value:
        """The offsets in units of 2**scale bytes, where the blocks have `each_block` bytes one after another."""
        indices = self._indices.get((each_block, scale))
        if indices is None:
            offsets = self.offsets + self.lanes.layout.block_value * each_block if each_block else self.offsets
            indices = self._indices[each_block, scale] = offsets >> scale
        return indices

    def flat_indices(self, each_block: int, scale: int) -> Ints:
        if (each_block, scale) not in self._flat_indices:
            self._flat_indices[each_block, scale] = self.lanes.flat(self.indices(each_block, scale))
        return self._flat_indices[each_block, scale]

    def sectors(self, rest: int, aligned: bool) -> SectorCost:
        """Moving all lanes by whole sectors does not change the cost, so only the `rest` of the shift matters."""
        key = rest if aligned else rest - SECTOR_BYTES
        if key not in self._sectors:
            base = self.low // SECTOR_BYTES  # keeps the counting's keys above zero
            addresses = self.few_offsets + (rest - base * SECTOR_BYTES)
            warps, sectors = sectors_of_warps(self.few.warp, addresses, 1 if aligned else self.size)
            self._sectors[key] = SectorCost(self.for_all(warps), sectors + base)
        return self._sectors[key]

    def wavefronts(self, shift: int) -> tuple[Tally, Tally]:
        """How many are needed, and how many of those are due to conflicts. A shift of whole words only turns the banks."""
        rest = shift % max(self.size, 4)
        if rest not in self._wavefronts:
            addresses = self.few_offsets + (rest - self.low // SECTOR_BYTES * SECTOR_BYTES)
            warps, needed = wavefronts_of_parts(self.few.warp, self.few.thread, addresses, self.size)
            self._wavefronts[rest] = self.for_all(warps, needed), self.for_all(warps, needed - 1)
        return self._wavefronts[rest]

    @cached_property
    def spacing(self) -> int:
        """Every distance between two lanes' offsets is a multiple of this power of two, or it is 0."""
        bits = int(np.bitwise_or.reduce(self.few_offsets - self.low))
        return bits & -bits

    @cached_property
    def collisions(self) -> Tally:
        warps, _ = sectors_of_warps(self.few.warp, (self.few_offsets - self.low) * SECTOR_BYTES, 1)
        return self.lanes.threads - self.for_all(warps)

    @cached_property
    def is_one_to_one(self) -> bool:
        """Whether no two lanes have the same element of global memory."""
        offsets = self.few_offsets
        if self.few is not self.lanes:
            return False
        if (offsets[1:] > offsets[:-1]).all():
            return bool((offsets[1:] - offsets[:-1]).min(initial=self.size) >= self.size)
        return bool(np.diff(np.sort(offsets)).min() >= self.size)

    def for_all(self, warps: Ints, counts: Ints | None = None) -> Tally:
        """From a count over the lanes that stand for all, the count over all."""
        few, layout = self.few.layout, self.lanes.layout
        tally = few.tally(warps, counts)
        return tally * np.ones(layout.blocks, np.int64) if layout.by_block else tally * (layout.blocks // few.blocks)


class Patterns:
    """All that is remembered. Keys hold the `id`s of arrays that their values keep alive."""

    def __init__(self) -> None:
        self._everyone: Recent[tuple[tuple[int, ...], bool], Lanes] = Recent()
        self._indices: Recent[int, Index] = Recent()
        self._spreads: Recent[tuple[object, ...], Spread] = Recent()
        self._sums: Recent[tuple[int, ...], tuple[Ints, list[Ints]]] = Recent()
        self._requests: Recent[tuple[Lanes, int, int], Request] = Recent()
        self.splits: Recent[tuple[Lanes, tuple[int, ...], bytes], tuple[Lanes, Lanes]] = Recent()
        self.race_free: Recent[tuple[object, ...], bool] = Recent()

    def everyone(self, shape: tuple[int, ...], by_block: bool) -> Lanes:
        """The same object for each batch of a shape, so that what is known of its accesses is found again."""
        known = self._everyone.get((shape, by_block))
        return known or self._everyone.keep((shape, by_block), Lanes(layout_of(shape, by_block)), ROOM // 16)

    def index(self, given: Value, expected: Index | None) -> Index:
        if known := self._indices.get(id(given)):
            return known
        signed = given.astype(np.int64, copy=False)
        first = signed.item(0)
        steps = signed - first
        if expected and expected.spread.matches(steps):
            return Index(given, first, expected.spread)
        key = steps.shape, steps.item(-1), steps.item(steps.size // 2), steps.item(steps.size // 7)
        spread = self._spreads.get(key)
        if spread is None or not spread.matches(steps):
            spread = self._spreads.keep(key, Spread(steps), 2 * steps.size)
        return self._indices.keep(id(given), Index(given, first, spread), 4 * given.size)

    def sum(self, terms: list[Ints]) -> Ints:
        key = tuple(map(id, terms))
        known = self._sums.get(key) or self._sums.keep(key, (total := sum(terms[1:], terms[0]), terms), total.size)
        return known[0]

    def request(self, lanes: Lanes, offsets: Value, size: int) -> Request:
        key = lanes, id(offsets), size
        if known := self._requests.get(key):
            return known
        request = Request(lanes, offsets, size)
        return self._requests.keep(key, request, request.few.count + offsets.size)


@lru_cache(maxsize=2)
def patterns_for(program: Program) -> Patterns:
    """A solver launches one or two kernels over and over, so their patterns outlive a launch."""
    return Patterns()

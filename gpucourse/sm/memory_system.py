"""What lies between one SM and DRAM: its cache, its link to L2, and its share of DRAM and of the atomic units."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from gpucourse.simt.memory.costs import SECTOR_BYTES
from gpucourse.sm.chip import Chip
from gpucourse.sm.constants import constant
from gpucourse.sm.requests import MemoryRequest

MAX_SPANS = 20_000  # that are kept for a picture


class OtherSMs(NamedTuple):
    """How the other SMs affect this one. The defaults are for an SM that has the GPU to itself."""

    dram_bytes_per_cycle: float = math.inf  # what they leave it
    load_share: float = 1  # of the sectors that a block loads, those that no other block has put in L2
    store_share: float = 1
    atomic_cycles: float = 1  # for each turn on the hottest cache line, with their turns in between
    queueing_delay: float = 0  # the share by which DRAM's latency grows when it is always busy


@dataclass
class BlockCache:
    """One block's view of L1, which never fills up: when each sector is there, and which it has written."""

    arrivals: dict[int, float] = field(default_factory=dict)
    stored: set[int] = field(default_factory=set)


class MemorySystem:
    """Each resource is a queue that serves requests in the order in which they come. Times are in cycles."""

    def __init__(self, chip: Chip, others: OtherSMs) -> None:
        self.busy = {"DRAM": 0.0, "L2": 0.0, "atomics": 0.0}  # cycles, each as often as its weight says
        self.dram_spans: list[tuple[float, float]] = []
        self._latency = chip.latency
        self._others = others
        self._free_from = dict.fromkeys(self.busy, 0.0)
        self._dram_cycles_per_sector = SECTOR_BYTES / others.dram_bytes_per_cycle
        self._l2_misses_due = 0.5  # so that their count is rounded to the nearest
        self._dram_load = 0.0  # a moving average of how busy it is
        self._last_transfer = 0.0

    def load(self, cache: BlockCache, request: MemoryRequest, cycle: float, weight: float) -> float:
        """When the data arrives."""
        arrivals = cache.arrivals
        if missing := [sector for sector in request.sectors if sector not in arrivals]:
            arrivals.update(dict.fromkeys(missing, self._fetch(len(missing), cycle, weight)))
        return max([cycle + self._latency["l1"], *map(arrivals.__getitem__, request.sectors)])

    def store(self, cache: BlockCache, request: MemoryRequest, cycle: float, weight: float) -> float:
        """When its turn comes. Every store goes on to L2, which writes each sector to DRAM once."""
        new = set(request.sectors) - cache.stored
        cache.stored |= new
        turn_at_l2 = self._cross_l2_link(len(request.sectors), cycle, weight)
        turn_at_dram = self._transfer(len(new) * self._others.store_share, cycle, weight)
        return max(turn_at_l2, turn_at_dram)

    def atomic(self, cache: BlockCache, request: MemoryRequest, cycle: float, weight: float) -> tuple[float, float]:
        """When its turn comes, in L2, and when the old value is back."""
        turn = self.store(cache, request, cycle, weight)
        if request.hot_turns:
            self._enqueue("atomics", request.hot_turns * self._others.atomic_cycles, cycle, weight)
            turn = max(turn, self._free_from["atomics"])
        return turn, max(turn + self._latency["l2"], self.load(cache, request, cycle, weight))

    def _fetch(self, sectors: int, cycle: float, weight: float) -> float:
        """When sectors that missed in L1 arrive."""
        turn_at_l2 = self._cross_l2_link(sectors, cycle, weight)
        if not self._next_misses_l2():
            return turn_at_l2 + self._latency["l2"]
        turn_at_dram = self._transfer(sectors, cycle, weight)
        return max(turn_at_l2, turn_at_dram) + self._dram_latency()

    def _next_misses_l2(self) -> bool:
        """The launch's share of misses is spread evenly over the fetches."""
        self._l2_misses_due += self._others.load_share
        if self._l2_misses_due < 1:
            return False
        self._l2_misses_due -= 1
        return True

    def _cross_l2_link(self, sectors: int, cycle: float, weight: float) -> float:
        return self._enqueue("L2", sectors * constant("l2_cycles_per_sector"), cycle, weight)

    def _transfer(self, sectors: float, cycle: float, weight: float) -> float:
        """When DRAM starts on them."""
        cycles = sectors * self._dram_cycles_per_sector
        if not cycles:
            return cycle
        start = self._enqueue("DRAM", cycles, cycle, weight)
        window = constant("dram_load_window_cycles")
        decay = math.exp((self._last_transfer - start) / window)
        self._dram_load = self._dram_load * decay + cycles / window
        self._last_transfer = start
        if len(self.dram_spans) < MAX_SPANS:
            self.dram_spans.append((start, start + cycles))
        return max(cycle, start - constant("burst_cycles"))  # for a moment an SM can take more than its share

    def _dram_latency(self) -> float:
        """The other SMs are as busy as this one, and their requests get in its way."""
        return self._latency["global"] * (1 + self._others.queueing_delay * min(1, self._dram_load))

    def _enqueue(self, resource: str, cycles: float, arrival: float, weight: float) -> float:
        """When the resource starts on it."""
        start = max(self._free_from[resource], arrival)
        self._free_from[resource] = start + cycles
        self.busy[resource] += cycles * weight
        return start

"""What lies between one SM and DRAM: its cache, its link to L2, and its share of DRAM and of the atomic units."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from gpucourse.simt.memory.costs import SECTOR_BYTES
from gpucourse.sm.caches.traffic import MissShares, l2_write_work
from gpucourse.sm.chip import Chip
from gpucourse.sm.constants import constant
from gpucourse.sm.profiles import Profiler
from gpucourse.sm.requests import MemoryRequest


class OtherSMs(NamedTuple):
    """How the other SMs affect this one. The defaults are for an SM that has the GPU to itself."""

    dram_bytes_per_cycle: float = math.inf  # what they leave it
    l2_cycles_per_sector: float = 0  # at its share of L2's rate. Its own link may be slower.
    miss_shares: tuple[tuple[str, MissShares], ...] = ()  # by array: what all the blocks together make of the caches
    atomic_cycles: float = 1  # for each turn on the hottest cache line, with their turns in between
    queueing_delay: float = 0  # the share by which DRAM's latency grows when it is always busy


@dataclass
class BlockCache:
    """What one block has touched: when each sector that it loaded arrives, and which it has written."""

    arrivals: dict[int, float] = field(default_factory=dict)
    stored: set[int] = field(default_factory=set)


class MemorySystem:
    """Each resource is a queue that serves requests in the order in which they come. Times are in cycles."""

    def __init__(self, chip: Chip, others: OtherSMs, profiler: Profiler | None = None) -> None:
        self.busy = {"DRAM": 0.0, "L2": 0.0, "atomics": 0.0}  # cycles, each as often as its weight says
        self._profiler = profiler
        self._latency = chip.latency
        self._others = others
        self._free_from = dict.fromkeys(self.busy, 0.0)
        self._dram_cycles_per_sector = SECTOR_BYTES / others.dram_bytes_per_cycle
        self._l2_cycles_per_sector = max(others.l2_cycles_per_sector, constant("l2_link_cycles_per_sector"))
        self._shares = defaultdict(MissShares, others.miss_shares)
        self._misses_due: defaultdict[tuple[str, str], float] = defaultdict(float)  # by array and kind of miss
        self._dram_load = 0.0  # a moving average of how busy it is
        self._last_transfer = 0.0

    def load(self, cache: BlockCache, request: MemoryRequest, cycle: float, weight: float) -> float:
        """When the data arrives."""
        arrivals, array = cache.arrivals, request.array
        shares = self._shares[array]
        new = [sector for sector in request.sectors if sector not in arrivals]
        if shares.repeated_in_l1 and len(new) < len(request.sectors):
            lost = [sector for sector in request.sectors if sector in arrivals]
            if self._misses(array, "repeated in L1", shares.repeated_in_l1):
                misses_l2 = self._misses(array, "repeated in L2", shares.repeated_in_l2)
                arrivals.update(dict.fromkeys(lost, self._fetch(len(lost), misses_l2, cycle, weight)))
        if new:
            arrival = cycle  # if another block has brought them into L1
            if self._misses(array, "first in L1", shares.first_in_l1):
                misses_l2 = self._misses(array, "first in L2", shares.first_in_l2)
                arrival = self._fetch(len(new), misses_l2, cycle, weight)
            arrivals.update(dict.fromkeys(new, arrival))
            if len(new) == len(request.sectors):
                return max(cycle + self._latency["l1"], arrival)
        return max([cycle + self._latency["l1"], *map(arrivals.__getitem__, request.sectors)])

    def store(self, cache: BlockCache, request: MemoryRequest, cycle: float, weight: float) -> float:
        """When its turn comes. Every store goes on to L2, which writes to DRAM what it evicts."""
        new = set(request.sectors) - cache.stored
        cache.stored |= new
        shares, repeated = self._shares[request.array], len(request.sectors) - len(new)
        to_dram = len(new) * shares.dram_per_first_store + repeated * shares.dram_per_repeated_store
        turn_at_l2 = self._use_l2(l2_write_work(len(request.sectors), request.partial_sectors), cycle, weight)
        turn_at_dram = self._transfer(to_dram, cycle, weight)
        return max(turn_at_l2, turn_at_dram)

    def atomic(self, cache: BlockCache, request: MemoryRequest, cycle: float, weight: float) -> tuple[float, float]:
        """When its turn comes, in L2, and when the old value is back. Nothing waits for one that is not used."""
        turn = self.store(cache, request, cycle, weight)
        if request.hot_turns:
            turn = max(turn, self._enqueue("atomics", request.hot_turns * self._others.atomic_cycles, cycle, weight))
        if not request.returns_value:
            return turn, turn
        own_cycles = request.hot_turns * constant("l2_cycles_per_atomic")
        return turn, max(turn + own_cycles + self._latency["l2"], self.load(cache, request, cycle, weight))

    def _fetch(self, sectors: int, misses_l2: bool, cycle: float, weight: float) -> float:
        """When sectors that missed in L1 arrive."""
        turn_at_l2 = self._use_l2(sectors, cycle, weight)
        if not misses_l2:
            return turn_at_l2 + self._latency["l2"]
        turn_at_dram = self._transfer(sectors, cycle, weight)
        return max(turn_at_l2, turn_at_dram) + self._dram_latency()

    def _misses(self, array: str, kind: str, share: float) -> bool:
        """Whether this request does. The misses are spread evenly, and their count is rounded to the nearest."""
        self._misses_due[array, kind] += share
        if self._misses_due[array, kind] < 0.5:
            return False
        self._misses_due[array, kind] -= 1
        return True

    def _use_l2(self, sectors: float, cycle: float, weight: float) -> float:
        """When L2 starts on them."""
        return self._enqueue("L2", sectors * self._l2_cycles_per_sector, cycle, weight)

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
        if self._profiler:
            self._profiler.note_transfer(start, start + cycles)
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

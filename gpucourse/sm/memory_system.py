"""What lies between one SM and DRAM: its cache, its link to L2, and its share of DRAM and of the atomic units."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from gpucourse.simt.memory.costs import SECTOR_BYTES
from gpucourse.sm.chip import Chip, constant
from gpucourse.sm.requests import Request

MAX_SPANS = 20_000
RECENT_CYCLES = 1500  # over which "of late" is measured


class Neighbours(NamedTuple):
    """How the other SMs affect this one."""

    dram_bytes_per_cycle: float = math.inf  # what they leave it
    load_share: float = 1  # of the sectors that a block loads, those that no other block has put in L2
    store_share: float = 1
    atomic_cycles: float = 1  # for each turn on the hottest cache line, with their turns in between
    queueing_delay: float = 0  # the share by which DRAM's latency grows when it is always busy


@dataclass
class Cache:
    """One block's: when each sector is there, and which it has written."""

    arrivals: dict[int, float] = field(default_factory=dict)
    stored: set[int] = field(default_factory=set)


class MemorySystem:
    def __init__(self, chip: Chip, neighbours: Neighbours) -> None:
        self._latency, self._neighbours = chip.latency, neighbours
        self.busy = {"DRAM": 0.0, "L2": 0.0, "atomics": 0.0}  # cycles, each as often as its weight says
        self.dram_spans: list[tuple[float, float]] = []
        self._free = dict.fromkeys(self.busy, 0.0)
        self._sector_cycles = SECTOR_BYTES / neighbours.dram_bytes_per_cycle
        self._debt = 0.5
        self._of_late = self._last_transfer = 0.0

    def load(self, cache: Cache, request: Request, cycle: float, weight: float) -> float:
        """When the data arrives."""
        arrivals = cache.arrivals
        if missing := [sector for sector in request.sectors if sector not in arrivals]:
            arrival = self._queue("L2", len(missing) * constant("l2_cycles_per_sector"), cycle, weight)
            self._debt += self._neighbours.load_share  # that share of the misses goes all the way to DRAM
            if self._debt >= 1:
                self._debt -= 1
                arrival = max(arrival, self._transfer(len(missing), cycle, weight)) + self._dram_latency()
            else:
                arrival += self._latency["l2"]
            arrivals.update(dict.fromkeys(missing, arrival))
        return max([cycle + self._latency["l1"], *map(arrivals.__getitem__, request.sectors)])

    def store(self, cache: Cache, request: Request, cycle: float, weight: float) -> float:
        """When its turn comes. Every store goes on to L2, which writes each sector to DRAM once."""
        new = set(request.sectors) - cache.stored
        cache.stored |= new
        turn = self._queue("L2", len(request.sectors) * constant("l2_cycles_per_sector"), cycle, weight)
        return max(turn, self._transfer(len(new) * self._neighbours.store_share, cycle, weight))

    def update(self, cache: Cache, request: Request, cycle: float, weight: float) -> tuple[float, float]:
        """When an atomic's turn comes, in L2, and when the old value is back."""
        turn = self.store(cache, request, cycle, weight)
        if request.hot_turns:
            self._queue("atomics", request.hot_turns * self._neighbours.atomic_cycles, cycle, weight)
            turn = max(turn, self._free["atomics"])
        return turn, max(turn + self._latency["l2"], self.load(cache, request, cycle, weight))

    def _queue(self, resource: str, cycles: float, arrival: float, weight: float) -> float:
        start = max(self._free[resource], arrival)
        self._free[resource] = start + cycles
        self.busy[resource] += cycles * weight
        return start

    def _transfer(self, sectors: float, cycle: float, weight: float) -> float:
        if not (cycles := sectors * self._sector_cycles):
            return cycle
        start = self._queue("DRAM", cycles, cycle, weight)
        self._of_late = self._of_late * math.exp((self._last_transfer - start) / RECENT_CYCLES) + cycles / RECENT_CYCLES
        self._last_transfer = start
        if len(self.dram_spans) < MAX_SPANS:
            self.dram_spans.append((start, start + cycles))
        return max(cycle, start - constant("burst_cycles"))  # for a moment an SM can take more than its share

    def _dram_latency(self) -> float:
        """The other SMs are as busy as this one, and their requests get in its way."""
        return self._latency["global"] * (1 + self._neighbours.queueing_delay * min(1, self._of_late))

"""Which sectors of an allocation a launch touches at all: the least that must move to or from DRAM."""

import numpy as np

from gpucourse.simt.memory.costs import SECTOR_BYTES
from gpucourse.simt.memory.patterns import SectorCost
from gpucourse.simt.memory.storage import Memory

MAX_PATTERNS = 32
MAX_AT_ONCE = 200_000


class Footprint:
    def __init__(self, memory: Memory) -> None:
        self._first = memory.start // SECTOR_BYTES
        self._touched = np.zeros(memory.stop // SECTOR_BYTES + 1 - self._first, np.bool_)
        self._unmarked: dict[SectorCost, set[int]] = {}

    def add(self, pattern: SectorCost, shifts: list[int]) -> None:
        """A loop comes back with the same pattern many times, so the marking is done in bulk."""
        if pattern not in self._unmarked:
            if len(self._unmarked) == MAX_PATTERNS:
                self._mark()
            self._unmarked[pattern] = set()
        self._unmarked[pattern].update(shifts)

    def count(self) -> int:
        self._mark()
        return int(np.count_nonzero(self._touched))

    def reach(self) -> int:
        """The sectors from the first that was touched to the last."""
        return len(self._touched) - int(self._touched.argmax()) - int(self._touched[::-1].argmax())

    def _mark(self) -> None:
        for pattern, moved_by in self._unmarked.items():
            sectors = np.unique(pattern.sectors) if len(moved_by) > 8 else pattern.sectors
            shifts = np.array(list(moved_by))[:, None] - self._first
            step = max(1, MAX_AT_ONCE // len(sectors))
            for start in range(0, len(shifts), step):
                self._touched[shifts[start : start + step] + sectors] = True
        self._unmarked.clear()

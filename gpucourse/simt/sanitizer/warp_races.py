"""Races between lanes of one warp, in a kernel that uses syncwarp.

Each access carries a bit mask of the lanes that are ordered after it, at first only its own. A syncwarp spreads that to
all the lanes that it names. A later access conflicts with it unless its lane is in the mask.
"""

from collections.abc import Callable

import numpy as np

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import Ints, Mask
from gpucourse.simt.sanitizer.access_log import MIN_BUDGET, Entry
from gpucourse.simt.sanitizer.race_reports import Conflict, can_conflict

ROW = np.dtype([(name, "i8") for name in ("site", "cell", "thread", "lane_bit", "seen_by")] + [("value", "u8")])


class WarpOrder:
    def __init__(
        self, warp_of: Callable[[Ints], Ints], threads_per_block: int, cells: int, report: Callable[[Conflict], None]
    ) -> None:
        self._warp_of, self._threads_per_block, self._cells, self._report = warp_of, threads_per_block, cells, report
        self._sites: dict[Operation, int] = {}
        self._fresh: list[Entry] = []
        self._fresh_rows = 0
        self._rows = np.zeros(0, ROW)

    def add(self, entry: Entry) -> None:
        self._fresh.append(entry)
        self._fresh_rows += len(entry.cells) + WARP_SIZE
        if self._fresh_rows > MIN_BUDGET:
            self._check_fresh()

    def sync(self, first_thread: int, masks: Ints, alive: Ints) -> None:
        """For each thread of the batch: the lanes that it syncs with (0 if it does not), and its warp's live lanes."""
        self._check_fresh()
        rows = self._rows
        ids = rows["thread"] - first_thread
        lane_zero = ids - ids % self._threads_per_block % WARP_SIZE
        before, seen_by = rows["seen_by"].copy(), rows["seen_by"]
        if (before == rows["lane_bit"]).all():  # the usual case: no access has been through a syncwarp yet
            seen_by |= masks[ids]
        else:
            for lane in range(WARP_SIZE):
                knows = before >> lane & 1 == 1
                seen_by[knows] |= masks[lane_zero[knows] + lane]
        self._rows = rows[alive[ids] & ~seen_by != 0]

    def barrier(self, passing: Callable[[Ints], Mask | None]) -> None:
        self._check_fresh()
        done = passing(self._rows["thread"])
        self._rows = self._rows[:0] if done is None else self._rows[~done]

    def _check_fresh(self) -> None:
        if not self._fresh:
            return
        rows = np.concatenate([self._rows, *map(self._as_rows, self._fresh)])
        is_fresh = np.arange(len(rows)) >= len(self._rows)
        self._fresh, self._fresh_rows = [], 0
        # Sort by warp and cell. Of one thread's accesses from one site only the last is kept: it is the least ordered.
        place = self._warp_of(rows["thread"]) * self._cells + rows["cell"]
        key = (place * WARP_SIZE + rows["thread"] % self._threads_per_block % WARP_SIZE) * len(self._sites) + rows[
            "site"
        ]
        order = np.argsort(key, kind="stable")
        order = order[np.diff(key[order], append=-1) != 0]
        self._rows, place, is_fresh = rows[order], place[order], is_fresh[order]
        # Rows on one place are now neighbours, so compare each with those 1, 2, 3 … further on.
        distance, near = 1, np.flatnonzero(place[:-1] == place[1:])
        while near.size:
            self._compare(self._rows[near], self._rows[near + distance], is_fresh[near], is_fresh[near + distance])
            distance += 1
            near = near[near + distance < len(place)]
            near = near[place[near] == place[near + distance]]

    def _compare(self, one: np.ndarray, other: np.ndarray, one_fresh: Mask, other_fresh: Mask) -> None:
        unordered = one_fresh & (other["seen_by"] & one["lane_bit"] == 0)
        unordered |= other_fresh & (one["seen_by"] & other["lane_bit"] == 0)
        one, other, sites = one[unordered], other[unordered], list(self._sites)
        pairs = one["site"] * len(sites) + other["site"]
        for pair in np.unique(pairs):
            first, second = sites[pair // len(sites)], sites[pair % len(sites)]
            raced = (pairs == pair) & can_conflict(first, second)
            if first.kind == second.kind is Op.STORE:
                raced &= one["value"] != other["value"]
            if raced.any():
                at = raced.argmax()
                threads = int(one["thread"][at]), int(other["thread"][at])
                self._report(Conflict(first, second, *threads, int(one["cell"][at]), one["cell"][raced]))

    def _as_rows(self, entry: Entry) -> np.ndarray:
        rows = np.empty(len(entry.cells), ROW)
        rows["site"] = self._sites.setdefault(entry.site, len(self._sites))
        rows["cell"], rows["thread"], rows["value"] = entry.cells, entry.threads, entry.bits
        rows["lane_bit"] = rows["seen_by"] = 1 << entry.threads % self._threads_per_block % WARP_SIZE
        return rows

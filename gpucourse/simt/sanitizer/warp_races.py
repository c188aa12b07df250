"""Races between lanes of one warp, in a kernel that uses syncwarp.

Each access carries a bit mask of the lanes that are ordered after it, at first only its own. A syncwarp spreads that to
all the lanes that it names. A later access conflicts with it unless its lane is in the mask.
"""

from collections.abc import Callable

import numpy as np

from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import Ints, Mask
from gpucourse.simt.launch import Launch
from gpucourse.simt.sanitizer.access_log import MIN_BUDGET, LogEntry
from gpucourse.simt.sanitizer.conflicts import Conflict, can_conflict

# One thread's access to one cell. In a mask, lane 63 is the sign bit.
ROW = np.dtype(
    [
        ("site", "i8"),
        ("cell", "i8"),
        ("thread", "i8"),
        ("lane_bit", "i8"),
        ("seen_by", "i8"),
        ("value", "u8"),
        ("time", "i8"),
    ]
)
ENTRY_WEIGHT = 32  # what an entry costs beyond its rows, in rows


class WarpRaceCheck:
    def __init__(self, launch: Launch, cells: int, report: Callable[[Conflict], None]) -> None:
        self._launch = launch
        self._cells = cells
        self._report = report
        self._site_numbers: dict[Operation, int] = {}
        self._rows = np.zeros(0, ROW)  # they have been compared with one another
        self._new: list[LogEntry] = []
        self._new_weight = 0

    def add(self, entry: LogEntry) -> None:
        self._new.append(entry)
        self._new_weight += len(entry.cells) + ENTRY_WEIGHT
        if self._new_weight > MIN_BUDGET:
            self._check_new()

    def syncwarp(self, first_thread: int, masks: Ints, alive: Ints) -> None:
        """For each thread of the batch: the lanes that it syncs with (0 if it does not), and its warp's live lanes."""
        self._check_new()
        rows = self._rows
        ids = rows["thread"] - first_thread
        seen_by = rows["seen_by"]
        if (seen_by == rows["lane_bit"]).all():  # the usual case: no access has been through a syncwarp yet
            seen_by |= masks[ids]
        else:
            seen_before = seen_by.copy()
            lane_zero = ids - self._launch.lane_of(ids)
            for lane in range(self._launch.warp_size):
                has_seen = (seen_before >> lane) & 1 == 1
                seen_by[has_seen] |= masks[lane_zero[has_seen] + lane]
        unseen_by = alive[ids] & ~seen_by
        self._rows = rows[unseen_by != 0]

    def barrier(self, first_block: int, passing: Mask | None) -> None:
        self._check_new()
        if passing is None:
            self._rows = self._rows[:0]
        else:
            blocks = self._launch.block_of(self._rows["thread"]) - first_block
            self._rows = self._rows[~passing[blocks]]

    def _check_new(self) -> None:
        if not self._new:
            return
        rows = np.concatenate([self._rows, *map(self._as_rows, self._new)])
        is_new = np.arange(len(rows)) >= len(self._rows)
        self._new = []
        self._new_weight = 0

        # Sort by warp and cell. Of one thread's accesses from one site only the last is kept: it is the least ordered.
        launch = self._launch
        warp_cell = launch.warp_of(rows["thread"]) * self._cells + rows["cell"]
        thread_cell = warp_cell * launch.warp_size + launch.lane_of(rows["thread"])
        key = thread_cell * len(self._site_numbers) + rows["site"]
        order = np.argsort(key, kind="stable")
        is_last = np.diff(key[order], append=-1) != 0
        order = order[is_last]
        rows, warp_cell, is_new = rows[order], warp_cell[order], is_new[order]
        self._rows = rows

        # A warp's rows for one cell are now neighbours, so compare each with those 1, 2, 3 … further on.
        distance = 1
        near = np.flatnonzero(warp_cell[:-1] == warp_cell[1:])
        while near.size:
            self._compare(rows[near], rows[near + distance], is_new[near], is_new[near + distance])
            distance += 1
            near = near[near + distance < len(rows)]
            near = near[warp_cell[near] == warp_cell[near + distance]]

    def _compare(self, one: np.ndarray, other: np.ndarray, one_is_new: Mask, other_is_new: Mask) -> None:
        unordered = one_is_new & (other["seen_by"] & one["lane_bit"] == 0)
        unordered |= other_is_new & (one["seen_by"] & other["lane_bit"] == 0)
        one, other = one[unordered], other[unordered]
        sites = list(self._site_numbers)
        pairs = one["site"] * len(sites) + other["site"]
        for pair in np.unique(pairs):
            first, second = sites[pair // len(sites)], sites[pair % len(sites)]
            raced = (pairs == pair) & can_conflict(first, second)
            if first.kind is Op.STORE and second.kind is Op.STORE:
                raced &= one["value"] != other["value"]
            if raced.any():
                example = raced.argmax()
                threads = int(one["thread"][example]), int(other["thread"][example])
                cells = one["cell"][raced]
                self._report(Conflict(first, second, *threads, int(cells[0]), cells, self._entries_of_warp(threads[0])))

    def _entries_of_warp(self, thread: int) -> list[LogEntry]:
        warp_of = self._launch.warp_of
        rows = self._rows[warp_of(self._rows["thread"]) == warp_of(np.array([thread]))]
        entries = []
        for site, number in self._site_numbers.items():
            own = rows[rows["site"] == number]
            entries.append(LogEntry(site, own["cell"], own["thread"], 0, own["value"], own["time"]))
        return entries

    def _as_rows(self, entry: LogEntry) -> np.ndarray:
        rows = np.empty(len(entry.cells), ROW)
        rows["site"] = self._site_numbers.setdefault(entry.site, len(self._site_numbers))
        rows["cell"] = entry.cells
        rows["thread"] = entry.threads
        rows["value"] = entry.bits
        rows["time"] = entry.times
        rows["lane_bit"] = 1 << self._launch.lane_of(entry.threads)
        rows["seen_by"] = rows["lane_bit"]
        return rows

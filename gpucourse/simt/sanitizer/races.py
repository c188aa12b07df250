"""Find races from the accesses themselves: lockstep often gets a racy kernel's result right by luck.

Two accesses to one cell by different threads race if one writes, they are not both atomic, and nothing orders them.
Equal values excuse two writes. What orders two threads depends on how far apart they are, so there are three checks:

| the threads are in        | ordered by  | checked at                         |
|---------------------------|-------------|------------------------------------|
| different blocks          | a grid sync | each grid sync, and the end        |
| one block                 | syncthreads | each barrier, and the block's end  |
| one warp (`warp_order`)   | syncwarp    | each syncwarp, if the kernel has any |
"""

from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement

import numpy as np

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.ir.types import Ints, Mask
from gpucourse.simt.launch import Launch
from gpucourse.simt.sanitizer.access_log import AccessLog, Entry, Extremes
from gpucourse.simt.sanitizer.race_reports import Conflict, can_conflict
from gpucourse.simt.sanitizer.warp_races import WarpOrder


class RaceCheck:
    """Watches the cells of one size in one memory space."""

    def __init__(
        self, launch: Launch, cells: int, across_blocks: bool, has_syncwarp: bool, report: Callable[[Conflict], None]
    ) -> None:
        self._launch, self._report = launch, report
        self._since_barrier = AccessLog(cells)
        self._since_grid_sync = AccessLog(cells) if across_blocks and launch.blocks > 1 else None
        self._in_warps = WarpOrder(self._warp_of, launch.threads_per_block, cells, report) if has_syncwarp else None

    def add(self, entry: Entry) -> None:
        self._since_barrier.add(entry)
        if self._since_grid_sync:
            self._since_grid_sync.add(entry)
        if self._in_warps:
            self._in_warps.add(entry)

    def syncwarp(self, first_thread: int, masks: Ints, alive: Ints) -> None:
        assert self._in_warps is not None
        self._in_warps.sync(first_thread, masks, alive)

    def barrier(self, first_block: int, passing: Mask | None) -> None:
        """`passing` says which blocks of the batch reached it, or is None if all did."""
        log = self._since_barrier
        entries = log.take()
        if passing is not None:
            ordered = [passing[self._block_of(entry.threads) - first_block] for entry in entries]
            for entry, done in zip(entries, ordered, strict=True):
                log.add(entry.only(~done))
            entries = [entry.only(done) for entry, done in zip(entries, ordered, strict=True)]
        if self._in_warps:
            self._in_warps.barrier(
                lambda threads: None if passing is None else passing[self._block_of(threads) - first_block]
            )
        contested = log.contested(entries, lambda entry: entry.threads)
        party = self._warp_of if self._in_warps else lambda threads: threads
        for conflict in _conflicts(contested, party, self._block_of):
            self._report(conflict)

    def grid_sync(self) -> None:
        if log := self._since_grid_sync:
            contested = log.contested(log.take(), lambda entry: self._block_of(entry.threads))
            for conflict in _conflicts(contested, self._block_of, np.zeros_like):
                self._report(conflict)

    def _block_of(self, threads: Ints) -> Ints:
        return threads // self._launch.threads_per_block

    def _warp_of(self, threads: Ints) -> Ints:
        block, thread = divmod(threads, self._launch.threads_per_block)
        return block * self._launch.warps_per_block + thread // WARP_SIZE


def _conflicts(sites: list[Entry], party: Callable[[Ints], Ints], within: Callable[[Ints], Ints]) -> Iterator[Conflict]:
    """Compare each pair of sites. Threads conflict if they are of different parties, and `within` the same group."""
    if not sites:
        return
    # A place is one cell, as seen by one group.
    span = 1 + max(int(site.cells.max()) for site in sites)
    places, numbers = np.unique(np.concatenate([within(s.ids) * span + s.cells for s in sites]), return_inverse=True)
    rows = np.split(numbers, np.cumsum([len(site.cells) for site in sites])[:-1])
    parties = [Extremes.of(party(site.ids), row, len(places)) for site, row in zip(sites, rows, strict=True)]
    values = [Extremes.of(site.values, row, len(places)) for site, row in zip(sites, rows, strict=True)]
    for i, j in combinations_with_replacement(range(len(sites)), 2):
        one, other = sites[i], sites[j]
        if not can_conflict(one.site, other.site):
            continue
        both_store = one.site.kind == other.site.kind is Op.STORE
        raced = parties[i].present & parties[j].present & parties[i].differs_from(parties[j])
        if both_store:
            raced &= values[i].differs_from(values[j])
        for place in np.flatnonzero(raced):
            if pair := _example(one.only(rows[i] == place), other.only(rows[j] == place), party, both_store):
                yield Conflict(one.site, other.site, *pair, int(places[place] % span), places[raced] % span)
                break


def _example(one: Entry, other: Entry, party: Callable[[Ints], Ints], both_store: bool) -> tuple[int, int] | None:
    """Two threads that really conflict on this cell, the lowest that we can find."""
    for row in (one.ids.argmin(), one.ids.argmax(), one.values.argmin(), one.values.argmax()):
        rivals = party(other.ids) != party(one.ids[row : row + 1])
        if both_store:
            rivals &= other.values != one.values[row]
        if rivals.any():
            return int(one.ids[row]), int(other.ids[rivals].min())
    return None

"""Who touched which memory cell: the raw material of the race check."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import Ints, Mask, Value
from gpucourse.simt.memory.patterns import Request

Bits = NDArray[np.uint64]
ENTRY_WEIGHT = 64  # what an entry costs beyond its cells, in cells
MIN_BUDGET = 2_000_000


class Extent(NamedTuple):
    """Where an access to global memory went, in a few numbers."""

    request: Request
    shift: int
    first_thread: int


class Entry(NamedTuple):
    """One access by many threads. Thread `offset + ids[i]` of the grid touched `cells[i]`, and stored `values[i]`."""

    site: Operation
    cells: Ints
    ids: Ints
    offset: int
    values: Value
    extent: Extent | None = None

    @property
    def threads(self) -> Ints:
        return self.ids + self.offset if self.offset else self.ids

    @property
    def bits(self) -> Bits:
        if self.values is None:
            return np.zeros(len(self.cells), np.uint64)
        bits: Bits = np.broadcast_to(self.values, self.cells.shape).view(f"u{self.values.itemsize}").astype(np.uint64)
        return bits

    def only(self, chosen: Mask | Ints) -> "Entry":
        values = self.values[chosen] if self.values is not None and self.values.ndim else self.values
        return Entry(self.site, self.cells[chosen], self.ids[chosen], self.offset, values)


def by_site(entries: Iterable[Entry]) -> list[Entry]:
    """One entry for each place in the source, in the source's order."""
    groups: dict[Operation, list[Entry]] = {}
    for entry in entries:
        if len(entry.cells):
            groups.setdefault(entry.site, []).append(entry)
    return [
        Entry(
            site,
            np.concatenate([entry.cells for entry in group]),
            np.concatenate([entry.threads for entry in group]),
            0,
            np.concatenate([entry.bits for entry in group]),
        )
        for site, group in sorted(groups.items(), key=lambda item: (item[0].line.number, item[0].kind, item[0].name))
    ]


@dataclass(frozen=True)
class Extremes:
    """For each group of rows, the lowest and the highest of some column. Where a group is empty, low > high."""

    low: NDArray[np.uint64]
    high: NDArray[np.uint64]

    @classmethod
    def of(cls, column: Value, group: Ints, groups: int) -> "Extremes":
        low, high = np.full(groups, np.iinfo(np.uint64).max), np.zeros(groups, np.uint64)
        np.minimum.at(low, group, column.view(np.uint64))
        np.maximum.at(high, group, column.view(np.uint64))
        return cls(low, high)

    @property
    def present(self) -> Mask:
        return self.low <= self.high

    def differs_from(self, other: "Extremes") -> Mask:
        """Whether the two columns together hold more than one value."""
        differs: Mask = np.minimum(self.low, other.low) != np.maximum(self.high, other.high)
        return differs


class AccessLog:
    """Accesses that nothing has ordered yet."""

    def __init__(self, cells: int) -> None:
        self.entries: list[Entry] = []
        self._cells = cells
        self._weight = 0
        self._budget = max(MIN_BUDGET, 4 * cells)

    @cached_property
    def _owners(self) -> Ints:
        """Scratch space, all zero between uses."""
        return np.zeros(self._cells, np.int64)

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        self._weight += len(entry.cells) + ENTRY_WEIGHT
        if self._weight > self._budget:
            self.entries = [_witnesses(entry) for entry in by_site(self.entries)]
            self._weight = sum(len(entry.cells) for entry in self.entries)
            self._budget = max(self._budget, 2 * self._weight)

    def take(self) -> list[Entry]:
        taken, self.entries, self._weight = self.entries, [], 0
        return taken

    def contested(self, entries: list[Entry], party: Callable[[Entry], Ints]) -> list[Entry]:
        """The accesses to cells that one party changes and another touches. In a correct kernel there are none, and
        finding that out takes one pass over the log, so this comes before any closer look."""
        entries = _not_plainly_apart(entries)
        writes = [entry for entry in entries if entry.site.kind is not Op.LOAD]
        if not writes or all(entry.site.kind is Op.ATOMIC for entry in entries):
            return []
        owners = self._owners
        for entry in writes:
            owners[entry.cells] = party(entry) + 1
        disputed = []
        for entry in entries:
            owner = owners[entry.cells]
            foreign = (owner != party(entry) + 1) & (owner != 0)
            if foreign.any():
                disputed.append(entry.cells[foreign])
        for cells in disputed:
            owners[cells] = -1
        found = by_site(entry.only(owners[entry.cells] == -1) for entry in entries) if disputed else []
        for entry in writes:
            owners[entry.cells] = 0
        return found


def _not_plainly_apart(entries: list[Entry]) -> list[Entry]:
    """Leave out each stretch of memory in which all accesses have one pattern that gives every lane its own element."""
    extents = {entry.extent for entry in entries if entry.extent}
    if not all(entry.extent for entry in entries):
        return entries
    stretches: list[list[Extent]] = []
    end = 0
    for extent in sorted(extents, key=lambda extent: extent.request.low + extent.shift):
        if not stretches or extent.request.low + extent.shift >= end:
            stretches.append([])
        stretches[-1].append(extent)
        end = max(end, extent.request.high + extent.shift)
    apart = {first for first, *others in stretches if not others and first.request.is_one_to_one}
    return [entry for entry in entries if entry.extent not in apart]


def _witnesses(entry: Entry) -> Entry:
    """Shrink a site's accesses to four for each cell: the lowest and highest thread, and the lowest and highest value.
    If any access of this site races with another, one of those does."""
    cells, group = np.unique(entry.cells, return_inverse=True)
    keep = np.zeros(len(group), np.bool_)
    for column in (entry.ids.view(np.uint64), entry.values):
        extremes = Extremes.of(column, group, len(cells))
        for extreme in (extremes.low, extremes.high):
            rows = np.flatnonzero(column == extreme[group])
            first = np.zeros(len(cells), np.int64)
            first[group[rows[::-1]]] = rows[::-1]
            keep[first] = True
    return entry.only(keep)

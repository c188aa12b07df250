"""The detailed record of a few sample blocks, which the pictures draw and the SM model replays."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import Ints, Mask

# A record stops at this weight: one for each lane of an access or a branch, and EVENT_WEIGHT for each event.
CAPACITY = 4_000_000
EVENT_WEIGHT = 16
GAP = Operation(Op.GAP, Line("", 0, ""))


class Event(NamedTuple):
    """An operation, the threads of the block that ran it together, and the byte address that each one touched.

    For a fault, `addresses` holds the indices that were out of bounds.
    """

    operation: Operation
    threads: Ints
    addresses: Ints | None


class Cast(NamedTuple):
    """Some threads of a batch's sample blocks, by their numbers in the batch, and which of them are live."""

    numbers: Ints
    live: Mask | None


# Operations, who ran them, and for an access an offset for each of those threads and a shift that is added to all.
Passage = tuple[tuple[Operation, ...], Cast, Ints | None, int]


class Sample:
    """Everything that one block did, in order. `complete` is False if it did more than fits, or an estimate skipped some.

    Most traces are never drawn. So the passages of a whole batch are merely kept, until someone wants this block's.
    """

    def __init__(self, first_thread: int, threads: int) -> None:
        self._edges = np.array([first_thread, first_thread + threads])
        self._unread: list[list[Passage]] = []
        self._own: list[tuple[tuple[Operation, ...], Ints, Ints | None, int]] = []
        self._weight = 0
        self._fitting: int | None = None  # how many passages there were when it filled up
        self.has_gaps = False

    @property
    def is_full(self) -> bool:
        return self._fitting is not None

    def extend(self, passages: list[Passage]) -> None:
        self._unread.append(passages)

    @property
    def complete(self) -> bool:
        self.catch_up()
        return not (self.is_full or self.has_gaps)

    @cached_property
    def events(self) -> list[Event]:
        self.catch_up()
        return [event for event in self._unpack(self._fitting) if event.operation is not GAP]

    def outline(self) -> list[Event]:
        """The events, and after them a piece of each later part of the kernel. GAP marks what is missing."""
        self.catch_up()
        return list(self._unpack(None))

    def _unpack(self, count: int | None) -> Iterator[Event]:
        for operations, threads, offsets, shift in self._own[:count]:
            for operation in operations:
                yield Event(operation, threads, None if offsets is None else offsets + shift)

    def miss_some(self) -> None:
        self.catch_up()
        if self._own and self._own[-1][0][0] is not GAP:
            self._own.append(((GAP,), self._own[-1][1], None, 0))

    def catch_up(self) -> None:
        """Take this block's part of each passage, as far as there is room."""
        unread, self._unread = self._unread, []
        casts: dict[int, tuple[Ints, Ints]] = {}
        parts: dict[tuple[int, int], Ints] = {}
        for operations, cast, offsets, shift in (passage for passages in unread for passage in passages):
            if id(cast) not in casts:
                casts[id(cast)] = self._find(cast)
            positions, threads = casts[id(cast)]
            if self._weight > 2 * CAPACITY or not len(threads):
                continue
            self._weight += EVENT_WEIGHT * len(operations)
            self._weight += len(threads) * (offsets is not None or operations[-1].kind is Op.BRANCH)
            if offsets is not None:
                if (key := (id(cast), id(offsets))) not in parts:
                    parts[key] = offsets[positions]
                offsets = parts[key]
            if self._weight > CAPACITY and not self.is_full:
                self._fitting = len(self._own)
            self._own.append((operations, threads, offsets, shift))

    def _find(self, cast: Cast) -> tuple[Ints, Ints]:
        start, stop = cast.numbers.searchsorted(self._edges)
        positions = np.arange(start, stop) if cast.live is None else start + cast.live[start:stop].nonzero()[0]
        return positions, cast.numbers[positions] - self._edges[0]

    def of_warp(self, warp: int) -> Iterator[Event]:
        """The events that one warp took part in, cut down to its threads."""
        edges = np.array([warp, warp + 1]) * WARP_SIZE
        previous, own, part = None, np.empty(0, np.int64), slice(0)
        for operation, threads, addresses in self.events:
            if threads is not previous:  # neighbouring events usually share one array of threads
                part = slice(*threads.searchsorted(edges))
                previous, own = threads, threads[part]
            if len(own):
                yield Event(operation, own, None if addresses is None else addresses[part])

"""The detailed record of a few sample blocks, which the pictures draw and the SM model replays."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import Ints, Mask

# A record is full at this weight: one for each lane of an access or a branch, and EVENT_WEIGHT for each event.
CAPACITY = 4_000_000
MAX_OUTLINE_WEIGHT = 2 * CAPACITY
EVENT_WEIGHT = 16
GAP = Operation(Op.GAP, Line("", 0, ""))


class Event(NamedTuple):
    """An operation, the threads of the block that ran it together, and the byte address that each one touched.

    For a fault, `addresses` holds the indices that were out of bounds.
    """

    operation: Operation
    threads: Ints
    addresses: Ints | None


class SampledThreads(NamedTuple):
    """Some threads of a batch's sample blocks, by their numbers in the batch, and which of them are live."""

    ids: Ints
    live: Mask | None


# Operations, who ran them, and for an access an offset for each of those threads and a shift that is added to all.
SampleStep = tuple[tuple[Operation, ...], SampledThreads, Ints | None, int]


class _OwnStep(NamedTuple):
    """One block's part of a step."""

    operations: tuple[Operation, ...]
    threads: Ints
    offsets: Ints | None
    shift: int


class Sample:
    """Everything that one block did, in order. `complete` is False if it did more than fits, or an estimate skipped some.

    Most traces are never drawn. So the steps of a whole batch are merely kept, until someone wants this block's.
    """

    def __init__(self, first_thread: int, threads: int, warp_size: int) -> None:
        self._first_thread = first_thread
        self._threads = threads
        self._warp_size = warp_size
        self._unread: list[list[SampleStep]] = []
        self._steps: list[_OwnStep] = []
        self._weight = 0
        self._steps_that_fit: int | None = None  # once it has filled up
        self.has_gaps = False

    @property
    def is_full(self) -> bool:
        return self._steps_that_fit is not None

    @property
    def complete(self) -> bool:
        self.catch_up()
        return not (self.is_full or self.has_gaps)

    @cached_property
    def events(self) -> list[Event]:
        self.catch_up()
        return [event for event in _events(self._steps[: self._steps_that_fit]) if event.operation is not GAP]

    def outline(self) -> list[Event]:
        """The events, and after them a piece of each later part of the kernel. GAP marks what is missing."""
        self.catch_up()
        return list(_events(self._steps))

    def of_warp(self, warp: int) -> Iterator[Event]:
        """The events that one warp took part in, cut down to its threads."""
        edges = np.array([warp, warp + 1]) * self._warp_size
        previous, own, part = None, np.empty(0, np.int64), slice(0)
        for operation, threads, addresses in self.events:
            if threads is not previous:  # neighbouring events usually share one array of threads
                part = slice(*threads.searchsorted(edges))
                previous, own = threads, threads[part]
            if len(own):
                yield Event(operation, own, None if addresses is None else addresses[part])

    # The machine fills it through these.

    def extend(self, steps: list[SampleStep]) -> None:
        self._unread.append(steps)

    def mark_gap(self) -> None:
        self.catch_up()
        if self._steps and GAP not in self._steps[-1].operations:
            self._steps.append(_OwnStep((GAP,), self._steps[-1].threads, None, 0))

    def catch_up(self) -> None:
        """Take this block's part of each step, as far as there is room."""
        unread, self._unread = self._unread, []
        own_threads: dict[int, tuple[Ints, Ints]] = {}
        own_offsets: dict[tuple[int, int], Ints] = {}
        for operations, sampled, offsets, shift in chain.from_iterable(unread):
            if id(sampled) not in own_threads:
                own_threads[id(sampled)] = self._find(sampled)
            indices, threads = own_threads[id(sampled)]
            if self._weight > MAX_OUTLINE_WEIGHT or not len(threads):
                continue
            self._weight += EVENT_WEIGHT * len(operations)
            if offsets is not None or operations[-1].kind is Op.BRANCH:
                self._weight += len(threads)
            if offsets is not None:
                key = id(sampled), id(offsets)
                if key not in own_offsets:
                    own_offsets[key] = offsets[indices]
                offsets = own_offsets[key]
            if self._weight > CAPACITY and not self.is_full:
                self._steps_that_fit = len(self._steps)
            self._steps.append(_OwnStep(operations, threads, offsets, shift))

    def _find(self, sampled: SampledThreads) -> tuple[Ints, Ints]:
        """This block's live threads: their indices among the sampled ones, and their numbers in the block."""
        start, stop = sampled.ids.searchsorted([self._first_thread, self._first_thread + self._threads])
        indices = np.arange(start, stop) if sampled.live is None else start + sampled.live[start:stop].nonzero()[0]
        return indices, sampled.ids[indices] - self._first_thread


def _events(steps: list[_OwnStep]) -> Iterator[Event]:
    for operations, threads, offsets, shift in steps:
        for operation in operations:
            yield Event(operation, threads, None if offsets is None else offsets + shift)

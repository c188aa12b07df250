"""The detailed record of a few sample blocks, which the pictures draw and the SM model replays."""

from collections.abc import Iterator
from dataclasses import dataclass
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

    def of_block(self, block: range) -> Ints:
        """The indices of the live ones among the threads with these numbers."""
        start, stop = self.ids.searchsorted([block.start, block.stop])
        indices: Ints = np.arange(start, stop) if self.live is None else start + self.live[start:stop].nonzero()[0]
        return indices


# Operations, who ran them, and for an access an offset for each of those threads and a shift that is added to all.
# For a shuffle, the two add up to its last operand.
SampleStep = tuple[tuple[Operation, ...], SampledThreads, Ints | None, int]


class StepChunk:
    """Steps that follow one another, for all the sample blocks of a batch."""

    def __init__(self, steps: list[SampleStep]) -> None:
        self.steps = steps

    def weight(self, block: range) -> int:
        """In the record of the block whose threads have these numbers."""
        weight = 0
        for totals in self._totals:
            if lanes := len(totals.sampled.of_block(block)):
                weight += EVENT_WEIGHT * totals.events + lanes * totals.weighed_by_lane
        return weight

    @cached_property
    def _totals(self) -> list["StepTotals"]:
        """From these each sample finds its weight, without going through the steps."""
        by_threads: dict[int, StepTotals] = {}
        for operations, sampled, offsets, _ in self.steps:
            if id(sampled) not in by_threads:
                by_threads[id(sampled)] = StepTotals(sampled)
            totals = by_threads[id(sampled)]
            totals.events += len(operations)
            if weighs_by_lane(operations, offsets):
                totals.weighed_by_lane += 1
        return list(by_threads.values())


@dataclass(slots=True)
class StepTotals:
    """Of the steps that one set of threads took."""

    sampled: SampledThreads
    events: int = 0
    weighed_by_lane: int = 0


@dataclass(slots=True, eq=False)
class _OwnStep:
    """One block's part of a step."""

    operations: tuple[Operation, ...]
    threads: Ints
    offsets: Ints | None
    shift: int
    weight: int = 0

    def events(self) -> list[Event]:
        addresses = None
        if self.offsets is not None and self.operations[0].kind is not Op.SHUFFLE:
            addresses = self.offsets + self.shift
        return [Event(operation, self.threads, addresses) for operation in self.operations]


class _Unpacker:
    """Cuts a batch's steps down to one block's. Those that shared an array in the batch share its part.

    A loop comes back to the same operations and, on the chip, to the same addresses. Such a step is made once.
    """

    def __init__(self, block: range) -> None:
        self._block = block
        # All by the ids of what the chunks hold.
        self._threads: dict[int, tuple[Ints, Ints]] = {}  # their indices among the sampled, and their numbers
        self._offsets: dict[tuple[int, int], Ints] = {}
        self._steps: dict[tuple[tuple[Operation, ...], int, int, int], _OwnStep] = {}

    def steps_of(self, chunk: StepChunk) -> Iterator[_OwnStep]:
        """Those in which the block has a live thread."""
        for operations, sampled, offsets, shift in chunk.steps:
            key = operations, id(sampled), id(offsets), shift
            step = self._steps.get(key)
            if step is None:
                step = self._steps[key] = self._cut(operations, sampled, offsets, shift)
            if step.weight:
                yield step

    def _cut(
        self, operations: tuple[Operation, ...], sampled: SampledThreads, offsets: Ints | None, shift: int
    ) -> _OwnStep:
        if id(sampled) not in self._threads:
            indices = sampled.of_block(self._block)
            self._threads[id(sampled)] = indices, sampled.ids[indices] - self._block.start
        indices, threads = self._threads[id(sampled)]
        weight = EVENT_WEIGHT * len(operations) if len(threads) else 0
        if weighs_by_lane(operations, offsets):
            weight += len(threads)
        if offsets is not None:
            key = id(sampled), id(offsets)
            if key not in self._offsets:
                self._offsets[key] = offsets[indices]
            offsets = self._offsets[key]
        return _OwnStep(operations, threads, offsets, shift, weight)


class Sample:
    """Everything that one block did, in order. `complete` is False if it did more than fits, or an estimate skipped some.

    Most traces are never drawn. So the steps of a whole batch are merely kept, until someone wants this block's.
    """

    def __init__(self, first_thread: int, threads: int, warp_size: int) -> None:
        self._block = range(first_thread, first_thread + threads)
        self._warp_size = warp_size
        self._chunks: list[StepChunk | None] = []  # that are still to be unpacked; None is a gap
        self._unweighed: list[StepChunk] = []
        self._weight = 0
        self._steps: list[_OwnStep] = []
        self._unpacked_weight = 0
        self._steps_that_fit: int | None = None  # once it has filled up
        self.has_gaps = False

    @property
    def is_full(self) -> bool:
        self._weight += sum(chunk.weight(self._block) for chunk in self._unweighed)
        self._unweighed.clear()
        return self._weight > CAPACITY

    @property
    def complete(self) -> bool:
        return not (self.is_full or self.has_gaps)

    @cached_property
    def events(self) -> list[Event]:
        self._unpack()
        return [event for event in _events(self._steps[: self._steps_that_fit]) if event.operation.kind is not Op.GAP]

    def outline(self) -> list[Event]:
        """The events, and after them a piece of each later part of the kernel. GAP marks what is missing."""
        self._unpack()
        return _events(self._steps)

    def shuffle_operands(self) -> Iterator[Ints]:
        """For each shuffle among the events, in order, the lane or the distance that each of its threads gave."""
        self._unpack()
        for step in self._steps[: self._steps_that_fit]:
            if step.operations[0].kind is Op.SHUFFLE:
                yield np.full(len(step.threads), step.shift) if step.offsets is None else step.offsets.astype(np.int64)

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

    def extend(self, chunk: StepChunk) -> None:
        self._chunks.append(chunk)
        self._unweighed.append(chunk)

    def mark_gap(self) -> None:
        if self._chunks[-1:] != [None]:
            self._chunks.append(None)

    def _unpack(self) -> None:
        chunks, self._chunks = self._chunks, []
        unpacker = _Unpacker(self._block)
        for chunk in chunks:
            if chunk:
                self._take(unpacker.steps_of(chunk))
            elif self._steps and GAP not in self._steps[-1].operations:
                self._steps.append(_OwnStep((GAP,), self._steps[-1].threads, None, 0))

    def _take(self, steps: Iterator[_OwnStep]) -> None:
        """As far as there is room."""
        for step in steps:
            if self._unpacked_weight > MAX_OUTLINE_WEIGHT:
                return
            self._unpacked_weight += step.weight
            if self._unpacked_weight > CAPACITY and self._steps_that_fit is None:
                self._steps_that_fit = len(self._steps)
            self._steps.append(step)


def weighs_by_lane(operations: tuple[Operation, ...], offsets: Ints | None) -> bool:
    return offsets is not None or operations[-1].kind is Op.BRANCH


def _events(steps: list[_OwnStep]) -> list[Event]:
    """A step that comes again has the same events."""
    known = {step: step.events() for step in set(steps)}
    return list(chain.from_iterable(map(known.__getitem__, steps)))

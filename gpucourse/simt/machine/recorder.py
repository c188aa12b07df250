"""Note what a batch does, and cut the notes down to the threads of its sample blocks."""

from collections import deque
from collections.abc import Callable, Mapping

import numpy as np

from gpucourse.simt.ir.operations import Operation
from gpucourse.simt.ir.types import Ints, Value
from gpucourse.simt.lanes import Lanes, Layout
from gpucourse.simt.samples import CAPACITY, EVENT_WEIGHT, Cast, Passage, Sample

Note = tuple[tuple[Operation, ...], Lanes, Value, int]  # the last two are an access's address, or None and 0


class Journal:
    def __init__(self, layout: Layout, samples: Mapping[int, Sample]) -> None:
        """`samples` are by the blocks' places in the batch."""
        self.samples, threads = list(samples.values()), layout.threads_per_block
        self._numbers = (np.array(sorted(samples), np.int64)[:, None] * threads + np.arange(threads)).reshape(-1)
        self._threads, self._most_weight = threads, 0
        self._notes: list[Note] = []
        self._places: dict[tuple[Layout, tuple[int, ...]], Ints] = {}
        self._casts: dict[Lanes, Cast] = {}
        self._seen: set[Operation] = set()
        self._had_news = False

    @property
    def record(self) -> Callable[[Note], None]:
        """The engine's hottest call, so it is a bare `append`: to a queue that keeps nothing, if nobody listens."""
        return self._notes.append if self.samples else deque[Note](maxlen=0).append

    def settle(self) -> None:
        """Let go of the large arrays that the notes refer to."""
        if not self._notes:
            return
        notes, casts, listeners = self._notes, self._casts, self._listeners()
        if not listeners:
            notes.clear()
            return
        for lanes in {note[1] for note in notes} - casts.keys():
            layout, mask = lanes.layout, lanes.mask
            numbers = self._numbers if layout is layout.whole else self._cut(layout, layout.number)
            casts[lanes] = Cast(numbers, None if mask is None else self._cut(layout, mask))
        accesses = {(lanes, id(offsets)): offsets for _, lanes, offsets, _ in notes if offsets is not None}
        cuts = {key: self._cut(key[0].layout, offsets) for key, offsets in accesses.items()}
        passages: list[Passage] = [
            (operations, casts[lanes], None if offsets is None else cuts[lanes, id(offsets)], shift)
            for operations, lanes, offsets, shift in notes
        ]
        self._most_weight += EVENT_WEIGHT * sum([len(note[0]) for note in notes]) + self._threads * len(notes)
        self._notes.clear()
        if len(casts) > 32:
            casts.clear()
            self._places.clear()
        for sample in listeners:
            sample.extend(passages)
            if self._most_weight > CAPACITY:
                sample.catch_up()

    def _listeners(self) -> list[Sample]:
        """A full record still takes the start of each new part of the kernel, which the SM model needs."""
        known = len(self._seen)
        self._seen.update([note[0][0] for note in self._notes])
        has_news = len(self._seen) > known
        is_wanted, self._had_news = has_news or self._had_news, has_news
        for sample in self.samples:
            if sample.is_full and not is_wanted:
                sample.miss_some()
        return [sample for sample in self.samples if is_wanted or not sample.is_full]

    def _cut(self, layout: Layout, value: Value) -> Value:
        """The elements of a value that belong to the sample blocks' threads."""
        if (layout, value.shape) not in self._places:
            if layout is layout.whole:
                found = layout.full(np.arange(value.size).reshape(value.shape))[self._numbers]
            else:
                edges = layout.number.searchsorted(self._numbers[:: self._threads, None] + [0, self._threads])
                found = np.concatenate([np.arange(*own) for own in edges]) * value.ndim
            self._places[layout, value.shape] = found
        return value.take(self._places[layout, value.shape])

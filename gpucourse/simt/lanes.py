"""How the threads of a batch share NumPy arrays, and which of them are running.

A value has five axes: rows of blocks, blocks, and threadIdx.z, y and x. An axis along which it does not change has
length 1, and NumPy broadcasts it. So in a matrix product `row` has one element for each row, `a[row, k]` loads only
that many, and a loop's counter is a single number. Only what really differs in every thread is full size.

`Lanes` is the active mask. As on a GPU, idle lanes go through the arithmetic too, and what they get is ignored. When
a loop has lost many of its lanes, the rest are packed into a flat list, so that the idle ones cost nothing.
"""

import math
from functools import cached_property, lru_cache

import numpy as np

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt.ir.types import Ints, Mask, Value

Tally = int | Ints  # a count for the whole batch, or in an estimate one for each of its blocks
LONGEST_ANCESTRY = 16


class Layout:
    """The places in a value. For each place: its thread's number in the batch and in its block, its block and warp."""

    def __init__(self, shape: tuple[int, ...], by_block: bool) -> None:
        self.shape, self.size, self.by_block = shape, math.prod(shape), by_block
        self.blocks, self.threads_per_block = math.prod(shape[:2]), math.prod(shape[2:])
        self.warps_per_block = -(-self.threads_per_block // WARP_SIZE)  # a warp never spans two blocks
        self.whole = self

    @cached_property
    def number(self) -> Ints:
        return np.arange(self.size, dtype=np.int64)

    @cached_property
    def block(self) -> Ints:
        return self.number // self.threads_per_block

    @cached_property
    def thread(self) -> Ints:
        return self.number - self.block * self.threads_per_block

    @cached_property
    def warp(self) -> Ints:
        return self.block * self.warps_per_block + (self.thread >> 5)

    @cached_property
    def block_value(self) -> Value:
        return np.arange(self.blocks).reshape(*self.shape[:2], 1, 1, 1)

    def full(self, value: Value) -> Value:
        """A flat array with an element for every place."""
        if value.size == self.size:
            return value.reshape(-1)
        result = np.empty(self.shape, value.dtype)
        result[...] = value
        return result.reshape(-1)

    def pick(self, value: Value) -> Value:
        """Bring a value of the whole batch into this layout."""
        return value

    def original(self, value: Value) -> Value | None:
        """The value of the whole batch that this one was picked from, if there is one."""
        return value

    def count_warps(self, mask: Mask | None) -> Value:
        """How many warps of each block have a live lane. Along an axis of length 1 all blocks are alike."""
        if mask is None:
            return np.int64(self.warps_per_block)
        rows = layout_of((*mask.shape[:2], *self.shape[2:]), False).full(mask).reshape(-1, self.threads_per_block)
        if self.threads_per_block % WARP_SIZE:
            live = np.logical_or.reduceat(rows, np.arange(0, self.threads_per_block, WARP_SIZE), axis=1)
        else:
            live = np.packbits(rows.reshape(-1)).view(np.uint32) != 0
        return live.reshape(*mask.shape[:2], -1).sum(axis=2)

    def tally(self, warps: Ints, counts: Ints | None = None) -> Tally:
        """Add up `counts`, or ones, each of which belongs to one of `warps`."""
        if self.by_block:
            return np.bincount(warps // self.warps_per_block, counts, self.blocks).astype(np.int64)
        return len(warps) if counts is None else int(counts.sum())


@lru_cache(maxsize=16)
def layout_of(shape: tuple[int, ...], by_block: bool) -> Layout:
    return Layout(shape, by_block)


class PackedLayout(Layout):
    """Only some threads, in a flat list."""

    def __init__(self, whole: Layout, number: Ints) -> None:
        super().__init__(whole.shape, whole.by_block)
        self.shape, self.size, self.whole, self.number = number.shape, len(number), whole, number
        self.originals: dict[int, tuple[Value, Value]] = {}

    @cached_property
    def warp(self) -> Ints:
        return self.whole.warp[self.number]

    @cached_property
    def block_value(self) -> Value:
        return self.block

    def pick(self, value: Value) -> Value:
        return self.whole.full(value)[self.number] if value.ndim else value

    def original(self, value: Value) -> Value | None:
        return self.originals.get(id(value), (None, None))[1] if value.ndim else value

    def count_warps(self, mask: Mask | None) -> Value:
        warps = self.warp if mask is None else self.warp[mask]
        blocks = warps[run_starts(warps)] // self.warps_per_block
        return np.bincount(blocks, minlength=self.blocks).reshape(self.whole.shape[:2])


class Lanes:
    """The threads that are running the current statement: those of a layout where `mask` is true, or all of them."""

    def __init__(self, layout: Layout, mask: Mask | None = None, parent: "Lanes | None" = None, count: int = 0) -> None:
        self.layout, self.mask = layout, mask
        self.count = count or (layout.size if mask is None else _count(layout, mask))
        self.is_everyone = self.count == layout.whole.size
        # Lanes that rejoin get their parent back, and with it all that is known about its accesses.
        self.parent = parent if parent and parent.ancestors < LONGEST_ANCESTRY else None
        self.ancestors: int = self.parent.ancestors + 1 if self.parent else 0
        self.threads: Tally = layout.tally(self.warp) if layout.by_block else self.count

    @cached_property
    def warps(self) -> Tally:
        """Those that have a live lane."""
        layout, each = self.layout, self.warps_of_blocks
        if layout.by_block:
            return np.broadcast_to(each, layout.whole.shape[:2]).flatten()
        return int(each.sum()) * (layout.blocks // int(each.size))

    @cached_property
    def warps_of_blocks(self) -> Value:
        return self.layout.count_warps(self.mask)

    def live(self, condition: Value) -> tuple[Mask, int]:
        """The mask of the lanes for which a condition holds, and their number."""
        mask = condition if self.mask is None else condition & self.mask
        return mask, _count(self.layout, mask)

    def where(self, condition: Value) -> "Lanes | None":
        mask, count = self.live(condition)
        return self if count == self.count else Lanes(self.layout, mask, self, count) if count else None

    def standing_for_all(self, value: Value) -> "Lanes":
        """Where neither the value nor the mask changes from block to block, one block can be counted for all."""
        layout = self.layout
        if layout is not layout.whole:
            return self
        ours, theirs = (1, 1) if self.mask is None else self.mask.shape, value.shape or (1, 1)
        shape = (max(ours[0], theirs[0]), max(ours[1], theirs[1]), *layout.shape[2:])
        return self if shape == layout.shape else Lanes(layout_of(shape, layout.by_block), self.mask)

    # What is rare or irregular is done on flat lists, with an element for each live lane in the order of the threads.

    @cached_property
    def _places(self) -> Ints:
        assert self.mask is not None
        places: Ints = self.layout.full(self.mask).nonzero()[0]
        return places

    def flat(self, value: Value) -> Value:
        if not value.ndim:
            return np.full(self.count, value)
        return self._of_live(self.layout.full(value))

    def unflat(self, values: Value) -> Value:
        if self.mask is not None:
            values, live = np.zeros(self.layout.size, values.dtype), values
            values[self._places] = live
        return values.reshape(self.layout.shape)

    def _of_live(self, for_every_place: Value) -> Ints:
        live: Ints = for_every_place if self.mask is None else for_every_place.take(self._places)
        return live

    @cached_property
    def ids(self) -> Ints:
        return self._of_live(self.layout.number)

    @cached_property
    def thread(self) -> Ints:
        return self._of_live(self.layout.thread)

    @cached_property
    def block(self) -> Ints:
        return self._of_live(self.layout.block)

    @cached_property
    def warp(self) -> Ints:
        return self._of_live(self.layout.warp)

    @cached_property
    def lane(self) -> Ints:
        return self.thread & (WARP_SIZE - 1)

    @cached_property
    def present(self) -> Mask:
        """For every thread of the batch, whether it is one of these."""
        present = np.zeros(self.layout.whole.size, np.bool_)
        present[self.ids] = True
        return present


def _count(layout: Layout, mask: Mask) -> int:
    return int(np.count_nonzero(mask)) * (layout.size // mask.size)


def run_starts(ordered: Ints) -> Ints:
    """Where each distinct value begins, in a sorted, non-empty array."""
    changes = np.empty(len(ordered), np.bool_)
    changes[0] = True
    np.not_equal(ordered[1:], ordered[:-1], out=changes[1:])
    return changes.nonzero()[0]

"""Choose which blocks an estimate runs, and scale their counts to the whole grid.

Along each axis it takes both ends, their neighbours, and a few places in between. What lies between two places is
interpolated. Where two neighbours disagree it takes more places between them, and so finds an edge or a diagonal
exactly. Each row of the grid has places of its own.

If blocks disagree all over, looking closer only at the odd ones would bias the result. Then it starts again, and takes
the mean of blocks that are scattered evenly over the grid.
"""

import math
import random
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucourse.simt.launch import Dim3, coordinates

Vector = NDArray[np.float64]  # a block's counts: a row for each line, and a column for each counter
INNER_PLACES = {1: 28, 2: 4, 3: 2}  # along an axis at first, by how many axes the grid has
AGREEMENT = 0.01
MAX_EDGES = 5  # along one row; more than that is noise
MAX_BLOCKS, MAX_ROUNDS, MAX_A_GAP = 1024, 8, 7
SCATTERED_BLOCKS = 2048
# Multiples of these, modulo 1, fill a line, a square and a cube evenly (the golden ratio, and its kin).
STEPS = {1: [0.6180339887], 2: [0.7548776662, 0.5698402910], 3: [0.8191725134, 0.6710436067, 0.5497004779]}


class Gap(NamedTuple):
    doubt: float  # the share of some counter's total that hangs on it, for each block that a closer look costs
    axis: "Axis"
    low: int
    high: int


class Axis:
    """The places along one axis, at given coordinates of the slower axes. Each is a block, or an Axis in turn."""

    def __init__(self, sizes: tuple[int, ...], first_block: int, inner: int, dice: random.Random) -> None:
        self._sizes, self._first_block, self._inner, self._dice = sizes, first_block, inner, dice
        self._stride = int(np.prod(sizes[1:]))
        self.places: dict[int, Axis | int] = {}
        last = sizes[0] - 1
        for place in {0, min(1, last), max(0, last - 1), last}:
            self.add(place)
        self.fill(1, last - 1, inner)

    def add(self, place: int) -> "Axis | int":
        if place not in self.places:
            block = self._first_block + place * self._stride
            self.places[place] = Axis(self._sizes[1:], block, self._inner, self._dice) if self._sizes[1:] else block
        return self.places[place]

    def fill(self, low: int, high: int, count: int) -> None:
        """Spread places between two others, a little unevenly so that they keep in step with no pattern."""
        room = high - low - 1
        for k in range(min(count, room)):
            share = (k + 1 + self._dice.uniform(-0.35, 0.35)) / (count + 1)
            self.add(low + 1 + (k if room <= count else int(share * room)))

    def blocks(self) -> Iterator[int]:
        for place in self.places.values():
            yield from place.blocks() if isinstance(place, Axis) else [place]

    def weights(self) -> dict[int, float]:
        """How many places each stands for: itself, and half of the gap on either side."""
        weights = dict.fromkeys(self.places, 1.0)
        for low, high in pairwise(sorted(self.places)):
            weights[low] += (high - low - 1) / 2
            weights[high] += (high - low - 1) / 2
        return weights

    def block_weights(self) -> dict[int, float]:
        found: dict[int, float] = {}
        for at, weight in self.weights().items():
            place = self.places[at]
            own = place.block_weights() if isinstance(place, Axis) else {place: 1.0}
            found |= {block: weight * share for block, share in own.items()}
        return found

    def total(self, counts: Mapping[int, Vector]) -> Vector:
        total: Vector = np.sum([weight * counts[block] for block, weight in self.block_weights().items()], axis=0)
        return total

    def gaps(self, counts: Mapping[int, Vector], scale: Vector, with_rows: bool) -> Iterator[Gap]:
        """`scale` turns a count here into a share of the whole launch's."""
        values = {at: p.total(counts) if isinstance(p, Axis) else counts[p] for at, p in self.places.items()}
        for at, weight in self.weights().items():
            if isinstance(place := self.places[at], Axis):
                yield from place.gaps(counts, scale * weight, with_rows)
        if self._sizes[1:] and not with_rows:
            return
        cost = sum(1 for _ in self.blocks()) / len(self.places)
        places = sorted(self.places)
        on_a_line = {places[0], places[-1]} if len(places) > 2 else set()
        for low, at, high in zip(places, places[1:], places[2:], strict=False):
            if _agree(values[at], values[low] + (values[high] - values[low]) * (at - low) / (high - low)):
                on_a_line.add(at)
        for low, high in pairwise(places):
            if high - low > 1 and not _agree(values[low], values[high]) and not {low, high} <= on_a_line:
                yield Gap(
                    float((np.abs(values[high] - values[low]) * scale).max()) * (high - low - 1) / cost, self, low, high
                )


def _agree(one: Vector, other: Vector) -> bool:
    return bool((np.abs(one - other) <= AGREEMENT * np.maximum(one, other)).all())


class Survey:
    def __init__(self, grid: Dim3, required: list[int]) -> None:
        axes = [axis for axis in (2, 1, 0) if grid[axis] > 1] or [0]
        sizes = tuple(grid[axis] for axis in axes)
        long_axes = max(1, sum(size > 4 for size in sizes))
        self._root = Axis(sizes, 0, INNER_PLACES[long_axes], random.Random(0))
        for block in required:
            place: Axis | int = self._root
            for axis in axes:
                assert isinstance(place, Axis)
                place = place.add(coordinates(block, grid)[axis])
        self._sizes = sizes
        self._scattered: Counter[int] = Counter()
        self.counts: dict[int, Vector] = {}

    def rounds(self) -> Iterator[list[int]]:
        """The blocks to run next. The caller puts their counts in `counts` before it asks again."""
        for done in range(1, MAX_ROUNDS + 1):
            if fresh := sorted({*self._root.blocks(), *self._scattered} - self.counts.keys()):
                yield fresh
            if done == MAX_ROUNDS or self._scattered or not self._look_closer(MAX_ROUNDS - done):
                return

    def _look_closer(self, rounds_left: int) -> bool:
        totals = {block: counts.sum(axis=0) for block, counts in self.counts.items()}
        scale = 1 / np.maximum(self._root.total(totals), 1)
        # A new row needs some rounds to find its own edges.
        gaps = sorted(self._root.gaps(totals, scale, rounds_left > 3), key=lambda gap: -gap.doubt)
        edges = Counter(gap.axis for gap in gaps if isinstance(gap.axis.places[gap.low], int))
        if max(edges.values(), default=0) > MAX_EDGES:
            self._scatter()
            return True
        allowed = len(totals) + (MAX_BLOCKS - len(totals)) // rounds_left
        for gap in gaps:
            if sum(1 for _ in self._root.blocks()) >= allowed:
                break
            is_of_blocks = isinstance(gap.axis.places[gap.low], int)
            each = min(MAX_A_GAP, max(1, (allowed - len(totals)) // len(gaps))) if is_of_blocks else 1
            gap.axis.fill(gap.low, gap.high, each)
        return bool(gaps)

    def _scatter(self) -> None:
        if math.prod(self._sizes) <= SCATTERED_BLOCKS:
            self._scattered.update(range(math.prod(self._sizes)))
            return
        points = (0.5 + np.arange(SCATTERED_BLOCKS)[:, None] * STEPS[len(self._sizes)]) % 1 * self._sizes
        self._scattered.update(np.ravel_multi_index(tuple(points.astype(np.int64).T), self._sizes).tolist())

    def weights(self) -> dict[int, float]:
        """How many of the grid's blocks each one that counts stands for."""
        each = math.prod(self._sizes) / max(1, self._scattered.total())
        return {block: each * times for block, times in self._scattered.items()} or self._root.block_weights()

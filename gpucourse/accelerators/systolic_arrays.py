"""A systolic array that multiplies two matrices, one clock cycle at a time.

Each cell keeps one weight. Values of `x` move to the right, and partial sums move down, by one cell in each cycle.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpucourse.accelerators.operands import Array, numbers
from gpucourse.text.language import tr
from gpucourse.text.spelling import whole_number

MAX_SIZE = 128
MAX_DEFAULT_SIZE = 16
MAX_CYCLES = 50_000
KEPT_CYCLES = 60  # for the picture
NOTHING = -1


class Cells(NamedTuple):
    """What the cells hold at the end of one cycle. Each field has one element for each cell."""

    weights: Array
    values: Array
    sums: Array
    x_rows: Array  # the row of x that a cell works on, or NOTHING


class CycleState(NamedTuple):
    """One cycle, kept for the picture. The array holds the tile of `w` that begins at `w[top, left]`."""

    top: int
    left: int
    tick: int  # counted from the first value of x, so it is negative while the weights load
    cells: Cells


@dataclass(repr=False, eq=False)
class SystolicRun:
    x: Array
    w: Array
    size: int
    result: Array
    busy: list[int] = field(default_factory=list)  # the useful multiply-adds of each cycle
    values_read: int = 0
    moments: list[CycleState] = field(default_factory=list)  # the first KEPT_CYCLES

    @property
    def cycles(self) -> int:
        return len(self.busy)

    @property
    def multiply_adds(self) -> int:
        return sum(self.busy)

    @property
    def bytes_read(self) -> int:
        return self.values_read * self.result.itemsize

    @property
    def utilization(self) -> float:
        return self.multiply_adds / (self.cycles * self.size**2)

    def __repr__(self) -> str:
        return tr(
            "{size} × {size} cells, {cycles:,} cycles, {work:,} multiply-adds, {read:,} values read, "
            "{share:.0%} utilization",
            size=self.size,
            cycles=self.cycles,
            work=self.multiply_adds,
            read=self.values_read,
            share=self.utilization,
        )


def systolic(x: ArrayLike, w: ArrayLike, size: int | None = None) -> SystolicRun:
    """Compute `x @ w` on an array of `size` × `size` cells. A larger `w` goes through it one tile at a time.

    `size` is at most 128. By default it is just enough for `w`, up to 16. A run may take 50,000 cycles.

    >>> run = systolic([[1, 2], [3, 4]], [[5, 6], [7, 8]])
    >>> run.result.tolist()
    [[19, 22], [43, 50]]
    >>> run
    2 × 2 cells, 6 cycles, 8 multiply-adds, 8 values read, 33% utilization
    """
    run = _prepared(x, w, size)
    size = run.size
    for left, top in product(range(0, run.w.shape[1], size), range(0, run.w.shape[0], size)):
        x_part, tile = run.x[:, top : top + size], run.w[top : top + size, left : left + size]
        run.values_read += tile.size
        for tick, cells in enumerate(_one_tile(x_part, tile, size), -size):
            working = cells.x_rows != NOTHING
            run.busy.append(int(working[: tile.shape[0], : tile.shape[1]].sum()))
            run.values_read += int(working[: tile.shape[0], 0].sum())  # only the left edge reads x
            finished = np.flatnonzero(working[-1, : tile.shape[1]])  # only the bottom edge writes
            run.result[cells.x_rows[-1, finished], left + finished] += cells.sums[-1, finished]
            if len(run.moments) < KEPT_CYCLES:
                run.moments.append(CycleState(top, left, tick, cells))
    return run


def _one_tile(x: Array, tile: Array, size: int) -> Iterator[Cells]:
    """The cells after each cycle. A tile that is smaller than the array is padded with zeros."""
    x = np.pad(x, [(0, 0), (0, size - x.shape[1])])
    weights = values = sums = np.zeros((size, size), x.dtype)
    x_rows = np.full((size, size), NOTHING)

    for row in np.pad(tile, [(0, size - length) for length in tile.shape])[::-1]:
        weights = _down(weights, entering=row)
        yield Cells(weights, values, sums, x_rows)

    due = -np.arange(size)  # the row of x that each row of cells takes next: each is a cycle behind the one above
    while x_rows[-1, -1] != len(x) - 1:  # until the last row of x has reached the last cell
        exists = (due >= 0) & (due < len(x))
        x_rows = _right(x_rows, entering=np.where(exists, due, NOTHING))
        values = _right(values, entering=np.where(exists, x[due % len(x), np.arange(size)], 0))
        sums = _down(sums, entering=np.zeros(size, x.dtype)) + values * weights
        yield Cells(weights, values, sums, x_rows)
        due += 1


def _right(grid: Array, entering: Array) -> Array:
    return np.column_stack([entering, grid[:, :-1]])


def _down(grid: Array, entering: Array) -> Array:
    return np.vstack([entering, grid[:-1]])


def _prepared(x: ArrayLike, w: ArrayLike, size: int | None) -> SystolicRun:
    x, w = numbers(x, "x"), numbers(w, "w")
    if x.ndim != 2 or w.ndim != 2 or x.shape[1] != w.shape[0]:
        raise ValueError(
            tr("x and w must be matrices of shapes (m, k) and (k, n), not {x} and {w}.", x=x.shape, w=w.shape)
        )
    if not (np.isfinite(x).all() and np.isfinite(w).all()):
        raise ValueError(tr("x and w must not contain NaN or infinity."))
    size = min(max(w.shape), MAX_DEFAULT_SIZE) if size is None else whole_number(size, "size", 1, MAX_SIZE)
    tiles = math.ceil(w.shape[0] / size) * math.ceil(w.shape[1] / size)
    # The weights load, each row of x enters, and the last one crosses the array and goes down it.
    cycles = tiles * (size + len(x) + 2 * (size - 1))
    if cycles > MAX_CYCLES:
        raise ValueError(
            tr(
                "This product needs {cycles:,} cycles, and the model runs at most {most:,}. Use smaller matrices "
                "or a larger size.",
                cycles=cycles,
                most=MAX_CYCLES,
            )
        )
    dtype = np.result_type(x, w)
    return SystolicRun(x.astype(dtype), w.astype(dtype), size, np.zeros((len(x), w.shape[1]), dtype))

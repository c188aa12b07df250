"""A warp multiplies two tiles that are spread over its lanes' registers.

CUDA does not say which lane holds which element. Here neighbouring lanes take neighbouring rows, in runs of up to 16
bytes, as the `ldmatrix` instruction reads them. So a tile meets the same bank conflicts as on a GPU.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.allocations import WIDEST_ELEMENT
from gpucourse.simt.ir.types import Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.machine.batch import Batch

TF32_BITS = np.uint32(0xFFFFE000)


class Tile(NamedTuple):
    rows: int
    columns: int
    dtype: np.dtype[Any]
    by_columns: bool

    @property
    def each_lane(self) -> int:
        return self.rows * self.columns // WARP_SIZE

    @property
    def run(self) -> int:
        """How many of a lane's elements follow one another in memory."""
        return min(
            self.each_lane, WIDEST_ELEMENT // self.dtype.itemsize, self.rows if self.by_columns else self.columns
        )

    def place(self, element: Value, axis: int, lane: Value) -> Value:
        """Along axis 0, which row of memory holds a lane's element; along axis 1, how far into that row it is."""
        count, run = (
            self.columns if self.by_columns else self.rows,
            element // self.run * WARP_SIZE + lane.astype(np.int64),
        )
        return run // count * self.run + element % self.run if axis else run % count

    def positions(self) -> tuple[Value, Value]:
        """The row and the column of each element of each lane."""
        elements, lanes = np.arange(self.each_lane)[:, None], np.arange(WARP_SIZE)
        major, minor = self.place(elements, 0, lanes), self.place(elements, 1, lanes)
        return (minor, major) if self.by_columns else (major, minor)


def are_whole_warps(lanes: Lanes, *values: Value) -> bool:
    """And whether each value is the same in all the lanes of a warp."""
    if lanes.count != WARP_SIZE * int(np.sum(lanes.warps)):
        return False
    by_warp = (lanes.standing_for_all(value).flat(value).reshape(-1, WARP_SIZE) for value in values if value.ndim)
    return all((rows == rows[:, :1]).all() for rows in by_warp)


def multiply(tiles: Sequence[Tile], batch: Batch, lanes: Lanes, line: Line, values: Sequence[Value]) -> Value:
    """D = A B + C. The products are exact, and their sum is rounded once, to D's type."""
    (result, *inputs), remaining = tiles, iter(values)
    matrices: list[Value] = []
    for tile in inputs:
        held = np.stack([lanes.flat(next(remaining)).reshape(-1, WARP_SIZE) for _ in range(tile.each_lane)], axis=1)
        if tile.dtype == np.float32 and len(matrices) < 2:
            held = (held.view(np.uint32) & TF32_BITS).view(np.float32)
        matrices.append(np.empty((len(held), tile.rows, tile.columns)))
        matrices[-1][:, *tile.positions()] = held
    a, b, c = matrices
    batch.tallies.lines[line]["tensor_flops"] += lanes.warps * 2 * a[0].size * b.shape[2]
    exact = (a @ b + c)[:, *result.positions()]
    sums = (exact.astype(np.int64) if result.dtype.kind == "i" else exact).astype(result.dtype)
    return tuple(lanes.unflat(sums[:, element].reshape(-1)) for element in range(result.each_lane))

"""A tile of a matrix that is spread over the registers of a warp, as WMMA's fragments are.

CUDA does not say which lane holds which element. Here neighbouring lanes take neighbouring rows, in runs of up to 16
bytes, as the `ldmatrix` instruction reads them. So a tile meets the same bank conflicts as on a GPU.
"""

from typing import Any, NamedTuple

import numpy as np

from gpucourse.hardware.gpus import NVIDIA_WARP_SIZE
from gpucourse.simt.ir.allocations import WIDEST_ELEMENT
from gpucourse.simt.ir.types import Value


class Tile(NamedTuple):
    rows: int
    columns: int
    dtype: np.dtype[Any]
    by_columns: bool

    @property
    def each_lane(self) -> int:
        return self.rows * self.columns // NVIDIA_WARP_SIZE

    @property
    def run(self) -> int:
        """How many of a lane's elements follow one another in memory."""
        return min(
            self.each_lane, WIDEST_ELEMENT // self.dtype.itemsize, self.rows if self.by_columns else self.columns
        )

    def coordinate(self, element: Value, axis: int, lane: Value) -> Value:
        """Along axis 0, which row of memory holds a lane's element; along axis 1, how far into that row it is."""
        rows_in_memory = self.columns if self.by_columns else self.rows
        run_number = element // self.run * NVIDIA_WARP_SIZE + lane.astype(np.int64)
        if axis == 0:
            return run_number % rows_in_memory
        return run_number // rows_in_memory * self.run + element % self.run

    def positions(self) -> tuple[Value, Value]:
        """The row and the column of each element of each lane."""
        elements, lanes = np.arange(self.each_lane)[:, None], np.arange(NVIDIA_WARP_SIZE)
        major, minor = self.coordinate(elements, 0, lanes), self.coordinate(elements, 1, lanes)
        return (minor, major) if self.by_columns else (major, minor)

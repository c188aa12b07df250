"""A warp multiplies two tiles that are spread over its lanes' registers."""

from collections.abc import Sequence

import numpy as np

from gpucourse.hardware.gpus import NVIDIA_WARP_SIZE
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.tiles import Tile
from gpucourse.simt.ir.types import Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.machine.batch import Batch

TF32_BITS = np.uint32(0xFFFFE000)


def are_whole_warps(lanes: Lanes, *values: Value) -> bool:
    """And whether each value is the same in all the lanes of a warp."""
    if lanes.count != NVIDIA_WARP_SIZE * int(np.sum(lanes.warps)):
        return False
    by_warp = (lanes.representatives(value).flat(value).reshape(-1, NVIDIA_WARP_SIZE) for value in values if value.ndim)
    return all((rows == rows[:, :1]).all() for rows in by_warp)


def multiply(tiles: Sequence[Tile], batch: Batch, lanes: Lanes, line: Line, values: Sequence[Value]) -> Value:
    """D = A B + C. The products are exact, and their sum is rounded once, to D's type."""
    (result, *inputs), remaining = tiles, iter(values)
    matrices: list[Value] = []
    for tile in inputs:
        held = np.stack(
            [lanes.flat(next(remaining)).reshape(-1, NVIDIA_WARP_SIZE) for _ in range(tile.each_lane)], axis=1
        )
        if tile.dtype == np.float32 and len(matrices) < 2:
            held = (held.view(np.uint32) & TF32_BITS).view(np.float32)
        matrices.append(np.empty((len(held), tile.rows, tile.columns)))
        matrices[-1][:, *tile.positions()] = held
    a, b, c = matrices
    batch.tallies.lines[line]["tensor_flops"] += lanes.warps * 2 * a[0].size * b.shape[2]
    exact = (a @ b + c)[:, *result.positions()]
    sums = (exact.astype(np.int64) if result.dtype.kind == "i" else exact).astype(result.dtype)
    return tuple(lanes.unflat(sums[:, element].reshape(-1)) for element in range(result.each_lane))

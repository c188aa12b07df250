"""A warp multiplies two tiles that are spread over its lanes' registers. This is NVIDIA's, and so is the width."""

from collections.abc import Sequence

import numpy as np

from gpucourse.hardware.gpus import NVIDIA_WARP_SIZE
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.tiles import Tile
from gpucourse.simt.ir.types import Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.machine.batch import Batch

TF32_BITS = np.uint32(0xFFFFE000)  # the sign, the exponent and ten bits of the fraction


def are_whole_warps(lanes: Lanes, *values: Value) -> bool:
    """And whether each value is the same in all the lanes of a warp."""
    if lanes.count != NVIDIA_WARP_SIZE * int(np.sum(lanes.warps)):
        return False
    by_warp = (lanes.representatives(value).flat(value).reshape(-1, NVIDIA_WARP_SIZE) for value in values if value.ndim)
    return all((rows == rows[:, :1]).all() for rows in by_warp)


def multiply(tiles: Sequence[Tile], batch: Batch, lanes: Lanes, line: Line, values: Sequence[Value]) -> Value:
    """D = A B + C. The products are exact, and their sum is rounded once, to D's type.

    `tiles` are those of D, A, B and C, and `values` a lane's elements of A, then of B, then of C.
    """
    tile_d, tile_a, tile_b, tile_c = tiles
    b_start = tile_a.each_lane
    c_start = b_start + tile_b.each_lane
    a = _matrices(tile_a, lanes, values[:b_start], is_factor=True)
    b = _matrices(tile_b, lanes, values[b_start:c_start], is_factor=True)
    c = _matrices(tile_c, lanes, values[c_start:], is_factor=False)
    multiply_adds = tile_a.rows * tile_a.columns * tile_b.columns
    batch.tallies.lines[line]["tensor_flops"] += lanes.warps * 2 * multiply_adds
    d = (a @ b + c)[:, *tile_d.positions()]
    if tile_d.dtype.kind == "i":
        d = d.astype(np.int64)  # so that a sum that is too large wraps round
    d = d.astype(tile_d.dtype)
    return tuple(lanes.unflat(d[:, element].reshape(-1)) for element in range(tile_d.each_lane))


def _matrices(tile: Tile, lanes: Lanes, elements: Sequence[Value], is_factor: bool) -> Value:
    """Each warp's tile, gathered from its lanes."""
    held = np.stack([lanes.flat(element).reshape(-1, NVIDIA_WARP_SIZE) for element in elements], axis=1)
    if is_factor and tile.dtype == np.float32:
        held = (held.view(np.uint32) & TF32_BITS).view(np.float32)
    matrices = np.empty((len(held), tile.rows, tile.columns))
    matrices[:, *tile.positions()] = held
    return matrices

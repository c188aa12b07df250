"""The rungs of a matrix product's ladder, with the tile sizes of two published, measured ones.

Each computes `out = a @ b` in float32. Sides are multiples of 128.
"""

from functools import cache

import numpy as np
from numba import cuda

from gpucourse.text.language import tr


@cuda.jit
def uncoalesced(a, b, out):
    """Blocks are 32 x 32. A warp's lanes go down a column of `out`."""
    row, column = cuda.grid(2)
    total = np.float32(0)
    for k in range(a.shape[1]):
        total += a[row, k] * b[k, column]
    out[row, column] = total


@cuda.jit
def coalesced(a, b, out):
    """Blocks are 32 x 32. A warp's lanes go along a row."""
    column, row = cuda.grid(2)
    total = np.float32(0)
    for k in range(a.shape[1]):
        total += a[row, k] * b[k, column]
    out[row, column] = total


@cuda.jit
def shared_tiles(a, b, out):
    """Blocks are 32 x 32."""
    tile_a = cuda.shared.array((32, 32), np.float32)
    tile_b = cuda.shared.array((32, 32), np.float32)
    column, row = cuda.grid(2)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    total = np.float32(0)
    for start in range(0, a.shape[1], 32):
        tile_a[y, x] = a[row, start + x]
        tile_b[y, x] = b[start + y, column]
        cuda.syncthreads()
        for k in range(32):
            total += tile_a[y, k] * tile_b[k, x]
        cuda.syncthreads()
    out[row, column] = total


@cuda.jit
def column_of_sums(a, b, out):
    """Blocks of 512 threads make 64 x 64 results, and each thread a column of 8."""
    tile_a = cuda.shared.array((64, 8), np.float32)
    tile_b = cuda.shared.array((8, 64), np.float32)
    sums = cuda.local.array(8, np.float32)
    t = cuda.threadIdx.x
    top, left = 64 * cuda.blockIdx.y, 64 * cuda.blockIdx.x
    x, y = t % 64, t // 64
    for i in range(8):
        sums[i] = 0
    for start in range(0, a.shape[1], 8):
        tile_a[t // 8, t % 8] = a[top + t // 8, start + t % 8]
        tile_b[y, x] = b[start + y, left + x]
        cuda.syncthreads()
        for k in range(8):
            from_b = tile_b[k, x]
            for i in range(8):
                sums[i] += tile_a[8 * y + i, k] * from_b
        cuda.syncthreads()
    for i in range(8):
        out[top + 8 * y + i, left + x] = sums[i]


@cuda.jit(device=True)
def fill_tiles(a, b, tile_a, tile_b, start):
    t = cuda.threadIdx.x
    top, left = 128 * cuda.blockIdx.y, 128 * cuda.blockIdx.x
    for part in range(4):
        row = t // 8 + 32 * part
        tile_a[row, t % 8] = a[top + row, start + t % 8]
    for part in range(4):
        k = t // 128 + 2 * part
        tile_b[k, t % 128] = b[start + k, left + t % 128]


@cuda.jit
def square_of_sums(a, b, out):
    """Blocks of 256 threads make 128 x 128 results, and each thread a square of 8 x 8."""
    tile_a = cuda.shared.array((128, 8), np.float32)
    tile_b = cuda.shared.array((8, 128), np.float32)
    sums = cuda.local.array((8, 8), np.float32)
    x, y = 8 * (cuda.threadIdx.x % 16), 8 * (cuda.threadIdx.x // 16)
    for i in range(8):
        for j in range(8):
            sums[i, j] = 0
    for start in range(0, a.shape[1], 8):
        fill_tiles(a, b, tile_a, tile_b, start)
        cuda.syncthreads()
        for k in range(8):
            for i in range(8):
                for j in range(8):
                    sums[i, j] += tile_a[y + i, k] * tile_b[k, x + j]
        cuda.syncthreads()
    for i in range(8):
        for j in range(8):
            out[128 * cuda.blockIdx.y + y + i, 128 * cuda.blockIdx.x + x + j] = sums[i, j]


@cuda.jit
def operands_in_registers(a, b, out):
    """Like `square_of_sums`, but it reads each operand from shared memory only once."""
    tile_a = cuda.shared.array((128, 8), np.float32)
    tile_b = cuda.shared.array((8, 128), np.float32)
    sums = cuda.local.array((8, 8), np.float32)
    from_a = cuda.local.array(8, np.float32)
    from_b = cuda.local.array(8, np.float32)
    x, y = 8 * (cuda.threadIdx.x % 16), 8 * (cuda.threadIdx.x // 16)
    for i in range(8):
        for j in range(8):
            sums[i, j] = 0
    for start in range(0, a.shape[1], 8):
        fill_tiles(a, b, tile_a, tile_b, start)
        cuda.syncthreads()
        for k in range(8):
            for i in range(8):
                from_a[i] = tile_a[y + i, k]
            for j in range(8):
                from_b[j] = tile_b[k, x + j]
            for i in range(8):
                for j in range(8):
                    sums[i, j] += from_a[i] * from_b[j]
        cuda.syncthreads()
    for i in range(8):
        for j in range(8):
            out[128 * cuda.blockIdx.y + y + i, 128 * cuda.blockIdx.x + x + j] = sums[i, j]


@cache
def register_tiles(block_tile: int, thread_tile: int) -> object:
    """`operands_in_registers` with other sides. A block has `(block_tile // thread_tile) ** 2` threads."""
    sides = (1, 2, 4, 8, 16, 32, 64, 128)
    if block_tile not in sides or thread_tile not in sides or not 4 <= block_tile // thread_tile <= 32:
        raise ValueError(
            tr(
                "Tiles of {block} and {thread} do not fit together. Give powers of two up to 128, with the block "
                "tile 4 to 32 times as wide as the thread tile.",
                block=block_tile,
                thread=thread_tile,
            )
        )
    if (block_tile, thread_tile) == (128, 8):
        return operands_in_registers
    across = block_tile // thread_tile
    threads = across * across
    step = max(8, threads // block_tile)  # so that every thread has an element to load
    parts = block_tile * step // threads

    @cuda.jit
    def tiled_twice(a, b, out):
        tile_a = cuda.shared.array((block_tile, step), np.float32)
        tile_b = cuda.shared.array((step, block_tile), np.float32)
        sums = cuda.local.array((thread_tile, thread_tile), np.float32)
        from_a = cuda.local.array(thread_tile, np.float32)
        from_b = cuda.local.array(thread_tile, np.float32)
        t = cuda.threadIdx.x
        top, left = block_tile * cuda.blockIdx.y, block_tile * cuda.blockIdx.x
        x, y = thread_tile * (t % across), thread_tile * (t // across)
        for i in range(thread_tile):
            for j in range(thread_tile):
                sums[i, j] = 0
        for start in range(0, a.shape[1], step):
            for part in range(parts):
                row = t // step + threads // step * part
                tile_a[row, t % step] = a[top + row, start + t % step]
            for part in range(parts):
                k, column = (t + threads * part) // block_tile, (t + threads * part) % block_tile
                tile_b[k, column] = b[start + k, left + column]
            cuda.syncthreads()
            for k in range(step):
                for i in range(thread_tile):
                    from_a[i] = tile_a[y + i, k]
                for j in range(thread_tile):
                    from_b[j] = tile_b[k, x + j]
                for i in range(thread_tile):
                    for j in range(thread_tile):
                        sums[i, j] += from_a[i] * from_b[j]
            cuda.syncthreads()
        for i in range(thread_tile):
            for j in range(thread_tile):
                out[top + y + i, left + x + j] = sums[i, j]

    _SIDES_AND_BLOCKS[tiled_twice] = block_tile, (threads,)
    return tiled_twice


# `operands_in_registers` with vector accesses, which numba cannot express. `tile_a` is stored transposed.
VECTOR_LOADS = """
__device__ float4& four(const float* first) { return *(float4*)first; }

__global__ void vector_loads(const float* a, const float* b, float* out, int depth, int columns) {
    __shared__ __align__(16) float tile_a[8][128], tile_b[8][128];
    float sums[8][8] = {}, from_a[8], from_b[8];
    int t = threadIdx.x, x = 8 * (t % 16), y = 8 * (t / 16);
    int top = 128 * blockIdx.y, left = 128 * blockIdx.x;
    for (int start = 0; start < depth; start += 8) {
        int row = t / 2, first = 4 * (t % 2);
        float4 piece = four(&a[(top + row) * depth + start + first]);
        tile_a[first][row] = piece.x;
        tile_a[first + 1][row] = piece.y;
        tile_a[first + 2][row] = piece.z;
        tile_a[first + 3][row] = piece.w;
        four(&tile_b[t / 32][4 * (t % 32)]) = four(&b[(start + t / 32) * columns + left + 4 * (t % 32)]);
        __syncthreads();
        for (int k = 0; k < 8; k++) {
            for (int i = 0; i < 8; i += 4) {
                float4 down = four(&tile_a[k][y + i]), along = four(&tile_b[k][x + i]);
                from_a[i] = down.x, from_a[i + 1] = down.y, from_a[i + 2] = down.z, from_a[i + 3] = down.w;
                from_b[i] = along.x, from_b[i + 1] = along.y, from_b[i + 2] = along.z, from_b[i + 3] = along.w;
            }
            for (int i = 0; i < 8; i++)
                for (int j = 0; j < 8; j++) sums[i][j] += from_a[i] * from_b[j];
        }
        __syncthreads();
    }
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j += 4)
            four(&out[(top + y + i) * columns + left + x + j]) =
                make_float4(sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]);
}
"""


# The side of a block's tile, and its threads. Any other kernel has a thread for each result.
_SIDES_AND_BLOCKS: dict[object, tuple[int, tuple[int, ...]]] = {
    column_of_sums: (64, (512,)),
    square_of_sums: (128, (256,)),
    operands_in_registers: (128, (256,)),
    VECTOR_LOADS: (128, (256,)),
}


def configuration(kernel: object, size: int) -> tuple[tuple[int, int], tuple[int, ...]]:
    """The grid and the block of a rung, for square matrices."""
    side, block = _SIDES_AND_BLOCKS.get(kernel, (32, (32, 32)))
    if size % side:
        raise ValueError(tr("The size must be a multiple of the block tile, {side}, not {size}.", side=side, size=size))
    return (size // side, size // side), block

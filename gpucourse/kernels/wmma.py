"""The product of two FP16 matrices on tensor cores. It is in C++, because numba has no WMMA.

Each kernel takes `(a, b, out, depth, n)`, where `a` has `depth` columns, a multiple of 32, and `b` has `n`. A block has
128 threads, and its four warps take the quarters of a square of `out`.
"""

from functools import cache

from gpucourse.frontends.cpp.kernels import CppKernel
from gpucourse.runtime.cpp_kernels import cpp

SOURCE = """
#include <mma.h>
using namespace nvcuda::wmma;

__global__ void direct(const half* __restrict__ a, const half* __restrict__ b, float* out, int depth, int n) {
    int row = blockIdx.y * 32 + threadIdx.x / 64 * 16, column = blockIdx.x * 32 + threadIdx.x / 32 % 2 * 16;
    fragment<matrix_a, 16, 16, 16, half, row_major> from_a;
    fragment<matrix_b, 16, 16, 16, half, row_major> from_b;
    fragment<accumulator, 16, 16, 16, float> sums;
    fill_fragment(sums, 0);
    for (int k = 0; k < depth; k += 16) {
        load_matrix_sync(from_a, a + row * depth + k, depth);
        load_matrix_sync(from_b, b + k * n + column, n);
        mma_sync(sums, from_a, from_b, sums);
    }
    store_matrix_sync(out + row * n + column, sums, n, mem_row_major);
}

// Eight halves are one 16-byte access.
template <int ROWS, int COLUMNS, int STRIDE> __device__ void copy_tile(half* tile, const half* from, int n) {
    for (int done = 0; done < ROWS * COLUMNS; done += 8 * 128) {
        int at = done + 8 * threadIdx.x, row = at / COLUMNS, column = at % COLUMNS;
        *(float4*)&tile[row * STRIDE + column] = *(const float4*)&from[row * n + column];
    }
}

template <int R, int PAD>
__global__ void staged(const half* __restrict__ a, const half* __restrict__ b, float* out, int depth, int n) {
    constexpr int SIDE = 32 * R, STEP = 32;
    __shared__ __align__(32) half tile_a[SIDE][STEP + PAD];
    __shared__ __align__(32) half tile_b[STEP][SIDE + PAD];
    int top = blockIdx.y * SIDE, left = blockIdx.x * SIDE;
    int row = threadIdx.x / 64 * 16 * R, column = threadIdx.x / 32 % 2 * 16 * R;
    fragment<matrix_a, 16, 16, 16, half, row_major> from_a[R];
    fragment<matrix_b, 16, 16, 16, half, row_major> from_b[R];
    fragment<accumulator, 16, 16, 16, float> sums[R][R];
    for (int i = 0; i < R; i++)
        for (int j = 0; j < R; j++) fill_fragment(sums[i][j], 0);
    for (int start = 0; start < depth; start += STEP) {
        copy_tile<SIDE, STEP, STEP + PAD>(tile_a[0], a + top * depth + start, depth);
        copy_tile<STEP, SIDE, SIDE + PAD>(tile_b[0], b + start * n + left, n);
        __syncthreads();
        for (int k = 0; k < STEP; k += 16) {
            for (int i = 0; i < R; i++) {
                load_matrix_sync(from_a[i], &tile_a[row + 16 * i][k], STEP + PAD);
                load_matrix_sync(from_b[i], &tile_b[k][column + 16 * i], SIDE + PAD);
            }
            for (int i = 0; i < R; i++)
                for (int j = 0; j < R; j++) mma_sync(sums[i][j], from_a[i], from_b[j], sums[i][j]);
        }
        __syncthreads();
    }
    for (int i = 0; i < R; i++)
        for (int j = 0; j < R; j++)
            store_matrix_sync(out + (top + row + 16 * i) * n + left + column + 16 * j, sums[i][j], n, mem_row_major);
}
"""


@cache
def direct() -> CppKernel:
    """Each warp loads its fragments from global memory. A block's square has side 32, which must divide both sides of `out`."""
    return cpp(SOURCE, "direct")


@cache
def staged(pad: int = 0, fragments: int = 1) -> CppKernel:
    """Through shared tiles, whose rows get `pad` spare halves. A warp keeps `fragments` × `fragments` accumulators.

    A block's square has side `32 * fragments`, which must divide both sides of `out`.
    """
    return cpp(SOURCE, f"staged<{fragments}, {pad}>")

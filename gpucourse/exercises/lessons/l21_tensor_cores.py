"""Exercises of lesson 21."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from gpucourse.exercises.budgets import Budget, Measured, global_accesses, shared_bytes_loaded, stores_per_thread
from gpucourse.exercises.budgets.events import events_of
from gpucourse.exercises.cases import Case, blocks_for, floats, junk
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.focus import Focus
from gpucourse.exercises.setting import kernel_exercise
from gpucourse.simt import Trace
from gpucourse.simt.ir.operations import Op
from gpucourse.text.language import tr

FRAGMENT_BYTES = 16 * 16 * 2


def on_tensor_cores() -> Budget:
    def measure(t: Trace) -> Measured:
        tensor = t.counters.tensor_flops
        return Measured(tensor / max(1, tensor + t.counters.flops), "", Focus("lines"))

    return Budget(
        tr("Share of the flops on tensor cores"),
        measure,
        0.9,
        tr("Let `mma_sync` do the multiplications and the additions."),
        at_least=True,
        style=".0%",
        rule=tr("Tensor cores do at least 90% of the flops."),
    )


def fragments_without_conflicts() -> Budget:
    """Only the loads of 16 bytes a lane count, so that any way of filling and emptying the tiles is allowed."""

    def measure(t: Trace) -> Measured:
        operations = (event.operation for sample in t.samples.values() for event in sample.events)
        lines = dict.fromkeys(
            own.line for own in operations if (own.kind, own.space, own.size) == (Op.LOAD, "shared", 16)
        )
        conflicts = {line: t.by_line[line].bank_conflicts for line in lines}
        if not any(conflicts.values()):
            return Measured(0, "")
        worst = max(conflicts, key=conflicts.__getitem__)
        culprit = tr("Most are on {line}.", line=worst.quoted)
        return Measured(sum(conflicts.values()), culprit, Focus("banks", line=worst.number), (worst,))

    return Budget(
        tr("Bank conflicts in loads of fragments"),
        measure,
        0,
        tr("Pad each row of the shared tile, so that its stride is an odd multiple of 8 halves."),
        rule=tr("Loads of fragments have no bank conflicts."),
    )


def warps_share_the_products() -> Budget:
    def measure(t: Trace) -> Measured:
        flops: Counter[tuple[int, int]] = Counter()
        for block, (operation, threads, _) in events_of(t):
            if operation.kind is Op.MMA:
                for warp in np.unique(threads // t.warp_size).tolist():
                    flops[block, warp] += operation.size
        warps = len(t.samples) * t.launch.threads_per_block // t.warp_size
        return Measured(max(flops.values(), default=0) * warps / max(1, flops.total()), "", Focus("lines"))

    return Budget(
        tr("Products in the busiest warp, as a multiple of the average"),
        measure,
        1,
        tr("Give each warp its own part of `out`."),
        rule="All the warps do the same number of products.",
    )


def product(
    rng: Generator, rows: int, depth: int, columns: int, side: int, threads: int, more: Sequence[Budget] = ()
) -> Case:
    """The sums need more bits than FP16 has, so an FP16 accumulator gives wrong values."""
    a, b = floats(rng, rows, depth).astype(np.float16), floats(rng, depth, columns).astype(np.float16)
    arguments = {"a": a, "b": b, "out": junk(rows, columns)}
    grid = blocks_for(columns, side), blocks_for(rows, side)
    return Case(grid, threads, arguments, {"out": a.astype(float) @ b.astype(float)}, [on_tensor_cores(), *more])


def whole_tiles(rng: Generator) -> Iterator[Case]:
    for shape in [(32, 64, 48), (48, 16, 32)]:
        yield product(rng, *shape, side=16, threads=32, more=[warps_share_the_products()])


def small_matrices(rng: Generator) -> Iterator[Case]:
    for shape in [(5, 7, 11), (16, 16, 16), (13, 15, 1)]:
        yield product(rng, *shape, side=16, threads=32, more=[stores_per_thread(16, tr("Use all 32 lanes."))])


def any_matrices(rng: Generator) -> Iterator[Case]:
    yield product(rng, 65, 17, 67, side=64, threads=128)
    side, blocks = 64, 4  # as many blocks as above, so that a pass quotes this case and all its budgets
    # For each step of 16, a warp needs 4 fragments with reuse and 8 without. The sums may pass through shared memory too.
    most_bytes = blocks * (4 * (side // 16) * 5 * FRAGMENT_BYTES + 4 * side * side)
    budgets = [
        global_accesses(
            "load",
            blocks * 2 * side * side,
            tr("Copy a tile to shared memory once, and let all four warps use it."),
            tr("A block loads each element that it needs from global memory only once."),
        ),
        fragments_without_conflicts(),
        shared_bytes_loaded(
            most_bytes,
            tr("Load two fragments of `a` and two of `b`, and then multiply all four pairs."),
            tr("Each fragment that a warp loads serves at least two products."),
        ),
        warps_share_the_products(),
    ]
    yield product(rng, 2 * side, side, 2 * side, side=side, threads=128, more=budgets)


EXERCISES = (
    kernel_exercise(
        "21-whole-tiles",
        answer="warp_product",
        starter=cell("""
            %%cpp
            #include <mma.h>
            using namespace nvcuda::wmma;

            __global__ void warp_product(const half* a, const half* b, float* out, int a_columns, int b_columns) {
                // ... your code here
            }
        """),
        solution=cell("""
            %%cpp
            #include <mma.h>
            using namespace nvcuda::wmma;

            __global__ void warp_product(const half* a, const half* b, float* out, int a_columns, int b_columns) {
                int top = 16 * blockIdx.y, left = 16 * blockIdx.x;
                fragment<matrix_a, 16, 16, 16, half, row_major> from_a;
                fragment<matrix_b, 16, 16, 16, half, row_major> from_b;
                fragment<accumulator, 16, 16, 16, float> sums;
                fill_fragment(sums, 0);
                for (int k = 0; k < a_columns; k += 16) {
                    load_matrix_sync(from_a, &a[top * a_columns + k], a_columns);
                    load_matrix_sync(from_b, &b[k * b_columns + left], b_columns);
                    mma_sync(sums, from_a, from_b, sums);
                }
                store_matrix_sync(&out[top * b_columns + left], sums, b_columns, mem_row_major);
            }
        """),
        explanation="This is the naive product, with a warp in place of a thread and a tile in place of a number. The "
        "kernel never uses `threadIdx`.",
        hints=(
            "Your tile of `out` starts at row `16 * blockIdx.y` and column `16 * blockIdx.x`. Which tiles of `a` and "
            "of `b` does it need?",
            "Loop over `k` in steps of 16. Fill the accumulator before the loop, and store it after the loop.",
            "The tile of `a` starts at `&a[top * a_columns + k]`. Its stride is `a_columns`, and not 16.",
        ),
        picture="lines",
    )(whole_tiles),
    kernel_exercise(
        "21-small",
        answer="small_product",
        starter=cell("""
            %%cpp
            #include <mma.h>
            using namespace nvcuda::wmma;

            __global__ void small_product(const half* a, const half* b, float* out, int a_rows, int a_columns, int b_columns) {
                // ... your code here
            }
        """),
        solution=cell("""
            %%cpp
            #include <mma.h>
            using namespace nvcuda::wmma;

            __device__ void copy_in(half* tile, const half* matrix, int rows, int columns) {
                for (int i = threadIdx.x; i < 256; i += 32) {
                    int row = i / 16, column = i % 16;
                    tile[i] = row < rows && column < columns ? matrix[row * columns + column] : half(0.0f);
                }
            }

            __global__ void small_product(const half* a, const half* b, float* out, int a_rows, int a_columns, int b_columns) {
                __shared__ __align__(32) half tile_a[256], tile_b[256];
                __shared__ __align__(32) float tile_out[256];
                fragment<matrix_a, 16, 16, 16, half, row_major> from_a;
                fragment<matrix_b, 16, 16, 16, half, row_major> from_b;
                fragment<accumulator, 16, 16, 16, float> sums;
                copy_in(tile_a, a, a_rows, a_columns);
                copy_in(tile_b, b, a_columns, b_columns);
                __syncthreads();
                fill_fragment(sums, 0);
                load_matrix_sync(from_a, tile_a, 16);
                load_matrix_sync(from_b, tile_b, 16);
                mma_sync(sums, from_a, from_b, sums);
                store_matrix_sync(tile_out, sums, 16, mem_row_major);
                __syncthreads();
                for (int i = threadIdx.x; i < a_rows * b_columns; i += 32)
                    out[i] = tile_out[i / b_columns * 16 + i % b_columns];
            }
        """),
        explanation="The zeros add nothing to the sums. Only the copies have guards, so all 32 lanes reach each WMMA call.",
        hints=(
            "Declare three shared tiles of 256 elements: two of `half`, and one of `float` for the result.",
            "Let the lanes fill each input tile in a loop. An element that is outside the matrix gets `half(0.0f)`.",
            "Store the accumulator in the third tile, and copy only the real elements to `out`. A lane reads what other "
            "lanes wrote, so you need a barrier after the filling and another after the store.",
        ),
        picture="lines",
    )(small_matrices),
    kernel_exercise(
        "21-product",
        answer="tensor_product",
        level="stretch",
        starter=cell("""
            %%cpp
            #include <mma.h>
            using namespace nvcuda::wmma;

            __global__ void tensor_product(const half* a, const half* b, float* out, int a_rows, int a_columns, int b_columns) {
                // ... your code here
            }
        """),
        solution=cell("""
            %%cpp
            #include <mma.h>
            using namespace nvcuda::wmma;

            // Copy a rectangle of the matrix, whose first element is at [top, left]. Outside the matrix, write zeros.
            __device__ void copy_in(half* tile, int height, int width, int stride,
                                    const half* matrix, int rows, int columns, int top, int left) {
                for (int i = threadIdx.x; i < height * width; i += 128) {
                    int row = top + i / width, column = left + i % width;
                    bool inside = row < rows && column < columns;
                    tile[i / width * stride + i % width] = inside ? matrix[row * columns + column] : half(0.0f);
                }
            }

            __global__ void tensor_product(const half* a, const half* b, float* out, int a_rows, int a_columns, int b_columns) {
                __shared__ __align__(32) half tile_a[64][24], tile_b[16][72];  // each row has 8 spare halves
                __shared__ __align__(32) float tile_out[64][68];
                int top = 64 * blockIdx.y, left = 64 * blockIdx.x;
                int warp = threadIdx.x / 32, y = warp / 2 * 32, x = warp % 2 * 32;
                fragment<matrix_a, 16, 16, 16, half, row_major> from_a[2];
                fragment<matrix_b, 16, 16, 16, half, row_major> from_b[2];
                fragment<accumulator, 16, 16, 16, float> sums[4];
                for (int s = 0; s < 4; s++) fill_fragment(sums[s], 0);
                for (int k = 0; k < a_columns; k += 16) {
                    copy_in(&tile_a[0][0], 64, 16, 24, a, a_rows, a_columns, top, k);
                    copy_in(&tile_b[0][0], 16, 64, 72, b, a_columns, b_columns, k, left);
                    __syncthreads();
                    for (int i = 0; i < 2; i++) {
                        load_matrix_sync(from_a[i], &tile_a[y + 16 * i][0], 24);
                        load_matrix_sync(from_b[i], &tile_b[0][x + 16 * i], 72);
                    }
                    for (int s = 0; s < 4; s++) mma_sync(sums[s], from_a[s / 2], from_b[s % 2], sums[s]);
                    __syncthreads();
                }
                for (int s = 0; s < 4; s++)
                    store_matrix_sync(&tile_out[y + s / 2 * 16][x + s % 2 * 16], sums[s], 68, mem_row_major);
                __syncthreads();
                for (int i = threadIdx.x; i < 64 * 64; i += 128) {
                    int row = top + i / 64, column = left + i % 64;
                    if (row < a_rows && column < b_columns) out[row * b_columns + column] = tile_out[i / 64][i % 64];
                }
            }
        """),
        explanation="Only one line multiplies. All the other lines bring data to the tensor cores, or take results away.",
        hints=(
            "Join your two earlier kernels. In each step of `k`, copy 64 × 16 elements of `a` and 16 × 64 of `b` to "
            "shared tiles, with zeros outside the matrices. Put a barrier after the copies, and one after the products.",
            "Warp `threadIdx.x / 32` takes one quarter of the block's square, which is 32 × 32. It needs arrays of "
            "fragments: two of `a`, two of `b`, and four accumulators.",
            "With padding, the tiles are `half tile_a[64][24]` and `half tile_b[16][72]`, and the strides are 24 and "
            "72. At the end, store the accumulators in a shared tile of floats, and copy it to `out` with a guard.",
        ),
        picture="lines",
    )(any_matrices),
)

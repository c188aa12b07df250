"""Exercises of lesson 20."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from numpy.random import Generator

from gpucourse.exercises.budgets import at_most, global_accesses, shared_bytes_loaded, stores_per_thread
from gpucourse.exercises.cases import Case, blocks_for, floats, junk
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.setting import kernel_exercise
from gpucourse.text.language import tr


def products(
    rng: Generator, shapes: Iterable[tuple[int, int, int]], block: tuple[int, int], own: tuple[int, int]
) -> Iterator[Case]:
    """Each shape is (rows, depth, columns). `own` is the rows and the columns of a thread's tile."""
    block_width, block_height = block
    own_rows, own_columns = own
    side = block_height * own_rows
    step = block_height
    operands = own_rows + own_columns
    for rows, depth, columns in shapes:
        a, b = floats(rng, rows, depth), floats(rng, depth, columns)
        across, down = blocks_for(columns, side), blocks_for(rows, side)
        threads = across * down * block_width * block_height
        budgets = [
            global_accesses(
                "load",
                a.size * across + b.size * down,
                tr("Load a tile of each array into shared memory, and compute only from the tiles."),
                tr("A block loads each value from global memory only once."),
            ),
            shared_bytes_loaded(
                a.itemsize * threads * operands * step * blocks_for(depth, step),
                tr("Read each value into a variable or a local array once, and use it for all the sums that need it."),
                tr("For each `k` of a tile, a thread reads at most {count} values from shared memory.", count=operands),
            ),
            at_most("fp64_flops", 0, tr("Keep the sums in float32."), tr("No arithmetic is in FP64.")),
            stores_per_thread(own_rows * own_columns, tr("Use all the threads.")),
        ]
        yield Case((across, down), block, {"a": a, "b": b, "out": junk(rows, columns)}, {"out": a @ b}, budgets)


def windows(rng: Generator) -> Iterator[Case]:
    for shape, top, left in [((45, 13), 32, 8), ((70, 20), 32, 8), ((31, 7), 0, 0), ((33, 17), 32, 16)]:
        a = floats(rng, *shape)
        expected = np.pad(a, ((0, 32), (0, 8)))[top : top + 32, left : left + 8]
        budget = stores_per_thread(4, tr("Share the elements evenly among the threads."))
        yield Case(1, (8, 8), {"a": a, "out": junk(32, 8), "top": top, "left": left}, {"out": expected}, [budget])


EXERCISES = (
    kernel_exercise(
        "20-column",
        answer="column_product",
        starter=cell("""
            @cuda.jit
            def column_product(a, b, out):
                tile_a = cuda.shared.array((16, 4), np.float32)
                tile_b = cuda.shared.array((4, 16), np.float32)
                x, y = cuda.threadIdx.x, cuda.threadIdx.y
                top, left = 16 * cuda.blockIdx.y, 16 * cuda.blockIdx.x
                ...  # make four sums, and set them to zero
                for start in range(0, a.shape[1], 4):
                    tile_a[x, y] = a[top + x, start + y]
                    tile_b[y, x] = b[start + y, left + x]
                    ...  # add this pair of tiles to the sums
                ...  # store the sums
        """),
        solution=cell("""
            @cuda.jit
            def column_product(a, b, out):
                tile_a = cuda.shared.array((16, 4), np.float32)
                tile_b = cuda.shared.array((4, 16), np.float32)
                x, y = cuda.threadIdx.x, cuda.threadIdx.y
                top, left = 16 * cuda.blockIdx.y, 16 * cuda.blockIdx.x
                sums = cuda.local.array(4, np.float32)
                for i in range(4):
                    sums[i] = 0
                for start in range(0, a.shape[1], 4):
                    tile_a[x, y] = a[top + x, start + y]
                    tile_b[y, x] = b[start + y, left + x]
                    cuda.syncthreads()
                    for k in range(4):
                        from_b = tile_b[k, x]
                        for i in range(4):
                            sums[i] += tile_a[4 * y + i, k] * from_b
                    cuda.syncthreads()
                for i in range(4):
                    out[top + 4 * y + i, left + x] = sums[i]
        """),
        explanation="The loop over `k` is outside the loop over the sums, so one value of `tile_b` serves all four. "
        "Four multiply-adds need five reads instead of eight.",
        hints=(
            "Keep the sums in `cuda.local.array(4, np.float32)`. Which value do all four need for one `k`?",
            "They all need `tile_b[k, x]`. Read it into a variable, and then loop over the four rows `4 * y + i`.",
            "One barrier goes after the tiles are filled, and another after they have been used.",
        ),
        picture="lines",
    )(partial(products, shapes=[(32, 8, 48), (16, 12, 16)], block=(16, 4), own=(4, 1))),
    kernel_exercise(
        "20-square",
        answer="square_product",
        starter=cell("""
            @cuda.jit
            def square_product(a, b, out):
                tile_a = cuda.shared.array((32, 8), np.float32)
                tile_b = cuda.shared.array((8, 32), np.float32)
                x, y = cuda.threadIdx.x, cuda.threadIdx.y
                top, left = 32 * cuda.blockIdx.y, 32 * cuda.blockIdx.x
                ...  # make 4 x 4 sums, and set them to zero
                for start in range(0, a.shape[1], 8):
                    for part in range(0, 32, 8):
                        tile_a[part + y, x] = a[top + part + y, start + x]
                        tile_b[y, part + x] = b[start + y, left + part + x]
                    ...  # add this pair of tiles to the sums
                ...  # store the sums
        """),
        solution=cell("""
            @cuda.jit
            def square_product(a, b, out):
                tile_a = cuda.shared.array((32, 8), np.float32)
                tile_b = cuda.shared.array((8, 32), np.float32)
                x, y = cuda.threadIdx.x, cuda.threadIdx.y
                top, left = 32 * cuda.blockIdx.y, 32 * cuda.blockIdx.x
                sums = cuda.local.array((4, 4), np.float32)
                from_b = cuda.local.array(4, np.float32)
                for i in range(4):
                    for j in range(4):
                        sums[i, j] = 0
                for start in range(0, a.shape[1], 8):
                    for part in range(0, 32, 8):
                        tile_a[part + y, x] = a[top + part + y, start + x]
                        tile_b[y, part + x] = b[start + y, left + part + x]
                    cuda.syncthreads()
                    for k in range(8):
                        for j in range(4):
                            from_b[j] = tile_b[k, 4 * x + j]
                        for i in range(4):
                            from_a = tile_a[4 * y + i, k]
                            for j in range(4):
                                sums[i, j] += from_a * from_b[j]
                    cuda.syncthreads()
                for i in range(4):
                    for j in range(4):
                        out[top + 4 * y + i, left + 4 * x + j] = sums[i, j]
        """),
        explanation="For each `k`, the thread adds one outer product to its sums. Eight reads from shared memory "
        "feed sixteen multiply-adds.",
        hints=(
            "For one `k`, the sums need four values of `tile_a` and four of `tile_b`. Where can you keep them?",
            "Read `tile_b[k, 4 * x + j]` into a local array of four. Then, for each `i`, read `tile_a[4 * y + i, k]` "
            "once, and add its four products to `sums[i, j]`.",
        ),
        picture="lines",
    )(partial(products, shapes=[(32, 8, 32), (64, 16, 96)], block=(8, 8), own=(4, 4))),
    kernel_exercise(
        "20-edge",
        answer="padded_tile",
        starter=cell("""
            @cuda.jit
            def padded_tile(a, out, top, left):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def padded_tile(a, out, top, left):
                x, y = cuda.threadIdx.x, cuda.threadIdx.y
                for row in range(y, 32, 8):
                    inside = top + row < a.shape[0] and left + x < a.shape[1]
                    out[row, x] = a[top + row, left + x] if inside else np.float32(0)
        """),
        explanation="The guard decides which value is stored, and not whether one is stored. A place that is skipped "
        "would keep its old value.",
        hints=(
            "The tile has 256 elements and the block has 64 threads, so each thread takes four rows of one column.",
            "Test both the row and the column against `a.shape`. If either is outside, store 0 without reading `a`.",
        ),
        picture="lines",
    )(windows),
    kernel_exercise(
        "20-ragged",
        answer="ragged_product",
        level="stretch",
        starter=cell("""
            @cuda.jit
            def ragged_product(a, b, out):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def ragged_product(a, b, out):
                tile_a = cuda.shared.array((32, 8), np.float32)
                tile_b = cuda.shared.array((8, 32), np.float32)
                sums = cuda.local.array((4, 4), np.float32)
                from_b = cuda.local.array(4, np.float32)
                rows, depth = a.shape
                columns = b.shape[1]
                x, y = cuda.threadIdx.x, cuda.threadIdx.y
                top, left = 32 * cuda.blockIdx.y, 32 * cuda.blockIdx.x
                for i in range(4):
                    for j in range(4):
                        sums[i, j] = 0
                for start in range(0, depth, 8):
                    for part in range(0, 32, 8):
                        row, k = top + part + y, start + x
                        tile_a[part + y, x] = a[row, k] if row < rows and k < depth else np.float32(0)
                        k, column = start + y, left + part + x
                        tile_b[y, part + x] = b[k, column] if k < depth and column < columns else np.float32(0)
                    cuda.syncthreads()
                    for k in range(8):
                        for j in range(4):
                            from_b[j] = tile_b[k, 4 * x + j]
                        for i in range(4):
                            from_a = tile_a[4 * y + i, k]
                            for j in range(4):
                                sums[i, j] += from_a * from_b[j]
                    cuda.syncthreads()
                for i in range(4):
                    for j in range(4):
                        row, column = top + 4 * y + i, left + 4 * x + j
                        if row < rows and column < columns:
                            out[row, column] = sums[i, j]
        """),
        explanation="Only the accesses to global memory have guards. The zeros add nothing to the sums, so the inner "
        "loops stay as they were, and every thread reaches every barrier.",
        hints=(
            "Begin with your `square_product`. Which three of its lines use global memory?",
            "Fill both tiles as in `padded_tile`. The two tiles have different edges: rows and depth for `a`, and "
            "depth and columns for `b`.",
            "Guard each of the sixteen stores separately. Do not return early: a thread with no result of its own "
            "still loads values that other threads need.",
        ),
        picture="lines",
    )(partial(products, shapes=[(31, 7, 30), (37, 9, 70), (32, 16, 33), (1, 1, 1)], block=(8, 8), own=(4, 4))),
)

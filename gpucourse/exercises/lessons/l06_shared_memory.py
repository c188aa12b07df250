"""Exercises of lesson 06."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from gpucourse.exercises.budgets import (
    global_accesses,
    stores_per_thread,
)
from gpucourse.exercises.cases import Case, blocks_for, edge_sizes, floats, junk
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.setting import kernel_exercise
from gpucourse.text.language import later

THREADS = 64
ONCE = (
    later("Put the values in shared memory, and read them there."),
    "A block loads each value from global memory only once.",
)
ONE_EACH = stores_per_thread(1, later("Let each thread make one result."))


def rankings(rng: Generator) -> Iterator[Case]:
    for blocks in (2, 1, 4):
        scores = rng.permutation(blocks * THREADS).astype(np.float32)
        budgets = [
            global_accesses(
                "load",
                scores.size * (blocks + 1),
                ONCE[0],
                "A block loads each score once for its tiles, and its own scores once more.",
            ),
            ONE_EACH,
        ]
        arguments = {"scores": scores, "out": junk(scores.size, dtype=np.int32)}
        yield Case(blocks, THREADS, arguments, {"out": scores.argsort().argsort()}, budgets)


def deviations(rng: Generator) -> Iterator[Case]:
    for size in edge_sizes(THREADS):
        values = floats(rng, size)
        expected = values - values[np.arange(size) // THREADS * THREADS]
        budgets = [
            global_accesses(
                "load",
                size + blocks_for(size, THREADS),
                ONCE[0],
                "Only one thread of a block loads its first value an extra time.",
            ),
            ONE_EACH,
        ]
        yield Case(
            blocks_for(size, THREADS), THREADS, {"values": values, "out": junk(size)}, {"out": expected}, budgets
        )


def windows(rng: Generator) -> Iterator[Case]:
    for size in [*edge_sizes(THREADS), 126]:
        values, blocks = floats(rng, size + 4), blocks_for(size, THREADS)
        budgets = [global_accesses("load", size + 4 * blocks, *ONCE, array=0), ONE_EACH]
        expected = sliding_window_view(values, 5).sum(axis=1)
        yield Case(blocks, THREADS, {"values": values, "out": junk(size)}, {"out": expected}, budgets)


def pressure_maps(rng: Generator) -> Iterator[Case]:
    for rows, columns in [(21, 39), (32, 16), (17, 15), (15, 17)]:
        p = floats(rng, rows + 2, columns + 2)
        expected = (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:]) / 4
        grid = (blocks_for(columns, 16), blocks_for(rows, 16))
        budgets = [global_accesses("load", (rows + 2 * grid[1]) * (columns + 2 * grid[0]), *ONCE), ONE_EACH]
        yield Case(grid, (16, 16), {"pressure": p, "out": junk(rows, columns)}, {"out": expected}, budgets)


EXERCISES = (
    kernel_exercise(
        "06-window",
        answer="window_sums",
        starter=cell("""
            @cuda.jit
            def window_sums(values, out):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def window_sums(values, out):
                tile = cuda.shared.array(68, np.float32)
                t, i = cuda.threadIdx.x, cuda.grid(1)
                for k in range(t, 68, 64):
                    if i - t + k < values.size:
                        tile[k] = values[i - t + k]
                cuda.syncthreads()
                if i < out.size:
                    out[i] = tile[t] + tile[t + 1] + tile[t + 2] + tile[t + 3] + tile[t + 4]
        """),
        explanation="A block needs its own 64 values and a halo of 4. Every thread helps to load and reaches the "
        "barrier, even one with no result to make. The loads and the results have separate guards.",
        hints=(
            "How many values do a block's 64 results need? That is the size of the tile. The block's first index is "
            "`cuda.blockIdx.x * 64`.",
            "Fill the tile with `for k in range(cuda.threadIdx.x, 68, 64)`, guarded by `values.size`. Put a barrier "
            "after it, outside any `if`. Then compute the sum, guarded by `out.size`.",
        ),
        picture="races",
    )(windows),
    kernel_exercise(
        "06-second-barrier",
        answer="ranks",
        starter=cell("""
            @cuda.jit
            def ranks(scores, out):
                tile = cuda.shared.array(64, np.float32)
                t, i = cuda.threadIdx.x, cuda.grid(1)
                mine, below = scores[i], 0
                for start in range(0, scores.size, 64):
                    tile[t] = scores[start + t]
                    cuda.syncthreads()
                    for k in range(64):
                        below += tile[k] < mine
                out[i] = below
        """),
        solution=cell("""
            @cuda.jit
            def ranks(scores, out):
                tile = cuda.shared.array(64, np.float32)
                t, i = cuda.threadIdx.x, cuda.grid(1)
                mine, below = scores[i], 0
                for start in range(0, scores.size, 64):
                    tile[t] = scores[start + t]
                    cuda.syncthreads()
                    for k in range(64):
                        below += tile[k] < mine
                    cuda.syncthreads()
                out[i] = below
        """),
        explanation="The first barrier keeps readers from starting too early. The second keeps a fast warp from "
        "refilling the tile while a slow one is still reading it.",
        hints=(
            "Imagine that warp 0 is far ahead of warp 1. What is the first thing that it does in the next iteration?",
            "It overwrites the tile. It must wait until every thread has finished the inner loop.",
        ),
        picture="races",
    )(rankings),
    kernel_exercise(
        "06-guarded-barrier",
        answer="from_first",
        starter=cell("""
            @cuda.jit
            def from_first(values, out):
                first = cuda.shared.array(1, np.float32)
                i = cuda.grid(1)
                if i < values.size:
                    if cuda.threadIdx.x == 0:
                        first[0] = values[i]
                    cuda.syncthreads()
                    out[i] = values[i] - first[0]
        """),
        solution=cell("""
            @cuda.jit
            def from_first(values, out):
                first = cuda.shared.array(1, np.float32)
                i = cuda.grid(1)
                if cuda.threadIdx.x == 0:
                    first[0] = values[i]
                cuda.syncthreads()
                if i < values.size:
                    out[i] = values[i] - first[0]
        """),
        explanation="The spare threads of the last block must reach the barrier too. Guard the work, not the barrier.",
        hints=(
            "Which threads of the last block never get to the barrier?",
            "Split the guarded part in two, and put the barrier between the halves, outside every `if`.",
        ),
        picture="races",
    )(deviations),
    kernel_exercise(
        "06-relax",
        answer="relax",
        level="stretch",
        starter=cell("""
            @cuda.jit
            def relax(pressure, out):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def relax(pressure, out):
                tile = cuda.shared.array((18, 18), np.float32)
                x, y = cuda.threadIdx.x, cuda.threadIdx.y
                left, top = cuda.blockIdx.x * 16, cuda.blockIdx.y * 16
                for r in range(y, 18, 16):
                    for c in range(x, 18, 16):
                        if top + r < pressure.shape[0] and left + c < pressure.shape[1]:
                            tile[r, c] = pressure[top + r, left + c]
                cuda.syncthreads()
                if top + y < out.shape[0] and left + x < out.shape[1]:
                    around = tile[y, x + 1] + tile[y + 2, x + 1] + tile[y + 1, x] + tile[y + 1, x + 2]
                    out[top + y, left + x] = around / 4
        """),
        explanation="The tile is loaded exactly as for the blur. Only the last line differs: a thread's own cell is "
        "`tile[y + 1, x + 1]`, and it averages the four around it.",
        hints=(
            "Start from `blur_tiled`. Which of its lines depend on the shape of the stencil?",
            "Only the lines after the barrier do. The neighbours of `tile[y + 1, x + 1]` differ from it by 1 in one "
            "index.",
        ),
        picture="lines",
    )(pressure_maps),
)

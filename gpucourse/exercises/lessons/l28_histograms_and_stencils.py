"""Exercises of lesson 28."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from gpucourse.exercises.budgets import (
    accesses_per_block,
    at_most,
    elements_per_thread,
    loads_per_thread,
    sectors_per_request,
    shared_bytes,
    stores_per_thread,
)
from gpucourse.exercises.cases import Case, blocks_for, floats, junk
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.setting import kernel_exercise
from gpucourse.text.language import later

BINS = 64
HISTOGRAM_BLOCKS, HISTOGRAM_THREADS = 2, 128
WEIGHTS = np.arange(1, 26).reshape(5, 5)  # no symmetry, so a mirrored or transposed filter is wrong
TILE_SIDE, TILE_WITH_HALO = 32, 36
BLOCK_COLUMNS, BLOCK_ROWS, DEPTH = 16, 8, 8
VOLUMES = [(17, 17, 33), (1, 1, 1), (8, 8, 16), (11, 5, 19)]  # the first has a block that touches no edge


def pictures_with_runs(rng: Generator) -> Iterator[Case]:
    runs = np.repeat([BINS - 1, 0, rng.integers(1, BINS - 1), BINS - 1], [3500, 2100, 1700, 891])
    noise = rng.integers(0, BINS, 700)
    specks = np.where(rng.random(1500) < 0.1, 40, 9)  # a run may be broken at any lane, and in any iteration
    for values in (runs, np.array([5]), np.zeros(2049), noise, specks):
        share = blocks_for(values.size, HISTOGRAM_BLOCKS * HISTOGRAM_THREADS)
        budgets = [
            at_most(
                "atomic_collisions",
                2000,
                later("Count equal values in a variable, and add the count when the value changes."),
                "There are at most 2,000 collisions. (The starter has about 7,900.)",
            ),
            accesses_per_block(
                "atomic",
                BINS,
                later("Keep the private copy in shared memory."),
                "A block makes at most 64 atomics in global memory.",
            ),
            elements_per_thread(
                2 * share + 4,  # room for one vector
                later("Use all the threads."),
                "The threads share the values evenly.",
            ),
            sectors_per_request(5, later("Let neighbouring lanes load neighbouring values.")),
        ]
        values = values.astype(np.int32)
        arguments = {"values": values, "counts": np.zeros(BINS, np.int32)}
        expected = {"counts": np.bincount(values, minlength=BINS).astype(np.int32)}
        yield Case(HISTOGRAM_BLOCKS, HISTOGRAM_THREADS, arguments, expected, budgets)


def images(rng: Generator) -> Iterator[Case]:
    for rows, columns in [(66, 67), (1, 1), (64, 64), (3, 45)]:
        image = floats(rng, rows, columns)
        convolved = (sliding_window_view(np.pad(image, 2), WEIGHTS.shape) * WEIGHTS).sum(axis=(2, 3))
        grid = blocks_for(columns, TILE_SIDE), blocks_for(rows, TILE_SIDE)
        budgets = [
            accesses_per_block(
                "load",
                TILE_WITH_HALO**2,
                later("Load only one tile. Read the neighbours from it, and keep each sum in a variable."),
                "A block makes at most 36 × 36 loads from global memory.",
            ),
            loads_per_thread(
                "global", 48, later("Share the loads among the threads."), "No thread makes more than 48 of them."
            ),
            stores_per_thread(4, later("Give each thread 4 results.")),
        ]
        yield Case(grid, (16, 16), {"image": image, "out": junk(rows, columns)}, {"out": convolved}, budgets)


def _grid_for(shape: tuple[int, int, int]) -> tuple[int, int, int]:
    layers, rows, columns = shape
    return blocks_for(columns, BLOCK_COLUMNS), blocks_for(rows, BLOCK_ROWS), blocks_for(layers, DEPTH)


def columns_of_cells(rng: Generator) -> Iterator[Case]:
    for shape in VOLUMES:
        u = floats(rng, *shape)
        padded = np.pad(u, [(1, 1), (0, 0), (0, 0)])
        grid = _grid_for(shape)
        budgets = [
            loads_per_thread(
                "global",
                DEPTH + 2,
                later("Keep two of the three values in variables, for the next layer."),
                "A thread loads at most 10 elements for its 8 results.",
            ),
            replace(
                shared_bytes(0, later("No other thread needs these values, so keep them in variables.")),
                rule="No shared memory is used.",
            ),
            stores_per_thread(DEPTH, later("Give each thread one column of 8 results.")),
        ]
        expected = {"out": padded[:-2] + 2 * u + 3 * padded[2:]}
        yield Case(grid, (BLOCK_COLUMNS, BLOCK_ROWS), {"u": u, "out": junk(*shape)}, expected, budgets)


def volumes(rng: Generator) -> Iterator[Case]:
    for shape in VOLUMES:
        u, rate = floats(rng, *shape), np.float32(rng.uniform(0.05, 0.15))
        padded = np.pad(u, 1)
        neighbours = sum(np.roll(padded, step, axis)[1:-1, 1:-1, 1:-1] for axis in range(3) for step in (-1, 1))
        grid = _grid_for(shape)
        budgets = [
            accesses_per_block(
                "load",
                (BLOCK_COLUMNS + 2) * (BLOCK_ROWS + 2) * (DEPTH + 2),
                later(
                    "Take the four neighbours within a layer from a tile, and the other two from variables. "
                    "Load only the tile's halo, and fill the rest from a variable."
                ),
                "A block makes at most 18 × 10 × 10 loads from global memory.",
            ),
            loads_per_thread(
                "global", 64, later("Share the loads among the threads."), "No thread makes more than 64 of them."
            ),
            shared_bytes(3000, later("The tile needs to hold only the current layer.")),
            stores_per_thread(DEPTH, later("Give each thread one column of 8 results.")),
        ]
        arguments = {"u": u, "rate": rate, "out": junk(*shape)}
        yield Case(grid, (BLOCK_COLUMNS, BLOCK_ROWS), arguments, {"out": u + rate * (neighbours - 6 * u)}, budgets)


EXERCISES = (
    kernel_exercise(
        "28-runs",
        answer="count_runs",
        starter=cell("""
            @cuda.jit
            def count_runs(values, counts):
                own = cuda.shared.array(64, np.int32)
                t = cuda.threadIdx.x
                if t < 64:
                    own[t] = 0
                cuda.syncthreads()
                for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
                    cuda.atomic.add(own, values[i], 1)
                cuda.syncthreads()
                if t < 64:
                    cuda.atomic.add(counts, t, own[t])
        """),
        solution=cell("""
            @cuda.jit
            def count_runs(values, counts):
                own = cuda.shared.array(64, np.int32)
                t = cuda.threadIdx.x
                if t < 64:
                    own[t] = 0
                cuda.syncthreads()
                current, length = 0, 0
                for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
                    value = values[i]
                    if value != current:
                        cuda.atomic.add(own, current, length)
                        current, length = value, 0
                    length += 1
                cuda.atomic.add(own, current, length)
                cuda.syncthreads()
                if t < 64:
                    cuda.atomic.add(counts, t, own[t])
        """),
        explanation="A variable is the most private copy of a bin. A thread now makes one atomic for each run that it "
        "meets. On noise every run has length 1, so the extra test gains nothing there.",
        hints=(
            "A thread sees the same value many times in a row. Where can it count them without any other thread?",
            "Keep the `current` value and the `length` of its run. When a different value comes, add `length` to bin "
            "`current`, and start again. After the loop, one run is still waiting to be added.",
        ),
        picture="contention",
    )(pictures_with_runs),
    kernel_exercise(
        "28-coarse-tile",
        answer="convolve_coarse",
        starter=cell("""
            FILTER = np.arange(1, 26, dtype=np.float32).reshape(5, 5)

            @cuda.jit
            def convolve_coarse(image, out):
                ...  # your code here
        """),
        solution=cell("""
            FILTER = np.arange(1, 26, dtype=np.float32).reshape(5, 5)

            @cuda.jit
            def convolve_coarse(image, out):
                weights = cuda.const.array_like(FILTER)
                tile = cuda.shared.array((36, 36), np.float32)
                rows, columns = image.shape
                top, left = 32 * cuda.blockIdx.y, 32 * cuda.blockIdx.x
                for ty in range(cuda.threadIdx.y, 36, 16):
                    for tx in range(cuda.threadIdx.x, 36, 16):
                        y, x = top + ty - 2, left + tx - 2
                        tile[ty, tx] = image[y, x] if 0 <= y < rows and 0 <= x < columns else np.float32(0)
                cuda.syncthreads()
                for ty in range(cuda.threadIdx.y, 32, 16):
                    for tx in range(cuda.threadIdx.x, 32, 16):
                        if top + ty < rows and left + tx < columns:
                            total = np.float32(0)
                            for j in range(5):
                                for i in range(5):
                                    total += weights[j, i] * tile[ty + j, tx + i]
                            out[top + ty, left + tx] = total
        """),
        explanation="The size of a tile does not have to follow the size of the block. With 32 × 32 results the halo "
        "is 21% of the tile. With 16 × 16 results it would be 36%.",
        hints=(
            "The tile has 36 × 36 elements, and begins 2 rows above and 2 columns to the left of the block's results.",
            "Use two pairs of loops that step by 16, with a barrier between them. The first pair fills the tile, with "
            "0 for ghost cells. The second computes the results that lie inside `out`.",
        ),
        picture="halo",
    )(images),
    kernel_exercise(
        "28-column",
        answer="along_z",
        starter=cell("""
            @cuda.jit
            def along_z(u, out):
                layers, rows, columns = u.shape
                x, y = cuda.grid(2)
                first = 8 * cuda.blockIdx.z
                if y < rows and x < columns:
                    for z in range(first, min(first + 8, layers)):
                        below = u[z - 1, y, x] if z > 0 else np.float32(0)
                        above = u[z + 1, y, x] if z + 1 < layers else np.float32(0)
                        out[z, y, x] = below + np.float32(2) * u[z, y, x] + np.float32(3) * above
        """),
        solution=cell("""
            @cuda.jit
            def along_z(u, out):
                layers, rows, columns = u.shape
                x, y = cuda.grid(2)
                first = 8 * cuda.blockIdx.z
                if y < rows and x < columns:
                    below = u[first - 1, y, x] if first > 0 else np.float32(0)
                    here = u[first, y, x]
                    for z in range(first, min(first + 8, layers)):
                        above = u[z + 1, y, x] if z + 1 < layers else np.float32(0)
                        out[z, y, x] = below + np.float32(2) * here + np.float32(3) * above
                        below, here = here, above
        """),
        explanation="Three registers slide along the column, and each iteration loads only one new value. The halo is "
        "one layer at each end, so a longer column has a smaller share of it.",
        hints=(
            "What one iteration loads as `above`, the next two iterations load again. What do they call it?",
            "Load `below` and `here` before the loop. In the loop, load only `above`, and end with "
            "`below, here = here, above`.",
        ),
        picture="halo",
    )(columns_of_cells),
    kernel_exercise(
        "28-heat",
        answer="heat_step",
        level="stretch",
        starter=cell("""
            @cuda.jit
            def heat_step(u, rate, out):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit(device=True)
            def cell_or_zero(u, z, y, x):
                layers, rows, columns = u.shape
                if 0 <= z < layers and 0 <= y < rows and 0 <= x < columns:
                    return u[z, y, x]
                return np.float32(0)

            @cuda.jit
            def heat_step(u, rate, out):
                tile = cuda.shared.array((10, 18), np.float32)
                layers, rows, columns = u.shape
                x, y = cuda.grid(2)
                tx, ty = cuda.threadIdx.x + 1, cuda.threadIdx.y + 1  # in the tile
                first = 8 * cuda.blockIdx.z
                below = cell_or_zero(u, first - 1, y, x)
                here = cell_or_zero(u, first, y, x)
                for z in range(first, min(first + 8, layers)):
                    above = cell_or_zero(u, z + 1, y, x)
                    tile[ty, tx] = here
                    # The threads at the block's edges load the halo. Its corners are never used.
                    if tx == 1:
                        tile[ty, 0] = cell_or_zero(u, z, y, x - 1)
                    if tx == 16:
                        tile[ty, 17] = cell_or_zero(u, z, y, x + 1)
                    if ty == 1:
                        tile[0, tx] = cell_or_zero(u, z, y - 1, x)
                    if ty == 8:
                        tile[9, tx] = cell_or_zero(u, z, y + 1, x)
                    cuda.syncthreads()
                    if y < rows and x < columns:
                        around = tile[ty, tx - 1] + tile[ty, tx + 1] + tile[ty - 1, tx] + tile[ty + 1, tx]
                        out[z, y, x] = here + rate * (around + below + above - np.float32(6) * here)
                    cuda.syncthreads()
                    below, here = here, above
        """),
        explanation="Only the current layer is needed by other threads, so only that layer is in shared memory. The "
        "layers below and above stay in registers. The second barrier keeps a fast warp from overwriting the tile. "
        "To see the gain, model your kernel on the volume with large layers, with a grid of `(64, 128, 2)`.",
        hints=(
            "Start from `along_z`. In each iteration, put `here` in a tile of 10 × 18, and let the threads at the "
            "block's edges add the halo.",
            "The loop reuses its tile, so it needs two barriers. Threads outside the volume must reach them too, and "
            "must put 0 in the tile. Guard only the loads from `u` and the store to `out`.",
        ),
        picture="halo",
    )(volumes),
)

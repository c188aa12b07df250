"""Exercises of lesson 07."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gpucourse.exercises.budgets import (
    Budget,
    at_most,
    lanes_per_request,
    loads_per_thread,
    sectors_per_request,
    shared_bytes,
    stores_per_thread,
)
from gpucourse.exercises.cases import Case, floats, junk
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.setting import function_exercise, kernel_exercise, number_exercise
from gpucourse.kernels.streams import scatter_to_shared
from gpucourse.runtime.tracing import trace
from gpucourse.text.language import later


def wavefronts_for(indices: NDArray[np.int64]) -> int:
    return trace(scatter_to_shared)[1, 32](indices, np.zeros(32)).counters.shared_load_wavefronts


def index_patterns(rng: Generator) -> Iterator[tuple[tuple[NDArray[np.int64]], int]]:
    lanes = np.arange(32)
    for indices in [
        lanes * 8,
        lanes * 0 + 5,
        lanes // 2 * 32,
        rng.integers(0, 2048, 32),
        rng.integers(0, 70, 32),
        lanes,
        np.append(lanes[:31], 32),
        np.append(63, lanes[1:]),
    ]:
        yield (indices,), wavefronts_for(indices)


def through_a_tile(elements: int, advice: str) -> list[Budget]:
    """No conflicts, and no going round the tile by uncoalesced or one-lane accesses."""
    return [
        at_most("bank_conflicts", 0, advice, "There are no bank conflicts."),
        sectors_per_request(4, later("Global memory must stay coalesced: go through the tile.")),
        at_most(
            "global_load_requests",
            elements // 32,
            later("Use all 32 lanes."),
            "Each element is loaded once, by whole warps.",
        ),
        lanes_per_request("load", "shared", rule="On average, at least 16 lanes take part in a read of the tile."),
    ]


def rows_of_64(rng: Generator) -> Iterator[Case]:
    for blocks in (1, 3):
        matrix = floats(rng, 32 * blocks, 64)
        budgets = through_a_tile(matrix.size, later("Make the rows of the tile start in different banks."))
        budgets.append(
            loads_per_thread("global", 64, later("Use all the threads."), "No thread loads more than 64 elements.")
        )
        yield Case(blocks, 32, {"matrix": matrix, "out": junk(32 * blocks)}, {"out": matrix.sum(axis=1)}, budgets)


def matrices(rng: Generator) -> Iterator[Case]:
    for down, across in [(1, 2), (3, 2)]:
        a = floats(rng, 32 * down, 32 * across)
        budgets = through_a_tile(a.size, later("Each row and each column of the tile must cover all 32 banks."))
        budgets.append(shared_bytes(32 * 32 * 4, later("No padding this time.")))
        budgets.append(
            at_most(
                "global_store_requests",
                a.size // 32,
                later("Use all 32 lanes."),
                "Each result is stored once, by whole warps.",
            )
        )
        budgets.append(stores_per_thread(4, later("Use all the threads.")))
        yield Case((across, down), (32, 32), {"a": a, "out": junk(*a.T.shape)}, {"out": a.T}, budgets)


EXERCISES = (
    number_exercise(
        "07-stride",
        answer="wavefronts",
        starter="wavefronts = ...  # a whole number",
        solution="wavefronts = 4",
        explanation="20 and 32 have the common factor 4, so the lanes use only every fourth bank. These 8 banks serve "
        "32 lanes in 4 wavefronts.",
        hints=(
            "List the banks of lanes 0, 1, 2 and so on: 0, 20, 8, … When does bank 0 appear again?",
            "Bank 0 appears again at lane 8. So only 8 banks are used, and they share the 32 lanes equally.",
        ),
        advice=later("How many lanes queue at the busiest bank?"),
    )(lambda: wavefronts_for(np.arange(32) * 20)),
    function_exercise(
        "07-be-the-banks",
        answer="count_wavefronts",
        starter=cell("""
            def count_wavefronts(indices):
                ...  # your code here
        """),
        solution=cell("""
            def count_wavefronts(indices):
                words = np.unique(indices)
                return np.bincount(words % 32).max()
        """),
        explanation="Lanes that want the same word count once. Then the longest queue at any bank gives the number of "
        "wavefronts.",
        hints=(
            "First drop the duplicates, which are broadcast. Then find each remaining word's bank.",
            "`np.unique` drops duplicates, and `np.bincount` counts how often each bank occurs.",
        ),
    )(index_patterns),
    kernel_exercise(
        "07-pad",
        answer="row_sums",
        starter=cell("""
            @cuda.jit
            def row_sums(matrix, out):
                tile = cuda.shared.array((32, 64), np.float32)
                t, top = cuda.threadIdx.x, 32 * cuda.blockIdx.x
                for row in range(32):
                    tile[row, t] = matrix[top + row, t]
                    tile[row, t + 32] = matrix[top + row, t + 32]
                cuda.syncthreads()
                total = np.float32(0)
                for column in range(64):
                    total += tile[t, column]
                out[top + t] = total
        """),
        solution=cell("""
            @cuda.jit
            def row_sums(matrix, out):
                tile = cuda.shared.array((32, 65), np.float32)
                t, top = cuda.threadIdx.x, 32 * cuda.blockIdx.x
                for row in range(32):
                    tile[row, t] = matrix[top + row, t]
                    tile[row, t + 32] = matrix[top + row, t + 32]
                cuda.syncthreads()
                total = np.float32(0)
                for column in range(64):
                    total += tile[t, column]
                out[top + t] = total
        """),
        explanation="In `tile[t, column]` the lanes are one row apart. With rows of 65 words, that is one bank apart.",
        hints=(
            "Find the access in which the lanes differ in the *first* index. How many words apart are they?",
            "They are 64 words apart, so they all use the same bank. Give each row of the tile an odd length.",
        ),
        picture="lines",
    )(rows_of_64),
    kernel_exercise(
        "07-skew",
        answer="transpose_skewed",
        level="stretch",
        starter=cell("""
            @cuda.jit
            def transpose_skewed(a, out):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def transpose_skewed(a, out):
                tile = cuda.shared.array((32, 32), np.float32)
                x, y = cuda.threadIdx.x, cuda.threadIdx.y
                left, top = 32 * cuda.blockIdx.x, 32 * cuda.blockIdx.y
                tile[y, (x + y) % 32] = a[top + y, left + x]
                cuda.syncthreads()
                out[left + y, top + x] = tile[x, (x + y) % 32]
        """),
        explanation="Row r is stored rotated by r places, so a column lies along a diagonal and meets every bank once. "
        "Libraries call this swizzling.",
        hints=(
            "Padding shifted each row one bank further than the row above it. Can you do that within 32 columns?",
            "Keep element `[r, c]` of the tile at `tile[r, (r + c) % 32]`, both when you store and when you load.",
        ),
        picture="banks",
    )(matrices),
)

"""Exercises of lesson 27."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gpucourse.exercises.budgets import Budget, Measured, at_most, loads_per_thread
from gpucourse.exercises.budgets.events import events_of
from gpucourse.exercises.budgets.programs import ProgramBudget, in_all, launches
from gpucourse.exercises.cases import Case, HostCase, blocks_for, floats, junk
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.focus import Focus
from gpucourse.exercises.setting import host_exercise, kernel_exercise
from gpucourse.simt import Trace
from gpucourse.simt.ir.operations import Op
from gpucourse.text.language import later

THREADS = 128
WARP_SIZE = 32
LONG = 17_000  # more than 128 blocks of 128, so one block cannot scan their counts in one go
NO_ATOMICS = replace(
    at_most("atomic_requests", 0, later("In a scan, each result has one thread that writes it."), "Use no atomics."),
    causes=(),  # the model would advise fewer of them
)


def shuffles_of_busiest_thread(t: Trace) -> Measured:
    counts: Counter[tuple[int, int]] = Counter()
    for block, event in events_of(t):
        if event.operation.kind is Op.SHUFFLE:
            counts.update((block, thread) for thread in event.threads.tolist())
    return Measured(max(counts.values(), default=0), "", Focus("network"))


def load_requests_per_block(t: Trace) -> Measured:
    return Measured(t.counters.global_load_requests / t.launch.blocks, "")


def scores_in_warps(rng: Generator) -> Iterator[Case]:
    """Falling scores must travel the whole warp, and rising ones show a lane that counts itself."""
    rising = np.sort(floats(rng, 2 * THREADS + 1))
    for scores in [floats(rng, WARP_SIZE), floats(rng, 1), floats(rng, 77), rising, rising[::-1].copy()]:
        best = [scores[i - i % WARP_SIZE : i].max(initial=0) for i in range(scores.size)]
        budgets = [
            loads_per_thread(
                "global", 2, later("Get the other scores by shuffles."), "No thread loads more than 2 scores."
            ),
            at_most("shared_load_requests", 0, later("Get the other scores by shuffles."), "Use no shared memory."),
            Budget(
                later("Shuffles by the busiest thread"),
                shuffles_of_busiest_thread,
                12,
                later("Double the gap in each round."),
                rule="No thread makes more than 12 shuffles.",
            ),
            NO_ATOMICS,
        ]
        arguments = {"scores": scores, "out": junk(scores.size)}
        yield Case(blocks_for(scores.size, THREADS), THREADS, arguments, {"out": np.array(best)}, budgets)


def exclusive_scan(counts: NDArray[np.integer]) -> NDArray[np.int32]:
    """With the total as one more element."""
    return np.append(0, counts.cumsum()).astype(np.int32)


def long_counts(rng: Generator) -> Iterator[Case]:
    for size in (140, 1, THREADS - 1, THREADS, 5 * THREADS + 2):
        counts, tiles = rng.integers(1, 9, size, np.int32), blocks_for(size + 1, THREADS)
        counts[5::7] = 0
        budgets = [
            loads_per_thread(
                "global",
                4 * tiles,
                later("Let all the threads scan one tile together."),
                "For each tile, a thread loads at most 4 values from global memory.",
            ),
            loads_per_thread(
                "shared",
                32 * tiles,
                later("Let all the threads scan one tile together."),
                "It loads at most 32 from shared memory.",
            ),
            NO_ATOMICS,
        ]
        arguments = {"counts": counts, "starts": junk(size + 1, dtype=np.int32)}
        yield Case(1, THREADS, arguments, {"starts": exclusive_scan(counts)}, budgets)


def mixed_values(rng: Generator) -> Iterator[NDArray[np.int32]]:
    """With zeros, equal values, a block that keeps nothing, and arrays that keep everything and nothing."""
    for size in (100, 5 * THREADS + 2):
        x = rng.integers(-9, 10, size, np.int32)
        x[THREADS : 2 * THREADS] = -1
        x[-1] = 7
        yield x
    yield np.array([5], np.int32)
    yield rng.integers(1, 99, 2 * THREADS, np.int32)
    yield rng.integers(-3, 1, THREADS + 1, np.int32)


def packed(x: NDArray[np.int32]) -> NDArray[np.int32]:
    return np.pad(x[x > 0], (0, int(np.count_nonzero(x <= 0))))


def blocks_to_pack(rng: Generator) -> Iterator[Case]:
    for x in mixed_values(rng):
        counts = np.add.reduceat(x > 0, np.arange(0, x.size, THREADS))
        advice = later("No thread should loop over the whole block.")
        budgets = [
            loads_per_thread("global", 8, advice, "No thread loads more than 8 values from global memory."),
            loads_per_thread("shared", 32, advice, "No thread loads more than 32 from shared memory."),
        ]
        arguments = {"x": x, "starts": exclusive_scan(counts), "out": np.zeros_like(x)}
        yield Case(counts.size, THREADS, arguments, {"out": packed(x)}, budgets, any_atomic_order=True)


def arrays_to_compact(rng: Generator) -> Iterator[HostCase]:
    for x in [*mixed_values(rng), rng.integers(-99, 100, LONG, np.int32)]:
        budgets: list[ProgramBudget | Budget] = [
            launches(10, later("Scan a whole block in one launch."), "There are at most 10 launches."),
        ]
        if x.size == LONG:
            budgets += [
                Budget(
                    later("Global load requests per block"),
                    load_requests_per_block,
                    400,
                    later("Share the values among many blocks."),
                    rule="When `x` has 17,000 values, the blocks of each launch average at most 400 load "
                    "requests to global memory.",
                ),
                in_all(
                    "global_store_requests",
                    4000,
                    later("Let whole warps store together, and go through the array only a few times."),
                    "All the launches together then make at most 4,000 store requests to global memory.",
                ),
            ]
        arguments = {"x": x, "out": np.zeros_like(x), "count": junk(1, dtype=np.int32)}
        expected = {"out": packed(x), "count": np.array([np.count_nonzero(x > 0)])}
        yield HostCase(arguments, expected, budgets, any_atomic_order=True)


def cells(*sources: str) -> str:
    return "\n\n".join(map(cell, sources))


# A solution runs on its own, so it repeats the lesson's device functions.
BLOCK_SCAN = """
    @cuda.jit(device=True)
    def warp_scan(value):
        x = np.int32(value)
        for gap in (1, 2, 4, 8, 16):
            left = cuda.shfl_up_sync(0xFFFFFFFF, x, gap)
            if cuda.laneid >= gap:
                x = np.int32(x + left)
        return x

    @cuda.jit(device=True)
    def block_scan(value):
        totals = cuda.shared.array(32, np.int32)
        warp, lane = cuda.threadIdx.x // 32, cuda.laneid
        x = warp_scan(value)
        if lane == 31:
            totals[warp] = x
        cuda.syncthreads()
        if warp == 0:
            totals[lane] = warp_scan(totals[lane] if lane < cuda.blockDim.x // 32 else 0)
        cuda.syncthreads()
        return x + totals[warp - 1] if warp > 0 else x
"""
FIND_STARTS = """
    @cuda.jit
    def find_starts(counts, starts):
        last = cuda.shared.array(1, np.int32)
        carry = 0
        for first in range(0, starts.size, 128):
            i = first + cuda.threadIdx.x
            count = counts[i] if i < counts.size else 0
            end = carry + block_scan(count)
            if i < starts.size:
                starts[i] = end - count
            if cuda.threadIdx.x == 127:
                last[0] = end
            cuda.syncthreads()
            carry = last[0]
"""
PACK_BLOCKS = """
    @cuda.jit
    def pack_blocks(x, starts, out):
        i = cuda.grid(1)
        keep = 1 if i < x.size and x[i] > 0 else 0
        place = starts[cuda.blockIdx.x] + block_scan(keep) - keep
        if keep:
            out[place] = x[i]
"""
COMPACT = """
    @cuda.jit
    def count_blocks(x, counts):
        i = cuda.grid(1)
        kept = block_scan(1 if i < x.size and x[i] > 0 else 0)
        if cuda.threadIdx.x == 127:
            counts[cuda.blockIdx.x] = kept

    def compact(x, out, count):
        blocks = (x.size + 127) // 128
        counts, starts = cuda.device_array(blocks, np.int32), cuda.device_array(blocks + 1, np.int32)
        count_blocks[blocks, 128](x, counts)
        find_starts[1, 128](counts, starts)
        pack_blocks[blocks, 128](x, starts, out)
        count[0] = starts[blocks]
"""

EXERCISES = (
    kernel_exercise(
        "27-best-before",
        answer="best_before",
        starter=cell("""
            @cuda.jit
            def best_before(scores, out):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def best_before(scores, out):
                i = cuda.grid(1)
                best = scores[i] if i < scores.size else np.float32(0)
                for gap in (1, 2, 4, 8, 16):
                    best = max(best, cuda.shfl_up_sync(0xFFFFFFFF, best, gap))
                before = cuda.shfl_up_sync(0xFFFFFFFF, best, 1)
                if i < scores.size:
                    out[i] = before if cuda.laneid > 0 else 0
        """),
        explanation="A maximum cannot be undone by a subtraction, so one more shuffle moves the inclusive scan to the "
        "right. The loop needs no `if`: a lane that gets its own value back keeps the same maximum.",
        hints=(
            "Begin with an inclusive scan that uses `max`. Which lane then holds the result that lane k needs?",
            "Shuffle up by 1 once more, and give lane 0 a 0. Let spare threads start with 0, and shuffle outside any `if`.",
        ),
        picture="network",
    )(scores_in_warps),
    kernel_exercise(
        "27-find-starts",
        answer="find_starts",
        starter=cell("""
            @cuda.jit
            def find_starts(counts, starts):
                ...  # your code here
        """),
        solution=cells(BLOCK_SCAN, FIND_STARTS),
        explanation="The last thread of a tile knows the total so far, and passes it to the others through shared "
        "memory. The same barrier keeps one call of `block_scan` apart from the next.",
        hints=(
            "What must a tile know about all the tiles before it? Which thread has that number?",
            "Loop with `for first in range(0, starts.size, 128)`, so that all threads reach every barrier. Thread 127 "
            "stores its inclusive sum in shared memory. After a barrier, all threads read it, and add it to the next tile.",
        ),
        picture="network",
    )(long_counts),
    kernel_exercise(
        "27-pack",
        answer="pack_blocks",
        starter=cell("""
            @cuda.jit
            def pack_blocks(x, starts, out):
                ...  # your code here
        """),
        solution=cells(BLOCK_SCAN, PACK_BLOCKS),
        explanation="A value's place is the number of kept values before it. `starts` counts those of the earlier "
        "blocks, and the exclusive scan counts those of this block.",
        hints=(
            "Scan a 1 for each value that is kept, and a 0 for each other value. What does a spare thread give?",
            "All threads must call `block_scan`, so call it outside any `if`. It is inclusive: subtract the thread's "
            "own 1, and add the block's start.",
        ),
        picture="network",
    )(blocks_to_pack),
    host_exercise(
        "27-compact",
        answer="compact",
        starter=cell("""
            def compact(x, out, count):
                ...  # your code here, and any new kernels above this function
        """),
        solution=cells(BLOCK_SCAN, FIND_STARTS, PACK_BLOCKS, COMPACT),
        explanation="The three launches count, scan and pack. Only one count for each block is stored between them. "
        "Finding the places inside a block twice moves fewer bytes than storing a place for every value.",
        hints=(
            "`pack_blocks` needs `starts`, and `find_starts` makes them from counts. Which kernel is still missing?",
            "Write a kernel that stores how many values each block keeps. `starts` has one more element than there are "
            "blocks, and that last element is the count.",
        ),
        picture=lambda traces: Focus("network").picture(traces[-1]),
    )(arrays_to_compact),
)

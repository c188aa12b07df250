"""Exercises of lesson 08."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from gpucourse.exercises.budgets import (
    at_most,
    global_accesses,
    loads_per_thread,
    uses,
)
from gpucourse.exercises.cases import Case, blocks_for, floats, junk
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.setting import kernel_exercise
from gpucourse.simt.ir.operations import Op
from gpucourse.text.language import later

THREADS = 128
ONE_ATOMIC = "A warp makes at most one atomic in global memory."


def block_maxima(rng: Generator) -> Iterator[Case]:
    """The largest value takes every place in a block, and the last place of all. Some blocks are all far below 0."""
    for size, scale in [(229, 1), (THREADS**2, 1), (THREADS + 1, -1e30), (3 * THREADS - 1, -1), (1, -1)]:
        values, blocks = scale * floats(rng, size), blocks_for(size, THREADS)
        values[(np.arange(blocks) * (THREADS + 1)).clip(max=size - 1)] = values[-1] = 10 if scale > 0 else scale / 2
        values[0] = 11 if size > 1 else values[0]  # so that it is no harmless value for another block
        expected = np.maximum.reduceat(values, np.arange(0, size, THREADS))
        budgets = [
            at_most("atomic_collisions", 0, later("Combine the values in a tree."), "No atomics collide."),
            loads_per_thread(
                "global",
                2,
                later("Each thread should load its own value."),
                "No thread loads more than 2 values from global memory.",
            ),
            loads_per_thread(
                "shared",
                32,
                later("No thread should loop over the whole block."),
                "No thread reads shared memory more than 32 times.",
            ),
            at_most(
                "shared_load_requests",
                36 * blocks,
                later("Keep the working threads together, in as few warps as you can."),
                "A block makes at most 36 load requests to shared memory. (`sum_by_neighbours` makes 47.)",
            ),
            at_most(
                "bank_conflicts",
                0,
                later("Let thread t combine elements t and t + gap."),
                "There are no bank conflicts.",
            ),
        ]
        yield Case(blocks, THREADS, {"values": values, "out": junk(blocks)}, {"out": expected}, budgets)


def dot_products(rng: Generator) -> Iterator[Case]:
    for size in (77, 1, 32, 33, THREADS, 1025):
        a, b, blocks = floats(rng, size), floats(rng, size), blocks_for(size, THREADS)
        budgets = [
            global_accesses("atomic", 4 * blocks, later("Only one lane of each warp should add its sum."), ONE_ATOMIC),
            loads_per_thread(
                "global", 2, later("Load each element once."), "No thread loads more than one element of each array."
            ),
        ]
        yield Case(
            blocks, THREADS, {"a": a, "b": b, "total": np.zeros(1, np.float32)}, {"total": np.array([a @ b])}, budgets
        )


def counts_above(rng: Generator) -> Iterator[Case]:
    for size, limit in [(77, -0.5), (1, 4), (33, 4), (THREADS, 4), (1025, 4)]:
        values, blocks = floats(rng, size), blocks_for(size, THREADS)
        values[1::7], values[[0, -1]] = limit, 8
        budgets = [
            uses(
                {Op.VOTE_LIKE},
                later("Votes"),
                later("A ballot counts a whole warp in one step."),
                "The lanes are counted by a vote.",
            ),
            global_accesses(
                "atomic", 4 * blocks, later("Only one lane of each warp should make an atomic."), ONE_ATOMIC
            ),
            loads_per_thread(
                "global", 4, later("Each thread should load its own value."), "No thread loads more than 4 values."
            ),
        ]
        arguments = {"values": values, "limit": np.float32(limit), "count": np.zeros(1, np.int32)}
        yield Case(blocks, THREADS, arguments, {"count": np.array([(values > limit).sum()])}, budgets)


def weighted_bins(rng: Generator) -> Iterator[Case]:
    for size, blocks in [(2177, 2), (4608, 3)]:
        bins, weights = rng.integers(0, 200, size).astype(np.int32), floats(rng, size)
        bins[[0, -1]] = 0, 199
        each = blocks_for(size, blocks * THREADS)
        budgets = [
            global_accesses(
                "atomic",
                200 * blocks,
                later("Add up in shared memory first."),
                "A block makes at most 200 atomics in global memory.",
            ),
            loads_per_thread(
                "global",
                2 * each + 2,
                later("Use all the threads."),
                "The threads share the values evenly, and load each once.",
            ),
        ]
        arguments = {"bins": bins, "weights": weights, "totals": np.zeros(200, np.float32)}
        yield Case(blocks, THREADS, arguments, {"totals": np.bincount(bins, weights, 200)}, budgets)


EXERCISES = (
    kernel_exercise(
        "08-block-max",
        answer="block_max",
        starter=cell("""
            @cuda.jit
            def block_max(values, out):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def block_max(values, out):
                best = cuda.shared.array(128, np.float32)
                t, i = cuda.threadIdx.x, cuda.grid(1)
                best[t] = values[i] if i < values.size else -np.inf
                gap = 64
                while gap > 0:
                    cuda.syncthreads()
                    if t < gap:
                        best[t] = max(best[t], best[t + gap])
                    gap //= 2
                if t == 0:
                    out[cuda.blockIdx.x] = best[0]
        """),
        explanation="The tree is the same as for a sum. But spare threads need a different value. 0 is larger than "
        "every negative number, so they must store minus infinity.",
        hints=(
            "Start from `sum_by_halves`. What must change besides the `+=`? Think of the spare threads.",
            "They must store a value that is never the largest: `-np.inf`. Thread 0 then stores to "
            "`out[cuda.blockIdx.x]`.",
        ),
        picture="tree",
    )(block_maxima),
    kernel_exercise(
        "08-dot",
        answer="dot",
        starter=cell("""
            @cuda.jit
            def dot(a, b, total):
                i = cuda.grid(1)
                if i < a.size:
                    x = a[i] * b[i]
                    for gap in (16, 8, 4, 2, 1):
                        x += cuda.shfl_down_sync(0xFFFFFFFF, x, gap)
                    if cuda.laneid == 0:
                        cuda.atomic.add(total, 0, x)
        """),
        solution=cell("""
            @cuda.jit
            def dot(a, b, total):
                i = cuda.grid(1)
                x = a[i] * b[i] if i < a.size else np.float32(0)
                for gap in (16, 8, 4, 2, 1):
                    x += cuda.shfl_down_sync(0xFFFFFFFF, x, gap)
                if cuda.laneid == 0:
                    cuda.atomic.add(total, 0, x)
        """),
        explanation="The mask says that all 32 lanes make the call. So the spare lanes must make it too, with the "
        "value 0.",
        hints=(
            "In the warp that contains the end of the array, which lanes reach the shuffle? Which does the mask name?",
            "Guard only the loads. A lane past the end takes `x = 0`, and goes through the shuffles with the rest.",
        ),
    )(dot_products),
    kernel_exercise(
        "08-count-above",
        answer="count_above",
        starter=cell("""
            @cuda.jit
            def count_above(values, limit, count):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def count_above(values, limit, count):
                i = cuda.grid(1)
                votes = cuda.ballot_sync(0xFFFFFFFF, i < values.size and values[i] > limit)
                if cuda.laneid == 0:
                    cuda.atomic.add(count, 0, cuda.popc(votes))
        """),
        explanation="The guard is part of the vote: a spare lane takes part, and says no.",
        hints=(
            "Every lane must vote, even one past the end. What should it say?",
            "Vote on `i < values.size and values[i] > limit`. Then lane 0 adds `cuda.popc` of the result to `count[0]`.",
        ),
    )(counts_above),
    kernel_exercise(
        "08-weighted",
        answer="weighted_histogram",
        level="stretch",
        starter=cell("""
            @cuda.jit
            def weighted_histogram(bins, weights, totals):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def weighted_histogram(bins, weights, totals):
                own = cuda.shared.array(200, np.float32)
                for b in range(cuda.threadIdx.x, 200, cuda.blockDim.x):
                    own[b] = 0
                cuda.syncthreads()
                for i in range(cuda.grid(1), bins.size, cuda.gridsize(1)):
                    cuda.atomic.add(own, bins[i], weights[i])
                cuda.syncthreads()
                for b in range(cuda.threadIdx.x, 200, cuda.blockDim.x):
                    cuda.atomic.add(totals, b, own[b])
        """),
        explanation="There are more bins than threads, so a block needs one loop to clear its bins, and another to "
        "add them to `totals`. Both move forward by the size of the block.",
        hints=(
            "Start from `histogram_private`. It has one thread for each bin; here there are 200 bins and 128 threads.",
            "To clear the bins, and later to add them to `totals`, use `for b in range(cuda.threadIdx.x, 200, "
            "cuda.blockDim.x)`.",
        ),
        picture="lines",
    )(weighted_bins),
)

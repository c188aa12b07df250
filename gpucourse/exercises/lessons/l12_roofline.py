"""Exercises of lesson 12."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from gpucourse.exercises.budgets import (
    at_most,
    global_accesses,
    stores_per_thread,
)
from gpucourse.exercises.cases import Case, blocks_for, floats, junk
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.setting import function_exercise, kernel_exercise, number_exercise
from gpucourse.kernels.elementwise import saxpy
from gpucourse.runtime.tracing import trace
from gpucourse.simt import Trace
from gpucourse.sm import roofline
from gpucourse.text.language import later
from gpucourse.views import Picture
from gpucourse.views.dispatch import draw

ALL_FP32 = at_most(
    "fp64_flops",
    0,
    later("Every constant, count and starting value that meets a float32 must be a float32 too."),
    "No arithmetic is in FP64.",
)
ONE_EACH = stores_per_thread(1, later("Let each thread make one result."))


def bytes_for_each_flop() -> float:
    return 1 / roofline(trace(saxpy)[1, 256](np.float32(2), *np.ones((2, 256), np.float32))).intensity


def jobs(rng: Generator) -> Iterator[tuple[tuple[int, int, int, int], float]]:
    for flops_per_byte in (1, 200, 3, 90):
        nbytes = int(rng.integers(1, 99)) * 1000
        peak = int(rng.integers(8, 20)) * 1000
        bandwidth = int(rng.integers(3, 9)) * 100
        seconds = max(flops_per_byte * nbytes / peak, nbytes / bandwidth)
        yield (flops_per_byte * nbytes, nbytes, peak, bandwidth), flops_per_byte * nbytes / seconds


def columns(rng: Generator) -> Iterator[Case]:
    for rows, size in [(7, 93), (16, 128), (2, 65)]:
        x = floats(rng, rows, size)
        expected = (0.5 * x * x).mean(axis=0)
        yield Case(blocks_for(size, 64), 64, {"x": x, "out": junk(size)}, {"out": expected}, [ALL_FP32, ONE_EACH])


def point_sets(rng: Generator) -> Iterator[Case]:
    for down, depth, across in [(1, 2, 2), (3, 3, 1)]:
        a, b = floats(rng, 16 * down, 16 * depth), floats(rng, 16 * depth, 16 * across)
        expected = np.abs(a[:, :, None] - b).sum(axis=1)
        budgets = [
            global_accesses(
                "load",
                a.size * across + b.size * down,
                later("Load a tile of each array."),
                "A block loads each value from global memory only once.",
            ),
            ALL_FP32,
            ONE_EACH,
        ]
        yield Case((across, down), (16, 16), {"a": a, "b": b, "out": junk(*expected.shape)}, {"out": expected}, budgets)


def under_the_roof(t: Trace) -> Picture:
    return draw(roofline(t))


EXERCISES = (
    number_exercise(
        "12-intensity",
        answer="bytes_per_flop",
        starter="bytes_per_flop = ...  # a whole number",
        solution="bytes_per_flop = 6",
        explanation="Two loads and a store are 12 bytes, for a multiplication and an addition. `a` stays in a "
        "register.",
        hints=(
            "Count one thread's loads and stores, at 4 bytes each, and then its flops.",
            "`y[i]` is both loaded and stored. `a` is a plain number, and costs nothing.",
        ),
        advice=later("Count the store as well as the loads, and both operations."),
    )(bytes_for_each_flop),
    function_exercise(
        "12-ceiling",
        answer="ceiling",
        starter=cell("""
            def ceiling(flops, nbytes, peak, bandwidth):
                ...  # your code here
        """),
        solution=cell("""
            def ceiling(flops, nbytes, peak, bandwidth):
                return min(peak, flops / nbytes * bandwidth)
        """),
        explanation="The intensity times the bandwidth is the most that memory can support. The ceiling is the "
        "lower of that and the peak.",
        hints=(
            "There are two limits, and one of them is `peak`. Which combination of the others is also in GFLOPS?",
            "The other limit is the intensity times the bandwidth. Return the smaller of the two limits.",
        ),
    )(jobs),
    kernel_exercise(
        "12-stray",
        answer="mean_energy",
        starter=cell("""
            @cuda.jit
            def mean_energy(x, out):
                i = cuda.grid(1)
                if i < out.size:
                    total = 0
                    for row in range(x.shape[0]):
                        total += 0.5 * x[row, i] * x[row, i]
                    out[i] = total / x.shape[0]
        """),
        solution=cell("""
            @cuda.jit
            def mean_energy(x, out):
                i = cuda.grid(1)
                if i < out.size:
                    total = np.float32(0)
                    for row in range(x.shape[0]):
                        total += np.float32(0.5) * x[row, i] * x[row, i]
                    out[i] = total / np.float32(x.shape[0])
        """),
        explanation="There were three causes: the integer 0 that starts the sum, the constant 0.5, and the integer "
        "divisor.",
        hints=(
            "A Python float is a float64. And what is a float32 combined with a 64-bit integer?",
            "That is also a float64. So look at the whole numbers too: three numbers need a change.",
        ),
        picture="lines",
    )(columns),
    kernel_exercise(
        "12-distances",
        answer="distances",
        level="stretch",
        starter=cell("""
            @cuda.jit
            def distances(a, b, out):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def distances(a, b, out):
                tile_a = cuda.shared.array((16, 16), np.float32)
                tile_b = cuda.shared.array((16, 16), np.float32)
                x, y = cuda.threadIdx.x, cuda.threadIdx.y
                column, row = cuda.grid(2)
                total = np.float32(0)
                for start in range(0, a.shape[1], 16):
                    tile_a[y, x], tile_b[y, x] = a[row, start + x], b[start + y, column]
                    cuda.syncthreads()
                    for k in range(16):
                        total += abs(tile_a[y, k] - tile_b[k, x])
                    cuda.syncthreads()
                out[row, column] = total
        """),
        explanation="It is a matrix product with another operation inside, and tiles help in just the same way.",
        hints=(
            "Which elements of `a` and `b` does one result need? Have you seen that pattern before?",
            "Take the tiled product, with both its barriers, and change only the line that adds to `total`.",
        ),
        picture=under_the_roof,
    )(point_sets),
)

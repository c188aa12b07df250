"""Exercises of lesson 04."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gpucourse.exercises.budgets import (
    at_most,
    efficient,
    stores_per_thread,
    warp_iterations,
)
from gpucourse.exercises.cases import Case, blocks_for, floats, junk
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.setting import function_exercise, kernel_exercise, number_exercise
from gpucourse.kernels.branching import count_down, mark_stripes
from gpucourse.runtime.tracing import trace
from gpucourse.text.language import later


def warps_that_diverge() -> int:
    return trace(mark_stripes)[2, 128](np.zeros(256)).counters.divergent_branches


def evens_and_odds(rng: Generator) -> Iterator[Case]:
    for size in (947, 1024, 1282):
        values = floats(rng, size)
        up, down = values.astype(np.float64), values.astype(np.float64)
        for _ in range(8):
            up, down = 0.9 * up + 1, 0.8 * down - 1
        expected = np.where(np.arange(size) % 2 == 0, up, down)
        budgets = [
            efficient(0.85, later("Give each warp elements of one kind only.")),
            at_most(
                "flops",
                20 * size,
                later("Keeping lanes busy with needless work does not help."),
                "An element takes at most 20 floating-point operations, so it must not go through both loops.",
            ),
            stores_per_thread(2, later("Share the elements among the threads.")),
        ]
        arguments = {"values": values, "out": junk(size)}
        yield Case(blocks_for(size, 128), 128, arguments, {"out": expected}, budgets)


def iterations_of_warps(rng: Generator) -> Iterator[tuple[tuple[NDArray[np.int64]], int]]:
    for size in (64, 320, 97, 5):
        iterations = rng.integers(0, 12, size) ** 2
        iterations[[min(31, size - 1), -1]] = 150, 160  # the last lane of a warp, and the very last, decide
        lines = trace(count_down)[blocks_for(size, 32), 32](iterations.copy()).lines
        yield (iterations,), int(lines.warp_steps.iloc[-1])  # the loop's body


def numbers_in_order(rng: Generator) -> Iterator[Case]:
    for size in (947, 1024, 1281):
        bits = rng.integers(0, 40, size)
        numbers = (1 << bits >> 1) + rng.integers(0, np.maximum(1 << bits >> 1, 1))
        arguments = {"numbers": numbers, "order": np.argsort(bits), "out": junk(size, dtype=np.int64)}
        budgets = [
            efficient(0.85, later("Thread `t` should take the element at `order[t]`.")),
            warp_iterations(
                sum(int(np.sort(bits)[start : start + 32].max()) + 4 for start in range(0, size, 32)),
                later("A warp should stop when its own numbers are done."),
                "Each warp loops about as often as its longest number needs, and no more.",
            ),
            stores_per_thread(1, later("Let each thread handle one element.")),
        ]
        yield Case(blocks_for(size, 128), 128, arguments, {"out": bits}, budgets)


EXERCISES = (
    number_exercise(
        "04-predict",
        answer="divergent_warps",
        starter="divergent_warps = ...  # a whole number",
        solution="divergent_warps = 3",
        explanation="The test is true for threads 0 to 47, 96 to 143 and 192 to 239. Those ranges start at the edge "
        "of a warp and end in the middle of one: warps 1, 4 and 7. In each of the other five warps, all "
        "lanes agree.",
        hints=(
            "List the ranges of `i` for which the test is true. Then mark the multiples of 32 on the same line.",
            "A warp diverges only if the answer changes inside it. A change exactly at a multiple of 32 is free.",
        ),
        advice=later("Count only the warps in which some threads say yes and some say no."),
    )(warps_that_diverge),
    kernel_exercise(
        "04-in-order",
        answer="bit_lengths",
        starter=cell("""
            @cuda.jit
            def bit_lengths(numbers, order, out):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def bit_lengths(numbers, order, out):
                thread = cuda.grid(1)
                if thread < order.size:
                    i = order[thread]
                    n, count = numbers[i], 0
                    while n > 0:
                        n //= 2
                        count += 1
                    out[i] = count
        """),
        explanation="Going through `order` gives the lanes of a warp numbers of about the same length, so they leave "
        "the loop together. The result still goes to the element's own place.",
        hints=(
            "Write it first with no `order`: a `while` loop that halves `n` and counts. Then run the check, and look "
            "at its picture.",
            "Take `i = order[thread]`, and use that `i` both to read `numbers` and to write `out`.",
        ),
    )(numbers_in_order),
    kernel_exercise(
        "04-even-odd",
        answer="even_odd",
        starter=cell("""
            @cuda.jit
            def even_odd(values, out):
                i = cuda.grid(1)
                if i < values.size:
                    x = values[i]
                    if i % 2 == 0:
                        for _ in range(8):
                            x = 0.9 * x + 1
                    else:
                        for _ in range(8):
                            x = 0.8 * x - 1
                    out[i] = x
        """),
        solution=cell("""
            @cuda.jit
            def even_odd(values, out):
                thread = cuda.grid(1)
                evens = (values.size + 1) // 2
                i = 2 * thread if thread < evens else 2 * (thread - evens) + 1
                if i < values.size:
                    x = values[i]
                    if i % 2 == 0:
                        for _ in range(8):
                            x = 0.9 * x + 1
                    else:
                        for _ in range(8):
                            x = 0.8 * x - 1
                    out[i] = x
        """),
        explanation="The first half of the threads take the even elements, and the rest the odd ones. The `if` is "
        "still there, but only the warp that contains both kinds diverges.",
        hints=(
            "Let the first half of the threads take elements 0, 2, 4 and so on, and the rest elements 1, 3, 5.",
            "There are `evens = (values.size + 1) // 2` even elements. Let thread `t` take element `2 * t` while "
            "`t < evens`. Which element should the next thread take?",
        ),
    )(evens_and_odds),
    function_exercise(
        "04-warp-trips",
        answer="warp_trips",
        level="stretch",
        starter=cell("""
            def warp_trips(iterations):
                ...  # your code here
        """),
        solution=cell("""
            def warp_trips(iterations):
                return sum(iterations[start:start + 32].max() for start in range(0, len(iterations), 32))
        """),
        explanation="A warp stays in a loop until its last lane leaves, so it makes as many iterations as its slowest "
        "lane needs.",
        hints=(
            "Cut `iterations` into runs of 32. The last run may be shorter.",
            "Each run costs its maximum. Add those up.",
        ),
    )(iterations_of_warps),
)

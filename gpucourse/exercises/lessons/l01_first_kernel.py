"""Exercises of lesson 01."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from gpucourse.exercises.budgets import (
    stores_per_thread,
)
from gpucourse.exercises.cases import Case, blocks_for, floats, junk
from gpucourse.exercises.comparing import as_an_int
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.setting import function_exercise, kernel_exercise
from gpucourse.text.language import later


def sizes(rng: Generator) -> Iterator[tuple[tuple[int, int], int]]:
    for threads in (8, 32, 256, 100):
        full = int(rng.integers(2, 60))
        for n, blocks in [(full * threads + 1, full + 1), (full * threads, full), (full * threads - 1, full), (1, 1)]:
            yield (n, threads), blocks


def one_thread_each(formula: Callable[[Any], Any]) -> Callable[[Generator], Iterator[Case]]:
    """A kernel(values, out) that should set out = formula(values), with one thread for each element of `values`."""

    def cases(rng: Generator) -> Iterator[Case]:
        for size, threads in [(19, 8), (17, 8), (16, 8), (2, 16), (451, 64)]:
            values = floats(rng, size)
            expected = formula(values)
            budget = stores_per_thread(1, later("Let each thread handle one element, with no loop."))
            yield Case(
                blocks_for(size, threads),
                threads,
                {"values": values, "out": junk(len(expected))},
                {"out": expected},
                [budget],
            )

    return cases


EXERCISES = (
    function_exercise(
        "01-blocks",
        answer="blocks_for",
        starter=cell("""
            def blocks_for(n, threads):
                ...  # your code here
        """),
        solution=cell("""
            def blocks_for(n, threads):
                return (n + threads - 1) // threads
        """),
        explanation="`//` rounds down. Adding `threads - 1` first gives one more block if there is a remainder, and "
        "changes nothing for an exact multiple.",
        hints=(
            "Try it by hand with blocks of 8: 16 elements need 2 blocks, and 17 need 3. You are dividing and rounding up.",
            "`math.ceil(n / threads)` does it, after `import math`. So does `//`, if you first add something to `n`.",
        ),
        compare=as_an_int,
    )(sizes),
    kernel_exercise(
        "01-square",
        answer="square",
        starter=cell("""
            @cuda.jit
            def square(values, out):
                i = cuda.threadIdx.x
                out[i] = values[i] * values[i]
        """),
        solution=cell("""
            @cuda.jit
            def square(values, out):
                i = cuda.grid(1)
                if i < out.size:
                    out[i] = values[i] * values[i]
        """),
        explanation="`threadIdx.x` starts again at 0 in every block, and the last block has spare threads.",
        hints=(
            "Which element does thread 0 of block 1 work on? Which one should it?",
            "Use `cuda.grid(1)` for the index. Then some threads are past the end, and need a guard.",
        ),
        picture="threads",
    )(one_thread_each(np.square)),
    kernel_exercise(
        "01-reverse",
        answer="reverse",
        starter=cell("""
            @cuda.jit
            def reverse(values, out):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def reverse(values, out):
                i = cuda.grid(1)
                if i < out.size:
                    out[i] = values[values.size - 1 - i]
        """),
        explanation="Each thread owns one element of `out`, and works out where that element comes from.",
        hints=(
            "Think as one thread: I am number `i`, and I fill `out[i]`. Which element of `values` belongs there?",
            "`out[0]` comes from `values[values.size - 1]`. Each later one comes from one place earlier in `values`.",
        ),
        picture="threads",
    )(one_thread_each(lambda values: values[::-1])),
    kernel_exercise(
        "01-differences",
        answer="differences",
        level="stretch",
        starter=cell("""
            @cuda.jit
            def differences(values, out):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def differences(values, out):
                i = cuda.grid(1)
                if i < out.size:
                    out[i] = values[i + 1] - values[i]
        """),
        explanation="The guard must protect every access. `out` is the shorter array, and `i < out.size` also keeps "
        "`i + 1` inside `values`. Two threads read most elements, which does no harm.",
        hints=(
            "`out` is one element shorter than `values`. Which size belongs in the guard?",
            "Thread `i` reads `values[i]` and `values[i + 1]`, and runs only if `i < out.size`.",
        ),
        picture="threads",
    )(one_thread_each(np.diff)),
)

"""Exercises of lesson 02."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from gpucourse.exercises.budgets import (
    stores_per_thread,
)
from gpucourse.exercises.cases import Case, blocks_for, floats, junk
from gpucourse.exercises.comparing import difference
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.setting import function_exercise, kernel_exercise
from gpucourse.text.language import later, tr

Pair = tuple[int, int]


def grids(rng: Generator) -> Iterator[tuple[tuple[Pair, Pair], Pair]]:
    for width, height in [(32, 8), (16, 16), (8, 4)]:
        across, down = int(rng.integers(2, 9)), int(rng.integers(10, 20))
        for over in (-1, 0, 1):
            shape = (down * height + over, across * width + over)
            grid = (across + 1, down + 1) if over > 0 else (across, down)
            yield (shape, (width, height)), grid


def same_pair(found: Any, expected: Pair, arguments: tuple[Any, ...]) -> str | None:
    if isinstance(found, tuple | list | np.ndarray) and any(isinstance(side, float | np.floating) for side in found):
        return tr("It returns {found}, but a launch needs ints.", found=found)
    return difference(found, expected)


def images(rng: Generator) -> Iterator[Case]:
    for rows, columns, block in [(10, 29, (8, 4)), (8, 16, (8, 4)), (49, 17, (16, 16))]:
        image = floats(rng, rows, columns)
        grid = (blocks_for(columns, block[0]), blocks_for(rows, block[1]))
        budget = stores_per_thread(1, later("Let each thread handle one pixel."))
        yield Case(grid, block, {"image": image, "out": junk(rows, columns)}, {"out": image[:, ::-1]}, [budget])


def more_elements_than_threads(rng: Generator) -> Iterator[Case]:
    for size, blocks, threads in [(21, 2, 4), (24, 3, 4), (1345, 3, 64), (5, 2, 32)]:
        x, y = floats(rng, size), floats(rng, size)
        budget = stores_per_thread(
            blocks_for(size, blocks * threads), later("Use all the threads."), "The threads share the elements evenly."
        )
        yield Case(blocks, threads, {"x": x, "y": y}, {"y": x + y}, [budget])


def in_place(rng: Generator) -> Iterator[Case]:
    for size, threads in [(19, 8), (16, 8), (326, 64), (2, 32), (1, 32)]:
        values = floats(rng, size)
        budget = stores_per_thread(2, later("One thread should swap one pair."))
        yield Case(blocks_for(size, threads), threads, {"values": values}, {"values": np.flip(values)}, [budget])


EXERCISES = (
    function_exercise(
        "02-grid",
        answer="grid_for",
        starter=cell("""
            def grid_for(shape, block):
                ...  # your code here
        """),
        solution=cell("""
            def grid_for(shape, block):
                rows, columns = shape
                width, height = block
                return (columns + width - 1) // width, (rows + height - 1) // height
        """),
        explanation="A shape lists rows first, and a launch lists x first. So the columns go with the block's width.",
        hints=(
            "Give the four numbers names first: rows and columns, width and height. Which two belong together?",
            "Divide the columns by the width and the rows by the height, rounding up, and return them in that order.",
        ),
        compare=same_pair,
    )(grids),
    kernel_exercise(
        "02-mirror",
        answer="mirror",
        starter=cell("""
            @cuda.jit
            def mirror(image, out):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def mirror(image, out):
                column, row = cuda.grid(2)
                rows, columns = image.shape
                if row < rows and column < columns:
                    out[row, column] = image[row, columns - 1 - column]
        """),
        explanation="Each thread owns one pixel of `out`. The grid can extend past the image on two sides, so the "
        "guard tests both.",
        hints=(
            "Begin as `darken` does. Which pixel of `image` belongs at `out[row, column]`?",
            "The row stays the same. Column 0 comes from column `image.shape[1] - 1`.",
        ),
        picture="grid",
    )(images),
    kernel_exercise(
        "02-stride",
        answer="add_into",
        starter=cell("""
            @cuda.jit
            def add_into(x, y):
                for i in range(cuda.threadIdx.x, y.size, cuda.blockDim.x):
                    y[i] += x[i]
        """),
        solution=cell("""
            @cuda.jit
            def add_into(x, y):
                for i in range(cuda.grid(1), y.size, cuda.gridsize(1)):
                    y[i] += x[i]
        """),
        explanation="The original loop moves forward by the size of a block, so every block visits the whole array. "
        "Start at the thread's number in the grid, and move forward by the size of the grid.",
        hints=(
            "Which elements does thread 0 of block 0 take? And thread 0 of block 1?",
            "Both the start and the step should count the threads of the whole grid: `cuda.grid(1)`, `cuda.gridsize(1)`.",
        ),
        picture="threads",
    )(more_elements_than_threads),
    kernel_exercise(
        "02-in-place",
        answer="reverse_in_place",
        level="stretch",
        starter=cell("""
            @cuda.jit
            def reverse_in_place(values):
                i = cuda.grid(1)
                if i < values.size:
                    values[i] = values[values.size - 1 - i]
        """),
        solution=cell("""
            @cuda.jit
            def reverse_in_place(values):
                i = cuda.grid(1)
                j = values.size - 1 - i
                if i < j:
                    values[i], values[j] = values[j], values[i]
        """),
        explanation="One thread owns both elements of a pair, so no element is touched by two threads, and their "
        "order no longer matters.",
        hints=(
            "Two threads touch each element: one reads it, and one overwrites it. Can one thread do both?",
            "Let thread `i` swap elements `i` and `values.size - 1 - i`. Only half the threads should do so.",
        ),
        picture="threads",
    )(in_place),
)

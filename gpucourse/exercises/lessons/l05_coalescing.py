"""Exercises of lesson 05."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from gpucourse.exercises.budgets import (
    lanes_per_request,
    sectors_per_request,
    stores_per_thread,
)
from gpucourse.exercises.cases import Case, blocks_for, floats, junk
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.setting import kernel_exercise, number_exercise
from gpucourse.kernels.streams import gather
from gpucourse.runtime.tracing import trace
from gpucourse.text.language import later

NEIGHBOURS = later("Neighbouring lanes should touch neighbouring elements.")
WHOLE_WARPS = "On average, at least 16 lanes take part in a request."


def sectors_of_every_other_double() -> int:
    indices = 2 * np.arange(32) + 2
    t = trace(gather)[1, 32](np.zeros(80), indices, np.zeros(32))
    return t.counters.global_load_sectors - indices.nbytes // 32  # less the sectors of the indices themselves


def runs_of_elements(rng: Generator) -> Iterator[Case]:
    for size in (1997, 2048, 3073):
        values = floats(rng, size)
        share = size * 5 // (4 * 128)  # room for float4s, or for runs that are rounded up to whole warps
        budgets = [
            sectors_per_request(5, NEIGHBOURS),
            lanes_per_request("load", rule=WHOLE_WARPS),
            stores_per_thread(
                share, later("Use all the threads."), "No thread writes over 25% more than an even share."
            ),
        ]
        yield Case(2, 64, {"values": values, "out": junk(size)}, {"out": values * values}, budgets)


def matrices(rng: Generator) -> Iterator[Case]:
    for rows, columns in [(13, 59), (81, 89), (64, 64)]:
        matrix, bias = floats(rng, rows, columns), floats(rng, columns)
        budgets = [
            sectors_per_request(5, later("Lanes differ in x, and the elements of a row are neighbours in memory.")),
            stores_per_thread(1, later("Let each thread handle one element.")),
        ]
        side = max(rows, columns)
        grid = (blocks_for(side, 32), blocks_for(side, 4))
        yield Case(grid, (32, 4), {"matrix": matrix, "bias": bias}, {"matrix": matrix + bias}, budgets)


def points(rng: Generator) -> Iterator[Case]:
    for count in (119, 128, 385):
        positions, shift = floats(rng, count, 3), floats(rng, 3)
        budgets = [
            sectors_per_request(
                5, later("Let neighbouring lanes take neighbouring numbers: number k is `[k // 3, k % 3]`.")
            ),
            stores_per_thread(3, later("Share the numbers evenly among the threads.")),
            lanes_per_request("store", rule=WHOLE_WARPS),
        ]
        arguments = {"positions": positions, "shift": shift}
        yield Case(blocks_for(count, 128), 128, arguments, {"positions": positions + shift}, budgets)


EXERCISES = (
    number_exercise(
        "05-count",
        answer="sectors",
        starter="sectors = ...  # a whole number",
        solution="sectors = 17",
        explanation="The lanes touch elements 2 to 64, which are bytes 16 to 519. That is sectors 0 to 16: "
        "sixteen for the stride, and one more because the first lane starts in the middle of a sector.",
        hints=(
            "A sector holds 4 float64s. Which elements do the first lane and the last lane read?",
            "They read elements 2 and 64. Element k lies in sector `k // 4`, and no sector in between is skipped.",
        ),
        advice=later("Find the sectors of the first lane and of the last."),
    )(sectors_of_every_other_double),
    kernel_exercise(
        "05-own-run",
        answer="squares",
        starter=cell("""
            @cuda.jit
            def squares(values, out):
                each = (values.size + cuda.gridsize(1) - 1) // cuda.gridsize(1)
                start = cuda.grid(1) * each
                for i in range(start, min(start + each, values.size)):
                    out[i] = values[i] ** 2
        """),
        solution=cell("""
            @cuda.jit
            def squares(values, out):
                for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
                    out[i] = values[i] ** 2
        """),
        explanation="In a grid-stride loop, the lanes of a warp are on neighbouring elements in every iteration.",
        hints=(
            "In one iteration of the loop, how far apart are the elements of lanes 0 and 1?",
            "Use a grid-stride loop, in which neighbouring threads take neighbouring elements.",
        ),
        picture="sectors",
    )(runs_of_elements),
    kernel_exercise(
        "05-add-bias",
        answer="add_bias",
        starter=cell("""
            @cuda.jit
            def add_bias(matrix, bias):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def add_bias(matrix, bias):
                column, row = cuda.grid(2)
                if row < matrix.shape[0] and column < matrix.shape[1]:
                    matrix[row, column] += bias[column]
        """),
        explanation="x changes fastest among the lanes, and the last index changes fastest in memory. Put them together.",
        hints=(
            "`cuda.grid(2)` gives x and then y. Which of them differs between the lanes of a warp?",
            "The lanes differ in x, so x must be the column: `column, row = cuda.grid(2)`.",
        ),
        picture="sectors",
    )(matrices),
    kernel_exercise(
        "05-flat",
        answer="translate",
        level="stretch",
        starter=cell("""
            @cuda.jit
            def translate(positions, shift):
                i = cuda.grid(1)
                if i < positions.shape[0]:
                    for axis in range(3):
                        positions[i, axis] += shift[axis]
        """),
        solution=cell("""
            @cuda.jit
            def translate(positions, shift):
                for k in range(cuda.grid(1), positions.size, cuda.gridsize(1)):
                    positions[k // 3, k % 3] += shift[k % 3]
        """),
        explanation="A thread may work on several points. Number k of the table is axis `k % 3` of point `k // 3`, "
        "and neighbouring k are neighbours in memory.",
        hints=(
            "The layout is fixed, but you can choose which thread takes which number. Must one thread handle all "
            "three numbers of a point?",
            "Run a grid-stride loop over all `positions.size` numbers. Number k is at `[k // 3, k % 3]`.",
        ),
        picture="sectors",
    )(points),
)

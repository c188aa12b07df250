"""Exercises of lesson 03."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from gpucourse.exercises.budgets import (
    Budget,
    Measured,
    at_most,
    stores_per_thread,
)
from gpucourse.exercises.cases import Case, blocks_for, floats, junk
from gpucourse.exercises.comparing import brief
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.kernel_judge import KernelJudge
from gpucourse.exercises.results import Outcome, wrong
from gpucourse.exercises.setting import exercise, kernel_exercise, number_exercise
from gpucourse.kernels.elementwise import invert
from gpucourse.runtime.tracing import trace
from gpucourse.text.language import joined, later, tr

IMAGE = (96, 40)  # rows, columns


def warps_launched() -> int:
    t = trace(invert)[(5, 1), (10, 10)](np.zeros((10, 50), np.float32))
    return int(t.lines.warp_steps.max())  # every warp runs the first line once


def warp_numbers(rng: Generator) -> Iterator[Case]:
    for width, height in [(12, 6), (7, 19), (64, 3), (32, 4)]:
        warps = np.arange(width * height, dtype=np.int32).reshape(height, width) // 32
        budget = stores_per_thread(1, later("Each thread should write its own element only."))
        yield Case(1, (width, height), {"out": junk(height, width, dtype=np.int32)}, {"out": warps}, [budget])


def judge_block_shape(answer: object, rng: Generator) -> Outcome:
    sides = list(answer) if isinstance(answer, tuple | list | np.ndarray) and np.iterable(answer) else []
    if len(sides) != 2 or not all(isinstance(side, int | np.integer) and side > 0 for side in sides):
        return wrong(tr("The answer should be two whole numbers, (width, height), not {answer}.", answer=brief(answer)))
    width, height = map(int, sides)
    threads = width * height
    if not 128 <= threads <= 1024:
        return wrong(tr("That block has {threads:,} threads, and should have from 128 to 1,024.", threads=threads))
    image = floats(rng, *IMAGE)
    partial_warp = tr("The block's {threads} threads are not a whole number of warps.", threads=threads)
    faults = [partial_warp] if threads % 32 else []
    faults += [
        tr(overhang, side=side, covered=blocks_for(size, side) * side, size=size)
        for side, size, overhang in [
            (width, IMAGE[1], later("Blocks of {side} cover {covered} columns, and the image has {size}.")),
            (height, IMAGE[0], later("Blocks of {side} cover {covered} rows, and the image has {size}.")),
        ]
        if size % side
    ]
    budgets = [
        Budget("Warp steps", lambda t: Measured(t.counters.warp_steps, ""), 3 * image.size // 32, joined(faults))
    ]
    grid = (blocks_for(IMAGE[1], width), blocks_for(IMAGE[0], height))
    case = Case(grid, (width, height), {"image": image}, {"image": 1 - image}, budgets)
    return KernelJudge(lambda rng: [case], "warps")(invert, rng)


def rows_to_scale(rng: Generator) -> Iterator[Case]:
    for rows, columns, threads in [(3, 123, 128), (4, 128, 64), (13, 257, 96)]:
        matrix, factors = floats(rng, rows, columns), floats(rng, rows)
        budgets = [
            stores_per_thread(
                blocks_for(columns, 32), later("Use all 32 lanes."), "The 32 lanes of a warp share its row evenly."
            ),
            at_most(
                "global_store_requests",
                rows * (blocks_for(columns, 32) + 2),
                later("In each step, all the lanes of a warp should work on its row."),
                "The lanes write together, so a warp writes about 32 elements in one step.",
            ),
        ]
        arguments = {"matrix": matrix, "factors": factors}
        yield Case(blocks_for(32 * rows, threads), threads, arguments, {"matrix": matrix * factors[:, None]}, budgets)


EXERCISES = (
    number_exercise(
        "03-count",
        answer="warps_launched",
        starter="warps_launched = ...  # a whole number",
        solution="warps_launched = 20",
        explanation="Each block of 100 threads takes 4 warps, the last with 4 threads in it. Warps are never shared "
        "between blocks, so 5 blocks take 20, although 500 threads would fit in 16.",
        hints=(
            "Count the warps of one block first.",
            "A block of 100 threads fills three warps, and has 4 threads left over. They cannot join another block.",
        ),
        advice=later("Each block is cut into warps on its own, and a part of a warp counts as one."),
    )(warps_launched),
    kernel_exercise(
        "03-warp-number",
        answer="warp_number",
        starter=cell("""
            @cuda.jit
            def warp_number(out):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def warp_number(out):
                x, y = cuda.threadIdx.x, cuda.threadIdx.y
                out[y, x] = (y * cuda.blockDim.x + x) // 32
        """),
        explanation="There are `y` full rows of `blockDim.x` threads above a thread, and `x` more threads to its "
        "left. Every 32 threads form a warp.",
        hints=(
            "First find the thread's number in the block. How many threads come before it, if x changes fastest?",
            "Its number is `y * cuda.blockDim.x + x`. Which group of 32 is that in? Store the answer at `out[y, x]`.",
        ),
        picture="warps",
    )(warp_numbers),
    exercise(
        "03-block-shape",
        answer="block_shape",
        starter="block_shape = (16, 16)  # (width, height)",
        solution="block_shape = (8, 16)",
        explanation="8 divides the width of 40, and 16 divides the height of 96, so no thread is outside the image. "
        "Also, 8 × 16 = 128 is four whole warps. (8, 32), (20, 8) and (40, 4) work too.",
        hints=(
            "Lanes are lost in two ways: a block that is not a whole number of warps, and blocks that extend past the "
            "image.",
            "Take a width that divides 40 and a height that divides 96, whose product is a multiple of 32.",
        ),
    )(judge_block_shape),
    kernel_exercise(
        "03-warp-per-row",
        answer="scale_rows",
        level="stretch",
        starter=cell("""
            @cuda.jit
            def scale_rows(matrix, factors):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def scale_rows(matrix, factors):
                row = cuda.grid(1) // 32
                if row < matrix.shape[0]:
                    for column in range(cuda.laneid, matrix.shape[1], 32):
                        matrix[row, column] *= factors[row]
        """),
        explanation="All 32 lanes of a warp get the same `row`. Each starts at its own column and steps by 32, "
        "so the warp moves along the row, 32 elements at a time.",
        hints=(
            "Threads 0 to 31 take row 0, threads 32 to 63 row 1. Get the row from `cuda.grid(1)`, and guard it.",
            "Lane 5 takes columns 5, 37, 69 and so on: `range(cuda.laneid, matrix.shape[1], 32)`.",
        ),
    )(rows_to_scale),
)

"""Exercises of lesson 19."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from gpucourse.exercises.budgets import at_most, stores_per_thread
from gpucourse.exercises.cases import Case, blocks_for, floats, junk
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.setting import kernel_exercise
from gpucourse.text.language import tr


def windows(rng: Generator) -> Iterator[Case]:
    for shape, top, left, rows, columns in [((14, 27), 2, 5, 10, 19), ((9, 40), 1, 24, 8, 16), ((31, 12), 6, 0, 21, 5)]:
        image = floats(rng, *shape)
        arguments = {"image": image, "out": junk(rows, columns), "top": top, "left": left}
        expected = {"out": image[top : top + rows, left : left + columns]}
        budget = stores_per_thread(1, tr("Let each thread handle one pixel of `out`."))
        yield Case((blocks_for(columns, 8), blocks_for(rows, 4)), (8, 4), arguments, expected, [budget])


def rings(rng: Generator) -> Iterator[Case]:
    for size, threads in [(19, 8), (16, 8), (3, 32), (201, 64)]:
        values = floats(rng, size)
        budgets = [
            at_most("fp64_flops", 0, tr("`0.5` is a double, and `0.5f` is a float."), tr("No arithmetic is in FP64.")),
            stores_per_thread(1, tr("Let each thread handle one element.")),
        ]
        expected = values / 2 + (np.roll(values, 1) + np.roll(values, -1)) / 4
        yield Case(
            blocks_for(size, threads), threads, {"values": values, "out": junk(size)}, {"out": expected}, budgets
        )


def groups_of_four(rng: Generator) -> Iterator[Case]:
    rule = tr(
        "A warp loads 128 elements with one request, and stores them with one. Only the last few elements "
        "may go one at a time."
    )
    for size in (503, 1024, 1025, 770, 3):
        values, groups = floats(rng, size), blocks_for(size, 4)
        requests = blocks_for(groups, 32) + 3  # the last three elements may go one at a time
        budgets = [
            at_most(
                "global_load_requests",
                requests,
                tr("Load four elements at once, as one `float4`."),
                rule,
            ),
            at_most("global_store_requests", requests, tr("Store four elements at once, as one `float4`."), rule),
            stores_per_thread(4 + 3, tr("Use all the threads.")),
        ]
        yield Case(blocks_for(groups, 64), 64, {"values": values, "out": junk(size)}, {"out": values / 2}, budgets)


EXERCISES = (
    kernel_exercise(
        "19-crop",
        answer="crop",
        starter=cell("""
            %%cpp
            __global__ void crop(const float* image, float* out, int top, int left) {
                // ... your code here
            }
        """),
        solution=cell("""
            %%cpp
            __global__ void crop(const float* image, float* out, int top, int left,
                                 int image_columns, int out_rows, int out_columns) {
                int column = blockIdx.x * blockDim.x + threadIdx.x;
                int row = blockIdx.y * blockDim.y + threadIdx.y;
                if (row < out_rows && column < out_columns) {
                    out[row * out_columns + column] = image[(top + row) * image_columns + left + column];
                }
            }
        """),
        explanation="The two arrays have rows of different lengths, so each flat index uses the number of columns of "
        "its own array. The guard protects `out`, which also keeps the load inside `image`.",
        hints=(
            "Add the parameters `int image_columns, int out_rows, int out_columns`, and begin as `mirror` does.",
            "`out[row, column]` comes from `image[top + row, left + column]`. Turn each of them into a flat index. "
            "How long is a row of each array?",
        ),
        picture="grid",
    )(windows),
    kernel_exercise(
        "19-ring",
        answer="smooth_ring",
        starter=cell("""
            %%cpp
            __global__ void smooth_ring(const float* values, float* out, int out_size) {
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                if (i < out_size) {
                    float before = values[(i - 1) % out_size];
                    float after = values[(i + 1) % out_size];
                    out[i] = 0.5 * values[i] + 1 / 4 * (before + after);
                }
            }
        """),
        solution=cell("""
            %%cpp
            __global__ void smooth_ring(const float* values, float* out, int out_size) {
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                if (i < out_size) {
                    float before = values[(i + out_size - 1) % out_size];
                    float after = values[(i + 1) % out_size];
                    out[i] = 0.5f * values[i] + 0.25f * (before + after);
                }
            }
        """),
        explanation="`-1 % out_size` is -1 in C++, so add `out_size` before taking the remainder. `1 / 4` divides two "
        "integers, and gives 0. And `0.5` is a double, which moves the arithmetic to FP64.",
        hints=(
            "Work out the index of `before` for thread 0 with C++'s rules. Then work out `1 / 4`.",
            "Adding `out_size` does not change a remainder, but it keeps the number positive. Write both weights as "
            "floats, with an `f` at the end.",
        ),
        picture="threads",
    )(rings),
    kernel_exercise(
        "19-four-at-once",
        answer="halve_by_fours",
        level="stretch",
        starter=cell("""
            %%cpp
            __global__ void halve_by_fours(const float* values, float* out, int out_size) {
                // ... your code here
            }
        """),
        solution=cell("""
            %%cpp
            __global__ void halve_by_fours(const float* values, float* out, int out_size) {
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                if (i < out_size / 4) {
                    float4 v = reinterpret_cast<const float4*>(values)[i];
                    reinterpret_cast<float4*>(out)[i] = make_float4(v.x / 2, v.y / 2, v.z / 2, v.w / 2);
                } else {
                    for (int k = 4 * i; k < out_size; k++) {
                        out[k] = values[k] / 2;
                    }
                }
            }
        """),
        explanation="There are `out_size / 4` whole groups of four, and each of them is one `float4`. The next thread "
        "takes the one to three elements that are left, one at a time. For all later threads, the loop is empty.",
        hints=(
            "Thread `i` takes elements `4 * i` to `4 * i + 3`. For which threads are all four inside the array?",
            "Use a `float4` if `i < out_size / 4`. Otherwise, loop over single floats from `4 * i` to the end.",
        ),
        picture="sectors",
    )(groups_of_four),
)

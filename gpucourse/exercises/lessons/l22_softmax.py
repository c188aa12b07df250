"""Exercises of lesson 22."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gpucourse.exercises.budgets import (
    Budget,
    at_most,
    global_accesses,
    load_requests_of,
    loads_per_thread,
    sectors_per_request,
    shared_bytes,
    stores_per_thread,
    warps_share_the_rows,
)
from gpucourse.exercises.cases import Case, blocks_for, junk
from gpucourse.exercises.comparing import brief
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.setting import function_exercise, kernel_exercise
from gpucourse.text.language import tr

THREADS = 128
EMPTY = (-math.inf, 0.0)
MERGE = cell("""
    @cuda.jit(device=True)
    def merge(m, total, other_m, other_total):
        new_m = max(m, other_m)
        if new_m == np.float32(-np.inf):
            return new_m, np.float32(0)
        return new_m, total * math.exp(m - new_m) + other_total * math.exp(other_m - new_m)

    @cuda.jit(device=True)
    def merge_lanes(m, total):
        for gap in (16, 8, 4, 2, 1):
            other_m = cuda.shfl_down_sync(0xFFFFFFFF, m, gap)
            other_total = cuda.shfl_down_sync(0xFFFFFFFF, total, gap)
            m, total = merge(m, total, other_m, other_total)
        return m, total
""")


def coalesced_fp32() -> list[Budget]:
    return [
        sectors_per_request(5, tr("Let the lanes of a warp go along one row together (lesson 05).")),
        at_most(
            "fp64_flops",
            0,
            tr("Every constant, count and starting value that meets a float32 must be a float32 too."),
            tr("No arithmetic is in FP64."),
        ),
    ]


def stores_only(out: NDArray[Any]) -> Budget:
    return global_accesses(
        "store",
        out.size,
        tr("Compute a value again when you need it again, instead of storing it."),
        tr("Only the final values are stored to global memory, once each."),
    )


def summary_of(values: NDArray[Any]) -> tuple[float, float]:
    values = values[np.isfinite(values)].astype(float)
    return (float(values.max()), float(np.exp(values - values.max()).sum())) if values.size else EMPTY


def logits(rng: Generator, lengths: list[int], columns: int) -> NDArray[np.float32]:
    """Rows lie near 0, far above it and far below it in turn. The first and the last value of each matter most."""
    x = rng.normal(size=(len(lengths), columns))
    for row, length in zip(x, lengths, strict=True):
        row[[0, length - 1]] += 5
    return np.asarray(x + np.resize([0, 900, -900], (len(lengths), 1)), np.float32)


def sums_to_normalize(rng: Generator) -> Iterator[Case]:
    for rows, columns in [(5, 65), (4, 32), (3, 7)]:
        x, skip = rng.normal(size=(2, rows, columns)).astype(np.float32)
        x[0], skip[0] = x[0] / 500, skip[0] / 500  # a variance as small as the 1e-5
        x[1] += 1000
        both = x.astype(float) + skip
        normed = (both - both.mean(axis=1, keepdims=True)) / np.sqrt(both.var(axis=1, keepdims=True) + 1e-5)
        passes = load_requests_of(
            0,
            3 * rows * blocks_for(columns, 32),
            tr("Use all 32 lanes, and find the mean only once for each row."),
            tr("Whole warps load `x`, in at most three passes."),
        )
        arguments = {"x": x, "skip": skip, "out": junk(rows, columns)}
        budgets = [stores_only(x), passes, *coalesced_fp32(), *warps_share_the_rows(columns, passes=3)]
        yield Case(blocks_for(rows, 4), THREADS, arguments, {"out": normed}, budgets)


def pairs_of_parts(rng: Generator) -> Iterator[tuple[tuple[Any, ...], tuple[float, float]]]:
    parts: list[tuple[list[float], list[float]]] = [
        ([1, 2], [4, 3, 4]),
        ([3, 3], [3]),
        ([1000, 999], [1001, 998]),
        ([-1000, -999], [-1002]),
        ([-500, -501], [500, 499]),
        ([], [-900, -901]),
        ([], []),
    ]
    for left, right in parts:
        a, b, whole = (summary_of(np.array(part)) for part in (left, right, left + right))
        yield (a, b), whole
        yield (b, a), whole


def fault_of_summary(found: Any, expected: tuple[float, float], arguments: tuple[Any, ...]) -> str | None:
    try:
        m, total = map(float, found)
    except (TypeError, ValueError):
        return tr("It returns {found}, and should return two numbers: `m, total`.", found=brief(found))
    if math.isnan(total) and expected == EMPTY:
        return tr("The total is nan, because -inf minus -inf is nan. Two empty parts need a case of their own.")
    for name, value, right in zip(("m", "total"), (m, total), expected, strict=True):
        if not math.isclose(value, right, rel_tol=1e-5):
            return tr("`{name}` is {found:.6g}, and should be {expected:.6g}.", name=name, found=value, expected=right)
    return None


def rows_to_summarize(rng: Generator) -> Iterator[Case]:
    for rows, columns in [(5, 65), (4, 32), (7, 3)]:
        x = logits(rng, [columns] * rows, columns)
        if rows > 4:
            x[3], x[4, : columns // 2 + 1] = -np.inf, -np.inf
        maxima, totals = np.transpose([summary_of(row) for row in x])
        one_pass = load_requests_of(
            0,
            rows * blocks_for(columns, 32),
            tr("Use all 32 lanes, and update the maximum and the total in the same loop."),
            tr("Whole warps load `x`, and load each element only once."),
        )
        arguments = {"x": x, "maxima": junk(rows), "totals": junk(rows)}
        expected = {"maxima": maxima, "totals": totals}
        yield Case(
            blocks_for(rows, 4),
            THREADS,
            arguments,
            expected,
            [one_pass, *coalesced_fp32(), *warps_share_the_rows(columns)],
        )


def masked_rows(rng: Generator) -> Iterator[Case]:
    for columns, lengths, scale in [(130, [130, 129, 128, 0, 33, 1], 0.5), (513, [513], 2), (5, [5, 2, 4], 0.25)]:
        x, out = logits(rng, lengths, columns), np.zeros((len(lengths), columns))
        for row, length in enumerate(lengths):
            x[row, length:] = 5000  # as a maximum, it would make all the other powers 0
            m, total = summary_of(scale * x[row, :length])
            out[row, :length] = np.exp(scale * x[row, :length].astype(float) - m) / total
        share = 4 * blocks_for(columns, 4 * THREADS)  # a C++ answer may take float4s
        advice, rule = (
            tr("Let each thread take every 128th element."),
            tr("All the threads of a block share the work of its row."),
        )
        budgets = [
            global_accesses(
                "load",
                2 * x.size,
                tr("Find the maximum and the total in one pass, with the online softmax."),
                tr("Each element of `x` is loaded at most twice."),
                array=0,
            ),
            stores_only(out),
            loads_per_thread("global", 2 * share, advice, rule, array=0),
            stores_per_thread(share, advice, rule),
            shared_bytes(1024, tr("Keep only summaries there, because a long row would not fit.")),
            *coalesced_fp32(),
        ]
        arguments = {"x": x, "lengths": np.array(lengths, np.int32), "scale": np.float32(scale), "out": junk(*x.shape)}
        yield Case(len(lengths), THREADS, arguments, {"out": out}, budgets)


EXERCISES = (
    kernel_exercise(
        "22-add-norm",
        answer="add_and_norm",
        starter=cell("""
            @cuda.jit
            def add_and_norm(x, skip, out):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit(device=True)
            def warp_sum(value):
                for gap in (16, 8, 4, 2, 1):
                    value += cuda.shfl_xor_sync(0xFFFFFFFF, value, gap)
                return value

            @cuda.jit
            def add_and_norm(x, skip, out):
                row, columns = cuda.grid(1) // 32, x.shape[1]
                if row < x.shape[0]:
                    total = squares = np.float32(0)
                    for i in range(cuda.laneid, columns, 32):
                        total += x[row, i] + skip[row, i]
                    mean = warp_sum(total) / np.float32(columns)
                    for i in range(cuda.laneid, columns, 32):
                        distance = x[row, i] + skip[row, i] - mean
                        squares += distance * distance
                    spread = math.sqrt(warp_sum(squares) / np.float32(columns) + np.float32(1e-5))
                    for i in range(cuda.laneid, columns, 32):
                        out[row, i] = (x[row, i] + skip[row, i] - mean) / spread
        """),
        explanation="Each addition is done three times. That costs less than storing the sums and loading them in "
        "another kernel.",
        hints=(
            "Make three passes: for the mean, for the variance and for the result. Add `x` and `skip` in each of them.",
            "Each lane adds up every 32nd value, and `warp_sum` gives the whole sum to all the lanes.",
            "For the variance, subtract the mean before you square. Write `np.float32(1e-5)`, and divide by a float32.",
        ),
        picture="lines",
        tolerance=1e-3,
    )(sums_to_normalize),
    function_exercise(
        "22-merge",
        answer="merge_summaries",
        starter=cell("""
            def merge_summaries(a, b):
                ...  # your code here
        """),
        solution=cell("""
            def merge_summaries(a, b):
                (m, total), (other_m, other_total) = a, b
                new_m = max(m, other_m)
                if new_m == -math.inf:
                    return new_m, 0.0
                return new_m, total * math.exp(m - new_m) + other_total * math.exp(other_m - new_m)
        """),
        explanation="One value `v` has the summary `(v, 1)`, so the online softmax is this merge, done for one value "
        "after another. The order of the merges changes only the rounding, so they can also form a tree.",
        hints=(
            "The two totals belong to different maxima. Rescale both to the larger maximum before you add them.",
            "If the larger maximum is `-math.inf`, both parts are empty. Return before you subtract.",
        ),
        compare=fault_of_summary,
    )(pairs_of_parts),
    kernel_exercise(
        "22-summarize",
        answer="summarize_rows",
        starter=cell("""
            @cuda.jit
            def summarize_rows(x, maxima, totals):
                ...  # your code here
        """),
        solution=f"{MERGE}\n\n"
        + cell("""
            @cuda.jit
            def summarize_rows(x, maxima, totals):
                row = cuda.grid(1) // 32
                if row < x.shape[0]:
                    m, total = np.float32(-np.inf), np.float32(0)
                    for i in range(cuda.laneid, x.shape[1], 32):
                        m, total = merge(m, total, x[row, i], np.float32(1))
                    m, total = merge_lanes(m, total)
                    if cuda.laneid == 0:
                        maxima[row], totals[row] = m, total
        """),
        explanation="A lane with no values keeps the empty summary, which changes nothing when it is merged.",
        hints=(
            "Turn your merge into a device function of four numbers. One value `v` has the summary `(v, 1)`.",
            "Each lane starts from the empty summary, in float32, and merges every 32nd value into it.",
            "For each gap, shuffle both `m` and `total` before you change either. Then merge the two summaries.",
        ),
        picture="lines",
    )(rows_to_summarize),
    kernel_exercise(
        "22-softmax",
        answer="masked_softmax",
        level="stretch",
        starter=cell("""
            @cuda.jit
            def masked_softmax(x, lengths, scale, out):
                ...  # your code here
        """),
        solution=f"{MERGE}\n\n"
        + cell("""
            @cuda.jit
            def masked_softmax(x, lengths, scale, out):
                of_warps = cuda.shared.array((4, 2), np.float32)
                row, t = cuda.blockIdx.x, cuda.threadIdx.x
                length = lengths[row]

                m, total = np.float32(-np.inf), np.float32(0)
                for i in range(t, length, 128):
                    m, total = merge(m, total, scale * x[row, i], np.float32(1))
                m, total = merge_lanes(m, total)
                if cuda.laneid == 0:
                    of_warps[t // 32, 0], of_warps[t // 32, 1] = m, total
                cuda.syncthreads()

                m, total = np.float32(-np.inf), np.float32(0)
                for warp in range(4):
                    m, total = merge(m, total, of_warps[warp, 0], of_warps[warp, 1])

                for i in range(t, x.shape[1], 128):
                    if i < length:
                        out[row, i] = math.exp(scale * x[row, i] - m) / total
                    else:
                        out[row, i] = 0
        """),
        explanation="The same merge joins values, lanes and warps. The scaled logits and the mask never reach global "
        "memory. A row of length 0 never divides by its total, because all its elements are masked.",
        hints=(
            "Begin as in the last exercise, but take every 128th value, stop at `lengths[row]`, and multiply by `scale`.",
            "Lane 0 of each warp stores its warp's summary in shared memory. After a barrier, every thread merges the four.",
            "The second pass covers the whole row. It stores `exp(scale * x - m) / total` before the length, and then 0.",
        ),
        picture="lines",
    )(masked_rows),
)

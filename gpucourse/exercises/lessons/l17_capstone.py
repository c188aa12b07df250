"""Exercises of lesson 17."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gpucourse.collectives import Link, schedule
from gpucourse.exercises.budgets import (
    at_most,
    global_accesses,
    lanes_per_request,
    load_requests_of,
    loads_per_thread,
    sectors_per_request,
    warps_share_the_rows,
)
from gpucourse.exercises.cases import Case, blocks_for, floats, junk
from gpucourse.exercises.comparing import brief
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.setting import function_exercise, kernel_exercise
from gpucourse.hardware import gpu, round_to
from gpucourse.text.language import later, tr

# As in the lesson.
WEIGHTS, LINK = 4_000_000, Link(alpha=60e-6, beta=1 / 20e9)
BYTES = {"FP32": 4, "FP16": 2, "BF16": 2, "FP8": 1}
MAX_ERROR = 0.01

ALL_FP32 = at_most(
    "fp64_flops",
    0,
    later(
        "In numba, a float32 that meets an integer or a Python float becomes a float64 (lesson 12). In C++, a constant "
        "such as `1.0` is a double, and `1.0f` is a float."
    ),
    "No arithmetic is in FP64.",
)


def batches(rng: Generator, tuned: bool) -> Iterator[Case]:
    for samples, features in [(161, 64), (385, 101), (256, 128), (3, 1)]:
        x, error = floats(rng, samples, features), floats(rng, samples)
        blocks = blocks_for(samples, 128)
        budgets = [
            sectors_per_request(5, later("Neighbouring lanes should take neighbouring features (lesson 05).")),
            global_accesses(
                "atomic",
                blocks * features,
                later("Add up in a variable first (lesson 08)."),
                "A block makes at most one atomic for each feature.",
            ),
            ALL_FP32,
            global_accesses(
                "load", x.size, later("Keep it in a variable."), "Each element of `x` is loaded only once.", array=0
            ),
        ]
        if features >= 32:
            budgets.append(
                lanes_per_request("load", array=0, rule="On average, at least 16 lanes take part in a load of `x`.")
            )
        budgets.append(
            loads_per_thread(
                "global",
                192,  # an even share is at most 128
                later("Share the work among all the blocks, and among all the warps of each."),
                "The blocks and their warps share the work: no thread loads more than 192 elements of `x`.",
                array=0,
            )
        )
        arguments = {"x": x, "error": error, "grad": np.zeros(features, np.float32)}
        yield Case(blocks, 128, arguments, {"grad": error @ x / samples}, budgets if tuned else [])


def predictions(rng: Generator) -> Iterator[Case]:
    for samples, features in [(7, 96), (21, 161), (4, 5), (8, 32), (5, 33)]:
        x, w, y = floats(rng, samples, features), floats(rng, features), floats(rng, samples)
        budgets = [
            sectors_per_request(5, later("Let the lanes of a warp go along one row together (lesson 05).")),
            ALL_FP32,
            load_requests_of(
                0,
                samples * blocks_for(features, 32),
                later("Use all 32 lanes."),
                "Whole warps load `x`, and load each element only once.",
            ),
            *warps_share_the_rows(features),
        ]
        yield Case(
            blocks_for(samples, 4), 128, {"x": x, "w": w, "y": y, "error": junk(samples)}, {"error": x @ w - y}, budgets
        )


@cache
def exchange_ms(ranks: int, format: str, algorithm: str) -> float:
    return 1e3 * schedule("allreduce", algorithm, ranks).cost(WEIGHTS * BYTES[format], LINK)


def rounding_error(gradient: NDArray[Any], format: str) -> float:
    return float(np.linalg.norm(round_to(gradient, format) - gradient) / np.linalg.norm(gradient))


def jobs(rng: Generator) -> Iterator[tuple[tuple[Any, ...], str]]:
    """Each deadline is just met, or just missed, by the cheapest card in one format and by a log-step algorithm."""
    for first, scale, format, ranks in [
        ("T4", 1, "FP16", 12),
        ("T4", 1e-8, "BF16", 20),  # which a T4 lacks, and FP16 underflows
        ("T4", 1e-8, "FP32", 3),
        ("T4", 2e-6, "FP16", 48),  # an error of a little under 1%
        ("T4", 1.4e-6, "FP16", 2),  # and of a little over
        ("RTX 4060", 1, "FP8", 24),  # which it has, with an error of 3%
        ("RTX 4060", 1, "BF16", 64),
    ]:
        kernel_ms, gradient = {first: 10.0, "RTX 3090": 4.0, "RTX 4090": 2.5}, scale * rng.normal(size=2000)
        for margin in (0.02, -0.02):
            deadline = round(10 + exchange_ms(ranks, format, "nhr") + margin, 3)
            able = (
                card
                for card, own in product(kernel_ms, BYTES)
                if gpu(card).supports(own)
                and rounding_error(gradient, own) <= MAX_ERROR
                and kernel_ms[card] + exchange_ms(ranks, own, "nhr") <= deadline
            )
            yield (kernel_ms, gradient, ranks, deadline), next(able)


def fault_of_plan(plan: Any, best: str, arguments: tuple[Any, ...]) -> str | None:
    kernel_ms, gradient, ranks, deadline = arguments
    said = brief(plan)
    try:
        card, format, algorithm = plan
        milliseconds = kernel_ms[card] + exchange_ms(ranks, format, algorithm)
    except (KeyError, TypeError, ValueError):
        return tr(
            "It returns {plan}, and should return a card of `kernel_ms`, a format of `BYTES`, and an algorithm.",
            plan=said,
        )
    if not gpu(card).supports(format):
        return tr("It returns {plan}, but that card has no {format}.", plan=said, format=format)
    if (error := rounding_error(gradient, format)) > MAX_ERROR:
        return tr(
            "It returns {plan}, but {format} is off by {error:.1%} on this gradient.",
            plan=said,
            format=format,
            error=error,
        )
    if milliseconds > deadline:
        return tr("It returns {plan}, but that step takes {milliseconds:.2f} ms.", plan=said, milliseconds=milliseconds)
    if card != best:
        return tr("It returns {plan}, but the {best} comes earlier and can do it.", plan=said, best=best)
    return None


EXERCISES = (
    kernel_exercise(
        "17-safe",
        answer="safe_gradient",
        starter=cell("""
            @cuda.jit
            def safe_gradient(x, error, grad):
                sample = cuda.grid(1)
                if sample < x.shape[0]:
                    for feature in range(x.shape[1]):
                        grad[feature] += error[sample] * x[sample, feature] / x.shape[0]
        """),
        solution=cell("""
            @cuda.jit
            def safe_gradient(x, error, grad):
                sample = cuda.grid(1)
                if sample < x.shape[0]:
                    for feature in range(x.shape[1]):
                        cuda.atomic.add(grad, feature, error[sample] * x[sample, feature] / x.shape[0])
        """),
        explanation="A barrier could not have helped: it orders one block, and here all the blocks share `grad`.",
        hints=(
            "Threads of different blocks update one element. Which lesson solved that problem?",
            "Lesson 08 used `cuda.atomic.add(array, index, value)`.",
        ),
        picture="lines",
    )(partial(batches, tuned=False)),
    kernel_exercise(
        "17-fast",
        answer="fast_gradient",
        starter=cell("""
            @cuda.jit
            def fast_gradient(x, error, grad):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def fast_gradient(x, error, grad):
                feature = cuda.threadIdx.x
                if feature < x.shape[1]:
                    total = np.float32(0)
                    for sample in range(cuda.blockIdx.x, x.shape[0], cuda.gridDim.x):
                        total += error[sample] * x[sample, feature]
                    cuda.atomic.add(grad, feature, total / np.float32(x.shape[0]))
        """),
        explanation="A thread for each feature makes the loads coalesced, and lets each keep its own sum in a register.",
        hints=(
            "The lanes should differ in the last index of `x`. So what should `threadIdx.x` stand for?",
            "It should stand for the feature. Then share the samples among the blocks: `range(cuda.blockIdx.x, "
            "x.shape[0], cuda.gridDim.x)`.",
            "Add into `total = np.float32(0)`. After the loop, divide by a float32, and make one atomic.",
        ),
        picture="lines",
    )(partial(batches, tuned=True)),
    kernel_exercise(
        "17-errors",
        answer="errors",
        level="stretch",
        starter=cell("""
            @cuda.jit
            def errors(x, w, y, error):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def errors(x, w, y, error):
                sample = cuda.grid(1) // 32
                if sample < x.shape[0]:
                    total = np.float32(0)
                    for feature in range(cuda.laneid, x.shape[1], 32):
                        total += x[sample, feature] * w[feature]
                    for gap in (16, 8, 4, 2, 1):
                        total += cuda.shfl_down_sync(0xFFFFFFFF, total, gap)
                    if cuda.laneid == 0:
                        error[sample] = total - y[sample]
        """),
        explanation="The shuffles may be inside this guard, because all the lanes of a warp have the same sample.",
        hints=(
            "Give each row to a warp, as in lesson 03's last exercise. Each lane adds up every 32nd product.",
            "Then combine the 32 partial sums with lesson 08's shuffles, and let lane 0 store the result.",
        ),
        picture="lines",
    )(predictions),
    function_exercise(
        "17-plan",
        answer="choose_plan",
        starter=cell("""
            def choose_plan(kernel_ms, gradient, ranks, deadline_ms):
                ...  # your code here
        """),
        solution=cell("""
            def choose_plan(kernel_ms, gradient, ranks, deadline_ms):
                for card in kernel_ms:
                    for format in BYTES:
                        fits = gpu(card).supports(format) and rounding_error(gradient, format) <= 0.01
                        if fits and kernel_ms[card] + exchange_ms(ranks, format, "nhr") <= deadline_ms:
                            return card, format, "nhr"
        """),
        explanation="No algorithm is faster than NHR on these links. The card and the format depend on each other, "
        "so try every pair.",
        hints=(
            "Loop over the cards in order, and inside that over the formats. Return the first plan that passes three tests.",
            "The tests need `gpu(card).supports`, `rounding_error` and `exchange_ms`. Which algorithm is never worse?",
        ),
        compare=fault_of_plan,
    )(jobs),
)

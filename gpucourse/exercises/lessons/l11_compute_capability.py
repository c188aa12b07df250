"""Exercises of lesson 11."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from gpucourse.exercises.budgets import at_most, stores_per_thread
from gpucourse.exercises.cases import Case, blocks_for, floats, junk
from gpucourse.exercises.comparing import difference
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.setting import function_exercise, kernel_exercise, number_exercise
from gpucourse.hardware import gpu, round_to
from gpucourse.hardware.tables import rows
from gpucourse.text.language import later, tr
from gpucourse.text.spelling import squash

Cases = Iterator[tuple[tuple[Any, ...], Any]]
NARROWEST_FIRST = ("FP8", "BF16", "FP16", "TF32", "FP32")


def shopping_lists(rng: Generator) -> Cases:
    listed = [row["gpu"] for row in rows("gpus")]
    traps = {
        "tensor cores": ["GTX 1660", "T4", "T1000"],
        "DLA": ["Jetson Orin Nano", "Jetson Orin NX", "Jetson AGX Xavier"],
        "BF16": ["V100"],
    }
    for feature, names in [*traps.items(), ("FP8", ["RTX 5090", "A100"])]:
        names = [str(name) for name in rng.permutation([*names, *rng.choice(listed, 2)])]
        yield (names, feature), [name for name in names if gpu(name).supports(feature)]


def where_bf16_sticks() -> float:
    total = 0.0
    while (following := float(round_to(total + 1, "BF16"))) != total:
        total = following
    return total


def half_columns(rng: Generator) -> Iterator[Case]:
    """The first sum gets stuck in FP16, and the second overflows."""
    for length, columns, scale in [(1500, 5, 1), (40, 33, 1000), (3, 32, 1)]:
        x = (scale * floats(rng, length, columns)).astype(np.float16)
        budgets = [
            at_most("fp64_flops", 0, later("FP32 is enough, and much faster."), "No arithmetic is in FP64."),
            stores_per_thread(1, later("Give thread `i` column `i`.")),
        ]
        arguments = {"x": x, "out": junk(columns, dtype=np.float16)}
        yield Case(blocks_for(columns, 32), 32, arguments, {"out": x.mean(axis=0, dtype=np.float64)}, budgets)


def roundings(rng: Generator) -> Cases:
    for format, bits in [("FP16", 10), ("BF16", 7), ("FP8", 3), ("FP32", 23)]:
        values = (rng.uniform(0.1, 400, 200) * rng.choice([-1, 1], 200)).astype(np.float32).astype(np.float64)
        values = np.append(values / 3 if format == "FP32" else values, 0)
        yield (values, bits), round_to(values, format)


def worst_error(values: Any, format: str) -> float:
    return float(np.max(np.abs(round_to(values, format) / values - 1)))


def format_choices(rng: Generator) -> Cases:
    # A card, a budget, and one value that may be far from all the others.
    situations = [("H100", 0.1, 1), ("A100", 0.1, 1), ("T4", 0.1, 1), ("RTX 4090", 1e-3, 1), ("A100", 1e-3, 1e6)]
    for name, budget, outlier in [*situations, ("V100", 0.01, 1e6), ("H100", 0.1, 1e-5), ("L40", 1e-6, 1)]:
        values = rng.permutation([*rng.uniform(1, 50, 499), outlier])
        fitting = (f for f in NARROWEST_FIRST if gpu(name).supports(f) and worst_error(values, f) <= budget)
        yield (name, values, budget), next(fitting)


def same_format(found: object, expected: str, arguments: tuple[Any, ...]) -> str | None:
    name, values, budget = arguments
    chosen = next((f for f in NARROWEST_FIRST if isinstance(found, str) and squash(found) == squash(f)), None)
    if chosen is None:
        return difference(found, expected)
    if not gpu(name).supports(chosen):
        return tr("It returns {chosen!r}, which the {name} does not support.", chosen=chosen, name=name)
    if (error := worst_error(values, chosen)) > budget:
        return tr(
            "It returns {chosen!r}, in which the worst value has an error of {error:.2g}.", chosen=chosen, error=error
        )
    if chosen == expected:
        return None
    return tr(
        "It returns {chosen!r}, but {expected!r} comes first and is good enough.", chosen=chosen, expected=expected
    )


EXERCISES = (
    function_exercise(
        "11-cards-with",
        answer="cards_with",
        replaced_by="11-mixed",
        starter=cell("""
            def cards_with(names, feature):
                since = {"tensor cores": (7, 0), "BF16": (8, 0), "DLA": (8, 7), "FP8": (8, 9)}
                return [name for name in names if gpu(name).capability >= since[feature]]
        """),
        solution=cell("""
            def cards_with(names, feature):
                return [name for name in names if gpu(name).supports(feature)]
        """),
        explanation="No comparison of capabilities can be right, because two cards of one capability can differ. "
        "Ask about the card.",
        hints=(
            'Try `cards_with(["GTX 1660", "T4"], "tensor cores")`. Can any threshold separate those two?',
            "`gpu(name).supports(feature)` knows the exceptions.",
        ),
    )(shopping_lists),
    number_exercise(
        "11-stuck-sum",
        answer="stuck_at",
        starter="stuck_at = ...  # a whole number",
        solution="stuck_at = 256",
        explanation="7 fraction bits and the hidden 1 make 8 significant bits, which count exactly up to 2⁸ = 256. "
        "257 needs a ninth, and rounds back down.",
        hints=(
            "FP16 has 10 fraction bits, and its sum stopped at 2,048. What power of two is that?",
            "The FP16 sum stopped at 2 ** (10 + 1). BF16 has 7 fraction bits.",
        ),
        advice=later("Count BF16's fraction bits, and remember the hidden 1."),
    )(where_bf16_sticks),
    kernel_exercise(
        "11-mixed",
        answer="column_means",
        starter=cell("""
            @cuda.jit
            def column_means(x, out):
                i = cuda.grid(1)
                if i < out.size:
                    out[i] = 0
                    for row in range(x.shape[0]):
                        out[i] += x[row, i]
                    out[i] = np.float32(out[i]) / np.float32(x.shape[0])
        """),
        solution=cell("""
            @cuda.jit
            def column_means(x, out):
                i = cuda.grid(1)
                if i < out.size:
                    total = np.float32(0)
                    for row in range(x.shape[0]):
                        total += np.float32(x[row, i])
                    out[i] = total / np.float32(x.shape[0])
        """),
        explanation="The values and their mean both fit FP16. Only the sum does not, so only the sum is kept in FP32.",
        hints=(
            "In which format is the running total? How large does it get?",
            "Keep it in a variable that starts as `np.float32(0)`, and store to `out` only once, at the end.",
        ),
        picture="lines",
        tolerance=2e-3,
    )(half_columns),
    function_exercise(
        "11-pick-format",
        answer="pick_format",
        starter=cell("""
            def pick_format(name, values, budget):
                ...  # your code here
        """),
        solution=cell("""
            def pick_format(name, values, budget):
                for format in ["FP8", "BF16", "FP16", "TF32", "FP32"]:
                    error = np.max(np.abs(round_to(values, format) / values - 1))
                    if gpu(name).supports(format) and error <= budget:
                        return format
        """),
        explanation="Both questions must be asked: whether the card has the format, and whether it holds these "
        "values accurately enough. Measuring the error also catches values that are out of range.",
        hints=(
            "Loop over the five formats in the order given, and return the first that passes two tests.",
            "The tests are `gpu(name).supports(format)`, and the largest value of `abs(round_to(values, format) / "
            "values - 1)`.",
        ),
        compare=same_format,
    )(format_choices),
    function_exercise(
        "11-keep-bits",
        answer="keep_bits",
        level="stretch",
        starter=cell("""
            def keep_bits(values, fraction_bits):
                ...  # your code here
        """),
        solution=cell("""
            def keep_bits(values, fraction_bits):
                mantissa, exponent = np.frexp(values)
                steps = 2.0 ** (fraction_bits + 1)
                return np.ldexp(np.round(mantissa * steps) / steps, exponent)
        """),
        explanation="`frexp` puts the hidden 1 just after the binary point, so there are `fraction_bits + 1` bits to "
        "keep. Shift them in front of the point, round, and shift back.",
        hints=(
            "Round the mantissa and do not change the exponent. To keep `b` bits of `m`: `np.round(m * 2**b) / 2**b`.",
            "The mantissa from `frexp` lies between 0.5 and 1, so its first bit is the hidden 1. That one is extra.",
        ),
    )(roundings),
)

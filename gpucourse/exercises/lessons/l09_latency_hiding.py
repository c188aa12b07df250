"""Exercises of lesson 09."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from gpucourse.exercises.budgets import (
    Budget,
    global_accesses,
    stores_per_thread,
    waits_for_memory,
)
from gpucourse.exercises.cases import Case, blocks_for, floats, junk
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.setting import function_exercise, kernel_exercise, number_exercise
from gpucourse.kernels.arithmetic import two_chains
from gpucourse.runtime.tracing import trace
from gpucourse.simt import Trace
from gpucourse.sm import timeline
from gpucourse.text.language import later
from gpucourse.views import Picture
from gpucourse.views.dispatch import draw

THREADS = 128


def littles_law(rng: Generator) -> Iterator[tuple[tuple[float, int, int], int]]:
    for bytes_per_warp in (128, 256, 512, 1024):
        warps, latency = int(rng.integers(3, 60)), int(rng.integers(300, 900))
        yield (round((warps - rng.uniform(0.55, 0.8)) * bytes_per_warp / latency, 3), latency, bytes_per_warp), warps
    yield (16.0, 512, 128), 64


def warps_for_two_chains() -> int:
    def issuing(warps: int) -> float:
        t = trace(two_chains, "RTX 3090")[1, 128 * warps](np.ones(128 * warps, np.float32), np.float32(0.5))
        return timeline(t, blocks_per_sm=1).issue_utilization

    rates = {warps: issuing(warps) for warps in (1, 2, 3, 4)}
    return min(warps for warps, rate in rates.items() if rate > 0.75 * max(rates.values()))


def on_one_warp_each(t: Trace) -> Picture:
    return draw(timeline(t, blocks_per_sm=1))


def few_waits(waits: int, loads: int, results: int, columns: int, advice: str) -> list[Budget]:
    return [
        waits_for_memory(
            waits,
            advice,
            "A warp waits for memory only once." if waits == 1 else "A warp waits for memory at most twice.",
        ),
        global_accesses(
            "load",
            loads * columns,
            later("Keep what you have loaded in variables."),
            "Each element is loaded only once.",
        ),
        stores_per_thread(results, later("Give thread `i` column `i`."), "Each thread handles one column."),
    ]


def four_rows(rng: Generator) -> Iterator[Case]:
    for columns in (333, 256, 1):
        a, b = floats(rng, 4, columns), floats(rng, 4, columns)
        budgets = few_waits(
            1, 8, 4, columns, later("A load cannot move above a store: do all the loads before the first store.")
        )
        yield Case(
            blocks_for(columns, THREADS), THREADS, {"a": a, "b": b, "out": junk(4, columns)}, {"out": a + b}, budgets
        )


def first_negatives(rng: Generator) -> Iterator[Case]:
    for columns in (333, 256, 1):
        x, first = floats(rng, 8, columns), np.arange(columns) % 9
        x[rng.random(x.shape) < 0.2] = 0
        x[(np.arange(8)[:, None] > first) & (rng.random(x.shape) < 0.5)] = -2
        x[np.arange(8)[:, None] == first] = -0.5
        budgets = few_waits(
            1, 8, 1, columns, later("A load cannot move above a test: load all eight values before the first `if`.")
        )
        arguments = {"x": x, "out": junk(columns, dtype=np.int32)}
        yield Case(blocks_for(columns, THREADS), THREADS, arguments, {"out": first}, budgets)


def lookups(rng: Generator) -> Iterator[Case]:
    for columns in (333, 256, 1):
        table, keys = floats(rng, 5001), rng.integers(0, 5001, (4, columns)).astype(np.int32)
        budgets = few_waits(2, 8, 4, columns, later("Fetch all four keys together, then all four values, then store."))
        arguments = {"table": table, "keys": keys, "out": junk(4, columns)}
        yield Case(blocks_for(columns, THREADS), THREADS, arguments, {"out": table[keys]}, budgets)


EXERCISES = (
    function_exercise(
        "09-little",
        answer="warps_needed",
        replaced_by="09-search",
        starter=cell("""
            def warps_needed(bytes_per_cycle, latency, bytes_per_warp):
                ...  # your code here
        """),
        solution=cell("""
            def warps_needed(bytes_per_cycle, latency, bytes_per_warp):
                return int(np.ceil(bytes_per_cycle * latency / bytes_per_warp))
        """),
        explanation="Little's law gives the bytes that must be in flight. Each warp supplies `bytes_per_warp` of "
        "them, and a part of a warp takes a whole one.",
        hints=(
            "First find the bytes in flight: throughput times latency.",
            "Divide by what one warp keeps in flight, round up with `np.ceil`, and make it an `int`.",
        ),
    )(littles_law),
    kernel_exercise(
        "09-in-flight",
        answer="add_rows",
        starter=cell("""
            @cuda.jit
            def add_rows(a, b, out):
                i = cuda.grid(1)
                if i < out.shape[1]:
                    for row in range(4):
                        out[row, i] = a[row, i] + b[row, i]
        """),
        solution=cell("""
            @cuda.jit
            def add_rows(a, b, out):
                i = cuda.grid(1)
                if i < out.shape[1]:
                    sum0 = a[0, i] + b[0, i]
                    sum1 = a[1, i] + b[1, i]
                    sum2 = a[2, i] + b[2, i]
                    sum3 = a[3, i] + b[3, i]
                    out[0, i] = sum0
                    out[1, i] = sum1
                    out[2, i] = sum2
                    out[3, i] = sum3
        """),
        explanation="With no store among them, the compiler issues all eight loads before the first addition. "
        "The warp then waits once, not four times.",
        hints=(
            "Replacing the loop with four lines is not enough. What comes between the loads of one row and the loads "
            "of the next row?",
            "Keep the four sums in four variables, and store them only when you have them all.",
        ),
        picture=on_one_warp_each,
    )(four_rows),
    kernel_exercise(
        "09-search",
        answer="first_negative",
        starter=cell("""
            @cuda.jit
            def first_negative(x, out):
                i = cuda.grid(1)
                if i < out.size:
                    row = 0
                    while row < 8 and x[row, i] >= 0:
                        row += 1
                    out[i] = row
        """),
        solution=cell("""
            @cuda.jit
            def first_negative(x, out):
                i = cuda.grid(1)
                if i < out.size:
                    column = cuda.local.array(8, np.float32)
                    for row in range(8):
                        column[row] = x[row, i]
                    first = 8
                    for row in range(7, -1, -1):
                        if column[row] < 0:
                            first = row
                    out[i] = first
        """),
        explanation="The kernel now loads values that it may not need. But eight loads in flight together take about "
        "as long as one, and some lane of the warp often needs them all.",
        hints=(
            "The loop cannot start a load until it has tested the value before. Which loads would you send if they were free?",
            "Load all eight values first, into eight variables or into `cuda.local.array(8, np.float32)`. Then search those.",
        ),
        picture=on_one_warp_each,
    )(first_negatives),
    number_exercise(
        "09-chains",
        answer="warps_per_scheduler",
        starter="warps_per_scheduler = ...  # a whole number",
        solution="warps_per_scheduler = 2",
        explanation="A latency of 4 cycles at one instruction a cycle needs 4 instructions in flight. "
        "Each warp now supplies two.",
        hints=(
            "Use Little's law again. How many instructions must be in flight, to issue one every cycle?",
            "Four must be in flight. With two independent chains, how many of those can one warp supply?",
        ),
        advice=later("Count the instructions that must be in flight, and those of one warp."),
    )(warps_for_two_chains),
    kernel_exercise(
        "09-lookup",
        answer="look_up",
        level="stretch",
        starter=cell("""
            @cuda.jit
            def look_up(table, keys, out):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def look_up(table, keys, out):
                i = cuda.grid(1)
                if i < out.shape[1]:
                    k0, k1, k2, k3 = keys[0, i], keys[1, i], keys[2, i], keys[3, i]
                    v0, v1, v2, v3 = table[k0], table[k1], table[k2], table[k3]
                    out[0, i], out[1, i], out[2, i], out[3, i] = v0, v1, v2, v3
        """),
        explanation="A value cannot be fetched before its key has arrived, so a warp must wait at least twice. But "
        "the four rows are independent of one another, and can share both waits.",
        hints=(
            "The plain loop waits eight times. Which loads depend on which?",
            "Work in three stages: four keys, four values, four stores.",
        ),
        picture=on_one_warp_each,
    )(lookups),
)

"""Exercises of lesson 15."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby

from numpy.random import Generator

from gpucourse.collectives import nhr_layout, schedule
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.schedule_judge import Trial
from gpucourse.exercises.setting import function_exercise, number_exercise, schedule_exercise
from gpucourse.text.language import later


def in_log_steps(ranks: tuple[int, ...], rng: Generator) -> Iterator[Trial]:
    return ((p, (p - 1).bit_length(), p - 1) for p in ranks)


def messages(rng: Generator) -> Iterator[tuple[tuple[tuple[int, ...], tuple[int, ...]], int]]:
    for p in (8, 5, 12):
        first, second, *_ = schedule("reducescatter", "nhr", p).steps
        for layout in (tuple(range(p)), nhr_layout(p)):
            ends = layout[0], layout[-1]  # memory does not wrap round
            for chunks in (
                first[rng.integers(p)].chunks,
                second[rng.integers(p)].chunks,
                ends,
                ends[:1],
                ends[1:],
                layout,
            ):
                yield (chunks, layout), sum(is_sent for is_sent, _ in groupby(chunk in chunks for chunk in layout))


EXERCISES = (
    number_exercise(
        "15-steps",
        answer="hdr_steps",
        starter="hdr_steps = ...  # a whole number",
        solution="hdr_steps = 8",
        explanation="The largest power of two below 12 is 8, which takes 3 halvings and 3 doublings. Fold and "
        "unfold add 2.",
        hints=(
            "How many ranks are left after the fold?",
            "8 ranks are left. Count the halvings, the doublings, the fold and the unfold.",
        ),
        advice=later("Only the ranks that are left after the fold halve and double. Each end adds a step."),
    )(lambda: len(schedule("allreduce", "hdr", 12).steps)),
    schedule_exercise(
        "15-doubling",
        answer="doubling",
        starter=cell("""
            def doubling(p):
                ...  # your code here
        """),
        solution=cell("""
            def doubling(p):
                steps, d = [], 1
                while d < p:
                    steps.append([Transfer(r, r ^ d, range(r // d * d, r // d * d + d)) for r in range(p)])
                    d *= 2
                return steps
        """),
        explanation="Before the step at distance d, rank r holds the d chunks from `r // d * d`. Its partner holds the d "
        "next to those, so the swap doubles both.",
        hints=(
            "The distances are 1, 2, 4 and so on, and rank r's partner is `r ^ d`. What does r hold when the distance is d?",
            "It holds the d consecutive chunks that start at `r // d * d`. It sends them all.",
        ),
        operator="allgather",
        allowed=lambda src, dst, p, step: (src ^ dst).bit_count() == 1,
        wiring=later("Partners are `r` and `r ^ d`, where `d` is a power of two."),
    )(partial(in_log_steps, (8, 2, 4, 16, 1))),
    function_exercise(
        "15-pieces",
        answer="pieces",
        starter=cell("""
            def pieces(chunks, layout):
                ...  # your code here
        """),
        solution=cell("""
            def pieces(chunks, layout):
                places = {layout.index(chunk) for chunk in chunks}
                return sum(place - 1 not in places for place in places)
        """),
        explanation="A piece starts wherever a chunk of the message has no other just before it.",
        hints=(
            "First turn the chunk numbers into places in memory, with `layout.index`.",
            "Count the places whose left neighbour is not among them.",
        ),
    )(messages),
    schedule_exercise(
        "15-bruck",
        answer="bruck",
        level="stretch",
        starter=cell("""
            def bruck(p):
                ...  # your code here
        """),
        solution=cell("""
            def bruck(p):
                steps, d = [], 1
                while d < p:
                    count = min(d, p - d)
                    steps.append([Transfer(r, (r + d) % p, [(r - j) % p for j in range(count)]) for r in range(p)])
                    d *= 2
                return steps
        """),
        explanation="A rank holds its own chunk and the d − 1 before it, and the rank d ahead lacks just those. "
        "In the last step it lacks only p − d of them.",
        hints=(
            "Rank r sends to `(r + d) % p` the chunks r, r − 1, … that it has so far. How many is that?",
            "It has d chunks. But the receiver has d too, and needs only `p - d` more.",
        ),
        operator="allgather",
        allowed=lambda src, dst, p, step: dst == (src + 2**step) % p,
        wiring=later("Rank `r` should send to `(r + d) % p`, where `d` is 1, then 2, then 4."),
    )(partial(in_log_steps, (6, 2, 3, 5, 8, 9, 13, 1))),
)

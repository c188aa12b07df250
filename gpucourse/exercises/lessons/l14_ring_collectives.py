"""Exercises of lesson 14."""

from collections.abc import Iterator

from numpy.random import Generator

from gpucourse.collectives import Link, schedule
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.schedule_judge import Trial
from gpucourse.exercises.setting import function_exercise, schedule_exercise
from gpucourse.text.language import later

RANKS = (4, 2, 3, 5, 11, 1)


def rings(rng: Generator) -> Iterator[Trial]:
    return ((p, p - 1, p - 1) for p in RANKS)


def brigades(rng: Generator) -> Iterator[Trial]:
    return ((p, 2 * p - 2, 2 * p - 2) for p in RANKS)


def to_the_next(src: int, dst: int, ranks: int, step: int) -> bool:
    return dst == (src + 1) % ranks


def to_the_previous(src: int, dst: int, ranks: int, step: int) -> bool:
    return to_the_next(dst, src, ranks, step)


def ring_times(rng: Generator) -> Iterator[tuple[tuple[int, int, float, float], float]]:
    for ranks in (4, 2, int(rng.integers(5, 40)), 1):
        size = int(rng.integers(1, 90)) * ranks * 10**5
        alpha = int(rng.integers(5, 90)) / 1e6
        beta = int(rng.integers(1, 9)) / 1e11
        yield (ranks, size, alpha, beta), schedule("allreduce", "ring", ranks).cost(size, Link(alpha, beta))


EXERCISES = (
    schedule_exercise(
        "14-reduce-scatter",
        answer="reduce_scatter",
        starter=cell("""
            def reduce_scatter(p):
                steps = []
                for k in range(p - 1):
                    steps.append([Transfer(r, (r + 1) % p, [(r - k) % p]) for r in range(p)])
                return steps
        """),
        solution=cell("""
            def reduce_scatter(p):
                steps = []
                for k in range(p - 1):
                    steps.append([Transfer(r, (r + 1) % p, [(r - 1 - k) % p], reduce=True) for r in range(p)])
                return steps
        """),
        explanation="A receiver must combine, not replace. And a chunk is sent p − 1 times, so to end at its owner "
        "it must start one rank after the owner: rank r begins with chunk r − 1.",
        hints=(
            "Look at the arrows: do they combine or copy? Fix that, check again, and see where the finished chunks are.",
            "Add `reduce=True`. Then each finished chunk lies one rank before its owner, so shift the chunk number by one.",
        ),
        operator="reducescatter",
        allowed=to_the_next,
        wiring=later("Rank r can reach only r + 1."),
    )(rings),
    schedule_exercise(
        "14-backwards",
        answer="all_gather_backwards",
        starter=cell("""
            def all_gather_backwards(p):
                ...  # your code here
        """),
        solution=cell("""
            def all_gather_backwards(p):
                return [[Transfer(r, (r - 1) % p, [(r + k) % p]) for r in range(p)] for k in range(p - 1)]
        """),
        explanation="Rank r first sends its own chunk, then the one that it has just been given by rank r + 1, and "
        "so on. With links that send in both directions at once, two opposite rings can each take half "
        "the data.",
        hints=(
            "In the first step each rank can send only its own chunk. Which chunk does rank r receive then, and from whom?",
            "Counting steps from k = 0, rank r sends chunk `(r + k) % p` to rank `(r - 1) % p`.",
        ),
        operator="allgather",
        allowed=to_the_previous,
        wiring=later("Rank r can reach only r − 1."),
    )(rings),
    function_exercise(
        "14-ring-time",
        answer="ring_seconds",
        starter=cell("""
            def ring_seconds(p, size, alpha, beta):
                ...  # your code here
        """),
        solution=cell("""
            def ring_seconds(p, size, alpha, beta):
                return 2 * (p - 1) * (alpha + size / p * beta)
        """),
        explanation="There are 2(p − 1) steps, each moving one chunk of `size / p` bytes over every link. "
        "The beta part stays under `2 * size * beta` for any p. The alpha part grows without limit.",
        hints=(
            "How many steps does ring AllReduce take on p ranks? How many bytes does one link carry in each?",
            "Each of the `2 * (p - 1)` steps costs `alpha`, plus `beta` for each of `size / p` bytes.",
        ),
    )(ring_times),
    schedule_exercise(
        "14-bucket-brigade",
        answer="bucket_brigade",
        level="stretch",
        starter=cell("""
            def bucket_brigade(p):
                ...  # your code here
        """),
        solution=cell("""
            def bucket_brigade(p):
                return [
                    [Transfer(r, r + 1, [k - r]) for r in range(p - 1) if 0 <= k - r < p]
                    for k in range(2 * p - 2)
                ]
        """),
        explanation="Chunk c leaves the root in step c and moves one rank on in each step, so rank r passes it on "
        "in step c + r. Every link is soon busy, and the Broadcast takes less than twice the time of "
        "one vector over one link.",
        hints=(
            "Do not wait for the whole vector. As soon as rank 1 has chunk 0 it can pass it on, while it receives chunk 1.",
            "Counting steps from k = 0, rank r sends chunk `k - r`, if there is such a chunk. The last rank sends nothing.",
        ),
        operator="broadcast",
        allowed=to_the_next,
        wiring=later("Rank r can reach only r + 1."),
    )(brigades),
)

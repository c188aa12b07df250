"""Exercises of lesson 24."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from gpucourse.exercises.comparing import brief
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.schedule_judge import Trial
from gpucourse.exercises.setting import function_exercise, schedule_exercise
from gpucourse.text.language import tr
from gpucourse.training.passes import Resources, Work


def backward_passes(rng: Generator) -> Iterator[tuple[tuple[list[int], list[int]], float]]:
    """A fast link, a slow one, one that catches up and falls behind again, and a single bucket."""
    mixed = rng.integers(1, 20, (2, 8)).tolist()
    for compute, send in [
        ([4, 4, 4], [1, 1, 2]),
        ([2, 3, 2], [5, 6, 5]),
        ([1, 1, 9, 1], [3, 3, 5, 2]),
        ([7], [3]),
        mixed,
    ]:
        resources = Resources()
        for computing, sending in zip(compute, send, strict=True):
            resources.run(Work("link", "allreduce", sending), resources.run(Work("gpu", "backward", computing)))
        yield (compute, send), resources.end


def layers_to_cut(rng: Generator) -> Iterator[tuple[tuple[Any, ...], Any]]:
    for inputs, hidden, outputs, ranks in [(4, 8, 6, 2), (6, 6, 6, 3), (5, 10, 3, 4), (3, 5, 2, 1)]:
        first, second = rng.normal(size=(inputs, hidden)), rng.normal(size=(hidden, outputs))
        yield (first, second, ranks), rng.normal(size=(7, inputs))


def fault_of_cut(found: Any, x: Any, arguments: tuple[Any, ...]) -> str | None:
    first, second, ranks = arguments
    try:
        pairs = [(np.asarray(a, float), np.asarray(b, float)) for a, b in found]
    except (TypeError, ValueError):
        return tr("It returns {found}, and should return a list of pairs of arrays.", found=brief(found))
    if len(pairs) != ranks:
        return tr("Each rank needs one pair, but the list has a length of {n}.", n=len(pairs))
    most = math.ceil(len(second) / ranks) * (len(first) + second.shape[1])
    for rank, (a, b) in enumerate(pairs):
        if (a.ndim, b.ndim) != (2, 2) or (len(a), a.shape[1], b.shape[1]) != (len(first), len(b), second.shape[1]):
            return tr(
                "Rank {rank} gets the shapes {a} and {b}. With these, np.tanh(x @ a) @ b cannot take the whole of x "
                "and give an array of the output's shape.",
                rank=rank,
                a=a.shape,
                b=b.shape,
            )
        if a.size + b.size > most:
            return tr("Rank {rank} holds {n} weights, and may hold {most}.", rank=rank, n=a.size + b.size, most=most)
    if not np.allclose(sum(np.tanh(x @ a) @ b for a, b in pairs), np.tanh(x @ first) @ second, atol=1e-5):
        return tr(
            "The ranks' results do not add up to the output. Each hidden number must be computed by exactly one rank, "
            "with its own weights from both matrices."
        )
    return None


def exchanges(rng: Generator) -> Iterator[Trial]:
    for ranks in (4, 2, 5, 6):
        yield ranks, ranks - 1, ranks - 1


EXERCISES = (
    function_exercise(
        "24-overlap",
        answer="overlapped_time",
        starter=cell("""
            def overlapped_time(compute, send):
                ...  # your code here
        """),
        solution=cell("""
            def overlapped_time(compute, send):
                gpu_done = link_done = 0
                for computing, sending in zip(compute, send):
                    gpu_done += computing
                    link_done = max(link_done, gpu_done) + sending
                return link_done
        """),
        explanation="The GPU never waits, so its clock is a running sum. A bucket starts at the later of two moments: "
        "when it is ready, and when the link is free. The last bucket can never be hidden.",
        hints=(
            "Keep two clocks, one for the GPU and one for the link. Which of them never has to wait?",
            "For each bucket, first advance the GPU's clock. The link starts at the later of the two clocks.",
        ),
    )(backward_passes),
    function_exercise(
        "24-cut",
        answer="cut_weights",
        starter=cell("""
            def cut_weights(first, second, ranks):
                ...  # your code here
        """),
        solution=cell("""
            def cut_weights(first, second, ranks):
                shares = np.array_split(np.arange(len(second)), ranks)
                return [(first[:, own], second[own, :]) for own in shares]
        """),
        explanation="Each rank takes some columns of the first matrix, and the matching rows of the second. Its hidden "
        "numbers are then complete before tanh, so nothing is sent between the two products. Rows of the first matrix "
        "would give partial sums, and tanh of a sum is not the sum of the tanhs.",
        hints=(
            "tanh needs a complete sum. Which part of `first` gives one complete hidden number?",
            "One column of `first` does. Which part of `second` uses that hidden number? `np.array_split` also makes "
            "parts of unequal sizes.",
        ),
        compare=fault_of_cut,
    )(layers_to_cut),
    schedule_exercise(
        "24-alltoall",
        answer="to_the_experts",
        operator="alltoall",
        level="stretch",
        starter=cell("""
            def to_the_experts(p):
                steps = []
                for dst in range(p):
                    steps.append([Transfer(src, dst, [src * p + dst]) for src in range(p) if src != dst])
                return steps
        """),
        solution=cell("""
            def to_the_experts(p):
                steps = []
                for distance in range(1, p):
                    pairs = [(src, (src + distance) % p) for src in range(p)]
                    steps.append([Transfer(src, dst, [src * p + dst]) for src, dst in pairs])
                return steps
        """),
        explanation="In each step, every rank sends one chunk and receives one chunk, so all the links work and none "
        "has a queue. This is the pairwise algorithm. The messages are the same as the starter's, in another order.",
        hints=(
            "In each step of the starter, all the messages meet at one rank's link. The other links receive nothing.",
            "Let every rank send the same distance round a ring, and use another distance in each step.",
        ),
    )(exchanges),
)

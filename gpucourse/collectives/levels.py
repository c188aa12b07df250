"""AllReduce over the levels of a cluster, in the order that HCCL uses on Atlas A3."""

import math
from collections.abc import Sequence
from itertools import product

from gpucourse.collectives import hccl
from gpucourse.collectives.catalog import schedule
from gpucourse.collectives.schedules import MAX_RANKS, Schedule
from gpucourse.collectives.transfers import Steps, Transfer
from gpucourse.text.language import tr
from gpucourse.text.spelling import choose, whole_number


def allreduce_by_levels(
    sizes: Sequence[int], between_servers: str = "ring", between_superpods: str = "nhr"
) -> Schedule:
    """`sizes` are the ranks in a server, the servers in a superpod, and the superpods: one, two or all three.
    Inside a server it uses a ring.

    ReduceScatter goes outwards, so that each level has less to carry than the one before; then comes an AllReduce
    between the superpods, and AllGather goes back in.

    >>> allreduce_by_levels((2, 2, 2)).run([[rank] for rank in range(8)])[0]
    array([28])
    """
    if not isinstance(sizes, Sequence) or not 1 <= len(sizes) <= 3:
        raise ValueError(
            tr(
                "sizes must be (ranks in a server, servers in a superpod, superpods), or the first of those, not "
                "{sizes!r}.",
                sizes=sizes,
            )
        )
    a, b, c = (whole_number(size, tr("Each size"), 1) for size in (*sizes, 1, 1)[:3])
    ranks = whole_number(math.prod((a, b, c)), tr("The number of ranks in all"), 1, MAX_RANKS)
    middle = choose(hccl.algorithm_name(between_servers), ["ring", "nhr", "nb"], tr("algorithm between A3 servers"))
    top = schedule("allreduce", between_superpods, c)
    n = top.chunks  # chunk (i, j, k) is number (i·b + j)·n + k, and rank (i, j, s) is number i + a·(j + b·s)

    def inside(operator: str) -> Steps:
        return [
            [
                Transfer(first + t.src, first + t.dst, _expanded(t.chunks, 0, b * n), t.reduce)
                for first, t in product(range(0, ranks, a), step)
            ]
            for step in schedule(operator, "ring", a).steps
        ]

    def across_servers(operator: str) -> Steps:
        return [
            [
                Transfer(i + a * (t.src + b * s), i + a * (t.dst + b * s), _expanded(t.chunks, i * b, n), t.reduce)
                for i, s, t in product(range(a), range(c), step)
            ]
            for step in schedule(operator, middle, b).steps
        ]

    across_superpods = [
        [
            Transfer(
                i + a * (j + b * t.src), i + a * (j + b * t.dst), _expanded(t.chunks, (i * b + j) * n, 1), t.reduce
            )
            for i, j, t in product(range(a), range(b), step)
        ]
        for step in top.steps
    ]
    steps = inside("reducescatter") + across_servers("reducescatter") + across_superpods
    steps += across_servers("allgather") + inside("allgather")
    name = f"levels ({', '.join(['ring', hccl.TITLES[middle], hccl.TITLES[top.algorithm]][: len(sizes)])})"
    frame = Schedule("allreduce", ranks, [], algorithm=name, chunks=a * b * n, levels=(a, b, c)[: len(sizes)])
    return frame._built_by(steps.copy)


def _expanded(chunks: Sequence[int], first: int, each: int) -> tuple[int, ...]:
    """One level's chunks, as chunks of the whole vector."""
    return tuple((first + chunk) * each + part for chunk in chunks for part in range(each))

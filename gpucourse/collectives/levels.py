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
    levels = tuple(whole_number(size, tr("Each size"), 1) for size in sizes)
    ranks = whole_number(math.prod(levels), tr("The number of ranks in all"), 1, MAX_RANKS)
    slots, servers, superpods = (*levels, 1, 1)[:3]  # a level that is left out has size 1
    middle = choose(hccl.algorithm_name(between_servers), ["ring", "nhr", "nb"], tr("algorithm between A3 servers"))
    top = schedule("allreduce", between_superpods, superpods)

    # Each level cuts up one chunk of the level inside it. A slot is a rank's number in its server.
    def rank(slot: int, server: int, superpod: int) -> int:
        return slot + slots * (server + servers * superpod)

    def inside_servers(operator: str) -> Steps:
        return [
            [
                Transfer(
                    rank(t.src, server, superpod),
                    rank(t.dst, server, superpod),
                    _expanded(t.chunks, first=0, each=servers * top.chunks),
                    t.reduce,
                )
                for superpod, server, t in product(range(superpods), range(servers), step)
            ]
            for step in schedule(operator, "ring", slots).steps
        ]

    def across_servers(operator: str) -> Steps:
        return [
            [
                Transfer(
                    rank(slot, t.src, superpod),
                    rank(slot, t.dst, superpod),
                    _expanded(t.chunks, first=slot * servers, each=top.chunks),
                    t.reduce,
                )
                for slot, superpod, t in product(range(slots), range(superpods), step)
            ]
            for step in schedule(operator, middle, servers).steps
        ]

    across_superpods = [
        [
            Transfer(
                rank(slot, server, t.src),
                rank(slot, server, t.dst),
                _expanded(t.chunks, first=(slot * servers + server) * top.chunks, each=1),
                t.reduce,
            )
            for slot, server, t in product(range(slots), range(servers), step)
        ]
        for step in top.steps
    ]
    steps = [
        *inside_servers("reducescatter"),
        *across_servers("reducescatter"),
        *across_superpods,
        *across_servers("allgather"),
        *inside_servers("allgather"),
    ]
    titles = ["ring", hccl.TITLES[middle], hccl.TITLES[top.algorithm]]
    name = f"levels ({', '.join(titles[: len(levels)])})"
    empty = Schedule("allreduce", ranks, [], algorithm=name, chunks=slots * servers * top.chunks, levels=levels)
    return empty._built_by(steps.copy)


def _expanded(chunks: Sequence[int], first: int, each: int) -> tuple[int, ...]:
    """One level's chunks, as chunks of the whole vector."""
    return tuple((first + chunk) * each + part for chunk in chunks for part in range(each))

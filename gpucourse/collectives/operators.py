"""What each collective operator starts from and must end with, whatever the algorithm."""

from dataclasses import dataclass
from typing import Literal

from gpucourse.text.language import tr
from gpucourse.text.spelling import choose

# Who holds which chunks: every rank all of them, each rank its own, or the root all of them. AlltoAll has a chunk for
# each pair of ranks: number i·p + j goes from sender i to receiver j.
Holding = Literal["all", "own", "root", "sender", "receiver"]


@dataclass(frozen=True)
class Collective:
    title: str
    before: Holding
    after: Holding
    uneven: bool = False  # whether chunk sizes come from `counts`

    @property
    def reduces(self) -> bool:
        return self.before == "all"

    @property
    def rooted(self) -> bool:
        return "root" in (self.before, self.after)


OPERATORS = {
    "reducescatter": Collective("ReduceScatter", "all", "own"),
    "allgather": Collective("AllGather", "own", "all"),
    "allreduce": Collective("AllReduce", "all", "all"),
    "reduce": Collective("Reduce", "all", "root"),
    "broadcast": Collective("Broadcast", "root", "all"),
    "scatter": Collective("Scatter", "root", "own"),
    "reducescatterv": Collective("ReduceScatterV", "all", "own", uneven=True),
    "allgatherv": Collective("AllGatherV", "own", "all", uneven=True),
    "alltoall": Collective("AlltoAll", "sender", "receiver"),
}


def operator_name(typed: object) -> str:
    return choose(typed, OPERATORS, tr("operator"), {"bcast": "broadcast"})


def holder(holding: Holding, chunk: int, root: int, ranks: int) -> int:
    """The one rank that holds a chunk, unless all do."""
    return {"own": chunk, "sender": chunk // ranks, "receiver": chunk % ranks}.get(holding, root)


def holds(holding: Holding, rank: int, chunk: int, root: int, ranks: int) -> bool:
    return holding == "all" or rank == holder(holding, chunk, root, ranks)

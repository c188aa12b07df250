"""Whose contributions a copy of a chunk holds, and the rules that a message must obey."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from gpucourse.collectives.operators import holder, holds
from gpucourse.collectives.plans import Plan
from gpucourse.collectives.transfers import Transfer


class Violation(Enum):
    NOT_HELD = auto()
    ONLY_COPIES = auto()
    COUNTED_TWICE = auto()
    RACE = auto()


class Arrival(NamedTuple):
    """`payload` has bit r set if it includes rank r's contribution. 0 is no data."""

    payload: int
    reduce: bool


def bit_of(rank: int) -> int:
    return 1 << rank


def ranks_in(contributions: int) -> list[int]:
    return [rank for rank in range(contributions.bit_length()) if contributions & bit_of(rank)]


def at_the_start(schedule: Plan, rank: int, chunk: int) -> int:
    return bit_of(rank) if holds(schedule.kind.before, rank, chunk, schedule.root, schedule.ranks) else 0


def complete(schedule: Plan, chunk: int) -> int:
    """The contributions of a finished chunk."""
    if schedule.kind.before == "all":
        return bit_of(schedule.ranks) - 1  # every lower bit
    return bit_of(holder(schedule.kind.before, chunk, schedule.root, schedule.ranks))


def must_end_with(schedule: Plan, rank: int, chunk: int) -> bool:
    return holds(schedule.kind.after, rank, chunk, schedule.root, schedule.ranks)


def violation(schedule: Plan, own: int, arrival: Arrival, first: Arrival) -> Violation | None:
    """`own` is what the receiver has of the chunk. `first` is the first to reach it in this step, perhaps this one."""
    if not arrival.payload:
        return Violation.NOT_HELD
    if arrival.reduce and not schedule.kind.reduces:
        return Violation.ONLY_COPIES
    if arrival.reduce and own & arrival.payload:
        return Violation.COUNTED_TWICE
    if arrival != first and not (arrival.reduce and first.reduce):
        return Violation.RACE
    return None


class Route:
    """The messages that carry one chunk, step by step. Chunks never mix, so each route is right or wrong by itself."""

    def __init__(self, schedule: Plan, chunk: int) -> None:
        self.schedule = schedule
        self.steps: list[list[Transfer]] = [[] for _ in schedule.steps]
        self.start = [at_the_start(schedule, rank, chunk) for rank in range(schedule.ranks)]
        self.complete = complete(schedule, chunk)
        self.receivers = [rank for rank in range(schedule.ranks) if must_end_with(schedule, rank, chunk)]

    def is_right_with(self, steps: Iterable[Sequence[Transfer]]) -> bool:
        held = list(self.start)
        for step in steps:
            firsts: dict[int, Arrival] = {}
            arrivals = [Arrival(held[transfer.src], transfer.reduce) for transfer in step]
            for transfer, arrival in zip(step, arrivals, strict=True):
                own = held[transfer.dst]
                if violation(self.schedule, own, arrival, firsts.setdefault(transfer.dst, arrival)):
                    return False
                held[transfer.dst] = own | arrival.payload if arrival.reduce else arrival.payload
        return all(held[rank] == self.complete for rank in self.receivers)


def routes_of(schedule: Plan) -> list[Route]:
    routes = [Route(schedule, chunk) for chunk in range(schedule.chunks)]
    for index, step in enumerate(schedule.steps):
        for transfer in step:
            for chunk in transfer.chunks:
                routes[chunk].steps[index].append(transfer)
    return routes

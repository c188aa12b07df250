"""Prove a schedule right for all data, by following whose contributions each chunk holds."""

from collections.abc import Iterator
from typing import NamedTuple

from gpucourse.collectives.operators import holder, holds
from gpucourse.collectives.plans import Plan
from gpucourse.collectives.transfers import Transfer
from gpucourse.text.language import joined, tr, tr_count
from gpucourse.text.spelling import commas

# holdings[rank][chunk] has bit r set if that copy of the chunk includes rank r's contribution. 0 is no data.
Holdings = list[list[int]]
SHOWN_RANKS = 8


class ScheduleError(ValueError):
    """A schedule does not perform its operator.

    >>> from gpucourse.collectives import Schedule, Transfer
    >>> try:
    ...     Schedule("allgather", 2, [[Transfer(0, 1, (0,))]]).verify()
    ... except ScheduleError as error:
    ...     print(error)
    Rank 0 ends without chunk 1.
    """


class Fault(NamedTuple):
    """`step` counts from 1. A fault that shows only at the end has no `transfer`, and marks the cell that is incomplete."""

    message: str
    step: int
    transfer: Transfer | None
    cell: tuple[int, int]  # rank and chunk


def bit_of(rank: int) -> int:
    return 1 << rank


def ranks_in(contributions: int) -> list[int]:
    return [rank for rank in range(contributions.bit_length()) if contributions & bit_of(rank)]


def complete(schedule: Plan, chunk: int) -> int:
    """The contributions of a finished chunk."""
    if schedule.kind.before == "all":
        return bit_of(schedule.ranks) - 1  # every lower bit
    return bit_of(holder(schedule.kind.before, chunk, schedule.root, schedule.ranks))


def follow(schedule: Plan) -> Iterator[tuple[Holdings, list[Fault]]]:
    """The holdings at the start and after each step, with whatever was wrong with that step. The holdings are one
    list, changed in place."""
    schedule.require_room()
    holdings = [
        [
            bit_of(rank) if holds(schedule.kind.before, rank, chunk, schedule.root, schedule.ranks) else 0
            for chunk in range(schedule.chunks)
        ]
        for rank in range(schedule.ranks)
    ]
    yield holdings, []
    for number, step in enumerate(schedule.steps, 1):
        faults = []
        arrived: dict[tuple[int, int], tuple[int, bool]] = {}
        in_flight = [(transfer, chunk, holdings[transfer.src][chunk]) for transfer in step for chunk in transfer.chunks]
        for transfer, chunk, payload in in_flight:
            src, dst, _, reduce = transfer
            own = holdings[dst][chunk]
            name = schedule.chunk_name(chunk)
            message = ""
            first, combined = arrived.setdefault((dst, chunk), (payload, reduce))
            if not payload:
                message = tr(
                    "In step {number}, rank {src} sends chunk {chunk} to rank {dst}, but does not hold it yet.",
                    number=number,
                    src=src,
                    chunk=name,
                    dst=dst,
                )
            elif reduce and not schedule.kind.reduces:
                message = tr(
                    "In step {number}, rank {dst} combines chunk {chunk} with its own, but {operator} only copies. "
                    "Use reduce=False.",
                    number=number,
                    dst=dst,
                    chunk=name,
                    operator=schedule.kind.title,
                )
            elif reduce and own & payload:
                message = tr_count(
                    "In step {number}, rank {dst} adds rank {src}'s chunk {chunk} to its own, which counts "
                    "the contribution of rank {ranks} twice.",
                    "In step {number}, rank {dst} adds rank {src}'s chunk {chunk} to its own, which counts "
                    "the contributions of ranks {ranks} twice.",
                    (own & payload).bit_count(),
                    number=number,
                    dst=dst,
                    src=src,
                    chunk=name,
                    ranks=_listed(own & payload),
                )
            elif not (reduce and combined) and (first, combined) != (payload, reduce):
                message = tr(
                    "In step {number}, rank {dst} gets chunk {chunk} twice, and one message replaces it. "
                    "Nothing says which arrives first. Combine both, or use two steps.",
                    number=number,
                    dst=dst,
                    chunk=name,
                )
            if message:
                faults.append(Fault(message, number, transfer, (dst, chunk)))
            holdings[dst][chunk] = own | payload if reduce else payload
        yield holdings, faults


def verify(schedule: Plan) -> None:
    if fault := first_fault(schedule):
        raise ScheduleError(fault.message)


def first_fault(schedule: Plan) -> Fault | None:
    holdings: Holdings = []
    for holdings, faults in follow(schedule):  # noqa: B007
        if faults:
            return faults[0]
    return _fault_at_the_end(schedule, holdings)


def _fault_at_the_end(schedule: Plan, holdings: Holdings) -> Fault | None:
    incomplete = [
        (rank, chunk)
        for rank, row in enumerate(holdings)
        for chunk, held in enumerate(row)
        if holds(schedule.kind.after, rank, chunk, schedule.root, schedule.ranks) and held != complete(schedule, chunk)
    ]
    if not incomplete:
        return None
    finished_on = {
        chunk: rank
        for rank, row in enumerate(holdings)
        for chunk, held in enumerate(row)
        if held == complete(schedule, chunk)
    }
    lacking = {
        chunk: complete(schedule, chunk) & ~holdings[rank][chunk]
        for rank, chunk in incomplete
        if chunk not in finished_on
    }
    if schedule.kind.reduces and (copy := _first_harmful_copy(schedule, lacking)):
        return copy
    rank, chunk = incomplete[0]
    name, missing = schedule.chunk_name(chunk), complete(schedule, chunk) & ~holdings[rank][chunk]
    message = tr("Rank {rank} ends without chunk {chunk}.", rank=rank, chunk=name)
    if holdings[rank][chunk]:
        message = tr_count(
            "Rank {rank} ends with chunk {chunk} still lacking the contribution of rank {ranks}.",
            "Rank {rank} ends with chunk {chunk} still lacking the contributions of ranks {ranks}.",
            missing.bit_count(),
            rank=rank,
            chunk=name,
            ranks=_listed(missing),
        )
    if schedule.kind.reduces and chunk in finished_on:
        message = joined([message, tr("That chunk is complete, but on rank {rank}.", rank=finished_on[chunk])])
    return Fault(message, len(schedule.steps), None, (rank, chunk))


def _first_harmful_copy(schedule: Plan, lacking: dict[int, int]) -> Fault | None:
    """A copy where an add belongs: it wipes out contributions that the chunk still lacks at the end."""
    for number, (step, (holdings, _)) in enumerate(zip(schedule.steps, follow(schedule), strict=False), 1):
        for transfer, chunk in ((t, c) for t in step for c in t.chunks if not t.reduce and c in lacking):
            own, payload = holdings[transfer.dst][chunk], holdings[transfer.src][chunk]
            lost = own & ~payload
            is_disjoint = not own & payload
            if lost and (own & lacking[chunk] or is_disjoint):
                message = tr_count(
                    "In step {number}, rank {src} copies chunk {chunk} over rank {dst}'s own, which loses "
                    "the contribution of rank {ranks}. To add the two, use reduce=True.",
                    "In step {number}, rank {src} copies chunk {chunk} over rank {dst}'s own, which loses "
                    "the contributions of ranks {ranks}. To add the two, use reduce=True.",
                    lost.bit_count(),
                    number=number,
                    src=transfer.src,
                    chunk=chunk,
                    dst=transfer.dst,
                    ranks=_listed(lost),
                )
                return Fault(message, number, transfer, (transfer.dst, chunk))
    return None


def _listed(contributions: int) -> str:
    ranks = ranks_in(contributions)
    shown = [str(rank) for rank in ranks[:SHOWN_RANKS]]
    if len(ranks) > SHOWN_RANKS:
        shown.append("…")
    return commas(shown)

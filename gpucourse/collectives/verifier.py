"""Prove a schedule right for all data, by following whose contributions each chunk holds."""

from collections.abc import Iterator
from typing import NamedTuple

from gpucourse.collectives.contributions import (
    Arrival,
    Violation,
    at_the_start,
    complete,
    must_end_with,
    ranks_in,
    violation,
)
from gpucourse.collectives.plans import Plan
from gpucourse.collectives.repairs import LossyCopy, Repair, RepairSearch, Wiring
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
    Rank 0 ends without chunk 1. One more message makes the schedule right: `1→0:1` in step 1.
    """


class Fault(NamedTuple):
    """`step` counts from 1. A message that is missing, and a fault that shows only at the end, have no `transfer`."""

    message: str
    step: int
    transfer: Transfer | None
    cell: tuple[int, int]  # rank and chunk


def follow(schedule: Plan) -> Iterator[tuple[Holdings, list[Fault]]]:
    """The holdings at the start and after each step, with whatever was wrong with that step. The holdings are one
    list, changed in place."""
    schedule.require_room()
    holdings = [
        [at_the_start(schedule, rank, chunk) for chunk in range(schedule.chunks)] for rank in range(schedule.ranks)
    ]
    yield holdings, []
    for number, step in enumerate(schedule.steps, 1):
        faults = []
        firsts: dict[tuple[int, int], Arrival] = {}
        in_flight = [(transfer, chunk, holdings[transfer.src][chunk]) for transfer in step for chunk in transfer.chunks]
        for transfer, chunk, payload in in_flight:
            cell, arrival = (transfer.dst, chunk), Arrival(payload, transfer.reduce)
            own = holdings[transfer.dst][chunk]
            if broken := violation(schedule, own, arrival, firsts.setdefault(cell, arrival)):
                message = _violation_text(schedule, broken, number, transfer, chunk, own & payload)
                faults.append(Fault(message, number, transfer, cell))
            holdings[transfer.dst][chunk] = own | payload if transfer.reduce else payload
        yield holdings, faults


def _violation_text(schedule: Plan, broken: Violation, number: int, transfer: Transfer, chunk: int, twice: int) -> str:
    fields = {"number": number, "dst": transfer.dst, "chunk": schedule.chunk_name(chunk)}
    if broken is Violation.NOT_HELD:
        return tr(
            "In step {number}, rank {src} sends chunk {chunk} to rank {dst}, but does not hold it yet.",
            src=transfer.src,
            **fields,
        )
    if broken is Violation.ONLY_COPIES:
        return tr(
            "In step {number}, rank {dst} combines chunk {chunk} with its own, but {operator} only copies. "
            "Use reduce=False.",
            operator=schedule.kind.title,
            **fields,
        )
    if broken is Violation.COUNTED_TWICE:
        return tr_count(
            "In step {number}, rank {dst} adds rank {src}'s chunk {chunk} to its own, which counts "
            "the contribution of rank {ranks} twice.",
            "In step {number}, rank {dst} adds rank {src}'s chunk {chunk} to its own, which counts "
            "the contributions of ranks {ranks} twice.",
            twice.bit_count(),
            src=transfer.src,
            ranks=_listed(twice),
            **fields,
        )
    return tr(
        "In step {number}, rank {dst} gets chunk {chunk} twice, and one message replaces it. "
        "Nothing says which arrives first.",
        **fields,
    )


def verify(schedule: Plan) -> None:
    if fault := first_fault(schedule):
        raise ScheduleError(fault.message)


def first_fault(schedule: Plan, allowed: Wiring | None = None) -> Fault | None:
    """It names a cure only after trying it. Otherwise it says where the fault shows, which is all that is certain."""
    symptom = _first_symptom(schedule)
    if symptom is None:
        return None
    search = RepairSearch(schedule, allowed)
    copy = search.copy_that_should_add()
    if copy and copy.step <= symptom.step:
        return _lost_by_a_copy(copy, search.has_a_rival(copy))
    if repair := search.only_repair():
        return _with_repair(schedule, symptom, repair, search.broken)
    transfer = symptom.transfer
    if transfer is None or symptom.step == 1 or (transfer.reduce and not schedule.kind.reduces):
        return symptom
    return symptom._replace(message=joined([symptom.message, tr("The cause is in this step or an earlier one.")]))


def _first_symptom(schedule: Plan) -> Fault | None:
    holdings: Holdings = []
    for holdings, faults in follow(schedule):  # noqa: B007
        if faults:
            return faults[0]
    return _fault_at_the_end(schedule, holdings)


def _with_repair(schedule: Plan, symptom: Fault, repair: Repair, broken: tuple[int, ...]) -> Fault:
    number, old, new = repair
    if old and new:
        cure = tr(
            "One change makes the schedule right: in step {number}, send `{new}` instead of `{old}`.",
            number=number,
            old=old,
            new=new,
        )
    elif old:
        cure = tr("One change makes the schedule right: in step {number}, leave out `{old}`.", number=number, old=old)
    else:
        cure = tr("One more message makes the schedule right: `{new}` in step {number}.", number=number, new=new)
    marked = old or new
    assert marked is not None
    chunk = next((chunk for chunk in marked.chunks if chunk in broken), marked.chunks[0])
    return Fault(joined([symptom.message, cure]), number, old, (marked.dst, chunk))


def _fault_at_the_end(schedule: Plan, holdings: Holdings) -> Fault | None:
    incomplete = [
        (rank, chunk)
        for rank, row in enumerate(holdings)
        for chunk, held in enumerate(row)
        if must_end_with(schedule, rank, chunk) and held != complete(schedule, chunk)
    ]
    if not incomplete:
        return None
    finished_on = {
        chunk: rank
        for rank, row in enumerate(holdings)
        for chunk, held in enumerate(row)
        if held == complete(schedule, chunk)
    }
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


def _lost_by_a_copy(copy: LossyCopy, may_be_right: bool) -> Fault:
    message = tr_count(
        "In step {number}, rank {src} copies chunk {chunk} over rank {dst}'s own, which loses "
        "the contribution of rank {ranks}.",
        "In step {number}, rank {src} copies chunk {chunk} over rank {dst}'s own, which loses "
        "the contributions of ranks {ranks}.",
        copy.lost.bit_count(),
        number=copy.step,
        src=copy.transfer.src,
        chunk=copy.chunk,
        dst=copy.transfer.dst,
        ranks=_listed(copy.lost),
    )
    cure = tr("To add the two, use reduce=True.")
    if may_be_right:
        cure = tr("Either this message lacks reduce=True, or an earlier one is wrong or missing.")
    return Fault(joined([message, cure]), copy.step, copy.transfer, (copy.transfer.dst, copy.chunk))


def _listed(contributions: int) -> str:
    ranks = ranks_in(contributions)
    shown = [str(rank) for rank in ranks[:SHOWN_RANKS]]
    if len(ranks) > SHOWN_RANKS:
        shown.append("…")
    return commas(shown)

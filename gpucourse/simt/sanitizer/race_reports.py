"""Turn conflicts between accesses into one hazard for each line, worded for a beginner."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import Ints, Space
from gpucourse.simt.launch import Launch
from gpucourse.simt.results import Race, Touch
from gpucourse.simt.sanitizer.hazard_log import HazardLog
from gpucourse.simt.sanitizer.messages import HazardText
from gpucourse.simt.spellings import Spellings
from gpucourse.text.findings import sentences

TEXTS = {
    (Op.STORE, Op.STORE): HazardText.WRITE_AND_WRITE,
    (Op.STORE, Op.LOAD): HazardText.WRITE_AND_READ,
    (Op.STORE, Op.ATOMIC): HazardText.WRITE_AND_ATOMIC,
    (Op.LOAD, Op.ATOMIC): HazardText.READ_AND_ATOMIC,
}


class Conflict(NamedTuple):
    """Two sites that race: a thread of each and a cell as the example, and all the cells on which they do."""

    one: Operation
    other: Operation
    one_thread: int
    other_thread: int
    cell: int
    cells: Ints


def can_conflict(one: Operation, other: Operation) -> bool:
    return one.kind != other.kind or one.kind is Op.STORE


@dataclass
class _Found:
    example: Race
    places: list[Ints]


class RaceReports:
    def __init__(self, launch: Launch, blocks_run: list[int] | None) -> None:
        """Threads are numbered in the order in which they ran, and `blocks_run` gives that unless it is the grid's."""
        self._launch, self._blocks_run = launch, range(launch.blocks) if blocks_run is None else blocks_run
        self._found: dict[Line, _Found] = {}

    def add(self, conflict: Conflict, address: int, places: Ints) -> None:
        """`address` is the example's, and `places` number the raced elements, uniquely in the whole launch."""
        threads = self._launch.threads_per_block
        touches = [
            Touch(site, thread % threads, self._blocks_run[thread // threads])
            for site, thread in [(conflict.one, conflict.one_thread), (conflict.other, conflict.other_thread)]
        ]
        # The hazard goes to the plain write, or else to the plain read: that is the line to mend.
        touches.sort(
            key=lambda t: ([Op.STORE, Op.LOAD, Op.ATOMIC].index(t.site.kind), -t.site.line.number, t.block, t.thread)
        )
        race = Race(touches[0], touches[1], address)
        found = self._found.setdefault(race.first.site.line, _Found(race, []))
        found.example = min(found.example, race, key=_rank)
        found.places.append(places)
        if len(found.places) > 64:
            found.places = [np.unique(np.concatenate(found.places))]

    def collect(
        self,
        hazards: HazardLog,
        element: Callable[[Race], str],
        unchecked: Collection[Space | None],
        loop_barriers: Collection[Line],
        spellings: Spellings,
    ) -> tuple[Race, ...]:
        """Report the races, but for those in the memory spaces that are `unchecked`."""
        races = []
        for line, found in sorted(self._found.items(), key=lambda item: item[0].number):
            first, second, _ = race = found.example
            if first.site.space in unchecked:
                continue
            there = second.site.line
            on_line = HazardText.ON_LINE(number=there.number, source=there.text.strip())
            if there.header:
                on_line = HazardText.ON_LINE_OF_HEADER(
                    number=there.number, header=there.header, source=there.text.strip()
                )
            hazards.report(
                "race",
                line,
                len(np.unique(np.concatenate(found.places))),
                (first.thread, first.block),
                TEXTS[first.site.kind, second.site.kind],
                element=element(race),
                other=self._launch.name_thread(second.thread, second.block),
                where=HazardText.ON_THE_SAME_LINE() if there is line else on_line,
                cure=_cure(race, loop_barriers, spellings),
            )
            races.append(race)
        return tuple(races)

    def spaces(self) -> set[Space | None]:
        return {found.example.first.site.space for found in self._found.values()}


def _rank(race: Race) -> tuple[int, ...]:
    """Which example to show. It must not depend on the order in which they were found."""
    first, second = race.first, race.second
    # One between blocks comes first, because no barrier can cure it.
    nearness = (first.block == second.block, min(first.block, second.block), race.address)
    return (*nearness, second.site.line.number, second.site.kind is Op.STORE, first.thread, second.thread)


def _cure(race: Race, loop_barriers: Collection[Line], spellings: Spellings) -> str:
    first, second = race.first, race.second
    same_line = first.site.line is second.site.line
    if same_line and first.site.text == second.site.text and second.site.kind is Op.LOAD:
        return HazardText.USE_AN_ATOMIC(atomic_add=spellings.atomic_add)
    if same_line and second.site.kind is Op.STORE:
        return HazardText.ONE_WRITER()
    if first.block != second.block:
        return HazardText.BLOCKS_HAVE_NO_ORDER()
    if same_line:
        return HazardText.READ_THEN_WRITE(barrier=spellings.barrier)
    upper, lower = sorted([first.site.line, second.site.line], key=lambda line: line.number)
    for barrier in loop_barriers:
        if upper.function == barrier.function == lower.function and upper.number < barrier.number < lower.number:
            return HazardText.ADD_A_SECOND_BARRIER(number=barrier.number, barrier=spellings.barrier)
    if first.thread // WARP_SIZE == second.thread // WARP_SIZE:
        return sentences(HazardText.ADD_A_BARRIER(barrier=spellings.barrier), HazardText.A_WARP_ORDERS_NOTHING())
    return HazardText.ADD_A_BARRIER(barrier=spellings.barrier)

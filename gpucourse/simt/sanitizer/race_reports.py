"""Turn conflicts between accesses into one hazard for each line, worded for a beginner."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import Ints, Space
from gpucourse.simt.launch import Launch
from gpucourse.simt.results import Race, RaceAccess
from gpucourse.simt.sanitizer.hazard_log import HazardLog
from gpucourse.simt.sanitizer.messages import HazardText
from gpucourse.simt.spellings import Spellings
from gpucourse.text.findings import sentences

# The hazard goes to the plain write, or else to the plain read: that is the line to mend.
BLAME_ORDER = [Op.STORE, Op.LOAD, Op.ATOMIC]
TEXTS = {
    (Op.STORE, Op.STORE): HazardText.WRITE_AND_WRITE,
    (Op.STORE, Op.LOAD): HazardText.WRITE_AND_READ,
    (Op.STORE, Op.ATOMIC): HazardText.WRITE_AND_ATOMIC,
    (Op.LOAD, Op.ATOMIC): HazardText.READ_AND_ATOMIC,
}
MAX_UNMERGED = 64  # arrays of raced elements, for one line


class Conflict(NamedTuple):
    """Two sites that race: a thread of each and a cell as the example, and all the cells on which they do."""

    one: Operation
    other: Operation
    one_thread: int
    other_thread: int
    cell: int
    cells: Ints


def can_conflict(one: Operation, other: Operation) -> bool:
    """Two loads cannot, nor can two atomics."""
    return one.kind != other.kind or one.kind is Op.STORE


@dataclass
class _RacesOfLine:
    example: Race
    elements: list[Ints]

    def distinct_elements(self) -> Ints:
        return np.unique(np.concatenate(self.elements))


class RaceReports:
    def __init__(self, launch: Launch, blocks_run: list[int] | None) -> None:
        """Threads are numbered in the order in which they ran, and `blocks_run` gives that unless it is the grid's."""
        self._launch = launch
        self._blocks_run = range(launch.blocks) if blocks_run is None else blocks_run
        self._by_line: dict[Line, _RacesOfLine] = {}

    def add(self, conflict: Conflict, address: int, elements: Ints) -> None:
        """`address` is the example's, and `elements` number the raced ones, uniquely in the whole launch."""
        one = self._access(conflict.one, conflict.one_thread)
        other = self._access(conflict.other, conflict.other_thread)
        blamed, second = sorted([one, other], key=_blame_rank)
        race = Race(blamed, second, address)
        found = self._by_line.setdefault(blamed.site.line, _RacesOfLine(race, []))
        found.example = min(found.example, race, key=_example_rank)
        found.elements.append(elements)
        if len(found.elements) > MAX_UNMERGED:
            found.elements = [found.distinct_elements()]

    def spaces(self) -> set[Space | None]:
        return {found.example.first.site.space for found in self._by_line.values()}

    def collect(
        self,
        hazards: HazardLog,
        name_element: Callable[[Operation, int], str],
        unchecked: Collection[Space | None],
        loop_barriers: Collection[Line],
        spellings: Spellings,
    ) -> tuple[Race, ...]:
        """Report the races, but for those in the memory spaces that are `unchecked`."""
        races = []
        for line in sorted(self._by_line, key=lambda line: line.number):
            found = self._by_line[line]
            race = found.example
            first, second = race.first, race.second
            if first.site.space in unchecked:
                continue
            hazards.report(
                "race",
                line,
                len(found.distinct_elements()),
                (first.thread, first.block),
                TEXTS[first.site.kind, second.site.kind],
                element=name_element(first.site, race.address),
                other=self._launch.name_thread(second.thread, second.block),
                where=_where(second.site.line, seen_from=line),
                cure=_advice(race, loop_barriers, spellings, self._launch.warp_size),
            )
            races.append(race)
        return tuple(races)

    def _access(self, site: Operation, thread_in_launch: int) -> RaceAccess:
        index, thread = divmod(thread_in_launch, self._launch.threads_per_block)
        return RaceAccess(site, thread, self._blocks_run[index])


def _blame_rank(access: RaceAccess) -> tuple[int, ...]:
    return BLAME_ORDER.index(access.site.kind), -access.site.line.number, access.block, access.thread


def _example_rank(race: Race) -> tuple[int, ...]:
    """Which example to show. It must not depend on the order in which they were found."""
    first, second = race.first, race.second
    return (
        first.block == second.block,  # one between blocks comes first, because no barrier can mend it
        min(first.block, second.block),
        race.address,
        second.site.line.number,
        second.site.kind is Op.STORE,
        first.thread,
        second.thread,
    )


def _where(line: Line, seen_from: Line) -> str:
    if line is seen_from:
        return HazardText.ON_THE_SAME_LINE()
    if line.header:
        return HazardText.ON_LINE_OF_HEADER(number=line.number, header=line.header, source=line.text.strip())
    return HazardText.ON_LINE(number=line.number, source=line.text.strip())


def _advice(race: Race, loop_barriers: Collection[Line], spellings: Spellings, warp_size: int) -> str:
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
    if first.thread // warp_size == second.thread // warp_size:
        return sentences(HazardText.ADD_A_BARRIER(barrier=spellings.barrier), HazardText.A_WARP_ORDERS_NOTHING())
    return HazardText.ADD_A_BARRIER(barrier=spellings.barrier)

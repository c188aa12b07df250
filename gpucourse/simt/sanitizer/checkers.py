"""Watch every access to memory that the kernel can change, for races and for reads of what nobody wrote."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from gpucourse.simt.arguments import Arguments
from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import SPACE_TAGS, Ints, Mask, Region, Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.launch import Launch
from gpucourse.simt.memory.patterns import Patterns, Request
from gpucourse.simt.memory.storage import LocalMemory, Memory
from gpucourse.simt.program import Program
from gpucourse.simt.sanitizer.access_log import Entry, Extent
from gpucourse.simt.sanitizer.race_reports import Conflict, RaceReports
from gpucourse.simt.sanitizer.races import RaceCheck

WIDEST_CELL = 8
MAX_PUT_OFF = 4_000_000  # lanes' accesses to shared memory that are kept as they came
MAX_KNOWN = 100_000


def cell_sizes(program: Program, arguments: Arguments) -> dict[Region, int]:
    """Memory is watched in cells. Regions that may overlap get one cell size, which divides all their accesses.
    Regions that nothing writes need no watching, and are left out."""
    families = [set(names) for names in arguments.overlapping]
    for region in program.accessed:
        related = [family for family in families if family & region.roots]
        families = [family for family in families if family not in related] + [set(region.roots).union(*related)]
    sizes: dict[Region, int] = {}
    for family in families:
        members = [region for region in program.accessed if region.roots & family]
        cell = math.gcd(WIDEST_CELL, *(size for r in members for size in (program.accessed[r] if r.aligned else [1])))
        sizes |= {region: cell for region in members if region.space != "global" or family & program.written}
    return sizes


# One access by many lanes: where in the source, its pattern and shift, and the values of a store.
Visit = tuple[Operation, Request, int, Value]


class WrittenCheck:
    """Knows which cells of shared or local memory have been written."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._maps: dict[int, Mask] = {}
        self._known: set[tuple[int, int]] = set()  # patterns and shifts of which every cell is

    def touch(self, visit: Visit, cell: int) -> Value:
        """Return which lanes read what nobody has written, or None if surely none did."""
        site, request, shift, _ = visit
        if (request.serial, shift) in self._known:
            return None
        memory, written, scale, unwritten = self._memory, self._map(cell), cell.bit_length() - 1, None
        for at in range(shift, shift + site.size, cell):
            if site.kind is not Op.STORE and not (found := memory.read(written, request, at, scale)).all():
                unwritten = ~found if unwritten is None else unwritten | ~found
            if site.kind is not Op.LOAD:
                memory.write(written, request, at, scale, np.True_)
        if unwritten is not None and request.lanes.live(unwritten)[1]:
            return unwritten
        if len(self._known) > MAX_KNOWN:
            self._known.clear()
        self._known.add((request.serial, shift))
        return None

    def forget(self, lanes: Lanes, span: range) -> None:
        """These bytes of local memory are a new array."""
        memory = self._memory
        assert isinstance(memory, LocalMemory)
        self._known.clear()
        unit = memory.unit
        for cell in list(self._maps):
            rows = self._map(cell).reshape(-1, memory.layout.size, max(1, unit // cell))
            within = slice(span.start % unit // cell, (span.start % unit + len(span)) // cell)
            threads = slice(None) if lanes.is_everyone else lanes.ids
            rows[span.start // unit : -(-span.stop // unit), threads, within] = False

    def _map(self, cell: int) -> Mask:
        cells, known = len(self._memory.data) // cell, self._maps.get(cell)
        if known is None or len(known) < cells:  # a recursion makes local memory grow
            self._maps[cell] = np.zeros(cells, np.bool_) if known is None else np.pad(known, (0, cells - len(known)))
        return self._maps[cell]


class Watch:
    """Watches one allocation of global memory, for a whole launch."""

    def __init__(self, memory: Memory, program: Program, launch: Launch, reports: RaceReports) -> None:
        self._memory, self._launch, self._reports = memory, launch, reports
        self._has_syncwarp = Op.SYNCWARP in program.code.kinds
        self._across_blocks = True
        self.races: dict[int, RaceCheck] = {}

    def touch(self, visit: Visit, cell: int, first_thread: int) -> Value:
        """Note an access. Return which lanes read what nobody has written, or None if surely none did."""
        if cell not in self.races:
            cells, report = -(-len(self._memory.data) // cell), self._reporter(cell)
            self.races[cell] = RaceCheck(self._launch, cells, self._across_blocks, self._has_syncwarp, report)
        site, request, shift, stored = visit
        extent = Extent(request, shift, first_thread) if self._across_blocks else None
        for part, values in enumerate(_in_cells(request.lanes, stored, site.size // cell, cell)):
            cells_touched = self._memory.flat(request, shift + part * cell, cell.bit_length() - 1)
            self.races[cell].add(Entry(site, cells_touched, request.lanes.ids, first_thread, values, extent))
        return None

    def syncwarp(self, first_thread: int, masks: Ints, alive: Ints) -> None:
        for check in self.races.values():
            check.syncwarp(first_thread, masks, alive)

    def barrier(self, first_block: int, passing: Mask | None) -> None:
        for check in self.races.values():
            check.barrier(first_block, passing)

    def _reporter(self, cell: int) -> Callable[[Conflict], None]:
        return partial(_report, self._reports, cell, self._memory.start, 0)


class SharedWatch(Watch):
    """Watches a batch's shared memory.

    Mostly every block makes the same accesses. So they are put off until the next barrier, and if one block's are
    free of races, nobody has to look at the others.
    """

    def __init__(
        self, memory: Memory, program: Program, launch: Launch, reports: RaceReports, patterns: Patterns, first: int
    ) -> None:
        super().__init__(memory, program, launch, reports)
        self._across_blocks, self._patterns, self._first_block = False, patterns, first
        self._written = WrittenCheck(memory)
        self._put_off: list[tuple[Visit, int]] = []
        self._weight = 0
        self._is_logging = False  # whether accesses since the last barrier have gone to the full check

    def touch(self, visit: Visit, cell: int, first_thread: int) -> Value:
        self._put_off.append((visit, cell))
        _, request, _, stored = visit
        self._weight += 256 + (request.few.count if stored is None else request.lanes.count)
        if self._weight > MAX_PUT_OFF:
            self._log()
        return self._written.touch(visit, cell)

    def syncwarp(self, first_thread: int, masks: Ints, alive: Ints) -> None:
        self._log()
        super().syncwarp(first_thread, masks, alive)

    def barrier(self, first_block: int, passing: Mask | None) -> None:
        if passing is not None or self._is_logging or not self._is_surely_race_free():
            self._log()
            super().barrier(first_block, passing)
        self._put_off, self._weight, self._is_logging = [], 0, passing is not None

    def _log(self) -> None:
        logged = set()
        for visit, cell in self._put_off:
            site, request, shift, stored = visit
            key = site, request.serial, shift
            if stored is not None or key not in logged:
                super().touch(visit, cell, self._first_block * self._launch.threads_per_block)
                logged.add(key)
        self._put_off, self._weight, self._is_logging = [], 0, True

    def _is_surely_race_free(self) -> bool:
        kinds = {visit[0].kind for visit, _ in self._put_off}
        if kinds <= {Op.LOAD} or kinds == {Op.ATOMIC}:
            return True
        if any(request.few.layout.blocks > 1 for (_, request, _, _), _ in self._put_off):
            return False
        visits = {(visit[1].serial, visit[2], visit[0].kind): (visit, cell) for visit, cell in self._put_off}
        key, known = tuple(visits), self._patterns.race_free
        return known.get(key) or known.keep(key, self._each_has_its_own(list(visits.values())), len(key))

    def _each_has_its_own(self, visits: list[tuple[Visit, int]]) -> bool:
        """Whether no thread of one block touches a cell that another writes."""
        cell = min(cell for _, cell in visits)
        owners = np.zeros(self._memory.stop // cell, np.int64)
        touches = [
            (site.kind, (request.few_offsets + at) // cell, request.few.thread + 1)
            for (site, request, shift, _), _ in visits
            for at in range(shift, shift + site.size, cell)
        ]
        for kind, cells, threads in touches:
            if kind is not Op.LOAD:
                owners[cells] = threads
        return not any(((found := owners[cells]) * (found - threads)).any() for _, cells, threads in touches)

    def _reporter(self, cell: int) -> Callable[[Conflict], None]:
        each = self._memory.stop
        return partial(_report, self._reports, cell, SPACE_TAGS["shared"] + self._first_block * each, each)


class LocalWatch(Watch):
    """No other thread can reach a thread's local memory, so it has no races."""

    def __init__(self, memory: Memory, program: Program, launch: Launch, reports: RaceReports) -> None:
        super().__init__(memory, program, launch, reports)
        self.written = WrittenCheck(memory)

    def touch(self, visit: Visit, cell: int, first_thread: int) -> Value:
        return self.written.touch(visit, cell)


def _report(reports: RaceReports, cell: int, start: int, each_block: int, conflict: Conflict) -> None:
    address, widest = conflict.cell * cell, max(conflict.one.size, conflict.other.size)
    places = (start + conflict.cells * cell) // widest * widest
    reports.add(conflict, address % each_block if each_block else start + address, places)


def _in_cells(lanes: Lanes, stored: Value, parts: int, cell: int) -> Iterator[Value]:
    """For each cell that an element covers, the part of the lanes' values in it."""
    values = lanes.flat(stored) if stored is not None and (stored.ndim or parts > 1) else stored
    for part in range(parts):
        yield values if values is None or parts == 1 else values.view(f"u{cell}")[part::parts].copy()

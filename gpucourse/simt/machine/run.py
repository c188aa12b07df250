"""The state of a launch that outlives a batch: global memory, and all that is found or recorded."""

import math
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

from gpucourse.hardware import GPU
from gpucourse.simt.arguments import Arguments, element_name
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import Ints, Space, Value
from gpucourse.simt.launch import Launch
from gpucourse.simt.memory.footprint import Footprint
from gpucourse.simt.memory.patterns import patterns_for
from gpucourse.simt.memory.storage import Memory
from gpucourse.simt.program import Program, round_up
from gpucourse.simt.results import Race
from gpucourse.simt.samples import Sample
from gpucourse.simt.sanitizer.checkers import Watch, cell_sizes
from gpucourse.simt.sanitizer.hazard_log import HazardLog
from gpucourse.simt.sanitizer.messages import Remark
from gpucourse.simt.sanitizer.race_reports import RaceReports
from gpucourse.text.findings import Finding
from gpucourse.text.spelling import counted

MAX_ITERATIONS = 1_000_000


@dataclass(frozen=True)
class Limits:
    max_iterations: int = MAX_ITERATIONS  # of one run of a loop that need not end
    loop_seconds: float | None = None
    total_iterations: float = math.inf  # of all loops together


class Run:
    def __init__(
        self,
        program: Program,
        launch: Launch,
        arguments: Arguments,
        gpu: GPU,
        limits: Limits,
        tick: Callable[[], None],
        in_part: bool,
    ) -> None:
        self.program, self.launch, self.arguments, self.limits, self.tick = program, launch, arguments, limits, tick
        self.lanes_are_independent = gpu.capability >= (7, 0)
        self.shared_bytes = round_up(program.dynamic_shared_start + launch.dynamic_shared)
        self.blocks_run: list[int] | None = [] if in_part else None  # in an estimate, those that ran, in that order
        self.samples: dict[int, Sample] = {}
        self.block_steps: list[tuple[Ints, Value]] = []  # of each batch: its blocks, and the warp steps of each
        self.patterns = patterns_for(program)
        self.hazards = HazardLog(launch)
        self.race_reports = RaceReports(launch, self.blocks_run)
        self.cell_sizes = cell_sizes(program, arguments)
        self.allocations = [Memory(data, start) for start, data in arguments.allocate(program.written)]
        self.watches = {memory: Watch(memory, program, launch, self.race_reports) for memory in self.allocations}
        self.footprints: dict[tuple[Memory, Op], list[Footprint]] = {}
        for memory in self.allocations:
            loaded, stored = Footprint(memory), Footprint(memory)
            for op, footprints in [(Op.LOAD, [loaded]), (Op.STORE, [stored]), (Op.ATOMIC, [loaded, stored])]:
                self.footprints[memory, op] = footprints
        self.variants: dict[tuple[Operation, Space], Operation] = {}  # of accesses that may go to any space
        self.iterations = self.longest_skip = 0
        self.fenced = self.has_waited = False
        self.spaces_with_atomics: set[Space | None] = set()
        self.undefined_shuffles: set[Line] = set()
        self.unchecked: set[Space | None] = set()
        self.aborts: Counter[Line] = Counter()
        self.raised: BaseException | None = None
        self.printed: list[str] = []
        self.lines_printed = 0

    def order_grid(self) -> None:
        for check in (check for watch in self.watches.values() for check in watch.races.values()):
            check.grid_sync()

    def element(self, site: Operation, address: int) -> str:
        if site.space == "local":
            return element_name(
                self.program.local.arrays.values(), address % round_up(self.program.local.size), site.name
            )
        arrays = self.arguments.placements if site.space == "global" else self.program.shared.arrays
        return element_name(arrays.values(), address, site.name)

    def finish(self, repeated_barriers: Collection[Line]) -> tuple[tuple[Race, ...], list[Finding]]:
        """Report the races. Return their examples, and remarks for the reader."""
        self.order_grid()
        if self.fenced:
            raced = self.race_reports.spaces()
            self.unchecked = raced if self.has_waited else raced & self.spaces_with_atomics
        races = self.race_reports.collect(
            self.hazards,
            lambda race: self.element(race.first.site, race.address),
            self.unchecked,
            repeated_barriers,
            self.program.spellings,
        )
        remarks = [
            Remark.GLOBAL_ORDER_UNCHECKED() if space == "global" else Remark.SHARED_ORDER_UNCHECKED()
            for space in sorted(self.unchecked, key=str)
        ]
        remarks += [
            Remark.THREADS_ENDED(number=line.number, source=line.text.strip(), threads=counted(count, "thread"))
            for line, count in self.aborts.items()
        ]
        remarks += [
            Remark.UNDEFINED_SHUFFLE(number=line.number, source=line.text.strip())
            for line in sorted(self.undefined_shuffles, key=lambda line: line.number)
        ]
        return races, remarks

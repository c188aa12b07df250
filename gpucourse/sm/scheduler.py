"""Replay blocks on one SM.

Each warp issues its instructions in order, and an instruction waits until its inputs have arrived (the scoreboard).
Each scheduler issues at most one instruction a cycle, from whichever of its warps was ready first. Nothing here knows
about hiding latency: that comes out of the replay.
"""

import heapq
import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gpucourse.simt.errors import Line
from gpucourse.sm.blocks import Block, Step
from gpucourse.sm.chip import TENSOR, Chip, constant
from gpucourse.sm.memory_system import MAX_SPANS, Cache, MemorySystem, Neighbours
from gpucourse.sm.requests import Request
from gpucourse.text.language import later

STALLS = (
    later("global memory"),
    later("shared memory"),
    later("arithmetic"),
    later("barrier"),
    later("busy pipe"),
    later("not selected"),
    later("block turnover"),
)
LOAD_STORE = "load/store"
REPLAYS_KEPT = 12  # for each block


class Span(NamedTuple):
    """From `start` to `stop`, a warp was "issuing", or stalled for one of the STALLS."""

    warp: int
    start: int
    stop: int
    state: str
    line: Line | None


class Timed(NamedTuple):
    """A step, with what it takes on one chip."""

    waits_for: tuple[int, ...]
    slots: int
    pipe: str
    occupies: float  # cycles of the pipe, for each slot
    latency: int  # unless it has a request
    weight: float
    request: Request | None
    kind: str
    line: Line

    @property
    def origin(self) -> str:
        """The stall of a warp that waits for its result."""
        if self.request:
            return "shared memory" if self.request.space == "shared" else "global memory"
        return "shared memory" if self.kind == "shuffle" else "arithmetic"


class Code:
    """A block on one chip. It remembers its replays, since reports and cures ask for many of the same."""

    def __init__(self, chip: Chip, block: Block) -> None:
        self.chip = chip
        self.programs = [list(map(self._timed, program)) for program in block.programs]
        self.busy: defaultdict[str, float] = defaultdict(float)  # one block's cycles, summed over the schedulers
        self.hot_turns = 0.0
        for program in self.programs:
            for _, slots, pipe, occupies, _, weight, request, _, _ in program:
                self.busy["issue"] += slots * weight
                self.busy[pipe] += occupies * slots * weight
                if request:
                    self.hot_turns += request.hot_turns * weight
        self._replays: dict[tuple[Neighbours, int, int, int], Replay] = {}

    def replay(self, neighbours: Neighbours, turnover: int, places: int, generations: int, watched: bool) -> "Replay":
        key = neighbours, turnover, places, generations
        found = self._replays.pop(key, None)
        if found is None or (watched and not found.watched):
            found = Replay(self, *key, watched)
        self._replays[key] = found
        if len(self._replays) > REPLAYS_KEPT:
            del self._replays[next(iter(self._replays))]
        return found

    def _timed(self, step: Step) -> Timed:
        (kind, slots, waits_for, line, _, _), weight, request = step
        occupies: float
        if request:
            least = self.chip.least_request_cycles if request.space == "global" else 1
            pipe, occupies, latency = LOAD_STORE, max(request.cycles, least), 0
        elif kind == "shuffle":
            pipe, occupies, latency = LOAD_STORE, 1, int(constant("shuffle_latency"))
        elif kind.startswith(TENSOR):
            pipe, occupies, latency = TENSOR, self.chip.interval[kind], self.chip.latency[kind]
        else:
            pipe, occupies, latency = kind, self.chip.interval.get(kind, 1), self.chip.latency.get(kind, 1)
        return Timed(waits_for, slots, pipe, occupies, latency, weight, request, kind, line)


_latest: WeakKeyDictionary[Block, Code] = WeakKeyDictionary()


def code_for(chip: Chip, block: Block) -> Code:
    if block not in _latest or _latest[block].chip is not chip:
        _latest[block] = Code(chip, block)
    return _latest[block]


@dataclass(slots=True)
class Resident:
    """A block while it is on the SM."""

    place: int
    generation: int
    running: int
    at_barrier: list["Warp"] = field(default_factory=list)
    finished: list["Warp"] = field(default_factory=list)
    cache: Cache = field(default_factory=Cache)


@dataclass(slots=True)
class Warp:
    resident: Resident
    seat: int  # on the SM
    scheduler: int
    program: list[Timed]
    clock: int  # the first cycle at which it could issue again
    results: list[int] = field(default_factory=list)  # when each one arrives
    drained: int = 0  # when its last access is over


class Replay:
    """Keeps `places` blocks on the SM, until each place has seen `generations` of them.

    Only a `watched` one notes what its warps wait for, which takes longer than the replay itself.
    """

    def __init__(
        self, code: Code, neighbours: Neighbours, turnover: int, places: int, generations: int, watched: bool = False
    ) -> None:
        self.chip, self.watched = code.chip, watched
        self._programs, self._turnover, self._generations = code.programs, turnover, generations
        self.memory = MemorySystem(self.chip, neighbours)
        self.finish_times: list[int] = []
        # All sums are weighted: an instruction counts as often as the like of it runs in a whole block.
        self.warp_cycles: defaultdict[tuple[str, str, Line | None], float] = defaultdict(float)  # state, pipe, line
        self.spans: list[Span] = []  # of the first scheduler's warps
        self.loads: list[tuple[int, int]] = []  # those warps' global loads: the warp, and the cycle
        self._moments: list[float] = [0, 1]  # in turn: when something happened, and its weight
        self._queue: list[tuple[int, int, Warp]] = []
        for place in range(places):
            self._launch(place, 0, 0)
        self._run(list(code.busy))
        moments = np.array(self._moments).reshape(-1, 2)
        self._times, self._weights = moments[moments[:, 0].argsort(kind="stable")].T
        self._moments.clear()

    def whole_cycles(self, start: int, stop: int) -> float:
        """How long that stretch takes for whole blocks. The wait before each instruction has its weight."""
        return float(np.diff(self._times.clip(start, stop)) @ self._weights[1:])

    def _launch(self, place: int, generation: int, time: int) -> None:
        resident = Resident(place, generation, running=len(self._programs))
        for seat, program in enumerate(self._programs, place * len(self._programs)):
            self._advance(Warp(resident, seat, seat % self.chip.schedulers, program, time))

    def _advance(self, warp: Warp) -> None:
        """Queue the warp for when the inputs of its next instruction have arrived."""
        results, program = warp.results, warp.program
        if len(results) == len(program):
            self._retire(warp)
            return
        step, ready = program[len(results)], warp.clock
        for producer in step.waits_for:
            if results[producer] > ready:
                ready = results[producer]
        if self.watched and ready > warp.clock:
            origin = max([program[other].origin for other in step.waits_for if results[other] == ready])
            self._spend(warp, ready, origin, step.line, step.weight)
        warp.clock = ready
        heapq.heappush(self._queue, (ready, warp.seat, warp))

    def _run(self, pipes: list[str]) -> None:
        queue, moments, watched, schedulers = self._queue, self._moments, self.watched, range(self.chip.schedulers)
        issued: list[set[int]] = [set() for _ in schedulers]
        # When each pipe is free. There is one load/store pipe for the whole SM.
        load_store = [0.0]
        frees = [{pipe: load_store if pipe == LOAD_STORE else [0.0] for pipe in pipes} for _ in schedulers]
        while queue:
            clock, _, warp = heapq.heappop(queue)
            _, slots, pipe, occupies, latency, weight, request, kind, line = warp.program[len(warp.results)]
            taken, pipe_free = issued[warp.scheduler], frees[warp.scheduler][pipe]
            free = pipe_free[0]
            for _ in range(slots):
                cycle = ready = int(free) if free > clock else clock
                while cycle in taken:
                    cycle += 1
                taken.add(cycle)
                clock, free = cycle + 1, (free if free > cycle else cycle) + occupies
                if watched:
                    self._spend(warp, ready, "busy pipe", line, weight, pipe)
                    self._spend(warp, cycle, "not selected", line, weight)
                    self._spend(warp, clock, "issuing", line, weight)
            warp.clock, pipe_free[0] = clock, free
            moments += cycle, weight
            warp.results.append(
                self._access(warp, kind, request, free - 1, line, weight) if request else cycle + latency
            )
            if kind == "barrier":
                warp.resident.at_barrier.append(warp)
                self._release_if_complete(warp.resident)
            else:
                self._advance(warp)

    def _access(self, warp: Warp, kind: str, request: Request, cycle: float, line: Line, weight: float) -> int:
        """When its result arrives."""
        latency, cache = self.chip.latency, warp.resident.cache
        if request.space == "shared":
            return int(cycle) + latency["shared"]
        if request.space != "global":
            return int(cycle) + latency["l1"] * (kind != "store")
        if self.watched and kind != "store" and not warp.scheduler and len(self.spans) < MAX_SPANS:
            self.loads.append((warp.seat, warp.clock - 1))
        if kind == "load":
            return math.ceil(self.memory.load(cache, request, cycle, weight))
        if kind == "store":
            turn = back = self.memory.store(cache, request, cycle, weight)
        else:
            turn, back = self.memory.update(cache, request, cycle, weight)
        # The warp carries on without waiting, unless the queue is full.
        warp.drained = max(warp.drained, math.ceil(turn))
        self._spend(warp, int(turn) - latency["global"], "global memory", line, weight)
        return math.ceil(back)

    def _release_if_complete(self, resident: Resident) -> None:
        if resident.at_barrier and len(resident.at_barrier) == resident.running:
            waiting, resident.at_barrier = resident.at_barrier, []
            release = max(warp.clock for warp in waiting) + int(constant("barrier_latency"))
            for warp in waiting:
                step = warp.program[len(warp.results) - 1]
                self._spend(warp, release, "barrier", step.line, step.weight)
                self._advance(warp)

    def _retire(self, warp: Warp) -> None:
        resident = warp.resident
        last = max(warp.results, default=0)
        origin = warp.program[warp.results.index(last)].origin if warp.results else ""
        self._spend(warp, *max((warp.drained, "global memory"), (last, origin)), None, 1)
        resident.running -= 1
        resident.finished.append(warp)
        if resident.running:
            self._release_if_complete(resident)  # a barrier does not wait for warps that have ended
            return
        free = max(finished.clock for finished in resident.finished) + self._turnover
        for finished in resident.finished:
            self._spend(finished, free, "block turnover", None, 1)
        self.finish_times.append(free)
        self._moments += free, 1
        if resident.generation + 1 < self._generations:
            self._launch(resident.place, resident.generation + 1, free)

    def _spend(self, warp: Warp, until: int, state: str, line: Line | None, weight: float, pipe: str = "") -> None:
        if until > warp.clock:
            if self.watched:
                self.warp_cycles[state, pipe, line] += (until - warp.clock) * weight
                if not warp.scheduler and len(self.spans) < MAX_SPANS:
                    self.spans.append(Span(warp.seat, warp.clock, until, state, line))
            warp.clock = until

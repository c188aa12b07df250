"""Replay blocks on one SM: take the instructions that a block's warps ran, and find the cycle at which each issues.

Each warp issues its instructions in order, and an instruction waits until its inputs have arrived (the scoreboard).
Each scheduler issues at most one instruction a cycle, from whichever of its warps was ready first. Nothing here knows
about hiding latency: that comes out of the replay.

- A pipe is the unit that carries out one kind of instruction. Each scheduler has its own, except for load/store.
- An instruction takes one or more issue slots: a division, for one, is several of the GPU's own instructions.
- A block slot is the SM's room for one resident block. The blocks that follow one another in it are its generations.
- Long loops are cut short before the replay. An instruction's weight is how often the like of it runs in a whole
  block, so weighted sums give the time of whole blocks.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gpucourse.simt.errors import Line
from gpucourse.sm.constants import constant
from gpucourse.sm.memory_system import BlockCache, MemorySystem, OtherSMs
from gpucourse.sm.profiles import Profile, Profiler
from gpucourse.sm.requests import MemoryRequest
from gpucourse.sm.timing import LOAD_STORE, TimedBlock, TimedInstruction

MAX_CACHED_REPLAYS = 12  # for each block
TURNS_PER_PRUNING = 2048


class ReplaySetup(NamedTuple):
    """The SM has `resident_blocks` block slots, and each runs `generations` blocks, one after another."""

    others: OtherSMs
    turnover: int  # cycles between two blocks in one slot
    resident_blocks: int
    generations: int


@dataclass(slots=True)
class Pipe:
    free_from: float = 0.0  # a cycle


@dataclass(slots=True)
class WarpScheduler:
    pipes: dict[str, Pipe]
    issued: set[int] = field(default_factory=set)  # the cycles that are taken


@dataclass(slots=True)
class ResidentBlock:
    slot: int
    generation: int
    running: int  # warps
    at_barrier: list["ResidentWarp"] = field(default_factory=list)
    finished: list["ResidentWarp"] = field(default_factory=list)
    cache: BlockCache = field(default_factory=BlockCache)


@dataclass(slots=True)
class ResidentWarp:
    block: ResidentBlock
    number: int  # on the SM
    scheduler: WarpScheduler
    program: list[TimedInstruction]
    clock: int  # the first cycle at which it could issue again
    # For each instruction so far, when its result arrives. So its length is also the program counter.
    results: list[int] = field(default_factory=list)
    drained: int = 0  # when its last store is over
    execution: Iterator[int | None] = field(init=False)


class Replay:
    def __init__(self, block: TimedBlock, setup: ReplaySetup, profiler: Profiler | None = None) -> None:
        self.chip = block.chip
        self.memory = MemorySystem(self.chip, setup.others, profiler)
        self.finish_times: list[int] = []
        self._profiler = profiler
        self._programs = block.programs
        self._setup = setup
        self._queue: list[tuple[int, int, ResidentWarp]] = []  # by when the warp is ready, then by its number
        self._times: list[int] = [0]  # the start, and then when each instruction was issued or a block ended
        self._weights: list[float] = [1]  # of each of those
        self._schedulers: list[WarpScheduler] = []
        self._blocks: dict[int, ResidentBlock] = {}  # by slot
        pipes = list(block.busy)  # the names of those that it uses
        self._run(pipes)
        times = np.array(self._times)
        order = times.argsort(kind="stable")
        self._sorted_times, self._sorted_weights = times[order], np.array(self._weights)[order]
        for spent in (self._times, self._weights, self._schedulers, self._blocks):
            spent.clear()  # replays are cached, so keep them small

    def whole_cycles(self, start: int, stop: int) -> float:
        """How long that stretch would take if no loop were cut short.

        The wait from one issue on the SM to the next counts as often as the instruction that ends it.
        """
        waits = np.diff(self._sorted_times.clip(start, stop))  # those outside the stretch become 0
        return float(waits @ self._sorted_weights[1:])

    def _run(self, pipes: list[str]) -> None:
        load_store = Pipe()  # there is one for the whole SM
        for _ in range(self.chip.schedulers):
            self._schedulers.append(WarpScheduler({pipe: Pipe() for pipe in pipes} | {LOAD_STORE: load_store}))
        for slot in range(self._setup.resident_blocks):
            self._launch(slot, generation=0, cycle=0)
        while self._queue:
            self._prune_issued()
            for _ in range(TURNS_PER_PRUNING):
                if not self._queue:
                    break
                _, _, warp = heapq.heappop(self._queue)
                self._resume(warp)

    def _prune_issued(self) -> None:
        """Forget the taken cycles that every warp has left behind. A long replay takes millions."""
        clocks = [warp.clock for _, _, warp in self._queue]
        for block in self._blocks.values():
            clocks += [warp.clock for warp in block.at_barrier]
        earliest = min(clocks)
        for scheduler in self._schedulers:
            still_ahead = [cycle for cycle in scheduler.issued if cycle >= earliest]
            scheduler.issued.clear()
            scheduler.issued.update(still_ahead)

    def _launch(self, slot: int, generation: int, cycle: int) -> None:
        warps = len(self._programs)
        block = self._blocks[slot] = ResidentBlock(slot, generation, running=warps)
        for number, program in enumerate(self._programs, start=slot * warps):
            warp = ResidentWarp(block, number, self._schedulers[number % len(self._schedulers)], program, cycle)
            warp.execution = self._execute(warp)
            self._resume(warp)

    def _resume(self, warp: ResidentWarp) -> None:
        ready = next(warp.execution, None)
        if ready is None:  # it is at a barrier, or has ended, and a barrier does not wait for a warp that has ended
            self._release_if_complete(warp.block)
        else:
            heapq.heappush(self._queue, (ready, warp.number, warp))

    def _execute(self, warp: ResidentWarp) -> Iterator[int | None]:
        """A warp's life. It yields the cycle at which it is ready, and is resumed when its turn comes.

        At a barrier it yields None. This is the model's innermost loop, where a conditional is quicker than `max`.
        """
        results, issued, pipes = warp.results, warp.scheduler.issued, warp.scheduler.pipes
        profiler = self._profiler
        has_just_loaded = False
        for instruction in warp.program:
            waits_for, issue_slots, pipe_name, pipe_cycles, latency, weight, request, kind, line, is_load = instruction

            # Wait for its inputs.
            ready = warp.clock
            for producer in waits_for:
                if results[producer] > ready:
                    ready = results[producer]
            # A scheduler stays with a warp until it stalls, so a run of global loads enters the pipe's queue together.
            keeps_its_turn = is_load and has_just_loaded and ready == warp.clock
            has_just_loaded = is_load
            if profiler and ready > warp.clock:
                self._spend(warp, ready, _latest_input(warp, instruction), line, weight)
            warp.clock = ready
            if not keeps_its_turn:
                yield ready

            # Each issue slot waits for the pipe, and then for a cycle in which the scheduler issues nothing else.
            pipe = pipes[pipe_name]
            while issue_slots:
                issue_slots -= 1
                pipe_free = pipe.free_from
                cycle = has_pipe_from = int(pipe_free) if pipe_free > warp.clock else warp.clock
                while cycle in issued:
                    cycle += 1
                issued.add(cycle)
                pipe.free_from = (pipe_free if pipe_free > cycle else cycle) + pipe_cycles
                if profiler:
                    self._spend(warp, has_pipe_from, "busy pipe", line, weight, pipe_name)
                    self._spend(warp, cycle, "not selected", line, weight)
                    self._spend(warp, cycle + 1, "issuing", line, weight)
                warp.clock = cycle + 1
            self._times.append(cycle)
            self._weights.append(weight)

            if request:
                last_cycle_in_pipe = pipe.free_from - 1
                results.append(self._access(warp, kind, request, last_cycle_in_pipe, line, weight))
            else:
                results.append(cycle + latency)
            if kind == "barrier":
                warp.block.at_barrier.append(warp)
                yield None
        self._retire(warp)

    def _access(
        self, warp: ResidentWarp, kind: str, request: MemoryRequest, cycle: float, line: Line, weight: float
    ) -> int:
        """When its result arrives. `cycle` is its last in the load/store pipe."""
        latency, cache = self.chip.latency, warp.block.cache
        if request.space == "shared":
            return int(cycle) + latency["shared"]
        if request.space != "global":  # local memory always hits in L1, and constant memory has caches of its own
            return int(cycle) if kind == "store" else int(cycle) + latency["l1"] + request.miss_latency
        if self._profiler and kind != "store":
            self._profiler.note_load(warp.number, warp.clock - 1)
        if kind == "load":
            return math.ceil(self.memory.load(cache, request, cycle, weight))
        if kind == "store":
            served = result_arrives = self.memory.store(cache, request, cycle, weight)
        else:
            served, result_arrives = self.memory.atomic(cache, request, cycle, weight)
        warp.drained = max(warp.drained, math.ceil(served))
        # A write waits in a queue until it is served, and the warp carries on, unless that queue is full.
        # It holds one DRAM latency's worth.
        queue_has_room = int(served) - latency["global"]
        self._spend(warp, queue_has_room, "global memory", line, weight)
        return math.ceil(result_arrives)

    def _release_if_complete(self, block: ResidentBlock) -> None:
        if block.at_barrier and len(block.at_barrier) == block.running:
            waiting, block.at_barrier = block.at_barrier, []
            release = max(warp.clock for warp in waiting) + int(constant("barrier_latency"))
            for warp in waiting:
                barrier = warp.program[len(warp.results) - 1]
                self._spend(warp, release, "barrier", barrier.line, barrier.weight)
                self._resume(warp)

    def _retire(self, warp: ResidentWarp) -> None:
        """A warp ends when its results have arrived and its stores are over."""
        last_result = max(warp.results, default=0)
        last_stall = warp.program[warp.results.index(last_result)].stall if warp.results else ""
        end, stall = max((warp.drained, "global memory"), (last_result, last_stall))  # whichever is later
        self._spend(warp, end, stall, line=None, weight=1)
        block = warp.block
        block.running -= 1
        block.finished.append(warp)
        if not block.running:
            self._replace(block)

    def _replace(self, block: ResidentBlock) -> None:
        """Give a finished block's slot to the next generation."""
        free = max(warp.clock for warp in block.finished) + self._setup.turnover
        for warp in block.finished:
            self._spend(warp, free, "block turnover", line=None, weight=1)
        block.finished.clear()  # they refer to the block, and a cycle would wait for the collector
        self.finish_times.append(free)
        self._times.append(free)
        self._weights.append(1)
        if block.generation + 1 < self._setup.generations:
            self._launch(block.slot, block.generation + 1, free)

    def _spend(
        self, warp: ResidentWarp, until: int, state: str, line: Line | None, weight: float, pipe: str = ""
    ) -> None:
        """Let the warp spend the cycles up to `until` in this state. Nothing happens if its clock is there already."""
        if until <= warp.clock:
            return
        if self._profiler:
            self._profiler.note_span((warp.number, warp.clock, until, state, line), weight, pipe)
        warp.clock = until


def _latest_input(warp: ResidentWarp, instruction: TimedInstruction) -> str:
    """The stall to blame. In a tie `max` goes by name, which puts memory before arithmetic."""
    _, stall = max([(warp.results[producer], warp.program[producer].stall) for producer in instruction.waits_for])
    return stall


def profile_of(block: TimedBlock, setup: ReplaySetup) -> Profile:
    """Replay it again, and note what its warps wait for. That takes longer than the replay itself."""
    profiler = Profiler(block.chip.schedulers)
    Replay(block, setup, profiler)
    return Profile(profiler)


_replays: WeakKeyDictionary[TimedBlock, dict[ReplaySetup, Replay]] = WeakKeyDictionary()


def cached_replay(block: TimedBlock, setup: ReplaySetup) -> Replay:
    """Reports and what-ifs ask for many of the same."""
    recent = _replays.setdefault(block, {})  # the least recently used comes first
    replay = recent[setup] = recent.pop(setup) if setup in recent else Replay(block, setup)
    if len(recent) > MAX_CACHED_REPLAYS:
        del recent[next(iter(recent))]
    return replay

"""The one place where a launch gets its time: the launch itself, its waves of blocks, and its tail."""

import heapq
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpucourse.hardware import GPU
from gpucourse.simt.memory.costs import SECTOR_BYTES
from gpucourse.sm.blocks import Block, BlockCode
from gpucourse.sm.chip import Chip, chip_for, constant, mixing
from gpucourse.sm.excerpts import one_iteration_each, stretched
from gpucourse.sm.memory_system import Neighbours
from gpucourse.sm.occupancies import Occupancy, occupancy
from gpucourse.sm.scheduler import LOAD_STORE, Code, Replay, code_for
from gpucourse.sm.turnover import turnover
from gpucourse.sm.workloads import Workload
from gpucourse.text.language import joined, tr

WARP_INSTRUCTIONS = 30_000  # a replay sees as many generations of blocks as fit in this
MAX_GENERATIONS = 6
LAST_BLOCKS = 4096  # are dealt to the SMs one by one; those before them spread evenly
SHARE_STEPS = 32  # a share that hardly changes with the size of a launch should not change its replay
CROWDED = 0.6  # of the time. A resource that is busier is a bound.


@dataclass(frozen=True, eq=False)
class Prediction:
    work: Workload
    card: GPU
    block: Block
    registers: int
    places: int  # blocks on an SM at once

    @cached_property
    def chip(self) -> Chip:
        return chip_for(self.card)

    @cached_property
    def full(self) -> Replay:
        """Every SM is kept supplied with blocks."""
        return self._replay(self._neighbours, self.places)

    @cached_property
    def watched(self) -> Replay:
        """The same, with what its warps wait for. Ask for this one first, and it serves as `full` too."""
        return self._replay(self._neighbours, self.places, watched=True)

    @cached_property
    def busy(self) -> dict[str, float]:
        """The cycles of one SM's time that a block needs of each resource."""
        return self._busy(self.full) | {"DRAM": self._dram_cycles}

    @property
    def least_cycles(self) -> float:
        """A floor under `cycles_per_block` that needs no replay."""
        atomics = self._code.hot_turns * self._neighbours.atomic_cycles * self.work.code.excerpt.unseen
        return max(self._dram_cycles, atomics, *self._pipes.values())

    @property
    def least_seconds(self) -> float:
        """A floor under `seconds` that needs no replay."""
        return self.launch_seconds + self.least_cycles * self.work.blocks / self.chip.device.sm_count / self.chip.hertz

    @cached_property
    def cycles_per_block(self) -> float:
        roof = seconds_at_peak(self.work, self.card) * self.chip.hertz * self.chip.device.sm_count / self.work.blocks
        return max(self._paced(self.full, self.places), roof, *self.busy.values())

    @cached_property
    def alone(self) -> float:
        """The cycles of an average block that has the GPU to itself."""
        return self._paced(self._replay(Neighbours(atomic_cycles=self._atomic_cycles(1)), 1, once=True), 1)

    @cached_property
    def shortest(self) -> "Prediction":
        """Of a block that goes through each loop once."""
        code = BlockCode(one_iteration_each(self.work.code.excerpt))
        return replace(self, work=replace(self.work, code=code), block=code.block())

    @property
    def launch_seconds(self) -> float:
        return constant("launch_microseconds") / 1e6

    @cached_property
    def seconds(self) -> float:
        return self.launch_seconds + max(self.spread_evenly, self._in_waves()) / self.chip.hertz

    @property
    def spread_evenly(self) -> float:
        """The cycles of the launch if all SMs were busy from its start to its end. No roof allows fewer."""
        first_load = self.chip.latency["global"] if self.work.bytes_loaded else 0
        return first_load + self.cycles_per_block * self.work.blocks / self.chip.device.sm_count

    @property
    def utilization(self) -> dict[str, float]:
        """The share of the launch's time for which each resource is busy, over all SMs."""
        each = self.work.blocks / self.chip.device.sm_count / (self.seconds * self.chip.hertz)
        return {resource: cycles * each for resource, cycles in self.busy.items()}

    @property
    def bound(self) -> str:
        resource, share = max(self.utilization.items(), key=lambda item: item[1])
        if share < CROWDED:
            return "launch" if self.launch_seconds > self.seconds / 2 else "latency"
        return {"DRAM": "memory", "L2": "cache", LOAD_STORE: LOAD_STORE, "atomics": "atomics"}.get(resource, "compute")

    def _in_waves(self) -> float:
        """The busiest SM's cycles. While it finishes its last blocks the others are idle, and leave it DRAM."""
        wave = self.cycles_per_block * self.places
        if max(self.busy["DRAM"], self.busy["atomics"]) > CROWDED * self.cycles_per_block:
            undisturbed = self._neighbours._replace(dram_bytes_per_cycle=math.inf, atomic_cycles=self._atomic_cycles(1))
            replay = self._replay(undisturbed, self.places)
            wave = min(wave, self.places * max(self._paced(replay, self.places), *self._busy(replay).values()))
        load = self._busiest_sm()
        waves, tail = divmod(load, self.places)
        last_wave = np.interp(tail, [0, 1, max(self.places, 1.001)], [0, min(self.alone, wave), wave])
        return max(waves * wave + float(last_wave), self._longest_block())

    def _longest_block(self) -> float:
        """Its cycles when alone."""
        excerpt, block_steps = self.work.code.excerpt, self.work.block_steps
        if block_steps is None:
            return self.alone
        weights = stretched(excerpt, float(block_steps.steps.max())).tolist()
        programs = [
            [step._replace(weight=weights[step.instruction.event]) for step in own] for own in self.block.programs
        ]
        return replace(self, block=Block(programs)).alone

    def _busiest_sm(self) -> float:
        """Its work, in average blocks."""
        blocks, sms = self.work.blocks, self.chip.device.sm_count
        if self.work.block_steps is None:
            return math.ceil(blocks / sms)
        known, steps = self.work.block_steps
        fixed = min(1, turnover(self.chip) / self.alone)  # even an empty block takes its place for a while
        mean = np.interp(np.linspace(0, blocks - 1, min(blocks, 2**16)), known, steps).mean()
        first = max(0, blocks - LAST_BLOCKS) // sms * sms
        sizes = (fixed + (1 - fixed) * np.interp(np.arange(first, blocks), known, steps) / mean).tolist()
        at_once = 0 if first else sms * self.places  # the first wave is dealt in turn, before any block has ended
        loads = [max(0, blocks - sum(sizes)) / sms + sum(sizes[sm:at_once:sms]) for sm in range(sms)]
        heapq.heapify(loads)
        for size in sizes[at_once:]:
            heapq.heapreplace(loads, loads[0] + size)
        return float(max(loads))

    @cached_property
    def _dram_cycles(self) -> float:
        loaded, stored = self.work.bytes_loaded, self.work.bytes_stored
        in_launch = (loaded + stored) / self.chip.dram_rate(loaded, stored) * self.chip.hertz
        return in_launch * self.chip.device.sm_count / self.work.blocks

    @cached_property
    def _code(self) -> Code:
        return code_for(self.chip, self.block)

    @cached_property
    def _pipes(self) -> dict[str, float]:
        """A block's cycles in the schedulers and in each pipe."""
        unseen, schedulers = self.work.code.excerpt.unseen, self.chip.schedulers
        busy = {"issue": 0, **self._code.busy}
        return {pipe: cycles * unseen / (1 if pipe == LOAD_STORE else schedulers) for pipe, cycles in busy.items()}

    @cached_property
    def _neighbours(self) -> Neighbours:
        """DRAM is charged once for each distinct sector of the launch: where blocks overlap, L2 has the rest."""
        work, sms = self.work, self.chip.device.sm_count
        in_launch = work.bytes_loaded, work.bytes_stored
        load_share, store_share = (
            min(1, round(size / (sectors * SECTOR_BYTES * work.blocks) * SHARE_STEPS) / SHARE_STEPS) if sectors else 1
            for size, sectors in zip(in_launch, self.block.distinct_sectors, strict=True)
        )
        rate = self.chip.dram_rate(*in_launch) / sms / self.chip.hertz
        delay = constant("queueing_delay") + constant("mixed_queueing_delay") * mixing(*in_launch)
        return Neighbours(rate, load_share, store_share, self._atomic_cycles(sms), delay)

    def _atomic_cycles(self, sms: int) -> float:
        return constant("l2_cycles_per_atomic") * self.work.hot_share * (1 + (sms - 1) * self.work.hot_sharers)

    def _replay(self, neighbours: Neighbours, places: int, once: bool = False, watched: bool = False) -> Replay:
        affordable = WARP_INSTRUCTIONS // (places * max(1, self.block.size))
        # Blocks that are cut short stay in step, so that each wait is charged to the right part of the kernel.
        once |= bool(self.work.code.excerpt.weights.max(initial=0) > 1.5)
        generations = 1 if once else min(MAX_GENERATIONS, max(1, affordable))
        return self._code.replay(neighbours, turnover(self.chip), places, generations, watched)

    def _paced(self, replay: Replay, places: int) -> float:
        """Cycles a block. The first generation is left out if we can: it starts on an idle SM, all in step."""
        finished = sorted(replay.finish_times)
        start, count = (finished[places - 1], len(finished) - places) if len(finished) > places else (0, places)
        return replay.whole_cycles(start, finished[-1]) / count * self.work.code.excerpt.unseen

    def _busy(self, replay: Replay) -> dict[str, float]:
        scale = self.work.code.excerpt.unseen / len(replay.finish_times)
        return self._pipes | {resource: cycles * scale for resource, cycles in replay.memory.busy.items()} | {"DRAM": 0}


def seconds_at_peak(work: Workload, card: GPU) -> float:
    """The tensor cores work at the same time as the other units."""
    plain, tensor = chip_for(card).peak(work.fp64_flops / max(1, work.flops)), work.tensor_peak(card)
    return max(work.flops / plain, work.tensor_flops / tensor if tensor else 0)


def fit(work: Workload, card: GPU, registers: int | None = None) -> Occupancy:
    """Unless `registers` is given, they are estimated, up to the most that the kernel may have."""
    threads = work.code.excerpt.threads
    if registers is None:
        registers = min(work.code.registers, work.most_registers or card.limits.max_registers_per_thread)
        while not occupancy(card, threads, registers).blocks:
            registers -= 1
    return occupancy(card, threads, registers, work.shared_bytes)


def predict(work: Workload, card: GPU, registers: int | None = None) -> Prediction:
    work.tensor_peak(card)  # which refuses a card that lacks the format
    found = fit(work, card, registers)
    if not found.blocks:
        raise ValueError(joined([repr(found), tr("Use smaller blocks, fewer registers or less shared memory.")]))
    return Prediction(
        work, card, work.code.block(found.registers or work.code.registers), found.registers, found.blocks
    )

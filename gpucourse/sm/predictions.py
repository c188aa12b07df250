"""The one place where a launch gets its time: the launch itself, its waves of blocks, and its tail.

The time is a fixed cost for launching, plus the longest of three: all the work spread evenly over the SMs, the work of
the SM that gets most, and the longest single block. Each comes from replays on one SM (`scheduler.py`).

- What is replayed is the representative block: one recorded block, with its loops cut short and its instructions
  weighted so that it stands for the launch's average block (`representative.py`).
- A wave is as many blocks as are resident at once. The tail is a last wave that is not full.
- `cycles_per_block` is a rate: a busy SM finishes a block that often. `cycles_alone` is a duration: how long one block
  takes on an idle GPU.
- A resource is whatever blocks queue for: the schedulers ("issue"), a pipe, L2, DRAM or the atomic units.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

from gpucourse.hardware import GPU
from gpucourse.hardware.gpus import require_time_model
from gpucourse.simt.memory.costs import SECTOR_BYTES
from gpucourse.sm.blocks import BlockCode, CompiledBlock
from gpucourse.sm.caches.levels import Residency, l2_rate, residency
from gpucourse.sm.caches.traffic import LaunchTraffic
from gpucourse.sm.chip import Chip, chip_for, mixing
from gpucourse.sm.constants import constant
from gpucourse.sm.memory_system import OtherSMs
from gpucourse.sm.occupancies import Occupancy, occupancy
from gpucourse.sm.profiles import Profile
from gpucourse.sm.scheduler import Replay, ReplaySetup, cached_replay, profile_of
from gpucourse.sm.timing import LOAD_STORE, TimedBlock, timed_block
from gpucourse.sm.turnover import turnover
from gpucourse.sm.waves import busiest_sm, cycles_of_tail
from gpucourse.sm.workloads import Workload
from gpucourse.text.language import joined, tr

MAX_REPLAYED_INSTRUCTIONS = 30_000  # a replay sees as many generations of blocks as fit in this
MAX_GENERATIONS = 6
ABRIDGED_WEIGHT = 1.5  # a greater weight in the representative block shows that its loops were cut short
NEARLY_BALANCED = 1.02  # a busiest SM that can take no longer than this, over the mean, is not worth another replay
SHARED_RESOURCES = ("DRAM", "L2", "atomics")
BOUND_BY_RESOURCE = {"DRAM": "memory", "L2": "cache", LOAD_STORE: LOAD_STORE, "atomics": "atomics"}  # else "compute"


@dataclass(frozen=True, eq=False)
class Prediction:
    """Nothing is replayed until it is asked for."""

    work: Workload
    card: GPU
    block: CompiledBlock
    registers: int
    resident_blocks: int  # on each SM

    @cached_property
    def chip(self) -> Chip:
        return chip_for(self.card)

    @property
    def sms(self) -> int:
        return self.card.device.sm_count

    # The whole launch.

    @cached_property
    def seconds(self) -> float:
        cycles = max(self.cycles_if_balanced, self._cycles_of_busiest_sm(), self._cycles_of_longest_block())
        return self.launch_seconds + cycles / self.chip.hertz

    @property
    def launch_seconds(self) -> float:
        return constant("launch_microseconds") / 1e6

    @property
    def min_seconds(self) -> float:
        """A floor under `seconds` that needs no replay."""
        return self.launch_seconds + self.min_cycles_per_block * self.work.blocks / self.sms / self.chip.hertz

    @property
    def cycles_if_balanced(self) -> float:
        """If all SMs were busy from the start of the launch to its end. It is never below the roofline's time."""
        first_load_latency = (
            self.chip.latency["global"] if self.traffic.total.dram_reads else 0
        )  # nothing hides this one
        return first_load_latency + self.cycles_per_block * self.work.blocks / self.sms

    @property
    def utilization(self) -> dict[str, float]:
        """The share of the launch's time for which each resource is busy, over all SMs."""
        blocks_per_cycle = self.work.blocks / self.sms / (self.seconds * self.chip.hertz)
        return {resource: cycles * blocks_per_cycle for resource, cycles in self.busy.items()}

    @property
    def bound(self) -> str:
        utilization = self.utilization
        busiest = max(utilization, key=utilization.__getitem__)
        if utilization[busiest] >= constant("saturated_share"):
            return BOUND_BY_RESOURCE.get(busiest, "compute")
        return "launch" if self.launch_seconds > self.seconds / 2 else "latency"

    def _cycles_of_busiest_sm(self) -> float:
        """While it finishes its last blocks the others are idle, and leave it what they share."""
        at_steady_pace = self._cycles_of_waves(self.cycles_per_block)
        contended_cycles = max(self.busy[resource] for resource in SHARED_RESOURCES)
        if contended_cycles <= constant("saturated_share") * self.cycles_per_block:  # the others do not hold it back
            return at_steady_pace
        if at_steady_pace <= NEARLY_BALANCED * self.cycles_if_balanced:
            return self.cycles_if_balanced
        for generations in (1, MAX_GENERATIONS):  # the first is the slowest, and often shows that this SM is not last
            undisturbed = self._cycles_of_waves(min(self.cycles_per_block, self._undisturbed_pace(generations)))
            if undisturbed <= self.cycles_if_balanced:
                break
        return undisturbed

    def _cycles_of_waves(self, cycles_per_block: float) -> float:
        """Those of the busiest SM, at this pace."""
        waves, tail = divmod(self._blocks_of_busiest_sm, self.resident_blocks)
        wave_cycles = cycles_per_block * self.resident_blocks
        if not tail:
            return waves * wave_cycles
        return waves * wave_cycles + cycles_of_tail(tail, self.resident_blocks, wave_cycles, self.cycles_alone)

    @cached_property
    def _blocks_of_busiest_sm(self) -> float:
        """Its work, in average blocks."""
        if self.work.block_steps is None:  # all blocks are equally long
            return math.ceil(self.work.blocks / self.sms)
        fixed_share = min(1, turnover(self.chip) / self.cycles_alone)  # of a block's time: even an empty one takes it
        return busiest_sm(self.work.blocks, self.work.block_steps, self.sms, self.resident_blocks, fixed_share)

    def _undisturbed_pace(self, max_generations: int) -> float:
        idle = self._idle_sms._replace(queueing_delay=self._other_sms.queueing_delay)
        replay = self._replay(idle, self.resident_blocks, max_generations)
        return max(self._pace(replay, self.resident_blocks), *self._busy_on_chip(replay).values())

    def _cycles_of_longest_block(self) -> float:
        """Replay the same instructions, weighted as if their loops ran as long as that block's."""
        if self.work.block_steps is None:
            waves = self.work.blocks / self.sms / self.resident_blocks
            return self.cycles_alone if waves < 2 else 0  # two waves outlast any one of them, so spare the replay
        most_steps = float(self.work.block_steps.steps.max())
        weights = self.work.representative.weights_for(most_steps).tolist()  # by the event that an instruction is for
        programs = [
            [own._replace(weight=weights[own.instruction.event]) for own in program] for program in self.block.programs
        ]
        return replace(self, block=CompiledBlock(programs))._cycles_beside(self._idle_sms)

    # The steady state, in which every SM is kept supplied with blocks.

    @cached_property
    def steady_replay(self) -> Replay:
        return self._replay(self._other_sms, self.resident_blocks)

    @property
    def steady_profile(self) -> Callable[[], Profile]:
        """It finds what the warps of that replay wait for, when it is called."""
        return partial(profile_of, self._timed, self._setup(self._other_sms, self.resident_blocks, MAX_GENERATIONS))

    @cached_property
    def cycles_per_block(self) -> float:
        """What the replay shows, but no fewer than the card's peak flops or any one resource allow."""
        at_peak_flops = seconds_at_peak(self.work, self.card) * self.chip.hertz * self.sms / self.work.blocks
        return max(self._pace(self.steady_replay, self.resident_blocks), at_peak_flops, *self.busy.values())

    @property
    def min_cycles_per_block(self) -> float:
        """A floor under `cycles_per_block` that needs no replay."""
        atomics = self._timed.hot_turns * self._other_sms.atomic_cycles * self._coverage_factor
        return max(self._dram_cycles, self._l2_cycles, atomics, *self._pipe_cycles.values())

    @cached_property
    def busy(self) -> dict[str, float]:
        """The cycles of one SM's time that a block needs of each resource."""
        return self._busy_on_chip(self.steady_replay) | {"L2": self._l2_cycles, "DRAM": self._dram_cycles}

    @cached_property
    def _pipe_cycles(self) -> dict[str, float]:
        """A block's cycles in the schedulers and in each pipe."""
        per_block = {"issue": 0.0}  # stays 0 only for a block with no instructions
        for pipe, cycles in self._timed.busy.items():
            copies = 1 if pipe == LOAD_STORE else self.chip.schedulers
            per_block[pipe] = cycles * self._coverage_factor / copies
        return per_block

    def _busy_on_chip(self, replay: Replay) -> dict[str, float]:
        """Like `busy`, for any replay. DRAM is off the chip, so it counts as 0."""
        blocks_replayed = len(replay.finish_times)
        scale = self._coverage_factor / blocks_replayed
        in_memory = {resource: cycles * scale for resource, cycles in replay.memory.busy.items()}
        return self._pipe_cycles | in_memory | {"DRAM": 0}

    # One block that has the GPU to itself.

    @cached_property
    def cycles_alone(self) -> float:
        """Of an average block."""
        return self._cycles_beside(self._idle_sms)

    @cached_property
    def cycles_of_shortest_block(self) -> float:
        """Of one that goes through each loop once."""
        code = BlockCode(self.work.representative.with_one_iteration_each())
        return replace(self, work=replace(self.work, code=code), block=code.compile())._cycles_beside(self._idle_sms)

    def _cycles_beside(self, others: OtherSMs) -> float:
        return self._pace(self._replay(others, resident_blocks=1, max_generations=1), resident_blocks=1)

    @property
    def _idle_sms(self) -> OtherSMs:
        """They bring nothing into the caches for it."""
        shares = tuple((name, own._replace(first_in_l1=1, first_in_l2=1)) for name, own in self.traffic.shares)
        return OtherSMs(miss_shares=shares, atomic_cycles=self._atomic_cycles(sms=1))

    # What the SMs share.

    @cached_property
    def residency(self) -> Residency:
        return residency(self.card, self.resident_blocks, self.work.shared_bytes)

    @cached_property
    def traffic(self) -> LaunchTraffic:
        return self.work.caches.traffic(self.residency, self.block, self.work.blocks)

    @cached_property
    def _dram_cycles(self) -> float:
        total = self.traffic.total
        per_block = (total.bytes_from_dram + total.bytes_to_dram) / self.work.blocks
        return per_block / self._other_sms.dram_bytes_per_cycle

    @cached_property
    def _l2_cycles(self) -> float:
        return self.traffic.total.l2_work / self.work.blocks * self._other_sms.l2_cycles_per_sector

    @cached_property
    def _other_sms(self) -> OtherSMs:
        loaded, stored = self.traffic.total.bytes_from_dram, self.traffic.total.bytes_to_dram
        bus_turning = mixing(loaded, stored)  # from 0 to 1: DRAM loses time when loads and stores alternate
        return OtherSMs(
            dram_bytes_per_cycle=self.chip.dram_rate(loaded, stored) / self.sms / self.chip.hertz,
            l2_cycles_per_sector=SECTOR_BYTES / l2_rate(self.card) * self.sms * self.chip.hertz,
            miss_shares=self.traffic.shares,
            atomic_cycles=self._atomic_cycles(self.sms),
            queueing_delay=constant("queueing_delay") + constant("mixed_queueing_delay") * bus_turning,
        )

    def _atomic_cycles(self, sms: int) -> float:
        """What one of this SM's updates of the hottest cache line costs, while so many SMs are at work.

        The hottest line is the one that gets most of a block's atomics. L2 updates it for one SM at a time.
        """
        atomics = self.work.atomics
        competing_sms = 1 + (sms - 1) * atomics.sharers  # the share of the other blocks that update it too
        return constant("l2_cycles_per_atomic") * atomics.hot_share * competing_sms

    # Replays.

    @cached_property
    def _timed(self) -> TimedBlock:
        return timed_block(self.chip, self.block)

    @property
    def _coverage_factor(self) -> float:
        """It scales a replay up for the lines that other blocks ran and the representative block never did."""
        return self.work.representative.coverage_factor

    def _replay(self, others: OtherSMs, resident_blocks: int, max_generations: int = MAX_GENERATIONS) -> Replay:
        return cached_replay(self._timed, self._setup(others, resident_blocks, max_generations))

    def _setup(self, others: OtherSMs, resident_blocks: int, max_generations: int) -> ReplaySetup:
        if self.work.representative.weights.max(initial=0) > ABRIDGED_WEIGHT:
            generations = 1  # the blocks then stay in step, so each wait is charged to the right part of the kernel
        else:
            affordable = MAX_REPLAYED_INSTRUCTIONS // (resident_blocks * max(1, self.block.size))
            generations = min(max_generations, max(1, affordable))
        return ReplaySetup(others, turnover(self.chip), resident_blocks, generations)

    def _pace(self, replay: Replay, resident_blocks: int) -> float:
        """The mean cycles from one block's end to the next's.

        The first generation is left out if there are more: it starts on an idle SM, all in step.
        """
        finished = sorted(replay.finish_times)
        if len(finished) > resident_blocks:
            start, blocks = finished[resident_blocks - 1], len(finished) - resident_blocks
        else:
            start, blocks = 0, resident_blocks
        return replay.whole_cycles(start, finished[-1]) / blocks * self._coverage_factor


def seconds_at_peak(work: Workload, card: GPU) -> float:
    """The tensor cores work at the same time as the other units."""
    plain_peak = chip_for(card).peak(work.fp64_flops / max(1, work.flops), work.fp16_share)
    tensor_peak = work.tensor_peak(card)
    return max(work.flops / plain_peak, work.tensor_flops / tensor_peak if tensor_peak else 0)


def occupancy_of(work: Workload, card: GPU, registers: int | None = None) -> Occupancy:
    """Unless `registers` is given, they are estimated, up to the most that the kernel may have."""
    threads = work.representative.threads
    if registers is None:
        registers = min(work.registers, work.max_registers or card.limits.max_registers_per_thread)
        while not occupancy(card, threads, registers).blocks:  # a compiler would spill until one block fits
            registers -= 1
    return occupancy(card, threads, registers, work.shared_bytes)


def predict(work: Workload, card: GPU, registers: int | None = None) -> Prediction:
    require_time_model(card)
    work.check_card(card)
    fit = occupancy_of(work, card, registers)
    if not fit.blocks:
        raise ValueError(joined([repr(fit), tr("Use smaller blocks, fewer registers or less shared memory.")]))
    block = work.compile(fit.registers or None)  # to `occupancy`, 0 registers mean that they set no limit
    return Prediction(work, card, block, fit.registers, fit.blocks)

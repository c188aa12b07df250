"""Run a launch's blocks on the machine, a batch at a time."""

import math
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from gpucourse.hardware import GPU
from gpucourse.simt.arguments import Arguments
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.ir.types import Ints
from gpucourse.simt.launch import Launch, resident_blocks
from gpucourse.simt.machine.batch import Batch
from gpucourse.simt.machine.recorder import ITERATIONS_PER_FLUSH
from gpucourse.simt.machine.run import KernelRun, LoopLimits, OtherJunk
from gpucourse.simt.machine.scheduler import run_batch
from gpucourse.simt.machine.tallies import Counts, Tallies
from gpucourse.simt.machine.termination import Deadlock
from gpucourse.simt.memory.host_memory import PRIVATE_MEMORY, HostMemory
from gpucourse.simt.memory.pattern_cache import MAX_WEIGHT, PatternCache
from gpucourse.simt.program import Program, round_up
from gpucourse.simt.progress import ProgressBar
from gpucourse.simt.refusals import Refusal
from gpucourse.simt.sanitizer.ownership import MAX_OWNERS, SharedCell
from gpucourse.simt.sanitizer.sync_history import may_have_chains
from gpucourse.simt.workers import BatchQueue, NeedsOneCore, RunBlocks, host_memory_for, run_on_cores, usable_cores

# Enough lanes to pay for Python's overhead on each operation, and few enough to stay in the CPU's cache.
BATCH_LANES = 32_768
BATCH_BYTES = 16 * 2**20  # of shared and local memory
MAX_RESIDENT_BYTES = 256 * 2**20
# A batch grows if its blocks wait for later ones.
GROWTH = 4
MAX_WAITING_LANES = 2**20
# A launch is large if it has so many threads, or writes to an array of so many bytes.
MIN_LARGE_THREADS = 2**18
MIN_LARGE_BYTES = 2**22
# Threads that come in millions mostly do little each, and then it is setting up a batch that takes the time.
MIN_BATCHES_TO_WIDEN = 256
WIDENING = 4
MIN_SECONDS_TO_FORK = 0.2  # of work that is left. Only the speed depends on it.


@dataclass(frozen=True)
class LaunchJob:
    """All that a run needs. It can be started more than once."""

    program: Program
    launch: Launch
    arguments: Arguments
    gpu: GPU
    limits: LoopLimits
    sample_blocks: Collection[int]
    progress: ProgressBar
    printed: list[str] = field(default_factory=list)  # by the latest run, even if that failed
    other_junk: Mapping[Line, OtherJunk] = field(default_factory=dict)
    keeps_bytes: bool = False  # exactly which it uses
    reverses_atomics: bool = False

    def start(
        self, is_estimate: bool = False, logged: Collection[int] | None = None, host_memory: HostMemory = PRIVATE_MEMORY
    ) -> KernelRun:
        self.printed.clear()
        self.arguments.drop_copies()
        tick = self.progress.refresh
        run = KernelRun(
            self.program,
            self.launch,
            self.arguments,
            self.gpu,
            self.limits,
            tick,
            self.printed,
            is_estimate,
            self.other_junk,
            logged,
            host_memory,
        )
        run.reverses_atomics = self.reverses_atomics
        if self.keeps_bytes:
            run.used_bytes = {}
        return run


def blocks_per_batch(run: KernelRun, widening: int = 1) -> int:
    threads = run.launch.threads_per_block
    bytes_per_block = run.shared_bytes + run.program.local.size * threads
    if run.history.has_chains:
        # What a chain orders depends on who runs beside whom, so that is as on a GPU: all the blocks that it can hold.
        resident = resident_blocks(run.launch, run.shared_bytes, run.gpu)
        return max(1, min(resident, MAX_RESIDENT_BYTES // max(1, bytes_per_block)))
    return max(1, min(widening * BATCH_LANES // threads, BATCH_BYTES // max(1, bytes_per_block)))


@dataclass
class _Plan:
    """How to run a launch. It begins hopefully, and the launch starts again whenever a hope fails."""

    logged: set[int] | None  # the allocations, by their starts, whose races take a log to find; or None for all
    cores: int
    blocks_at_once: int | None  # if blocks wait for one another


def run_whole(job: LaunchJob) -> tuple[KernelRun, Counts]:
    launch = job.launch
    plan = _Plan(logged=None, cores=1, blocks_at_once=None)
    if job.program.syncs_the_grid:
        if (resident := _resident_blocks(job)) < launch.blocks:
            raise Refusal.NOT_ALL_RESIDENT(blocks=launch.blocks, gpu=job.gpu.name, limit=resident)
        plan.blocks_at_once = launch.blocks
    elif _is_large(job):
        plan.logged = set()
        plan.cores = usable_cores() if _may_use_cores(job) else 1
    while True:
        try:
            with host_memory_for(plan.cores) as host_memory:
                return _attempt(job, plan, host_memory)
        except NeedsOneCore:
            pass
        except SharedCell as shared:
            assert plan.logged is not None
            plan.logged.add(shared.start)
        except Deadlock as deadlock:
            plan.blocks_at_once = _larger_batch(deadlock, launch, _resident_blocks(job))
        plan.cores = 1


def _is_large(job: LaunchJob) -> bool:
    """Whether to try it without a log of its accesses to global memory."""
    threads = job.launch.blocks * job.launch.threads_per_block
    if may_have_chains(job.program.code) or threads > MAX_OWNERS:
        return False
    written = [array for array in job.arguments.in_order() if array.name in job.program.written]
    return threads >= MIN_LARGE_THREADS or any(len(array.span) >= MIN_LARGE_BYTES for array in written)


def _may_use_cores(job: LaunchJob) -> bool:
    """What atomics leave depends on their order, and a limit on all iterations needs one count."""
    program = job.program
    has_several_batches = job.launch.blocks * job.launch.threads_per_block > 2 * BATCH_LANES
    is_all_checked = all(region.roots for region in program.accessed if region.space in ("global", "generic"))
    has_atomics = Op.ATOMIC in program.code.kinds
    return has_several_batches and is_all_checked and not has_atomics and job.limits.total_iterations == math.inf


def _resident_blocks(job: LaunchJob) -> int:
    shared_bytes = round_up(job.program.dynamic_shared_start + job.launch.dynamic_shared)
    return resident_blocks(job.launch, shared_bytes, job.gpu)


def _larger_batch(deadlock: Deadlock, launch: Launch, resident: int) -> int:
    """A GPU would start more blocks while these wait, if it has room. So the run begins again, with more at once."""
    waits_for_global = any(region.space in ("global", "generic") for region in deadlock.loop.reads)
    gpu_is_full = deadlock.blocks_left >= resident
    largest = min(launch.blocks, max(resident, MAX_WAITING_LANES // launch.threads_per_block))
    if not waits_for_global or gpu_is_full or deadlock.blocks >= largest:
        if deadlock.hazards:
            raise Refusal.DEADLOCK_AFTER_A_HAZARD(
                deadlock.loop.line, who=deadlock.who, hazard=deadlock.hazards[0]
            ) from None
        raise Refusal.DEADLOCK(deadlock.loop.line, who=deadlock.who) from None
    return resident if deadlock.blocks < resident else min(largest, GROWTH * deadlock.blocks)


def _attempt(job: LaunchJob, plan: _Plan, host_memory: HostMemory) -> tuple[KernelRun, Counts]:
    run, launch = job.start(logged=plan.logged, host_memory=host_memory), job.launch
    may_use_cores = plan.logged is not None and _may_use_cores(job)
    size, widening = plan.blocks_at_once, 1
    if may_use_cores and launch.blocks * launch.threads_per_block >= MIN_BATCHES_TO_WIDEN * BATCH_LANES:
        widening = WIDENING
        run.patterns = PatternCache(WIDENING * MAX_WEIGHT)
    batches = _in_a_row(launch, size) if size else _in_rectangles(launch, blocks_per_batch(run, widening))

    def run_blocks(block_numbers: Ints, tallies: Tallies) -> None:
        if may_use_cores:  # where a long record is cut must not depend on which batches this process ran before
            run.iterations = round_up(run.iterations, ITERATIONS_PER_FLUSH)
        run_batch(Batch(run, block_numbers, int(block_numbers.flat[0]), tallies, job.sample_blocks))

    tallies, started = Tallies(job.program.code), time.monotonic()
    for block_numbers in batches:
        job.progress.update(int(block_numbers.flat[0]))
        run_blocks(block_numbers, tallies)
        done = int(block_numbers.flat[-1]) + 1
        seconds_left = (time.monotonic() - started) * (launch.blocks - done) / done
        if plan.cores > 1 and seconds_left > MIN_SECONDS_TO_FORK and not run.has_findings:
            counts = _finish_on_cores(job, run, run_blocks, list(batches), plan.cores, host_memory)
            tallies.add(counts)
    return run, tallies.finish()


def _finish_on_cores(
    job: LaunchJob, run: KernelRun, run_blocks: RunBlocks, batches: list[Ints], cores: int, host_memory: HostMemory
) -> Counts:
    sampled, others = [], []
    for blocks in batches:
        first, last = blocks.flat[0], blocks.flat[-1]
        if any(first <= block <= last for block in job.sample_blocks):
            sampled.append(blocks)
        else:
            others.append(blocks)
    queue, done = BatchQueue(others, host_memory), int(batches[0].flat[0])
    run.tick = lambda: job.progress.update(done + int(queue.share_taken * (job.launch.blocks - done)))
    return run_on_cores(run, run_blocks, sampled, queue, min(cores, 1 + len(others)))


def _in_a_row(launch: Launch, size: int) -> Iterator[Ints]:
    for first in range(0, launch.blocks, size):
        yield np.arange(first, min(first + size, launch.blocks))[None]


def _in_rectangles(launch: Launch, size: int) -> Iterator[Ints]:
    """Whole rows of the grid, or parts of one. Then blockIdx.x changes along one axis, and y and z along the other."""
    width = launch.grid[0]
    if width <= size:
        for block_numbers in _in_a_row(launch, size // width * width):
            yield block_numbers.reshape(-1, width)
        return
    parts_per_row = math.ceil(width / size)
    part = math.ceil(width / parts_per_row)
    for row in range(0, launch.blocks, width):
        for first in range(row, row + width, part):
            yield np.arange(first, min(first + part, row + width))[None]

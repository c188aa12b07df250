"""Run a launch's blocks on the machine, a batch at a time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from gpucourse.hardware import GPU
from gpucourse.simt.arguments import Arguments
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.ir.types import Ints
from gpucourse.simt.launch import Launch, resident_blocks
from gpucourse.simt.machine.batch import Batch
from gpucourse.simt.machine.run import Limits, Run
from gpucourse.simt.machine.scheduler import run_batch
from gpucourse.simt.machine.tallies import Counts, Tallies
from gpucourse.simt.machine.termination import Deadlock
from gpucourse.simt.program import Program
from gpucourse.simt.progress import Progress
from gpucourse.simt.refusals import Refusal

# Enough lanes to pay for Python's overhead on each operation, and few enough to stay in the CPU's cache.
BATCH_LANES = 32_768
BATCH_BYTES = 16 * 2**20  # of shared and local memory
MAX_WAITING_LANES = 2**20  # in a batch that has grown because its blocks wait for later ones


@dataclass(frozen=True)
class Job:
    program: Program
    launch: Launch
    arguments: Arguments
    gpu: GPU
    limits: Limits
    sample_blocks: Collection[int]
    progress: Progress
    printed: list[str] = field(default_factory=list)

    def start(self, in_part: bool = False) -> Run:
        run = Run(self.program, self.launch, self.arguments, self.gpu, self.limits, self.progress.refresh, in_part)
        self.printed.clear()
        run.printed = self.printed
        return run


def blocks_per_batch(run: Run) -> int:
    threads = run.launch.threads_per_block
    bytes_per_block = run.shared_bytes + run.program.local.size * threads
    return max(1, min(BATCH_LANES // threads, BATCH_BYTES // max(1, bytes_per_block)))


def run_whole(job: Job) -> tuple[Run, Counts]:
    run, launch = job.start(), job.launch
    size, resident = blocks_per_batch(run), resident_blocks(launch, run.shared_bytes, job.gpu)
    together = Op.GRID_SYNC in job.program.code.kinds
    if together and resident < launch.blocks:
        raise Refusal.NOT_ALL_RESIDENT(blocks=launch.blocks, gpu=job.gpu.name, limit=resident)
    batches = _in_a_row(launch, launch.blocks) if together else _in_rectangles(launch, size)
    while True:
        try:
            return run, _run_all(job, run, batches)
        except Deadlock as deadlock:
            # A GPU would start more blocks while these wait, if it has room. So begin again, with more at once.
            stuck, size = deadlock.blocks_left, deadlock.blocks
            is_global = any(region.space in ("global", "generic") for region in deadlock.cycle.reads)
            most = min(launch.blocks, max(resident, MAX_WAITING_LANES // launch.threads_per_block))
            if not is_global or stuck >= resident or size >= most:
                raise Refusal.DEADLOCK(deadlock.cycle.line, who=deadlock.who) from None
            run, batches = job.start(), _in_a_row(launch, resident if size < resident else min(most, 4 * size))


def _run_all(job: Job, run: Run, batches: Iterator[Ints]) -> Counts:
    tallies, done = Tallies(job.program.code), 0
    for numbers in batches:
        job.progress.update(done)
        run_batch(Batch(run, numbers, done, tallies, job.sample_blocks))
        done += numbers.size
    return tallies.finish()


def _in_a_row(launch: Launch, size: int) -> Iterator[Ints]:
    for first in range(0, launch.blocks, size):
        yield np.arange(first, min(first + size, launch.blocks))[None]


def _in_rectangles(launch: Launch, size: int) -> Iterator[Ints]:
    """Whole rows of the grid, or parts of one. Then blockIdx.x changes along one axis, and y and z along the other."""
    width = launch.grid[0]
    if width <= size:
        yield from (numbers.reshape(-1, width) for numbers in _in_a_row(launch, size // width * width))
        return
    part = -(-width // -(-width // size))
    for row in range(0, launch.blocks, width):
        for first in range(row, row + width, part):
            yield np.arange(first, min(first + part, row + width))[None]

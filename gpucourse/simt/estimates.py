"""Run only the blocks that a survey asks for."""

from collections import defaultdict

import numpy as np

from gpucourse.simt.batching import Job, blocks_per_batch
from gpucourse.simt.block_sampling import Survey
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.machine.batch import Batch
from gpucourse.simt.machine.run import Run
from gpucourse.simt.machine.scheduler import run_batch
from gpucourse.simt.machine.tallies import Counts, Tallies
from gpucourse.simt.machine.termination import Deadlock
from gpucourse.simt.refusals import Refusal
from gpucourse.simt.results import COUNTERS


def run_estimate(job: Job) -> tuple[Run, Counts, float]:
    """Also give how many times more sectors the whole launch asks for than the blocks that ran."""
    run, lines = job.start(in_part=True), job.program.lines
    assert run.blocks_run is not None
    survey = Survey(job.launch.grid, list(job.sample_blocks))
    for blocks in survey.rounds():
        for numbers in np.array_split(np.array(blocks), -(-len(blocks) // blocks_per_batch(run))):
            tallies, turn = Tallies(job.program.code), len(run.blocks_run)
            run.blocks_run += numbers.tolist()
            try:
                run_batch(Batch(run, numbers[None], turn, tallies, job.sample_blocks))
            except Deadlock as deadlock:
                raise Refusal.DEADLOCK_IN_ESTIMATE(deadlock.cycle.line, who=deadlock.who) from None
            table = np.zeros((len(numbers), len(lines), len(COUNTERS)))
            for line, own in tallies.finish().items():
                for counter, count in own.items():
                    table[:, lines.index(line), COUNTERS.index(counter)] = count
            survey.counts |= dict(zip(numbers.tolist(), table, strict=True))
    steps = [own[:, COUNTERS.index("warp_steps")].sum() for own in survey.counts.values()]
    run.block_steps = [(np.array(list(survey.counts)), np.array(steps))]  # these include the skipped iterations
    total = sum((weight * survey.counts[block] for block, weight in survey.weights().items()), np.zeros(1))
    counts: Counts = defaultdict(lambda: defaultdict(int))
    for line, row in zip(lines, np.rint(total).astype(np.int64).tolist(), strict=True):
        counts[line].update(zip(COUNTERS, row, strict=True))
    asked = [COUNTERS.index(name) for name in ("global_load_sectors", "global_store_sectors", "atomic_requests")]
    sampled = sum(own[:, asked].sum() for own in survey.counts.values())
    return run, counts, float(total[:, asked].sum() / max(1, sampled)) * (1 + run.longest_skip)


def distinct_sectors(run: Run, op: Op, scale: float) -> int:
    """In an estimate, the blocks that ran reach both ends of what the launch touches, so that bounds the scaling."""
    total = 0
    for memory in run.allocations:
        footprint = run.footprints[memory, op][0]
        if count := footprint.count():
            total += count if scale == 1 else min(round(count * scale), footprint.reach())
    return total

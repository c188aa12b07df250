"""Compile a kernel for its arguments, run it, and gather the results."""

import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from gpucourse import hardware
from gpucourse.simt.batching import Job, run_whole
from gpucourse.simt.errors import HazardWarning, Interrupted, KernelError
from gpucourse.simt.estimates import distinct_sectors, run_estimate
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.kernel import Kernel
from gpucourse.simt.launch import Launch, check_shared_memory, number_of, parse_launch
from gpucourse.simt.machine.run import Limits, Run
from gpucourse.simt.progress import Progress
from gpucourse.simt.refusals import Refusal
from gpucourse.simt.results import BlockSteps, Counters, Trace
from gpucourse.simt.sanitizer.messages import Remark
from gpucourse.text.language import tr
from gpucourse.text.spelling import whole_number

DEFAULT_GPU = "A100"
MAX_THREADS = 2**24


class Rehearsal(NamedTuple):
    """A launch that has run, and has not yet changed anything or printed anything."""

    trace: Trace
    job: Job
    printed: str

    def commit(self) -> None:
        print(self.printed, end="")
        if not self.trace.estimated:
            self.job.arguments.copy_back(self.job.program.written)

    def warn(self) -> None:
        """The place is the kernel, not a temporary file. With no registry, a warning shows every time."""
        t = self.trace
        if t.cautions:
            warnings.warn_explicit("\n".join(t.cautions), UserWarning, f"<{t.name}>", 1)
        if t.hazards:
            warnings.warn_explicit("\n".join(map(repr, t.hazards)), HazardWarning, f"<{t.name}>", t.hazards[0].line)


@dataclass(frozen=True)
class Tracer:
    """A kernel that is ready to be traced. Index it with the launch configuration, then call it."""

    kernel: Kernel
    gpu: hardware.GPU
    sample_blocks: tuple[int, ...] | None
    max_threads: int
    limits: Limits
    progress: bool
    estimate: bool

    def __call__(self, *arguments: object) -> None:
        raise Refusal.NO_SIZE(name=self.kernel.name)

    def __getitem__(self, configuration: Any) -> Callable[..., Trace]:
        launch = parse_launch(configuration, self.gpu)
        self.check_size(launch)

        def start(*arguments: object) -> Trace:
            rehearsal = self.rehearse(self.prepare(launch, arguments))
            rehearsal.commit()
            rehearsal.warn()
            return rehearsal.trace

        return start

    def check_size(self, launch: Launch) -> None:
        threads = launch.blocks * launch.threads_per_block
        if threads > self.max_threads and not self.estimate:
            raise Refusal.TOO_MANY_THREADS(threads=threads, limit=self.max_threads)

    def prepare(self, launch: Launch, values: tuple[object, ...]) -> Job:
        program, arguments = self.kernel.prepare(values, self.gpu)
        title = (Remark.LONG_ESTIMATE if self.estimate else Remark.LONG_RUN)(name=program.name)
        progress = Progress(title, None if self.estimate else launch.blocks, self.progress)
        return Job(program, launch, arguments, self.gpu, self.limits, self._blocks_to_sample(launch), progress)

    def rehearse(self, job: Job, quietly: bool = False) -> Rehearsal:
        """If it fails, what the kernel printed until then appears, unless it runs `quietly`."""
        program, launch, arguments = job.program, job.launch, job.arguments
        check_shared_memory(program.shared.size, launch, self.gpu)
        if not self.estimate:
            arguments.check_writable(program.written)
        try:
            with closing(job.progress):
                # A grid sync needs every block, and there cannot be many.
                in_part = self.estimate and Op.GRID_SYNC not in program.code.kinds
                run, counts, scale = run_estimate(job) if in_part else (*run_whole(job), 1.0)
            if run.raised and self.kernel.options.get("debug"):
                raise run.raised
        except KeyboardInterrupt:
            raise Interrupted(Remark.INTERRUPTED(name=program.name)) from None
        except Exception as error:
            print("" if quietly else "".join(job.printed), end="")
            raise error.with_traceback(None) if isinstance(error, KernelError) else error from None
        races, remarks = run.finish([line for line, own in counts.items() if own.get("barriers", 0) > launch.blocks])
        blocks_run = launch.blocks if run.blocks_run is None else len(run.blocks_run)
        if self.estimate:
            remarks.insert(0, Remark.ESTIMATED(run=blocks_run, blocks=launch.blocks))
        idle = Counters()
        by_line = {line: Counters(**counts[line]) if line in counts else idle for line in program.lines}  # type: ignore[arg-type]
        result = Trace(
            name=program.name,
            kernel=self.kernel,
            argument_types=arguments.types,
            gpu=self.gpu,
            launch=launch,
            hazards=tuple(run.hazards.collect()),
            races=races,
            notes=tuple(remarks),
            races_checked=not run.unchecked,
            by_line=MappingProxyType(by_line),
            samples=MappingProxyType(dict(sorted(run.samples.items()))),
            arrays=arguments.in_order(),
            shared_arrays=tuple(program.shared.arrays.values()),
            shared_bytes=program.shared.size + launch.dynamic_shared,
            sectors_loaded=distinct_sectors(run, Op.LOAD, scale),
            sectors_stored=distinct_sectors(run, Op.STORE, scale),
            cautions=(*arguments.cautions, *(say() for say in program.cautions)),
            estimated=self.estimate,
            blocks_run=blocks_run,
            block_steps=_block_steps(run),
            spellings=program.spellings,
        )
        return Rehearsal(result, job, "".join(job.printed))

    def _blocks_to_sample(self, launch: Launch) -> set[int]:
        last = launch.blocks - 1
        if self.sample_blocks is not None:
            return {whole_number(block, tr("A sample block"), 0, last) for block in self.sample_blocks}
        if launch.blocks <= 16 and launch.blocks * launch.threads_per_block <= 1024:
            return set(range(launch.blocks))
        centre = number_of((launch.grid[0] // 2, launch.grid[1] // 2, launch.grid[2] // 2), launch.grid)
        return {0, launch.blocks // 2, centre, last}


def _block_steps(run: Run) -> BlockSteps | None:
    blocks, steps = (
        np.concatenate([part.reshape(-1) for part in parts]) for parts in zip(*run.block_steps, strict=True)
    )
    order = blocks.argsort(kind="stable")
    return None if steps.min() == steps.max() else BlockSteps(blocks[order], steps[order])

"""`timeline`: how long a launch takes, and what its warps wait for."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import NamedTuple

from gpucourse import hardware
from gpucourse.hardware.printing import labelled
from gpucourse.simt import Trace
from gpucourse.simt.errors import Line
from gpucourse.sm.predictions import Prediction, fit, predict
from gpucourse.sm.scheduler import STALLS, Span
from gpucourse.sm.texts import UNITS, Report, duration, unit_name, why
from gpucourse.sm.workloads import require_trace, workload_of
from gpucourse.text.language import tr, tr_as
from gpucourse.text.spelling import commas, counted, whole_number


class Wait(NamedTuple):
    """A share of all stalls. Only "busy pipe" has a `pipe`, and the end of a block has no `line`."""

    cause: str
    pipe: str
    line: Line | None
    share: float


@dataclass(frozen=True, eq=False)
class Timeline:
    """Modelled, not measured. `seconds`, `bound` and `utilization` are for the traced launch. The rest is for the
    steady state, with every SM kept supplied with blocks.

    `issue_utilization` is the share of cycles in which a scheduler issues; `stalls` splits the time in which warps do
    not issue by cause, and `waits` also by pipe and line; `bandwidth` is DRAM bytes a second for the whole GPU.

    >>> import numpy as np
    >>> from gpucourse import cuda, trace
    >>> @cuda.jit
    ... def double(a):
    ...     a[cuda.grid(1)] *= 2
    >>> t = trace(double)[256, 256](np.ones(256 * 256))
    >>> stalls = timeline(t).stalls
    >>> max(stalls, key=stalls.get)
    'global memory'
    """

    name: str
    gpu: hardware.GPU
    blocks_per_sm: int
    warps_per_sm: int
    cycles_per_block: float
    issue_utilization: float
    stalls: Mapping[str, float]
    bandwidth: float
    seconds: float
    stand_ins: tuple[str, ...]
    spans: tuple[Span, ...]
    loads: tuple[tuple[int, int], ...]
    dram_spans: tuple[tuple[float, float], ...]
    estimated: bool = False
    registers: int = 32
    registers_are_estimated: bool = False
    spills: bool = False
    bound: str = "latency"
    utilization: Mapping[str, float] = field(default_factory=lambda: {"DRAM": 0})
    waits: tuple[Wait, ...] = ()

    def __repr__(self) -> str:
        peak = self.gpu.device.bandwidth_gb_s
        causes = sorted((cause for cause in self.stalls if self.stalls[cause] >= 0.005), key=self.stalls.__getitem__)
        residents = Report.RESIDENTS_ESTIMATED if self.registers_are_estimated else Report.RESIDENTS
        blocks, warps = counted(self.blocks_per_sm, "block"), counted(self.warps_per_sm, "warp")
        facts = {
            tr_as("timeline", "this launch"): why(self.bound, dict(self.utilization)),
            tr_as("timeline", "on each SM"): residents(blocks=blocks, warps=warps, registers=self.registers),
            tr_as("timeline", "spills"): Report.SPILLS() if self.spills else "",
            tr_as("timeline", "stand-ins"): tr_as("between clauses", "; ").join(self.stand_ins),
        }
        steady = {
            tr_as("timeline", "cycles per block"): f"{self.cycles_per_block:,.0f}",
            tr_as("timeline", "issuing"): Report.ISSUING(share=self.issue_utilization),
            tr_as("timeline", "bandwidth"): Report.BANDWIDTH(
                rate=self.bandwidth / 1e9, share=self.bandwidth / 1e9 / peak, peak=peak
            ),
            tr_as("timeline", "stalls"): commas(map(self._stall, reversed(causes))),
        }
        title = Report.TIMELINE_OF_ESTIMATE if self.estimated else Report.TIMELINE
        heading = title(name=self.name, device=self.gpu.device.name, time=duration(self.seconds))
        supplied = tr("With every SM kept supplied with blocks:")
        return "\n".join([heading, *labelled(facts, 18), supplied, *labelled(steady, 18)])

    def _stall(self, cause: str) -> str:
        share, wait = self.stalls[cause], next((wait for wait in self.waits if wait.cause == cause), None)
        if wait is None or wait.line is None or share < 0.1 or cause == "not selected":
            return Report.STALL(cause=tr(cause), share=share)
        text = Report.BUSY_PIPE if wait.pipe else Report.STALL_ON_LINE
        return text(cause=tr(cause), share=share, pipe=unit_name(wait.pipe), line=wait.line.number)


def timeline(
    t: Trace, gpu: str | hardware.GPU | None = None, registers: int | None = None, blocks_per_sm: int | None = None
) -> Timeline:
    """Model how a GPU would run the launch of a trace.

    `gpu` defaults to the trace's. `registers`, for each thread, are estimated from the kernel unless they are given;
    if it needs more, it spills. An SM holds as many blocks as fit, unless `blocks_per_sm` asks for fewer.

    >>> import numpy as np
    >>> from gpucourse import cuda, trace
    >>> @cuda.jit
    ... def double(a):
    ...     a[cuda.grid(1)] *= 2
    >>> t = trace(double)[256, 256](np.ones(256 * 256))
    >>> timeline(t, "T4").bandwidth > timeline(t, "T4", blocks_per_sm=1).bandwidth
    True
    """
    require_trace(t, "timeline")
    card, work = t.gpu if gpu is None else hardware.gpu(gpu), workload_of(t)
    model = predict(work, card, registers)
    if blocks_per_sm is not None:
        what = tr("blocks_per_sm (limited here by {limiter})", limiter=fit(work, card, registers).limiter)
        model = replace(model, places=whole_number(blocks_per_sm, what, 1, model.places))
    waits, stalls = waits_of(model), dict.fromkeys(STALLS, 0.0)
    for wait in waits:
        stalls[wait.cause] += wait.share
    blocks_a_second = card.device.sm_count * model.chip.hertz / model.cycles_per_block
    return Timeline(
        name=t.name,
        gpu=card,
        blocks_per_sm=model.places,
        warps_per_sm=model.places * t.launch.warps_per_block,
        cycles_per_block=model.cycles_per_block,
        issue_utilization=model.busy["issue"] / model.cycles_per_block,
        stalls=MappingProxyType(stalls),
        bandwidth=(work.bytes_loaded + work.bytes_stored) / work.blocks * blocks_a_second,
        seconds=model.seconds,
        stand_ins=model.chip.stand_ins,
        spans=tuple(model.watched.spans),
        loads=tuple(model.watched.loads),
        dram_spans=tuple(model.watched.memory.dram_spans),
        estimated=t.estimated,
        registers=model.registers,
        registers_are_estimated=registers is None,
        spills=model.block.spills > 0,
        bound=model.bound,
        utilization=MappingProxyType({UNITS.get(unit, unit): share for unit, share in model.utilization.items()}),
        waits=waits,
    )


def waits_of(model: Prediction) -> tuple[Wait, ...]:
    """The largest comes first."""
    stalled = Counter({key: cycles for key, cycles in model.watched.warp_cycles.items() if key[0] != "issuing"})
    total = sum(stalled.values())
    return tuple(
        Wait(cause, UNITS.get(pipe, pipe), line, cycles / total)
        for (cause, pipe, line), cycles in stalled.most_common()
    )

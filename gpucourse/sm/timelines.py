"""`timeline`: how long a launch takes, and what its warps wait for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

from gpucourse import hardware
from gpucourse.hardware.model_errors import error_note
from gpucourse.hardware.printing import labelled
from gpucourse.simt import Trace
from gpucourse.simt.errors import Line
from gpucourse.simt.garbage import collector_paused
from gpucourse.sm.cache_use import CacheUse, cache_use
from gpucourse.sm.predictions import occupancy_of, predict
from gpucourse.sm.profiles import STALLS, Profile, WarpSpan
from gpucourse.sm.texts import UNITS, ModelText, duration, unit_name, why, with_unit_names
from gpucourse.sm.workloads import require_trace, workload_of
from gpucourse.text.language import tr, tr_as
from gpucourse.text.spelling import commas, counted, whole_number

LABEL_WIDTH = 18
MIN_LISTED_SHARE = 0.005  # a smaller stall would print as 0%
MIN_LOCATED_SHARE = 0.1  # a smaller stall is listed without its line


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
    bandwidth: float
    seconds: float
    stand_ins: tuple[str, ...]
    estimated: bool
    registers: int
    registers_are_estimated: bool
    spills: bool
    bound: str
    utilization: Mapping[str, float]
    caches: CacheUse
    _find_profile: Callable[[], Profile]

    @cached_property
    def _profile(self) -> Profile:
        """A sweep wants only times, so it is not made to wait for this."""
        with collector_paused():
            return self._find_profile()

    @cached_property
    def waits(self) -> tuple[Wait, ...]:
        """The largest comes first."""
        stalled = self._profile.stalled
        total = sum(stalled.values())
        waits = [
            Wait(cause, UNITS.get(pipe, pipe), line, cycles / total) for (cause, pipe, line), cycles in stalled.items()
        ]
        return tuple(sorted(waits, key=lambda wait: -wait.share))

    @property
    def stalls(self) -> Mapping[str, float]:
        shares = dict.fromkeys(STALLS, 0.0)
        for wait in self.waits:
            shares[wait.cause] += wait.share
        return MappingProxyType(shares)

    @property
    def spans(self) -> tuple[WarpSpan, ...]:
        """What the warps of one scheduler did."""
        return self._profile.spans()

    @property
    def recorded_cycles(self) -> int:
        """Where the last of those spans ends."""
        return self._profile.recorded_cycles()

    @property
    def loads(self) -> tuple[tuple[int, int], ...]:
        """The global loads of those warps: the warp, and the cycle."""
        return self._profile.loads()

    @property
    def dram_spans(self) -> tuple[tuple[float, float], ...]:
        return self._profile.dram_spans()

    @property
    def l1_hit_rate(self) -> float:
        return self.caches.l1.hit_rate

    @property
    def l2_hit_rate(self) -> float:
        return self.caches.l2.hit_rate

    @property
    def dram_bytes(self) -> float:
        return self.caches.dram_bytes

    def __repr__(self) -> str:
        peak = self.gpu.device.bandwidth_gb_s
        listed = [cause for cause, share in self.stalls.items() if share >= MIN_LISTED_SHARE]
        causes = sorted(listed, key=self.stalls.__getitem__)
        residents = ModelText.RESIDENTS_ESTIMATED if self.registers_are_estimated else ModelText.RESIDENTS
        blocks, warps = counted(self.blocks_per_sm, "block"), counted(self.warps_per_sm, "warp")
        facts = {
            tr_as("timeline", "how sure"): error_note(),
            tr_as("timeline", "this launch"): why(self.bound, self.utilization),
            tr_as("timeline", "on each SM"): residents(blocks=blocks, warps=warps, registers=self.registers),
            tr_as("timeline", "caches"): self.caches.summary,
            tr_as("timeline", "spills"): ModelText.SPILLS() if self.spills else "",
            tr_as("timeline", "stand-ins"): tr_as("between clauses", "; ").join(self.stand_ins),
        }
        steady = {
            tr_as("timeline", "cycles per block"): f"{self.cycles_per_block:,.0f}",
            tr_as("timeline", "issuing"): ModelText.ISSUING(share=self.issue_utilization),
            tr_as("timeline", "bandwidth"): ModelText.BANDWIDTH(
                rate=self.bandwidth / 1e9, share=self.bandwidth / 1e9 / peak, peak=peak
            ),
            tr_as("timeline", "stalls"): commas(map(self._stall, reversed(causes))),
        }
        title = ModelText.TIMELINE_OF_ESTIMATE if self.estimated else ModelText.TIMELINE
        heading = title(name=self.name, device=self.gpu.device.name, time=duration(self.seconds))
        supplied = tr("With every SM kept supplied with blocks:")
        return "\n".join([heading, *labelled(facts, LABEL_WIDTH), supplied, *labelled(steady, LABEL_WIDTH)])

    def _stall(self, cause: str) -> str:
        share = self.stalls[cause]
        wait = next((wait for wait in self.waits if wait.cause == cause), None)
        if wait is None or wait.line is None or share < MIN_LOCATED_SHARE or cause == "not selected":
            return ModelText.STALL(cause=tr(cause), share=share)
        text = ModelText.BUSY_PIPE if wait.pipe else ModelText.STALL_ON_LINE
        return text(cause=tr(cause), share=share, pipe=unit_name(wait.pipe), line=wait.line.number)


@collector_paused()
def timeline(
    t: Trace, gpu: str | hardware.GPU | None = None, registers: int | None = None, blocks_per_sm: int | None = None
) -> Timeline:
    """Model how a GPU would run the launch of a trace.

    `gpu` defaults to the trace's. `registers`, for each thread, are estimated from the kernel unless they are given, or
    NVIDIA's assembler has counted them; if it needs more, it spills. An SM holds as many blocks as fit,
    unless `blocks_per_sm` asks for fewer.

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
    card = t.gpu if gpu is None else hardware.gpu(gpu)
    work = workload_of(t)
    model = predict(work, card, registers)
    if blocks_per_sm is not None:
        what = tr("blocks_per_sm (limited here by {limiter})", limiter=occupancy_of(work, card, registers).limiter)
        model = replace(model, resident_blocks=whole_number(blocks_per_sm, what, 1, model.resident_blocks))
    blocks_a_second = card.device.sm_count * model.chip.hertz / model.cycles_per_block
    caches = cache_use(model)
    return Timeline(
        name=t.name,
        gpu=card,
        blocks_per_sm=model.resident_blocks,
        warps_per_sm=model.resident_blocks * t.launch.warps_per_block,
        cycles_per_block=model.cycles_per_block,
        issue_utilization=model.busy["issue"] / model.cycles_per_block,
        bandwidth=caches.dram_bytes / work.blocks * blocks_a_second,
        seconds=model.seconds,
        stand_ins=model.chip.stand_ins,
        estimated=t.estimated,
        registers=model.registers,
        registers_are_estimated=registers is None and work.register_correction is None,
        spills=model.block.spills,
        bound=model.bound,
        utilization=MappingProxyType(with_unit_names(model.utilization)),
        caches=caches,
        _find_profile=model.steady_profile,
    )

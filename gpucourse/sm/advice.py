"""`advise`: what costs a kernel most, and what it would gain without it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

from gpucourse import hardware
from gpucourse.hardware.printing import paragraph
from gpucourse.simt import Trace
from gpucourse.sm import cures
from gpucourse.sm.advice_texts import Frame, Tip
from gpucourse.sm.cures import Cure
from gpucourse.sm.predictions import Prediction, predict
from gpucourse.sm.texts import UNITS, Report, duration, why
from gpucourse.sm.workloads import require_trace, workload_of
from gpucourse.text.findings import sentences
from gpucourse.text.spelling import commas

MIN_GAIN = 1.05
# Each kind, how to take it out of a replay, and the lesson that teaches it.
KINDS: dict[str, tuple[Callable[[Prediction], Cure | None], str]] = {
    "uncoalesced": (cures.uncoalesced, "05"),
    "bank-conflict": (cures.bank_conflict, "07"),
    "divergence": (cures.divergence, "04"),
    "float64": (cures.float64, "12"),
    "integer-division": (cures.integer_division, "12"),
    "atomic-contention": (cures.atomic_contention, "08"),
    "repeated-load": (cures.repeated_load, "06"),
    "dependent-loads": (cures.dependent_loads, "09"),
    "spill": (cures.spill, "10"),
    "low-occupancy": (cures.low_occupancy, "10"),
    "partial-warp": (cures.partial_warp, "03"),
    "small-grid": (cures.small_grid, "02"),
}
IN_THE_CODE = [kind for kind in KINDS if kind not in ("low-occupancy", "partial-warp", "small-grid")]


@dataclass(frozen=True)
class Advice:
    """One cause. `gain` is the modelled time now over that without it. A cause in the launch has no `line`."""

    kind: str
    line: int | None
    source: str
    message: str
    gain: float
    lesson: str

    @property
    def heading(self) -> str:
        frame = Frame.ON_LAUNCH if self.line is None else Frame.ON_LINE
        return frame(gain=self.gain, kind=self.kind, lesson=self.lesson, line=self.line, source=self.source)

    def __repr__(self) -> str:
        return f"{self.heading}\n{paragraph(self.message, '    ')}"


class AdviceList(list[Advice]):
    """The largest gain comes first."""

    title = summary = remark = ""
    seconds = 0.0
    estimated = False

    @classmethod
    def of(cls, advice: Iterable[Advice], t: Trace, model: Prediction) -> Self:
        found = cls(sorted(advice, key=lambda own: -own.gain))
        reason = why(model.bound, {UNITS.get(unit, unit): share for unit, share in model.utilization.items()})
        found.seconds, found.estimated = model.seconds, t.estimated
        found.title = Frame.TITLE(name=t.name, device=model.card.device.name)
        found.summary = Frame.SUMMARY(time=duration(model.seconds), bound=reason)
        found.remark = sentences(Frame.NOTHING() * (not found), Frame.TOO_SHORT() * (model.bound == "launch"))
        return found

    def __repr__(self) -> str:
        return "\n".join(
            filter(
                None,
                [
                    self.title,
                    paragraph(sentences(self.summary, Report.FROM_ESTIMATE() * self.estimated)),
                    *map(repr, self),
                    self.remark,
                ],
            )
        )


def advise(t: Trace, gpu: str | hardware.GPU | None = None) -> AdviceList:
    """List what slows a launch down, with the usual cures. `gpu` defaults to the trace's.

    Each item has `kind`, `line`, `source`, `message`, `lesson` and `gain`, which comes from replaying the launch with
    that one cause taken out. Gains under 1.05 are left out. They do not multiply: fix the first, and ask again.

    >>> import numpy as np
    >>> from gpucourse import cuda, trace
    >>> @cuda.jit
    ... def every_eighth(a, out):
    ...     i = cuda.grid(1)
    ...     out[i] = a[8 * i]
    >>> t = trace(every_eighth, estimate=True)[4096, 256](np.ones(2**23, np.float32), np.ones(2**20, np.float32))
    >>> [(advice.kind, advice.source) for advice in advise(t)]
    [('uncoalesced', 'out[i] = a[8 * i]')]
    """
    require_trace(t, "advise")
    model = predict(workload_of(t), t.gpu if gpu is None else hardware.gpu(gpu))
    return AdviceList.of(_advice(t, model, KINDS, _gain_in_launch), t, model)


def advice_at_scale(t: Trace, kinds: Iterable[str]) -> Advice | None:
    """The best of some kinds for a GPU full of such blocks. An exercise's launch is too small to show any gain."""
    model = predict(workload_of(t), t.gpu)
    found = _advice(t, model, kinds, _gain_at_scale)
    return max(found, key=lambda advice: advice.gain, default=None)


def _gain_in_launch(model: Prediction, cure: Cure) -> float:
    """1, without a replay, if a roof leaves too little room."""
    if cure.seconds is not None:
        return model.seconds / cure.seconds
    return model.seconds / cure.model.seconds if model.seconds >= MIN_GAIN * cure.model.least_seconds else 1


def _gain_at_scale(model: Prediction, cure: Cure) -> float:
    before = model.cycles_per_block * cure.fuller
    return before / cure.model.cycles_per_block if before >= MIN_GAIN * cure.model.least_cycles else 1


def _advice(
    t: Trace, model: Prediction, kinds: Iterable[str], gain_of: Callable[[Prediction, Cure], float]
) -> list[Advice]:
    found = []
    for kind in kinds:
        take_out, lesson = KINDS[kind]
        if (cure := take_out(model)) is None or (gain := gain_of(model, cure)) < MIN_GAIN:
            continue
        slower = model.chip.peak(0) / model.chip.peak(1)
        tip = Tip[f"{kind}-{cure.variant}".strip("-").upper().replace("-", "_")]
        message = tip(slower=slower, **t.spellings._asdict(), **cure.figures)
        lines = sorted(cure.blame, key=lambda line: -cure.blame[line])
        others = sorted({line.number for line in lines[1:] if cure.blame[line] > cure.blame[lines[0]] / 5})
        text = sentences(message, Frame.ALSO_ON(lines=commas(map(str, others))) * bool(others))
        number, source = (lines[0].number, lines[0].text.strip()) if lines else (None, "")
        found.append(Advice(kind, number, source, text, gain, lesson))
    return found

"""`advise`: what costs a kernel most, and what it would gain without it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from gpucourse import hardware
from gpucourse.hardware.model_errors import error_note
from gpucourse.hardware.printing import paragraph
from gpucourse.simt import Trace
from gpucourse.simt.errors import Line
from gpucourse.simt.garbage import collector_paused
from gpucourse.sm import what_if
from gpucourse.sm.advice_texts import AdviceText, CounterText
from gpucourse.sm.counter_notes import NOTE_WRITERS, OUTGROWN_CACHE, CounterNote, outgrown_cache
from gpucourse.sm.predictions import Prediction, predict
from gpucourse.sm.texts import ModelText, duration, why, with_unit_names
from gpucourse.sm.what_if import WhatIf, triton
from gpucourse.sm.what_if.changes import Cure
from gpucourse.sm.workloads import Workload, require_trace, workload_of
from gpucourse.text.findings import sentences
from gpucourse.text.spelling import commas

MIN_GAIN = 1.05  # a smaller one is not worth the reader's time
MIN_SHARE_OF_WORST = 0.2  # another line is named too if the cause costs more there than this share of its worst line


class AdviceKind(NamedTuple):
    take_out: Cure
    lesson: str  # that teaches it
    other_cures: tuple[Cure, ...] = ()  # the one that gains most is offered


class Outcome(NamedTuple):
    change: WhatIf
    gain: float


KINDS = {
    "uncoalesced": AdviceKind(what_if.uncoalesced, "05"),
    "bank-conflict": AdviceKind(what_if.bank_conflict, "07"),
    "divergence": AdviceKind(what_if.divergence, "04"),
    "float64": AdviceKind(what_if.float64, "12"),
    "integer-division": AdviceKind(what_if.integer_division, "12"),
    "atomic-contention": AdviceKind(what_if.atomic_contention, "08"),
    "constant-divergence": AdviceKind(what_if.constant_divergence, "25"),
    "repeated-load": AdviceKind(
        what_if.repeated_by_a_thread, "06", (what_if.repeated_by_a_block, what_if.repeated_from_shared)
    ),
    "dependent-loads": AdviceKind(what_if.dependent_loads, "09"),
    "spill": AdviceKind(what_if.spill, "10"),
    "low-occupancy": AdviceKind(what_if.low_occupancy, "10"),
    "partial-warp": AdviceKind(what_if.partial_warp, "03"),
    "small-grid": AdviceKind(what_if.small_grid, "02"),
}
REWORDED_FOR_TRITON = (
    "float64",
    "integer-division",
    "atomic-contention",
    "dependent-loads",
    "low-occupancy",
    "small-grid",
)
TRITON_CURES = {
    "uncoalesced": triton.uncoalesced,
    "repeated-load": what_if.repeated_by_a_thread,
    "spill": triton.spill,
    **{kind: triton.reworded(KINDS[kind].take_out) for kind in REWORDED_FOR_TRITON},
}
# Where they share a line, each of these waits for some others, whose cures change what it costs or how it is cured.
CURED_AFTER = {
    "repeated-load": ("uncoalesced", "bank-conflict"),
    "dependent-loads": ("uncoalesced", "repeated-load"),
}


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
        text = AdviceText.ON_LAUNCH if self.line is None else AdviceText.ON_LINE
        return text(gain=self.gain, kind=self.kind, lesson=self.lesson, line=self.line, source=self.source)

    def __repr__(self) -> str:
        return f"{self.heading}\n{paragraph(self.message, '    ')}"


class AdviceList(list[Advice]):
    """The largest gain comes first, unless another cause on its line is to be cured before it.

    `notes` has the counters that are far from their best, and for which the model has no gain to promise.
    """

    def __init__(self, advice: Iterable[Advice], notes: Iterable[CounterNote], t: Trace, model: Prediction) -> None:
        super().__init__(advice)
        self.notes = tuple(notes)
        self.seconds = model.seconds
        self.estimated = t.estimated
        self.title = AdviceText.TITLE(name=t.name, device=model.card.device.name)
        reason = why(model.bound, with_unit_names(model.utilization))
        self.summary = AdviceText.SUMMARY(time=duration(model.seconds), bound=reason)
        self._why_no_gain = CounterText.NO_GAIN(bound=reason)
        nothing = "" if self else AdviceText.NOTHING()
        too_short = AdviceText.TOO_SHORT() if model.bound == "launch" else ""
        self.note = sentences(nothing, too_short)

    @property
    def note_paragraphs(self) -> list[str]:
        in_vain = [note.message for note in self.notes if note.kind != OUTGROWN_CACHE]
        if in_vain:
            in_vain.append(self._why_no_gain)
        return in_vain + [note.message for note in self.notes if note.kind == OUTGROWN_CACHE]

    @property
    def notes_text(self) -> str:
        if not self.notes:
            return ""
        return "\n".join([AdviceText.NOTES(), *(paragraph(text, "    ") for text in self.note_paragraphs)])

    def __repr__(self) -> str:
        summary = sentences(self.summary, ModelText.FROM_ESTIMATE()) if self.estimated else self.summary
        lines = [self.title, paragraph(sentences(summary, error_note())), *map(repr, self), self.note, self.notes_text]
        return "\n".join(filter(None, lines))


@collector_paused()
def advise(t: Trace, gpu: str | hardware.GPU | None = None) -> AdviceList:
    """List what slows a launch down, with the usual fixes. `gpu` defaults to the trace's.

    Each item has `kind`, `line`, `source`, `message`, `lesson` and `gain`, which comes from replaying the launch with
    the one edit that the message names. Gains under 1.05 are left out. They do not multiply: fix the first, and ask
    again. The list's `notes` name the counters that are far from their best, though the model sees no gain.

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
    outcomes = _outcomes(model, KINDS, _gain_in_launch)
    in_vain = {kind: change for kind, (change, gain) in outcomes.items() if gain < MIN_GAIN and kind in NOTE_WRITERS}
    notes = [NOTE_WRITERS[kind](t, model, change) for kind, change in in_vain.items()]
    advice = _advice(t, outcomes)
    if all(own.kind != "uncoalesced" for own in advice):  # which would be what fills the cache
        notes.append(outgrown_cache(model))
    return AdviceList(advice, filter(None, notes), t, model)


def advice_at_scale(t: Trace, kinds: Iterable[str], lines: Iterable[Line] | None = None) -> Advice | None:
    """The best of some kinds for a GPU full of such blocks. An exercise's launch is too small to show any gain.

    With `lines`, a cause counts only if it costs most on one of them."""
    model = predict(workload_of(t), t.gpu)
    found = _advice(t, _outcomes(model, kinds, _gain_at_scale))
    if lines is not None:
        wanted = {(line.number, line.text.strip()) for line in lines}
        found = [advice for advice in found if (advice.line, advice.source) in wanted]
    return next(iter(found), None)


def _gain_in_launch(model: Prediction, change: WhatIf) -> float:
    if change.seconds is not None:
        return model.seconds / change.seconds
    if model.seconds < MIN_GAIN * change.model.min_seconds:  # a roof leaves too little room, so spare the replay
        return 1
    return model.seconds / change.model.seconds


def _gain_at_scale(model: Prediction, change: WhatIf) -> float:
    before = model.cycles_per_block * change.work_per_block
    if before < MIN_GAIN * change.model.min_cycles_per_block:
        return 1
    return before / change.model.cycles_per_block


def _outcomes(
    model: Prediction, kinds: Iterable[str], gain_of: Callable[[Prediction, WhatIf], float]
) -> dict[str, Outcome]:
    """The best cure of each kind that the launch has."""
    best = {}
    for kind in kinds:
        changes = [cure(model) for cure in _cures(kind, model.work)]
        if outcomes := [Outcome(change, gain_of(model, change)) for change in changes if change]:
            best[kind] = max(outcomes, key=lambda outcome: outcome.gain)
    return best


def _cures(kind: str, work: Workload) -> list[Cure]:
    if work.is_triton:
        return [TRITON_CURES[kind]] if kind in TRITON_CURES else []
    return [KINDS[kind].take_out, *KINDS[kind].other_cures]


def _advice(t: Trace, outcomes: dict[str, Outcome]) -> list[Advice]:
    """In the order in which to follow it."""
    found = {kind: _worded(t, kind, change, gain) for kind, (change, gain) in outcomes.items() if gain >= MIN_GAIN}
    ordered: dict[str, Advice] = {}

    def add(advice: Advice) -> None:
        lines = outcomes[advice.kind].change.cost_by_line
        before = [found[kind] for kind in CURED_AFTER.get(advice.kind, ()) if kind in found]
        before = [other for other in before if other.line in {line.number for line in lines}]
        for other in before:
            add(other)
        if before:
            advice = replace(advice, message=sentences(advice.message, AdviceText.CURE_FIRST(kind=before[0].kind)))
        ordered.setdefault(advice.kind, advice)

    for advice in sorted(found.values(), key=lambda advice: -advice.gain):
        add(advice)
    return list(ordered.values())


def _worded(t: Trace, kind: str, change: WhatIf, gain: float) -> Advice:
    message: str = change.tip(**t.spellings._asdict(), **change.figures)
    lesson = change.lesson or KINDS[kind].lesson
    costs = change.cost_by_line
    if not costs:
        return Advice(kind, None, "", message, gain, lesson)
    worst = max(costs, key=costs.__getitem__)
    others = {line.number for line in costs if line != worst and costs[line] > MIN_SHARE_OF_WORST * costs[worst]}
    if others:
        message = sentences(message, AdviceText.ALSO_ON(lines=commas(map(str, sorted(others)))))
    return Advice(kind, worst.number, worst.text.strip(), message, gain, lesson)

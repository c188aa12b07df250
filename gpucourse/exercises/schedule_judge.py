"""Judge a learner's collective algorithm: a function from the number of ranks to a list of steps, or to a Schedule."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from numpy.random import Generator

from gpucourse.collectives import Link, Schedule
from gpucourse.collectives.operators import OPERATORS, operator_name
from gpucourse.collectives.verifier import Fault, first_fault, follow
from gpucourse.exercises.calling import AnswerFailed, results_of
from gpucourse.exercises.comparing import brief
from gpucourse.exercises.results import NOT_CHECKED, Outcome, Verdict, wrong
from gpucourse.exercises.verdict_texts import Said
from gpucourse.text.findings import sentences
from gpucourse.text.language import tr
from gpucourse.text.spelling import counted
from gpucourse.views.dispatch import draw

Trial = tuple[int, int, int]  # ranks; the most steps; the most chunks through each step's busiest link, in all


def as_schedule(steps: object, operator: str, ranks: int, **details: Any) -> Schedule:
    if isinstance(steps, Schedule):
        if (steps.operator, steps.ranks) != (operator_name(operator), ranks):
            raise AnswerFailed(
                Said.OTHER_SCHEDULE(found=steps.title, operator=OPERATORS[operator_name(operator)].title, ranks=ranks)
            )
        details = {"chunks": steps.chunks} | details
        steps = steps.steps
    if not isinstance(steps, list | tuple):
        raise AnswerFailed(Said.NEEDS_STEPS(answer=brief(steps)))
    return Schedule(operator, ranks, steps, algorithm=tr("your algorithm"), **details)


@dataclass(frozen=True)
class ScheduleJudge:
    operator: str
    trials: Callable[[Generator], Iterable[Trial]]
    allowed: Callable[[int, int, int, int], bool] | None = None
    wiring: str = ""

    def __call__(self, answer: object, rng: Generator) -> Outcome:
        outcomes = []
        trials = list(self.trials(rng) or ())
        if not trials:
            return NOT_CHECKED
        if isinstance(answer, Schedule) and len({ranks for ranks, _, _ in trials}) > 1:
            return wrong(Said.NEEDS_EVERY_SIZE())
        if isinstance(answer, Schedule):
            results: Iterable[object] = [answer] * len(trials)
        else:
            results = results_of(answer, [(ranks,) for ranks, _, _ in trials])
        for result, (ranks, max_steps, max_chunks) in zip(results, trials, strict=True):
            try:
                if isinstance(result, AnswerFailed):
                    raise result
                schedule = as_schedule(result, self.operator, ranks)
            except (AnswerFailed, ValueError) as failure:
                return wrong(Said.BAD_SCHEDULE(ranks=counted(ranks, "rank"), fault=failure))
            fault, stray = first_fault(schedule, self.allowed), self._stray_message(schedule)
            with_ranks = partial(Said.BAD_SCHEDULE, ranks=counted(ranks, "rank"))
            verdicts = [
                Verdict("values", not fault, with_ranks(fault=fault.message) if fault else Said.ALL_RANKS_RIGHT())
            ]
            if self.allowed:
                verdicts.append(Verdict("safety", not stray, stray.message if stray else Said.ALL_MESSAGES_ALLOWED()))
            waste = _sent_twice(schedule)
            cost = _cost(schedule, max_steps, max_chunks, waste)
            verdicts.append(cost)
            marked = fault or stray or (None if cost.passed else waste)
            outcomes.append(Outcome(verdicts, partial(draw, schedule, fault=marked)))
            if fault or stray:
                return outcomes[-1]
        return next((outcome for outcome in outcomes if not outcome.verdicts[-1].passed), outcomes[0])

    def _stray_message(self, schedule: Schedule) -> Fault | None:
        for number, step in enumerate(schedule.steps, 1):
            for t in step:
                if self.allowed and not self.allowed(t.src, t.dst, schedule.ranks, number - 1):
                    message = sentences(Said.STRAY_MESSAGE(step=number, src=t.src, dst=t.dst), tr(self.wiring))
                    return Fault(message, number, t, (t.dst, min(t.chunks, default=0)))
        return None


def _cost(schedule: Schedule, max_steps: int, max_chunks: int, waste: Fault | None) -> Verdict:
    # In chunks of the usual size, one for each rank, however finely the answer cuts the vector.
    steps, chunks = len(schedule.steps), round(schedule.cost(schedule.ranks, Link(alpha=0, beta=1)), 6)
    figures = Said.SCHEDULE_COST(
        ranks=counted(schedule.ranks, "rank"),
        steps=steps,
        most_steps=max_steps,
        chunks=chunks,
        most_chunks=max_chunks,
    )
    why = waste.message if waste and chunks > max_chunks else ""
    return Verdict("cost", steps <= max_steps and chunks <= max_chunks, sentences(figures, why))


def _sent_twice(schedule: Schedule) -> Fault | None:
    """The commonest waste, if there is any of it: a copy of what the receiver has."""
    for number, (step, (held, _)) in enumerate(zip(schedule.steps, follow(schedule), strict=False), 1):
        for t in step:
            for chunk in t.chunks:
                if not t.reduce and held[t.src][chunk] == held[t.dst][chunk] != 0:
                    message = Said.SENT_TWICE(step=number, src=t.src, chunk=schedule.chunk_name(chunk), dst=t.dst)
                    return Fault(message, number, t, (t.dst, chunk))
    return None

"""Judge a kernel. One trace of each case gives the verdicts on values, safety and cost, and the picture."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from gpucourse.exercises.budgets.readings import Reading, passing_cost
from gpucourse.exercises.calling import AnswerFailed
from gpucourse.exercises.cases import Case, is_junk
from gpucourse.exercises.focus import Focus, Judgment
from gpucourse.exercises.results import NOT_CHECKED, Outcome, Verdict, has_failed, wrong
from gpucourse.exercises.sizes import declared, with_sizes
from gpucourse.exercises.triton_answers import TritonAnswer, compiled_for, may_be_triton
from gpucourse.exercises.verdict_texts import Said
from gpucourse.exercises.wrong_elements import first_wrong, last_writer
from gpucourse.frontends.numba.adapter.kernels import python_function
from gpucourse.frontends.numba.kernel import forget
from gpucourse.frontends.triton.decorators import looks_like_triton
from gpucourse.hardware import gpu
from gpucourse.hardware.model_errors import error_note
from gpucourse.runtime.tracing import trace
from gpucourse.simt import KernelError, Trace
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.kernel import Kernel
from gpucourse.simt.launch import number_of
from gpucourse.simt.machine.run import LoopLimits
from gpucourse.sm.advice import advice_at_scale
from gpucourse.text.findings import code_of, coded_as, sentences
from gpucourse.views import Picture

# Far above what any right answer needs, and low enough that an endless loop is told so at once.
LIMITS = LoopLimits(max_iterations=20_000, total_iterations=100_000)
CURES_IN_THE_DATA = ("uncoalesced-layout", "uncoalesced-gather")  # an answer cannot rearrange its inputs
ELEMENT_VIEWS = ("threads", "grid")  # they show who has which element, and who is out of bounds


class CaseRun(NamedTuple):
    """One case's trace, and the judgment of each aspect."""

    trace: Trace
    judgments: dict[str, Judgment]  # with one of the cost only if a budget is broken
    readings: list[Reading]
    as_written: Trace | None = None  # if `trace` is of the compiled kernel

    @property
    def verdicts(self) -> list[Verdict]:
        return [judgment.verdict for judgment in self.judgments.values()]

    def failed(self, *aspects: str) -> bool:
        return has_failed(self.verdicts, *aspects)


@dataclass(frozen=True)
class KernelJudge:
    """`picture` is a view's name, or draws a trace. It shows the first case when all pass, so make that one small."""

    cases: Callable[[Generator], Iterable[Case]]
    picture: str | Callable[[Trace], Picture] = "steps"
    tolerance: float = 1e-4
    gpu: str = "A100"

    def __call__(self, answer: object, rng: Generator) -> Outcome:
        if function := python_function(answer):
            forget(function)  # judge it with the device functions and constants as they are now
        elif not isinstance(answer, Kernel) and not may_be_triton(answer):
            return wrong(Said.NEEDS_A_TRITON_KERNEL() if looks_like_triton(answer) else Said.NEEDS_A_KERNEL())
        runs: list[CaseRun] = []
        for case in self.cases(rng) or ():
            try:
                card = case.gpu or self.gpu
                kernel = compiled_for(answer, case, card, is_first=not runs) if may_be_triton(answer) else answer
                runs.append(self._run(kernel, case))
            except AnswerFailed as failure:
                return wrong(failure.args[0])
            except KernelError as error:
                return wrong(_with_its_card(_why_it_cannot_run(error, case), case))
            if runs[-1].failed("values", "safety"):
                break
        if not runs:
            return NOT_CHECKED
        # The verdicts on a failure are all of one launch, which is also the one drawn.
        failed = next((run for run in runs if run.failed("values", "safety")), None)
        if failed is None:
            failed = next((run for run in runs if run.failed("cost")), None)
        if failed is None:
            verdicts = runs[0].verdicts + passing_cost(run.readings for run in runs)
            return Outcome(verdicts, partial(self._draw, runs[0], None))
        verdicts = failed.verdicts
        if not failed.failed("cost"):
            verdicts += passing_cost([failed.readings])
        aspect = next(aspect for aspect in ("safety", "values", "cost") if failed.failed(aspect))
        judgment = failed.judgments[aspect]
        advise = cache(partial(_advice, failed.trace, judgment)) if judgment.lines and judgment.causes else None
        return Outcome(verdicts, partial(self._draw, failed, judgment.focus), advise)

    def _draw(self, run: CaseRun, focus: Focus | None) -> Picture:
        t = run.trace
        if focus:
            return focus.picture(t)
        return Focus(self.picture).picture(t) if isinstance(self.picture, str) else self.picture(t)

    def _run(self, kernel: object, case: Case) -> CaseRun:
        t, after = self._launch(kernel, case)
        judgments = {
            "values": self._judge_values(t, case, after),
            "safety": Judgment(safety_verdict(t), hazard_focus(t, self.picture)),
        }
        is_right = judgments["values"].verdict.passed
        if is_right and judgments["safety"].verdict.passed and self._needs_one_order(kernel, case, t):
            judgments = {"safety": Judgment(Verdict("safety", False, Said.NEEDS_ONE_ORDER()), Focus("lines"))}
            return CaseRun(t, judgments, [])
        readings = []
        for budget in case.budgets if is_right else ():  # what a wrong kernel costs means nothing
            measured = budget.measure(t)
            readings.append(budget.reading(measured.value))
            if not readings[-1].is_met:
                judgments["cost"] = budget.failure(measured)
                break
        if failed := next((own for own in judgments.values() if not own.verdict.passed), None):
            verdict = failed.verdict._replace(message=_with_its_card(failed.verdict.message, case))
            judgments[verdict.aspect] = failed._replace(verdict=verdict)
        return CaseRun(t, judgments, readings)

    def _launch(self, kernel: object, case: Case, reverses_atomics: bool = False) -> tuple[Trace, dict[str, Any]]:
        """The trace, and the arguments as the kernel left them."""
        after = {name: np.copy(v) if isinstance(v, np.ndarray) else v for name, v in case.arguments.items()}
        configuration: tuple[Any, ...] = case.grid, case.block
        if isinstance(kernel, TritonAnswer):
            values = kernel.values_from(after)
            configuration = kernel.compiled.configuration(case.grid)
            kernel = kernel.compiled
        else:
            values = with_sizes(kernel.parameter_names, after) if isinstance(kernel, Kernel) else list(after.values())
        tracer = trace(kernel, case.gpu or self.gpu, sample_blocks=range(int(np.prod(case.grid))), progress=False)
        tracer = replace(tracer, limits=LIMITS, reverses_atomics=reverses_atomics)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # they are in the verdict
            return tracer[configuration](*values), after

    def _needs_one_order(self, kernel: object, case: Case, t: Trace) -> bool:
        """The engine runs atomics in the order of the threads, so an answer that relies on that gets the right values."""
        if not (case.any_atomic_order and t.counters.atomic_requests):
            return False
        try:
            backwards, after = self._launch(kernel, case, reverses_atomics=True)
        except KernelError:
            return True
        fault, _ = self._wrong_value(backwards, case, after)
        return bool(fault)

    def _judge_values(self, t: Trace, case: Case, after: dict[str, Any]) -> Judgment:
        fault, focus = self._wrong_value(t, case, after)
        if fault:
            return Judgment(Verdict("values", False, sentences(fault, *t.notes[:1])), focus)
        right = Said.RIGHT_BY_LUCK() if t.hazards else Said.ALL_RIGHT()
        return Judgment(Verdict("values", True, right), None)

    def _wrong_value(self, t: Trace, case: Case, after: dict[str, Any]) -> tuple[str, Focus | None]:
        arrays = [name for name, value in after.items() if isinstance(value, np.ndarray)]
        for name, placement in zip(arrays, t.arrays, strict=False):
            element = first_wrong(case.arguments[name], after[name], case.expected.get(name), self.tolerance)
            if element is None:
                continue
            numbers = "".join(f", {key} = {value:.6g}" for key, value in after.items() if isinstance(value, Real))
            writer = last_writer(t, placement.address + int(np.dot(element.position, placement.strides)))
            fault = element.described(placement.name, f"{t.launch}{numbers}", writer)
            if writer is None:
                view = self.picture if self.picture in ELEMENT_VIEWS else "lines"
                return fault, Focus(str(view))
            if not element.is_input and is_junk(case.arguments[name]) and _reads(t, writer.block, placement.name):
                fault = sentences(fault, Said.STARTS_AS_JUNK(name=placement.name))
            view = "threads" if self.picture == "threads" else "steps"
            return fault, Focus(view, writer.block, writer.thread, writer.line.number)
        return "", None


def _with_its_card(fault: str, case: Case) -> str:
    if case.gpu is None:
        return fault
    return sentences(fault, Said.ON_CARD(card=case.gpu, lanes=gpu(case.gpu).warp_size))


def hazard_focus(t: Trace, picture: object) -> Focus:
    """`picture` is the exercise's own."""
    if not t.hazards:
        return Focus("lines")
    hazard = t.hazards[0]
    if hazard.kind == "race":
        return Focus("races")
    is_index = hazard.kind in ("out-of-bounds", "negative-index")
    view = picture if is_index and picture in ELEMENT_VIEWS else "steps"
    block, thread = number_of(hazard.block, t.launch.grid), number_of(hazard.thread, t.launch.block)
    return Focus(str(view), block, thread, hazard.line)


def _reads(t: Trace, block: int, array: str) -> bool:
    operations = (event.operation for event in t.samples[block].events)
    return any(operation.kind in (Op.LOAD, Op.ATOMIC) and operation.name == array for operation in operations)


def safety_verdict(t: Trace) -> Verdict:
    doubts = [coded_as(hazard.message, repr(hazard)) for hazard in t.hazards]
    if doubts and code_of(doubts[0]) == "past-dynamic-shared":  # its own advice is to change the launch
        doubts = [coded_as(doubts[0], Said.NO_DYNAMIC_SHARED())]
    doubts += t.cautions
    if doubts:
        return Verdict("safety", False, sentences(*doubts[:2]))
    return Verdict("safety", True, Said.NO_HAZARDS())


def _why_it_cannot_run(error: KernelError, case: Case) -> str:
    refusal = without_its_option(error)
    if error.code in ("wrong-argument", "does-not-fit"):  # their own advice is to pass another value
        refusal = sentences(error.cause, Said.DECLARE_AS(parameters=declared(case.arguments)))
    return coded_as(error.cause, Said.CANNOT_RUN(refusal=refusal))


def without_its_option(error: KernelError) -> str:
    """A long loop's own advice is to raise a limit, which a check does not allow."""
    refusal = " ".join(str(error).splitlines())
    if error.code == "loop-too-long":
        return sentences(refusal.removesuffix(error.cure).rstrip(), Said.MOVE_TOWARDS_THE_END())
    return refusal


def _advice(t: Trace, broken: Judgment) -> str:
    """Only about a line and a cause that the broken budget blames. Work on any other would not make the check pass."""
    if t.gpu.amd:  # a gain is a ratio of modelled times
        return ""
    advice = advice_at_scale(t, broken.causes, broken.lines)
    if advice is None or code_of(advice.message) in CURES_IN_THE_DATA:
        return ""
    said = Said.ADVICE(device=t.gpu.device.name, gain=advice.gain, line=advice.line, message=advice.message)
    return sentences(said, error_note())

"""Judge a host function that launches kernels. Its recording is played again, and those traces give the verdicts."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gpucourse.exercises.budgets.programs import cost_of_all
from gpucourse.exercises.budgets.readings import Reading, passing_cost
from gpucourse.exercises.calling import AnswerFailed, apply
from gpucourse.exercises.cases import HostCase, is_junk
from gpucourse.exercises.focus import Focus
from gpucourse.exercises.host_recording import HostWrite, Recording, is_view, record, require_within_limits, run_on
from gpucourse.exercises.kernel_judge import hazard_focus, safety_verdict
from gpucourse.exercises.results import NOT_CHECKED, Outcome, Verdict, has_failed, wrong
from gpucourse.exercises.verdict_texts import Said
from gpucourse.exercises.wrong_elements import LastWrite, are_close, first_wrong, last_writer
from gpucourse.frontends.numba.adapter.kernels import python_function
from gpucourse.runtime.plain_launches import plain_launch
from gpucourse.simt import KernelError, Trace
from gpucourse.simt.kernel import Kernel
from gpucourse.simt.memory.unwritten import fill_with_junk, set_unwritten
from gpucourse.text.findings import coded_as, sentences
from gpucourse.text.language import tr
from gpucourse.text.spelling import commas
from gpucourse.views import Picture

MAX_PIECES = 7  # of one write by the host: enough for a fill and three elements that are set

Draw = Callable[[], Picture]


class Copy(NamedTuple):
    """The host filled a buffer from this one. `offset` is in bytes."""

    source: int
    offset: int
    launches_before: int


class Replay:
    """A recording, played on the judge's own memory. Unless it `trusts_the_host`, what the host computed becomes junk."""

    def __init__(
        self, case: HostCase, recording: Recording, gpu: str, trusts_the_host: bool, reverses_atomics: bool = False
    ) -> None:
        self.buffers = [array.flatten() for _, array in _arrays_of(case)]
        self.launches: list[Trace] = []
        self.views: list[list[Any]] = []  # each launch's arrays
        self.has_lost_values = False
        self._copies: dict[int, Copy] = {}  # the last to each buffer
        self._trusts_the_host = trusts_the_host
        self._reverses_atomics = reverses_atomics
        for step in recording.steps:
            if step._fields == HostWrite._fields:
                self._write(HostWrite(*step))
                continue
            try:
                self._launch(recording.kernels, gpu, *step)
            except KernelError:  # it ran when it was recorded, so only lost values can stop it now
                raise AnswerFailed(Said.HOST_COMPUTES()) from None

    def _write(self, write: HostWrite) -> None:
        kept = write.contents.size if self._trusts_the_host else copied_length(write.contents, self.buffers)
        written = write.contents.tobytes()
        for source, own in enumerate(self.buffers):
            if source != write.buffer and (offset := own.tobytes().find(written)) >= 0:
                self._copies[write.buffer] = Copy(source, offset, len(self.launches))
        if write.buffer == len(self.buffers):
            self.buffers.append(np.empty_like(write.contents))
        buffer = self.buffers[write.buffer]
        buffer[...] = write.contents
        set_unwritten(buffer, write.unwritten)
        if kept < buffer.size:
            fill_with_junk(buffer[kept:])
            self.has_lost_values = True

    def _launch(self, kernels: list[object], gpu: str, number: Any, configuration: Any, arguments: Any) -> None:
        launch = plain_launch(configuration)
        require_within_limits(launch, len(self.launches))
        kernel, blocks = kernels[number], range(launch.blocks)
        self.launches.append(
            run_on(self.buffers, kernel, configuration, arguments, gpu, blocks, self._reverses_atomics)
        )
        self.views.append(list(_views_in(arguments)))

    def blame(self, buffer: int, offset: int) -> tuple[LastWrite | None, Draw | None]:
        """Which thread of which launch wrote a byte last, there or where the host copied it from."""
        for number, t in reversed(list(enumerate(self.launches, 1))):
            if (copy := self._copies.get(buffer)) and copy.launches_before == number:
                buffer, offset = copy.source, copy.offset + offset
            for view, placement in zip(self.views[number - 1], t.arrays, strict=False):
                address = placement.address + offset - view.offset
                if view.buffer == buffer and address in placement.span and (writer := last_writer(t, address)):
                    who = tr("{who} in launch {number} (`{kernel}`)", who=writer.who, number=number, kernel=t.name)
                    focus = Focus("steps", writer.block, writer.thread, writer.line.number)
                    return writer._replace(who=who), partial(focus.picture, t)
        return None, None


class CallVerdicts(NamedTuple):
    launches: list[Trace]
    verdicts: list[Verdict]  # with one of the cost only if a budget is broken
    draw_fault: Draw | None
    readings: Sequence[Reading] = ()


@dataclass(frozen=True)
class HostJudge:
    """`picture` names a view of the first launch, or draws all the traces. It shows the first case when all pass."""

    cases: Callable[[Generator], Iterable[HostCase]]
    picture: str | Callable[[list[Trace]], Picture] = "lines"
    tolerance: float = 1e-4
    gpu: str = "A100"
    needs_inputs: bool = True

    def __call__(self, answer: object, rng: Generator) -> Outcome:
        if not callable(answer) or isinstance(answer, Kernel) or python_function(answer):
            return wrong(Said.NEEDS_A_HOST_FUNCTION())
        judged: list[CallVerdicts] = []
        recordings: list[tuple[HostCase, Recording]] = []
        for case in self.cases(rng) or ():
            try:
                recording = apply(answer, record, case.arguments, self.gpu)
                call = self._judge_call(answer, case, recording)
            except AnswerFailed as failure:
                return wrong(failure.args[0])
            if has_failed(call.verdicts, "values", "safety"):
                return Outcome(call.verdicts + passing_cost([call.readings]), call.draw_fault)
            judged.append(call)
            recordings.append((case, recording))
        if not judged:
            return NOT_CHECKED
        if not any(call.launches for call in judged):
            return wrong(Said.NO_LAUNCHES())
        if self.needs_inputs and self._ignores_its_inputs(recordings):
            return wrong(Said.INPUTS_NOT_NEEDED())
        if slow := next((call for call in judged if has_failed(call.verdicts, "cost")), None):
            return Outcome(slow.verdicts, slow.draw_fault)
        verdicts = judged[0].verdicts + passing_cost(call.readings for call in judged)
        drawn = next(call.launches for call in judged if call.launches)
        return Outcome(verdicts, partial(self._draw, drawn))

    def _draw(self, launches: list[Trace]) -> Picture:
        return Focus(self.picture).picture(launches[0]) if isinstance(self.picture, str) else self.picture(launches)

    def _judge_call(self, answer: object, case: HostCase, recording: Recording) -> CallVerdicts:
        """An answer may leave anything in an array, as `np.empty` does, so long as its result does not depend on that."""
        replay = Replay(case, recording, self.gpu, trusts_the_host=False)
        judged = self._judge(case, replay)
        if replay.has_lost_values and has_failed(judged.verdicts, "values", "safety"):
            judged = self._judge(case, Replay(case, recording, self.gpu, trusts_the_host=True))
            if not has_failed(judged.verdicts, "values", "safety"):
                raise AnswerFailed(Said.HOST_COMPUTES())
        if case.any_atomic_order and not has_failed(judged.verdicts, "values", "safety"):
            with_atomics = [t for t in judged.launches if t.counters.atomic_requests]
            if with_atomics and self._needs_one_order(answer, case):
                verdict = Verdict("safety", False, Said.NEEDS_ONE_ORDER())
                return CallVerdicts(judged.launches, [verdict], partial(Focus("lines").picture, with_atomics[-1]))
        return judged

    def _needs_one_order(self, answer: object, case: HostCase) -> bool:
        """The function is called again, since what it copies and launches may follow from what its kernels left."""
        try:
            recording = apply(answer, record, case.arguments, self.gpu, True)
            replay = Replay(case, recording, self.gpu, trusts_the_host=False, reverses_atomics=True)
        except AnswerFailed:
            return True
        return not self._has_the_result(case, replay)

    def _ignores_its_inputs(self, recordings: list[tuple[HostCase, Recording]]) -> bool:
        """Play them again on inputs of zeros. If all are still right, the results came in as constants or as numbers."""
        has_tried = False
        for case, recording in recordings:
            if inputs := _inputs_of(case):
                has_tried = True
                blank = replace(case, arguments=case.arguments | {name: np.zeros_like(own) for name, own in inputs})
                try:
                    if not self._has_the_result(case, Replay(blank, recording, self.gpu, trusts_the_host=False)):
                        return False
                except AnswerFailed:
                    return False
        return has_tried

    def _has_the_result(self, case: HostCase, replay: Replay) -> bool:
        return all(
            are_close(replay.buffers[buffer], np.ravel(case.expected[name]), self.tolerance).all()
            for buffer, (name, _) in enumerate(_arrays_of(case))
            if name in case.expected
        )

    def _judge(self, case: HostCase, replay: Replay) -> CallVerdicts:
        safety, draw_hazard = _safety_of(replay.launches)
        fault, draw_fault = self._wrong_value(case, replay)
        if fault:
            return CallVerdicts(replay.launches, [Verdict("values", False, fault), safety], draw_hazard or draw_fault)
        right = Said.RIGHT_BY_LUCK() if any(t.hazards for t in replay.launches) else Said.ALL_RIGHT()
        verdicts = [Verdict("values", True, right), safety]
        if not replay.launches:
            return CallVerdicts([], verdicts, None)
        broken, readings = cost_of_all(replay, case.budgets)  # only now, for what a wrong answer costs means nothing
        if broken:
            verdicts.append(broken)
            longest = max(replay.launches, key=lambda t: t.counters.warp_steps)
            draw_fault = partial(Focus("lines").picture, longest)
        return CallVerdicts(replay.launches, verdicts, draw_hazard or draw_fault, readings)

    def _wrong_value(self, case: HostCase, replay: Replay) -> tuple[str, Draw | None]:
        for buffer, (name, before) in enumerate(_arrays_of(case)):
            after = replay.buffers[buffer].reshape(before.shape)
            if element := first_wrong(before, after, case.expected.get(name), self.tolerance):
                index = int(np.ravel_multi_index(element.position, before.shape))
                writer, draw = replay.blame(buffer, index * after.itemsize)
                fault = element.described(name, _sizes_of(case), writer)
                if writer and writer.is_atomic and is_junk(before):
                    fault = sentences(fault, Said.STARTS_AS_JUNK(name=name))
                return fault, draw
        return "", None


def _arrays_of(case: HostCase) -> list[tuple[str, NDArray[Any]]]:
    """In the order of the buffers."""
    return [(name, value) for name, value in case.arguments.items() if isinstance(value, np.ndarray)]


def _inputs_of(case: HostCase) -> list[tuple[str, NDArray[Any]]]:
    """The arrays that hold data, and too much of it for the host to be allowed to set."""
    return [
        (name, own) for name, own in _arrays_of(case) if not is_junk(own) and copied_length(own.ravel(), []) < own.size
    ]


def copied_length(contents: NDArray[Any], buffers: Sequence[NDArray[Any]]) -> int:
    """How many elements the first few pieces cover. A piece repeats one value, or is already somewhere on the device.

    >>> x = np.arange(99) ** 2
    >>> copied_length(np.pad(x, 9), [x]), copied_length(np.cumsum(x), [x])
    (117, 8)
    """
    data, size = contents.tobytes(), contents.itemsize
    known = [buffer.tobytes() for buffer in buffers]

    def is_a_piece(start: int, length: int) -> bool:
        piece = data[start * size : (start + length) * size]
        return piece == piece[:size] * length or any(piece in own for own in known)

    start = 0
    for _ in range(MAX_PIECES):
        lengths = range(1, contents.size - start + 1)
        start += bisect_left(lengths, True, key=lambda length: not is_a_piece(start, length))
    return start


def _views_in(arguments: Sequence[Any]) -> Iterator[Any]:
    for argument in arguments:
        if is_view(argument):
            yield argument
        elif isinstance(argument, tuple):
            yield from _views_in(argument)


def _safety_of(launches: list[Trace]) -> tuple[Verdict, Draw | None]:
    for number, t in enumerate(launches, 1):
        verdict = safety_verdict(t)
        if not verdict.passed:
            message = coded_as(
                verdict.message, sentences(Said.IN_LAUNCH(number=number, kernel=t.name), verdict.message)
            )
            return verdict._replace(message=message), partial(hazard_focus(t, "steps").picture, t)
    return Verdict("safety", True, Said.NO_HAZARDS()), None


def _sizes_of(case: HostCase) -> str:
    """Such as "`x` of size 1,000, source = 3"."""
    return commas(
        Said.ELEMENTS_IN(size=value.size, name=name) if isinstance(value, np.ndarray) else f"{name} = {value}"
        for name, value in case.arguments.items()
    )

"""What a budget is: a measure of a trace, and the target that it must meet."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from gpucourse.exercises.focus import Focus, Judgment
from gpucourse.exercises.results import Verdict
from gpucourse.exercises.verdict_texts import Said
from gpucourse.simt import Trace
from gpucourse.simt.errors import Line
from gpucourse.text.findings import sentences
from gpucourse.text.language import tr


class Measured(NamedTuple):
    """A figure, the line and the threads that contribute most to it, and where to look. With no `focus`, the
    exercise's own picture shows it. `lines` are those that `culprit` blames."""

    value: float
    culprit: str
    focus: Focus | None = None
    lines: tuple[Line, ...] = ()


@dataclass(frozen=True)
class Budget:
    """`rule` is the limit in words, as the exercise's text gives it. `advice` is for an answer that breaks it."""

    what: str
    measure: Callable[[Trace], Measured]
    target: float
    advice: str = ""
    at_least: bool = False
    style: str = ",.4g"
    rule: str = ""

    def judge(self, t: Trace) -> Judgment:
        value, culprit, focus, lines = self.measure(t)
        passed = value >= self.target if self.at_least else value <= self.target
        template = Said.AT_LEAST if self.at_least else Said.AT_MOST
        figures = template(what=tr(self.what), found=self._written(value), target=self._written(self.target))
        message = figures if passed else sentences(figures, culprit, tr(self.advice))
        return Judgment(Verdict("cost", passed, message), focus, lines)

    def _written(self, figure: float) -> str:
        return format(figure, ",.0f" if figure >= 1000 else self.style)

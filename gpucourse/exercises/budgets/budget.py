"""What a budget is: a measure of a trace, and the target that it must meet."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from gpucourse.exercises.budgets.readings import Reading
from gpucourse.exercises.focus import Focus, Judgment
from gpucourse.exercises.results import Verdict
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
    causes: tuple[str, ...] = ()  # the kinds of the model's advice whose cures improve this figure

    def reading(self, value: float) -> Reading:
        return Reading(self.what, value, self.target, self.at_least, self._written(value), self._written(self.target))

    def failure(self, measured: Measured) -> Judgment:
        message = sentences(self.reading(measured.value).sentence, measured.culprit, tr(self.advice))
        return Judgment(Verdict("cost", False, message), measured.focus, measured.lines, self.causes)

    def _written(self, figure: float) -> str:
        return format(figure, ",.0f" if figure >= 1000 else self.style)

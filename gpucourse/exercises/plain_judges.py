"""Judges for answers that are a number or a plain Python function."""

import math
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.random import Generator

from gpucourse.exercises.calling import AnswerFailed, named_arguments, results_of
from gpucourse.exercises.comparing import brief, difference, same_number
from gpucourse.exercises.results import NOT_CHECKED, Outcome, Verdict, wrong
from gpucourse.exercises.verdict_texts import Said
from gpucourse.text.language import tr

Comparison = Callable[[Any, Any, tuple[Any, ...]], str | None]  # of what was found, the right result and the arguments


def as_real(value: Any) -> Any:
    """A number, also when it was typed in quotes or is the one element of an array. Anything else is None."""
    if isinstance(value, str):
        try:
            return float(unicodedata.normalize("NFKC", value))
        except ValueError:
            return None
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.flat[0]
    return value if isinstance(value, Real | Decimal) and not isinstance(value, bool) else None


@dataclass(frozen=True)
class NumberJudge:
    """A prediction. `truth` finds the answer by running it; `advice` does not give it away."""

    truth: Callable[[], float]
    advice: str
    tolerance: float = 1e-9

    def __call__(self, answer: object, rng: Generator) -> Outcome:
        number = as_real(answer)
        if number is None or math.isnan(number):
            return wrong(Said.NEEDS_A_NUMBER(answer=brief(answer)))
        truth: Any = self.truth()
        if truth is None or truth is ...:  # as in a homework's released copy
            return NOT_CHECKED
        if same_number(number, truth, self.tolerance) or math.isclose(number, truth, rel_tol=self.tolerance):
            return Outcome([Verdict("values", True, Said.NUMBER_IS_RIGHT(truth=float(truth)))])
        said = Said.TOO_HIGH if number > truth else Said.TOO_LOW
        return wrong(said(number=float(number), advice=tr(self.advice)))


@dataclass(frozen=True)
class FunctionJudge:
    """`cases` gives pairs of arguments and the right result."""

    cases: Callable[[Generator], Iterable[tuple[tuple[Any, ...], Any]]]
    compare: Comparison = difference

    def __call__(self, answer: object, rng: Generator) -> Outcome:
        cases = list(self.cases(rng) or ())
        if not cases:
            return NOT_CHECKED
        results = results_of(answer, [arguments for arguments, _ in cases])
        for found, (arguments, expected) in zip(results, cases, strict=True):
            if isinstance(found, AnswerFailed):
                return wrong(found.args[0])
            if fault := self.compare(found, expected, arguments):
                return wrong(Said.WRONG_RESULT(given=named_arguments(answer, arguments), fault=fault))
        return Outcome([Verdict("values", True, Said.RIGHT_ON_ALL(count=len(cases)))])

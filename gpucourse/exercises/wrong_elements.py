"""Find the first wrong element of an array, and say who wrote it. Kernels and host functions are told in the same words."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucourse.exercises.verdict_texts import Said
from gpucourse.simt import Trace
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Op
from gpucourse.text.findings import coded_as, sentences


class LastWrite(NamedTuple):
    block: int
    thread: int
    line: Line
    who: str  # the thread, in words
    is_atomic: bool  # then it may have left the element as it was


class WrongElement(NamedTuple):
    position: tuple[int, ...]
    found: str
    expected: str
    is_input: bool
    is_unchanged: bool
    wrong: int  # elements of its array
    size: int

    def described(self, array: str, given: str, writer: LastWrite | None) -> str:
        """`given` says which case it was. With no `writer`, either nobody wrote the element or the host did."""
        element = f"{array}[{', '.join(map(str, self.position))}]"
        if self.is_input and writer:
            return Said.INPUT_CHANGED(element=element, who=writer.who, line=writer.line.quoted)
        if self.is_input:
            return Said.CHANGED_BY_THE_HOST(element=element)
        values = {"element": element, "found": self.found, "expected": self.expected}
        if writer:
            text = Said.WRONG_AFTER_AN_ATOMIC if writer.is_atomic else Said.WRONG_VALUE
            fault = text(**values, who=writer.who, line=writer.line.quoted)
        elif self.is_unchanged:
            fault = Said.NEVER_WRITTEN(element=element)
        else:
            fault = Said.SET_BY_THE_HOST(**values)
        return coded_as(fault, sentences(Said.SOME_WRONG(launch=given, wrong=self.wrong, size=self.size), fault))


def first_wrong(
    before: NDArray[Any], after: NDArray[Any], expected: NDArray[Any] | None, tolerance: float
) -> WrongElement | None:
    """An array of which nothing is `expected` is an input, and must be exactly as it was."""
    right = before if expected is None else np.asarray(expected)
    bad = np.argwhere(~are_close(after, right, 0 if expected is None else tolerance))
    if not len(bad):
        return None
    position = tuple(bad[0].tolist())
    return WrongElement(
        position,
        found=_written(after[position], after.dtype),
        expected=_written(right[position], after.dtype),
        is_input=expected is None,
        is_unchanged=after[position].tobytes() == before[position].tobytes(),
        wrong=len(bad),
        size=after.size,
    )


def _written(value: Any, dtype: np.dtype[Any]) -> str:
    """Every digit of an integer counts."""
    return str(int(value)) if dtype.kind in "iub" else f"{float(value.real):.6g}"


def are_close(found: NDArray[Any], expected: NDArray[Any], tolerance: float) -> Any:
    """Integers and booleans must be equal."""
    if found.dtype.kind in "iub":
        return found == expected
    return np.isclose(found.astype(complex), expected.astype(complex), rtol=tolerance, atol=tolerance, equal_nan=True)


def last_writer(t: Trace, address: int) -> LastWrite | None:
    for block, sample in reversed(list(t.samples.items())):
        for operation, threads, addresses in reversed(sample.events):
            if operation.kind in (Op.STORE, Op.ATOMIC) and operation.space == "global" and addresses is not None:
                writers = threads[(addresses <= address) & (address < addresses + operation.size)]
                if writers.size:
                    thread = int(writers[-1])
                    who = t.launch.name_thread(thread, block)
                    return LastWrite(block, thread, operation.line, who, is_atomic=operation.kind is Op.ATOMIC)
    return None

"""Code that the source does not spell out: temporaries, checks and loops."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpucourse.frontends.numba.builder import Site
from gpucourse.simt.ir.expressions import Compute, Expression, Part, Save, Then, Variable
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.operations import Slot
from gpucourse.simt.ir.statements import Abort, Branch, Do, Evaluate, Loop
from gpucourse.simt.ir.types import BOOL, INT64, Optional
from gpucourse.simt.refusals import Refusal


class Held(NamedTuple):
    save: Expression  # evaluates a value and keeps it
    value: Expression  # reads it back


def hold(site: Site, value: Expression) -> Held:
    """Evaluate once, use often."""
    slot = Slot("a temporary", value.type)
    return Held(Save(slot, value, site.line), Variable(slot, value.constant))


def hold_each(site: Site, values: Sequence[Expression]) -> tuple[list[Expression], list[Expression]]:
    """All the saves, and all the values."""
    held = [hold(site, value) for value in values]
    return [each.save for each in held], [each.value for each in held]


def unwrap(site: Site, value: Expression) -> Expression:
    """Use something that may be None. A thread for which it is None ends there."""
    if not isinstance(value.type, Optional):
        return value
    save, held = hold(site, value)
    check = Abort(Part(held, "has", Opcode.TUPLE_ITEM, BOOL, 0), site.line, Opcode.REPORT_NO_VALUE, site.text)
    return Then(save, Do(check), Part(held, "value", Opcode.TUPLE_ITEM, value.type.inner, 1))


def require(site: Site, test: Expression, refusal: Refusal) -> Expression:
    """Refuse the launch as soon as the test fails in any thread."""
    return Do(Abort(test, site.line, Opcode.REFUSE, refusal, {"text": site.text}))


def repeat(site: Site, times: Expression, body: Callable[[Expression], list[Expression]]) -> Expression:
    """A loop that the source does not spell out, as in `tile[:] = 0`. It counts no steps and no branches."""
    counter = Slot("a counter", INT64)
    test = Compute(Opcode.LESS, [Variable(counter), times], BOOL, site.line)
    branch = Branch(test, site.line, "for", counted=False)
    return Do(Loop(branch, [Evaluate(body(Variable(counter)))], counter=counter, length=times))

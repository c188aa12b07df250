"""The type of each variable at each point of a function.

Assigning gives a variable a new type. Where paths meet, it takes a type that can hold what each path brings, whichever
path the data would take; a conversion is added to each path that brings another.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gpucourse.frontends.numba.arithmetic import cast, merge_types
from gpucourse.frontends.numba.builder import Site
from gpucourse.simt.errors import KernelError
from gpucourse.simt.ir.expressions import UNKNOWN, Compute, Expression, MaybeUnset, Part, Save, Then, Variable
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.operations import Slot
from gpucourse.simt.ir.statements import Abort, Branch, Do, Evaluate, Loop
from gpucourse.simt.ir.types import BOOL, INT64, Optional, Type
from gpucourse.simt.refusals import Refusal


class NotAssignedYet(KernelError):
    """No assignment reaches this use. Inside a loop, a later pass may find one."""


@dataclass(frozen=True)
class Binding:
    type: Type
    constant: Any = field(default=UNKNOWN, compare=False)
    maybe_unset: bool = False
    clash: Type | None = None  # a type that another path brings, and that does not merge; an error only if used


Names = dict[str, Binding]


@dataclass
class Edge:
    """A path into a meeting point. `conversions` stands at its end, and is filled in when the types are known."""

    names: Names
    conversions: Evaluate = field(default_factory=Evaluate)


class Scope:
    def __init__(self) -> None:
        self.names: Names = {}
        self.maybe_unset: set[str] = set()
        self._slots: dict[tuple[str, Type], Slot] = {}

    def slot(self, name: str, kind: Type) -> Slot:
        return self._slots.setdefault((name, kind), Slot(name, kind))

    def assign(self, site: Site, name: str, value: Expression) -> Expression:
        self.names[name] = Binding(value.type, value.constant)
        return Save(self.slot(name, value.type), value, site.line, assigns=name)

    def read(self, site: Site, name: str) -> Expression:
        if name not in self.names:
            refusal = site.refuse(Refusal.NO_VALUE_YET, name=name)
            raise NotAssignedYet(refusal.cause, refusal.cure, site.line)
        binding = self.names[name]
        if binding.clash is not None:
            raise site.refuse(Refusal.TWO_TYPES, name=name, one=binding.type, other=binding.clash)
        if binding.maybe_unset:
            self.maybe_unset.add(name)
            return MaybeUnset(self.slot(name, binding.type), site.line)
        return Variable(self.slot(name, binding.type), binding.constant)

    def edge(self) -> Edge:
        return Edge(dict(self.names))

    def meet(self, site: Site, edges: Sequence[Edge], names: Names | None = None) -> None:
        """Continue from where the edges meet, with `names` if those are already known."""
        self.names = merge_names([edge.names for edge in edges]) if names is None else dict(names)
        for edge in edges:
            for name, brought in edge.names.items():
                merged = self.names[name]
                if merged.type != brought.type and merged.clash is None:
                    converted = cast(site, Variable(self.slot(name, brought.type)), merged.type)
                    edge.conversions.expressions.append(Save(self.slot(name, merged.type), converted, site.line))


def merge_names(paths: Sequence[Names]) -> Names:
    merged: Names = {}
    for path in paths:
        for name, binding in path.items():
            merged[name] = _merge_bindings(merged.get(name, binding), binding)
    return {
        name: binding if all(name in path for path in paths) else replace(binding, constant=UNKNOWN, maybe_unset=True)
        for name, binding in merged.items()
    }


def _merge_bindings(first: Binding, second: Binding) -> Binding:
    if first is second:
        return first
    kind = merge_types(first.type, second.type)
    clash = first.clash or second.clash or (second.type if kind is None else None)
    return Binding(kind or first.type, UNKNOWN, first.maybe_unset or second.maybe_unset, clash)


def hold(site: Site, value: Expression) -> tuple[Expression, Expression]:
    """Evaluate once, use often: the first expression saves the value, and the second reads it back."""
    slot = Slot("a temporary", value.type)
    return Save(slot, value, site.line), Variable(slot, value.constant)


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
    return Do(
        Loop(Branch(test, site.line, "for", counted=False), [Evaluate(body(Variable(counter)))], [], counter, times)
    )

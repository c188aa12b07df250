"""The type of each variable at each point of a function.

Assigning gives a variable a new type. Where paths join, it takes a type that can hold what each path brings, whichever
path the data would take; a conversion is added to each path that brings another.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gpucourse.frontends.numba.builder import Site
from gpucourse.frontends.numba.conversions import cast, merge_types
from gpucourse.simt.errors import KernelError
from gpucourse.simt.ir.expressions import UNKNOWN, Expression, MaybeUnset, Save, Variable
from gpucourse.simt.ir.operations import Slot
from gpucourse.simt.ir.statements import Evaluate
from gpucourse.simt.ir.types import Type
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
    """A path into a join point. `conversions` stands at its end, and is filled in when the types are known."""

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

    def join(self, site: Site, edges: Sequence[Edge], names: Names | None = None) -> None:
        """Continue from where the edges join, with `names` if those are already known."""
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
    for name, binding in merged.items():
        if not all(name in path for path in paths):
            merged[name] = replace(binding, constant=UNKNOWN, maybe_unset=True)
    return merged


def _merge_bindings(first: Binding, second: Binding) -> Binding:
    if first is second:
        return first
    kind = merge_types(first.type, second.type)
    clash = first.clash or second.clash or (second.type if kind is None else None)
    return Binding(kind or first.type, UNKNOWN, first.maybe_unset or second.maybe_unset, clash)

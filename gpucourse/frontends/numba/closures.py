"""Functions that are defined inside a kernel. The variables that one uses from around it become hidden parameters."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gpucourse.frontends.numba.source import Source, as_definition
from gpucourse.simt.ir.expressions import Expression
from gpucourse.text.language import tr


@dataclass(frozen=True)
class Closure:
    """The value of a nested `def` or of a `lambda`."""

    source: "NestedSource"
    defaults: Sequence[Expression] = field(compare=False)
    constants: Mapping[str, Expression] = field(compare=False)  # the variables that it uses and that never change

    def __str__(self) -> str:
        return tr("function {name}", name=self.source.name)


class NestedSource(Source):
    def __init__(self, node: ast.FunctionDef | ast.Lambda, outer: Source) -> None:
        self.function, self.lines, self.is_counted = outer.function, outer.lines, outer.is_counted
        if isinstance(node, ast.Lambda):
            node = as_definition(node)
        self.definition, self.name = node, node.name
        inside = [part for statement in node.body for part in _own_nodes(statement)]
        self.changes = sorted({name for part in inside if isinstance(part, ast.Nonlocal) for name in part.names})
        own = {parameter.arg for parameter in ast.walk(node.args) if isinstance(parameter, ast.arg)}
        own |= {part.id for part in inside if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}
        own |= {part.name for part in inside if isinstance(part, ast.FunctionDef)}
        self.local_names = frozenset(own - set(self.changes))
        used = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)} - self.local_names
        # A captured variable goes by a name that says whose it is, so that it cannot clash with another function's.
        hidden_names = {name: outer.hidden_name(name) for name in sorted(used)}
        self.captures = {name: hidden for name, hidden in hidden_names.items() if hidden}


def _own_nodes(node: ast.AST) -> list[ast.AST]:
    """A node and all that is in it, short of the insides of other functions."""
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        return [node]
    return [node, *(part for child in ast.iter_child_nodes(node) for part in _own_nodes(child))]

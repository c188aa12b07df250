"""Read a kernel's source, and find what its free names refer to."""

import ast
import builtins
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from types import FunctionType
from typing import Any

from gpucourse.frontends.numba.source_text import lines_of
from gpucourse.simt.errors import Line
from gpucourse.simt.refusals import Refusal


class Source:
    """The syntax tree and the numbered lines of one function. All of a library's function is `as_part_of` one line."""

    captures: Mapping[str, str] = {}  # only a nested function has any

    def __init__(self, function: FunctionType, as_part_of: Line | None = None) -> None:
        self.function, self.is_counted = function, as_part_of is None
        self.name = function.__name__
        try:
            texts, first = lines_of(function.__code__)
            # Wrapping keeps an indented definition parseable, even with a string or comment at the left margin.
            indented = texts[0][0].isspace()
            wrapper = ["if True:\n"] if indented else []
            tree = ast.parse("".join(wrapper + texts))
        except (OSError, SyntaxError):
            raise Refusal.NO_SOURCE(name=self.name) from None
        ast.increment_lineno(tree, first - 1 - len(wrapper))
        definition = tree.body[0].body[0] if indented and isinstance(tree.body[0], ast.If) else tree.body[0]
        if not isinstance(definition, ast.FunctionDef) or definition.name != function.__code__.co_name:
            raise Refusal.SOURCE_MOVED(name=self.name)
        self.definition = definition
        header, last = definition.lineno, definition.end_lineno or definition.lineno
        self.lines = {
            number: as_part_of or Line(self.name, number, texts[number - first].rstrip()[definition.col_offset :])
            for number in range(header, last + 1)
        }
        self.local_names = frozenset(function.__code__.co_varnames + function.__code__.co_cellvars)

    @property
    def parameters(self) -> list[str]:
        given = self.definition.args
        return [parameter.arg for parameter in [*given.posonlyargs, *given.args, given.vararg] if parameter]

    def require_plain_parameters(self) -> None:
        if self.definition.args.kwarg or self.definition.args.kwonlyargs:
            raise Refusal.KEYWORD_PARAMETERS(self.line_of(self.definition))

    def variable(self, name: str) -> str | None:
        """What this function calls a variable, or None if the name is a global's."""
        return name if name in self.local_names else self.captures.get(name)

    def hidden_name(self, name: str) -> str | None:
        """What a function inside this one calls it."""
        return f"{name} of {self.name}" if name in self.local_names else self.captures.get(name)

    def own_name(self, hidden: str) -> str:
        return next((name for name in self.local_names if self.hidden_name(name) == hidden), hidden)

    def line_of(self, node: ast.stmt | ast.expr) -> Line:
        return self.lines[node.lineno]

    def outer_names(self) -> Mapping[str, Any]:
        """The closure, then the globals, then the builtins."""
        closure = {}
        for name, cell in zip(self.function.__code__.co_freevars, self.function.__closure__ or (), strict=True):
            with suppress(ValueError):  # a cell that is still empty
                closure[name] = cell.cell_contents
        return ChainMap(closure, self.function.__globals__, vars(builtins))


def stored_names(node: ast.AST) -> list[str]:
    """The name of each variable that is assigned anywhere in it, as often as it is."""
    return [part.id for part in ast.walk(node) if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)]

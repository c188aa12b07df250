"""Read a kernel's source, and find what its free names refer to."""

import ast
import builtins
import inspect
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any

from gpucourse.frontends.numba.source_text import lines_of
from gpucourse.simt.errors import Line
from gpucourse.simt.refusals import Refusal


def is_random_generator(function: FunctionType) -> bool:
    return function.__module__ == "numba.cuda.random"


class Source:
    """The syntax tree and the numbered lines of one function. All of a library's function is `as_part_of` one line."""

    captures: Mapping[str, str] = {}  # only a nested function has any

    def __init__(self, function: FunctionType, as_part_of: Line | None = None) -> None:
        self.function, self.is_counted = function, as_part_of is None
        self.name = function.__name__
        code = function.__code__
        read = self._read_lambda if code.co_name == "<lambda>" else self._read_def
        self.definition, texts = read(code)
        self.lines = {number: as_part_of or Line(self.name, number, text) for number, text in texts.items()}
        self.local_names = frozenset(code.co_varnames + code.co_cellvars)

    def _read_def(self, code: CodeType) -> tuple[ast.FunctionDef, dict[int, str]]:
        try:
            texts, first = lines_of(code)
            # Wrapping keeps an indented definition parseable, even with a string or comment at the left margin.
            indented = texts[0][0].isspace()
            wrapper = ["if True:\n"] if indented else []
            tree = ast.parse("".join(wrapper + texts))
        except (OSError, SyntaxError):
            raise Refusal.NO_SOURCE(name=self.name) from None
        ast.increment_lineno(tree, first - 1 - len(wrapper))
        definition = tree.body[0].body[0] if indented and isinstance(tree.body[0], ast.If) else tree.body[0]
        if not isinstance(definition, ast.FunctionDef) or definition.name != code.co_name:
            raise Refusal.SOURCE_MOVED(name=self.name)
        margin = definition.col_offset
        return definition, {number: texts[number - first].rstrip()[margin:] for number in _line_numbers(definition)}

    def _read_lambda(self, code: CodeType) -> tuple[ast.FunctionDef, dict[int, str]]:
        """A lambda may stand in the middle of any statement, so the whole file or cell is parsed."""
        try:
            texts, _ = inspect.findsource(code)
            tree = ast.parse("".join(texts))
        except (OSError, SyntaxError):
            raise Refusal.UNREADABLE_LAMBDA() from None
        found = [node for node in ast.walk(tree) if isinstance(node, ast.Lambda) and _is_source_of(node, code)]
        if len(found) != 1:
            raise Refusal.UNREADABLE_LAMBDA()
        definition = as_definition(found[0])
        return definition, {number: texts[number - 1].strip() for number in _line_numbers(definition)}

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


def as_definition(node: ast.Lambda) -> ast.FunctionDef:
    body: list[ast.stmt] = [ast.copy_location(ast.Return(node.body), node)]
    return ast.copy_location(ast.FunctionDef("lambda", node.args, body, [], None), node)


def _line_numbers(definition: ast.FunctionDef) -> range:
    return range(definition.lineno, (definition.end_lineno or definition.lineno) + 1)


def _is_source_of(node: ast.Lambda, code: CodeType) -> bool:
    """Several lambdas may share a line. Each instruction knows the columns of the expression that it came from."""
    parts = [part for part in ast.walk(node.body) if isinstance(part, ast.expr)]
    spans = {(part.lineno, part.end_lineno, part.col_offset, part.end_col_offset) for part in parts}
    return node.lineno == code.co_firstlineno and not spans.isdisjoint(code.co_positions())


def stored_names(node: ast.AST) -> list[str]:
    """The name of each variable that is assigned anywhere in it, as often as it is."""
    return [part.id for part in ast.walk(node) if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)]

"""Statements that are recognized by their syntax alone."""

import ast
import copy
from typing import NamedTuple

DEBUGGERS = {"pdb", "ipdb"}


def is_for_the_debugger(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Call(ast.Name("breakpoint" | "set_trace") | ast.Attribute(attr="set_trace"))):
            return True
        case ast.Import([ast.alias(name)]) | ast.ImportFrom(str(name)):
            return name in DEBUGGERS
    return False


class Ifs(NamedTuple):
    subject: str  # the variable that they test
    statements: list[ast.stmt]


def match_as_ifs(node: ast.Match) -> Ifs | None:
    """None if a pattern is more than values and `_`."""
    subject, statements = f"the subject of line {node.lineno}", list[ast.stmt]()
    for case in reversed(node.cases):
        options = case.pattern.patterns if isinstance(case.pattern, ast.MatchOr) else [case.pattern]
        tests: list[ast.expr] = []
        for option in options:
            match option:
                case ast.MatchValue(value):
                    tests.append(ast.Compare(ast.Name(subject, ast.Load()), [ast.Eq()], [value]))
                case ast.MatchAs(None, None):
                    tests.append(ast.Constant(True))
                case _:
                    return None
        test = ast.BoolOp(ast.And(), [ast.BoolOp(ast.Or(), tests), case.guard or ast.Constant(True)])
        statements = [ast.fix_missing_locations(ast.copy_location(ast.If(test, case.body, statements), case.pattern))]
    return Ifs(subject, statements)


def unrolled_items(loop: ast.For) -> ast.expr | None:
    """The tuple in `for x in literal_unroll(a_tuple)`."""
    match loop.iter:
        case ast.Call(ast.Name("literal_unroll") | ast.Attribute(attr="literal_unroll"), [items]):
            return items
    return None


def unroll(loop: ast.For, items: ast.expr, count: int) -> ast.For:
    """Give each item a copy of the body, so that each may have its own type."""
    counter, cases = f"the item of line {loop.lineno}", list[ast.stmt]()
    for k in reversed(range(count)):
        take = ast.Assign([loop.target], ast.Subscript(items, ast.Constant(k), ast.Load()))
        test = ast.Compare(ast.Name(counter, ast.Load()), [ast.Eq()], [ast.Constant(k)])
        cases = [ast.If(test, [take, *copy.deepcopy(loop.body)], cases)]
    numbers = ast.Tuple([ast.Constant(k) for k in range(count)], ast.Load())
    return ast.fix_missing_locations(
        ast.copy_location(ast.For(ast.Name(counter, ast.Store()), numbers, cases, loop.orelse), loop)
    )

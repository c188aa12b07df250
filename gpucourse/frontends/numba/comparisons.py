"""Comparisons of anything other than two numbers, and `and` and `or`."""

import ast
from functools import reduce

from gpucourse.frontends.numba import indexing, prelude
from gpucourse.frontends.numba.arithmetic import boolean, integer, negate, operate, truth
from gpucourse.frontends.numba.builder import Site
from gpucourse.frontends.numba.conversions import to_common_type
from gpucourse.frontends.numba.functions import call_prelude
from gpucourse.frontends.numba.implicit_code import hold
from gpucourse.simt.ir.expressions import UNKNOWN, Choose, Constant, Expression, Part, Then
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.types import BOOL, INT64, NONE, Array, Optional, Static, Tuple

NEGATIONS: dict[type[ast.cmpop], ast.cmpop] = {ast.IsNot: ast.Is(), ast.NotIn: ast.In(), ast.NotEq: ast.Eq()}


def compare(site: Site, operator: ast.cmpop, left: Expression, right: Expression) -> Expression:
    kinds = left.type, right.type
    both_tuples = all(isinstance(kind, Tuple) for kind in kinds)
    both_static = all(isinstance(kind, Static) for kind in kinds)
    if type(operator) in NEGATIONS and (both_tuples or both_static or not isinstance(operator, ast.NotEq)):
        return negate(site, compare(site, NEGATIONS[type(operator)], left, right))
    match operator:
        case ast.Is() if NONE in kinds:
            other = right if left.type == NONE else left
            if isinstance(other.type, Optional):
                return Part(other, "is None", Opcode.IS_NONE, BOOL)
            return Then(left, right, boolean(left.type == right.type))
        case ast.Is() | ast.Eq() if both_static:
            return boolean(left.type == right.type)
        case ast.Is() if left.type == right.type and left.type in (BOOL, INT64):  # booleans, and members of an enum
            return operate(site, ast.Eq(), left, right)
        case ast.In() if isinstance(right.type, Array):
            return call_prelude(prelude.contains, site, right, left)
        case ast.In() if isinstance(right.type, Tuple):
            return _is_among(site, left, right)
    return _compare_tuples(site, operator, left, right) if both_tuples else operate(site, operator, left, right)


def _is_among(site: Site, wanted: Expression, among: Expression) -> Expression:
    (save_wanted, wanted), (save_among, among) = hold(site, wanted), hold(site, among)
    if indexing.label_of(among) == "range":
        found = call_prelude(prelude.is_in_range, site, wanted, *indexing.items(among))
    else:
        equal = [compare(site, ast.Eq(), wanted, other) for other in indexing.items(among)]
        found = connect(site, [boolean(False), *equal], is_and=False)
    return Then(save_wanted, save_among, found)


def _compare_tuples(site: Site, operator: ast.cmpop, left: Expression, right: Expression) -> Expression:
    """The first items that differ decide, and if there are none, the lengths."""
    (save_left, left), (save_right, right) = hold(site, left), hold(site, right)
    ours, theirs = indexing.items(left), indexing.items(right)
    result = operate(site, operator, integer(len(ours)), integer(len(theirs)))
    for one, other in reversed(list(zip(ours, theirs, strict=False))):
        decided = boolean(False) if isinstance(operator, ast.Eq) else compare(site, operator, one, other)
        result = Choose(compare(site, ast.Eq(), one, other), result, decided, site.line)
    return Then(save_left, save_right, result)


def connect(site: Site, tests: list[Expression], is_and: bool) -> Expression:
    """Join tests with `and` or `or`. A lane stops at the first one that settles its answer."""

    def join(left: Expression, right: Expression) -> Expression:
        if left.constant is not UNKNOWN:
            return Then(left, right) if bool(left.constant) == is_and else left
        settled = boolean(not is_and)
        return Choose(left, right, settled, site.line) if is_and else Choose(left, settled, right, site.line)

    return reduce(join, tests)


def first_deciding(site: Site, values: list[Expression], is_and: bool) -> Expression:
    """`a and b` or `a or b` as a value: the operand that settles it."""
    if len(values) == 1:
        return values[0]
    if isinstance(values[0], Constant) and values[0].constant is not UNKNOWN:
        return first_deciding(site, values[1:], is_and) if bool(values[0].constant) == is_and else values[0]
    save, held = hold(site, values[0])
    rest, held = to_common_type(site, [first_deciding(site, values[1:], is_and), held])
    test = truth(site, save)
    return Choose(test, rest, held, site.line) if is_and else Choose(test, held, rest, site.line)

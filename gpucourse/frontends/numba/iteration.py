"""What a `for` can loop over. Each kind comes down to a length, and a way to get item number k."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gpucourse.frontends.numba import indexing
from gpucourse.frontends.numba.arithmetic import integer
from gpucourse.frontends.numba.array_calls import METHODS
from gpucourse.frontends.numba.builder import Site
from gpucourse.frontends.numba.builtin_calls import range_bounds
from gpucourse.frontends.numba.conversions import cast
from gpucourse.frontends.numba.expressions import ExpressionCompiler
from gpucourse.frontends.numba.implicit_code import hold, hold_each
from gpucourse.simt.ir.expressions import Compute, Expression, Pack, Part
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.types import INT64, Array, Tuple
from gpucourse.simt.refusals import Refusal


@dataclass(frozen=True)
class Iteration:
    setup: list[Expression]  # evaluated once, before the first iteration
    length: Expression
    item: Callable[[Expression], Expression]


def iterate(compiler: ExpressionCompiler, node: ast.expr) -> Iteration:
    site = compiler.site(node)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name | ast.Attribute) and not _is_method(node.func):
        function = compiler.value(node.func).constant
        arguments = [*node.args, *(keyword.value for keyword in node.keywords if keyword.arg == "start")]
        if function is range and not node.keywords and not any(isinstance(part, ast.Starred) for part in arguments):
            return _range(site, range_bounds(site, *map(compiler.value, arguments)))
        if function is enumerate and len(arguments) in (1, 2):
            start = compiler.value(arguments[1]) if len(arguments) == 2 else integer(0)
            return _enumerate(site, iterate(compiler, arguments[0]), indexing.as_index(site, start))
        if function is zip and arguments and not node.keywords:
            return _zip(site, [iterate(compiler, argument) for argument in arguments])
        if function is np.ndindex and arguments:
            sizes = compiler.value(ast.copy_location(ast.Tuple(arguments, ast.Load()), node))
            first = indexing.items(sizes)[0]
            return _indices(site, first if len(arguments) == 1 and isinstance(first.type, Tuple) else sizes)
        if function is np.ndenumerate and len(arguments) == 1:
            return _ndenumerate(site, compiler.value(arguments[0]), ast.unparse(arguments[0]))
    return over(site, compiler.value(node), ast.unparse(node))


def _is_method(callee: ast.expr) -> bool:
    return isinstance(callee, ast.Attribute) and callee.attr in METHODS


def over(site: Site, sequence: Expression, name: str) -> Iteration:
    if not isinstance(sequence.type, Array | Tuple):
        raise site.refuse(Refusal.NO_ITEMS, name=name, type=sequence.type)
    save, held = hold(site, sequence)
    if indexing.label_of(held) == "range":
        inner = _range(site, indexing.items(held))
        return replace(inner, setup=[save, *inner.setup])
    return Iteration(
        [save], indexing.length(site, held), lambda k: indexing.load(site, indexing.subscript(site, held, [k], name))
    )


def _range(site: Site, given: list[Expression]) -> Iteration:
    _, given_stop, _ = given
    bounds = [cast(site, bound, INT64) for bound in given]
    setup, (start, stop, step) = hold_each(site, bounds)
    if all(isinstance(bound.constant, int) for bound in bounds):
        length: Expression = integer(len(range(*(bound.constant for bound in bounds))))
    else:
        save, length = hold(site, Compute(Opcode.RANGE_LENGTH, [start, stop, step], INT64, site.line))
        setup.append(save)

    def item(k: Expression) -> Expression:
        if (start.constant, step.constant) != (0, 1):
            k = Compute(Opcode.RANGE_ITEM, [k, step, start], INT64, site.line)
        return cast(site, k, given_stop.type)

    return Iteration(setup, length, item)


def _indices(site: Site, shape: Expression) -> Iteration:
    save, held = hold(site, shape)
    save_sizes, sizes = hold(site, Pack([indexing.as_index(site, size) for size in indexing.items(held)]))
    length = Part(sizes, "size", Opcode.SHAPE_SIZE, INT64)
    return Iteration([save, save_sizes], length, lambda k: Pack(indexing.unravel(site, k, sizes)))


def _ndenumerate(site: Site, array: Expression, name: str) -> Iteration:
    save, held = hold(site, array)
    inner = _indices(site, indexing.load(site, indexing.attribute(site, held, "shape", name)))

    def item(k: Expression) -> Expression:
        return Pack([inner.item(k), indexing.load(site, indexing.flat_element(site, held, k, name))])

    return Iteration([save, *inner.setup], inner.length, item)


def _enumerate(site: Site, inner: Iteration, first: Expression) -> Iteration:
    save, start = hold(site, first)
    return Iteration(
        [*inner.setup, save],
        inner.length,
        lambda k: Pack([Compute(Opcode.ADD, [start, k], INT64, site.line), inner.item(k)]),
    )


def _zip(site: Site, parts: list[Iteration]) -> Iteration:
    lengths = [part.length for part in parts]
    save, length = hold(site, Compute(Opcode.MIN, lengths, INT64, site.line))
    setup = [expression for part in parts for expression in part.setup]
    return Iteration([*setup, save], length, lambda k: Pack([part.item(k) for part in parts]))

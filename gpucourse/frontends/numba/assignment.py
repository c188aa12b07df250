"""Compile assignments to variables, elements, records and slices."""

import ast
from dataclasses import replace

from gpucourse.frontends.numba import indexing
from gpucourse.frontends.numba.arithmetic import integer, operate
from gpucourse.frontends.numba.builder import Site
from gpucourse.frontends.numba.expressions import ExpressionCompiler
from gpucourse.frontends.numba.indexing import Element
from gpucourse.frontends.numba.scope import hold, repeat, unwrap
from gpucourse.simt.ir.expressions import Expression, Pack
from gpucourse.simt.ir.types import Array, Record, Scalar, Tuple
from gpucourse.simt.refusals import Refusal


def assign(compiler: ExpressionCompiler, target: ast.expr, value: Expression) -> list[Expression]:
    site = compiler.site(target)
    if isinstance(target, ast.Name):
        return [compiler.scope.assign(site, compiler.source.variable(target.id) or target.id, value)]
    value = unwrap(site, value)
    if isinstance(target, ast.Tuple | ast.List):
        effects, parts = _unpack(site, value, len(target.elts))
        return effects + [step for pair in zip(target.elts, parts, strict=True) for step in assign(compiler, *pair)]
    if isinstance(target, ast.Subscript | ast.Attribute):
        return _write(site, _writable(compiler, target), value)
    raise site.refuse(Refusal.UNSUPPORTED)


def update(compiler: ExpressionCompiler, node: ast.AugAssign) -> list[Expression]:
    """`a[i] += x` finds the element once, then loads it, adds and stores."""
    site = compiler.site(node)
    if isinstance(node.target, ast.Name):
        result = operate(site, node.op, compiler.value(node.target), compiler.value(node.value))
        return assign(compiler, node.target, compiler.widened(node, result))
    place = _writable(compiler, node.target)
    if not isinstance(place, Element):
        raise site.refuse(Refusal.UPDATES_AN_ARRAY, type=place.type)
    save, address = hold(site, place.address)
    place = replace(place, address=address)
    result = operate(site, node.op, indexing.load(site, place), compiler.value(node.value))
    return [save, indexing.store(site, place, result)]


def _writable(compiler: ExpressionCompiler, target: ast.Subscript | ast.Attribute) -> Element | Expression:
    owner = compiler.value(target.value).type
    has_fields = isinstance(owner, Array | Record) and getattr(target, "attr", None) in (owner.dtype.names or ())
    has_elements = isinstance(owner, Array | Record) or (isinstance(owner, Tuple) and owner.label == "flat")
    if not has_fields and not (isinstance(target, ast.Subscript) and has_elements):
        raise compiler.site(target).refuse(Refusal.UNCHANGEABLE, type=owner)
    return compiler.place(target)


def _unpack(site: Site, value: Expression, count: int) -> tuple[list[Expression], list[Expression]]:
    """Every part is evaluated before any is assigned, as `a, b = b, a` needs."""
    if isinstance(value, Pack):
        held = [hold(site, item) for item in value.items]
    elif isinstance(value.type, Tuple):
        save, whole = hold(site, value)
        return _counted(site, [save], indexing.items(whole), count)
    elif isinstance(value.type, Array):
        save, whole = hold(site, value)
        places = [indexing.subscript(site, whole, [integer(k)], "the unpacked array") for k in range(count)]
        held = [hold(site, indexing.load(site, place)) for place in places]
        return [save, *(pair[0] for pair in held)], [pair[1] for pair in held]
    else:
        held = [hold(site, value)]
    return _counted(site, [pair[0] for pair in held], [pair[1] for pair in held], count)


def _counted(
    site: Site, effects: list[Expression], parts: list[Expression], count: int
) -> tuple[list[Expression], list[Expression]]:
    if len(parts) != count:
        raise site.refuse(Refusal.UNPACKING, expected=count, given=len(parts))
    return effects, parts


def _write(site: Site, place: Element | Expression, value: Expression) -> list[Expression]:
    if isinstance(place, Element):
        return [indexing.store(site, place, value)]
    (save_value, value), (save_place, place) = hold(site, value), hold(site, place)
    name = ast.unparse(site.node)
    if isinstance(place.type, Record) and isinstance(value.type, Record) and place.type.dtype == value.type.dtype:
        copies = [
            step
            for member in place.type.dtype.names or ()
            for step in _copy(
                site, indexing.field(site, place, member, name), indexing.field(site, value, member, name)
            )
        ]
        return [save_value, save_place, *copies]
    if isinstance(place.type, Array) and place.type.ndim == 1 and isinstance(value.type, Tuple):
        elements = [indexing.subscript(site, place, [integer(k)], name) for k in range(len(value.type.items))]
        stores = [step for pair in zip(elements, indexing.items(value), strict=True) for step in _write(site, *pair)]
        return [save_value, save_place, *stores]
    # numba copies a whole array only into a record's field, whose shape it knows.
    is_field = isinstance(site.node, ast.Attribute) or isinstance(
        getattr(getattr(site.node, "slice", None), "value", None), str
    )
    copies_field = is_field and getattr(value.type, "ndim", None) == getattr(place.type, "ndim", 0)
    if isinstance(place.type, Array) and (isinstance(value.type, Scalar) or copies_field):
        return [save_value, save_place, *_copy(site, place, value)]
    raise site.refuse(Refusal.STORES_AN_ARRAY, value=value.type, place=place.type)


def _copy(site: Site, place: Element | Expression, source: Element | Expression) -> list[Expression]:
    """Copy a record's field, which may be an array, or fill a slice with one number."""
    value = indexing.load(site, source)
    if isinstance(place, Element) or not isinstance(place.type, Array):
        return _write(site, place, value)
    name = ast.unparse(site.node)

    def body(k: Expression) -> list[Expression]:
        item = indexing.subscript(site, value, [k], name) if isinstance(value.type, Array) else value
        return _copy(site, indexing.subscript(site, place, [k], name), item)

    return [repeat(site, indexing.length(site, place), body)]

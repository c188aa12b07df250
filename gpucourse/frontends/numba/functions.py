"""Calls of functions that are compiled along with the kernel: device functions, nested ones, and the prelude's."""

import inspect
from collections.abc import Callable, Mapping
from inspect import Parameter
from types import FunctionType
from typing import Any

from gpucourse.frontends.numba import indexing
from gpucourse.frontends.numba.builder import ResultNotKnownYet, Site, Variant
from gpucourse.frontends.numba.closures import Closure
from gpucourse.frontends.numba.conversions import cast
from gpucourse.frontends.numba.implicit_code import hold
from gpucourse.frontends.numba.outer_values import lift
from gpucourse.frontends.numba.scope import Scope
from gpucourse.frontends.numba.signatures import pick_signature
from gpucourse.frontends.numba.source import Source, is_random_generator
from gpucourse.simt.errors import KernelError
from gpucourse.simt.ir.expressions import Expression, Pack, Then
from gpucourse.simt.ir.statements import Call
from gpucourse.simt.ir.types import Scalar, Static, Type
from gpucourse.simt.refusals import Caution, Refusal


def bind(site: Site, signature: inspect.Signature, /, *arguments: Any, **keywords: Any) -> inspect.BoundArguments:
    try:
        return signature.bind(*arguments, **keywords)
    except TypeError as mismatch:
        raise site.refuse(Refusal.BAD_CALL, mismatch=mismatch) from None


def _by_name(site: Site, bound: inspect.BoundArguments) -> dict[str, Expression]:
    bound.apply_defaults()
    values = {}
    for name, value in bound.arguments.items():
        if bound.signature.parameters[name].kind is Parameter.VAR_POSITIONAL:
            value = Pack(value)
        values[name] = value if isinstance(value, Expression) else lift(site, value)
    return values


def call_device_function(
    decorated: object, function: FunctionType, site: Site, /, *arguments: Expression, **keywords: Expression
) -> Expression:
    # Nobody can mend a line of numba's own, so what a generator does stands on the line that calls it.
    source = site.builder.source_of(function, as_part_of=site.line if is_random_generator(function) else None)
    source.require_plain_parameters()
    values = _by_name(site, bind(site, inspect.signature(function), *arguments, **keywords))
    declared = pick_signature(decorated, [value.type for value in values.values()], site.line)
    if declared:
        pairs = zip(values.items(), declared.parameters, strict=True)
        values = {name: cast(site, value, kind) if isinstance(kind, Scalar) else value for (name, value), kind in pairs}
    result = declared.result if declared and isinstance(declared.result, Scalar) else None
    called = _call(site, source, values, result)
    return cast(site, called, result) if result else called


def call_prelude(function: Callable[..., Any], site: Site, *arguments: Expression) -> Expression:
    """What a function of the prelude does is counted on the line that calls it, but it takes no steps."""
    assert isinstance(function, FunctionType)
    source = site.builder.source_of(function, as_part_of=site.line)
    return _call(site, source, dict(zip(source.parameters, arguments, strict=True)))


def call_closure(
    closure: Closure,
    caller: Source,
    scope: Scope,
    site: Site,
    /,
    *arguments: Expression,
    **keywords: Expression,
) -> Expression:
    source = closure.source
    source.require_plain_parameters()
    values = _by_name(site, bind(site, _signature_of(closure), *arguments, **keywords))
    reached, changed = [closure], list[str]()
    for inner in reached:  # it needs all that the functions which it calls need
        changed += [inner.source.captures[name] for name in inner.source.changes]
        for name, hidden in inner.source.captures.items():
            own = caller.own_name(hidden)
            if own not in scope.names and name not in inner.constants:
                raise site.refuse(Refusal.CAPTURES_ELSEWHERE, function=inner.source.name, name=name)
            captured = scope.read(site, own) if own in scope.names else inner.constants[name]
            kind = values.setdefault(hidden, captured).type
            if isinstance(kind, Static) and isinstance(kind.value, Closure) and kind.value not in reached:
                reached.append(kind.value)
    called = _call(site, source, values, hands_back=tuple(dict.fromkeys(changed)))
    if not changed:
        return called
    save, held = hold(site, called)
    result, *updates = indexing.items(held)
    pairs = zip(dict.fromkeys(changed), updates, strict=True)
    return Then(save, *(scope.assign(site, caller.own_name(hidden), value) for hidden, value in pairs), result)


def _signature_of(closure: Closure) -> inspect.Signature:
    given = closure.source.definition.args
    names = [argument.arg for argument in given.posonlyargs + given.args]
    defaults = dict(zip(reversed(names), reversed(closure.defaults), strict=False))
    parameters = [
        Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=defaults.get(name, Parameter.empty)) for name in names
    ]
    if given.vararg:
        parameters.append(Parameter(given.vararg.arg, Parameter.VAR_POSITIONAL))
    return inspect.Signature(parameters)


def _call(
    site: Site,
    source: Source,
    values: Mapping[str, Expression],
    result: Type | None = None,
    hands_back: tuple[str, ...] = (),
) -> Expression:
    builder = site.builder
    variant = Variant(source, tuple((name, value.type) for name, value in values.items()), (), hands_back)
    callers = list(builder.unfinished)
    is_recursive = any(caller.source is source for caller in callers)
    if is_recursive and callers[-1] != variant:
        site.caution(Caution.INDIRECT_RECURSION)
    try:
        compiled = builder.function(variant, result)
    except KernelError as error:  # as numba does, try again knowing the constants: one may be an array's shape
        literals = tuple(
            (name, value.constant) for name, value in values.items() if isinstance(value.constant, int | tuple)
        )
        if not literals or isinstance(error, ResultNotKnownYet) or is_recursive:
            raise
        compiled = builder.function(variant._replace(literals=literals), result)
    return Call(compiled, list(values.values()), site.line)

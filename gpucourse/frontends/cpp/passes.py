"""Translate a parsed kernel into a Program.

There is no separate analysis. When a pass learns that it assumed too much (a variable's address is taken, a function
is recursive, a pointer has another target), it records the fact and starts again. Facts only grow, so this ends.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucourse.frontends.cpp import calls, lvalues, pointers
from gpucourse.frontends.cpp.arithmetic import number
from gpucourse.frontends.cpp.c_types import CType
from gpucourse.frontends.cpp.expressions import EXPRESSIONS
from gpucourse.frontends.cpp.items import Item
from gpucourse.frontends.cpp.parsing import TranslationUnit
from gpucourse.frontends.cpp.refusals import CppRefusal
from gpucourse.frontends.cpp.statements import STATEMENTS
from gpucourse.frontends.cpp.syntax import Node
from gpucourse.frontends.cpp.translator import CallFrame, Handlers, LearntFacts, RestartPass, Translator
from gpucourse.hardware import GPU
from gpucourse.simt.ir.allocations import Allocation
from gpucourse.simt.ir.expressions import Variable
from gpucourse.simt.ir.operations import Slot
from gpucourse.simt.ir.statements import Function
from gpucourse.simt.ir.types import NONE, Scalar, Type
from gpucourse.simt.lowering.assembly import assemble
from gpucourse.simt.program import Program, round_up
from gpucourse.simt.spellings import Spellings

HANDLERS = Handlers(EXPRESSIONS, STATEMENTS, calls.construct)

SPELLINGS = Spellings(
    barrier="__syncthreads()",
    atomic_add="atomicAdd",
    to_float32="`0.5f`, `(float)i`, `expf(x)`",
    integer_division="/",
    register_limit="__launch_bounds__",
    thread_number="",
)


class Translation(NamedTuple):
    """`static_data` has the first bytes of each __constant__ and __device__ variable that the kernel uses."""

    program: Program
    static_data: dict[Allocation, NDArray[np.uint8]]


def parameter_names(kernel: Node) -> list[str]:
    return [parameter.name or f"parameter {index}" for index, parameter in enumerate(kernel.arguments, 1)]


def translate(
    unit: TranslationUnit, kernel: Node, gpu: GPU, types: Mapping[str, Type], symbols: Mapping[str, Any]
) -> Translation:
    """`types` are those of the arguments, as `parameters.matched` names them."""
    facts = LearntFacts()
    while True:
        with suppress(RestartPass):
            try:
                return _one_pass(Translator(unit, gpu, HANDLERS, facts, symbols), kernel, types)
            except RecursionError:
                raise CppRefusal.TOO_DEEP() from None


def _one_pass(translator: Translator, kernel: Node, types: Mapping[str, Type]) -> Translation:
    kernel = translator.enter(kernel)
    translator.frames.append(CallFrame(kernel, (), {}))
    translator.move_to(kernel)
    slots = {name: Slot(name, own_type) for name, own_type in types.items()}
    for name, parameter in zip(parameter_names(kernel), kernel.arguments, strict=True):
        if parameter.type.is_struct:
            lvalue = lvalues.variable(translator, parameter.key, name, parameter.type)
            for own, own_type, path in _parts(translator, lvalue, parameter.type, name):
                lvalues.store(translator, own, _argument(translator, slots[path], own_type))
            translator.frame.variables[parameter.key] = lvalue
        else:
            translator.frame.variables[parameter.key] = calls.bind(
                translator, parameter, _argument(translator, slots[name], parameter.type)
            )
    calls.run_body(translator)
    hidden = [Slot(allocation.name, NONE) for allocation in translator.static_data if allocation.space == "global"]
    entry = Function(
        [*slots.values(), *hidden], [*translator.prologue, *translator.body], None, frozenset(translator.maybe_unset)
    )
    spaces, written = translator.facts.spaces, frozenset(translator.written)
    program = Program(
        name=kernel.name,
        code=assemble(entry, written),
        lines=tuple(translator.lines.values()),
        shared=spaces["shared"],
        local=spaces["local"],
        constants=np.zeros(round_up(spaces["constant"].size), np.uint8),
        written=written,
        accessed=translator.accessed,
        library_names=frozenset(),
        cautions=(),
        spellings=SPELLINGS,
    )
    return Translation(program, translator.static_data)


def _parts(translator: Translator, lvalue: Item, ctype: CType, path: str) -> Iterator[tuple[Item, CType, str]]:
    if ctype.is_struct:
        for field in ctype.fields:
            yield from _parts(translator, lvalues.member(translator, lvalue, field), field.type, f"{path}.{field.name}")
    elif ctype.is_array:
        for index in range(ctype.length):
            yield from _parts(
                translator, lvalues.element(translator, lvalue, number(index)), ctype.element, f"{path}[{index}]"
            )
    else:
        yield lvalue, ctype, path


def _argument(translator: Translator, slot: Slot, ctype: CType) -> Item:
    if isinstance(slot.type, Scalar):
        return Variable(slot)
    if slot.type == NONE:
        return pointers.NULL_POINTER
    facts = translator.facts.allocations
    own = Allocation(
        len(facts), slot.name, "global", ctype.element.innermost.size, None, ctype.clang.is_restrict_qualified()
    )
    return pointers.start_of(facts.setdefault(slot.name, own))

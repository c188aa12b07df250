"""From a parsed kernel to a Program."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucourse.frontends.cpp import calls, places, pointers
from gpucourse.frontends.cpp.arithmetic import number
from gpucourse.frontends.cpp.c_types import CType
from gpucourse.frontends.cpp.expressions import EXPRESSIONS
from gpucourse.frontends.cpp.items import Item
from gpucourse.frontends.cpp.parsing import Unit
from gpucourse.frontends.cpp.refusals import CppRefusal
from gpucourse.frontends.cpp.statements import STATEMENTS
from gpucourse.frontends.cpp.syntax import Node
from gpucourse.frontends.cpp.translator import Frame, Handlers, Knowledge, StartAgain, Translator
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
    return [parameter.name or f"parameter {at}" for at, parameter in enumerate(kernel.arguments, 1)]


def translate(unit: Unit, kernel: Node, gpu: GPU, types: Mapping[str, Type], symbols: Mapping[str, Any]) -> Translation:
    """`types` are those of the arguments, as `parameters.matched` names them."""
    known = Knowledge()
    while True:
        with suppress(StartAgain):
            try:
                return _one_pass(Translator(unit, gpu, HANDLERS, known, symbols), kernel, types)
            except RecursionError:
                raise CppRefusal.TOO_DEEP() from None


def _one_pass(t: Translator, kernel: Node, types: Mapping[str, Type]) -> Translation:
    kernel = t.enter(kernel)
    t.frames.append(Frame(kernel, (), {}))
    t.move_to(kernel)
    slots = {name: Slot(name, kind) for name, kind in types.items()}
    for name, parameter in zip(parameter_names(kernel), kernel.arguments, strict=True):
        if parameter.type.is_struct:
            place = places.variable(t, parameter.key, name, parameter.type)
            for own, kind, path in _parts(t, place, parameter.type, name):
                places.store(t, own, _argument(t, slots[path], kind))
            t.frame.variables[parameter.key] = place
        else:
            t.frame.variables[parameter.key] = calls.bind(t, parameter, _argument(t, slots[name], parameter.type))
    calls.run_body(t)
    hidden = [Slot(allocation.name, NONE) for allocation in t.static_data if allocation.space == "global"]
    entry = Function([*slots.values(), *hidden], [*t.prologue, *t.body], None, frozenset(t.maybe_unset))
    spaces, written = t.known.spaces, frozenset(t.written)
    program = Program(
        name=kernel.name,
        code=assemble(entry, written),
        lines=tuple(t.lines.values()),
        shared=spaces["shared"],
        local=spaces["local"],
        constants=np.zeros(round_up(spaces["constant"].size), np.uint8),
        written=written,
        accessed=t.accessed,
        library_names=frozenset(),
        cautions=(),
        spellings=SPELLINGS,
    )
    return Translation(program, t.static_data)


def _parts(t: Translator, place: Item, kind: CType, path: str) -> Iterator[tuple[Item, CType, str]]:
    if kind.is_struct:
        for field in kind.fields:
            yield from _parts(t, places.member(t, place, field), field.type, f"{path}.{field.name}")
    elif kind.is_array:
        for at in range(kind.length):
            yield from _parts(t, places.element(t, place, number(at)), kind.element, f"{path}[{at}]")
    else:
        yield place, kind, path


def _argument(t: Translator, slot: Slot, kind: CType) -> Item:
    if isinstance(slot.type, Scalar):
        return Variable(slot)
    if slot.type == NONE:
        return pointers.NULL_POINTER
    known = t.known.allocations
    own = Allocation(
        len(known), slot.name, "global", kind.element.innermost.size, None, kind.clang.is_restrict_qualified()
    )
    return pointers.start_of(known.setdefault(slot.name, own))

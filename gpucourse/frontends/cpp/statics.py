"""What is not on a thread's stack: threadIdx and its kin, and __shared__, __constant__ and __device__ variables."""

import numpy as np

from gpucourse.frontends.cpp import pointers, prelude
from gpucourse.frontends.cpp.arithmetic import convert, number
from gpucourse.frontends.cpp.initializers import has_defaults, initialize, is_construction
from gpucourse.frontends.cpp.items import InMemory, Item, Members
from gpucourse.frontends.cpp.refusals import CppRefusal
from gpucourse.frontends.cpp.syntax import Node
from gpucourse.frontends.cpp.translator import Translator
from gpucourse.simt.ir.expressions import Expression, Intrinsic, Save, Variable
from gpucourse.simt.ir.opcodes import INDEX_OPCODES
from gpucourse.simt.ir.operations import Slot
from gpucourse.simt.ir.statements import Evaluate
from gpucourse.simt.ir.types import INT32, UINT32, Space
from gpucourse.text.language import tr

INDICES = ("threadIdx", "blockIdx", "blockDim", "gridDim")
MAX_BYTES = {"constant": 64 * 1024, "global": 2**30}
OVER_ALIGNED = 32  # libclang does not tell what __align__ asks for. No access needs more than this.


def index(t: Translator, name: str, axis: int) -> Expression:
    value = convert(Intrinsic(INDEX_OPCODES[name], [], INT32, t.line, axis), UINT32, t.line)
    if t.in_routine:
        return value
    if (name, axis) not in t.statics:
        t.statics[name, axis] = Variable(slot := Slot(f"{name}.{'xyz'[axis]}", UINT32))
        t.prologue.append(Evaluate([Save(slot, value, t.line)]))
    found = t.statics[name, axis]
    assert isinstance(found, Expression)
    return found


def is_index(declaration: Node | None) -> bool:
    return declaration is not None and declaration.name in INDICES and declaration.file == prelude.NAME


def require_sound(t: Translator, declaration: Node) -> None:
    """After a misspelt name in a constant, clang carries on with a guess at its value."""
    if declaration.file != prelude.NAME:
        t.unit.require_sound(declaration)


def static(t: Translator, declaration: Node) -> Item:
    kind, name = declaration.type, declaration.name
    if is_index(declaration):
        return Members({letter: index(t, name, axis) for axis, letter in enumerate("xyz")}, kind, None)
    require_sound(t, declaration)
    if kind.scalar and kind.clang.is_const_qualified() and name not in t.symbols and declaration.number is not None:
        return number(declaration.number, kind.scalar)
    if declaration.key not in t.statics:
        t.statics[declaration.key] = _declare(t, declaration)
    return t.statics[declaration.key]


def _unique_name(t: Translator, declaration: Node) -> str:
    """A __device__ variable travels with the kernel's arguments, which go by name."""
    taken = {allocation.name for allocation in t.static_data} | {own.name for own in t.frames[0].function.arguments}
    taken |= {own.name for key, own in t.known.allocations.items() if own.space == "global" and key != declaration.key}
    name = declaration.name
    if name in taken and name in t.symbols:
        raise t.not_run(
            tr("a symbol `{name}` whose name is also that of a parameter or of another variable", name=name)
        )
    while name in taken:
        name += "'"
    return name


def _declare(t: Translator, declaration: Node) -> InMemory:
    kind, name, given = declaration.type, declaration.name, declaration.initializer
    if given and is_construction(given) and not given.arguments and not has_defaults(t, kind):
        given = None
    if kind.is_reference:
        raise t.not_run(tr("references that are static or outside a function"))
    is_constant = declaration.has("CUDACONSTANT") or kind.clang.is_const_qualified()
    space: Space = "shared" if declaration.has("CUDASHARED") else "constant" if is_constant else "global"
    if kind.size > MAX_BYTES.get(space, kind.size):
        raise t.not_run(
            tr("a variable of over {limit:,} bytes in constant memory", limit=MAX_BYTES[space])
            if space == "constant"
            else tr("a variable of over {limit:,} bytes in global memory", limit=MAX_BYTES[space])
        )
    if space != "shared" and kind.is_pointer:
        raise t.not_run(tr("pointers that the host stores in a __device__ or __constant__ variable"))
    alignment = OVER_ALIGNED if declaration.has("ALIGNED") else 1
    label = _unique_name(t, declaration) if space == "global" else name
    allocation = pointers.allocate(t, declaration.key, label, space, kind, alignment)
    place = InMemory(pointers.start_of(allocation), kind)
    if space == "shared":
        return place
    t.static_data[allocation] = np.zeros(kind.size, np.uint8)
    if given:
        t.filling = place
        initialize(t, place, kind, given)
        t.filling = None
    elif space == "constant" and name not in t.symbols:
        raise CppRefusal.CONSTANT_NOT_SET(t.line, name=name)
    return place

"""Loads, stores and atomics. An object moves in pieces as wide as its alignment allows, so a float4 is one access."""

from collections.abc import Sequence

import numpy as np

from gpucourse.frontends.cpp.arithmetic import bits_as, kind_of, number
from gpucourse.frontends.cpp.items import Pointer
from gpucourse.frontends.cpp.pointers import moved, name_of, region_of
from gpucourse.frontends.cpp.refusals import CppRefusal
from gpucourse.frontends.cpp.translator import Translator
from gpucourse.simt.ir.accesses import Access, Follow
from gpucourse.simt.ir.allocations import WIDEST_ELEMENT
from gpucourse.simt.ir.expressions import Constant, Expression, Pack, Part
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.types import Scalar
from gpucourse.text.language import tr

CARRIERS = {size: Scalar(np.dtype(f"u{size}" if size <= 8 else "c16")) for size in (1, 2, 4, 8, 16)}
Layout = Sequence[tuple[int, Scalar]]  # the offset and the type of each number in an object


def address_of(t: Translator, pointer: Pointer, size: int, alignment: int = 0) -> Expression:
    region = region_of(pointer)
    return Follow(
        pointer.allocation,
        pointer.offset,
        pointer.targets,
        size,
        alignment or size,
        region.space,
        name_of(pointer),
        t.line,
    )


def access(
    t: Translator,
    opcode: Opcode,
    pointer: Pointer,
    kind: Scalar,
    values: Sequence[Expression] = (),
    address: Expression | None = None,
) -> Access:
    region, name = region_of(pointer), name_of(pointer)
    t.accessed.setdefault(region, set()).add(kind.dtype.itemsize)
    if opcode is not Opcode.LOAD:
        if region.space == "constant":
            raise CppRefusal.WRITES_A_CONSTANT(t.line, name=name)
        t.written |= region.roots
    address = address or address_of(t, pointer, kind.dtype.itemsize)
    return Access(opcode, address, list(values), kind.dtype, region, name, t.line, f"{name}[...]")


def read(t: Translator, pointer: Pointer, layout: Layout, alignment: int) -> list[Expression]:
    values: list[Expression] = []
    for start, carrier, parts in _pieces(pointer, layout, alignment):
        piece = t.hold(access(t, Opcode.LOAD, moved(t, pointer, number(start)), carrier))
        for at, kind in parts:
            values.append(
                piece if kind == carrier else Part(piece, f"at {at}", Opcode.EXTRACT_BYTES, kind, at, kind.dtype)
            )
    return values


def write(t: Translator, pointer: Pointer, layout: Layout, alignment: int, values: Sequence[Expression]) -> None:
    if t.filling:
        _fill(t, pointer, layout, values)
        return
    remaining = iter(values)
    for start, carrier, parts in _pieces(pointer, layout, alignment):
        own = [next(remaining) for _ in parts]
        piece = (
            own[0]
            if own[0].type == carrier
            else Part(Pack(own), "joined", Opcode.JOIN_BYTES, carrier, parts, carrier.dtype)
        )
        t.emit(access(t, Opcode.STORE, moved(t, pointer, number(start)), carrier, [piece]))


def recut(values: Sequence[Expression], layout: Layout, wanted: Layout) -> list[Expression]:
    """The same bytes as other numbers."""
    if [(at, kind.dtype.itemsize) for at, kind in layout] == [(at, kind.dtype.itemsize) for at, kind in wanted]:
        return [bits_as(value, kind) for value, (_, kind) in zip(values, wanted, strict=True)]
    found: list[Expression] = []
    for start, kind in wanted:
        stop = start + kind.dtype.itemsize
        own = [k for k, (at, old) in enumerate(layout) if at < stop and start < at + old.dtype.itemsize]
        if len(own) == 1 and (old := layout[own[0]])[1].dtype.itemsize >= kind.dtype.itemsize:
            found.append(Part(values[own[0]], f"at {start}", Opcode.EXTRACT_BYTES, kind, start - old[0], kind.dtype))
        else:
            parts = [(layout[k][0] - start, layout[k][1]) for k in own]
            joined = Part(Pack([values[k] for k in own]), "joined", Opcode.JOIN_BYTES, kind, parts, kind.dtype)
            found.append(joined if own else number(0, kind))
    return found


def _pieces(pointer: Pointer, layout: Layout, alignment: int) -> list[tuple[int, Scalar, Layout]]:
    """Local memory goes number by number, since a compiler would keep most of it in registers."""
    width = 1 if region_of(pointer).space == "local" else min(alignment, WIDEST_ELEMENT)
    groups: dict[int, list[tuple[int, Scalar]]] = {}
    for at, kind in layout:
        start = at // width * width
        groups.setdefault(start, []).append((at - start, kind))
    return [
        (start + parts[0][0], parts[0][1], [(0, parts[0][1])]) if len(parts) == 1 else (start, CARRIERS[width], parts)
        for start, parts in groups.items()
    ]


def _fill(t: Translator, pointer: Pointer, layout: Layout, values: Sequence[Expression]) -> None:
    """A variable outside the kernel has its first values before the launch."""
    data = t.static_data.get(next(iter(pointer.targets)))
    for (at, _), value in zip(layout, values, strict=True):
        if data is None or not isinstance(value, Constant) or not isinstance(pointer.offset, Constant):
            raise t.not_run(tr("initializers outside a kernel that are more than plain numbers"))
        start = pointer.offset.constant + at
        data[start : start + kind_of(value).dtype.itemsize].view(kind_of(value).dtype)[0] = value.value

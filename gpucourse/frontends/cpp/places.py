"""Variables and other places: make them, read them, and write them."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace

from gpucourse.frontends.cpp import accesses, pointers
from gpucourse.frontends.cpp.accesses import Layout
from gpucourse.frontends.cpp.arithmetic import convert, number, operate
from gpucourse.frontends.cpp.c_types import VOID, CType, Field
from gpucourse.frontends.cpp.items import (
    Callee,
    Either,
    InMemory,
    InRegister,
    Item,
    Members,
    Pointer,
    PointerInRegisters,
)
from gpucourse.frontends.cpp.syntax import Node
from gpucourse.frontends.cpp.translator import StartAgain, Translator
from gpucourse.simt.ir.accesses import LocalArray
from gpucourse.simt.ir.allocations import WIDEST_ELEMENT
from gpucourse.simt.ir.expressions import Choose, Constant, Expression, MaybeUnset, Then, Variable
from gpucourse.simt.ir.operations import Slot
from gpucourse.simt.ir.statements import Branch, Do, If
from gpucourse.simt.ir.types import BOOL, INT64, Array, Scalar
from gpucourse.simt.program import MAX_LOCAL_BYTES
from gpucourse.simt.refusals import Refusal
from gpucourse.text.language import tr

MAX_COPIED = 4096  # bytes, in one assignment


def variable(t: Translator, owner: Hashable, name: str, kind: CType, starts_unset: bool = False) -> Item:
    """It lives in registers, unless it is an array or a union or its address is taken."""
    if kind.innermost.is_struct:
        t.require_plain(kind.innermost)
    key = t.frame.path, owner, name
    overlaps = kind.is_struct and (kind.is_union or not all(field.name for field in kind.fields))
    if kind.is_array or overlaps or owner in t.known.in_memory:
        return _in_local_memory(t, key, name, kind)
    if kind.is_struct:
        parts = {f.name: variable(t, owner, f"{name}.{f.name}", f.type, starts_unset) for f in kind.fields}
        return Members(parts, kind, owner)
    if kind.is_pointer and not kind.is_function:
        return pointer_variable(t, owner, name)
    if kind.scalar is None:
        raise t.not_run(tr("variables of type `{kind}`", kind=kind))
    if starts_unset:
        t.maybe_unset.add(name)
    return InRegister(Slot(name, kind.scalar), owner, starts_unset)


def pointer_variable(t: Translator, owner: Hashable, name: str) -> PointerInRegisters:
    return PointerInRegisters(
        Slot(f"the allocation of {name}", INT64), Slot(name, INT64), owner, (t.frame.path, owner, name)
    )


def temporary(t: Translator, node: Node, kind: CType) -> Item:
    return variable(t, ("the value of", node.cursor.hash), "a temporary", kind)


def _in_local_memory(t: Translator, key: Hashable, name: str, kind: CType) -> InMemory:
    if t.in_routine:
        raise t.not_run(tr("local arrays, or addresses of variables, in a function that calls itself"))
    if min(kind.shape, default=1) < 0:
        raise t.not_run(tr("arrays of no fixed size"))
    allocation = pointers.allocate(t, key, name, "local", kind, WIDEST_ELEMENT)
    if (size := t.known.spaces["local"].size) > MAX_LOCAL_BYTES:
        raise Refusal.TOO_MUCH_LOCAL(t.line, size=size, limit=MAX_LOCAL_BYTES)
    start, placement = pointers.start_of(allocation), allocation.placement
    assert placement is not None
    t.emit(LocalArray(placement, Array(placement.dtype, len(placement.shape), pointers.region_of(start))))
    return InMemory(start, kind)


def is_place(item: Item) -> bool:
    return isinstance(item, InRegister | PointerInRegisters | InMemory | Members | Either)


def pinned(t: Translator, item: Item) -> Item:
    """The same place or value, whatever happens later to the variables that it was worked out from."""
    if isinstance(item, InMemory):
        return replace(item, pointer=pointers.held(t, item.pointer))
    if isinstance(item, Pointer):
        return pointers.held(t, item)
    return t.hold(item) if isinstance(item, Expression) else item


def choose(t: Translator, test: Expression, *sides: Callable[[], Expression]) -> Expression:
    """Each lane evaluates only its own side."""
    if isinstance(test, Constant):
        return sides[not test.value]()
    values = []
    for side in sides:
        with t.aside() as statements:
            value = side()
        values.append(Then(Do(*statements), value) if statements else value)
    return t.hold(Choose(test, values[0], values[1], t.line))


def _for_both(t: Translator, either: Either, act: Callable[[Item], None]) -> None:
    arms = []
    for side in (either.yes, either.no):
        with t.aside() as statements:
            act(side)
        arms.append(statements)
    t.emit(If(Branch(either.test, t.line, "if", counted=False), arms[0], arms[1]))


def _chosen(t: Translator, either: Either) -> Item:
    if kind := either.type.scalar:
        return choose(t, either.test, lambda: as_number(t, either.yes, kind), lambda: as_number(t, either.no, kind))
    if either.type.is_array:
        return address(t, either)
    copy = variable(t, either.owner, "a temporary", either.type)
    _for_both(t, either, lambda side: store(t, copy, side))
    return load(t, copy)


def address(t: Translator, item: Item) -> Pointer:
    if isinstance(item, Either):
        pointer = pointer_variable(t, ("the address of", item.owner), "a temporary")
        _for_both(t, item, lambda side: store(t, pointer, address(t, side)))
        return as_pointer(t, pointer)
    if isinstance(item, InMemory):
        return item.pointer
    if isinstance(item, InRegister | PointerInRegisters | Members) and item.owner is not None:
        t.known.in_memory.add(item.owner)
        raise StartAgain
    raise t.not_run(tr("pointers to a temporary value or to a string"))


def member(t: Translator, whole: Item, field: Field) -> Item:
    if isinstance(whole, Members):
        return whole.items[field.name]
    if isinstance(whole, Either):
        yes, no = member(t, whole.yes, field), member(t, whole.no, field)
        return Either(whole.test, yes, no, field.type, (whole.owner, field.name))
    return InMemory(pointers.moved(t, address(t, whole), number(field.offset)), field.type)


def element(t: Translator, array: Item, index: Expression) -> InMemory:
    assert isinstance(array, InMemory | Either)
    return InMemory(pointers.moved(t, address(t, array), index, array.type.element.size), array.type.element)


def load(t: Translator, item: Item) -> Item:
    """A place's value. A struct stays where it is."""
    match item:
        case InRegister(slot, _, starts_unset):
            return item.constant or (MaybeUnset(slot, t.line) if starts_unset else Variable(slot))
        case PointerInRegisters():
            item.was_read = True
            return pointers.among(t, item.key, Variable(item.allocation), Variable(item.offset))
        case Either():
            return _chosen(t, item)
        case InMemory(pointer, kind) if kind.is_array:
            return pointer
        case InMemory(pointer, kind) if not kind.is_struct:
            (value,) = accesses.read(t, pointer, layout_of(t, kind), kind.alignment)
            return pointers.unpacked(t, value) if kind.is_pointer else value
    return item


def as_number(t: Translator, item: Item, kind: Scalar | None = None) -> Expression:
    value = load(t, item)
    if isinstance(value, Pointer):
        if kind == BOOL:
            return operate("!=", t.line, value.allocation, number(0))
        value = pointers.as_number(t, value)
    if not isinstance(value, Expression):
        raise t.not_run(tr("this way to make a number"))
    return convert(value, kind, t.line) if kind else value


def as_pointer(t: Translator, item: Item) -> Pointer:
    value = load(t, item)
    if isinstance(value, Expression) and value.constant == 0:
        return pointers.NULL_POINTER
    if not isinstance(value, Pointer):
        raise t.not_run(tr("pointers that are made from a number, a string or a function"))
    return value


def converted(t: Translator, item: Item, kind: CType) -> Item:
    if kind.kind == VOID:
        return None
    if isinstance(item, Callee | bytes):
        return item
    if kind.scalar or kind.is_pointer:
        item = load(t, item)
    if isinstance(item, Pointer) and kind.scalar and kind.scalar != BOOL:
        item = pointers.to_number(t, item)
    if isinstance(item, Expression) and kind.is_pointer and item.constant != 0:
        return pointers.from_number(t, item)
    return as_number(t, item, kind.scalar) if kind.scalar else as_pointer(t, item) if kind.is_pointer else item


def store(t: Translator, place: Item, item: Item) -> None:
    match place:
        case InRegister(slot, _, starts_unset):
            assert isinstance(slot.type, Scalar)
            t.save(slot, as_number(t, item, slot.type), slot.name if starts_unset else "")
        case PointerInRegisters():
            pointer = as_pointer(t, item)
            pointers.widen(t, place.key, pointer, place.was_read)
            t.save(place.offset, pointer.offset)
            t.save(place.allocation, pointer.allocation)
        case Either():
            _for_both(t, place, lambda side: store(t, side, item))
        case Members(items) if isinstance(item, Members):
            for name, own in items.items():
                store(t, own, _unchecked(item.items[name]))
        case Members() | InMemory():
            scatter(t, place, gather(t, item, place.type))
        case _:
            raise t.not_run(tr("assignments to this kind of expression"))


def layout_of(t: Translator, kind: CType) -> Layout:
    if kind.size > MAX_COPIED:
        raise t.not_run(tr("copies of objects of over {limit:,} bytes", limit=MAX_COPIED))
    if kind.innermost.is_struct:
        t.require_plain(kind.innermost)
    if strange := [leaf for _, leaf in kind.leaves if not (leaf.scalar or leaf.is_pointer) or leaf.is_function]:
        raise t.not_run(tr("values of type `{kind}` in memory", kind=strange[0]))
    return [(at, leaf.scalar or INT64) for at, leaf in kind.leaves]


def gather(t: Translator, item: Item, kind: CType) -> list[Expression]:
    """All the numbers in an object, in the order of its `leaves`."""
    if isinstance(item, Either):
        item = InMemory(address(t, item), kind) if kind.is_array else _chosen(t, item)
    if isinstance(item, Members):
        return [value for f in kind.fields for value in gather(t, _unchecked(item.items[f.name]), f.type)]
    if isinstance(item, InMemory) and (kind.is_struct or kind.is_array):
        return accesses.read(t, item.pointer, layout_of(t, kind), kind.alignment)
    return [pointers.packed(t, as_pointer(t, item)) if kind.is_pointer else as_number(t, item, kind.scalar)]


def scatter(t: Translator, place: Item, values: list[Expression] | Iterator[Expression]) -> None:
    values = iter(values)
    if isinstance(place, Members):
        for own in place.items.values():
            scatter(t, own, values)
    elif isinstance(place, InMemory):
        layout = layout_of(t, place.type)
        accesses.write(t, place.pointer, layout, place.type.alignment, [next(values) for _ in layout])
    elif isinstance(place, PointerInRegisters):
        value = next(values)
        store(t, place, value if value.constant == 0 else pointers.unpacked(t, value))
    else:
        store(t, place, next(values))


def _unchecked(item: Item) -> Item:
    """A struct may be copied before all its members are set."""
    return replace(item, starts_unset=False) if isinstance(item, InRegister) else item

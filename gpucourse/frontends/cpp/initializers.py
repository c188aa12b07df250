"""Give a new variable its first value: from an expression, a constructor, or a list in braces."""

import re
from collections import deque
from collections.abc import Iterator

from gpucourse.frontends.cpp import places, prelude
from gpucourse.frontends.cpp.arithmetic import number, operate
from gpucourse.frontends.cpp.c_types import CType, Field
from gpucourse.frontends.cpp.categories import is_lvalue
from gpucourse.frontends.cpp.items import InMemory, Item
from gpucourse.frontends.cpp.syntax import Node
from gpucourse.frontends.cpp.translator import Translator
from gpucourse.simt.ir.expressions import Variable
from gpucourse.simt.ir.operations import Slot
from gpucourse.simt.ir.statements import Branch, Loop
from gpucourse.simt.ir.types import INT64
from gpucourse.text.language import tr

MAX_UNROLLED = 256  # elements. A longer array could not be in registers anyway.
WRAPPERS = {"UNEXPOSED_EXPR", "PAREN_EXPR", "CXX_FUNCTIONAL_CAST_EXPR", "COMPOUND_LITERAL_EXPR"}


def is_construction(node: Node) -> bool:
    return node.kind == "CALL_EXPR" and node.referenced is not None and node.referenced.kind == "CONSTRUCTOR"


def initialize(t: Translator, place: Item, kind: CType, node: Node) -> None:
    while kind.is_struct and node.kind in WRAPPERS and node.operands and node.operands[-1].type.is_like(kind):
        node = node.operands[-1]
    if node.kind == "INIT_LIST_EXPR" and _is_a_string(kind, node.operands):
        initialize(t, place, kind, node.operands[0])
    elif node.kind == "INIT_LIST_EXPR":
        _from_list(t, place, kind, given := deque(node.operands))
        if given:
            raise t.not_run(tr("designators that are not in the order of the members"))
    elif is_construction(node) and node.type.is_like(kind):
        t.handlers.construct(t, place, node)
    elif kind.is_array and node.bare.kind == "STRING_LITERAL":
        letters = node.bare.string.ljust(kind.length, b"\0")
        for at in range(kind.length):
            places.store(t, places.element(t, place, number(at)), number(letters[at]))
    else:
        if kind.is_struct and is_lvalue(node):  # in a list, libclang hides the call of the copy constructor
            require_plain_copies(t, kind, "CONSTRUCTOR")
        places.store(t, place, t.evaluate(node))


def _is_a_string(kind: CType, given: list[Node]) -> bool:
    return kind.is_array and bool(kind.element.scalar) and len(given) == 1 and given[0].bare.kind == "STRING_LITERAL"


def require_plain_copies(t: Translator, kind: CType, through: str) -> None:
    """Refuse to copy the bytes of an object if a constructor, or else an `operator=`, should copy a part of it."""
    kind = kind.innermost
    for member in _written_members(kind, through):
        cursor = member.cursor
        copies = cursor.is_copy_constructor() or cursor.is_copy_assignment_operator_method()
        moves = cursor.is_move_constructor() or cursor.is_move_assignment_operator_method()
        if (copies or moves) and member.file != prelude.NAME:
            raise t.not_run(
                tr("copies of `{kind}`, which has its own way to copy, as a member, an element or a capture", kind=kind)
            )
    for field in kind.fields if kind.is_struct else ():
        require_plain_copies(t, field.type, through)


def _require_aggregate(t: Translator, kind: CType, count: int) -> None:
    """libclang gives a list as it was written, without the constructors that it calls."""
    if any(own.file != prelude.NAME or count < len(kind.fields) for own in _written_members(kind, "CONSTRUCTOR")):
        raise t.not_run(tr("`{kind}` as a member or an element that is not constructed by name", kind=kind))
    if _written_members(kind, "CXX_BASE_SPECIFIER"):
        raise t.not_run(tr("lists in braces for a class that has a base"))


def _from_list(t: Translator, place: Item, kind: CType, given: deque[Node]) -> None:
    """Take as many as the place needs, for inner braces may be left out. What gets none is zero."""
    if kind.is_array:
        count = 0
        while given and count < kind.length:
            _from_next(t, places.element(t, place, number(count)), kind.element, given)
            count += 1
        for rest in each_element(t, place, count):
            set_default(t, rest, kind.element, zero=True)
    elif kind.is_struct and not (given and given[0].kind != "INIT_LIST_EXPR" and given[0].type.is_like(kind)):
        if not given:
            set_default(t, place, kind, zero=True)
            return
        _require_aggregate(t, kind, len(given))
        for field in kind.fields:
            own, wanted = places.member(t, place, field), _designator(given[0]) if given else None
            if wanted and wanted == field.name:
                initialize(t, own, field.type, given.popleft().operands[-1])
            elif given and not wanted:
                _from_next(t, own, field.type, given)
            elif not (kind.is_union and wanted):
                set_member_default(t, place, field, zero=True)
            if kind.is_union and wanted in (None, field.name):
                break
    elif given:
        initialize(t, place, kind, given.popleft())
    else:
        set_default(t, place, kind, zero=True)


def _from_next(t: Translator, place: Item, kind: CType, given: deque[Node]) -> None:
    is_whole = given[0].kind == "INIT_LIST_EXPR" or given[0].bare.kind == "STRING_LITERAL"
    if is_whole or not (kind.is_array or kind.is_struct):
        initialize(t, place, kind, given.popleft())
    else:
        _from_list(t, place, kind, given)


def _designator(node: Node) -> str | None:
    """The `x` of `.x = 1`."""
    first = node.children[0] if node.kind == "UNEXPOSED_EXPR" and node.children else None
    return first.name if first and first.kind == "MEMBER_REF" else None


def each_element(t: Translator, array: Item, start: int = 0) -> Iterator[InMemory]:
    """Whatever is emitted for the element that this yields is done for all of them."""
    assert isinstance(array, InMemory)
    count = array.type.length - start
    if count <= MAX_UNROLLED or t.filling:
        yield from (places.element(t, array, number(start + k)) for k in range(count))
        return
    counter = Slot("a counter", INT64)
    with t.aside() as body:
        yield places.element(t, array, operate("+", t.line, Variable(counter), number(start)))
    test = operate("<", t.line, Variable(counter), number(count))
    t.emit(Loop(Branch(test, t.line, "for", counted=False), body, [], counter, number(count)))


def set_default(t: Translator, place: Item, kind: CType, zero: bool) -> None:
    """What gets no value from the source: zero if `zero`, and otherwise only what its class provides."""
    if kind.is_array and (zero or has_defaults(t, kind)):
        for own in () if t.filling and not has_defaults(t, kind) else each_element(t, place):
            set_default(t, own, kind.element, zero)
    elif kind.is_struct:
        if _has_own_constructor(kind):
            raise t.not_run(tr("`{kind}` as a member or an element that is not constructed by name", kind=kind))
        set_members_default(t, place, kind, zero)
    elif zero and not kind.is_array:
        places.store(t, place, number(0))


def set_members_default(t: Translator, place: Item, kind: CType, zero: bool) -> None:
    fields = kind.fields
    if kind.is_union:  # zeros fill its largest member
        largest = sorted(fields, key=lambda field: field.type.size)[-1:]
        fields = [*largest, *(field for field in fields if _default_of(t, field))]
    for field in fields:
        set_member_default(t, place, field, zero)


def set_member_default(t: Translator, whole: Item, field: Field, zero: bool) -> None:
    own, default = places.member(t, whole, field), _default_of(t, field)
    if default is None:
        set_default(t, own, field.type, zero)
        return
    outer, t.frame.this = t.frame.this, whole
    initialize(t, own, field.type, default)
    t.frame.this = outer


def has_defaults(t: Translator, kind: CType) -> bool:
    kind = kind.innermost
    fields = kind.fields if kind.is_struct else []
    return _has_own_constructor(kind) or any(_default_of(t, field) or has_defaults(t, field.type) for field in fields)


def _default_of(t: Translator, field: Field) -> Node | None:
    """The 0 of `int count = 0;`. An array's size is an expression in the declaration too."""
    declaration = Node(field.cursor)
    if not declaration.operands:
        return None
    last = declaration.operands[-1]
    if last.span.start <= field.cursor.location.offset < last.span.stop:  # one macro wrote both, so only types can tell
        return last if last.kind == "INIT_LIST_EXPR" or last.type.is_like(field.type) else None
    between = t.unit.bytes_of(declaration.file)[field.cursor.location.offset : last.span.start + 1]
    return last if re.search(rb"[={]", between) else None


def _written_members(kind: CType, sort: str) -> list[Node]:
    """Without those that are `= default` or `= delete`."""
    declaration = Node(kind.declaration) if kind.is_struct else None
    members = (declaration.children or (declaration.template or declaration).children) if declaration else []
    return [m for m in members if m.kind == sort and not (m.cursor.is_default_method() or m.cursor.is_deleted_method())]


def _has_own_constructor(kind: CType) -> bool:
    """One that takes no arguments, and does something."""
    constructors = [own for own in _written_members(kind, "CONSTRUCTOR") if own.cursor.is_default_constructor()]
    return any(own.operands or (own.body and own.body.children) for own in constructors)

"""Translate an expression into the value or the place that it stands for."""

from collections.abc import Callable

from gpucourse.frontends.cpp import accesses, calls, places, pointers, statics
from gpucourse.frontends.cpp.arithmetic import convert, kind_of, number, operate
from gpucourse.frontends.cpp.c_types import VOID, CType
from gpucourse.frontends.cpp.categories import CASTS, changes_a_place, is_lvalue, may_have_effects, unparenthesized
from gpucourse.frontends.cpp.initializers import initialize, set_default
from gpucourse.frontends.cpp.items import Callee, Either, InMemory, Item, Members, Pointer
from gpucourse.frontends.cpp.places import as_number, as_pointer, choose, converted, load, store
from gpucourse.frontends.cpp.syntax import FUNCTIONS, Node
from gpucourse.frontends.cpp.translator import Translator
from gpucourse.simt.ir.expressions import Constant, Expression
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.statements import Branch, If
from gpucourse.simt.ir.types import BOOL, INT32
from gpucourse.text.language import tr


def test_of(t: Translator, node: Node) -> Expression:
    return as_number(t, t.evaluate(node), BOOL)


def discard(t: Translator, node: Node) -> None:
    """Evaluate it for its effect, so that `i++` need not keep the old value."""
    if node.kind == "UNARY_OPERATOR" and node.operator in ("x++", "x--"):
        _update(t, t.evaluate(node.operands[0]), node.type, node.operator[-1], number(1, INT32))
    else:
        t.evaluate(node)


def _known(t: Translator, node: Node) -> Item:
    if node.number is None or node.type.scalar is None:
        raise t.not_run(f"`{t.unit.text_of(node)[:60]}`")
    return number(node.number, node.type.scalar)


def _implicit(t: Translator, node: Node) -> Item:
    """libclang does not say what kind of conversion this is, but its types do."""
    if not node.operands:
        return _from_braces(t, node) if node.type.is_struct else _known(t, node)
    if len(node.operands) > 1:
        if any(map(changes_a_place, node.walk())):
            raise t.not_run(f"`{t.unit.text_of(node)[:60]}`")
        return _known(t, node)
    (inner,) = node.operands
    if not node.type.is_like(inner.type):
        return converted(t, t.evaluate(inner), node.type)
    return t.evaluate(inner) if node.type.is_struct or is_lvalue(node) else _read(t, unparenthesized(inner))


def _read(t: Translator, node: Node) -> Item:
    """Only the value is wanted, so what has just been stored need not be loaded again."""
    if node.kind == "CONDITIONAL_OPERATOR":
        return _conditional(t, node, is_read=True)
    if changes_a_place(node) and is_lvalue(node):
        return _assignment(t, node, is_read=True)
    return t.evaluate(node)


def _before(t: Translator, value: Item, later: Node) -> Item:
    """C++17 orders the operands of =, <<, >> and []."""
    return places.pinned(t, value) if may_have_effects(later) else value


def _cast(t: Translator, node: Node) -> Item:
    inner, kind = node.operands[-1], node.type
    if inner.kind == "INIT_LIST_EXPR":
        return _from_braces(t, inner, kind)
    item = t.evaluate(inner)
    if kind.is_like(inner.type) and is_lvalue(node):  # a cast to a reference
        return item
    if is_lvalue(node) or (kind.is_struct and not kind.is_like(inner.type)):
        return InMemory(places.address(t, item), kind)
    return converted(t, item, kind)


def _from_braces(t: Translator, node: Node, kind: CType | None = None) -> Item:
    kind = kind or node.type
    place = places.temporary(t, node, kind)
    if node.kind == "INIT_LIST_EXPR":
        initialize(t, place, kind, node)
    else:
        set_default(t, place, kind, zero=True)
    return place


def _name(t: Translator, node: Node) -> Item:
    declaration = node.referenced
    if declaration and declaration.kind == "ENUM_CONSTANT_DECL":
        statics.require_sound(t, Node(declaration.cursor.semantic_parent))
    if declaration is None or declaration.kind in ("ENUM_CONSTANT_DECL", "TEMPLATE_NON_TYPE_PARAMETER"):
        return t.evaluate(node.operands[-1]) if node.number is None and node.operands else _known(t, node)
    if declaration.kind in FUNCTIONS:
        return Callee(declaration)
    if declaration.key in t.frame.variables:
        return t.frame.variables[declaration.key]
    return statics.static(t, declaration) if declaration.is_static else _known(t, node)


def _member(t: Translator, node: Node) -> Item:
    if node.referenced is None or node.referenced.kind != "FIELD_DECL":
        for before in filter(may_have_effects, node.operands[:1]):
            t.evaluate(before)
        return _name(t, node)
    base = node.operands[0].bare if node.operands else None
    if base and base.kind == "DECL_REF_EXPR" and statics.is_index(base.referenced):
        return statics.index(t, base.name, "xyz".index(node.name))
    whole = calls.object_of(t, node)
    found = _search(t, whole, node.name) if node.name.isidentifier() else whole  # else it is an anonymous member
    if found is None:
        raise t.not_run(tr("classes that inherit data"))
    return found


def _search(t: Translator, whole: Item, name: str) -> Item:
    """A member may be inside an anonymous struct or union."""
    assert isinstance(whole, Members | InMemory | Either)
    t.require_plain(whole.type)
    for field in whole.type.fields:
        if field.name == name:
            return places.member(t, whole, field)
        if not field.name and (found := _search(t, places.member(t, whole, field), name)):
            return found
    return None


def _subscript(t: Translator, node: Node) -> Item:
    base, index = node.operands if node.operands[0].type.scalar is None else reversed(node.operands)
    pointer = as_pointer(t, _before(t, as_pointer(t, t.evaluate(base)), index))
    return InMemory(pointers.moved(t, pointer, as_number(t, t.evaluate(index)), node.type.size), node.type)


def _unary(t: Translator, node: Node) -> Item:
    symbol, (inner,) = node.operator, node.operands
    if symbol in ("++", "--"):
        return _assignment(t, node)
    if symbol == "*" and inner.bare.kind == "CXX_THIS_EXPR":
        return t.frame.this
    item = t.evaluate(inner)
    if isinstance(item, Callee) or symbol == "extension":
        return item
    match symbol:
        case "*":
            return InMemory(as_pointer(t, item), node.type)
        case "&":
            return places.address(t, item)
        case "!":
            return operate("~", t.line, as_number(t, item, BOOL))
        case "+":
            return load(t, item)
        case "-" | "~":
            return operate("neg" if symbol == "-" else symbol, t.line, as_number(t, item))
    return _update(t, item, inner.type, symbol[-1], number(1, INT32), keep_old=True)[0]


def _binary(t: Translator, node: Node) -> Item:
    symbol, (left, right) = node.operator, node.operands
    if symbol in ("&&", "||"):
        settled = number(symbol == "||", BOOL)
        sides = [lambda: test_of(t, right), lambda: settled]
        return choose(t, test_of(t, left), *(sides if symbol == "&&" else reversed(sides)))
    if symbol == ",":
        t.evaluate(left)
        return t.evaluate(right)
    if symbol == "=":
        return _assignment(t, node)
    first = load(t, t.evaluate(left))
    if symbol in ("<<", ">>"):
        first = _before(t, first, right)
    return _combine(
        t,
        symbol,
        first,
        load(t, t.evaluate(right)),
        left.type if left.type.is_pointer or left.type.is_array else right.type,
    )


def _combine(t: Translator, symbol: str, left: Item, right: Item, kind: CType) -> Item:
    """`kind` is the type of the pointer, if there is one."""
    if isinstance(left, Pointer) and isinstance(right, Pointer) and symbol == "-":
        return operate("/", t.line, operate("-", t.line, left.offset, right.offset), number(kind.element.size))
    if symbol in ("+", "-") and (isinstance(left, Pointer) or isinstance(right, Pointer)):
        pointer, count = (left, right) if isinstance(left, Pointer) else (right, left)
        return pointers.moved(t, as_pointer(t, pointer), as_number(t, count), kind.element.size, symbol)
    return operate(symbol, t.line, as_number(t, left), as_number(t, right))


def _assignment(t: Translator, node: Node, is_read: bool = False) -> Item:
    """`=`, `+=` and its kin, and `++` or `--` before their operand."""
    left, *right = node.operands
    value = _before(t, load(t, t.evaluate(right[0])), left) if right else number(1, INT32)
    place = t.evaluate(left)
    if node.operator != "=":
        symbol = node.operator[:-1]
        new = _update(t, place, left.type, symbol, as_number(t, value))[1]
        return new if is_read else place
    if isinstance(place, InMemory):
        value = places.pinned(t, value)
    store(t, place, value)
    return value if is_read and isinstance(place, InMemory) else place


def _update(
    t: Translator, place: Item, kind: CType, symbol: str, amount: Expression, keep_old: bool = False
) -> tuple[Item, Item]:
    """The old value and the new. The arithmetic is in the wider type, and an element's address is worked out once."""
    address = None
    if isinstance(place, InMemory) and kind.scalar:
        address = t.hold(accesses.address_of(t, place.pointer, kind.size))
        old: Item = t.hold(accesses.access(t, Opcode.LOAD, place.pointer, kind.scalar, address=address))
    else:
        old = places.pinned(t, load(t, place)) if keep_old else load(t, place)
    if kind.scalar is None:
        store(t, place, _combine(t, symbol, old, amount, kind))
        return old, place
    own = INT32 if kind.size < 4 and kind.scalar.dtype.kind in "iub" else kind.scalar
    is_step = isinstance(amount, Constant) and amount.type == INT32  # as in x++, where clang has converted nothing
    working = own if symbol in ("<<", ">>") or is_step else kind_of(amount)
    new = convert(operate(symbol, t.line, as_number(t, old, working), amount), kind.scalar, t.line)
    if not isinstance(place, InMemory):
        store(t, place, new)
        return old, place
    t.emit(accesses.access(t, Opcode.STORE, place.pointer, kind.scalar, [new := t.hold(new)], address))
    return old, new


def _either(t: Translator, test: Expression, node: Node) -> Either:
    test, sides, arms = t.hold(test), [], []
    for side in node.operands[1:]:
        with t.aside() as statements:
            sides.append(places.pinned(t, t.evaluate(side)))
        arms.append(statements)
    if any(arms):
        t.emit(If(Branch(test, t.line, "if", counted=False), arms[0], arms[1]))
    return Either(test, sides[0], sides[1], node.type, ("the value of", node.cursor.hash))


def _conditional(t: Translator, node: Node, is_read: bool = False) -> Item:
    test, kind, (yes, no) = test_of(t, node.operands[0]), node.type, node.operands[1:]
    if isinstance(test, Constant):
        return t.evaluate(yes if test.value else no)
    if not is_read and not kind.is_array and is_lvalue(node):
        return _either(t, test, node)
    if kind.scalar:
        return choose(
            t,
            test,
            lambda: as_number(t, _read(t, unparenthesized(yes)), kind.scalar),
            lambda: as_number(t, _read(t, unparenthesized(no)), kind.scalar),
        )
    result, arms = None, []
    if kind.kind != VOID:
        # Either of two arrays is as good as a pointer to it.
        result = (
            places.pointer_variable(t, ("the value of", node.cursor.hash), "a temporary")
            if kind.is_array
            else places.temporary(t, node, kind)
        )
    for side in (yes, no):
        with t.aside() as statements:
            item = t.evaluate(side)
            if result:
                store(t, result, item)
        arms.append(statements)
    t.emit(If(Branch(test, t.line, "if", counted=False), arms[0], arms[1]))
    return InMemory(as_pointer(t, result), kind) if kind.is_array else result


EXPRESSIONS: dict[str, Callable[[Translator, Node], Item]] = {
    **dict.fromkeys(["INTEGER_LITERAL", "FLOATING_LITERAL", "CHARACTER_LITERAL", "CXX_BOOL_LITERAL_EXPR"], _known),
    **dict.fromkeys(["CXX_UNARY_EXPR", "SIZE_OF_PACK_EXPR"], _known),
    **dict.fromkeys(["CXX_NULL_PTR_LITERAL_EXPR", "GNU_NULL_EXPR"], lambda t, node: pointers.NULL_POINTER),
    **dict.fromkeys([*CASTS, "COMPOUND_LITERAL_EXPR"], _cast),
    "STRING_LITERAL": lambda t, node: node.string,
    "PAREN_EXPR": lambda t, node: t.evaluate(node.operands[0]),
    "UNEXPOSED_EXPR": _implicit,
    "INIT_LIST_EXPR": _from_braces,
    "DECL_REF_EXPR": _name,
    "MEMBER_REF_EXPR": _member,
    "CXX_THIS_EXPR": lambda t, node: places.address(t, t.frame.this),
    "ARRAY_SUBSCRIPT_EXPR": _subscript,
    "UNARY_OPERATOR": _unary,
    "BINARY_OPERATOR": _binary,
    "COMPOUND_ASSIGNMENT_OPERATOR": _assignment,
    "CONDITIONAL_OPERATOR": _conditional,
    "CALL_EXPR": calls.call,
    "LAMBDA_EXPR": calls.closure,
}

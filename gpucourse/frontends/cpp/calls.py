"""Calls. As on a GPU every function is inlined, unless it calls itself."""

import re
from collections.abc import Sequence
from dataclasses import replace

from gpucourse.frontends.cpp import builtins, places, pointers, prelude
from gpucourse.frontends.cpp.c_types import VOID, CType
from gpucourse.frontends.cpp.categories import changes_a_place
from gpucourse.frontends.cpp.initializers import (
    each_element,
    has_defaults,
    initialize,
    is_construction,
    require_plain_copies,
    set_member_default,
    set_members_default,
)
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
from gpucourse.frontends.cpp.refusals import CppRefusal
from gpucourse.frontends.cpp.syntax import FUNCTIONS, Node
from gpucourse.frontends.cpp.translator import Frame, StartAgain, Translator
from gpucourse.simt.ir.expressions import Constant, Expression, Variable
from gpucourse.simt.ir.operations import Slot
from gpucourse.simt.ir.statements import Call, Function, Inlined
from gpucourse.simt.ir.types import INT64
from gpucourse.text.language import tr

THIS = 0  # its key among a lambda's captures


def result_type(function: Node) -> CType:
    return CType.of(function.cursor.result_type)


def object_of(t: Translator, member: Node) -> Item:
    """What stands before the dot or the arrow."""
    if not member.operands or member.operands[0].bare.kind == "CXX_THIS_EXPR":
        return t.frame.this
    base = member.operands[0]
    item = t.evaluate(base)
    return item if base.type.is_struct else InMemory(places.as_pointer(t, item), base.type.element)


def call(t: Translator, node: Node) -> Item:
    if is_construction(node):
        if _is_lambda(node.type):
            if _is_mutable(t, node.type):
                raise t.not_run(tr("copies of a mutable lambda"))
            return t.evaluate(node.arguments[0])
        construct(t, place := places.temporary(t, node, node.type), node)
        return place
    function, arguments, this = node.referenced, node.arguments, None
    if function is None or function.kind not in FUNCTIONS:
        callee = t.evaluate(node.operands[0]) if node.operands else None
        if not isinstance(callee, Callee) or callee.function is None:
            raise t.not_run(tr("calls through a pointer that is known only when the kernel runs"))
        function = callee.function
    if function.has("CUDAGLOBAL"):
        raise t.not_run(tr("launches from a kernel"))
    if (
        function.name.startswith("__builtin_")
        and node.number is not None
        and not any(map(changes_a_place, node.walk()))
    ):
        return t.handlers.expressions["INTEGER_LITERAL"](t, node)
    is_assignment = re.fullmatch(r"operator([-+*/%&|^]|<<|>>)?=", function.name) and len(arguments) == 2
    if is_assignment and any(map(changes_a_place, arguments[0].walk())) and _shares_a_variable(*arguments):
        raise t.not_run(tr("an assignment to a struct whose left side changes a variable that its right side uses"))
    if function.kind != "FUNCTION_DECL" and len(arguments) > len(function.arguments):  # an operator
        this, arguments = t.evaluate(arguments[0]), arguments[1:]
    elif function.kind != "FUNCTION_DECL" and node.operands[0].bare.kind == "MEMBER_REF_EXPR":
        this = object_of(t, node.operands[0].bare)
    if function.name == "operator=" and function.cursor.is_default_method():
        require_plain_copies(t, node.type, "CXX_METHOD")
        places.store(t, this, t.evaluate(arguments[0]))
        return this
    arguments = _with_defaults(function, arguments)
    if function.body is None:
        if function.file != prelude.NAME and not function.name.startswith("__builtin_"):
            raise CppRefusal.NO_BODY(t.line, name=function.name)
        return builtins.call(t, function, node, arguments)
    if len(arguments) > len(function.arguments):
        raise t.not_run(tr("functions whose parameters end in `...`"))
    if function.key in t.known.recursive:
        return _call_routine(t, t.enter(function), arguments)
    return _inline(t, t.enter(function), node, arguments, places.pinned(t, this))


def _shares_a_variable(left: Node, right: Node) -> bool:
    """Whether `right` names one that `left` changes. C++17 evaluates `right` first, but a call here goes left to right."""
    changed = [part.operands[0].bare for part in left.walk() if changes_a_place(part)]
    keys = {part.referenced.key for part in changed if part.referenced}
    return any(part.referenced and part.referenced.key in keys for part in right.walk())


def _with_defaults(function: Node, arguments: Sequence[Node]) -> list[Node]:
    """An argument that was left out is an expression with no parts and no text."""
    defaults = [parameter.operands[-1] if parameter.operands else None for parameter in function.arguments]
    return [
        default if default and given.kind == "UNEXPOSED_EXPR" and not given.children and not given.span else given
        for given, default in zip(arguments, [*defaults, *[None] * len(arguments)], strict=False)
    ]


def construct(t: Translator, place: Item, node: Node) -> None:
    function = node.referenced
    assert function is not None
    if node.type.is_array and isinstance(place, InMemory) and place.type.is_array:
        for own in each_element(t, place) if not is_trivial(t, node) else ():
            construct(t, own, node)
    elif not function.cursor.is_default_method():
        if function.body is None:
            raise CppRefusal.NO_BODY(t.line, name=function.name)
        _inline(t, t.enter(function), node, _with_defaults(function, node.arguments), place)
    elif node.arguments:
        require_plain_copies(t, node.type, "CONSTRUCTOR")
        places.store(t, place, t.evaluate(node.arguments[0]))
    else:
        set_members_default(t, place, node.type.innermost, zero=_has_brackets(t, node))


def _has_brackets(t: Translator, construction: Node) -> bool:
    """`S()` and `S s{}` start from zero. In a macro only the first shows, by the name of its type."""
    return bool(construction.children) or t.unit.text_of(construction).endswith((")", "}"))


def is_trivial(t: Translator, node: Node) -> bool:
    """Whether this is the construction in `float4 v;`, which does nothing."""
    is_default = (
        is_construction(node) and not node.arguments and node.referenced and node.referenced.cursor.is_default_method()
    )
    return bool(is_default) and not _has_brackets(t, node) and not has_defaults(t, node.type)


def _is_lambda(kind: CType) -> bool:
    return kind.is_struct and "(lambda at " in str(kind).partition("<")[0]


def _is_mutable(t: Translator, closure_type: CType) -> bool:
    start = Node(closure_type.declaration)
    return bool(re.match(rb"[^{]*\bmutable\b", t.unit.bytes_of(start.file)[start.cursor.location.offset :]))


def bind(t: Translator, declaration: Node, given: Node | Item) -> Item:
    """The place of a new variable or parameter. `given` is its initializer, or the value of that."""
    kind = declaration.type
    if kind.is_reference or kind.is_function or _is_lambda(kind):
        if isinstance(given, Node):
            inside = given.bare.operands if given.bare.kind == "INIT_LIST_EXPR" else []
            given = t.evaluate(inside[0] if len(inside) == 1 and inside[0].type.is_like(kind) else given)
        if kind.is_function or not isinstance(given, Expression | Pointer):  # else it refers to a temporary, made below
            return places.pinned(t, given)
    if declaration.kind == "PARM_DECL" and kind.is_array:  # it is really a pointer
        place: Item = places.pointer_variable(t, declaration.key, declaration.name)
        places.store(t, place, t.evaluate(given) if isinstance(given, Node) else given)
        return place
    if isinstance(given, Node) and not (kind.is_struct or kind.is_array) and given.kind != "INIT_LIST_EXPR":
        given = places.converted(t, t.evaluate(given), kind)
    if isinstance(given, bytes):
        return given
    place = places.variable(t, declaration.key, declaration.name, kind)
    if isinstance(given, Node):
        initialize(t, place, kind, given)
    else:
        places.store(t, place, given)
    is_fixed = kind.clang.is_const_qualified() and isinstance(given, Constant) and isinstance(place, InRegister)
    return replace(place, constant=given) if is_fixed else place  # type: ignore[type-var]


def _inline(t: Translator, function: Node, node: Node, arguments: Sequence[Node], this: Item) -> Item:
    path, start, line = (*t.frame.path, node.cursor.hash), len(t.body), t.line
    if any(frame.function.key == function.key for frame in t.frames) and not isinstance(this, Callee):
        t.known.recursive.add(function.key)
        raise StartAgain
    variables = dict(this.captured) if isinstance(this, Callee) else {}
    outer, t.frame.path = t.frame.path, path  # the arguments are the caller's expressions, in the callee's variables
    for parameter, given in zip(function.arguments, arguments, strict=True):
        variables[parameter.key] = bind(t, parameter, given)
    t.frame.path = outer
    t.frames.append(
        frame := Frame(function, path, variables, variables.get(THIS) if isinstance(this, Callee) else this)
    )
    if function.kind == "CONSTRUCTOR":
        _initialize_members(t, function, this)
    run_body(t)
    t.frames.pop()
    t.line = line
    # If it did nothing but work out its value, that can wait like any other arithmetic.
    return places.pinned(t, frame.result) if len(t.body) > start else frame.result


def run_body(t: Translator) -> None:
    frame, kind = t.frame, result_type(t.frame.function)
    assert frame.function.body is not None
    statements = frame.function.body.children
    last = statements[-1] if statements and statements[-1].kind == "RETURN_STMT" else None
    frame.returns_early = any(_returns(statement) for statement in statements if statement is not last)
    if frame.returns_early and kind.kind != VOID:
        frame.result = (
            places.pointer_variable(t, frame.function.key, "the result")
            if kind.is_reference
            else places.variable(t, frame.function.key, "the result", kind)
        )
    with t.aside() as body:
        t.execute(frame.function.body)
    if frame.returns_early and len(t.frames) > 1:
        t.emit(Inlined(body))
    else:
        t.body += body
    if frame.returns_early and kind.is_reference:
        frame.result = InMemory(places.as_pointer(t, frame.result), kind)


def _returns(node: Node) -> bool:
    return node.kind == "RETURN_STMT" or (not node.is_expression and any(map(_returns, node.children)))


def _initialize_members(t: Translator, constructor: Node, this: Item) -> None:
    """Each `name(value)` of the list is a reference to the member, and then an expression."""
    assert isinstance(this, Members | InMemory | Either)
    parts = constructor.children
    written = {before.name: part for before, part in zip(parts, parts[1:], strict=False) if before.kind == "MEMBER_REF"}
    if other := next((part for part in constructor.operands if part.type.is_like(this.type)), None):  # it delegates
        initialize(t, this, this.type, other)
        return
    for base in constructor.operands:
        if base not in written.values():  # it has no data, but its constructor may have effects
            t.evaluate(base)
    _initialize_fields(t, this, this.type, written)


def _initialize_fields(t: Translator, whole: Item, kind: CType, written: dict[str, Node]) -> None:
    is_chosen = kind.is_union and _names_in(kind) & written.keys()
    for field in kind.fields:
        if field.name in written:
            initialize(t, places.member(t, whole, field), field.type, written[field.name])
        elif not field.name and _names_in(field.type) & written.keys():
            _initialize_fields(t, places.member(t, whole, field), field.type, written)
        elif not is_chosen:
            set_member_default(t, whole, field, zero=False)


def _names_in(kind: CType) -> set[str]:
    """With those of its anonymous members."""
    return {name for field in kind.fields for name in ([field.name] if field.name else _names_in(field.type))}


def closure(t: Translator, node: Node) -> Callee:
    captures = t.unit.text_of(node).partition("]")[0]
    if not captures.startswith("[") or re.search(r"\w\s*[=({]|\*\s*this", captures):
        raise t.not_run(tr("lambdas that come from a macro, initialize a capture, or capture `*this`"))
    captured = t.frame.variables | {THIS: t.frame.this}
    used = {
        part.referenced.key: part.referenced for part in node.walk() if part.kind == "DECL_REF_EXPR" and part.referenced
    }
    for key in sorted(used.keys() & t.frame.variables.keys(), key=lambda key: used[key].span.start):
        name, item = used[key].name, captured[key]
        is_named = re.search(rf"(&?)\s*\b{name}\b", captures)
        if places.is_place(item) and not (is_named[1] if is_named else re.match(r"\[\s*&\s*(,|$)", captures)):
            require_plain_copies(t, used[key].type, "CONSTRUCTOR")
            copy = ("a copy of", key, node.cursor.hash)
            is_pointer = isinstance(item, PointerInRegisters)
            captured[key] = (
                places.pointer_variable(t, copy, name) if is_pointer else places.variable(t, copy, name, used[key].type)
            )
            places.store(t, captured[key], item)
    return Callee(None, captured)


def _call_routine(t: Translator, function: Node, arguments: Sequence[Node]) -> Item:
    kinds, result = [parameter.type for parameter in function.arguments], result_type(function)
    if function.kind != "FUNCTION_DECL" or any(k.is_reference or k.is_struct or k.is_array for k in [*kinds, result]):
        raise t.not_run(tr("functions that call themselves, unless they take and return only numbers and pointers"))
    values = [places.gather(t, t.evaluate(given), kind)[0] for given, kind in zip(arguments, kinds, strict=True)]
    if function.key not in t.routines:
        _translate_routine(t, function)
    value = t.hold(Call(t.routines[function.key], values, t.line))
    return pointers.unpacked(t, value) if result.is_pointer else value if result.scalar else None


def _translate_routine(t: Translator, function: Node) -> None:
    kind, outer = result_type(function), (t.frames, t.in_routine, t.maybe_unset)
    slots = [Slot(parameter.name, parameter.type.scalar or INT64) for parameter in function.arguments]
    routine = t.routines[function.key] = Function(slots, [], Slot("the result", kind.scalar or INT64))
    frame = Frame(function, (function.key,), {})
    t.frames, t.in_routine, t.maybe_unset = [frame, frame], True, set()
    with t.aside() as routine.body:
        for parameter, slot in zip(function.arguments, slots, strict=True):
            value = pointers.unpacked(t, Variable(slot)) if parameter.type.is_pointer else Variable(slot)
            frame.variables[parameter.key] = bind(t, parameter, value)
        run_body(t)
        if routine.result and kind.kind != VOID:
            t.save(routine.result, places.gather(t, frame.result, kind)[0])
    routine.maybe_unset = frozenset(t.maybe_unset)
    t.frames, t.in_routine, t.maybe_unset = outer

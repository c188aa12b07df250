"""The functions that the prelude declares and does not define: math, memory, printf and assert."""

import re
from collections.abc import Callable, Sequence

from gpucourse.frontends.cpp import accesses, places
from gpucourse.frontends.cpp.arithmetic import bits_as, folded, kind_of, number
from gpucourse.frontends.cpp.c_types import VOID, CType
from gpucourse.frontends.cpp.fragments import FRAGMENT_CALLS
from gpucourse.frontends.cpp.items import InMemory, Item
from gpucourse.frontends.cpp.places import as_number, as_pointer
from gpucourse.frontends.cpp.refusals import CppRefusal
from gpucourse.frontends.cpp.syntax import Node
from gpucourse.frontends.cpp.translator import Translator
from gpucourse.frontends.cpp.warp_calls import WARP_CALLS
from gpucourse.simt import libdevice
from gpucourse.simt.ir.accesses import Access
from gpucourse.simt.ir.expressions import Compute, Constant, Expression, Intrinsic, Part
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.statements import Abort, Phrase
from gpucourse.simt.ir.types import BOOL, FLOAT32, INT32, NONE, Tuple
from gpucourse.simt.semantics.libraries import library_call
from gpucourse.text.language import later, tr

OTHER_NAMES = {"lrint": "llrint", "lround": "llround", "labs": "abs", "umin": "min", "umax": "max"}
OTHER_NAMES |= {"__hfma": "fma", "__hmax": "fmax", "__hmin": "fmin", "__habs": "fabs"}
FIELD = re.compile(r"%([-+ #0]*\d*(?:\.\d*)?)(?:hh|h|ll|l|z|j|t|L)?([diouxXeEfFgGcsp%])")


def call(t: Translator, function: Node, node: Node, arguments: Sequence[Node]) -> Item:
    name = re.sub(r"_(block|system)$", "", function.name)
    if name in ("memcpy", "memset"):
        return _move_bytes(t, name, *arguments)
    is_a_statement = node is t.statement
    given = [places.load(t, t.evaluate(argument)) for argument in arguments]
    if handler := CALLS.get(name):
        found = handler(t, node.type, *given)
        if isinstance(found, Access):  # an atomic is cheaper if nobody wants the old value
            found.result_is_used = not is_a_statement
            return t.hold(found)
        return found
    return _math(t, function, node.type, given)


def _math(t: Translator, function: Node, result: CType, given: list[Item]) -> Item:
    """What the C function returns through pointers, libdevice's returns after its result."""
    name = function.name.removeprefix("__builtin_")
    name = OTHER_NAMES.get(name, OTHER_NAMES.get(name[:-1], name))
    outputs = [
        InMemory(as_pointer(t, v), p.type.element)
        for p, v in zip(function.arguments, given, strict=False)
        if p.type.is_pointer
    ]
    inputs = [as_number(t, value) for value in given[: len(given) - len(outputs)]]
    if name in ("min", "max", "abs"):
        inputs = [as_number(t, value, result.scalar) for value in inputs]
        name = name if kind_of(inputs[0]).is_integer else f"f{name}"
    is_fast = name.startswith("__") and name[2:].removesuffix("f") in libdevice.IN_DOUBLE
    library_name = f"fast_{name[2:]}" if is_fast else name.removeprefix("__")
    if libdevice.find(library_name) is None or not inputs:
        raise t.not_run(f"`{function.name}`")
    kinds = [own.scalar for own in (result, *(output.type for output in outputs)) if own.scalar]
    if name in ("min", "max"):
        return folded(Compute(Opcode.MIN if name == "min" else Opcode.MAX, inputs, kinds[0], t.line))
    if not outputs:
        return folded(library_call(Opcode.CALL_LIBDEVICE, library_name, inputs, kinds[0], t.line))
    both = t.hold(library_call(Opcode.CALL_LIBDEVICE, library_name, inputs, Tuple(tuple(kinds)), t.line))
    parts = [Part(both, str(index), Opcode.TUPLE_ITEM, kind, index) for index, kind in enumerate(kinds)]
    for output, part in zip(outputs, parts[-len(outputs) :], strict=True):
        places.store(t, output, part)
    return None if result.kind == VOID else parts[0]


def _object_at(t: Translator, argument: Node, size: int) -> tuple[Item, CType]:
    """`&x` in a memcpy means x itself, which can then stay in registers."""
    inner = argument.bare
    if inner.kind == "UNARY_OPERATOR" and inner.operator == "&" and inner.operands[0].type.size == size:
        return t.evaluate(inner.operands[0]), inner.operands[0].type
    kind = inner.type if inner.type.is_array and inner.type.size == size else inner.type.element
    return InMemory(as_pointer(t, t.evaluate(argument)), kind), kind


def _move_bytes(t: Translator, name: str, target: Node, source: Node, count: Node) -> Item:
    size = as_number(t, t.evaluate(count))
    if not isinstance(size, Constant) or size.constant > places.MAX_COPIED:
        raise t.not_run(
            tr("{name} unless its size is a constant of up to {limit:,} bytes", name=name, limit=places.MAX_COPIED)
        )

    def layout_of(kind: CType) -> accesses.Layout:
        if kind.kind == VOID or size.constant % kind.size:
            return [(at, accesses.CARRIERS[1]) for at in range(size.constant)]
        return [
            (start + at, leaf) for start in range(0, size.constant, kind.size) for at, leaf in places.layout_of(t, kind)
        ]

    if name == "memset":
        byte = t.hold(as_number(t, t.evaluate(source), accesses.CARRIERS[1]))
        layout: accesses.Layout = [(at, accesses.CARRIERS[1]) for at in range(size.constant)]
        values = [byte] * size.constant
    else:
        item, kind = _object_at(t, source, size.constant)
        layout = layout_of(kind)
        values = (
            accesses.read(t, item.pointer, layout, 1) if isinstance(item, InMemory) else places.gather(t, item, kind)
        )
    place, kind = _object_at(t, target, size.constant)
    values = [t.hold(value) for value in accesses.recut(values, layout, layout_of(kind))]
    if isinstance(place, InMemory):
        accesses.write(t, place.pointer, layout_of(kind), 1, values)
        return place.pointer
    places.scatter(t, place, values)
    return None


def _printf(t: Translator, result: CType, template: Item, *given: Item) -> Item:
    if not isinstance(template, bytes):
        raise t.not_run(tr("printf with a format that is not a string literal"))
    text = template.decode(errors="replace")
    letters = [letter for _, letter in FIELD.findall(text) if letter != "%"]
    values = [item if isinstance(item, bytes) else as_number(t, item) for item in given[: len(letters)]]
    fits = [
        letter == "s"
        if isinstance(value, bytes)
        else letter != "s" and (letter in "eEfFgG") != kind_of(value).is_integer
        for letter, value in zip(letters, values, strict=False)
    ]
    if len(values) < len(letters) or not all(fits) or "%" in FIELD.sub("", text):
        raise CppRefusal.BAD_FORMAT(t.line)
    python = FIELD.sub(lambda field: "%#x" if field[2] == "p" else f"%{field[1]}{field[2]}", text)
    texts = tuple(value.decode(errors="replace") if isinstance(value, bytes) else None for value in values)
    columns = [value for value in values if isinstance(value, Expression)]
    t.emit(Intrinsic(Opcode.PRINTF, columns, NONE, t.line, python, "".join(letters), texts))
    return number(len(letters), INT32)


def _assert(t: Translator, result: CType, test: Item, text: bytes) -> None:
    message = Phrase(later("assert({test}) failed"), {"test": text.decode(errors="replace")})
    t.emit(Abort(as_number(t, test, BOOL), t.line, Opcode.RAISE, AssertionError, message))


# What the headers pass to __not_run.
later("clock() and clock64()")
later("tiles of tiles in cooperative groups")


def _not_run(t: Translator, result: CType, feature: bytes) -> None:
    raise t.not_run(tr(feature.decode()))


def _to_tf32(t: Translator, result: CType, value: Item) -> Item:
    return folded(Compute(Opcode.ROUND_TO_TF32, [as_number(t, value)], FLOAT32, t.line))


CALLS: dict[str, Callable[..., Item]] = {
    "printf": _printf,
    "__assert": _assert,
    "__not_run": _not_run,
    "__bits_as": lambda t, result, value: bits_as(value, result.scalar),
    "__builtin_expect": lambda t, result, value, likely: value,
    "__builtin_assume": lambda t, result, fact: None,
    "__float_to_tf32": _to_tf32,
    **WARP_CALLS,
    **FRAGMENT_CALLS,
}

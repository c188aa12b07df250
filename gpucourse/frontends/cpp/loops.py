"""Loops. A `for` that only counts becomes a counted loop, which the SM model can unroll and an estimate can skip through."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations

import numpy as np

from gpucourse.frontends.cpp import calls, places
from gpucourse.frontends.cpp.arithmetic import convert, folded, kind_of, number, operate
from gpucourse.frontends.cpp.categories import changes_a_place
from gpucourse.frontends.cpp.expressions import discard, test_of
from gpucourse.frontends.cpp.initializers import require_plain_copies
from gpucourse.frontends.cpp.items import Either, InMemory, InRegister, Item
from gpucourse.frontends.cpp.refusals import CppRefusal
from gpucourse.frontends.cpp.syntax import Node
from gpucourse.frontends.cpp.translator import Translator
from gpucourse.simt.ir.expressions import Compute, Constant, Expression, Pack, Part, Save, Then, Variable
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.operations import Slot
from gpucourse.simt.ir.statements import Abort, Branch, Do, Evaluate, Jump, Loop, Phrase, Statement, Step
from gpucourse.simt.ir.types import BOOL, INT64
from gpucourse.text.language import later, tr

# For each test: the sign of the step that it needs, and what to add to its bound to get the first value that fails.
TESTS = {Opcode.LESS: (1, 0), Opcode.LESS_OR_EQUAL: (1, 1), Opcode.GREATER: (-1, 0), Opcode.GREATER_OR_EQUAL: (-1, -1)}
FARTHEST_COUNTED = 2**61  # so that the length of a loop can be worked out in 64 bits


@contextmanager
def _inside(t: Translator) -> Iterator[list[Statement]]:
    t.frame.continues.append(lambda: t.emit(Jump("continue")))
    with t.aside() as body:
        yield body
    t.frame.continues.pop()


def _branch(t: Translator, test: Expression, keyword: str, before: list[Statement] | None = None) -> Branch:
    return Branch(Then(Do(*before), test) if before else test, t.line, keyword, counted=not t.frame.is_library)


def between(t: Translator, node: Node, start: int, stop: int) -> bytes:
    """A part of a statement's text, without its comments."""
    return re.sub(rb"/\*.*?\*/|//[^\n]*", b"", t.unit.bytes_of(node.file)[start:stop], flags=re.DOTALL)


def while_loop(t: Translator, node: Node) -> None:
    *declarations, condition, block = node.children
    with t.aside() as before:
        for declaration in declarations:
            t.execute(declaration)
        test = test_of(t, condition)
    with _inside(t) as body:
        t.execute(block)
    t.emit(Loop(_branch(t, test, "while", before), body))


def do_loop(t: Translator, node: Node) -> None:
    (block, condition), again = node.children, Slot("whether it goes round again", BOOL)
    t.save(again, number(True, BOOL))
    with _inside(t) as body:
        t.execute(block)
    t.move_to(condition)
    with t.aside() as update:
        t.save(again, test_of(t, condition))
    t.emit(Loop(_branch(t, Variable(again), "while"), body, update=update))


def range_loop(t: Translator, node: Node) -> None:
    declaration, (*_, subject, block) = node.children[0], node.children
    if b";" in between(t, node, node.span.start, declaration.span.start):  # libclang leaves it out
        raise t.not_run(tr("a statement before the variable of a range loop"))
    array, counter = places.pinned(t, t.evaluate(subject)), Slot("a counter", INT64)
    if not isinstance(array, InMemory | Either) or not array.type.is_array:
        raise t.not_run(tr("range loops over anything but an array"))
    with _inside(t) as body:
        item: Item = places.element(t, array, Variable(counter))
        if not declaration.type.is_like(array.type.element):
            if declaration.type.is_struct:
                raise t.not_run(tr("range loops that convert each element to a class"))
            item = places.converted(t, item, declaration.type)
        elif declaration.type.is_struct and not declaration.type.is_reference:
            require_plain_copies(t, declaration.type, "CONSTRUCTOR")
        t.frame.variables[declaration.key] = calls.bind(t, declaration, item)
        t.execute(block)
    length = number(array.type.length)
    t.emit(Loop(_branch(t, operate("<", t.line, Variable(counter), length), "for"), body, [], counter, length))


def for_loop(t: Translator, node: Node) -> None:
    start, condition, advance = _header(t, node)
    if start:
        with t.aside() as setup:
            t.execute(start)
        t.body += [statement for statement in setup if not isinstance(statement, Step)]  # the test counts for the line
    with t.aside() as before:
        test = test_of(t, condition) if condition else number(True, BOOL)
    mark = len(t.assigned)
    with _inside(t) as body:
        t.execute(node.children[-1])
    changed = set(t.assigned[mark:])
    with t.aside() as update:
        if advance:
            discard(t, advance)
    own = [t.frame.variables.get(part.key) for part in start.children] if start and start.kind == "DECL_STMT" else []
    slots = {place.slot for place in own if isinstance(place, InRegister)}
    if before or not _count(t, test, body, update, slots - changed, changed | slots, _leaves(node.children[-1])):
        t.emit(Loop(_branch(t, test, "while", before), body, update=update))


def _leaves(node: Node, breaks: bool = True) -> bool:
    """Whether a loop's body has a way out."""
    if node.kind in ("RETURN_STMT", "BREAK_STMT"):
        return breaks or node.kind == "RETURN_STMT"
    breaks &= node.kind not in ("FOR_STMT", "CXX_FOR_RANGE_STMT", "WHILE_STMT", "DO_STMT", "SWITCH_STMT")
    return not node.is_expression and any(_leaves(part, breaks) for part in node.children)


def _header(t: Translator, node: Node) -> list[Node | None]:
    """libclang leaves out the parts that are missing. The semicolons tell which, or in a macro the parts' types."""
    parts = node.children[:-1]
    if any(part.kind == "VAR_DECL" for part in parts):
        raise t.not_run(tr("a declaration as the test of a `for`"))
    if len(parts) == 3:
        return list(parts)
    starts = [node.span.start, *(part.span.stop - (part.kind == "DECL_STMT") for part in parts)]
    gaps = [between(t, node, start, part.span.start) for start, part in zip(starts, node.children, strict=True)]
    if re.match(rb"for\b", gaps[0]) and b"".join(gaps).count(b";") == 2:
        ways = [tuple(b"".join(gaps[: at + 1]).count(b";") for at in range(len(parts)))]
    else:
        ways = [way for way in combinations(range(3), len(parts)) if all(map(_may_stand_at, parts, way))]
    if len(ways) != 1:
        raise t.not_run(tr("a `for` that comes from a macro and has this part missing"))
    return [dict(zip(ways[0], parts, strict=True)).get(at) for at in range(3)]


def _may_stand_at(part: Node, at: int) -> bool:
    if not part.is_expression:
        return at == 0
    if part.type.scalar != BOOL:
        return at != 1
    is_sequence = part.kind == "BINARY_OPERATOR" and part.operator == ","
    return at == 1 or is_sequence or changes_a_place(part)


def _count(
    t: Translator,
    test: Expression,
    body: list[Statement],
    update: list[Statement],
    own: set[Slot],
    changing: set[Slot],
    leaves: bool,
) -> bool:
    """Emit a counted loop if this is `i < bound; i += step`, where only the update changes any of the three."""
    save = _last_save(update)
    if len(update) != 1 or save is None or save.slot not in own:
        return False
    slot, new = save.slot, _unconverted(save.value)
    if not (isinstance(test, Compute) and test.opcode in TESTS and _is(test.operands[0], slot)):
        return False
    if not (isinstance(new, Compute) and new.opcode in (Opcode.ADD, Opcode.SUBTRACT) and _is(new.operands[0], slot)):
        return False
    (sign, beyond), (first, bound), step = TESTS[test.opcode], test.operands, new.operands[1]
    kind = kind_of(Variable(slot))
    stored, compared, added = (kind_of(part).dtype for part in (Variable(slot), first, step))
    if not all(
        k.itemsize >= max(4, stored.itemsize) and k.kind in ("iu" if sign > 0 else "i")
        for k in (stored, compared, added)
    ):
        return False
    if (sign > 0) != (new.opcode is Opcode.ADD) or not (_is_fixed(bound, changing) and _is_fixed(step, changing)):
        return False
    if isinstance(step, Constant) and not 0 < step.constant < 2**31:
        return False
    line, counter, setup = t.line, Slot("a counter", INT64), _last_save(t.body)
    initial: Expression = (
        setup.value if setup and setup.slot is slot and isinstance(setup.value, Constant) else Variable(slot)
    )
    initial = convert(initial, kind_of(first), line)
    if any(isinstance(end, Constant) and abs(end.constant) > FARTHEST_COUNTED for end in (initial, bound)):
        return False
    # Signed arithmetic may not overflow, and a step of 1 cannot jump over a bound of the counter's own size.
    is_signed = stored == added and stored.kind == compared.kind == "i"
    may_wrap = not is_signed and (compared.itemsize, step.constant, beyond) != (4, 1, 0)
    limit = min(FARTHEST_COUNTED, int(np.iinfo(compared if compared.itemsize == stored.itemsize else stored).max))
    if may_wrap and isinstance(bound, Constant) and isinstance(step, Constant):
        if abs(bound.constant) + step.constant > limit:
            return False
        may_wrap = False
    if leaves and (may_wrap or stored.itemsize > 4 or not isinstance(step, Constant)):
        return False  # it may be meant never to arrive
    start = t.hold(convert(initial, INT64, line))
    stop, stride = operate("+", line, convert(bound, INT64, line), number(beyond)), t.hold(convert(step, INT64, line))
    if not isinstance(stride, Constant):
        arrives = Part(Pack([stride, test]), "ends", Opcode.STEP_ARRIVES, BOOL)
        t.emit(Abort(arrives, line, Opcode.REFUSE, CppRefusal.STEP_NEVER_ARRIVES, {}))
    if may_wrap:
        fits = Part(Pack([initial, bound, step, test]), "fits", Opcode.COUNTER_FITS, BOOL, sign, beyond, limit)
        feature = Phrase(later("a `for` whose counter wraps round the end of its type"))
        t.emit(Abort(fits, line, Opcode.REFUSE, CppRefusal.NOT_RUN, {"feature": feature}))
    stride = stride if sign > 0 else t.hold(operate("neg", line, stride))
    count = Opcode.UNSIGNED_RANGE_LENGTH if compared == np.uint64 else Opcode.RANGE_LENGTH
    length = t.hold(folded(Compute(count, [start, stop, stride], INT64, line)))
    value: Expression = Variable(counter)
    if (start.constant, stride.constant) != (0, 1):
        value = Compute(Opcode.RANGE_ITEM, [value, stride, start], INT64, line)
    body = [Evaluate([Save(slot, convert(value, kind, line), line)]), *body]
    t.emit(Loop(_branch(t, operate("<", line, Variable(counter), length), "for"), body, [], counter, length))
    return True


def _last_save(statements: list[Statement]) -> Save | None:
    last = statements[-1].expressions[0] if statements and isinstance(statements[-1], Evaluate) else None
    return last if isinstance(last, Save) else None


def _unconverted(value: Expression) -> Expression:
    """Without one conversion. A second might lose bits."""
    return value.operands[0] if isinstance(value, Compute) and value.opcode is Opcode.INTEGER_TO_INTEGER else value


def _is(value: Expression, slot: Slot) -> bool:
    return isinstance(plain := _unconverted(value), Variable) and plain.slot is slot


def _is_fixed(value: Expression, changing: set[Slot]) -> bool:
    if isinstance(value, Compute):
        return all(_is_fixed(operand, changing) for operand in value.operands)
    return isinstance(value, Constant) or (isinstance(value, Variable) and value.slot not in changing)

"""Translate declarations, `if`, `switch` and the jumps."""

import re
from collections.abc import Callable

from gpucourse.frontends.cpp import calls, loops, places
from gpucourse.frontends.cpp.arithmetic import number, operate
from gpucourse.frontends.cpp.c_types import VOID
from gpucourse.frontends.cpp.expressions import test_of
from gpucourse.frontends.cpp.initializers import initialize
from gpucourse.frontends.cpp.syntax import Node
from gpucourse.frontends.cpp.translator import Translator
from gpucourse.simt.ir.expressions import Compute, Constant, Expression, Variable
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.operations import Slot
from gpucourse.simt.ir.statements import Branch, If, Jump, Loop
from gpucourse.simt.ir.types import BOOL, INT32, INT64
from gpucourse.text.language import tr

LABELS = ("CASE_STMT", "DEFAULT_STMT")


def _each(t: Translator, node: Node) -> None:
    for statement in node.children:
        if statement.kind.endswith("_STMT") or statement.is_expression:
            t.execute(statement)
        if statement.kind in ("RETURN_STMT", "BREAK_STMT", "CONTINUE_STMT"):
            break


def _declarations(t: Translator, node: Node) -> None:
    variables = [part for part in node.children if part.kind in ("VAR_DECL", "UNEXPOSED_DECL") and not part.is_static]
    if any(part.initializer and not calls.is_trivial(t, part.initializer) for part in variables):
        t.step()
    for part in variables:
        t.handlers.statements.get(part.kind, Translator.execute)(t, part)


def _variable(t: Translator, node: Node) -> None:
    given = node.initializer
    if given is None or calls.is_trivial(t, given):
        t.frame.variables[node.key] = places.variable(t, node.key, node.name, node.type, starts_unset=True)
    elif (
        node.type.scalar
        and node.type.clang.is_const_qualified()
        and re.search(r"\bconstexpr\b", t.unit.text_of(node).partition("=")[0])
        and node.number is not None
    ):
        t.frame.variables[node.key] = calls.bind(t, node, number(node.number, node.type.scalar))
    else:
        t.frame.variables[node.key] = calls.bind(t, node, given)


def _declare_first(t: Translator, node: Node) -> list[Node]:
    """Run the declarations of `if (int x = f(); x > 0)`, and return the other parts."""
    count = next(at for at, part in enumerate(node.children) if part.is_expression)
    for part in reversed(node.children[:count]):
        t.execute(part)
    return node.children[count:]


def _if(t: Translator, node: Node) -> None:
    condition, *sides = _declare_first(t, node)
    is_followed = loops.between(t, node, condition.span.stop, sides[0].span.start).lstrip().startswith(b";")
    if len(sides) > 2 or condition.type.scalar != BOOL or (len(sides) == 2 and is_followed):
        t.execute(condition)  # it is the first part of `if (x = f(); x > 0)`
        condition, *sides = sides
    test, arms = test_of(t, condition), []
    if isinstance(test, Constant):
        for side in sides[:1] if test.value else sides[1:]:
            t.execute(side)
        return
    for side in sides:
        with t.aside() as statements:
            t.execute(side)
        arms.append(statements)
    then, otherwise = [*arms, []][:2]
    returns = bool(otherwise) and otherwise[-1] == Jump("return")
    t.emit(If(Branch(test, t.line, "if", counted=not t.frame.is_library), then, otherwise, returns))


def _switch(t: Translator, node: Node) -> None:
    """Each lane finds the number of its label, and then runs every part from there on, inside a loop of one iteration."""
    if b";" in loops.between(t, node, node.span.start, node.children[0].span.start):  # libclang leaves it out
        raise t.not_run(tr("a statement before the value of a `switch`"))
    subject, block = _declare_first(t, node)
    t.step()
    value = t.hold(places.as_number(t, t.evaluate(subject)))
    parts: list[tuple[Node, list[Node]]] = []
    for statement in block.children if block.kind == "COMPOUND_STMT" else [block]:
        while statement.kind in LABELS:
            parts.append((statement, []))
            statement = statement.children[-1]
        if parts:
            parts[-1][1].append(statement)
        elif statement.kind == "DECL_STMT":
            t.execute(statement)
    defaults = [at for at, (label, _) in enumerate(parts) if label.kind == "DEFAULT_STMT"]
    entry: Expression = number([*defaults, len(parts)][0], INT32)
    for at, (label, _) in enumerate(parts):
        if label.kind == "CASE_STMT":
            if len(label.children) > 2:
                raise t.not_run(tr("ranges of cases"))
            matches = operate("==", t.line, value, number(label.children[0].number))
            entry = t.hold(Compute(Opcode.SELECT, [matches, number(at, INT32), entry], INT32, t.line))
    goes_on = Slot("whether it continues the loop", BOOL)
    t.save(goes_on, number(False, BOOL))

    def leave_to_continue() -> None:
        t.save(goes_on, number(True, BOOL))
        t.emit(Jump("break"))

    t.frame.continues.append(leave_to_continue)
    with t.aside() as body:
        for at, (label, statements) in enumerate(parts):
            t.move_to(label)
            with t.aside() as own:
                for statement in statements:
                    t.execute(statement)
            if own:
                body.append(
                    If(Branch(operate("<=", t.line, entry, number(at)), t.line, "if", not t.frame.is_library), own, [])
                )
    t.frame.continues.pop()
    once = Slot("a counter", INT64)
    t.emit(
        Loop(
            Branch(operate("<", t.line, Variable(once), number(1)), t.line, "for", counted=False),
            body,
            [],
            once,
            number(1),
        )
    )
    if t.assigned.count(goes_on) > 1:
        with t.only_if(Variable(goes_on)):
            t.frame.continues[-1]()


def _return(t: Translator, node: Node) -> None:
    frame, kind = t.frame, calls.result_type(t.frame.function)
    t.step()
    for given in node.operands:
        if kind.kind == VOID:
            t.evaluate(given)
        elif kind.is_reference and frame.returns_early:
            places.store(t, frame.result, places.address(t, t.evaluate(given)))
        elif frame.returns_early:
            initialize(t, frame.result, kind, given)
        else:
            item = t.evaluate(given)
            frame.result = item if kind.is_reference else places.converted(t, item, kind)
    if frame.returns_early:
        t.emit(Jump("return"))


def _break(t: Translator, node: Node) -> None:
    t.step()
    t.emit(Jump("break"))


def _continue(t: Translator, node: Node) -> None:
    t.step()
    t.frame.continues[-1]()


STATEMENTS: dict[str, Callable[[Translator, Node], None]] = {
    # An unexposed statement is one with an attribute, such as #pragma unroll.
    **dict.fromkeys(["COMPOUND_STMT", "NULL_STMT", "UNEXPOSED_STMT", "LABEL_STMT"], _each),
    "DECL_STMT": _declarations,
    "VAR_DECL": _variable,
    "IF_STMT": _if,
    "SWITCH_STMT": _switch,
    "RETURN_STMT": _return,
    "BREAK_STMT": _break,
    "CONTINUE_STMT": _continue,
    "FOR_STMT": loops.for_loop,
    "CXX_FOR_RANGE_STMT": loops.range_loop,
    "WHILE_STMT": loops.while_loop,
    "DO_STMT": loops.do_loop,
}

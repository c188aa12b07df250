"""Walk a kernel's tree, and write its basic blocks in the order of the source."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from gpucourse.simt.ir.accesses import Access, Follow, LocalArray, Locate, PickItem, Slice
from gpucourse.simt.ir.expressions import (
    UNKNOWN,
    Choose,
    Compute,
    Constant,
    Expression,
    Intrinsic,
    MaybeUnset,
    Pack,
    Part,
    Save,
    Then,
    Variable,
)
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.operations import MEETINGS, WARP_MEETINGS, Op, Operation, Slot
from gpucourse.simt.ir.statements import (
    Abort,
    Branch,
    Call,
    Do,
    Evaluate,
    Function,
    If,
    Inlined,
    Jump,
    Loop,
    Statement,
    Step,
)
from gpucourse.simt.ir.types import ADDRESS, ANYWHERE, Array, Value, blank
from gpucourse.simt.lowering.drafts import Atom, Drafts, LoopDraft
from gpucourse.simt.lowering.offsets import Expansion
from gpucourse.simt.machine import addressing, threads
from gpucourse.simt.machine.pointers import Dereference, PointerFinder
from gpucourse.simt.program import BasicBlock, Exit, Fork, Goto, LoopInfo, Meet, Recurse, Register, Return, Routine
from gpucourse.simt.semantics.table import function_for

# Python runs an operator faster than it calls the same function from the table.
INFIX = {
    Opcode.ADD: "{} + {}",
    Opcode.SUBTRACT: "{} - {}",
    Opcode.MULTIPLY: "{} * {}",
    Opcode.DIVIDE: "{} / {}",
    Opcode.LESS: "{} < {}",
    Opcode.LESS_OR_EQUAL: "{} <= {}",
    Opcode.GREATER: "{} > {}",
}


@dataclass
class Activation:
    """One inlined call of a function: it has registers of its own."""

    function: Function
    returns_to: BasicBlock | None  # None in a kernel, where returning ends the thread
    registers: dict[Slot | str, Register] = field(default_factory=dict)  # for a name: whether it has been set
    targets: list[dict[str, BasicBlock]] = field(default_factory=list)  # of `break` and `continue`, loop by loop


class Flattener:
    def __init__(self, kernel: Function) -> None:
        self.drafts = Drafts()
        self.blanks: dict[Register, Value] = {}
        self.routines: dict[Function, Routine] = {}
        self._calls: list[Activation] = []
        self._meetings: list[Meet] = []
        self._jumped_to: set[BasicBlock] = set()
        self.entry = self._routine(kernel, Routine(BasicBlock()), None)
        while unwritten := [item for item in self.routines.items() if item[1].entry not in self.drafts.blocks]:
            self._routine(*unwritten[0], BasicBlock())

    def _routine(self, function: Function, routine: Routine, returns_to: BasicBlock | None) -> Routine:
        routine.parameters = tuple(self.drafts.register() for _ in function.parameters)
        self.drafts.start(routine.entry)
        result = self._inline(function, routine.parameters, returns_to)
        self.drafts.finish(Return(self.drafts.in_register(result)) if returns_to else Exit())
        return routine

    def _inline(self, function: Function, arguments: Sequence[Atom], returns_to: BasicBlock | None) -> Atom:
        self._calls.append(Activation(function, returns_to))
        for name in sorted(function.maybe_unset):
            self.drafts.assign(self._register(name), "{}", self.drafts.constant(np.False_))
        for slot, argument in zip(function.parameters, arguments, strict=True):
            self.drafts.assign(self._register(slot), "{}", argument)
        self._body(function.body)
        if returns_to:
            self.drafts.start(returns_to)
        result = self._register(function.result) if function.result else "()"
        self._calls.pop()
        return result

    def _register(self, variable: Slot | str) -> Register:
        registers = self._calls[-1].registers
        if variable not in registers:
            registers[variable] = self.drafts.register()
            self.blanks[registers[variable]] = blank(variable.type) if isinstance(variable, Slot) else np.False_
        return registers[variable]

    def _body(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            if self.drafts.current is not None:
                self._statement(statement)

    def _statement(self, node: Statement) -> None:
        drafts = self.drafts
        match node:
            case Step():
                assert drafts.current is not None
                drafts.note(node.operation)
                drafts.current.steps += 1
                drafts.current.per_warp[node.operation.line, "warp_steps"] += 1
                drafts.current.per_thread[node.operation.line, "lane_steps"] += 1
            case Evaluate():
                self._values(node.expressions)
            case If():
                self._if(node)
            case Loop():
                self._loop(node)
            case Inlined():
                self._calls.append(Activation(self._calls[-1].function, end := BasicBlock(), self._calls[-1].registers))
                self._body(node.body)
                self._calls.pop()
                drafts.start(end)
            case Jump():
                call = self._calls[-1]
                target = call.returns_to if node.keyword == "return" else call.targets[-1][node.keyword]
                self._jumped_to.update([target] if target else [])
                drafts.decide_loops()
                drafts.finish(Goto(target) if target else Exit())
            case Abort():
                test, failed, passed = drafts.in_register(self._value(node.unless)), BasicBlock(), BasicBlock()
                drafts.decide_loops(test)
                drafts.finish(Fork(passed, failed), test)
                drafts.start(failed)
                drafts.call(function_for(node.opcode, *node.attributes), "batch", "lanes", drafts.constant(node.line))
                drafts.finish(Exit())
                drafts.start(passed)
            case _:
                raise TypeError(node)

    def _test(self, branch: Branch, fork: Fork) -> Register:
        if branch.step:
            self._statement(branch.step)
        test = self.drafts.in_register(self._value(branch.test))
        self.drafts.note(branch.operation)
        if branch.step and self.drafts.current:
            fork.line = branch.operation.line
            self.drafts.current.per_warp[fork.line, "branches"] += 1
        self.drafts.finish(fork, test)
        return test

    def _if(self, node: If) -> None:
        fork, rejoin = Fork(BasicBlock(), BasicBlock()), BasicBlock()
        arms = [(fork.yes, node.then), (fork.no, node.otherwise)]
        meetings = []
        with self.drafts.guarded_by(self._test(node.branch, fork)):
            for block, body in reversed(arms) if node.otherwise_returns else arms:
                before = len(self._meetings)
                self.drafts.start(block)
                self._body(body)
                self.drafts.finish(Goto(rejoin))
                meetings.append(self._meetings[before:])
        self.drafts.start(rejoin)
        _let_arms_meet(meetings, rejoin)

    def _loop(self, node: Loop) -> None:
        """The test is written twice, before the loop and at its foot. Lanes that `continue` then wait for the rest."""
        drafts, cycle = self.drafts, LoopInfo(node.start.line, always_ends=node.counter is not None)
        body, foot, otherwise, after = BasicBlock(), BasicBlock(), BasicBlock(), BasicBlock()
        counter = self._register(node.counter) if node.counter else None
        if counter is not None:
            drafts.assign(counter, "{}", drafts.constant(np.int64(0)))
        bounds = (
            (counter, drafts.compute("{}", self._value(node.length))) if counter is not None and node.length else None
        )
        drafts.note(node.start)
        drafts.note(node.iteration)
        first_test, again = self._test(node.branch, Fork(body, otherwise, enters=cycle)), drafts.register()
        loop = LoopDraft(cycle, body, len(drafts.guards) + 2, bounds, deciders={again})
        with drafts.inside(loop), drafts.guarded_by(first_test, again):
            drafts.start(body)
            self._calls[-1].targets.append({"break": after, "continue": foot})
            self._body(node.body)
            self._calls[-1].targets.pop()
            if foot in self._jumped_to:
                drafts.start(foot)
            self._body(node.update)
            if drafts.current is not None:
                if bounds:
                    drafts.assign(counter, "{} + 1", bounds[0], kind=Op.ADD_LIKE)
                    drafts.assign(None, "{}", bounds[1])  # keeps the length in its register
                drafts.note(node.iteration)
                drafts.depend(again, "", [self._test(node.branch, Fork(body, otherwise, repeats=cycle))])
        drafts.start(otherwise)
        self._body(node.otherwise)
        if after in self._jumped_to or drafts.current is None:
            drafts.start(after)

    def _values(self, nodes: Sequence[Expression]) -> list[Atom]:
        return [self._value(node) for node in nodes]

    def _value(self, node: Expression) -> Atom:
        drafts = self.drafts
        match node:
            case Constant():
                return drafts.constant(node.value)
            case Variable():
                if isinstance(node, MaybeUnset):
                    check = partial(threads.check_set, node.slot.name, node.line)
                    drafts.call(check, "batch", "lanes", self._register(node.slot.name))
                return drafts.compute("{}", self._register(node.slot))  # a copy: the variable may change before its use
            case Save():
                drafts.assign(self._register(node.slot), "{}", value := self._value(node.value))
                if node.assigns in self._calls[-1].function.maybe_unset:
                    drafts.assign(self._register(node.assigns), "{}", drafts.constant(np.True_))
                drafts.note(node.operation)
                return value
            case Then():
                return self._values([*node.effects, node.last])[-1]
            case Pack():
                return drafts.compute(f"({'{}, ' * len(node.items)})", *self._values(node.items))
            case Part():
                return drafts.call(function_for(node.opcode, *node.attributes), self._value(node.whole))
            case Compute():
                return self._compute(node)
            case Intrinsic() if node.operation.kind in MEETINGS:
                return self._meet(node)
            case Intrinsic():
                operands = self._values(node.operands)
                drafts.note(node.operation)
                return drafts.call(
                    function_for(node.opcode, *node.attributes),
                    "batch",
                    "lanes",
                    drafts.constant(node.operation.line),
                    *operands,
                )
            case Choose():
                return self._choose(node)
            case Call():
                return self._call(node)
            case Do():
                self._body(node.body)
                return "()"
        return self._memory(node)

    def _compute(self, node: Compute) -> Atom:
        operands, drafts = self._values(node.operands), self.drafts
        drafts.note(node.operation)
        if node.flops and drafts.current:
            for counter in ("flops", "fp64_flops")[: 1 + (node.operation.unit == "fp64")]:
                drafts.current.per_thread[node.operation.line, counter] += node.flops
        kind = None if node.opcode in (Opcode.EQUAL, Opcode.NOT_EQUAL) else node.operation.kind
        if node.opcode in INFIX:
            return drafts.compute(INFIX[node.opcode], *operands, kind=kind)
        return drafts.call(function_for(node.opcode, *node.attributes), *operands, kind=kind)

    def _choose(self, node: Choose) -> Atom:
        drafts, fork, rejoin = self.drafts, Fork(BasicBlock(), BasicBlock()), BasicBlock()
        test, result, meetings = drafts.in_register(self._value(node.test)), drafts.register(), []
        drafts.finish(fork, test)
        with drafts.guarded_by(test):
            for block, side in [(fork.yes, node.if_true), (fork.no, node.if_false)]:
                before = len(self._meetings)
                drafts.start(block)
                drafts.assign(result, "{}", self._value(side))
                drafts.finish(Goto(rejoin))
                meetings.append(self._meetings[before:])
        drafts.start(rejoin)
        _let_arms_meet(meetings, rejoin)
        drafts.note(node.operation)
        return result

    def _meet(self, node: Intrinsic) -> Atom:
        drafts, operation = self.drafts, node.operation
        operands = tuple(drafts.in_register(operand) for operand in self._values(node.operands))
        likeness = (operation.name, *(o.type for o in node.operands)) if operation.kind in WARP_MEETINGS else object()
        meet = Meet(
            operation, function_for(node.opcode, *node.attributes), operands, drafts.register(), BasicBlock(), likeness
        )
        drafts.kinds.add(operation.kind)
        drafts.depend(meet.result, "", operands)
        self._meetings.append(meet)
        drafts.start(BasicBlock())  # lanes may have to wait here, so the meeting is a block of its own
        drafts.finish(meet)
        drafts.start(meet.target)
        return meet.result

    def _call(self, node: Call) -> Atom:
        drafts, function = self.drafts, node.function
        arguments = self._values(node.arguments)
        for slot, argument in zip(function.parameters, node.arguments, strict=True):
            drafts.note(Operation(Op.MOVE, node.line, operands=argument.origin, target=slot))
        if all(call.function is not function for call in self._calls):
            result = self._inline(function, arguments, BasicBlock())
        else:
            routine = self.routines.setdefault(function, Routine(BasicBlock()))
            operands, result = tuple(drafts.in_register(argument) for argument in arguments), drafts.register()
            drafts.depend(result, "", operands, loads=ANYWHERE, stores=ANYWHERE)
            drafts.finish(Recurse(routine, node.line, operands, result, target := BasicBlock()))
            drafts.start(target)
        drafts.note(Operation(Op.MOVE, node.line, operands=(function.result or "None",), target=node.returned))
        return result

    def _memory(self, node: Expression) -> Atom:
        drafts = self.drafts
        match node:
            case Locate():
                operands = [self._value(node.array), *map(self._index, node.indices)]
                literal = tuple(isinstance(i, Expression) and i.constant is not UNKNOWN for i in node.indices)
                bounds = addressing.Bounds(node.operation.name, node.operation.line, literal, node.operation.space)
                if node.type == ADDRESS:
                    found = drafts.visit(partial(addressing.ElementFinder, bounds), *operands)
                else:
                    finder = addressing.view if isinstance(node.type, Array) else addressing.record
                    found = drafts.visit(lambda: partial(finder, bounds), *operands)
                drafts.note(node.operation)
                return found
            case Follow():
                offset = Expansion(node.offset)
                operands = self._values([node.allocation, *offset.leaves])
                for operation in offset.skipped:
                    drafts.note(operation)
                place = Dereference(node.operation, node.targets, node.size, node.alignment, offset.sums)
                found = drafts.visit(partial(PointerFinder, place), *operands)
                drafts.note(node.operation)
                return found
            case PickItem():
                bounds = addressing.Bounds(node.name, node.operation.line, (node.index.constant is not UNKNOWN,))
                operands = self._values([node.index, *node.items])
                found = drafts.visit(lambda: partial(addressing.pick_item, bounds, blank(node.type)), *operands)
                drafts.note(node.operation)
                return found
            case Access():
                *values, address = self._values([*node.values, node.address])
                kind = node.operation.kind
                drafts.kinds.add(kind)
                drafts.steering.add(address := drafts.in_register(address))
                site = function_for(node.opcode, node.operation, node.dtype, node.region, node.result_is_used)
                loads, stores = (node.region if kind is not other else None for other in (Op.STORE, Op.LOAD))
                return drafts.visit(site, address, *values, loads=loads, stores=stores)
            case LocalArray():
                return drafts.call(partial(threads.declare_local, node.placement), "batch", "lanes")
        raise TypeError(node)

    def _index(self, index: Expression | Slice) -> Atom:
        if isinstance(index, Expression):
            return self._value(index)
        parts = ["None" if part is None else self._value(part) for part in (index.start, index.stop, index.step)]
        return self.drafts.compute("({}, {}, {})", *parts)


def _let_arms_meet(arms: Sequence[Sequence[Meet]], rejoin: BasicBlock) -> None:
    """From Volta on, a shuffle in one arm of an `if` waits for its like in the other."""
    arms_with: defaultdict[Hashable, set[int]] = defaultdict(set)
    for arm, meetings in enumerate(arms):
        for meet in meetings:
            arms_with[meet.likeness].add(arm)
    for meet in (meet for meetings in arms for meet in meetings):
        if len(arms_with[meet.likeness]) > 1:
            meet.rejoin = rejoin

"""Walk a kernel's tree, and write its basic blocks in the order of the source."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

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
from gpucourse.simt.ir.operations import SYNCS, WARP_SYNCS, Body, Op, Operation, Slot
from gpucourse.simt.ir.statements import (
    Abort,
    Branch,
    Call,
    Check,
    Do,
    Evaluate,
    Function,
    If,
    Inlined,
    Jump,
    Labelled,
    Leave,
    Loop,
    Statement,
    Step,
)
from gpucourse.simt.ir.types import ADDRESS, ANYWHERE, BOOL, DYNAMIC_SHARED, Array, Value, blank
from gpucourse.simt.lowering.checks import Checks
from gpucourse.simt.lowering.drafts import Atom, Drafts, LoopDraft, placeholders
from gpucourse.simt.lowering.offsets import Expansion
from gpucourse.simt.lowering.regularity import kind_of
from gpucourse.simt.lowering.unset_reads import UnsetReads
from gpucourse.simt.machine import addressing, threads
from gpucourse.simt.machine.index_origins import IndexOrigin
from gpucourse.simt.machine.pointers import Dereference, PointerFinder
from gpucourse.simt.outline import Construct
from gpucourse.simt.program import (
    BasicBlock,
    CountedLoop,
    Exit,
    Fork,
    Goto,
    LoopInfo,
    Recurse,
    Register,
    Return,
    Routine,
    Sync,
)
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
    guard_count: int  # how many guards the call itself has
    registers: dict[Slot | str, Register] = field(default_factory=dict)  # for a name: whether it has been set
    targets: list[dict[str, BasicBlock]] = field(default_factory=list)  # of `break` and `continue`, loop by loop


class Flattener:
    def __init__(self, kernel: Function) -> None:
        self.drafts = Drafts()
        self._checks = Checks(self.drafts)
        self._unset_reads = UnsetReads(self.drafts)
        self.blanks: dict[Register, Value] = {}
        self.routines: dict[Function, Routine] = {}
        self._calls: list[Activation] = []
        self._syncs: list[Sync] = []
        self._labels: dict[Labelled, BasicBlock] = {}
        self._jumped_to: set[BasicBlock] = set()
        self._jumps: list[BasicBlock | None] = []  # the target of each; None where the thread ends
        self.entry = self._routine(kernel, Routine(BasicBlock()), None)
        while function := self._unwritten_function():
            self._routine(function, self.routines[function], BasicBlock())
        self._checks.drop_needless()
        self._unset_reads.drop_needless_checks()

    def _unwritten_function(self) -> Function | None:
        """One that calls itself, and whose routine has no basic blocks yet."""
        for function, routine in self.routines.items():
            if routine.entry not in self.drafts.basic_blocks:
                return function
        return None

    def _routine(self, function: Function, routine: Routine, returns_to: BasicBlock | None) -> Routine:
        routine.parameters = tuple(self.drafts.register() for _ in function.parameters)
        self.drafts.start(routine.entry)
        result = self._inline(function, routine.parameters, returns_to)
        self.drafts.finish(Return(self.drafts.in_register(result)) if returns_to else Exit())
        return routine

    def _inline(self, function: Function, arguments: Sequence[Atom], returns_to: BasicBlock | None) -> Atom:
        self._calls.append(Activation(function, returns_to, len(self.drafts.guards)))
        for name in sorted(function.maybe_unset):
            self.drafts.assign(self._register(name), "{}", self.drafts.constant(np.False_))
        for slot, argument in zip(function.parameters, arguments, strict=True):
            self.drafts.assign(self._register(slot), "{}", argument)
            self._unset_reads.copied(argument, self._register(slot))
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
                drafts.record(node.operation)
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
                caller, end = self._calls[-1], BasicBlock()
                self._calls.append(Activation(caller.function, end, len(drafts.guards), caller.registers))
                self._body(node.body)
                self._calls.pop()
                drafts.start(end)
            case Labelled():
                end = self._labels[node] = BasicBlock()
                self._body(node.body)
                drafts.start(end)
            case Leave():
                self._jump(self._labels[node.label])
            case Jump(keyword="return"):
                self._return(self._calls[-1])
            case Jump(keyword="exit"):
                self._jump(None)
            case Jump():
                if node.keyword == "break":
                    self._checks.steers(drafts.guards[-1])
                self._jump(self._calls[-1].targets[-1][node.keyword])
            case Abort():
                self._abort(node)
            case Check():
                check = function_for(node.opcode, *node.attributes)
                drafts.call(check, "batch", "lanes", drafts.constant(node.line), *self._values(node.operands))
            case _:
                raise TypeError(node)

    def _return(self, call: Activation) -> None:
        if call.returns_to and len(self.drafts.guards) == call.guard_count:
            self._go_to(call.returns_to)  # every call ends here, so no loop around it takes another course
        else:
            self._jump(call.returns_to)

    def _jump(self, target: BasicBlock | None) -> None:
        self.drafts.decide_loops()
        self._go_to(target)

    def _go_to(self, target: BasicBlock | None) -> None:
        self._jumps.append(target)
        if target is None:
            self.drafts.finish(Exit())
        else:
            self._jumped_to.add(target)
            self.drafts.finish(Goto(target))

    def _abort(self, node: Abort) -> None:
        drafts, failed, passed = self.drafts, BasicBlock(), BasicBlock()
        test = drafts.in_register(self._value(node.unless))
        drafts.decide_loops(test, ends_the_launch=node.opcode is Opcode.REFUSE)
        drafts.finish(Fork(passed, failed), test)
        drafts.start(failed)
        drafts.call(function_for(node.opcode, *node.attributes), "batch", "lanes", drafts.constant(node.line))
        drafts.finish(Exit())
        drafts.start(passed)

    def _test(self, branch: Branch, fork: Fork) -> Register:
        if branch.step:
            self._statement(branch.step)
        test = self.drafts.in_register(self._value(branch.test))
        self.drafts.record(branch.operation)
        if fork.enters or fork.repeats:
            self._checks.steers(test)
        if branch.step and self.drafts.current:
            fork.line = branch.operation.line
            self.drafts.current.per_warp[fork.line, "branches"] += 1
        self.drafts.finish(fork, test)
        return test

    @contextmanager
    def _describing(self, body: Body) -> Iterator[None]:
        """Note what is written meanwhile, for the SM model's compiler."""
        operations = self.drafts.outline.operations
        first_operation, first_jump = len(operations), len(self._jumps)
        yield
        body.operations = tuple(operations[first_operation:])
        body.has_exit = any(target not in self.drafts.basic_blocks for target in self._jumps[first_jump:])

    def _if(self, node: If) -> None:
        fork, rejoin = Fork(BasicBlock(), BasicBlock()), BasicBlock()
        arms = [(fork.yes, node.then), (fork.no, node.otherwise)]
        syncs = []
        construct = Construct(node.branch.operation, is_loop=False)
        test = self._test(node.branch, fork)
        with self.drafts.guarded_by(test), self.drafts.outline.inside(construct), self._describing(node.contents):
            for basic_block, body in reversed(arms) if node.otherwise_returns else arms:
                before = len(self._syncs)
                self.drafts.start(basic_block)
                self._body(body)
                self.drafts.finish(Goto(rejoin))
                syncs.append(self._syncs[before:])
        self.drafts.start(rejoin)
        _pair_across_arms(syncs, rejoin)

    def _loop(self, node: Loop) -> None:
        """The test is written twice, before the loop and at its foot. Lanes that `continue` then wait for the rest."""
        drafts, info = self.drafts, LoopInfo(node.start.line, always_ends=node.counter is not None)
        body, foot, otherwise, after = BasicBlock(), BasicBlock(), BasicBlock(), BasicBlock()
        counted = info.counted = self._start_counting(node)
        drafts.record(node.start)
        drafts.record(node.iteration)
        first_test = self._test(node.first_branch, Fork(body, otherwise, enters=info))
        again = drafts.register()  # stands for the test at the foot
        # An outer loop is not regular if this one's length follows it, as in a triangle; unless this one is under an
        # `if`, as at the ragged edge of a matrix.
        kind_of_again = Op.MOVE if drafts.is_in_a_branch_of_a_loop else None
        guards = (first_test, again)
        linear = set(map(self._register, node.linear))
        loop = LoopDraft(
            info, body, len(drafts.guards) + len(guards), counted, node.tests_last, linear, deciders={again}
        )
        construct = Construct(node.branch.operation, is_loop=True)
        with (
            drafts.inside(loop),
            drafts.guarded_by(*guards),
            drafts.outline.inside(construct),
            self._describing(node.contents),
        ):
            drafts.start(body)
            self._calls[-1].targets.append({"break": after, "continue": foot})
            self._body(node.body)
            self._calls[-1].targets.pop()
            if foot in self._jumped_to:
                drafts.start(foot)
            self._body(node.update)
            if drafts.current is not None:
                if counted:
                    one = drafts.constant(np.int64(1))
                    drafts.assign(counted.counter, "{} + {}", counted.counter, one, kind=Op.ADD_LIKE, opcode=Opcode.ADD)
                    drafts.assign(None, "{}", counted.length)  # keeps the length in its register
                drafts.record(node.iteration)
                test = self._test(node.branch, Fork(body, otherwise, repeats=info))
                drafts.depend(again, "", [test], kind=kind_of_again)
        drafts.start(otherwise)
        info.span = range(body.number, otherwise.number)
        self._body(node.otherwise)
        if after in self._jumped_to or drafts.current is None:
            drafts.start(after)

    def _start_counting(self, node: Loop) -> CountedLoop | None:
        if node.counter is None:
            return None
        assert node.length is not None
        counter = self._register(node.counter)
        self.drafts.assign(counter, "{}", self.drafts.constant(np.int64(0)))
        return CountedLoop(counter, self.drafts.compute("{}", self._value(node.length)))

    def _values(self, nodes: Sequence[Expression]) -> list[Atom]:
        return [self._value(node) for node in nodes]

    def _value(self, node: Expression) -> Atom:
        drafts = self.drafts
        match node:
            case Constant():
                return drafts.constant(node.value)
            case MaybeUnset():
                return self._unset_reads.read(node, self._register(node.slot), self._register(node.slot.name))
            case Variable():
                copy = drafts.compute("{}", self._register(node.slot))  # the variable may change before its use
                self._unset_reads.copied(self._register(node.slot), copy)
                return copy
            case Save():
                variable = self._register(node.slot)
                value = self._value(node.value)
                drafts.assign(variable, "{}", value)
                drafts.saved[node.slot].add(node.value)
                self._unset_reads.copied(value, variable)
                if node.assigns in self._calls[-1].function.maybe_unset:
                    drafts.assign(self._register(node.assigns), "{}", drafts.constant(np.True_))
                drafts.record(node.operation)
                return value
            case Then():
                return self._values([*node.effects, node.last])[-1]
            case Pack():
                return drafts.compute(f"({placeholders(len(node.items))})", *self._values(node.items))
            case Part():
                whole = self._value(node.whole)
                part = drafts.call(function_for(node.opcode, *node.attributes), whole)
                if node.opcode is Opcode.BITS_AS:
                    self._unset_reads.copied(whole, part)
                return part
            case Compute():
                return self._compute(node)
            case Intrinsic() if node.operation.kind in SYNCS:
                return self._sync(node)
            case Intrinsic():
                operands = self._values(node.operands)
                self._checks.keeps(*operands)
                drafts.record(node.operation)
                return drafts.call(
                    function_for(node.opcode, *node.attributes),
                    "batch",
                    "lanes",
                    drafts.constant(node.operation.line),
                    *operands,
                    kind=node.operation.kind,
                    opcode=node.opcode,
                    has_effects=True,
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
        drafts.record(node.operation)
        if node.flops and drafts.current:
            drafts.current.per_thread[node.operation.line, "flops"] += node.flops
            if node.operation.unit == "fp64":
                drafts.current.per_thread[node.operation.line, "fp64_flops"] += node.flops
        facts = {"kind": kind_of(node), "opcode": node.opcode}
        if node.opcode in INFIX:
            subtracted = operands[1] if node.opcode is Opcode.SUBTRACT else None
            result = drafts.compute(INFIX[node.opcode], *operands, subtracted=subtracted, **facts)
        else:
            result = drafts.call(function_for(node.opcode, *node.attributes), *operands, **facts)
        self._checks.arithmetic(node, operands, result)
        if node.opcode in (Opcode.INTEGER_TO_INTEGER, Opcode.TO_FLOAT, Opcode.REINTERPRET):
            self._unset_reads.copied(operands[0], result)
        return result

    def _choose(self, node: Choose) -> Atom:
        drafts, fork, rejoin = self.drafts, Fork(BasicBlock(), BasicBlock()), BasicBlock()
        test = drafts.in_register(self._value(node.test))
        result, syncs = drafts.register(), []
        if node.type == BOOL:  # as in `a < b && c < d`
            self._checks.passes_on(result, test)
        drafts.finish(fork, test)
        with drafts.guarded_by(test):
            for basic_block, side in [(fork.yes, node.if_true), (fork.no, node.if_false)]:
                before = len(self._syncs)
                drafts.start(basic_block)
                drafts.assign(result, "{}", self._value(side))
                drafts.finish(Goto(rejoin))
                syncs.append(self._syncs[before:])
        drafts.start(rejoin)
        _pair_across_arms(syncs, rejoin)
        drafts.record(node.operation)
        return result

    def _sync(self, node: Intrinsic) -> Atom:
        drafts, operation = self.drafts, node.operation
        operands = tuple(drafts.in_register(operand) for operand in self._values(node.operands))
        self._checks.keeps(*operands)
        if operation.kind is Op.SHUFFLE:
            _mask, value, _source = operands
            is_set = self._unset_reads.shuffled(value)
            self.blanks[is_set] = np.True_
            operands += (is_set,)
        likeness: Hashable = object()  # a barrier pairs with no other
        if operation.kind in WARP_SYNCS:
            likeness = (operation.name, *(operand.type for operand in node.operands))
        sync = Sync(
            operation, function_for(node.opcode, *node.attributes), operands, drafts.register(), BasicBlock(), likeness
        )
        drafts.kinds.add(operation.kind)
        drafts.outline.add(operation)
        drafts.depend(sync.result, "", operands)
        self._syncs.append(sync)
        drafts.start(BasicBlock())  # lanes may have to wait here, so a sync is a basic block of its own
        drafts.finish(sync)
        drafts.start(sync.target)
        return sync.result

    def _call(self, node: Call) -> Atom:
        drafts, function = self.drafts, node.function
        arguments = self._values(node.arguments)
        for slot, argument in zip(function.parameters, node.arguments, strict=True):
            drafts.record(Operation(Op.MOVE, node.line, operands=argument.origin, target=slot))
        if all(call.function is not function for call in self._calls):
            result = self._inline(function, arguments, BasicBlock())
        else:
            routine = self.routines.setdefault(function, Routine(BasicBlock()))
            operands, result = tuple(drafts.in_register(argument) for argument in arguments), drafts.register()
            drafts.depend(result, "", operands, loads=ANYWHERE, stores=ANYWHERE)
            target = BasicBlock()
            drafts.finish(Recurse(routine, node.line, operands, result, target))
            drafts.start(target)
        drafts.record(Operation(Op.MOVE, node.line, operands=(function.result or "None",), target=node.returned))
        return result

    def _memory(self, node: Expression) -> Atom:
        drafts = self.drafts
        match node:
            case Locate():
                operands = [self._value(node.array), *map(self._index, node.indices)]
                literal = tuple(
                    isinstance(index, Expression) and index.constant is not UNKNOWN for index in node.indices
                )
                assert isinstance(node.array.type, Array)
                region = node.array.type.region
                is_dynamic = DYNAMIC_SHARED in region.roots
                origins = tuple(
                    IndexOrigin(node.operation, index.origin if isinstance(index, Expression) else ())
                    for index in node.indices
                )
                bounds = addressing.Bounds(
                    node.operation.name, node.operation.line, literal, region.space, is_dynamic, origins
                )
                if node.type == ADDRESS:
                    found = drafts.call_site(partial(addressing.ElementFinder, bounds), *operands)
                else:
                    finder = addressing.view if isinstance(node.type, Array) else addressing.record
                    found = drafts.call_site(lambda: partial(finder, bounds), *operands)
                drafts.record(node.operation)
                return found
            case Follow():
                offset = Expansion(node.offset)
                axes = tuple(map(offset.axis, node.subscripts))
                operands = self._values([node.allocation, *offset.leaves])
                self._checks.steers(*operands)
                for operation in offset.skipped:
                    drafts.record(operation)
                dereference = Dereference(
                    node.operation, node.targets, node.size, node.alignment, offset.sums, axes, node.dead
                )
                found = drafts.call_site(partial(PointerFinder, dereference), *operands)
                drafts.record(node.operation)
                return found
            case PickItem():
                bounds = addressing.Bounds(node.name, node.operation.line, (node.index.constant is not UNKNOWN,))
                operands = self._values([node.index, *node.items])
                found = drafts.call_site(lambda: partial(addressing.pick_item, bounds, blank(node.type)), *operands)
                drafts.record(node.operation)
                return found
            case Access():
                *values, address = self._values([*node.values, node.address])
                kind = node.operation.kind
                drafts.kinds.add(kind)
                drafts.outline.add(node.operation)
                if self._calls[-1].function.is_random_generator:
                    drafts.outline.generator_accesses.add(node.operation)
                address = drafts.in_register(address)
                drafts.steering.add(address)
                self._checks.access(node, address, values)
                site = function_for(node.opcode, node.operation, node.dtype, node.region, node.result_is_used)
                loads = None if kind is Op.STORE else node.region
                stores = None if kind is Op.LOAD else node.region
                result = drafts.call_site(site, address, *values, loads=loads, stores=stores)
                drafts.accesses[result] = node
                return result
            case LocalArray():
                return drafts.call(partial(threads.declare_local, node.placement), "batch", "lanes", has_effects=True)
        raise TypeError(node)

    def _index(self, index: Expression | Slice) -> Atom:
        if isinstance(index, Expression):
            return self._value(index)
        parts = ["None" if part is None else self._value(part) for part in (index.start, index.stop, index.step)]
        return self.drafts.compute("({}, {}, {})", *parts)


def _pair_across_arms(arms: Sequence[Sequence[Sync]], rejoin: BasicBlock) -> None:
    """From Volta on, a shuffle in one arm of an `if` waits for its like in the other."""
    arms_with: defaultdict[Hashable, set[int]] = defaultdict(set)
    for arm, syncs in enumerate(arms):
        for sync in syncs:
            arms_with[sync.likeness].add(arm)
    for sync in chain.from_iterable(arms):
        if len(arms_with[sync.likeness]) > 1:
            sync.rejoin = rejoin

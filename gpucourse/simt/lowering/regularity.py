"""Which loops an estimate may skip through: those in which no iteration can change the course of a later one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from gpucourse.simt.ir.expressions import Compute
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.ir.types import BOOL, Region
from gpucourse.simt.lowering.dataflow import depended_on, overlap
from gpucourse.simt.lowering.drafts import RETURN, Drafts, LoopDraft, RegisterAssignment
from gpucourse.simt.program import Register, RegularLoop

ADDING = {Op.MOVE, Op.RENAME, Op.ADD_LIKE}
CURVING = {Op.MULTIPLY_LIKE, Op.FMA_LIKE, Op.SELECTION}  # if two of their operands change
MONOTONIC = ADDING | CURVING | {Op.COMPARISON}
LOGIC = {Opcode.AND, Opcode.OR, Opcode.LOGICAL_NOT}
# The comparisons of order, by the names that operators, NumPy and cuda.fp16 have for them.
ORDERINGS = {"<", "<=", ">", ">=", "less", "less_equal", "greater", "greater_equal", "lt", "le", "gt", "ge"}


class Steering(NamedTuple):
    """All that some tests and addresses are made from."""

    registers: set[Register]
    memory: set[Region]


def kind_of(node: Compute) -> Op | None:
    """A test such as an equality has no kind: it can hold in one iteration alone, so a loop that it steers is not regular."""
    operation = node.operation
    if operation.kind is Op.COMPARISON and operation.name not in ORDERINGS:
        return None
    if operation.line.ptx and node.type == BOOL and node.opcode in LOGIC:  # a compiler's form of `and`, `or` and `not`
        return Op.SELECTION
    return operation.kind


def find_regular(drafts: Drafts, written: frozenset[str]) -> None:
    everything = Steering(*depended_on(drafts.steering, drafts.assignments, written))
    for loop in drafts.loops:
        loop.info.regular = _regular(loop, drafts, everything)
    if others := [loop for loop in drafts.loops if loop.info.regular is None and loop.counted]:
        without_lone_tests = _of_loops_and_addresses(drafts, written)
        for loop in others:
            carries_less = _carried(loop, without_lone_tests) != _carried(loop, everything)
            may_differ = carries_less or without_lone_tests.memory != everything.memory
            if may_differ and (regular := _regular(loop, drafts, without_lone_tests)):
                loop.info.regular = replace(regular, feeds_a_later_test=True)


def _of_loops_and_addresses(drafts: Drafts, written: frozenset[str]) -> Steering:
    """Leave out an `if` that is in no loop and steers none, such as `if total < 0: out[0] = total`."""
    in_loops = {id(assignment) for loop in drafts.loops for assignment in loop.assignments}
    lone_tests, unguarded = set(), []
    for assignment in drafts.assignments:
        if id(assignment) not in in_loops:
            if assignment.template == RETURN:
                lone_tests.update(assignment.reads)
            assignment = assignment._replace(guards=())
        unguarded.append(assignment)
    made_in_loops = {register for loop in drafts.loops for register in _targets(loop.assignments)}
    registers, memory = depended_on(drafts.steering & made_in_loops, drafts.assignments, written)
    other_registers, other_memory = depended_on(drafts.steering - lone_tests, unguarded, written)
    return Steering(registers | other_registers, memory | other_memory)


def _regular(loop: LoopDraft, drafts: Drafts, steering: Steering) -> RegularLoop | None:
    if loop.counted is None or loop.is_left_early:
        return None
    stored = [assignment.stores for assignment in loop.assignments if assignment.stores]
    carried = _carried(loop, steering)
    if any(overlap(region, other) for region in stored for other in steering.memory):
        return None
    if not (
        all(_only_adds(register, loop) for register in carried - loop.linear) and _tests_are_monotonic(carried, loop)
    ):
        return None
    indices = steering.registers - drafts.steering - loop.deciders  # what addresses and tests are made from
    holds_a_loop = any(other.body.number in loop.info.span for other in drafts.loops if other is not loop)
    return RegularLoop(
        loop.counted.counter,
        loop.counted.length,
        counted=tuple(sorted(carried | {loop.counted.counter})),
        stores_on_chip=any(region.space != "global" for region in stored),
        may_leap=holds_a_loop and not _has_curved_test(carried, loop),
        may_take_turns=bool(indices & _erratic(carried, loop)),
    )


def _carried(loop: LoopDraft, steering: Steering) -> set[Register]:
    return steering.registers & set(loop.body.live) & _targets(loop.assignments)


def _targets(assignments: Iterable[RegisterAssignment]) -> set[Register]:
    return {assignment.target for assignment in assignments if assignment.target is not None}


def _changing(seeds: set[Register], assignments: Sequence[RegisterAssignment]) -> set[Register]:
    """The registers that are made from these."""
    found, size = set(seeds), -1
    while size != len(found):
        size = len(found)
        for assignment in assignments:
            if assignment.target is not None and not found.isdisjoint(assignment.operands):
                found.add(assignment.target)
    return found


def _only_adds(register: Register, loop: LoopDraft) -> bool:
    """Whether each iteration adds the same amount to it, once and unconditionally."""
    assignments = loop.assignments
    assigned = [assignment.target for assignment in assignments]
    loaded = _targets(assignment for assignment in assignments if assignment.loads)
    changing = _changing(set(loop.body.live).intersection(assigned) | loaded, assignments)
    current = register
    for _ in assignments:
        if assigned.count(current) != 1:
            return False
        assignment = assignments[assigned.index(current)]
        inputs = [read for read in assignment.reads if read in changing]
        if assignment.kind not in ADDING or len(inputs) != 1 or len(assignment.guards) != loop.guard_count:
            return False
        current = inputs[0]
        if current == assignment.subtracted:  # `k = 1 - k` goes back and forth
            return False
        if current == register:
            return True
    return False


def _tests_are_monotonic(carried: set[Register], loop: LoopDraft) -> bool:
    """A guard such as `k < n` changes once, which interpolation can follow. One such as `k % 10 == 0` it cannot."""
    return not _tests(loop) & _changing(_erratic(carried, loop), loop.assignments)


def _has_curved_test(carried: set[Register], loop: LoopDraft) -> bool:
    """A guard such as `(k - x) * (k - x) < n` changes twice, and holds only for a stretch in the middle."""
    changing = _changing(carried, loop.assignments)
    curved = _targets(
        assignment
        for assignment in loop.assignments
        if assignment.kind in CURVING and sum(read in changing for read in assignment.reads) > 1
    )
    return bool(_tests(loop) & _changing(curved, loop.assignments))


def _tests(loop: LoopDraft) -> set[Register]:
    return {test for assignment in loop.assignments for test in assignment.guards[loop.guard_count :]}


def _erratic(carried: set[Register], loop: LoopDraft) -> set[Register]:
    """The registers that change with the iterations, by an operation that may go up and down."""
    changing = _changing(carried, loop.assignments)
    return changing & _targets(assignment for assignment in loop.assignments if assignment.kind not in MONOTONIC)

"""Which registers are still needed at each basic block, and which of them decide whether a loop ends."""

from collections.abc import Iterable, Mapping, Sequence

from gpucourse.simt.ir.accesses import Access
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.ir.types import ANYWHERE, Region
from gpucourse.simt.lowering.drafts import Drafts, LoopDraft, RegisterAssignment
from gpucourse.simt.program import BasicBlock, Fork, Goto, Recurse, Register, Return, Sync


def successors(basic_block: BasicBlock) -> list[BasicBlock]:
    match basic_block.end:
        case Fork(yes, no):
            return [yes, no]
        case Goto(target) | Sync(target=target) | Recurse(target=target):
            return [target]
    return []


def live_at_end(basic_block: BasicBlock) -> set[Register]:
    live = {register for successor in successors(basic_block) for register in successor.live}
    match basic_block.end:
        case Sync(operands=operands, result=result) | Recurse(operands=operands, result=result):
            return (live - {result}) | set(operands)
        case Return(result):
            return {result}
    return live


def find_live(basic_blocks: Mapping[BasicBlock, Sequence[RegisterAssignment]]) -> None:
    """Fill in each basic block's `live`. When lanes rejoin, only those registers have to be merged."""
    changed = True
    while changed:
        changed = False
        for basic_block in reversed(list(basic_blocks)):
            live = live_at_end(basic_block)
            for assignment in reversed(basic_blocks[basic_block]):
                live.difference_update([assignment.target])
                live.update(assignment.reads)
            changed |= len(live) != len(basic_block.live)
            basic_block.live = tuple(sorted(live))


def depended_on(
    registers: Iterable[Register], assignments: Sequence[RegisterAssignment], written: frozenset[str]
) -> tuple[set[Register], set[Region]]:
    """All that these registers are made from: other registers, and memory that the kernel can change."""
    needed, reads = set(registers), set[Region]()
    size = None
    while size != (len(needed), len(reads)):
        size = len(needed), len(reads)
        for assignment in reversed(assignments):
            feeds_a_read = assignment.stores and any(overlap(assignment.stores, region) for region in reads)
            if assignment.target in needed or feeds_a_read:
                needed.update(assignment.reads, assignment.guards)
                if assignment.loads and (assignment.loads is ANYWHERE or assignment.loads.roots & written):
                    reads.add(assignment.loads)
    return needed, reads


def find_state(loop: LoopDraft, written: frozenset[str]) -> None:
    """Work back from the loop's tests. A counter that no test depends on is left out, so it cannot hide a repeat."""
    needed, reads = depended_on(loop.deciders, loop.assignments, written)
    changing = needed & {assignment.target for assignment in loop.assignments}
    loop.info.state = tuple(register for register in loop.body.live if register in changing)
    loop.info.reads = frozenset(reads)


def find_signals(drafts: Drafts, written: frozenset[str]) -> None:
    """Mark, in the outline, the accesses through which one thread may learn how far another has come."""
    outline = drafts.outline
    steering = _steering_reads(drafts, written)
    flags = _flags(drafts, steering)
    atomics = [access for access in drafts.accesses.values() if access.operation.kind is Op.ATOMIC]
    observers = [access for access in flags + atomics if access in steering]
    observed = {access.region for access in flags + observers}
    outline.flags = {flag.operation for flag in flags}
    outline.observers = {observer.operation for observer in observers}
    for access in flags + atomics:
        if any(overlap(access.region, region) for region in observed):
            outline.signals.add(access.operation)
    for loop in drafts.loops:
        if loop.info.state:  # it makes progress of its own
            continue
        for assignment in loop.assignments:
            if assignment.loads in loop.info.reads and assignment.target in drafts.accesses:
                outline.waits.add(drafts.accesses[assignment.target].operation)


def _steering_reads(drafts: Drafts, written: frozenset[str]) -> list[Access]:
    """The atomics and volatile loads that a test or an address depends on. A value that is only stored orders nothing."""
    reads = {}
    for register, access in drafts.accesses.items():
        site = access.operation
        if (site.kind is Op.ATOMIC and access.result_is_used) or (site.kind is Op.LOAD and site.is_volatile):
            reads[register] = access
    if not reads:
        return []
    needed, _ = depended_on(drafts.steering, drafts.assignments, written)
    return [access for register, access in reads.items() if register in needed]


def _flags(drafts: Drafts, steering: Sequence[Access]) -> list[Access]:
    """The volatile reads that decide what a thread does next, and the volatile writes that they look for.

    Lanes of a warp that add up a volatile array are not signalling, so a read counts only if a loop polls its array,
    or if the array is in global memory and the kernel has a fence.
    """
    volatile = [access for access in drafts.accesses.values() if access.operation.is_volatile]
    polled = {region for loop in drafts.loops for region in loop.info.reads}
    reads = []
    for access in volatile:
        is_polled = any(overlap(access.region, region) for region in polled)
        is_fenced = Op.FENCE in drafts.kinds and access.region.space == "global"
        if access.operation.kind is Op.LOAD and access in steering and (is_polled or is_fenced):
            reads.append(access)
    looked_at = polled | {read.region for read in reads}
    writes = [access for access in volatile if access.operation.kind is Op.STORE]
    return reads + [write for write in writes if any(overlap(write.region, region) for region in looked_at)]


def overlap(one: Region, other: Region) -> bool:
    return ANYWHERE in (one, other) or bool(one.roots & other.roots)

"""Where lanes wait for one another at a barrier or a warp operation.

In lockstep nobody has to: whoever is coming is there already. That is no longer so when the other arm of an `if` has
the same shuffle, or once a wait for memory has scattered the lanes.
"""

import math

import numpy as np

from gpucourse.simt.ir.operations import WARP_MEETINGS, Op
from gpucourse.simt.ir.types import Mask, Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.machine.batch import Batch
from gpucourse.simt.machine.groups import Group, merge
from gpucourse.simt.machine.warp_ops import missing_lanes
from gpucourse.simt.program import BasicBlock, Meet


class WaitingRoom:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self.held: dict[BasicBlock, list[Group]] = {}
        self.is_scattered = False

    def arrive(self, block: BasicBlock, group: Group) -> BasicBlock | None:
        """Return where the group goes on, or None if it is held."""
        meet, lanes = _meet_of(block), group.lanes
        operands = [group.values[operand] for operand in meet.operands]
        may_wait = self.is_scattered or (meet.rejoin and self._batch.run.lanes_are_independent)
        if may_wait and not lanes.is_everyone and not self._has_company(meet, lanes, operands).all():
            self.held.setdefault(block, []).append(group)
            return None
        self._batch.record(((meet.operation,), lanes, None, 0))
        group.values[meet.result] = meet.function(self._batch, lanes, meet.operation.line, *operands)
        return meet.target

    def patience(self) -> float:
        """The held lanes wait for every group whose block comes before this number."""
        if self.is_scattered:
            return math.inf
        return min(rejoin.number for block in self.held if (rejoin := _meet_of(block).rejoin))

    def release(self, insist: bool) -> list[tuple[BasicBlock, Group]]:
        """Hold the first meeting that is complete. With `insist`, hold one in any case: it will report who is absent."""
        blocks = sorted(self.held, key=lambda block: block.number)
        for forced in (False, True)[: 1 + insist]:
            for block in blocks:
                alike = [other for other in blocks if _meet_of(other).likeness == _meet_of(block).likeness]
                if released := self._hold_meeting(alike, forced):
                    return released
        return []

    def _hold_meeting(self, blocks: list[BasicBlock], forced: bool) -> list[tuple[BasicBlock, Group]]:
        batch, meet = self._batch, _meet_of(blocks[0])
        groups = {block: merge(self.held.pop(block), block.live, batch.everyone, unpack=True) for block in blocks}
        with_operands = [
            Group(group.lanes, {at: group.values[register] for at, register in enumerate(_meet_of(block).operands)})
            for block, group in groups.items()
        ]
        together = merge(with_operands, range(len(meet.operands)), batch.everyone)
        operands = list(together.values.values())
        complete = np.True_ if forced else together.lanes.unflat(self._has_company(meet, together.lanes, operands))
        lanes = together.lanes.where(complete)
        result = lanes and meet.function(batch, lanes, meet.operation.line, *operands)
        released = []
        for block, group in groups.items():
            if staying := group.lanes.where(~complete):
                self.held[block] = [group.part(staying)]
            if going := group.lanes.where(complete):
                own = _meet_of(block)
                batch.record(((own.operation,), going, None, 0))
                released.append((own.target, Group(going, group.values | {own.result: result})))
        return released

    def _has_company(self, meet: Meet, lanes: Lanes, operands: list[Value]) -> Mask:
        """For each lane, whether all the threads that it waits for are here or have ended."""
        batch = self._batch
        if meet.operation.kind in WARP_MEETINGS:
            complete: Mask = missing_lanes(batch, lanes, operands[0]) == 0
            return complete
        absent: Value = (~lanes.present & ~batch.exited).reshape(batch.blocks, -1).any(axis=1)
        return np.full(lanes.count, not absent.any()) if meet.operation.kind is Op.GRID_SYNC else ~absent[lanes.block]


def _meet_of(block: BasicBlock) -> Meet:
    assert isinstance(block.end, Meet)
    return block.end

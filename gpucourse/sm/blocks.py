"""Prepare a block for the scheduler: each warp's instructions, and what each of its accesses asks for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt.ir.operations import Op
from gpucourse.sm.codegen.instructions import AS_WRITTEN, MEMORY, Instruction, Liberties
from gpucourse.sm.codegen.programs import WarpCode
from gpucourse.sm.excerpts import Excerpt
from gpucourse.sm.requests import SPILL, Request, hottest_line, requests_of

NO_LIMIT = 10**6


class Step(NamedTuple):
    """An instruction of one warp."""

    instruction: Instruction
    weight: float
    request: Request | None


@dataclass(frozen=True, eq=False)
class Block:
    programs: list[list[Step]]

    @property
    def size(self) -> int:
        return sum(map(len, self.programs))

    def accesses(self) -> Iterator[tuple[Instruction, float, Request]]:
        return ((*step[:2], step.request) for program in self.programs for step in program if step.request)

    @cached_property
    def distinct_sectors(self) -> tuple[float, float]:
        """Loaded and stored, in the whole of the block."""
        weights: dict[tuple[bool, int], float] = {}
        for instruction, weight, request in self.accesses():
            for stores in {"load": [False], "store": [True], "atomic": [False, True]}[instruction.kind]:
                for sector in request.sectors:
                    weights.setdefault((stores, sector), weight)
        loaded, stored = (sum(w for (stores, _), w in weights.items() if stores is kind) for kind in (False, True))
        return loaded, stored

    @property
    def spills(self) -> float:
        """Transfers of one word, in the warp that makes most."""
        return max(sum(s.instruction.slots * s.weight for s in own if s.request is SPILL) for own in self.programs)


class BlockCode:
    """A block's code before the number of registers is fixed."""

    def __init__(self, excerpt: Excerpt, liberties: Liberties = AS_WRITTEN) -> None:
        self.excerpt, events = excerpt, excerpt.events
        masks: dict[int, list[int]] = {}  # for each distinct set of threads, every warp's bit mask
        for _, threads, _ in events:
            if id(threads) not in masks:
                bits = np.bincount(threads // WARP_SIZE, 2.0 ** (threads % WARP_SIZE), minlength=excerpt.warps)
                masks[id(threads)] = bits.astype(np.int64).tolist()
        working = [(at, masks[id(e.threads)]) for at, e in enumerate(events) if e.operation.kind is not Op.STEP]
        # Warps whose lanes all went the same way have the same instructions.
        lowered: dict[tuple[int, ...], WarpCode] = {}
        self.warps = []
        for warp in range(excerpt.warps):
            path = tuple(mask[warp] for mask in masks.values())
            if path not in lowered:
                own = [(at, mask[warp]) for at, mask in working if mask[warp]]
                lowered[path] = WarpCode(events, own, excerpt.whole, liberties)
            self.warps.append(lowered[path])
        self.hot_line = hottest_line(events, excerpt.weights.tolist())[0]
        self._requests: dict[tuple[int, int], dict[int, Request]] = {}
        self._blocks: dict[int, Block] = {}

    @property
    def registers(self) -> int:
        return max(code.registers for code in self.warps)

    def block(self, registers: int = NO_LIMIT) -> Block:
        registers = min(registers, self.registers)
        if registers not in self._blocks:
            programs = {code: code.instructions(registers) for code in set(self.warps)}
            weights = self.excerpt.weights.tolist()
            self._blocks[registers] = Block(
                [
                    [Step(own, weights[own.event], self._request(own, warp)) for own in programs[code]]
                    for warp, code in enumerate(self.warps)
                ]
            )
        return self._blocks[registers]

    def _request(self, instruction: Instruction, warp: int) -> Request | None:
        if instruction.kind not in MEMORY:
            return None
        if not instruction.size:
            return SPILL
        if (key := (instruction.event, instruction.size)) not in self._requests:
            self._requests[key] = requests_of(self.excerpt.events[key[0]], key[1], self.hot_line)
        return self._requests[key][warp]

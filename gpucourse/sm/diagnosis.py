"""Find waste in a block: sectors that are half empty, loads that repeat, tests that split warps, and waits in a row."""

import math
from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise

import numpy as np

from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import Ints
from gpucourse.simt.memory.costs import SECTOR_BYTES, distinct_in_groups
from gpucourse.sm.blocks import WarpInstruction
from gpucourse.sm.events import live_warps
from gpucourse.sm.representative import RepresentativeBlock

MAX_TESTS_BACK = 64  # that are searched for the one that split a warp


@dataclass
class SectorUse:
    """Of one access in the source."""

    asked: float = 0
    needed: float = 0  # if each warp's elements lay side by side

    @property
    def wasted(self) -> float:
        return self.asked - self.needed


class LoadedBy(Enum):
    """Who loaded these elements before."""

    SAME_LANES = auto()
    OTHER_LANES = auto()


@dataclass
class LoadHistory:
    """What a block has loaded from one memory space."""

    addresses: set[int] = field(default_factory=set)
    requests: set[tuple[int, ...]] = field(default_factory=set)  # a warp, and then the address of each lane


def sector_use(block: RepresentativeBlock) -> dict[Operation, SectorUse]:
    uses: defaultdict[Operation, SectorUse] = defaultdict(SectorUse)
    for (operation, threads, addresses), weight in zip(block.events, block.weights, strict=True):
        if operation.space != "global" or addresses is None or operation.kind is Op.FAULT:
            continue
        warps = threads // block.warp_size
        _, sectors = distinct_in_groups(warps, addresses // SECTOR_BYTES)
        warp_of_element, _ = distinct_in_groups(warps, addresses)
        bytes_by_warp = np.bincount(warp_of_element) * operation.size
        uses[operation].asked += weight * len(sectors)
        uses[operation].needed += weight * np.ceil(bytes_by_warp / SECTOR_BYTES).sum()
    return uses


def repeated_accesses(block: RepresentativeBlock, issued: Container[int]) -> dict[tuple[int, int], LoadedBy]:
    """By event and warp, among the events that the compiler has left (`issued`).

    Where many lanes ask for one element, a single request could fetch it and the next few, so only those count as new.
    """
    repeats = {}
    histories: dict[str | None, LoadHistory] = {"global": LoadHistory(), "shared": LoadHistory()}
    requests_due: defaultdict[tuple[Operation, int], float] = defaultdict(float)  # the new elements, in full requests
    for position, (operation, threads, addresses) in enumerate(block.events):
        if operation.kind is Op.BARRIER:  # after which shared memory holds something else
            histories["shared"] = LoadHistory()
        if operation.space not in histories or position not in issued or addresses is None:
            continue
        history = histories[operation.space]
        is_load = operation.kind is Op.LOAD
        is_global_store = operation.kind is Op.STORE and operation.space == "global"
        warps = threads // block.warp_size
        for warp in np.unique(warps).tolist():
            own = addresses[warps == warp].tolist()
            if (warp, *own) in history.requests and (is_load or is_global_store):
                repeats[position, warp] = LoadedBy.SAME_LANES  # of `out[i] += x` in a loop, the store goes too
            elif is_load:
                new_share = len(set(own) - history.addresses) / len(own)
                requests_due[operation, warp] += new_share
                if new_share and requests_due[operation, warp] > 0:
                    requests_due[operation, warp] -= 1
                else:
                    repeats[position, warp] = LoadedBy.OTHER_LANES
                history.addresses.update(own)
                history.requests.add((warp, *own))
    return repeats


def splitting_tests(block: RepresentativeBlock) -> dict[Operation, float]:
    """For each test that splits warps, the warp steps that would be saved if its lanes were packed together."""
    lost: Counter[Operation] = Counter()
    splitters: dict[int, Operation] = {}  # by the id of the threads that came out of them
    tests = []
    for (previous, event), weight in zip(pairwise(block.events), block.weights[1:], strict=True):
        if previous.operation.kind is Op.BRANCH:
            tests.append(previous)
        threads = event.threads
        if id(threads) not in splitters and threads is not previous.threads:
            for test in reversed(tests[-MAX_TESTS_BACK:]):
                if _splits(test.threads, threads, block.warp_size):
                    splitters[id(threads)] = test.operation
                    break
        if event.operation.kind is Op.STEP and id(threads) in splitters:
            if_packed = math.ceil(len(threads) / block.warp_size)
            lost[splitters[id(threads)]] += weight * (live_warps(threads, block.warp_size) - if_packed)
    return {test: steps for test, steps in lost.items() if steps > 0}


def _splits(before: Ints, after: Ints, warp_size: int) -> bool:
    """Whether some warp went on with only a part of the lanes that it had."""
    if len(after) >= len(before) or not np.isin(after, before, assume_unique=True).all():
        return False
    lanes_of_those_warps = int(np.isin(before // warp_size, after // warp_size).sum())
    return lanes_of_those_warps > len(after)


def waits_for_loads(program: list[WarpInstruction]) -> list[WarpInstruction]:
    """Each time that a warp stops for global memory, the load that it stops for. Loads in flight together cost one wait."""
    in_flight: set[int] = set()
    waits = []
    for position, (instruction, _, request) in enumerate(program):
        if awaited := in_flight.intersection(instruction.waits_for):
            waits.append(program[min(awaited)])
            in_flight.clear()
        if instruction.kind == "load" and request and request.space == "global":
            in_flight.add(position)
    return waits

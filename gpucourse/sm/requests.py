"""What each warp's part of an access asks of the load/store pipe and of memory."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpucourse.hardware.capabilities import Capability
from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import Ints
from gpucourse.simt.lanes import run_starts
from gpucourse.simt.memory.costs import (
    BANKS,
    LINE_BYTES,
    SECTOR_BYTES,
    SECTORS_PER_LINE,
    WORD_BYTES,
    log2,
    wavefronts_of_parts,
)
from gpucourse.simt.samples import Event
from gpucourse.sm.atomic_forms import AGGREGATED, AtomicForm, atomic_forms, used_results
from gpucourse.sm.atomics import hottest_line, turns_on_line
from gpucourse.sm.constant_cache import constant_misses
from gpucourse.sm.constants import constant
from gpucourse.sm.representative import RepresentativeBlock

AMPERE = (8, 0)
TAG_BANKS = 4
EVEN_BITS, ODD_BITS = 0x5555_5555_5555_5555, 0xAAAA_AAAA_AAAA_AAAA


class MemoryRequest(NamedTuple):
    space: str
    cycles: int  # in the load/store pipe
    min_cycles: int  # with the best layout, and no collision; of constant memory, if the array were in L1
    sectors: Sequence[int] = ()
    hot_turns: float = 0  # of an atomic: its turns in L2, on the cache line that gets most of the block's updates
    collides: bool = False  # of an atomic: some lanes have the same address, and take turns
    array: str = ""
    partial_sectors: int = 0  # of a store: those that it does not fill
    returns_value: bool = False  # of an atomic: the kernel uses the old value
    is_aggregated: bool = False  # of an atomic: the compiler has one lane make it for the whole warp
    miss_latency: int = 0  # of a load from constant memory
    before_ampere: "MemoryRequest | None" = None  # where older chips, which combine fewer atomics, ask for more

    def on(self, capability: Capability) -> "MemoryRequest":
        return self.before_ampere if self.before_ampere and capability < AMPERE else self


SPILL = MemoryRequest("local", cycles=1, min_cycles=1)


class BlockRequests:
    """Those of one block. What an atomic or a load from constant memory costs depends on its other events."""

    def __init__(self, block: RepresentativeBlock) -> None:
        self._block = block
        self._forms = atomic_forms(block.events)
        self._used = used_results(block.events) if self._forms else set()
        self._hot_line = hottest_line(block) if self._forms else None
        self._constant_misses = constant_misses(block.events, block.warp_size)
        self._known: dict[tuple[int, int], dict[int, MemoryRequest]] = {}  # by event and size, then by warp
        self._distinct: dict[MemoryRequest, MemoryRequest] = {}  # many are equal, and those share one object

    def of(self, position: int, size: int, warp: int) -> MemoryRequest:
        event = self._block.events[position]
        # A loop repeats an event, and with it the request. But constant memory misses only the first time.
        key = position if event.operation.space == "constant" else id(event), size
        if key not in self._known:
            requests = self._of_event(position, size).items()
            self._known[key] = {own: self._distinct.setdefault(asked, asked) for own, asked in requests}
        return self._known[key][warp]

    def _of_event(self, position: int, size: int) -> dict[int, MemoryRequest]:
        event, warp_size = self._block.events[position], self._block.warp_size
        requests = requests_of(event, size, warp_size)
        if event.operation.kind is Op.ATOMIC:
            for warp, addresses in _addresses_by_warp(event, warp_size):
                requests[warp] = self._atomic(event.operation, requests[warp], addresses)
        elif event.operation.space == "constant":
            for warp, request in requests.items():
                if misses := self._constant_misses[position, warp]:
                    cycles = request.cycles + misses * int(constant("constant_cycles_per_miss"))
                    requests[warp] = request._replace(
                        cycles=cycles, miss_latency=int(constant("constant_miss_latency"))
                    )
        return requests

    def _atomic(self, atomic: Operation, as_store: MemoryRequest, addresses: list[int]) -> MemoryRequest:
        form, warp_size = self._forms[atomic], self._block.warp_size
        if form is AtomicForm.PACKED:
            return as_store._replace(cycles=0, min_cycles=0, sectors=())
        lane_by_lane = self._in_turns(atomic, as_store, addresses)
        if form is AtomicForm.COUNTED:
            return self._in_turns(atomic, as_store, list(set(addresses)))._replace(before_ampere=lane_by_lane)
        if form not in AGGREGATED or len(set(addresses)) > 1:  # a branch can make an address vary, too
            return lane_by_lane
        aggregated = self._in_turns(atomic, as_store, addresses[:1])._replace(is_aggregated=len(addresses) > 1)
        if form is AtomicForm.MULTIPLIED:
            return aggregated
        if len(addresses) == warp_size:
            cycles = aggregated.cycles + log2(warp_size)  # the shuffles of a reduction
            return aggregated._replace(cycles=cycles, min_cycles=cycles)
        return aggregated._replace(before_ampere=lane_by_lane) if form is AtomicForm.REDUCED else lane_by_lane

    def _in_turns(self, atomic: Operation, as_store: MemoryRequest, addresses: list[int]) -> MemoryRequest:
        """Lanes on one address take turns. In shared memory, so do all that are in one bank."""
        rounds = int(constant("swap_loop_accesses")) if self._forms[atomic] is AtomicForm.SWAP_LOOP else 1
        turns, hot_turns = max(Counter(addresses).values()), 0
        if atomic.space == "shared":
            turns = max(Counter(address // WORD_BYTES % BANKS for address in addresses).values())
            first_turn = as_store.min_cycles
        else:
            first_turn = as_store.cycles
            if self._hot_line:
                hot_turns = turns_on_line(atomic, addresses, self._hot_line.number)
        return as_store._replace(
            cycles=rounds * (first_turn + (turns - 1) * int(constant("atomic_cycles_per_collision"))),
            min_cycles=rounds * as_store.min_cycles,
            hot_turns=rounds * hot_turns,
            returns_value=atomic in self._used,
            collides=len(set(addresses)) < len(addresses),
        )


def requests_of(event: Event, size: int, warp_size: int) -> dict[int, MemoryRequest]:
    """By warp, for a load or a store. `size` is wider than the source's where loads were joined."""
    operation, threads, addresses = event
    space = operation.space
    assert addresses is not None and space is not None
    warps, lanes = np.divmod(threads, warp_size)
    if space == "shared" and size > WORD_BYTES and operation.kind is Op.LOAD and _is_paired(threads, addresses):
        lanes //= 2  # each pair is served as one lane
    warp_of_part, wavefronts_of_part = wavefronts_of_parts(warps, lanes, addresses, size, warp_size)
    wavefronts = np.bincount(warp_of_part, wavefronts_of_part).astype(np.int64).tolist()
    parts = np.bincount(warp_of_part).tolist()
    requests = {}
    for warp, own in _addresses_by_warp(event, warp_size):
        sectors: Sequence[int] = ()
        min_cycles = parts[warp]
        if space == "shared":
            cycles = wavefronts[warp]
        elif space == "global":  # L1 has the same banks as shared memory, and must also look up each cache line
            sectors = tuple(sorted({address // SECTOR_BYTES for address in own}))
            cycles = _tag_cycles({sector // SECTORS_PER_LINE for sector in sectors})
            if not operation.is_async:  # a copy's data goes through the banks only once, in its store
                cycles = max(wavefronts[warp], cycles)
        else:  # local and constant memory serve one address at a time
            cycles = len(set(own)) * math.ceil(size / WORD_BYTES)
            if space == "constant":
                min_cycles = max(wavefronts[warp], _tag_cycles({address // LINE_BYTES for address in own}))
        partial = _partial_sectors(set(own), size) if sectors and operation.kind is Op.STORE else 0
        requests[warp] = MemoryRequest(
            space, cycles, min(cycles, min_cycles), sectors, array=operation.name, partial_sectors=partial
        )
    return requests


def _addresses_by_warp(event: Event, warp_size: int) -> Iterator[tuple[int, list[int]]]:
    assert event.addresses is not None
    warps, addresses = event.threads // warp_size, event.addresses.tolist()
    for start, stop in pairwise([*run_starts(warps).tolist(), len(warps)]):
        yield int(warps[start]), addresses[start:stop]


def _partial_sectors(addresses: set[int], size: int) -> int:
    elements = Counter(address // SECTOR_BYTES for address in addresses)
    return sum(count * size < SECTOR_BYTES for count in elements.values())


def _tag_cycles(lines: Iterable[int]) -> int:
    """Each bank of L1's tags looks up one cache line a cycle.

    A line's bank is the XOR of all pairs of bits in its number, which spreads strides of a power of two evenly.
    NVIDIA does not publish that rule, but it matches the cycles in data/measured_strides.csv.
    """
    lookups = [0] * TAG_BANKS
    for line in lines:
        low = (line & EVEN_BITS).bit_count() % 2
        high = (line & ODD_BITS).bit_count() % 2
        lookups[2 * high + low] += 1
    return max(lookups)


def _is_paired(threads: Ints, addresses: Ints) -> bool:
    """Wide loads go twice as fast if each lane reads the same as its neighbour, or as the lane two away."""
    for distance in (1, 2):
        partners = threads ^ distance
        index = threads.searchsorted(partners).clip(max=len(threads) - 1)
        partner_is_idle = threads[index] != partners
        if (partner_is_idle | (addresses[index] == addresses)).all():
            return True
    return False

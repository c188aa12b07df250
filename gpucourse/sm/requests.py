"""What each warp's part of an access asks of the load/store pipe and of memory."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.ir.types import Ints
from gpucourse.simt.lanes import run_starts
from gpucourse.simt.memory.costs import SECTOR_BYTES, wavefronts_of_parts
from gpucourse.simt.samples import Event
from gpucourse.sm.chip import constant

SECTORS_PER_LINE = 4


class Request(NamedTuple):
    space: str
    cycles: int  # in the load/store pipe
    least_cycles: int  # with the best layout, and no collision
    sectors: Sequence[int] = ()
    hot_turns: int = 0  # of an atomic: its turns in L2, on the cache line that gets most of the block's updates
    collides: bool = False  # of an atomic: some lanes have the same address


SPILL = Request("local", 1, 1)


def requests_of(event: Event, size: int, hot_line: int | None) -> dict[int, Request]:
    """By warp. `size` is wider than the source's where loads were joined."""
    operation, threads, addresses = event
    assert addresses is not None and operation.space is not None
    space, warp = operation.space, threads // WARP_SIZE
    halves = space == "shared" and size > 4 and operation.kind is Op.LOAD and _is_paired(threads, addresses)
    lanes = threads % WARP_SIZE // 2 if halves else threads
    warps, needed = wavefronts_of_parts(warp, lanes, addresses, size, WARP_SIZE)
    wavefronts, parts = np.bincount(warps, needed).astype(np.int64).tolist(), np.bincount(warps).tolist()
    every_address, requests = addresses.tolist(), {}
    for start, stop in pairwise([*run_starts(warp).tolist(), len(warp)]):
        number, own = int(warp[start]), set(every_address[start:stop])
        cycles, sectors, hot = wavefronts[number], [], 0
        if space == "global":
            # L1 has the same banks as shared memory, and also looks up one cache line a cycle.
            sectors = sorted({address // SECTOR_BYTES for address in own})
            cycles = max(cycles, len({sector // SECTORS_PER_LINE for sector in sectors}))
        elif space != "shared":
            cycles = len(own) * -(-size // 4)  # local and constant memory serve one address at a time
        if operation.kind is Op.ATOMIC:
            cycles += (stop - start - len(own)) * int(constant("atomic_cycles_per_collision"))
            hot = _turns(every_address[start:stop])[hot_line or 0] if space == "global" and hot_line is not None else 0
        requests[number] = Request(space, cycles, min(cycles, parts[number]), sectors, hot, len(own) < stop - start)
    return requests


def _turns(addresses: list[int]) -> Counter[int]:
    """By cache line. L2 updates one sector of a line at a time, and lanes on one address take turns."""
    by_sector: dict[int, int] = {}
    for address, lanes in Counter(addresses).items():
        by_sector[address // SECTOR_BYTES] = max(lanes, by_sector.get(address // SECTOR_BYTES, 0))
    by_line: Counter[int] = Counter()
    for sector, turns in by_sector.items():
        by_line[sector // SECTORS_PER_LINE] += turns
    return by_line


def updated_lines(events: Iterable[Event], weights: Iterable[float]) -> dict[int, float]:
    """How many atomic updates each cache line of global memory gets."""
    updates: dict[int, float] = {}
    for (operation, _, addresses), weight in zip(events, weights, strict=False):
        if operation.kind is Op.ATOMIC and operation.space == "global" and addresses is not None:
            lines, counts = np.unique(addresses // (SECTOR_BYTES * SECTORS_PER_LINE), return_counts=True)
            for line, count in zip(lines.tolist(), counts.tolist(), strict=True):
                updates[line] = updates.get(line, 0) + count * weight
    return updates


def hottest_line(events: Iterable[Event], weights: Iterable[float]) -> tuple[int | None, float]:
    """The cache line that gets most updates, and its share of them."""
    updates = updated_lines(events, weights)
    line = max(updates, key=updates.__getitem__, default=None)
    return line, 0 if line is None else updates[line] / sum(updates.values())


def _is_paired(threads: Ints, addresses: Ints) -> bool:
    """Wide loads go twice as fast if each lane reads the same as its neighbour, or as the lane two away."""
    for distance in (1, 2):
        partner = threads.searchsorted(threads ^ distance).clip(max=len(threads) - 1)
        if ((threads[partner] != threads ^ distance) | (addresses[partner] == addresses)).all():
            return True
    return False

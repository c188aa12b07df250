"""All that may order two threads' accesses, in the order in which it ran: barriers, fences and signals.

A signal is an atomic, or a volatile access to a flag, at an address that some thread may be looking at.
"""

import math
from typing import NamedTuple

from gpucourse.simt.ir.operations import Op
from gpucourse.simt.ir.types import Ints, Mask
from gpucourse.simt.program import LoweredCode

# A time counts the iterations of all loops so far in its high part, and the accesses and events in its low part.
TICKS_PER_ITERATION = 2**32
MAX_LANES_FOR_ADVICE = 300_000


class BarrierEvent(NamedTuple):
    blocks: Ints


class SyncwarpEvent(NamedTuple):
    threads: Ints
    masks: Ints


class FenceEvent(NamedTuple):
    threads: Ints
    reaches_grid: bool  # or only the thread's own block


class SignalEvent(NamedTuple):
    """The threads take their turns in this order."""

    threads: Ints
    addresses: Ints  # unique in the whole launch
    changed: Mask  # a thread that leaves the value as it was tells nobody anything
    is_observed: bool  # whether the threads act on what they find


SyncEvent = BarrierEvent | SyncwarpEvent | FenceEvent | SignalEvent


def may_have_chains(code: LoweredCode) -> bool:
    """Whether a kernel has what it takes to order accesses without a barrier."""
    return bool(code.outline.flags or (code.outline.signals and Op.FENCE in code.kinds))


class SyncHistory:
    """Without chains it decides nothing, and is kept only while it is short, to see whether a fence would help."""

    def __init__(self, code: LoweredCode) -> None:
        self.has_chains = may_have_chains(code)
        self.is_kept = bool(code.outline.signals)
        self.events: list[SyncEvent] = []
        self.times: list[int] = []  # of each event
        self._ticks = 0
        self._room = math.inf if self.has_chains else MAX_LANES_FOR_ADVICE

    def tick(self, iterations: int) -> int:
        """Return a time that is later than all before it."""
        self._ticks += 1
        return iterations * TICKS_PER_ITERATION + self._ticks

    def add(self, event: SyncEvent, time: int) -> None:
        self.events.append(event)
        self.times.append(time)
        self._room -= len(event.blocks if isinstance(event, BarrierEvent) else event.threads)
        if self._room < 0:
            self.is_kept = False
            self.events, self.times = [], []

"""Find the message that broke a schedule: try each change to one message, and keep those that make it right.

The place where a fault shows says little. A message that is missing in step 1 may show only in step 4, at a message
that is right.
"""

from collections.abc import Callable, Iterator
from itertools import chain, permutations
from typing import NamedTuple

from gpucourse.collectives.contributions import routes_of
from gpucourse.collectives.plans import Plan
from gpucourse.collectives.transfers import Transfer

Wiring = Callable[[int, int, int, int], bool]  # src, dst, ranks, and the step from 0: may that message be sent?
MAX_SEARCH = 500_000  # deliveries, roughly. It is enough for a ring of 16 ranks.


class Repair(NamedTuple):
    """`step` counts from 1. With no `old` it adds a message, and with no `new` it takes one out."""

    step: int
    old: Transfer | None
    new: Transfer | None


class LossyCopy(NamedTuple):
    """A message that replaces a chunk, and so wipes out the `lost` contributions."""

    step: int
    transfer: Transfer
    chunk: int
    lost: int


class RepairSearch:
    def __init__(self, schedule: Plan, allowed: Wiring | None = None) -> None:
        self.schedule = schedule
        self.allowed = allowed
        self.routes = routes_of(schedule)
        self.broken = tuple(chunk for chunk, route in enumerate(self.routes) if not route.is_right_with(route.steps))

    def copy_that_should_add(self) -> LossyCopy | None:
        """The commonest slip, and one that is often made in many messages at once."""
        if not self.schedule.kind.reduces:
            return None
        return min(filter(None, map(self._first_lossy_copy, self.broken)), default=None)

    def _first_lossy_copy(self, chunk: int) -> LossyCopy | None:
        """Let each copy add, wherever that counts nothing twice. Blame the first only if the chunk is then right, or
        if it is passed on and on and never added to."""
        route = self.routes[chunk]
        held = list(route.start)
        copies, steps = [], []
        for number, step in enumerate(route.steps, 1):
            mended = []
            payloads = [held[transfer.src] for transfer in step]
            for transfer, payload in zip(step, payloads, strict=True):
                own = held[transfer.dst]
                should_add = not transfer.reduce and not own & payload
                if should_add:
                    copies.append(LossyCopy(number, transfer, chunk, own))
                adds = transfer.reduce or should_add
                mended.append(transfer._replace(reduce=adds))
                held[transfer.dst] = own | payload if adds else payload
            steps.append(mended)
        never_adds = len(copies) > 1 and not any(transfer.reduce for step in route.steps for transfer in step)
        if copies and (never_adds or route.is_right_with(steps)):
            return copies[0]
        return None

    def has_a_rival(self, copy: LossyCopy) -> bool:
        """May that copy be right, and the fault be in another message, or in one that is missing?"""
        if self._is_too_large():  # a slip that one change cannot mend was made more than once
            return self._works(Repair(copy.step, copy.transfer, copy.transfer._replace(reduce=True)))
        others = (change for change in self._changes() if (change.step, change.old) != (copy.step, copy.transfer))
        return any(map(self._works, chain(others, filter(self._fills_a_gap, self._additions()))))

    def only_repair(self) -> Repair | None:
        """The one change that makes the schedule right. None if there is no such change, or a choice of messages."""
        if self._is_too_large():
            return None
        changes = list(filter(self._works, self._changes()))
        additions = list(filter(self._works, self._additions()))
        in_gaps = list(filter(self._fills_a_gap, additions))
        if not changes:
            likely = in_gaps or additions
            return likely[0] if len(likely) == 1 else None
        if in_gaps or len({(change.step, change.old) for change in changes}) > 1:
            return None
        if additions and all(map(_changes_the_sender, changes)):  # it may only be a way round a missing message
            return None
        return changes[0]

    def _is_too_large(self) -> bool:
        steps = self.routes[self.broken[0]].steps
        messages = sum(map(len, steps))
        candidates = self.schedule.ranks * (len(steps) * self.schedule.ranks + messages)
        return candidates * max(messages, len(steps)) > MAX_SEARCH

    def _fills_a_gap(self, addition: Repair) -> bool:
        """Its sender and its receiver are both idle in that step."""
        new = addition.new
        assert new is not None
        return not any(other.src == new.src or other.dst == new.dst for other in self.schedule.steps[addition.step - 1])

    def _changes(self) -> Iterator[Repair]:
        for number, step in enumerate(self.schedule.steps, 1):
            for old in step:
                for new in self._variants(old):
                    yield Repair(number, old, new)

    def _variants(self, old: Transfer) -> Iterator[Transfer | None]:
        """A change can help only if it touches every broken chunk."""
        absent = [chunk for chunk in self.broken if chunk not in old.chunks]
        if len(absent) == 1:
            for replaced in old.chunks:
                yield old._replace(chunks=tuple(sorted({*old.chunks, *absent} - {replaced})))
        if absent:
            return
        yield old._replace(reduce=not old.reduce)
        others = [rank for rank in range(self.schedule.ranks) if rank not in (old.src, old.dst)]
        yield from (old._replace(dst=rank) for rank in others)
        yield from (old._replace(src=rank) for rank in others)
        rest = tuple(chunk for chunk in old.chunks if chunk not in self.broken)
        yield old._replace(chunks=rest) if rest else None

    def _additions(self) -> Iterator[Repair]:
        for number in range(1, len(self.schedule.steps) + 1):
            for src, dst in permutations(range(self.schedule.ranks), 2):
                yield Repair(number, None, Transfer(src, dst, self.broken))
                if self.schedule.kind.reduces:
                    yield Repair(number, None, Transfer(src, dst, self.broken, reduce=True))

    def _works(self, repair: Repair) -> bool:
        number, old, new = repair
        if new and self.allowed and not self.allowed(new.src, new.dst, self.schedule.ranks, number - 1):
            return False
        taken_out = old.chunks if old else ()
        put_in = new.chunks if new else ()
        for chunk in dict.fromkeys([*self.broken, *taken_out, *put_in]):
            route = self.routes[chunk]
            step = list(route.steps[number - 1])
            if old and chunk in taken_out:
                step.remove(old)
            if new and chunk in put_in:
                step.append(new)
            if not route.is_right_with([*route.steps[: number - 1], step, *route.steps[number:]]):
                return False
        return True


def _changes_the_sender(change: Repair) -> bool:
    return change.old is not None and change.new is not None and change.old.src != change.new.src

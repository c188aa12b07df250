"""Who touches what in an excerpt; and the same work, given to other threads or laid out in other places."""

from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt.ir.operations import ACCESSES, Op, Operation
from gpucourse.simt.ir.types import Ints
from gpucourse.simt.samples import Event
from gpucourse.sm.excerpts import Excerpt, live_warps

ELSEWHERE, ARRAY_ROOM = 2**44, 2**32  # where the new arrays lie


def laid_out_anew(excerpt: Excerpt, applies: Callable[[Event], bool]) -> Excerpt:
    """Put the elements of some accesses side by side, in the order in which lanes first ask for them."""
    arrays: dict[tuple[object, ...], dict[int, int]] = {}
    starts: dict[tuple[object, ...], int] = {}
    events = []
    for event in excerpt.events:
        operation, _, addresses = event
        if (
            operation.kind in ACCESSES
            and operation.space in ("global", "shared")
            and addresses is not None
            and applies(event)
        ):
            array = operation.space, operation.name, operation.size
            places, start = arrays.setdefault(array, {}), starts.setdefault(array, ELSEWHERE + len(starts) * ARRAY_ROOM)
            numbers = [places.setdefault(address, len(places)) for address in addresses.tolist()]
            event = event._replace(addresses=start + operation.size * np.array(numbers))
        events.append(event)
    return replace(excerpt, events=events)


def repeated_accesses(events: Sequence[Event], issued: Container[int]) -> dict[tuple[int, int], str]:
    """By event and warp: whether the "same" lanes have loaded these elements before, or "others" have.

    Where many lanes ask for one element, a single request could fetch it and the next few, so only those count as new.
    """
    repeats = {}
    seen: dict[str | None, set[int]] = {"global": set(), "shared": set()}
    loaded: dict[str | None, set[tuple[int, ...]]] = {"global": set(), "shared": set()}
    owed: dict[tuple[Operation, int], float] = {}
    for position, (operation, threads, addresses) in enumerate(events):
        space = operation.space
        if operation.kind is Op.BARRIER:  # after which shared memory holds something else
            seen["shared"], loaded["shared"] = set(), set()
        if space not in seen or position not in issued or addresses is None:
            continue
        for warp in np.unique(threads // WARP_SIZE).tolist():
            own = addresses[threads // WARP_SIZE == warp].tolist()
            if (warp, *own) in loaded[space] and (
                operation.kind is Op.LOAD or (operation.kind, space) == (Op.STORE, "global")
            ):
                repeats[position, warp] = "same"  # of `out[i] += x` in a loop, the store goes too
            elif operation.kind is Op.LOAD:
                new = len(set(own) - seen[space]) / len(own)
                owed[operation, warp] = owed.get((operation, warp), 0) + new
                if new and owed[operation, warp] > 0:
                    owed[operation, warp] -= 1
                else:
                    repeats[position, warp] = "others"
                seen[space].update(own)
                loaded[space].add((warp, *own))
    return repeats


def splitting_tests(excerpt: Excerpt) -> dict[Operation, float]:
    """For each test that splits warps, the warp steps that would be saved if its lanes were packed together."""
    lost: Counter[Operation] = Counter()
    splitters: dict[int, Operation] = {}  # by the lanes that came out of them
    tests: list[Event] = []
    for previous, event, weight in zip(excerpt.events, excerpt.events[1:], excerpt.weights[1:], strict=False):
        if previous.operation.kind is Op.BRANCH:
            tests.append(previous)
        threads = event.threads
        if id(threads) not in splitters and threads is not previous.threads:
            wider = (test for test in reversed(tests[-64:]) if _splits(test.threads, threads))
            if found := next(wider, None):
                splitters[id(threads)] = found.operation
        if event.operation.kind is Op.STEP and id(threads) in splitters:
            lost[splitters[id(threads)]] += weight * (live_warps(threads) - -(-len(threads) // WARP_SIZE))
    return dict(+lost)


def _splits(before: Ints, after: Ints) -> bool:
    """Whether some warp went on with only a part of the lanes that it had."""
    if len(after) >= len(before) or not np.isin(after, before, assume_unique=True).all():
        return False
    return int(np.isin(before // WARP_SIZE, after // WARP_SIZE).sum()) > len(after)


def sorted_by_path(excerpt: Excerpt, tests: Mapping[Operation, float]) -> Excerpt:
    """Deal the work out anew, so that threads that go the same way are neighbours. Their data moves with them."""
    worst_last = sorted(tests, key=tests.__getitem__)
    passes = np.zeros((len(tests), excerpt.threads))
    for test, following in pairwise(excerpt.events):
        if test.operation.kind is Op.BRANCH and test.operation in tests:
            passes[worst_last.index(test.operation), following.threads] -= 1
    new_number = np.lexsort(passes).argsort()
    moved: dict[int, tuple[Ints, Ints]] = {}
    events = []
    for operation, threads, addresses in excerpt.events:
        if len(threads) < excerpt.threads:
            if id(threads) not in moved:
                order = new_number[threads].argsort()
                moved[id(threads)] = new_number[threads][order], order
            threads, order = moved[id(threads)]
            addresses = None if addresses is None else addresses[order]
        events.append(Event(operation, threads, addresses))
    return laid_out_anew(replace(excerpt, events=events), lambda event: len(event.threads) < excerpt.threads)


def filled_up(excerpt: Excerpt) -> Excerpt:
    """Give the idle lanes of the last warp the work of another block's threads."""
    size, full = excerpt.threads, excerpt.warps * WARP_SIZE
    copies = np.arange(-(-full // size))[:, None]
    widened: dict[int, Ints] = {}
    events = []
    for operation, threads, addresses in excerpt.events:
        every = (threads + copies * size).reshape(-1)
        if addresses is not None:
            is_own = operation.space in ("global", "shared") and (size == 1 or bool((addresses != addresses[0]).any()))
            addresses = (addresses + copies * ARRAY_ROOM * is_own).reshape(-1)[every < full]
        events.append(Event(operation, widened.setdefault(id(threads), every[every < full]), addresses))
    return laid_out_anew(replace(excerpt, events=events, threads=full), lambda event: True)

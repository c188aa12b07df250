"""The same work as a block's, given to other threads or laid out at other addresses."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from gpucourse.simt.ir.operations import ACCESSES, Op, Operation
from gpucourse.simt.ir.types import Ints
from gpucourse.simt.samples import Event
from gpucourse.sm.representative import RepresentativeBlock

FIRST_NEW_ADDRESS = 2**44  # far beyond any real array
ARRAY_SPACING = 2**32  # bytes: more than one block touches of an array
MOVABLE_SPACES = ("global", "shared")


@dataclass
class NewArray:
    start: int
    indices: dict[int, int] = field(default_factory=dict)  # by old address

    def new_addresses(self, addresses: Ints, element_bytes: int) -> Ints:
        indices = [self.indices.setdefault(address, len(self.indices)) for address in addresses.tolist()]
        return np.array([self.start + element_bytes * index for index in indices], np.int64)


def laid_out_anew(block: RepresentativeBlock, applies: Callable[[Event], bool]) -> RepresentativeBlock:
    """Put the elements of some accesses side by side, in the order in which lanes first ask for them."""
    arrays: dict[tuple[object, ...], NewArray] = {}
    events = []
    for event in block.events:
        operation, _, addresses = event
        is_movable = operation.kind in ACCESSES and operation.space in MOVABLE_SPACES
        if is_movable and addresses is not None and applies(event):
            key = operation.space, operation.name, operation.size
            if key not in arrays:
                arrays[key] = NewArray(FIRST_NEW_ADDRESS + len(arrays) * ARRAY_SPACING)
            event = event._replace(addresses=arrays[key].new_addresses(addresses, operation.size))
        events.append(event)
    return replace(block, events=events)


def sorted_by_path(block: RepresentativeBlock, tests: Mapping[Operation, float]) -> RepresentativeBlock:
    """Deal the work out anew, so that threads that go the same way are neighbours. Their data moves with them."""

    def is_divergent(event: Event) -> bool:
        return len(event.threads) < block.threads

    new_number = _numbers_by_path(block, tests)
    moved: dict[int, tuple[Ints, Ints]] = {}  # by the id of the old threads: the new ones, and their order
    events = []
    for event in block.events:
        operation, threads, addresses = event
        if is_divergent(event):
            if id(threads) not in moved:
                order = new_number[threads].argsort()
                moved[id(threads)] = new_number[threads][order], order
            threads, order = moved[id(threads)]
            addresses = None if addresses is None else addresses[order]
        events.append(Event(operation, threads, addresses))
    return laid_out_anew(replace(block, events=events), is_divergent)


def _numbers_by_path(block: RepresentativeBlock, tests: Mapping[Operation, float]) -> Ints:
    """Threads that pass the costliest test most often come first, and the other tests break ties."""
    costliest_last = sorted(tests, key=tests.__getitem__)  # the order of np.lexsort's keys
    passes = np.zeros((len(tests), block.threads))
    for test, following in pairwise(block.events):
        if test.operation.kind is Op.BRANCH and test.operation in tests:
            passes[costliest_last.index(test.operation), following.threads] += 1
    return np.lexsort(-passes).argsort()


def filled_up(block: RepresentativeBlock) -> RepresentativeBlock:
    """Give the idle lanes of the last warp the work of other blocks' threads."""
    copies = np.arange(math.ceil(block.lanes / block.threads))[:, None]
    widened: dict[int, Ints] = {}  # so that events that shared their threads still do
    events = []
    for operation, threads, addresses in block.events:
        copied_threads = (threads + copies * block.threads).reshape(-1)
        fits = copied_threads < block.lanes
        if addresses is not None:
            is_broadcast = block.threads > 1 and bool((addresses == addresses[0]).all())
            has_own_data = operation.space in MOVABLE_SPACES and not is_broadcast
            spacing = ARRAY_SPACING if has_own_data else 0
            addresses = (addresses + copies * spacing).reshape(-1)[fits]
        events.append(Event(operation, widened.setdefault(id(threads), copied_threads[fits]), addresses))
    return laid_out_anew(replace(block, events=events, threads=block.lanes), lambda event: True)

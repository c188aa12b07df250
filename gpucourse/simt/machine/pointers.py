"""From a pointer, which is an allocation and a byte offset, to an address. Stray and misaligned ones are caught here."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpucourse.simt.ir.allocations import NULL, Allocation
from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import SPACE_TAGS, Ints, Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.machine.addressing import FARTHEST, NOWHERE, ZERO, as_address
from gpucourse.simt.machine.batch import Batch
from gpucourse.simt.machine.run import Run
from gpucourse.simt.memory.patterns import Index
from gpucourse.simt.sanitizer.messages import HazardText


def _span(allocation: Allocation, run: Run) -> range:
    """The addresses that it has in this launch."""
    if allocation.placement:
        return allocation.placement.span
    if allocation.space == "global":
        return run.arguments.placements[allocation.name].span
    start = run.program.dynamic_shared_start
    return range(start, start + run.launch.dynamic_shared)


class Term(NamedTuple):
    """`times` the product of some of the operands."""

    times: int
    factors: tuple[int, ...]


class Sum(NamedTuple):
    """A part of an offset: `scale` bytes for each unit of a sum that is worked out in `dtype`."""

    scale: int
    dtype: np.dtype[Any]
    terms: tuple[Term, ...]


@dataclass(frozen=True)
class Dereference:
    """One place in the source where a pointer is followed."""

    operation: Operation
    targets: frozenset[Allocation]
    size: int
    alignment: int
    sums: tuple[Sum, ...]


class PointerFinder:
    """Serves one dereference for one batch.

    In `a[row * n + k]` only `k` changes from one iteration to the next. So the offset comes as separate terms, and
    only a term whose factors have changed is looked at again.
    """

    def __init__(self, site: Dereference) -> None:
        self._site = site
        self._terms = [(own.scale * times, factors) for own in site.sums for times, factors in own.terms]
        count = len(self._terms)
        self._users = [[at for at, (_, used) in enumerate(self._terms) if k in used] for k in range(self._operands())]
        self._given: list[Value] = [None] * len(self._users)
        self._patterns: list[Index | None] = [None] * count
        self._spreads: list[Ints | None] = [None] * count
        self._shifts = [0 if factors else times for times, factors in self._terms]
        self._floors = self._shifts.copy()  # the least that each term is in any lane
        # An unsigned sum that goes below zero wraps round. On its own, it is then out of bounds either way.
        ends = np.cumsum([0, *(len(own.terms) for own in site.sums)]).tolist()
        is_wrapping = [own.dtype == np.uint32 and len(site.sums) > 1 for own in site.sums]
        self._unsigned = [slice(ends[at], ends[at + 1]) for at, wraps in enumerate(is_wrapping) if wraps]
        self._offsets: Value = ZERO
        self._lanes: Lanes | None = None
        self._allocation: Value = None
        self._start = self._lowest = self._highest = self._low = 0

    def _operands(self) -> int:
        return 1 + max((factor for _, factors in self._terms for factor in factors), default=-1)

    def __call__(self, batch: Batch, lanes: Lanes, allocation: Value, *operands: Value) -> Value:
        known = self._given
        for at, given in enumerate(operands):
            if given is not known[at]:
                known[at] = given
                for term in self._users[at]:
                    if not self._take(batch, term, operands):
                        self._given = [None] * len(known)
                        return self._lane_by_lane(batch, lanes, allocation, operands)
        if lanes is self._lanes and allocation is self._allocation or self._look_afresh(batch, lanes, allocation):
            shift = sum(self._shifts)
            is_inside = self._lowest <= shift <= self._highest and not (self._low + shift) % self._site.alignment
            if is_inside and not (self._unsigned and any(sum(self._floors[own]) < 0 for own in self._unsigned)):
                return self._offsets, ZERO + (self._start + shift)
        return self._lane_by_lane(batch, lanes, allocation, operands)

    def _take(self, batch: Batch, term: int, operands: tuple[Value, ...]) -> bool:
        times, factors = self._terms[term]
        varying = None
        for factor in factors:
            value = operands[factor]
            if not value.ndim:
                times *= int(value)
            else:
                varying = value if varying is None else varying.astype(np.int64) * value.astype(np.int64)
        spread, self._shifts[term], self._floors[term] = None, times, times
        if varying is not None:
            _, first, pattern = self._patterns[term] = batch.run.patterns.index(varying, self._patterns[term])
            if abs(times) * (abs(first) + pattern.high - pattern.low + 1) > FARTHEST:
                return False
            spread, self._shifts[term] = pattern.times(times), first * times
            self._floors[term] = (first + (pattern.low if times > 0 else pattern.high)) * times
        if spread is not self._spreads[term]:
            self._spreads[term], self._lanes = spread, None
        return True

    def _look_afresh(self, batch: Batch, lanes: Lanes, allocation: Value) -> bool:
        """Find the shifts that keep every live lane inside the allocation."""
        target = None if allocation.ndim else next((a for a in self._site.targets if a.number == allocation), None)
        if target is None:
            return False
        spreads = [spread for spread in self._spreads if spread is not None]
        self._offsets = spreads[0] if len(spreads) == 1 else batch.run.patterns.sum(spreads) if spreads else ZERO
        request, span = batch.run.patterns.request(lanes, self._offsets, self._site.size), _span(target, batch.run)
        if request.spacing % self._site.alignment:
            return False
        self._start, self._low = span.start + self._tag(target), span.start + request.low
        self._lowest, self._highest = -request.low, len(span) - request.high
        self._lanes, self._allocation = lanes, allocation
        return True

    def _tag(self, target: Allocation) -> int:
        return SPACE_TAGS[target.space] if self._site.operation.space == "generic" else 0

    def _lane_by_lane(self, batch: Batch, lanes: Lanes, allocation: Value, operands: tuple[Value, ...]) -> Value:
        site, offset = self._site, ZERO
        address: Value = NOWHERE
        wide = [operand.astype(np.int64) for operand in operands]
        for scale, dtype, terms in site.sums:
            total = sum(
                (math.prod((wide[k] for k in factors), start=np.int64(times)) for times, factors in terms), ZERO
            )
            offset = offset + total.astype(dtype).astype(np.int64) * scale
        for target in sorted(site.targets | {NULL}, key=lambda target: target.number):
            span, own = _span(target, batch.run), allocation == target.number
            outside = own & ((offset < 0) | (offset > len(span) - site.size))
            askew = own & ~outside & ((offset + span.start) % site.alignment != 0)
            if faulty := lanes.where(outside):
                self._report_stray(batch, faulty, target, offset, len(span))
            if faulty := lanes.where(askew):
                fields = {"name": target.name, "byte": int(faulty.flat(offset)[0]), "alignment": site.alignment}
                batch.report("misaligned", site.operation.line, faulty, HazardText.MISALIGNED, **fields)
            address = np.where(own & ~outside & ~askew, offset + (span.start + self._tag(target)), address)[()]
        if faulty := lanes.where(~np.isin(allocation, [target.number for target in site.targets | {NULL}])[()]):
            batch.report("out-of-bounds", site.operation.line, faulty, HazardText.WILD_POINTER)
        return as_address(address)

    def _report_stray(self, batch: Batch, faulty: Lanes, target: Allocation, offset: Value, size: int) -> None:
        line, last = self._site.operation.line, size // target.itemsize - 1
        index = (offset + np.maximum(size - offset, 0) * (offset >= 0)) // target.itemsize  # the first element outside
        batch.record(((Operation(Op.FAULT, line, target.name),), faulty, index, 0))
        used = int(faulty.flat(index)[0])
        if target is NULL:
            text = HazardText.NULL_POINTER
        elif target.space == "shared" and not target.placement:
            text = HazardText.PAST_DYNAMIC_SHARED
        elif target.space == "global":
            text = HazardText.LEAVES_AN_ARGUMENT
        else:
            text = HazardText.LEAVES_AN_ARRAY
        batch.report("out-of-bounds", line, faulty, text, index=used, name=target.name, last=last, size=size)

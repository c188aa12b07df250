"""From a pointer, which is an allocation and a byte offset, to an address. Stray and misaligned ones are caught here."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpucourse.simt.ir.allocations import NULL, Allocation
from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import SPACE_TAGS, Ints, Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.machine.addressing import MAX_ADDRESS, NOWHERE, ZERO, as_address
from gpucourse.simt.machine.batch import Batch
from gpucourse.simt.machine.run import KernelRun
from gpucourse.simt.memory.pattern_cache import SplitIndex
from gpucourse.simt.sanitizer.messages import HazardText


def _span(allocation: Allocation, run: KernelRun) -> range:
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
    """One expression of the source that follows a pointer."""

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
        self._terms: list[Term] = []  # of all the sums, in bytes
        self._unsigned_sums: list[slice] = []  # of the terms
        for part in site.sums:
            first = len(self._terms)
            self._terms += [Term(part.scale * term.times, term.factors) for term in part.terms]
            # An unsigned sum that goes below zero wraps round. On its own, it is then out of bounds either way.
            if part.dtype == np.uint32 and len(site.sums) > 1:
                self._unsigned_sums.append(slice(first, len(self._terms)))

        # For each operand.
        operands = 1 + max((factor for term in self._terms for factor in term.factors), default=-1)
        self._operands: list[Value] = [None] * operands
        self._terms_using = [
            [index for index, term in enumerate(self._terms) if operand in term.factors] for operand in range(operands)
        ]

        # For each term.
        self._splits: list[SplitIndex | None] = [None] * len(self._terms)
        self._varying: list[Ints | None] = [None] * len(self._terms)  # the bytes that differ between lanes
        self._shifts = [0 if term.factors else term.times for term in self._terms]  # and those that do not
        self._minima = self._shifts.copy()  # over the lanes

        # `_bind` sets these.
        self._lanes: Lanes | None = None
        self._allocation: Value = None
        self._offsets: Value = ZERO
        self._base = 0
        self._lowest_address = 0  # before the shift
        self._min_shift = 0
        self._max_shift = 0

    def __call__(self, batch: Batch, lanes: Lanes, allocation: Value, *operands: Value) -> Value:
        known = self._operands
        for index, operand in enumerate(operands):
            if operand is not known[index]:
                known[index] = operand
                for term in self._terms_using[index]:
                    if not self._update(batch, term, operands):
                        self._operands = [None] * len(known)
                        return self._lane_by_lane(batch, lanes, allocation, operands)
        is_bound = lanes is self._lanes and allocation is self._allocation
        if is_bound or self._bind(batch, lanes, allocation):
            shift = sum(self._shifts)
            is_inside = self._min_shift <= shift <= self._max_shift
            is_aligned = (self._lowest_address + shift) % self._site.alignment == 0
            may_wrap = self._unsigned_sums and any(sum(self._minima[terms]) < 0 for terms in self._unsigned_sums)
            if is_inside and is_aligned and not may_wrap:
                return self._offsets, ZERO + (self._base + shift)
        return self._lane_by_lane(batch, lanes, allocation, operands)

    def _update(self, batch: Batch, term: int, operands: tuple[Value, ...]) -> bool:
        """Work out a term again, unless it is too large to be an offset."""
        times, factors = self._terms[term]
        product = None  # of the factors that differ between lanes
        for factor in factors:
            value = operands[factor]
            if not value.ndim:
                times *= int(value)
            else:
                product = value if product is None else product.astype(np.int64) * value.astype(np.int64)
        if product is None:
            varying = None
            self._shifts[term] = self._minima[term] = times
        else:
            split = self._splits[term] = batch.run.patterns.index(product, self._splits[term])
            first, relative = split.first, split.relative
            if abs(times) * (abs(first) + relative.high - relative.low + 1) > MAX_ADDRESS:
                return False
            varying = relative.times(times)
            self._shifts[term] = first * times
            self._minima[term] = (first + (relative.low if times > 0 else relative.high)) * times
        if varying is not self._varying[term]:
            self._varying[term] = varying
            self._lanes = None  # so that it is bound again
        return True

    def _bind(self, batch: Batch, lanes: Lanes, allocation: Value) -> bool:
        """Find the shifts that keep every live lane inside the allocation, if the lanes are all in one."""
        site, patterns = self._site, batch.run.patterns
        if allocation.ndim:
            return False
        target = next((target for target in site.targets if target.number == allocation), None)
        if target is None:
            return False
        varying = [term for term in self._varying if term is not None]
        self._offsets = patterns.sum(varying) if varying else ZERO
        pattern = patterns.pattern(lanes, self._offsets, site.size)
        if pattern.spacing % site.alignment:
            return False
        span = _span(target, batch.run)
        self._lanes = lanes
        self._allocation = allocation
        self._base = span.start + self._tag(target)
        self._lowest_address = span.start + pattern.low
        self._min_shift = -pattern.low
        self._max_shift = len(span) - pattern.high
        return True

    def _tag(self, target: Allocation) -> int:
        return SPACE_TAGS[target.space] if self._site.operation.space == "generic" else 0

    def _whole_offset(self, operands: tuple[Value, ...]) -> Value:
        wide = [operand.astype(np.int64) for operand in operands]
        offset = ZERO
        for part in self._site.sums:
            total = ZERO
            for term in part.terms:
                total = total + math.prod((wide[factor] for factor in term.factors), start=np.int64(term.times))
            offset = offset + total.astype(part.dtype).astype(np.int64) * part.scale
        return offset

    def _lane_by_lane(self, batch: Batch, lanes: Lanes, allocation: Value, operands: tuple[Value, ...]) -> Value:
        site, offset = self._site, self._whole_offset(operands)
        targets = sorted(site.targets | {NULL}, key=lambda target: target.number)
        address: Value = NOWHERE
        for target in targets:
            span = _span(target, batch.run)
            points_here = allocation == target.number
            outside = points_here & ((offset < 0) | (offset > len(span) - site.size))
            misaligned = points_here & ~outside & ((offset + span.start) % site.alignment != 0)
            if faulty := lanes.where(outside):
                self._report_stray(batch, faulty, target, offset, len(span))
            if faulty := lanes.where(misaligned):
                fields = {"name": target.name, "byte": int(faulty.flat(offset)[0]), "alignment": site.alignment}
                batch.report("misaligned", site.operation.line, faulty, HazardText.MISALIGNED, **fields)
            is_valid = points_here & ~outside & ~misaligned
            address = np.where(is_valid, offset + (span.start + self._tag(target)), address)[()]
        is_wild = ~np.isin(allocation, [target.number for target in targets])[()]
        if faulty := lanes.where(is_wild):
            batch.report("out-of-bounds", site.operation.line, faulty, HazardText.WILD_POINTER)
        return as_address(address)

    def _report_stray(self, batch: Batch, faulty: Lanes, target: Allocation, offset: Value, size: int) -> None:
        line, last = self._site.operation.line, size // target.itemsize - 1
        first_byte_outside: Value = np.where(offset < 0, offset, np.maximum(offset, size))
        index = first_byte_outside // target.itemsize
        batch.record_one(Operation(Op.FAULT, line, target.name), faulty, index)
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

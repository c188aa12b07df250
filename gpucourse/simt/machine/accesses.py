"""Loads, stores and atomics: count what each warp's request costs, watch for hazards, and move the data."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import SPACE_TAGS, Region, Space, Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.machine import atomics
from gpucourse.simt.machine.batch import Batch
from gpucourse.simt.memory.costs import SECTOR_BYTES
from gpucourse.simt.memory.patterns import Request
from gpucourse.simt.memory.storage import Memory
from gpucourse.simt.sanitizer.checkers import Watch
from gpucourse.simt.sanitizer.messages import HazardText

NO_MEMORY = Memory(np.zeros(0, np.uint8))


class AccessSite:
    """Serves one access of the source for one batch, and remembers the pattern and the memory of the last time."""

    def __init__(
        self, operation: Operation, dtype: np.dtype[Any], region: Region, update: atomics.Update | None, is_used: bool
    ) -> None:
        self._operation, self._dtype, self._region = operation, dtype, region
        self._update, self._is_used = update, is_used
        self._scale = dtype.itemsize.bit_length() - 1 if region.aligned else 0
        self._operations, self._is_load = (operation,), operation.kind is Op.LOAD
        self._lanes: Lanes | None = None
        self._offsets: Value = None
        self._lowest = self._highest = 0  # of the shifts that keep the present pattern inside the present memory
        self._shifts: list[int] = []  # of the visits with that pattern that are not counted yet
        self._memory = NO_MEMORY
        self._in_space: dict[Space, AccessSite] = {}

    def __call__(self, batch: Batch, lanes: Lanes, address: Value, *values: Value) -> Value:
        offsets, shift = address
        offsets, shift = (offsets + shift, 0) if shift.ndim else (offsets, int(shift))
        is_familiar = offsets is self._offsets and lanes is self._lanes and self._lowest <= shift <= self._highest
        if not is_familiar and not self._get_to_know(batch, lanes, offsets, shift):
            return self._in_parts(batch, lanes, offsets + shift, values)
        request, memory = self._request, self._memory
        batch.record((self._operations, lanes, offsets, shift))
        self._shifts.append(shift)
        if self._watch:
            stored = None if self._is_load or self._update else values[0]
            unwritten = self._watch.touch((self._operation, request, shift, stored), self._cell, batch.first_thread)
            if unwritten is not None and batch.knows_what_is_written:
                self._report_unwritten(batch, lanes, offsets + shift, unwritten)
        elements = memory.elements(self._dtype, self._scale)
        if self._is_load:
            return memory.read(elements, request, shift, self._scale)
        if not memory.is_watched:
            return self._change(elements, request, shift, values)
        indices = memory.flat(request, shift, self._scale)
        before = elements[indices].tobytes()
        result = self._change(elements, request, shift, values)
        if elements[indices].tobytes() != before:
            memory.is_watched, memory.changes = False, memory.changes + 1
        return result

    def _get_to_know(self, batch: Batch, lanes: Lanes, offsets: Value, shift: int) -> bool:
        """Take up another pattern or another memory. Return False if the lanes are not all in one memory."""
        self.count(batch)
        request = batch.run.patterns.request(lanes, offsets, self._operation.size)
        memory = batch.memory_at(self._operation.space, request.low + shift, request.high + shift)
        if memory is None:
            return False
        self._request: Request = request
        self._lanes, self._offsets, self._memory = lanes, offsets, memory
        self._lowest, self._highest = memory.start - request.low, memory.stop - request.high
        self._cell: int = batch.run.cell_sizes.get(self._region, 0)
        self._watch: Watch | None = batch.watches.get(memory) if self._cell else None
        batch.uncounted.add(self.count)
        return True

    def _change(self, elements: Value, request: Request, shift: int, values: tuple[Value, ...]) -> Value:
        if self._update is None:
            self._memory.write(elements, request, shift, self._scale, values[0])
            return ()
        lanes, indices = request.lanes, self._memory.flat(request, shift, self._scale)
        found = atomics.apply(self._update, elements, indices, list(map(lanes.flat, values)), self._is_used)
        return lanes.unflat(found) if self._is_used else self._dtype.type(0)

    def count(self, batch: Batch) -> None:
        """Add up the visits so far, which differ only in their shifts."""
        shifts, kind, space = self._shifts, self._operation.kind, self._operation.space
        if not shifts:
            return
        request, tally, self._shifts = self._request, batch.tallies.lines[self._operation.line], []
        if kind is Op.ATOMIC:
            tally["atomic_requests"] += len(shifts) * request.lanes.warps
            tally["atomic_collisions"] += len(shifts) * request.collisions
            if self._is_used:  # one that nobody looks at cannot order anything
                batch.run.spaces_with_atomics.add(space)
        if space not in ("global", "shared"):
            return
        if kind is not Op.ATOMIC:
            tally[f"{space}_{kind}_requests"] += len(shifts) * request.lanes.warps
        by_rest: dict[int, list[int]] = {}
        for shift in shifts:
            by_rest.setdefault(shift % SECTOR_BYTES, []).append(shift // SECTOR_BYTES)
        for rest, whole_sectors in by_rest.items():
            if space == "global":
                cost = request.sectors(rest, self._region.aligned)
                for footprint in batch.run.footprints[self._memory, kind]:
                    footprint.add(cost, whole_sectors)
                if kind is not Op.ATOMIC:
                    tally[f"global_{kind}_sectors"] += len(whole_sectors) * cost.count
            elif kind is not Op.ATOMIC:
                wavefronts, conflicts = request.wavefronts(rest)
                tally[f"shared_{kind}_wavefronts"] += len(whole_sectors) * wavefronts
                tally["bank_conflicts"] += len(whole_sectors) * conflicts

    def _in_parts(self, batch: Batch, lanes: Lanes, addresses: Value, values: tuple[Value, ...]) -> Value:
        """The lanes are not all in one memory. Those that are in none were out of bounds: they store nothing, and load 0."""
        result, generic = self._dtype.type(0), self._operation.space == "generic"
        for space, memory in batch.memories(self._operation.space):
            own = addresses - SPACE_TAGS[space] if generic else addresses
            inside = (own >= memory.start) & (own <= memory.stop - self._operation.size)
            if part := lanes.where(inside):
                found = (self._site_in(batch, space) if generic else self)(batch, part, (own, np.int64(0)), *values)
                result = result if isinstance(found, tuple) else np.where(inside, found, result)[()]
        return () if self._operation.kind is Op.STORE else result

    def _site_in(self, batch: Batch, space: Space) -> "AccessSite":
        if space not in self._in_space:
            operation = batch.run.variants.setdefault((self._operation, space), replace(self._operation, space=space))
            self._in_space[space] = AccessSite(operation, self._dtype, self._region, self._update, self._is_used)
        return self._in_space[space]

    def _report_unwritten(self, batch: Batch, lanes: Lanes, addresses: Value, unwritten: Value) -> None:
        if readers := lanes.where(unwritten):
            text = HazardText.UNWRITTEN_SHARED if self._operation.space == "shared" else HazardText.UNWRITTEN_LOCAL
            element = batch.run.element(self._operation, int(readers.flat(addresses)[0]))
            batch.report(
                "uninitialized",
                self._operation.line,
                readers,
                text,
                element=element,
                barrier=batch.run.program.spellings.barrier,
            )

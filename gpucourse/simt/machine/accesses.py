"""Loads, stores and atomics: move the data, tell the sanitizer, and count what each warp's request costs."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import SPACE_TAGS, Region, Space, Value
from gpucourse.simt.lanes import Lanes, run_starts
from gpucourse.simt.machine import atomics
from gpucourse.simt.machine.batch import Batch
from gpucourse.simt.memory.costs import SECTOR_BYTES, is_interleaved, log2
from gpucourse.simt.memory.patterns import AccessPattern
from gpucourse.simt.memory.storage import Memory
from gpucourse.simt.memory.used_bytes import UsedBytes
from gpucourse.simt.sanitizer.cells import CheckedAccess
from gpucourse.simt.sanitizer.checkers import Checker
from gpucourse.simt.sanitizer.messages import HazardText
from gpucourse.simt.sanitizer.sync_history import SignalEvent
from gpucourse.simt.sanitizer.uninitialized import GlobalInitCheck


class AccessSite:
    """Serves one access of the source for one batch, and remembers the pattern and the memory of the last time."""

    # `_bind` sets these.
    _pattern: AccessPattern
    _memory: Memory
    _checker: Checker | None
    _init_check: GlobalInitCheck | None
    _cell_size: int
    _is_signal: bool
    _min_shift: int  # of those that keep the pattern inside the memory
    _max_shift: int

    def __init__(
        self, operation: Operation, dtype: np.dtype[Any], region: Region, update: atomics.Update | None, is_used: bool
    ) -> None:
        """An atomic has an `update`, and `is_used` says whether the kernel looks at what it returns."""
        self._operation = operation
        self._operations = (operation,)
        self._is_load = operation.kind is Op.LOAD
        self._is_store = operation.kind is Op.STORE
        self._is_swap = update is atomics.swap_if_equal
        self._dtype = dtype
        self._region = region
        self._update = update
        self._is_used = is_used
        self._scale = log2(dtype.itemsize) if region.aligned else 0
        self._lanes: Lanes | None = None
        self._offsets: Value = None
        self._uncounted_shifts: list[int] = []
        self._in_space: dict[Space, AccessSite] = {}

    def __call__(self, batch: Batch, lanes: Lanes, address: Value, *values: Value) -> Value:
        offsets, shift = address
        if shift.ndim:
            offsets, shift = offsets + shift, 0
        else:
            shift = int(shift)
        is_bound = offsets is self._offsets and lanes is self._lanes and self._min_shift <= shift <= self._max_shift
        if not is_bound and not self._bind(batch, lanes, offsets, shift):
            return self._memory_by_memory(batch, lanes, offsets + shift, values)
        pattern, memory = self._pattern, self._memory
        batch.record((self._operations, lanes, offsets, shift))
        self._uncounted_shifts.append(shift)
        if self._checker:
            stored = values[0] if self._is_store else None
            time = batch.run.history.tick(batch.run.iterations)
            access = CheckedAccess(self._operation, pattern, shift, stored, self._cell_size, time)
            if self._is_signal and batch.run.history.is_kept:
                batch.run.history.add(self._signal(batch, shift, values), time)
            if self._operation.space == "shared" and (batch.async_copies.pending or self._operation.is_async):
                self._check_copies(batch, access)
            for part in self._by_outcome(batch, access, values) if self._is_swap else (access,):
                unwritten = self._checker.check(part, batch.first_thread)
                if unwritten is not None and batch.knows_what_is_written:
                    readers = lanes if part is access else part.pattern.lanes
                    self._report_unwritten(batch, readers, offsets + shift, unwritten)
        if self._init_check:
            self._check_global(batch, self._init_check, shift)
        elements = memory.elements(self._dtype, self._scale)
        if self._is_load:
            return memory.read(elements, pattern, shift, self._scale)
        if not memory.is_polled:
            return self._change(batch, elements, shift, values)
        indices = memory.flat_indices(pattern, shift, self._scale)
        before = elements[indices].tobytes()
        result = self._change(batch, elements, shift, values)
        if elements[indices].tobytes() != before:
            memory.mark_changed()
        return result

    def _bind(self, batch: Batch, lanes: Lanes, offsets: Value, shift: int) -> bool:
        """Take up another pattern or another memory. Return False if the lanes are not all in one memory."""
        self.count(batch)
        pattern = batch.run.patterns.pattern(lanes, offsets, self._operation.size)
        memory = batch.memory_at(self._operation.space, pattern.low + shift, pattern.high + shift)
        if memory is None:
            return False
        self._lanes = lanes
        self._offsets = offsets
        self._pattern = pattern
        self._memory = memory
        self._min_shift = memory.start - pattern.low
        self._max_shift = memory.stop - pattern.high
        self._cell_size = batch.run.cell_sizes.get(self._region, 0)
        self._checker = batch.checkers.get(memory) if self._cell_size else None
        self._init_check = batch.run.init_checks.get(memory)
        may_signal = batch.run.history.is_kept and self._operation.space in ("global", "shared")
        self._is_signal = may_signal and batch.run.program.code.outline.is_signal(self._operation)
        batch.uncounted.add(self.count)
        return True

    def _by_outcome(self, batch: Batch, swap: CheckedAccess, values: tuple[Value, ...]) -> list[CheckedAccess]:
        """Split a compare-and-swap that has yet to run: the lanes that will write, and those that will only read."""
        pattern, lanes, run = swap.pattern, swap.pattern.lanes, batch.run
        indices = self._memory.flat_indices(pattern, swap.shift, self._scale)
        elements, operands = self._memory.elements(self._dtype, self._scale), list(map(lanes.flat, values))
        writes = lanes.unflat(atomics.would_change(atomics.swap_if_equal, elements, indices, operands))
        if swap.site not in run.failed_swaps:
            run.failed_swaps[swap.site] = replace(swap.site, is_failed_swap=True)
        parts = []
        for site, condition in [(swap.site, writes), (run.failed_swaps[swap.site], ~writes)]:
            if own := lanes.where(condition):
                own_pattern = pattern if own is lanes else AccessPattern(own, pattern.offsets, pattern.size)
                parts.append(replace(swap, site=site, pattern=own_pattern))
        return parts

    def _signal(self, batch: Batch, shift: int, values: tuple[Value, ...]) -> SignalEvent:
        """What this access, which has yet to run, tells other threads and learns from them."""
        memory, lanes = self._memory, self._pattern.lanes
        first_byte = memory.start
        if self._operation.space == "shared":
            first_byte = SPACE_TAGS["shared"] + batch.blocks_before * memory.bytes_per_block
        indices = memory.flat_indices(self._pattern, shift, self._scale)
        changed = np.zeros(lanes.count, np.bool_)
        if not self._is_load:
            elements, operands = memory.elements(self._dtype, self._scale), list(map(lanes.flat, values))
            changed = atomics.would_change(self._update or atomics.exchange, elements, indices, operands)
        is_observed = batch.run.program.code.outline.is_observer(self._operation)
        return SignalEvent(batch.first_thread + lanes.ids, first_byte + (indices << self._scale), changed, is_observed)

    def _change(self, batch: Batch, elements: Value, shift: int, values: tuple[Value, ...]) -> Value:
        pattern, lanes = self._pattern, self._pattern.lanes
        if self._update is None:
            self._memory.write(elements, pattern, shift, self._scale, values[0])
            return ()
        indices = self._memory.flat_indices(pattern, shift, self._scale)
        apply = atomics.apply_backwards if batch.run.reverses_atomics else atomics.apply
        found = apply(self._update, elements, indices, list(map(lanes.flat, values)), self._is_used)
        return lanes.unflat(found) if self._is_used else self._dtype.type(0)

    def _memory_by_memory(self, batch: Batch, lanes: Lanes, addresses: Value, values: tuple[Value, ...]) -> Value:
        """Lanes that are in no memory were out of bounds: they store nothing, and load 0."""
        result = self._dtype.type(0)
        is_generic = self._operation.space == "generic"
        if self._is_store and (dropped := lanes.where(addresses < 0)):
            blocks = dropped.block[run_starts(dropped.block)].tolist()
            for root in self._region.roots:
                batch.dropped_stores[root].update(blocks)
        for space, memory in batch.memories(self._operation.space):
            own = addresses - SPACE_TAGS[space] if is_generic else addresses
            inside = (own >= memory.start) & (own <= memory.stop - self._operation.size)
            if part := lanes.where(inside):
                site = self._site_in(batch, space) if is_generic else self
                found = site(batch, part, (own, np.int64(0)), *values)
                if not self._is_store:
                    result = np.where(inside, found, result)[()]
        return () if self._is_store else result

    def _site_in(self, batch: Batch, space: Space) -> "AccessSite":
        if space not in self._in_space:
            resolved = replace(self._operation, space=space)
            resolved = batch.run.resolved_sites.setdefault((self._operation, space), resolved)  # one for all batches
            self._in_space[space] = AccessSite(resolved, self._dtype, self._region, self._update, self._is_used)
        return self._in_space[space]

    def _check_copies(self, batch: Batch, access: CheckedAccess) -> None:
        copies, pattern = batch.async_copies, access.pattern
        if early := copies.too_early(access):
            element = batch.run.name_element(self._operation, int(early.lanes.flat(pattern.offsets + access.shift)[0]))
            fields = {"element": element, "number": early.copy.line.number}
            cure = early.cure(batch.run.program.spellings)
            batch.report(
                "unfinished-copy", self._operation.line, early.lanes, HazardText.UNFINISHED_COPY, cure=cure, **fields
            )
        if self._operation.is_async:
            copies.start(access)

    def _check_global(self, batch: Batch, check: GlobalInitCheck, shift: int) -> None:
        pattern, run = self._pattern, batch.run
        only_stores = self._is_store or (self._update is atomics.exchange and not self._is_used)
        may_have_skipped_a_store = run.has_skipped
        if not only_stores and not may_have_skipped_a_store:
            unwritten = check.unwritten(pattern, shift, self._scale)
            if unwritten is not None and (readers := pattern.lanes.where(unwritten)):
                element = run.name_element(self._operation, int(readers.flat(pattern.offsets + shift)[0]))
                memset = run.program.spellings.memset
                text = HazardText.UNWRITTEN_ALLOCATION if memset else HazardText.UNWRITTEN_GLOBAL
                batch.report("uninitialized", self._operation.line, readers, text, element=element, memset=memset)
        if self._is_signal and run.program.code.outline.waits:
            self._check_flag(batch, check, shift)
        if not self._is_load:
            check.mark_written(pattern, shift, self._scale)

    def _check_flag(self, batch: Batch, check: GlobalInitCheck, shift: int) -> None:
        """A wait may begin before the signal that it waits for, even if it did not here. It would then read junk."""
        pattern, lanes, program = self._pattern, self._pattern.lanes, batch.run.program
        addresses, blocks = lanes.flat(pattern.offsets + shift), batch.blocks_before + lanes.block
        outline, signallers = program.code.outline, check.first_signalled_by
        if not outline.is_wait(self._operation):
            if not self._is_load and (unwritten := check.unwritten(pattern, shift, self._scale)) is not None:
                is_first = lanes.flat(unwritten)
                signallers.update(zip(addresses[is_first].tolist(), blocks[is_first].tolist(), strict=True))
            return
        may_be_ordered_otherwise = program.syncs_the_grid or len({wait.name for wait in outline.waits}) > 1
        if may_be_ordered_otherwise:
            return
        senders = np.array(list(map(signallers.get, addresses.tolist(), blocks.tolist())))
        if waiting := lanes.where(lanes.unflat(senders != blocks)):
            element = batch.run.name_element(self._operation, int(addresses[senders != blocks][0]))
            batch.report("uninitialized", self._operation.line, waiting, HazardText.UNSET_FLAG, element=element)

    def _report_unwritten(self, batch: Batch, lanes: Lanes, addresses: Value, unwritten: Value) -> None:
        # Where a store was out of bounds, that is why the array has gaps, and it has been reported.
        if excused := [block for root in self._region.roots for block in batch.dropped_stores[root]]:
            unwritten = lanes.unflat(lanes.flat(unwritten) & ~np.isin(lanes.block, excused))
        if readers := lanes.where(unwritten):
            operation, run = self._operation, batch.run
            text = HazardText.UNWRITTEN_LOCAL
            if operation.space == "shared":
                some_have_returned = batch.exited.reshape(batch.blocks, -1)[readers.block[0]].any()
                text = HazardText.UNWRITTEN_AFTER_A_RETURN if some_have_returned else HazardText.UNWRITTEN_SHARED
            element = run.name_element(operation, int(readers.flat(addresses)[0]))
            barrier = run.program.spellings.barrier
            batch.report("uninitialized", operation.line, readers, text, element=element, barrier=barrier)

    def count(self, batch: Batch) -> None:
        """Add up the accesses so far, which differ only in their shifts."""
        shifts = self._uncounted_shifts
        if not shifts:
            return
        self._uncounted_shifts = []
        kind, space = self._operation.kind, self._operation.space
        pattern, tally = self._pattern, batch.tallies.lines[self._operation.line]
        if kind is Op.ATOMIC:
            tally["atomic_requests"] += len(shifts) * pattern.lanes.warps
            tally["atomic_collisions"] += len(shifts) * pattern.collisions
        elif space in ("global", "shared"):
            tally[f"{space}_{kind}_requests"] += len(shifts) * pattern.lanes.warps

        if space == "global":
            if (used_bytes := batch.run.used_bytes) is not None:
                if (self._memory, kind) not in used_bytes:
                    used_bytes[self._memory, kind] = UsedBytes(self._memory, pattern.size)
                used_bytes[self._memory, kind].add(pattern, shifts)
            footprints = batch.run.footprints[self._memory]
            for remainder, sector_shifts in _by_remainder(shifts).items():
                cost = pattern.sectors(remainder, self._region.aligned)
                if kind is not Op.STORE:
                    footprints.loaded.add(cost, sector_shifts)
                if kind is not Op.LOAD:
                    footprints.stored.add(cost, sector_shifts)
                if kind is not Op.ATOMIC:
                    tally[f"global_{kind}_sectors"] += len(sector_shifts) * cost.count
        elif space == "shared" and kind is not Op.ATOMIC:
            interleaved = is_interleaved(batch.run.gpu, kind, pattern.size)
            for remainder, sector_shifts in _by_remainder(shifts).items():
                wavefronts, conflicts = pattern.wavefronts(remainder, interleaved)
                tally[f"shared_{kind}_wavefronts"] += len(sector_shifts) * wavefronts
                tally["bank_conflicts"] += len(sector_shifts) * conflicts


def _by_remainder(shifts: list[int]) -> dict[int, list[int]]:
    """The shifts in whole sectors, grouped by the bytes that are left over. Each group has one cost."""
    groups = defaultdict(list)
    for shift in shifts:
        groups[shift % SECTOR_BYTES].append(shift // SECTOR_BYTES)
    return groups

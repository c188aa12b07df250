"""Choose the cure for a race, from which threads touched which cells, and from where a barrier could stand."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import Ints
from gpucourse.simt.launch import Launch
from gpucourse.simt.outline import Construct
from gpucourse.simt.program import Program
from gpucourse.simt.sanitizer.access_log import Extremes, LogEntry
from gpucourse.simt.sanitizer.chain_races import unordered
from gpucourse.simt.sanitizer.conflicts import Conflict
from gpucourse.simt.sanitizer.happens_before import HappensBefore
from gpucourse.simt.sanitizer.messages import HazardText
from gpucourse.simt.sanitizer.sync_history import TICKS_PER_ITERATION, SyncHistory
from gpucourse.text.findings import Finding, sentences

EQUALITIES = {"==", "!=", "eq", "ne"}  # in a source, and in PTX


class RaceAdviser:
    def __init__(self, program: Program, launch: Launch, history: SyncHistory, loop_barriers: Collection[Line]) -> None:
        """`loop_barriers` are the lines of the barriers that a block passed more than once."""
        self._outline = program.code.outline
        self._spellings = program.spellings
        self._has_tiles = program.has_tiles
        self._has_fence = Op.FENCE in program.code.kinds
        self._launch = launch
        self._history = history
        self._loop_barriers = loop_barriers

    def advise(self, example: Conflict, in_its_block: Sequence[Conflict]) -> str:
        """The example's `one` is the access that gets the blame. `in_its_block` are its line's conflicts there."""
        if self._outline.is_generator_access(example.one) and self._outline.is_generator_access(example.other):
            return self._say(HazardText.ONE_STATE_EACH)
        blocks = self._launch.block_of(np.array([example.one_thread, example.other_thread]))
        in_one_block = len(set(blocks)) == 1
        if in_one_block:
            example = example.in_its_block(self._launch)
        rules = self._for_a_wait, self._for_a_missing_fence, self._for_many_writers, self._for_a_read_before_an_atomic
        for rule in rules:
            if advice := rule(example):
                return advice
        if not in_one_block:
            return self._between_blocks(example)
        advice = self._in_a_block(example, in_its_block)
        is_a_copy = any(site.is_async and site.kind is Op.STORE for site in (example.one, example.other))
        return sentences(advice, self._say(HazardText.A_COPY_LASTS)) if is_a_copy else advice

    def _say(self, text: HazardText, **fields: object) -> Finding:
        return text(**self._spellings._asdict(), **fields)

    # Threads that hand data over.

    def _for_a_wait(self, race: Conflict) -> str | None:
        if self._outline.is_wait(race.one) or self._outline.is_wait(race.other):
            return self._say(HazardText.WAIT_WITH_ATOMICS)
        return None

    def _for_a_missing_fence(self, race: Conflict) -> str | None:
        if not self._history.is_kept:
            return None
        entries = [entry for entry in race.entries if entry.site in (race.one, race.other)]
        if any(unordered(entries, self._order_with_fences, self._outline)):
            return None
        earlier = min(entries, key=lambda entry: entry.times.min()).site
        position, operations = self._outline.position(earlier), self._outline.operations
        for site in operations[position + 1 :] + operations[: position + 1]:
            if site in self._outline.signals and site.kind is not Op.LOAD:
                return self._say(HazardText.ADD_A_FENCE, signal=site.line.quoted)
        return None

    @cached_property
    def _order_with_fences(self) -> HappensBefore:
        return HappensBefore(self._history, self._launch, assume_fences=True)

    # Threads that write one cell.

    def _for_many_writers(self, race: Conflict) -> str | None:
        """In a scan or a tree each cell has one writer at a time, however much the line looks like a histogram's."""
        if race.one.kind is not Op.STORE or race.other.kind is Op.ATOMIC:
            return None
        on_cell = _on_example_cell(race)
        stores = next(entry for entry in on_cell if entry.site is race.one)
        loads = [entry for entry in on_cell if entry.site.kind is Op.LOAD]
        own_loads = [entry for entry in loads if self._is_read_first(entry, stores)]
        if self._is_only_added_to(on_cell):
            return self._say(HazardText.USE_AN_ATOMIC)
        in_one_step = len(np.unique(stores.times)) < len(stores.times)
        in_many_blocks = len(np.unique(self._launch.block_of(stores.threads))) > 1
        are_rivals = in_one_step or in_many_blocks
        if are_rivals and any(self._adds(entry.site, race.one) for entry in own_loads):
            return self._say(HazardText.USE_AN_ATOMIC)
        if are_rivals and any(self._claims(entry.site, race.one) for entry in own_loads):
            return self._say(HazardText.CLAIM_ATOMICALLY)
        if own_loads and are_rivals:
            return self._say(HazardText.UPDATE_ATOMICALLY)
        if are_rivals and (race.other is race.one or (not in_many_blocks and len(np.unique(stores.values)) > 1)):
            return self._say(HazardText.ONE_OFFSET_EACH if self._has_tiles else HazardText.ONE_WRITER)
        return None

    def _for_a_read_before_an_atomic(self, race: Conflict) -> str | None:
        if race.one.kind is not Op.LOAD:
            return None
        on_cell = {entry.site: entry for entry in _on_example_cell(race)}
        if self._is_read_first(on_cell[race.one], on_cell[race.other]):
            return self._say(HazardText.USE_WHAT_THE_ATOMIC_RETURNS)
        return None

    def _is_only_added_to(self, on_cell: list[LogEntry]) -> bool:
        """Whether each access to the cell is half of a `+=`, on one line or on several."""
        loads = [entry for entry in on_cell if entry.site.kind is Op.LOAD]
        stores = [entry for entry in on_cell if entry.site.kind is Op.STORE]
        return len(loads) == len(stores) and all(
            self._adds(load.site, store.site) and self._is_read_first(load, store) and _span(load) == _span(store)
            for load, store in zip(loads, stores, strict=True)
        )

    def _is_read_first(self, loads: LogEntry, stores: LogEntry) -> bool:
        """Whether the threads that change the cell are among those that have read it."""
        comes_first = self._outline.position(loads.site) < self._outline.position(stores.site)
        first_reader, last_reader = _span(loads)
        first_writer, last_writer = _span(stores)
        ends_in_time = self._has_tiles or last_writer <= last_reader  # of a tile's readers, the log has only the first
        return comes_first and first_reader <= first_writer and ends_in_time

    def _adds(self, load: Operation, store: Operation) -> bool:
        value = self._outline.stored_value(store)
        return value in self._outline.made_from(load, store) and value.kind in (Op.ADD_LIKE, Op.FMA_LIKE)

    def _claims(self, load: Operation, store: Operation) -> bool:
        """Whether the thread tests the cell for one value, and then stores another that does not come from it."""
        uses = self._outline.made_from(load, store)
        is_tested = any(own.kind is Op.COMPARISON and own.name in EQUALITIES for own in uses)
        return is_tested and self._outline.stored_value(store) not in uses

    # Threads in different blocks.

    def _between_blocks(self, race: Conflict) -> str:
        text = HazardText.BLOCKS_HAVE_NO_ORDER
        if race.other.kind is Op.ATOMIC:
            text = (
                HazardText.WRITE_IN_ANOTHER_LAUNCH if race.one.kind is Op.STORE else HazardText.READ_IN_A_LATER_LAUNCH
            )
        if self._has_fence:
            return sentences(self._say(text), self._say(HazardText.WHAT_A_FENCE_ORDERS))
        return self._say(text)

    # Threads in one block.

    def _in_a_block(self, race: Conflict, conflicts: Sequence[Conflict]) -> str:
        outline = self._outline
        around = outline.enclosing(race.one, race.other)
        loops = [construct for construct in around if construct.is_loop]
        may_sync_a_warp = self._launch.warps_per_block > 1 and not self._has_tiles
        in_one_warp = may_sync_a_warp and self._are_in_one_warp(conflicts)
        if in_one_warp and (branch := self._last_warp_branch(conflicts)):
            return self._say(HazardText.SYNC_THE_WARP, number=branch.test.line.number)

        same_line = race.one.line is race.other.line
        reads_first = race.other.kind is Op.LOAD and outline.position(race.other) < outline.position(race.one)
        if loops and (barrier := self._barrier_between(race, loops[-1])):
            advice = [self._say(HazardText.ADD_A_SECOND_BARRIER, number=barrier.line.number)]
            around = around[: around.index(loops[-1]) + 1]
        elif loops and self._is_between_iterations(race, conflicts, loops[-1]):
            advice = [self._say(HazardText.END_EACH_ITERATION, number=loops[-1].test.line.number)]
            around = around[: around.index(loops[-1]) + 1]
        elif same_line and reads_first:
            advice = [self._say(HazardText.READ_THEN_WRITE)]
            if loops and not self._barriers_in(loops[-1]):
                advice.append(self._say(HazardText.END_EACH_ITERATION_TOO, number=loops[-1].test.line.number))
        else:
            advice = [self._say(HazardText.ADD_A_BARRIER)]
            warps = self._launch.warp_of(np.array([race.one_thread, race.other_thread]))
            if len(set(warps)) == 1:
                advice.append(self._say(HazardText.A_WARP_ORDERS_NOTHING))

        divergent = [construct for construct in around if outline.may_diverge(construct)]
        if uneven_loops := [construct for construct in divergent if construct.is_loop]:
            number = uneven_loops[0].test.line.number
            if race.one.kind is Op.LOAD:  # and so the other is an atomic
                return self._say(HazardText.READ_ATOMICALLY, number=number)
            if not _writes_a_cell_again(race):
                return self._say(HazardText.NO_BARRIER_IN_THIS_LOOP, number=number)
            return sentences(*advice, self._say(HazardText.MAKE_THE_LOOP_EVEN, number=number))
        if divergent:
            advice.append(self._say(HazardText.KEEP_IT_OUT_OF_THE_IF, number=divergent[0].test.line.number))
        if in_one_warp:
            advice.append(self._say(HazardText.A_SYNCWARP_IS_ENOUGH))
        return sentences(*advice)

    def _is_between_iterations(self, race: Conflict, conflicts: Sequence[Conflict], loop: Construct) -> bool:
        """Whether the line races with the rest of this loop only from one iteration to another."""
        outline = self._outline
        for conflict in (race, *conflicts):
            if loop in outline.enclosing(conflict.one, conflict.other):
                upper, lower = sorted([outline.position(conflict.one), outline.position(conflict.other)])
                has_inner_loop = any(operation.kind is Op.ITERATION for operation in outline.operations[upper:lower])
                if has_inner_loop or _races_in_one_iteration(conflict):
                    return False
        return True

    def _are_in_one_warp(self, conflicts: Sequence[Conflict]) -> bool:
        threads = np.concatenate([_threads_that_meet(conflict) for conflict in conflicts])
        return len(np.unique(self._launch.warp_of(threads))) == 1

    def _last_warp_branch(self, conflicts: Sequence[Conflict]) -> Construct | None:
        """An `if` that only some threads enter, with several steps in it: a loop, or lines that race with each other."""
        for conflict in conflicts:
            around = self._outline.enclosing(conflict.one, conflict.other)
            for depth, construct in enumerate(around):
                has_a_loop = any(inner.is_loop for inner in around[depth:])
                has_steps = has_a_loop or conflict.one.line is not conflict.other.line
                if has_steps and not construct.is_loop and self._outline.may_diverge(construct):
                    return construct
        return None

    def _barriers_in(self, loop: Construct) -> list[Operation]:
        barriers = [operation for operation in self._outline.operations if operation.kind is Op.BARRIER]
        repeated = [barrier for barrier in barriers if barrier.line in self._loop_barriers]
        return [barrier for barrier in repeated if loop in self._outline.enclosing(barrier)]

    def _barrier_between(self, race: Conflict, loop: Construct) -> Operation | None:
        position = self._outline.position
        upper, lower = sorted([position(race.one), position(race.other)])
        return next((barrier for barrier in self._barriers_in(loop) if upper < position(barrier) < lower), None)


def _span(entry: LogEntry) -> tuple[int, int]:
    """The lowest and the highest thread. A long log keeps these, and few of those between."""
    return int(entry.threads.min()), int(entry.threads.max())


def _on_example_cell(race: Conflict) -> list[LogEntry]:
    entries = [entry.only(entry.cells == race.cell) for entry in race.entries]
    return [entry for entry in entries if len(entry.cells)]


def _writes_a_cell_again(race: Conflict) -> bool:
    """A tree does. A loop that moves each element once does not."""
    cells = race.entry_of(race.one).cells
    return len(np.unique(cells)) < len(cells)


def _threads_that_meet(conflict: Conflict) -> Ints:
    """Those at the cells that both sites touch, and not all in one thread."""
    one, other = conflict.entry_of(conflict.one), conflict.entry_of(conflict.other)
    cells, threads = np.append(one.cells, other.cells), np.append(one.threads, other.threads)
    distinct_cells, group = np.unique(cells, return_inverse=True)
    extremes = Extremes.of(threads, group, len(distinct_cells))
    has_both_sites = np.isin(distinct_cells, np.intersect1d(one.cells, other.cells))
    is_met = has_both_sites & (extremes.low != extremes.high)
    return threads.compress(is_met[group])


def _races_in_one_iteration(conflict: Conflict) -> bool:
    """Whether a thread writes what another touches before any loop has gone round."""
    one, other = conflict.entry_of(conflict.one), conflict.entry_of(conflict.other)
    writers = dict(zip(_cells_by_iteration(one), one.threads.tolist(), strict=True))
    readers = zip(_cells_by_iteration(other), other.threads.tolist(), strict=True)
    return any(writers.get(key, thread) != thread for key, thread in readers)


def _cells_by_iteration(entry: LogEntry) -> list[tuple[int, int]]:
    iterations: Ints = entry.times // TICKS_PER_ITERATION
    return list(zip(entry.cells.tolist(), iterations.tolist(), strict=True))

"""Blocks that run side by side, and the state that goes when they have finished."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from gpucourse.simt.errors import Line
from gpucourse.simt.ir.types import Ints, Mask, Region, Space, Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.launch import coordinates
from gpucourse.simt.machine.recorder import Journal
from gpucourse.simt.machine.run import Run
from gpucourse.simt.machine.tallies import Tallies
from gpucourse.simt.memory.storage import LocalMemory, Memory
from gpucourse.simt.program import round_up
from gpucourse.simt.samples import GAP, Sample
from gpucourse.simt.sanitizer.checkers import LocalWatch, SharedWatch
from gpucourse.text.findings import Sentences


class Batch:
    def __init__(self, run: Run, numbers: Ints, first_turn: int, tallies: Tallies, sampled: Collection[int]) -> None:
        """`numbers` are the blocks', in rows. `first_turn` is how many blocks have run before them."""
        program, launch = run.program, run.launch
        everyone = run.patterns.everyone((*numbers.shape, *reversed(launch.block)), run.blocks_run is not None)
        layout = everyone.layout
        self.run, self.numbers, self.everyone, self.tallies = run, numbers, everyone, tallies
        self.blocks, self.first_turn, self.first_thread = (
            numbers.size,
            first_turn,
            first_turn * launch.threads_per_block,
        )
        self.sites = [make() for make in program.code.sites]
        self.uncounted: set[Callable[[Batch], None]] = set()  # each adds a site's latest visits to the tallies
        self.steps: defaultdict[Lanes, int] = defaultdict(int)  # taken lately, by each set of lanes
        self._block_steps = np.zeros(numbers.shape, np.float32)
        self.knows_what_is_written = True
        self.depth = 0  # of recursion
        self._shared = Memory(np.zeros(self.blocks * run.shared_bytes, np.uint8), each_block=run.shared_bytes)
        frame = round_up(program.local.size)
        local = [region for region in program.accessed if region.space in ("local", "generic")]
        unit = max([1, *(size if region.aligned else frame for region in local for size in program.accessed[region])])
        self.local = LocalMemory(layout, frame, unit)
        self.local_watch = LocalWatch(self.local, program, launch, run.race_reports)
        self.watches = run.watches | {
            self._shared: SharedWatch(self._shared, program, launch, run.race_reports, run.patterns, first_turn),
            self.local: self.local_watch,
        }
        self._memories: dict[Space | None, list[Memory]] = {
            "global": run.allocations,
            "shared": [self._shared],
            "local": [self.local],
            "constant": [Memory(program.constants)],
        }
        threads = launch.threads_per_block
        places = {number: place for place, number in enumerate(numbers.reshape(-1).tolist()) if number in sampled}
        run.samples |= {number: Sample(place * threads, threads) for number, place in places.items()}
        self._journal = Journal(layout, {place: run.samples[number] for number, place in places.items()})
        self.record = self._journal.record
        self._indices: dict[tuple[str, int], Value] = {}

    @cached_property
    def exited(self) -> Mask:
        return np.zeros(self.everyone.count, np.bool_)

    def end_threads(self, lanes: Lanes) -> None:
        if not lanes.is_everyone:
            self.exited[lanes.ids] = True

    def index(self, name: str, axis: int) -> Value:
        """threadIdx, blockIdx, blockDim or gridDim along one axis, for everyone."""
        if (name, axis) not in self._indices:
            extent = self.run.launch.block if name in ("threadIdx", "blockDim") else self.run.launch.grid
            if name.endswith("Dim"):
                value = np.array(extent[axis])
            elif name == "threadIdx":
                value = np.arange(extent[axis]).reshape([-1 if k == 4 - axis else 1 for k in range(5)])
            else:
                value = coordinates(self.numbers, extent)[axis]
                value = value[:1] if (value == value[:1]).all() else value
                value = (value[:, :1] if (value == value[:, :1]).all() else value)[..., None, None, None]
            self._indices[name, axis] = np.int32(value.item() if value.size == 1 else value)
        return self._indices[name, axis]

    def split(self, lanes: Lanes, test: Value) -> tuple[Lanes | None, Lanes | None]:
        """The lanes that pass a test, and the others. A split that comes again gives the same objects."""
        mask, count = lanes.live(test)
        if count in (0, lanes.count):
            return (lanes, None) if count else (None, lanes)
        layout, known = lanes.layout, self.run.patterns.splits
        key = (lanes, mask.shape, np.packbits(mask).tobytes()) if layout is layout.whole else None
        if key and (sides := known.get(key)):
            return sides
        others = ~mask if lanes.mask is None else lanes.mask ^ mask
        sides = Lanes(layout, mask, lanes, count), Lanes(layout, others, lanes, lanes.count - count)
        return known.keep(key, sides, mask.size) if key else sides

    def memories(self, space: Space | None) -> Iterator[tuple[Space, Memory]]:
        for own, memories in self._memories.items():
            if own and space in (own, "generic"):
                yield from ((own, memory) for memory in memories)

    def memory_at(self, space: Space | None, low: int, high: int) -> Memory | None:
        return next((m for m in self._memories.get(space, ()) if m.start <= low and high <= m.stop), None)

    def memories_of(self, regions: Collection[Region]) -> set[Memory]:
        """Those that the regions may lie in."""
        arrays = self.run.arguments.placements
        starts = {arrays[root].address for region in regions for root in region.roots if root in arrays}
        return {
            memory
            for region in regions
            for space, memory in self.memories(region.space)
            if space != "global" or not region.roots or any(memory.start <= start < memory.stop for start in starts)
        }

    def order_blocks(self, passing: Mask | None) -> None:
        """Order all earlier accesses before all later ones, within each `passing` block, or within each block."""
        for watch in self.watches.values():
            watch.barrier(self.first_turn, passing)

    def who(self, lanes: Lanes, position: int = 0) -> tuple[int, int]:
        """The thread and the block of one of the lanes."""
        return int(lanes.thread[position]), int(self.numbers.flat[lanes.block[position]])

    def name_first(self, lanes: Lanes) -> str:
        return self.run.launch.name_thread(*self.who(lanes))

    def report(self, kind: str, line: Line, culprits: Lanes, text: Sentences, /, **fields: Any) -> None:
        self.run.hazards.report(kind, line, culprits.count, self.who(culprits), text, **fields)

    def note_skip(self, lanes: Lanes, iterations: int, stores_on_chip: bool) -> None:
        self.record(((GAP,), lanes, None, 0))
        self.run.longest_skip = max(self.run.longest_skip, iterations)
        self.knows_what_is_written &= not stores_on_chip
        for sample in self._journal.samples:
            sample.has_gaps = True

    def settle(self) -> None:
        """Catch up on the bookkeeping that was put off. A long loop calls this now and then."""
        for count in self.uncounted:
            count(self)
        for lanes, steps in self.steps.items():
            self._block_steps += steps * lanes.warps_of_blocks
        self.steps.clear()
        self._journal.settle()
        self.run.tick()

    def finish(self) -> None:
        self.order_blocks(None)
        self.settle()
        self.run.block_steps.append((self.numbers, self._block_steps))

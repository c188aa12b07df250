"""Which accesses are ordered before which others, in a kernel that hands data over through memory.

    the writer:  data[i] = x  ->  threadfence  ->  an atomic changes the flag
                                                              |
    the reader:                               an atomic finds that change  ->  y = data[i]

The fence *publishes* all that is ordered before it. A signal that changes an address *releases* there what has been
published, and a later signal that looks at that address *acquires* it. A barrier or a syncwarp pools both what is
ordered and what is published, so one thread may signal, or wait, for its whole block. The reader needs no fence of its
own: NVIDIA's threadFenceReduction sample has none.

A vector clock for each thread would take threads x threads numbers. So the history becomes a graph instead, in which a
node stands for all that came before its parents, and "is ordered before" means "is an ancestor of".
"""

import heapq
from collections import defaultdict

import numpy as np

from gpucourse.simt.ir.types import Ints, Mask
from gpucourse.simt.launch import Launch
from gpucourse.simt.sanitizer.sync_history import BarrierEvent, FenceEvent, SignalEvent, SyncHistory, SyncwarpEvent

Node = int  # a node's parents have lower numbers than it has
NOTHING = 0  # the node that nothing comes before
NEVER = np.iinfo(np.int64).max  # in place of a node that nothing comes after
TARGETS_PER_SEARCH = 1024


class _ThreadNodes:
    """A node for each thread of a block. After a barrier they all have the same one."""

    def __init__(self) -> None:
        self.common = NOTHING
        self.own: dict[int, Node] = {}

    def __getitem__(self, thread: int) -> Node:
        return self.own.get(thread, self.common)

    def __setitem__(self, thread: int, node: Node) -> None:
        self.own[thread] = node


class _BlockKnowledge:
    """What is ordered before each thread of a block, and how much of that has been published, and how far."""

    def __init__(self) -> None:
        self.ordered = _ThreadNodes()
        self.for_block = _ThreadNodes()
        self.for_grid = _ThreadNodes()

    def layers(self) -> tuple[_ThreadNodes, ...]:
        return self.ordered, self.for_block, self.for_grid


class _NodeIndex:
    """The node that each owner, a thread or a block, got at each event in which it took part."""

    def __init__(self, events: int) -> None:
        self._stride = events + 1
        self._added: list[tuple[int, Node]] = [(-1, NOTHING), (NEVER, NEVER)]  # so that every search finds a row

    def add(self, owner: int, event: int, node: Node) -> None:
        self._added.append((owner * self._stride + event, node))

    def finish(self) -> None:
        self._keys, self._nodes = np.array(sorted(self._added)).T.copy()

    def before(self, owners: Ints, events: Ints) -> Ints:
        rows = self._keys.searchsorted(owners * self._stride + events) - 1
        return np.where(self._keys[rows] // self._stride == owners, self._nodes[rows], NOTHING)

    def at_or_after(self, owners: Ints, events: Ints) -> Ints:
        rows = self._keys.searchsorted(owners * self._stride + events)
        return np.where(self._keys[rows] // self._stride == owners, self._nodes[rows], NEVER)

    def at(self, owners: Ints, events: Ints) -> Ints:
        keys = owners * self._stride + events
        rows = self._keys.searchsorted(keys)
        return np.where(self._keys[rows] == keys, self._nodes[rows], NEVER)


class HappensBefore:
    def __init__(self, history: SyncHistory, launch: Launch, assume_fences: bool = False) -> None:
        """With `assume_fences`, it is as if a threadfence came before every signal."""
        self._launch = launch
        self._assume_fences = assume_fences
        self._times = np.array([*history.times, NEVER])
        self._parents: list[tuple[Node, ...]] = [()]
        self._blocks: defaultdict[int, _BlockKnowledge] = defaultdict(_BlockKnowledge)
        self._released_to_grid: dict[int, Node] = {}  # by address
        self._released_to_block: dict[tuple[int, int], Node] = {}  # by address and block
        self._of_threads = _NodeIndex(len(history.events))
        self._of_blocks = _NodeIndex(len(history.events))
        self._of_releases = _NodeIndex(len(history.events))
        for number, event in enumerate(history.events):
            match event:
                case BarrierEvent():
                    self._barrier(number, event)
                case SyncwarpEvent():
                    self._syncwarp(number, event)
                case FenceEvent():
                    for thread in event.threads.tolist():
                        self._fence(number, thread, event.reaches_grid)
                case SignalEvent():
                    self._signal(number, event)
        for index in (self._of_threads, self._of_blocks, self._of_releases):
            index.finish()

    # Questions. An access is known by its thread and its time.

    def node_before(self, threads: Ints, times: Ints) -> Ints:
        """The node for all that is ordered before each access."""
        events, blocks = self._times.searchsorted(times), self._launch.block_of(threads)
        return np.maximum(self._of_threads.before(threads, events), self._of_blocks.before(blocks, events))

    def node_after(self, threads: Ints, times: Ints) -> Ints:
        """The first node that each access is ordered before."""
        events, blocks = self._times.searchsorted(times), self._launch.block_of(threads)
        return np.minimum(self._of_threads.at_or_after(threads, events), self._of_blocks.at_or_after(blocks, events))

    def release_node(self, threads: Ints, times: Ints) -> Ints:
        """A signal itself needs no fence: it comes before whoever sees it. So the last block may reset the counter."""
        events = self._times.searchsorted(times)
        return np.where(self._times[events] == times, self._of_releases.at(threads, events), NEVER)

    def leads_to(self, sources: Ints, targets: Ints) -> Mask:
        """For each pair, whether the source is the target or one of its ancestors."""
        found: Mask = sources == targets
        is_open = sources < targets
        nodes = len(self._parents)
        pairs, pair_of_row = np.unique(targets[is_open] * nodes + sources[is_open], return_inverse=True)
        _, target_starts = np.unique(pairs // nodes, return_index=True)
        answers: list[bool] = []
        for part in np.split(pairs, target_starts[::TARGETS_PER_SEARCH])[1:]:
            answers += self._search((part % nodes).tolist(), (part // nodes).tolist())
        found[is_open] = np.array(answers, np.bool_)[pair_of_row]
        return found

    def _search(self, sources: list[Node], targets: list[Node]) -> list[bool]:
        """Walk back from all the targets at once. Each has a bit, which every node hands to its parents."""
        bit_of = {target: 1 << index for index, target in enumerate(set(targets))}
        descendants = dict(bit_of)
        earliest = min(sources)
        latest_first = sorted(-target for target in bit_of)  # a heap
        while latest_first:
            node = -heapq.heappop(latest_first)
            for parent in self._parents[node]:
                if parent in descendants:
                    descendants[parent] |= descendants[node]
                elif parent >= earliest:
                    descendants[parent] = descendants[node]
                    heapq.heappush(latest_first, -parent)
        pairs = zip(sources, targets, strict=True)
        return [bool(descendants.get(source, 0) & bit_of[target]) for source, target in pairs]

    # The graph.

    def _new_node(self, *parents: Node) -> Node:
        self._parents.append(parents)
        return len(self._parents) - 1

    def _barrier(self, number: int, event: BarrierEvent) -> None:
        for block in event.blocks.tolist():
            knowledge = self._blocks[block]
            for layer in knowledge.layers():
                if layer.own or layer is knowledge.ordered:
                    layer.common = self._new_node(layer.common, *layer.own.values())
                    layer.own = {}
            self._of_blocks.add(block, number, knowledge.ordered.common)

    def _syncwarp(self, number: int, event: SyncwarpEvent) -> None:
        groups = defaultdict(list)
        warps = self._launch.warp_of(event.threads)
        for thread, warp, mask in zip(event.threads.tolist(), warps.tolist(), event.masks.tolist(), strict=True):
            groups[warp, mask].append(thread)
        for threads in groups.values():
            knowledge = self._blocks[threads[0] // self._launch.threads_per_block]
            for layer in knowledge.layers():
                if layer.own or layer is knowledge.ordered:
                    pooled = self._new_node(*{layer[thread] for thread in threads})
                    layer.own.update(dict.fromkeys(threads, pooled))
            for thread in threads:
                self._of_threads.add(thread, number, knowledge.ordered[thread])

    def _fence(self, number: int, thread: int, reaches_grid: bool) -> None:
        knowledge = self._blocks[thread // self._launch.threads_per_block]
        published = knowledge.for_grid if reaches_grid else knowledge.for_block
        node = self._new_node(knowledge.ordered[thread])
        knowledge.ordered[thread] = published[thread] = node
        self._of_threads.add(thread, number, node)

    def _signal(self, number: int, event: SignalEvent) -> None:
        turns = zip(event.threads.tolist(), event.addresses.tolist(), event.changed.tolist(), strict=True)
        for thread, address, changed in turns:
            if event.is_observed:
                self._acquire(number, thread, address)
            if changed and self._assume_fences:
                self._fence(number, thread, reaches_grid=True)
            if changed:
                self._release(number, thread, address)

    def _acquire(self, number: int, thread: int, address: int) -> None:
        block = thread // self._launch.threads_per_block
        from_grid = self._released_to_grid.get(address, NOTHING)
        if from_grid == NOTHING:
            return
        from_block = self._released_to_block.get((address, block), NOTHING)
        knowledge = self._blocks[block]
        knowledge.ordered[thread] = self._new_node(knowledge.ordered[thread], from_grid, from_block)
        self._of_threads.add(thread, number, knowledge.ordered[thread])
        # What another thread has published can be handed on without a second fence.
        knowledge.for_grid[thread] = self._new_node(knowledge.for_grid[thread], from_grid)
        if from_block != NOTHING:
            knowledge.for_block[thread] = self._new_node(knowledge.for_block[thread], from_block)

    def _release(self, number: int, thread: int, address: int) -> None:
        """What earlier signals released there stays, so the last to add to a counter acquires from all the others."""
        block = thread // self._launch.threads_per_block
        knowledge = self._blocks[block]
        node = self._new_node(self._released_to_grid.get(address, NOTHING), knowledge.for_grid[thread])
        self._released_to_grid[address] = node
        self._of_releases.add(thread, number, node)
        if knowledge.for_block[thread] != NOTHING:
            earlier = self._released_to_block.get((address, block), NOTHING)
            self._released_to_block[address, block] = self._new_node(earlier, knowledge.for_block[thread])

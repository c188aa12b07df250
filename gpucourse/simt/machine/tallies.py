"""The counters while they are counted. Most follow from how many warps and threads ran each basic block."""

from collections import defaultdict
from typing import Any

from gpucourse.simt.errors import Line
from gpucourse.simt.lanes import Tally
from gpucourse.simt.program import Code

Counts = defaultdict[Line, defaultdict[str, Tally]]


Snapshot = dict[tuple[int, object], Tally]


class Tallies:
    def __init__(self, code: Code) -> None:
        self._blocks = code.blocks
        self.warps: list[Tally] = [0] * len(code.blocks)
        self.threads: list[Tally] = [0] * len(code.blocks)
        self.lines: Counts = defaultdict(lambda: defaultdict(int))

    def snapshot(self) -> Snapshot:
        return {(id(table), key): table[key] + 0 for table, key in self._entries()}

    def repeat_since(self, snapshot: Snapshot, times: int) -> None:
        """Count all that has happened since a snapshot so many times more."""
        for table, key in self._entries() if times else ():
            table[key] += times * (table[key] - snapshot.get((id(table), key), 0))

    def _entries(self) -> list[tuple[Any, Any]]:
        entries: list[tuple[Any, Any]] = [(own, counter) for own in self.lines.values() for counter in own]
        return entries + [(table, at) for table in (self.warps, self.threads) for at in range(len(table))]

    def finish(self) -> Counts:
        for block, warps, threads in zip(self._blocks, self.warps, self.threads, strict=True):
            for each, visitors in [(block.per_warp, warps), (block.per_thread, threads)]:
                for (line, counter), count in each.items():
                    self.lines[line][counter] += count * visitors
        return self.lines

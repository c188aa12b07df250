"""Gather faults into one report for each line and kind."""

from dataclasses import dataclass
from typing import Any

from gpucourse.simt.errors import Line
from gpucourse.simt.launch import Launch, coordinates
from gpucourse.simt.results import Hazard
from gpucourse.text.findings import Sentences


@dataclass
class _Entry:
    count: int
    thread: int
    block: int
    message: str


class HazardLog:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._entries: dict[tuple[Line, str], _Entry] = {}

    def report(
        self, kind: str, line: Line, count: int, who: tuple[int, int], text: Sentences, /, **fields: Any
    ) -> None:
        """Add `count` occurrences, the first by `who`: a thread and its block."""
        thread, block = who
        entry = self._entries.get((line, kind))
        total = count + (entry.count if entry else 0)
        # The example is the earliest in the lowest block, however the blocks were batched.
        if entry is None or block < entry.block:
            message = text(who=self._launch.name_thread(thread, block), **fields)
            entry = self._entries[line, kind] = _Entry(0, thread, block, message)
        entry.count = total

    def collect(self) -> tuple[Hazard, ...]:
        hazards = [
            Hazard(
                kind,
                line.number,
                line.text.strip(),
                coordinates(entry.thread, self._launch.block),
                coordinates(entry.block, self._launch.grid),
                entry.count,
                entry.message,
                line.header,
            )
            for (line, kind), entry in self._entries.items()
        ]
        return tuple(sorted(hazards, key=lambda hazard: (hazard.header, hazard.line, hazard.kind, hazard.source)))

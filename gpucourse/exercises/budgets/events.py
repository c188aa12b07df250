"""Walk the events of a trace's sample blocks, for the budgets to count."""

from collections.abc import Iterator

import numpy as np

from gpucourse.exercises.focus import Focus
from gpucourse.exercises.verdict_texts import Said
from gpucourse.simt import Trace
from gpucourse.simt.errors import Line
from gpucourse.simt.samples import Event


def events_of(t: Trace) -> Iterator[tuple[int, Event]]:
    """Everything that the sample blocks did, each event with its block."""
    return ((block, event) for block, sample in t.samples.items() for event in sample.events)


def accesses_of(t: Trace, kind: str, space: str = "global", array: int | None = None) -> Iterator[tuple[int, Event]]:
    """`array` is a position among the kernel's array arguments, whatever the learner calls them."""
    for block, event in events_of(t):
        if event.addresses is None or event.operation.space != space or event.operation.kind != kind:
            continue
        if array is None or int(event.addresses[0]) in t.arrays[array].span:
            yield block, event


def first_warp_on(t: Trace, line: Line, view: str, only_block: int | None = None) -> tuple[str, Focus]:
    """A sentence that names the first warp to run a line, in any block or in a given one, and where to see that."""
    for block, event in events_of(t):
        if event.operation.line is line and only_block in (None, block):
            thread = int(event.threads[0])
            return Said.FIRST_WARP(who=t.launch.name_thread(thread, block)), Focus(view, block, thread, line.number)
    return "", Focus("lines", line=line.number)


def warps_in(t: Trace, event: Event) -> int:
    return len(np.unique(event.threads // t.warp_size))

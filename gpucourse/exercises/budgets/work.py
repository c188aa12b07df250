"""Budgets on how the work is done, and how evenly lanes, threads and blocks share it."""

from collections import Counter
from typing import Literal

import numpy as np

from gpucourse.exercises.budgets.budget import Budget, Measured
from gpucourse.exercises.budgets.events import accesses_of, events_of, first_warp_on, warps_in
from gpucourse.exercises.focus import Focus
from gpucourse.exercises.verdict_texts import Said
from gpucourse.simt import Trace
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.memory.costs import WORD_BYTES
from gpucourse.text.findings import sentences
from gpucourse.text.language import tr

MAX_SCALAR_BYTES = 8


def _first_idle_thread(t: Trace, line: Line) -> tuple[int, int] | None:
    """The block and the number of the first thread that waits while its warp runs a line."""
    everyone = np.arange(t.launch.threads_per_block)
    for block, (operation, threads, _) in events_of(t):
        if operation.kind is Op.STEP and operation.line is line:
            in_running_warps = everyone[np.isin(everyone // t.warp_size, threads // t.warp_size)]
            idle = np.setdiff1d(in_running_warps, threads)
            if idle.size:
                return block, int(idle[0])
    return None


def efficient(target: float, advice: str = "") -> Budget:
    """A least warp efficiency, from 0 to 1.

    >>> efficient(0.85).rule
    'Warp efficiency is at least 85%.'
    """

    def measure(t: Trace) -> Measured:
        lost_steps = {line: t.warp_size * own.warp_steps - own.lane_steps for line, own in t.by_line.items()}
        line = max(lost_steps, key=lost_steps.__getitem__)
        culprit: str = Said.LANES_LOST(line=line.quoted, share=t.by_line[line].warp_efficiency)
        focus = Focus("lines", line=line.number)
        if idle := _first_idle_thread(t, line):
            block, thread = idle
            culprit = sentences(culprit, Said.ONE_THAT_WAITS(who=t.launch.name_thread(thread, block)))
            focus = Focus("steps", block, thread, line.number)
        return Measured(t.counters.warp_efficiency, culprit, focus)

    rule = tr("Warp efficiency is at least {target:.0%}.", target=target)
    return Budget(tr("Warp efficiency"), measure, target, advice, at_least=True, style=".1%", rule=rule)


def warp_iterations(target: int, advice: str, rule: str) -> Budget:
    def measure(t: Trace) -> Measured:
        by_line: Counter[Line] = Counter()
        for _, event in events_of(t):
            if event.operation.kind is Op.ITERATION:
                by_line[event.operation.line] += warps_in(t, event)
        if not by_line:
            return Measured(0, "")
        line = max(by_line, key=by_line.__getitem__)
        count = by_line[line]
        who, focus = first_warp_on(t, line, "steps")
        return Measured(by_line.total(), sentences(Said.MOST_ON_LINE(count=count, line=line.quoted), who), focus)

    return Budget(tr("Loop tests, over all warps"), measure, target, advice, rule=rule)


def _busiest_thread(t: Trace, kind: str, space: str, distinct: bool) -> Measured:
    counts: Counter[tuple[int, int]] = Counter()
    lines: dict[tuple[int, int], Line] = {}
    seen = set()
    for block, (operation, threads, addresses) in accesses_of(t, kind, space):
        assert addresses is not None
        # A vector, such as a float4, counts as one element for each of its words.
        elements = operation.size // WORD_BYTES if operation.size > MAX_SCALAR_BYTES else 1
        for thread, address in zip(threads.tolist(), addresses.tolist(), strict=True):
            if not distinct or (thread, block, address) not in seen:
                seen.add((thread, block, address))
                counts[thread, block] += elements
                lines[thread, block] = operation.line
    if not counts:
        return Measured(0, "")
    thread, block = max(counts, key=counts.__getitem__)
    line = lines[thread, block]
    culprit = Said.BUSIEST_THREAD(who=t.launch.name_thread(thread, block), line=line.quoted)
    return Measured(counts[thread, block], culprit, Focus("steps", block, thread, line.number))


def stores_per_thread(target: int, advice: str = "", rule: str = "") -> Budget:
    """Catches a kernel in which a few threads do everyone's work.

    >>> stores_per_thread(1).rule
    'No thread writes more than one element.'
    """
    if target == 1:
        usual = tr("No thread writes more than one element.")
    else:
        usual = tr("No thread writes more than {target} elements.", target=target)
    return Budget(
        tr("Elements written by the busiest thread"),
        lambda t: _busiest_thread(t, "store", "global", distinct=True),
        target,
        advice,
        rule=rule or usual,
    )


def loads_per_thread(space: Literal["global", "shared"], target: int, advice: str, rule: str) -> Budget:
    what = tr("Global loads by the busiest thread") if space == "global" else tr("Shared loads by the busiest thread")
    return Budget(what, lambda t: _busiest_thread(t, "load", space, distinct=False), target, advice, rule=rule)


def busiest_block(target: float, advice: str, rule: str) -> Budget:
    """Catches a kernel that leaves whole blocks idle, and so on a GPU whole SMs."""

    def measure(t: Trace) -> Measured:
        loads = Counter({0: 0})
        for block, event in accesses_of(t, "load"):
            loads[block] += len(event.threads)
        block = max(loads, key=loads.__getitem__)
        share = loads[block] / max(1, loads.total())
        return Measured(share, Said.BUSIEST_BLOCK(block=t.launch.name_block(block)), Focus("sms"))

    return Budget(tr("Share of the loads in the busiest block"), measure, target, advice, style=".0%", rule=rule)


def uses(kinds: set[Op], what: str, advice: str, rule: str) -> Budget:
    def measure(t: Trace) -> Measured:
        return Measured(sum(event.operation.kind in kinds for _, event in events_of(t)), "", Focus("lines"))

    return Budget(what, measure, 1, advice, at_least=True, rule=rule)

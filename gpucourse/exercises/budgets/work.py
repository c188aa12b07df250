"""Budgets on how the work is done, and how evenly lanes, threads and blocks share it."""

import math
from collections import Counter, defaultdict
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
FP16_BYTES = 2
WARP_SIZE = 32  # of the card that the lessons' exercises run on
SUMS_AND_PRODUCTS = {Op.ADD_LIKE, Op.MULTIPLY_LIKE, Op.FMA_LIKE}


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
        return Measured(t.counters.warp_efficiency, culprit, focus, (line,))

    rule = tr("Warp efficiency is at least {target:.0%}.", target=target)
    return Budget(
        tr("Warp efficiency"), measure, target, advice, at_least=True, style=".1%", rule=rule, causes=("divergence",)
    )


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
        culprit = sentences(Said.MOST_ON_LINE(count=count, line=line.quoted), who)
        return Measured(by_line.total(), culprit, focus, (line,))

    return Budget(tr("Loop tests, over all warps"), measure, target, advice, rule=rule)


def _busiest_thread(t: Trace, kind: str, space: str, distinct: bool, array: int | None = None) -> Measured:
    counts: defaultdict[tuple[int, int], Counter[Line]] = defaultdict(Counter)
    seen = set()
    for block, (operation, threads, addresses) in accesses_of(t, kind, space, array):
        assert addresses is not None
        # A vector, such as a float4, counts as one element for each of its words.
        elements = operation.size // WORD_BYTES if operation.size > MAX_SCALAR_BYTES else 1
        for thread, address in zip(threads.tolist(), addresses.tolist(), strict=True):
            for element in range(address, address + elements * WORD_BYTES, WORD_BYTES):
                if not distinct or (thread, block, element) not in seen:
                    seen.add((thread, block, element))
                    counts[thread, block][operation.line] += 1
    if not counts:
        return Measured(0, "")
    thread, block = max(counts, key=lambda who: counts[who].total())
    by_line = counts[thread, block]
    line = max(by_line, key=by_line.__getitem__)
    culprit = Said.BUSIEST_THREAD(who=t.launch.name_thread(thread, block), line=line.quoted)
    return Measured(by_line.total(), culprit, Focus("steps", block, thread, line.number), (line,))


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


def loads_per_thread(
    space: Literal["global", "shared"], target: int, advice: str, rule: str, array: int | None = None
) -> Budget:
    what = tr("Global loads by the busiest thread") if space == "global" else tr("Shared loads by the busiest thread")
    return Budget(
        what, lambda t: _busiest_thread(t, "load", space, distinct=False, array=array), target, advice, rule=rule
    )


def elements_per_thread(target: int, advice: str, rule: str) -> Budget:
    """It shows how evenly the threads share an input, so an element that one of them loads again counts once."""
    what = tr("Elements loaded by the busiest thread")
    return Budget(what, lambda t: _busiest_thread(t, "load", "global", distinct=True), target, advice, rule=rule)


def local_elements(target: int, advice: str, rule: str) -> Budget:
    what = tr("Elements of local arrays in one thread")
    return Budget(what, lambda t: _busiest_thread(t, "store", "local", distinct=True), target, advice, rule=rule)


def warps_share_the_rows(columns: int, passes: int = 1) -> list[Budget]:
    """For a launch with a warp for each row of its first array. In short rows, only a few lanes have anything to do."""
    if columns <= 2 * WARP_SIZE:
        return []
    share = passes * math.ceil(columns / WARP_SIZE)
    rule = "The warps share the rows: with long rows, no thread loads more than twice its share."
    return [loads_per_thread("global", 2 * share, tr("Give each row to a warp of its own."), rule, array=0)]


def no_fp16_arithmetic(advice: str) -> Budget:
    def measure(t: Trace) -> Measured:
        by_line: Counter[Line] = Counter()
        for _, (operation, threads, _) in events_of(t):
            if operation.kind in SUMS_AND_PRODUCTS and operation.unit == "fp32" and operation.size == FP16_BYTES:
                by_line[operation.line] += len(threads)
        if not by_line:
            return Measured(0, "")
        line = max(by_line, key=by_line.__getitem__)
        culprit = Said.MOST_ON_LINE(count=by_line[line], line=line.quoted)
        return Measured(by_line.total(), culprit, Focus("lines", line=line.number), (line,))

    return Budget(tr("Sums and products in FP16"), measure, 0, advice, rule="No sum or product is in FP16.")


def uses(kinds: set[Op], what: str, advice: str, rule: str) -> Budget:
    def measure(t: Trace) -> Measured:
        return Measured(sum(event.operation.kind in kinds for _, event in events_of(t)), "", Focus("lines"))

    return Budget(what, measure, 1, advice, at_least=True, rule=rule)

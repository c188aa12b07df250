"""Weigh one block's events so that, line by line, they add up to the counters of the launch's average block."""

from collections import Counter
from collections.abc import Sequence

from gpucourse.simt import Trace
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.samples import Event
from gpucourse.sm.events import Weights, live_warps_of_each


def line_factors(events: Sequence[Event], weights: Weights, t: Trace) -> dict[Line, float]:
    """For each line, the steps that the counters found in the average block, over those of the events."""
    recorded: Counter[Line] = Counter()
    for event, weight, warps in zip(events, weights, live_warps_of_each(events, t.warp_size), strict=True):
        if event.operation.kind is Op.STEP:
            recorded[event.operation.line] += weight * warps
    return {line: t.by_line[line].warp_steps / t.launch.blocks / steps for line, steps in recorded.items()}


def calibrated(events: Sequence[Event], weights: Weights, t: Trace) -> Weights:
    """Each event takes the factor of the statement that it belongs to."""
    factors = line_factors(events, weights, t)
    factor, scale = 1.0, []
    for event in events:
        if event.operation.kind is Op.STEP:
            factor = factors[event.operation.line]
        scale.append(factor)
    return weights * scale


def covered_steps(events: Sequence[Event], t: Trace) -> int:
    """The launch's warp steps on the lines that these events ran."""
    lines = {event.operation.line for event in events if event.operation.kind is Op.STEP}
    return sum(t.by_line[line].warp_steps for line in lines)

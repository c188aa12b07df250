"""Make one short block that stands for all the blocks of a launch.

It is a sample block with only a few iterations of each long loop. Every event has a weight: how many times, in the
launch's average block, the like of it happens. So a kernel's later phases count, and so do blocks unlike the sample.
Where an estimate skipped iterations that a whole trace's excerpt would have, they are made up from those before them.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt import Trace
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import Ints, Mask
from gpucourse.simt.samples import Event
from gpucourse.sm.chip import constant
from gpucourse.text.language import tr

Floats = NDArray[np.float64]
BUDGET = 900  # about so many instructions for each warp, which bounds the work of a replay
MAX_OVER_BUDGET = 8  # times, where loops cannot be cut any further. Beyond that the end is left out.
FREE = {Op.STEP, Op.MOVE, Op.RENAME, Op.LOOP, Op.ITERATION, Op.SETTING, Op.GAP}
# Kept at least: a cache line's worth of a simple loop, and of any other a first iteration and two like the rest.
FEWEST_SIMPLE, FEWEST_OTHER = 8, 3


@dataclass(frozen=True)
class Excerpt:
    events: Sequence[Event]
    weights: Floats
    threads: int
    whole: bool = True  # it reaches the end of the kernel
    unseen: float = 1  # the launch's steps over those on lines that the sample ran

    @property
    def warps(self) -> int:
        return -(-self.threads // WARP_SIZE)

    def rewritten(self, change: Callable[[Operation], Operation]) -> "Excerpt":
        """The same events, with other operations."""
        new: dict[Operation, Operation] = {}

        def renew(old: Operation) -> Operation:
            if old not in new:
                operands = tuple(
                    renew(operand) if isinstance(operand, Operation) else operand for operand in old.operands
                )
                new[old] = replace(change(old), operands=operands)
            return new[old]

        return replace(self, events=[event._replace(operation=renew(event.operation)) for event in self.events])


class LoopRun(NamedTuple):
    operation: Operation
    starts: list[int]  # of each iteration, and last of the test that ends the loop


class LongLoop(NamedTuple):
    """A run of a loop that may be cut short."""

    starts: Ints
    iterations: int  # with those that the record lacks
    is_simple: bool  # it holds no loop and no barrier


class Repeat(NamedTuple):
    """The events from `start` to `stop` come `times` more. Those from `previous` to `start` show how addresses move."""

    previous: int
    start: int
    stop: int
    times: int


def excerpt_of(t: Trace) -> Excerpt:
    if not t.samples:
        raise ValueError(
            tr("This trace kept no sample blocks, so there is nothing to replay. Leave sample_blocks out.")
        )
    events = _most_typical(t)
    threads = t.launch.threads_per_block
    keep, weights, repeats, whole = _abridge(events, threads, _long_loops(events, t))
    kept, weights = _with_repeats(events, weights, keep, repeats)
    weights, unseen = _calibrated(kept, weights, t)
    return Excerpt(
        kept, weights, threads, whole and events[-1].operation.kind is not Op.GAP if events else True, unseen
    )


def one_iteration_each(excerpt: Excerpt) -> Excerpt:
    """What a block would do if its loops' iterations went to other blocks."""
    events = list(compress(excerpt.events, ~_later_iterations(excerpt.events)))
    return Excerpt(events, np.ones(len(events)), excerpt.threads, excerpt.whole)


def stretched(excerpt: Excerpt, steps: float) -> Floats:
    """The weights for a block of so many warp steps, which differs from the average one in how long it loops."""
    later = _later_iterations(excerpt.events)
    each = np.multiply([event.operation.kind is Op.STEP for event in excerpt.events], _warps_at(excerpt.events))
    weights = np.where(later, excerpt.weights, np.maximum(excerpt.weights, 1))
    looping, once = (float(weights[part] @ each[part]) for part in (later, ~later))
    return weights * np.where(later, max(0, steps / excerpt.unseen - once) / (looping or 1), 1)


def _later_iterations(events: Sequence[Event]) -> Mask:
    """The events of all but the first iteration, in loops whose length is no constant."""
    later = np.zeros(len(events), np.bool_)
    for operation, starts in loop_runs(events):
        if len(starts) > 2 and not operation.size:
            later[starts[1] : starts[-1]] = True
    return later


def live_warps(threads: Ints) -> int:
    return 1 + int(np.count_nonzero(np.diff(threads // WARP_SIZE)))


def _warps_at(events: Sequence[Event]) -> list[int]:
    distinct = {id(event.threads): event.threads for event in events}
    counts = {key: live_warps(threads) for key, threads in distinct.items()}
    return [counts[id(event.threads)] for event in events]


def _most_typical(t: Trace) -> list[Event]:
    """Of the samples that ran the lines where the work is, the one nearest to where the work is done."""
    blocks = list(t.samples)
    if t.block_steps is None:
        return t.samples[blocks[0]].outline()
    known, steps = t.block_steps
    typical = float(np.average(steps, weights=steps))
    blocks.sort(key=lambda block: abs(np.log(max(1, steps[known.searchsorted(block)]) / typical)))
    best: tuple[float, list[Event]] = (-1, [])
    for block in blocks[:4]:
        events = t.samples[block].outline()
        lines = {event.operation.line for event in events if event.operation.kind is Op.STEP}
        covered = sum(t.by_line[line].warp_steps for line in lines) / t.counters.warp_steps
        best = max(best, (covered, events), key=lambda candidate: candidate[0])
        if covered > 0.95:
            break
    return best[1]


def loop_runs(events: Sequence[Event]) -> list[LoopRun]:
    """Inner loops come first."""
    runs: list[LoopRun] = []
    latest: dict[Operation, LoopRun] = {}
    for position, (operation, _, _) in enumerate(events):
        if operation.kind is Op.ITERATION:
            if operation not in latest or events[position - 1].operation.kind is Op.LOOP:
                runs.append(LoopRun(operation, []))
                latest[operation] = runs[-1]
            latest[operation].starts.append(position)
    return sorted(runs, key=lambda run: run.starts[-1] - run.starts[0])


def _long_loops(events: list[Event], t: Trace) -> list[LongLoop]:
    """Inner loops come first. The counters tell how many iterations the gaps in a loop's record stand for."""
    is_gap = np.array([event.operation.kind is Op.GAP for event in events], np.bool_)
    is_local = np.array([event.operation.space == "local" for event in events], np.bool_)
    is_complex = np.array([event.operation.kind in (Op.LOOP, Op.BARRIER) for event in events], np.bool_)
    factors = _line_factors(events, np.ones(len(events)), t) if is_gap.any() else {}
    around = np.ones(len(events))  # the factor of the nearest loop around each event
    loops = []
    for operation, positions in reversed(loop_runs(events)):
        starts, factor = np.array(positions), factors.get(operation.line, 1)
        span, iterations = slice(starts[0], starts[-1]), len(starts) - 1
        in_registers = 0 < operation.size <= constant("full_unroll_trips") and is_local[span].any()
        if is_gap[span].any():
            iterations = max(iterations, round(len(starts) * factor / around[starts[0]]) - 1)
        if is_gap[span].any() or (iterations > FEWEST_OTHER and not in_registers):
            loops.append(LongLoop(starts, iterations, not is_complex[span].any()))
        around[span] = factor
    return loops[::-1]


def _abridge(events: list[Event], threads: int, loops: list[LongLoop]) -> tuple[Mask, Floats, list[Repeat], bool]:
    once = np.array([_rough_cost(event.operation) for event in events])
    once *= 0.2 + 0.8 * np.array(_warps_at(events)) / -(-threads // WARP_SIZE)
    is_gap = np.array([event.operation.kind is Op.GAP for event in events], np.bool_)
    allowance = float(BUDGET)
    while True:
        keep, weights, costs, repeats = np.ones(len(events), np.bool_), np.ones(len(events)), once.copy(), []
        for starts, iterations, is_simple in loops:
            span = slice(starts[0], starts[-1])
            gaps = (is_gap[span] & keep[span]).nonzero()[0]
            usable = int(starts.searchsorted(starts[0] + gaps[0], "right")) - 1 if len(gaps) else len(starts) - 1
            each = costs[starts[0] : starts[usable]][keep[starts[0] : starts[usable]]].sum() / max(1, usable)
            is_uneven = len(events[starts[max(0, usable - 1)]].threads) < 0.7 * len(
                events[starts[min(1, usable)]].threads
            )
            affordable = int(allowance / max(each, 1e-9))
            period = min(FEWEST_SIMPLE, 1 << max(0, usable.bit_length() - 2))  # two of them are on record
            wanted = min(iterations, affordable) // period * period
            is_extended = len(gaps) > 0 and not is_uneven and wanted > usable >= 2 * period
            shares = _shares(iterations, wanted if is_extended else usable, affordable, is_simple, is_uneven)
            if is_extended:
                shares = np.ones(iterations) if shares is None else shares
                times = -(-int(np.count_nonzero(shares)) // period) - 2
                shares[period : 2 * period] = shares[period:].sum() / (period * (1 + times))
                shares[2 * period :] = 0
                repeats.append(Repeat(starts[0], starts[period], starts[2 * period], times))
                costs[starts[period] : starts[2 * period]] *= 1 + times
            if shares is not None:
                weights[span] *= np.repeat(shares[: len(starts) - 1], np.diff(starts))
                keep[span] &= weights[span] > 0
        if costs[keep].sum() <= 1.2 * BUDGET or allowance < 32:
            fits = (costs * keep).cumsum() <= MAX_OVER_BUDGET * BUDGET
            return keep & fits, weights, repeats, bool(fits.all())
        allowance /= 2


def _with_repeats(
    events: list[Event], weights: Floats, keep: Mask, repeats: list[Repeat]
) -> tuple[list[Event], Floats]:
    """The events that are kept. Each access of a repeat moves on as far as it did the time before."""
    parts = {at: [(events[at], weights[at])] for at in keep.nonzero()[0].tolist()}
    for previous, start, stop, times in repeats:
        if stop - 1 not in parts:
            continue
        model = [pair for at in range(start, stop) for pair in parts.get(at, ())]
        before, after = _first_addresses(events[previous:start]), _first_addresses(events[start:stop])
        for turn in range(1, times + 1):
            for event, weight in model:
                if event.addresses is not None and event.operation in before and event.operation.space != "local":
                    shift = turn * (after[event.operation] - before[event.operation])
                    event = event._replace(addresses=np.abs(event.addresses + shift))
                parts[stop - 1].append((event, weight))
    pairs = [pair for part in parts.values() for pair in part]
    return [event for event, _ in pairs], np.array([weight for _, weight in pairs])


def _first_addresses(events: list[Event]) -> dict[Operation, int]:
    return {operation: int(addresses[0]) for operation, _, addresses in reversed(events) if addresses is not None}


def _rough_cost(operation: Operation) -> float:
    if operation.kind in FREE or operation.space == "local":
        return 0.02
    if operation.kind in (Op.MATH, Op.DIVIDE_LIKE, Op.SQRT_LIKE):
        return 4
    return 1 if operation.kind in (Op.LOAD, Op.STORE, Op.ATOMIC) else 0.25 if operation.unit == "int" else 0.5


def _shares(iterations: int, usable: int, affordable: int, is_simple: bool, is_uneven: bool) -> Floats | None:
    """For how many iterations each one stands. None if all are kept."""
    unit = FEWEST_SIMPLE if is_simple else int(constant("unroll")) if affordable >= 2 * constant("unroll") else 1
    count = min(usable, max(FEWEST_SIMPLE if is_simple else FEWEST_OTHER, affordable // unit * unit))
    if count in (0, iterations):
        return None
    shares = np.zeros(iterations)
    if is_uneven:  # lanes drop out as it goes, so take pieces from all over
        unit = min(unit, int(constant("unroll")))
        pieces = max(1, count // unit)
        for piece in range(pieces):
            start = int((piece + 0.5) * usable / pieces - unit / 2) // unit * unit
            shares[max(0, start) : start + unit] = 1
        return shares * (iterations / float(shares.sum()))
    first = unit if count >= 2 * unit else 0  # these also do what a compiler moves out of the loop
    shares[:first], shares[first:count] = 1, (iterations - first) / (count - first)
    return shares


def _line_factors(events: list[Event], weights: Floats, t: Trace) -> dict[Line, float]:
    """For each line, the steps that the counters found in the average block, over those of the events."""
    recorded: Counter[Line] = Counter()
    for (operation, _, _), weight, warps in zip(events, weights, _warps_at(events), strict=True):
        if operation.kind is Op.STEP:
            recorded[operation.line] += weight * warps
    return {line: t.by_line[line].warp_steps / t.launch.blocks / steps for line, steps in recorded.items()}


def _calibrated(events: list[Event], weights: Floats, t: Trace) -> tuple[Floats, float]:
    """Scale each line to the number of steps that the counters found on it."""
    factors, scale = _line_factors(events, weights, t), [1.0]
    for operation, _, _ in events:
        scale.append(factors[operation.line] if operation.kind is Op.STEP else scale[-1])
    seen = sum(t.by_line[line].warp_steps for line in factors)
    return weights * scale[1:], t.counters.warp_steps / seen if seen else 1

"""Limits on what a kernel may cost. Each counts what the hardware does, so it is the same on every machine and for every
way to spell the same idea."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from gpucourse.exercises.focus import Focus
from gpucourse.exercises.results import Verdict
from gpucourse.exercises.verdict_texts import Said
from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt import Trace
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.memory.costs import SECTOR_BYTES
from gpucourse.simt.results import COUNTERS
from gpucourse.simt.samples import Event
from gpucourse.sm import occupancy
from gpucourse.sm.blocks import BlockCode
from gpucourse.sm.cures import waits_for_loads
from gpucourse.sm.excerpts import Excerpt, live_warps
from gpucourse.text.findings import sentences
from gpucourse.text.language import later, tr
from gpucourse.text.spelling import amount, choose

Kind = Literal["load", "store", "atomic"]
COUNTER_NAMES = {
    "warp_steps": later("Warp steps"),
    "lane_steps": later("Lane steps"),
    "branches": later("Branches"),
    "divergent_branches": later("Divergent branches"),
    "global_load_requests": later("Global load requests"),
    "global_load_sectors": later("Global load sectors"),
    "global_store_requests": later("Global store requests"),
    "global_store_sectors": later("Global store sectors"),
    "shared_load_requests": later("Shared load requests"),
    "shared_load_wavefronts": later("Shared load wavefronts"),
    "shared_store_requests": later("Shared store requests"),
    "shared_store_wavefronts": later("Shared store wavefronts"),
    "bank_conflicts": later("Bank conflicts"),
    "atomic_requests": later("Atomic requests"),
    "atomic_collisions": later("Atomic collisions"),
    "barriers": later("Barriers"),
    "flops": later("Flops"),
    "fp64_flops": later("FP64 flops"),
    "tensor_flops": later("Flops on tensor cores"),
}


class Measured(NamedTuple):
    """A figure, the line and the threads that contribute most to it, and where to look. With no `focus`, the
    exercise's own picture shows it."""

    value: float
    culprit: str
    focus: Focus | None = None


@dataclass(frozen=True)
class Budget:
    """`rule` is the limit in words, as the exercise's text gives it. `advice` is for an answer that breaks it."""

    what: str
    measure: Callable[[Trace], Measured]
    target: float
    advice: str = ""
    at_least: bool = False
    style: str = ",.4g"
    rule: str = ""

    def judge(self, t: Trace) -> tuple[Verdict, Focus | None]:
        value, culprit, focus = self.measure(t)
        passed = value >= self.target if self.at_least else value <= self.target
        shown = [format(x, ",.0f" if x >= 1000 else self.style) for x in (value, self.target)]
        figures = (Said.AT_LEAST if self.at_least else Said.AT_MOST)(
            what=tr(self.what), found=shown[0], target=shown[1]
        )
        return Verdict("cost", passed, figures if passed else sentences(figures, culprit, tr(self.advice))), focus


def _events(t: Trace) -> Iterator[tuple[int, Event]]:
    return ((block, event) for block, sample in t.samples.items() for event in sample.events)


def _accesses(t: Trace, kind: str, space: str = "global", array: int | None = None) -> Iterator[tuple[int, Event]]:
    """`array` is a position among the kernel's array arguments, whatever the learner calls them."""
    for block, event in _events(t):
        if (event.operation.kind, event.operation.space) != (kind, space) or event.addresses is None:
            continue
        if array is None or int(event.addresses[0]) in t.arrays[array].span:
            yield block, event


def _first_on(t: Trace, line: Line, view: str) -> tuple[str, Focus]:
    block, event = next(((block, e) for block, e in _events(t) if e.operation.line is line), (None, None))
    if block is None or event is None:
        return "", Focus("lines", line=line.number)
    thread = int(event.threads[0])
    return Said.FIRST_WARP(who=t.launch.name_thread(thread, block)), Focus(view, block, thread, line.number)


def at_most(counter: str, target: float, advice: str = "", rule: str = "") -> Budget:
    """A limit on one of the trace's counters.

    >>> at_most("bank_conflicts", 0).what
    'Bank conflicts'
    """
    counter = choose(counter, COUNTERS, tr("counter"))
    views = {"bank_conflicts": "banks", "divergent_branches": "steps"}
    view = views.get(
        counter, "sectors" if counter.endswith("sectors") else "banks" if "wavefronts" in counter else "lines"
    )

    def measure(t: Trace) -> Measured:
        line = max(t.by_line, key=lambda line: getattr(t.by_line[line], counter))
        count, (who, focus) = getattr(t.by_line[line], counter), _first_on(t, line, view)
        culprit = sentences(Said.MOST_ON_LINE(count=count, line=line.quoted), who) if count else ""
        return Measured(getattr(t.counters, counter), culprit, focus)

    return Budget(COUNTER_NAMES[counter], measure, amount(target, tr("The target")), advice, rule=rule)


def efficient(target: float, advice: str = "") -> Budget:
    """A least warp efficiency, from 0 to 1.

    >>> efficient(0.85).rule
    'Warp efficiency is at least 85%.'
    """

    def measure(t: Trace) -> Measured:
        line = max(t.by_line, key=lambda line: WARP_SIZE * t.by_line[line].warp_steps - t.by_line[line].lane_steps)
        culprit: str = Said.LANES_LOST(line=line.quoted, share=t.by_line[line].warp_efficiency)
        everyone = np.arange(t.launch.threads_per_block)
        for block, (operation, threads, _) in _events(t):
            if operation.kind is Op.STEP and operation.line is line:
                idle = np.setdiff1d(everyone[np.isin(everyone // WARP_SIZE, threads // WARP_SIZE)], threads)
                if idle.size:
                    culprit = sentences(culprit, Said.ONE_THAT_WAITS(who=t.launch.name_thread(int(idle[0]), block)))
                    return Measured(
                        t.counters.warp_efficiency, culprit, Focus("steps", block, int(idle[0]), line.number)
                    )
        return Measured(t.counters.warp_efficiency, culprit, Focus("lines", line=line.number))

    rule = tr("Warp efficiency is at least {target:.0%}.", target=target)
    return Budget(tr("Warp efficiency"), measure, target, advice, at_least=True, style=".1%", rule=rule)


def warp_iterations(target: int, advice: str, rule: str) -> Budget:
    def measure(t: Trace) -> Measured:
        by_line: Counter[Line] = Counter()
        for _, (operation, threads, _) in _events(t):
            if operation.kind is Op.ITERATION:
                by_line[operation.line] += live_warps(threads)
        if not by_line:
            return Measured(0, "")
        ((line, count),) = by_line.most_common(1)
        who, focus = _first_on(t, line, "steps")
        return Measured(by_line.total(), sentences(Said.MOST_ON_LINE(count=count, line=line.quoted), who), focus)

    return Budget(tr("Loop tests, over all warps"), measure, target, advice, rule=rule)


def _busiest_thread(t: Trace, kind: str, space: str, distinct: bool) -> Measured:
    counts: Counter[tuple[int, int]] = Counter()
    lines: dict[tuple[int, int], Line] = {}
    seen = set()
    for block, (operation, threads, addresses) in _accesses(t, kind, space):
        assert addresses is not None
        for thread, address in zip(threads.tolist(), addresses.tolist(), strict=True):
            if not distinct or (thread, block, address) not in seen:
                seen.add((thread, block, address))
                counts[thread, block] += max(1, operation.size // 4) if operation.size > 8 else 1
                lines[thread, block] = operation.line
    if not counts:
        return Measured(0, "")
    (((thread, block), most),) = counts.most_common(1)
    line = lines[thread, block]
    culprit = Said.BUSIEST_THREAD(who=t.launch.name_thread(thread, block), line=line.quoted)
    return Measured(most, culprit, Focus("steps", block, thread, line.number))


def stores_per_thread(target: int, advice: str = "", rule: str = "") -> Budget:
    """Catches a kernel in which a few threads do everyone's work.

    >>> stores_per_thread(1).rule
    'No thread writes more than one element.'
    """
    usual = (
        tr("No thread writes more than one element.")
        if target == 1
        else tr("No thread writes more than {target} elements.", target=target)
    )
    return Budget(
        tr("Elements written by the busiest thread"),
        lambda t: _busiest_thread(t, "store", "global", True),
        target,
        advice,
        rule=rule or usual,
    )


def loads_per_thread(space: Literal["global", "shared"], target: int, advice: str, rule: str) -> Budget:
    what = tr("Global loads by the busiest thread") if space == "global" else tr("Shared loads by the busiest thread")
    return Budget(what, lambda t: _busiest_thread(t, "load", space, False), target, advice, rule=rule)


def waits_for_memory(target: int, advice: str, rule: str) -> Budget:
    """How often a warp stops for global memory. Loads that are in flight together cost one wait."""

    def measure(t: Trace) -> Measured:
        worst = Measured(0, "")
        for number, sample in t.samples.items():
            block = BlockCode(Excerpt(sample.events, np.ones(len(sample.events)), t.launch.threads_per_block)).block()
            for warp, program in enumerate(block.programs):
                if len(waits := waits_for_loads(program)) > worst.value:
                    lines = ", ".join(map(str, sorted({step.instruction.line.number for step in waits})))
                    worst = Measured(
                        len(waits), Said.WAITS_ON_LINES(who=t.launch.name_thread(warp * WARP_SIZE, number), lines=lines)
                    )
        return worst

    return Budget(tr("Waits for memory in one warp"), measure, target, advice, rule=rule)


def sectors_per_request(target: float, advice: str = "") -> Budget:
    """The worst line's average, so that harmless extra requests cannot dilute it. It is scaled to 4-byte elements.

    >>> sectors_per_request(5).rule
    'Requests to global memory take at most 5 sectors on average, on every line.'
    """

    def measure(t: Trace) -> Measured:
        sectors, requests = Counter[tuple[Line, Op]](), Counter[tuple[Line, Op]]()
        for kind in (Op.LOAD, Op.STORE):
            for _, (operation, threads, addresses) in _accesses(t, kind):
                assert addresses is not None
                sectors[operation.line, kind] += len(np.unique(threads // WARP_SIZE << 48 | addresses // SECTOR_BYTES))
                requests[operation.line, kind] += live_warps(threads) * max(1, operation.size // 4)
        if not requests:
            return Measured(0, "")
        line, kind = worst = max(requests, key=lambda key: sectors[key] / requests[key])
        who, focus = _first_on(t, line, "sectors")
        culprit = (Said.WORST_LOADS if kind is Op.LOAD else Said.WORST_STORES)(line=line.quoted)
        return Measured(sectors[worst] / requests[worst], sentences(culprit, who), focus)

    rule = tr("Requests to global memory take at most {target:g} sectors on average, on every line.", target=target)
    return Budget(tr("Sectors per request"), measure, target, advice, style=".3g", rule=rule)


def _tally(t: Trace, accesses: Iterator[tuple[int, Event]], count: Callable[[Event], float]) -> Measured:
    by_line: dict[Line, float] = {}
    for _, event in accesses:
        by_line[event.operation.line] = by_line.get(event.operation.line, 0) + count(event)
    if not by_line:
        return Measured(0, "", Focus("lines"))
    line = max(by_line, key=by_line.__getitem__)
    who, focus = _first_on(t, line, "lines")
    return Measured(
        sum(by_line.values()), sentences(Said.MOST_ON_LINE(count=round(by_line[line]), line=line.quoted), who), focus
    )


def global_accesses(kind: Kind, target: int, advice: str = "", rule: str = "", array: int | None = None) -> Budget:
    """Counts single elements, not a warp's requests: in all arrays, or in the one at that place among the arguments.

    >>> global_accesses("atomic", 8).what
    'Atomics in global memory, over all threads'
    """
    what = {
        "load": tr("Elements loaded from global memory, over all threads"),
        "store": tr("Elements stored to global memory, over all threads"),
        "atomic": tr("Atomics in global memory, over all threads"),
    }[kind]

    def measure(t: Trace) -> Measured:
        def elements(event: Event) -> int:
            assert event.addresses is not None
            size = next(
                (own.dtype.itemsize for own in t.arrays if int(event.addresses[0]) in own.span), event.operation.size
            )
            return len(event.threads) * max(1, event.operation.size // size)

        return _tally(t, _accesses(t, kind, array=array), elements)

    return Budget(what, measure, target, advice, rule=rule)


def load_requests_of(array: int, target: int, advice: str, rule: str) -> Budget:
    return Budget(
        tr("Load requests"),
        lambda t: _tally(t, _accesses(t, "load", array=array), lambda e: live_warps(e.threads)),
        target,
        advice,
        rule=rule,
    )


def shared_bytes_loaded(target: int, advice: str, rule: str) -> Budget:
    """Over all threads, so that four loads of 4 bytes count as one of 16 does."""
    return Budget(
        tr("Bytes loaded from shared memory, over all threads"),
        lambda t: _tally(t, _accesses(t, "load", "shared"), lambda event: len(event.threads) * event.operation.size),
        target,
        advice,
        rule=rule,
    )


def uses(kinds: set[Op], what: str, advice: str, rule: str) -> Budget:
    def measure(t: Trace) -> Measured:
        return Measured(sum(event.operation.kind in kinds for _, event in _events(t)), "", Focus("lines"))

    return Budget(what, measure, 1, advice, at_least=True, rule=rule)


def busiest_block(target: float, advice: str, rule: str) -> Budget:
    """Catches a kernel that leaves whole blocks idle, and so on a GPU whole SMs."""

    def measure(t: Trace) -> Measured:
        loads = Counter({0: 0})
        for block, event in _accesses(t, "load"):
            loads[block] += len(event.threads)
        ((block, most),) = loads.most_common(1)
        return Measured(
            most / max(1, loads.total()), Said.BUSIEST_BLOCK(block=t.launch.name_block(block)), Focus("sms")
        )

    return Budget(tr("Share of the loads in the busiest block"), measure, target, advice, style=".0%", rule=rule)


def shared_bytes(target: int, advice: str = "") -> Budget:
    """A limit on a block's shared memory.

    >>> shared_bytes(4096).rule
    'A block uses at most 4,096 bytes of shared memory.'
    """
    rule = tr("A block uses at most {target:,} bytes of shared memory.", target=target)
    return Budget(tr("Bytes of shared memory"), lambda t: Measured(t.shared_bytes, ""), target, advice, rule=rule)


def occupancy_on(gpu: str, target: float, advice: str) -> Budget:
    def measure(t: Trace) -> Measured:
        found = occupancy(gpu, t.launch.threads_per_block, shared=t.shared_bytes)
        return Measured(found.fraction, sentences(Said.SHARED_IN_A_BLOCK(size=t.shared_bytes), repr(found)))

    rule = tr("Occupancy on a {gpu} is {target:.0%}, with 32 registers a thread.", gpu=gpu, target=target)
    return Budget(tr("Occupancy"), measure, target, advice, at_least=True, style=".0%", rule=rule)

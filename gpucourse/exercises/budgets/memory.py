"""Budgets on a kernel's traffic to global and shared memory."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal

import numpy as np

from gpucourse.exercises.budgets.budget import Budget, Measured
from gpucourse.exercises.budgets.events import accesses_of, first_warp_on, warps_in
from gpucourse.exercises.focus import Focus
from gpucourse.exercises.verdict_texts import Said
from gpucourse.simt import Trace
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.memory.costs import SECTOR_BYTES, WORD_BYTES
from gpucourse.simt.samples import Event
from gpucourse.sm.blocks import BlockCode
from gpucourse.sm.diagnosis import waits_for_loads
from gpucourse.sm.representative import RepresentativeBlock
from gpucourse.text.findings import sentences
from gpucourse.text.language import tr

Kind = Literal["load", "store", "atomic"]
MIN_LANES = 16
CAUSES = {"load": ("repeated-load",), "store": (), "atomic": ("atomic-contention",)}


def waits_for_memory(target: int, advice: str, rule: str) -> Budget:
    """How often a warp stops for global memory. Loads that are in flight together cost one wait."""

    def measure(t: Trace) -> Measured:
        worst = Measured(0, "")
        for number, sample in t.samples.items():
            weights = np.ones(len(sample.events))
            whole = RepresentativeBlock(sample.events, weights, t.launch.threads_per_block, t.warp_size)
            block = BlockCode(whole).compile()
            for warp, program in enumerate(block.programs):
                waits = waits_for_loads(program)
                if len(waits) > worst.value:
                    lines = tuple(dict.fromkeys(step.instruction.line for step in waits))
                    numbers = ", ".join(map(str, sorted({line.number for line in lines})))
                    who = t.launch.name_thread(warp * t.warp_size, number)
                    worst = Measured(len(waits), Said.WAITS_ON_LINES(who=who, lines=numbers), lines=lines)
        return worst

    return Budget(tr("Waits for memory in one warp"), measure, target, advice, rule=rule, causes=("dependent-loads",))


def _sectors_fetched(t: Trace, event: Event) -> int:
    """Each warp fetches a sector once, however many of its lanes want it."""
    assert event.addresses is not None
    warps = event.threads // t.warp_size
    sectors = event.addresses // SECTOR_BYTES
    return len(set(zip(warps.tolist(), sectors.tolist(), strict=True)))


def sectors_per_request(target: float, advice: str = "", stores_only: bool = False) -> Budget:
    """The worst line's average, so that harmless extra requests cannot dilute it. It is scaled to 4-byte elements.

    >>> sectors_per_request(5).rule
    'Requests to global memory take at most 5 sectors on average, on every line.'
    """

    def measure(t: Trace) -> Measured:
        sectors: Counter[tuple[Line, Op]] = Counter()
        requests: Counter[tuple[Line, Op]] = Counter()
        for kind in [Op.STORE] if stores_only else [Op.LOAD, Op.STORE]:
            for _, event in accesses_of(t, kind):
                words_per_lane = max(1, event.operation.size // WORD_BYTES)
                sectors[event.operation.line, kind] += _sectors_fetched(t, event)
                requests[event.operation.line, kind] += warps_in(t, event) * words_per_lane
        if not requests:
            return Measured(0, "")
        averages = {key: sectors[key] / requests[key] for key in requests}
        line, kind = max(averages, key=averages.__getitem__)
        who, focus = first_warp_on(t, line, "sectors")
        template = Said.WORST_LOADS if kind is Op.LOAD else Said.WORST_STORES
        return Measured(averages[line, kind], sentences(template(line=line.quoted), who), focus, (line,))

    rule = tr("Requests to global memory take at most {target:g} sectors on average, on every line.", target=target)
    if stores_only:
        rule = tr("Stores to global memory take at most {target:g} sectors on average, on every line.", target=target)
    return Budget(tr("Sectors per request"), measure, target, advice, style=".3g", rule=rule, causes=("uncoalesced",))


def lanes_per_request(kind: Kind, space: str = "global", array: int | None = None, *, rule: str) -> Budget:
    """Catches a kernel that has few sectors or no conflicts only because few lanes work. Half a warp is enough, which
    leaves room for any ragged edge. A count of requests would also punish a second read of the same element."""

    def measure(t: Trace) -> Measured:
        lanes: Counter[Line] = Counter()
        requests: Counter[Line] = Counter()
        for _, event in accesses_of(t, kind, space, array):
            lanes[event.operation.line] += len(event.threads)
            requests[event.operation.line] += warps_in(t, event)
        if not requests:
            return Measured(t.warp_size, "")
        line = max(requests, key=lambda line: t.warp_size * requests[line] - lanes[line])
        culprit = Said.LANES_LOST(line=line.quoted, share=lanes[line] / (t.warp_size * requests[line]))
        _, focus = first_warp_on(t, line, "steps")
        return Measured(lanes.total() / requests.total(), culprit, focus, (line,))

    what, advice = tr("Lanes in an average request"), tr("Use all 32 lanes.")
    return Budget(what, measure, MIN_LANES, advice, at_least=True, style=".3g", rule=rule)


def _tally(
    t: Trace, accesses: Iterable[tuple[int, Event]], count: Callable[[Event], float], block: int | None = None
) -> Measured:
    """With a `block`, the accesses are all that block's."""
    by_line: dict[Line, float] = {}
    for _, event in accesses:
        by_line[event.operation.line] = by_line.get(event.operation.line, 0) + count(event)
    if not by_line:
        return Measured(0, "", Focus("lines"))
    line = max(by_line, key=by_line.__getitem__)
    who, focus = first_warp_on(t, line, "lines", block)
    culprit = sentences(Said.MOST_ON_LINE(count=round(by_line[line]), line=line.quoted), who)
    return Measured(sum(by_line.values()), culprit, focus, (line,))


def global_accesses(kind: Kind, target: int, advice: str = "", rule: str = "", array: int | None = None) -> Budget:
    """Counts single elements, not a warp's requests: in all arrays, or in the one at that position among the arguments.

    >>> global_accesses("atomic", 8).what
    'Atomics in global memory, over all threads'
    """
    what = {
        "load": tr("Elements loaded from global memory, over all threads"),
        "store": tr("Elements stored to global memory, over all threads"),
        "atomic": tr("Atomics in global memory, over all threads"),
    }[kind]

    def measure(t: Trace) -> Measured:
        return _tally(t, accesses_of(t, kind, array=array), partial(_elements_in, t))

    return Budget(what, measure, target, advice, rule=rule, causes=CAUSES[kind])


def accesses_per_block(kind: Literal["load", "atomic"], target: int, advice: str, rule: str) -> Budget:
    """Like `global_accesses`, for the block that makes most."""
    what = {
        "load": tr("Loads from global memory by the busiest block"),
        "atomic": tr("Atomics in global memory by the busiest block"),
    }[kind]

    def measure(t: Trace) -> Measured:
        by_block: defaultdict[int, list[tuple[int, Event]]] = defaultdict(list)
        for block, event in accesses_of(t, kind):
            by_block[block].append((block, event))
        elements = partial(_elements_in, t)
        busiest = max(by_block, key=lambda block: sum(elements(event) for _, event in by_block[block]), default=0)
        return _tally(t, by_block[busiest], elements, busiest)

    return Budget(what, measure, target, advice, rule=rule, causes=CAUSES[kind])


def _elements_in(t: Trace, event: Event) -> int:
    assert event.addresses is not None
    size = next((own.dtype.itemsize for own in t.arrays if int(event.addresses[0]) in own.span), event.operation.size)
    return len(event.threads) * max(1, event.operation.size // size)


def load_requests_of(array: int, target: int, advice: str, rule: str) -> Budget:
    return Budget(
        tr("Load requests"),
        lambda t: _tally(t, accesses_of(t, "load", array=array), lambda event: warps_in(t, event)),
        target,
        advice,
        rule=rule,
    )


def shared_bytes_loaded(target: int, advice: str, rule: str) -> Budget:
    """Over all threads, so that four loads of 4 bytes count as one of 16 does."""
    return Budget(
        tr("Bytes loaded from shared memory, over all threads"),
        lambda t: _tally(t, accesses_of(t, "load", "shared"), lambda event: len(event.threads) * event.operation.size),
        target,
        advice,
        rule=rule,
        causes=CAUSES["load"],
    )

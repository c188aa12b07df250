"""A budget on any one of a trace's counters."""

from gpucourse.exercises.budgets.budget import Budget, Measured
from gpucourse.exercises.budgets.events import first_warp_on
from gpucourse.exercises.verdict_texts import Said
from gpucourse.simt import Trace
from gpucourse.simt.results import COUNTERS
from gpucourse.text.findings import sentences
from gpucourse.text.language import later, tr
from gpucourse.text.spelling import amount, choose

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
CAUSES = {
    "divergent_branches": ("divergence",),
    "global_load_requests": ("repeated-load",),
    "global_load_sectors": ("uncoalesced", "repeated-load"),
    "global_store_sectors": ("uncoalesced",),
    "shared_load_wavefronts": ("bank-conflict",),
    "shared_store_wavefronts": ("bank-conflict",),
    "bank_conflicts": ("bank-conflict",),
    "atomic_requests": ("atomic-contention",),
    "atomic_collisions": ("atomic-contention",),
    "fp64_flops": ("float64",),
}


def _view_of(counter: str) -> str:
    if counter == "divergent_branches":
        return "steps"
    if counter.endswith("sectors"):
        return "sectors"
    if counter == "bank_conflicts" or counter.endswith("wavefronts"):
        return "banks"
    return "lines"


def at_most(counter: str, target: float, advice: str = "", rule: str = "") -> Budget:
    """A limit on one of the trace's counters.

    >>> at_most("bank_conflicts", 0).what
    'Bank conflicts'
    """
    counter = choose(counter, COUNTERS, tr("counter"))

    def measure(t: Trace) -> Measured:
        line = max(t.by_line, key=lambda line: getattr(t.by_line[line], counter))
        count = getattr(t.by_line[line], counter)
        who, focus = first_warp_on(t, line, _view_of(counter))
        culprit = sentences(Said.MOST_ON_LINE(count=count, line=line.quoted), who) if count else ""
        return Measured(getattr(t.counters, counter), culprit, focus, (line,))

    limit = amount(target, tr("The target"))
    return Budget(COUNTER_NAMES[counter], measure, limit, advice, rule=rule, causes=CAUSES.get(counter, ()))

"""Limits on what a kernel may cost. Each counts what the hardware does, so it is the same on every machine and for every
way to spell the same idea."""

from gpucourse.exercises.budgets.budget import Budget, Measured
from gpucourse.exercises.budgets.counters import at_most
from gpucourse.exercises.budgets.memory import (
    accesses_per_block,
    global_accesses,
    lanes_per_request,
    load_requests_of,
    sectors_per_request,
    shared_bytes_loaded,
    waits_for_memory,
)
from gpucourse.exercises.budgets.resources import occupancy_on, shared_bytes
from gpucourse.exercises.budgets.work import (
    efficient,
    elements_per_thread,
    loads_per_thread,
    local_elements,
    no_fp16_arithmetic,
    stores_per_thread,
    uses,
    warp_iterations,
    warps_share_the_rows,
)

__all__ = [
    "Budget",
    "Measured",
    "accesses_per_block",
    "at_most",
    "lanes_per_request",
    "local_elements",
    "no_fp16_arithmetic",
    "warps_share_the_rows",
    "efficient",
    "elements_per_thread",
    "global_accesses",
    "load_requests_of",
    "loads_per_thread",
    "occupancy_on",
    "sectors_per_request",
    "shared_bytes",
    "shared_bytes_loaded",
    "stores_per_thread",
    "uses",
    "waits_for_memory",
    "warp_iterations",
]

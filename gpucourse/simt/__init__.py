"""The warp engine: it runs a kernel in lockstep warps and records what each line did.

A front end turns the source into the typed code of `ir`. `lowering` makes basic blocks of that, and `machine` runs them
for many blocks of threads at a time, each value a NumPy array with one element for each active thread (`lanes`).
`memory` holds the bytes and knows what an access costs, and `sanitizer` finds the hazards. `tracing` joins them all.
"""

from gpucourse.simt.errors import HazardWarning, KernelError
from gpucourse.simt.results import Counters, Hazard, Trace

__all__ = ["Counters", "Hazard", "HazardWarning", "KernelError", "Trace"]

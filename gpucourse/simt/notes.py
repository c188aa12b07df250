"""What the engine says about a launch, other than its hazards and its refusals."""

from enum import unique

from gpucourse.text.findings import Sentences


@unique
class NoteText(Sentences):
    THREADS_ENDED = (
        "Line {number}, `{source}`, ended {threads}. A GPU does so in silence, unless the kernel is compiled with "
        "debug=True."
    )
    RAISED = "line {number}, {who}: {text}"
    RAISED_IN_HEADER = "line {number} of {header}, {who}: {text}"
    PRINTED_TOO_MUCH = "(The kernel printed over {limit:,} lines. The rest are left out.)"
    ESTIMATED = (
        "Estimated from {run:,} of {blocks:,} blocks. The arrays are unchanged, and hazards are those of the blocks "
        "that ran."
    )
    GLOBAL_HAS_CHANGED = (
        "`{name}` has changed, but `{kernel}` still uses the one from its first run, as it would on a GPU. "
        "Run the kernel's definition again to pick up the new one."
    )
    GLOBAL_ARRAY_HAS_CHANGED = (
        "The elements of `{name}` have changed, but `{kernel}` still uses those from its first run, as it would on a "
        "GPU: numba copies a global array when it compiles a kernel. Pass the array to the kernel as an argument."
    )
    INTERRUPTED = "`{name}` was interrupted, and its arrays are as they were before the launch."
    INTERRUPTED_IN_LOOP = (
        "`{name}` was interrupted, and its arrays are as they were before the launch. It was last in the loop on "
        "{line}. Check that every thread moves towards the end of that loop."
    )
    LONG_ESTIMATE = "Estimating {name}"
    LONG_RUN = "Running {name} (trace with estimate=True is quicker)"

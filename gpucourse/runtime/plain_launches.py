"""A plain launch, `kernel[grid, block](...)`, on the warp engine: a trace that keeps no detail."""

import os
import warnings

from gpucourse import hardware
from gpucourse.runtime.tracing import trace
from gpucourse.simt.launch import Launch, parse_launch
from gpucourse.simt.machine.run import MAX_ITERATIONS
from gpucourse.simt.results import Trace
from gpucourse.simt.tracing import DEFAULT_GPU, MAX_THREADS, Tracer
from gpucourse.text.spelling import whole_number


def plain_launch(configuration: object) -> Launch:
    """From what stands in the square brackets. A plain launch names no card, so it has the default card's limits."""
    return parse_launch(configuration, hardware.gpu(DEFAULT_GPU))


def run_on_the_engine(kernel: object, launch: Launch, *arguments: object) -> None:
    warn_of_notes(plain_tracer(kernel)[launch.grid, launch.block, 0, launch.dynamic_shared](*arguments))


def warn_of_notes(t: Trace) -> None:
    """A plain launch returns no trace in which to read them."""
    for note in t.notes:
        warnings.warn_explicit(note, UserWarning, f"<{t.name}>", 1)


def plain_tracer(kernel: object) -> Tracer:
    """A plain launch takes no options, so its limits come from the environment."""
    return trace(
        kernel,
        sample_blocks=(),
        max_threads=_limit("GPUCOURSE_MAX_THREADS", MAX_THREADS),
        max_iterations=_limit("GPUCOURSE_MAX_ITERATIONS", MAX_ITERATIONS),
    )


def _limit(variable: str, default: int) -> int:
    typed = os.environ.get(variable, "").strip()
    if not typed:
        return default
    return whole_number(int(typed) if typed.isdecimal() else typed, variable, 1)

"""`kernel[grid, block](...)` with no GPU.

The engine always runs it first, on copies. On the `warp` back end that is all. On the `simulator` back end numba's
simulator then runs it too, unless it could not; and the engine's values have the last word, as they are a GPU's.
"""

import os
import sys
import warnings
from collections.abc import Callable
from enum import unique
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from gpucourse import hardware
from gpucourse.frontends.numba.adapter import host, mode, simulator
from gpucourse.frontends.numba.adapter.kernels import python_function
from gpucourse.frontends.numba.adapter.simulator_runs import SimulatorFailed, simulate
from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.runtime.tracing import trace
from gpucourse.runtime.ufuncs import CudaUfunc
from gpucourse.simt.errors import Interrupted, KernelError, Line, OutOfBounds
from gpucourse.simt.launch import Launch, parse_launch
from gpucourse.simt.program import PYTHON_ITSELF, Fork
from gpucourse.simt.refusals import Refusal
from gpucourse.simt.sanitizer.messages import Remark
from gpucourse.simt.tracing import DEFAULT_GPU, Rehearsal
from gpucourse.text.findings import Sentences, code_of
from gpucourse.text.spelling import whole_number

VARIABLES = {name: f"GPUCOURSE_{name.upper()}" for name in ("max_threads", "max_iterations")}
# The beginnings of the names in numba.cuda that the simulator lacks, or gets wrong.
BEYOND_THE_SIMULATOR = (
    *("shfl_", "all_sync", "any_sync", "eq_sync", "ballot_sync", "match_", "syncwarp", "activemask", "lanemask_lt"),
    *("cg.", "libdevice.", "nanosleep", "ld", "st"),
)
# With these the simulator would only fail in its own way. It may still run a kernel with any other refusal.
FINAL = {
    Refusal.MISSPELT,
    Refusal.NOT_DEFINED,
    Refusal.MISSPELT_CUDA,
    Refusal.ARGUMENT_COUNT,
    Refusal.RETURNS_LOCAL_ARRAY,
}
# What the simulator spends, in lines of a kernel: on starting a thread, and on each thread at a barrier.
THREAD_COST, BARRIER_COST, MAX_COST = 60, 60, 8_000_000


@unique
class Notice(Sentences):
    LACKS = "gpucourse: `{name}` runs on the warp engine, because numba's simulator lacks cuda.{feature}."
    TOO_LARGE = "gpucourse: `{name}` runs on the warp engine, because this launch is too large for numba's simulator."
    FAILS = "gpucourse: `{name}` runs on the warp engine, because numba's simulator cannot run it as a GPU would."
    DIFFERS = (
        "gpucourse: `{name}` gets its values from the warp engine. They came out differently on numba's simulator, "
        "whose arithmetic and order of threads are not a GPU's."
    )
    UNCHECKED = "{refusal}\nnumba's simulator ran it all the same, with no checks."
    NO_SOURCE = "gpucourse: `{name}` ran with no checks, because its source cannot be read. Put it in a file or a cell."
    STOPPED = "`{name}` was interrupted, and its threads have been stopped."
    RAISED = "line {number} of {name}: `{source}`\n{message}"


def install(cuda: ModuleType, engine_only: bool) -> None:
    card = hardware.gpu(DEFAULT_GPU)
    limits = {
        "name": b"SIMULATOR",
        "compute_capability": card.capability,
        "WARP_SIZE": WARP_SIZE,
        "MULTIPROCESSOR_COUNT": card.device.sm_count,
        "MAX_THREADS_PER_BLOCK": card.limits.max_threads_per_block,
        "MAX_THREADS_PER_MULTI_PROCESSOR": card.limits.max_warps_per_sm * WARP_SIZE,
        "MAX_SHARED_MEMORY_PER_BLOCK": card.limits.max_shared_per_block_default_bytes,
    }
    host.add_host_names(cuda, limits)
    host.build_cuda_ufuncs_with(cuda, CudaUfunc)
    simulator.send_launches_to(partial(_configured, on_the_engine if engine_only else _on_the_simulator))
    if engine_only:
        mode.seed_generators_in_compiled_code()


def _configured(run: Callable[..., None], kernel: object, configuration: Any) -> Callable[..., None]:
    launch = parse_launch(configuration, hardware.gpu(DEFAULT_GPU))
    return partial(run, kernel, launch)


def on_the_engine(kernel: object, launch: Launch, *arguments: object) -> None:
    trace(kernel, sample_blocks=(), **_limits())[launch.grid, launch.block, 0, launch.dynamic_shared](*arguments)


def _limits() -> dict[str, Any]:
    limits = {}
    for option, variable in VARIABLES.items():
        if typed := os.environ.get(variable, "").strip():
            limits[option] = whole_number(int(typed) if typed.isdecimal() else typed, variable, 1)
    return limits


def _on_the_simulator(kernel: object, launch: Launch, *arguments: object) -> None:
    try:
        tracer = trace(kernel, sample_blocks=(), **_limits())
        job = tracer.prepare(launch, arguments)
    except KernelError as refusal:
        if refusal.code in {final.code for final in FINAL} or refusal.code == Refusal.LAUNCHED_DEVICE_FUNCTION.code:
            raise refusal.with_traceback(None) from None
        _unchecked(kernel, launch, arguments, refusal)
        return
    tracer.check_size(launch)
    if PYTHON_ITSELF not in job.program.library_names:
        _checked(kernel, tracer.rehearse(job), arguments)
        return
    # Someone is debugging. Say what the engine found, and let them look for themselves.
    try:
        rehearsal = tracer.rehearse(job, quietly=True)
    except KernelError as refusal:
        _warn(kernel, str(refusal), refusal.line)
        _simulate_or_raise(kernel, launch, arguments)
    else:
        _checked(kernel, rehearsal._replace(printed=""), arguments, is_debugged=True)


def _unchecked(kernel: object, launch: Launch, arguments: tuple[object, ...], refusal: KernelError) -> None:
    try:
        _simulate(kernel, launch, arguments)
    except SimulatorFailed as failure:
        is_the_cause = failure.place is not None and failure.place.lineno == refusal.line
        if not is_the_cause:
            _warn(kernel, str(refusal), refusal.line)
        raise (refusal.with_traceback(None) if is_the_cause else _brief(failure)) from None
    if refusal.code == Refusal.NO_SOURCE.code:  # nothing is wrong with the kernel
        _say_once(kernel, Notice.NO_SOURCE(name=vars(kernel)["__name__"]))
    else:
        _warn(kernel, Notice.UNCHECKED(refusal=refusal), refusal.line)


def _checked(kernel: object, rehearsal: Rehearsal, arguments: tuple[object, ...], is_debugged: bool = False) -> None:
    t, program = rehearsal.trace, rehearsal.job.program
    outside = next((hazard for hazard in t.hazards if hazard.kind == "out-of-bounds"), None)
    if outside and not is_debugged:
        print(rehearsal.printed, end="")
        raise OutOfBounds(outside.message, "", Line(t.name, outside.line, outside.source, outside.header))
    rehearsal.warn()
    ended = [note for note in t.notes if code_of(note) == Remark.THREADS_ENDED.code]
    notice = _reason_to_skip_the_simulator(rehearsal, is_debugged)
    if notice is None:
        may_not_end = any(
            isinstance(b.end, Fork) and b.end.enters and not b.end.enters.always_ends for b in program.code.blocks
        )
        most_lines = 20 * t.counters.lane_steps + 10_000 if may_not_end and not is_debugged else None
        try:
            _simulate(kernel, t.launch, arguments, most_lines)
        except SimulatorFailed as failure:
            if ended or outside:  # the kernel's own fault, which the simulator does well to raise
                raise _brief(failure) from None
            notice = Notice.FAILS(name=t.name)
        else:
            if t.hazards:  # then no values are the right ones
                return
            agree = all(_agree(*pair) for pair in rehearsal.job.arguments.results(program.written))
            notice, rehearsal = None if agree else Notice.DIFFERS(name=t.name), rehearsal._replace(printed="")
    if notice:
        _say_once(kernel, notice)
    for note in ended:
        _warn(kernel, note)
    rehearsal.commit()


def _reason_to_skip_the_simulator(rehearsal: Rehearsal, is_debugged: bool) -> str | None:
    t = rehearsal.trace
    if lacking := sorted(name for name in rehearsal.job.program.library_names if name.startswith(BEYOND_THE_SIMULATOR)):
        return Notice.LACKS(name=t.name, feature=lacking[0])
    counters, threads = t.counters, t.launch.threads_per_block
    cost = counters.lane_steps + threads * (THREAD_COST * t.launch.blocks + BARRIER_COST * counters.barriers)
    return Notice.TOO_LARGE(name=t.name) if cost > MAX_COST and not is_debugged else None


def _agree(simulated: Any, right: Any) -> bool:
    """To within what another order of rounding explains."""
    if right.dtype.names:
        return all(_agree(simulated[name], right[name]) for name in right.dtype.names)
    if right.dtype.kind not in "fc":
        return bool((simulated == right).all())
    share = max(1e-4, 8 * float(np.finfo(right.dtype).eps))
    largest = float(np.abs(right[np.isfinite(right)]).max(initial=0))
    return bool(np.allclose(simulated, right, share, share * largest / 10, equal_nan=True))


def _simulate(kernel: Any, launch: Launch, arguments: tuple[object, ...], most_lines: int | None = None) -> None:
    try:
        simulate(kernel, launch.grid, launch.block, launch.dynamic_shared, arguments, most_lines)
    except KeyboardInterrupt:
        raise Interrupted(Notice.STOPPED(name=kernel.__name__)) from None


def _simulate_or_raise(kernel: object, launch: Launch, arguments: tuple[object, ...]) -> None:
    try:
        _simulate(kernel, launch, arguments)
    except SimulatorFailed as failure:
        raise _brief(failure) from None


def _brief(failure: SimulatorFailed) -> Exception:
    """The same exception, with the kernel's line in place of a traceback through the simulator."""
    error, place = failure.error.with_traceback(None), failure.place
    if place:
        error.args = (Notice.RAISED(number=place.lineno, name=place.name, source=place.line, message=error),)
    vars(error)["_render_traceback_"] = lambda: f"{type(error).__name__}: {error}".splitlines()
    return error


def _say_once(kernel: object, notice: str) -> None:
    said = vars(kernel).setdefault("notices", set())
    if notice not in said:
        print(notice, file=sys.stderr)
        said.add(notice)


def _warn(kernel: object, message: str, line: int | None = None) -> None:
    function = python_function(kernel)
    warnings.warn_explicit(message, UserWarning, f"<{function.__name__ if function else kernel}>", line or 1)

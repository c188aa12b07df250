"""Find out whether junk from a shuffle matters.

A shuffle from a lane that does not take part, or that never set its value, gives junk, which a correct kernel may throw
away. So a launch with such a shuffle runs again with other junk. If its results change, the kernel has used the junk.
"""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from gpucourse.simt.arguments import element_name
from gpucourse.simt.batching import LaunchJob
from gpucourse.simt.errors import KernelError, Line
from gpucourse.simt.machine.run import KernelRun, OtherJunk
from gpucourse.simt.sanitizer.messages import HazardText

SPARE_ITERATIONS = 1000


def report_used_junk(job: LaunchJob, run: KernelRun, run_again: Callable[[LaunchJob], KernelRun]) -> None:
    """Add a hazard to `run` for each shuffle whose junk it has used."""
    explained = {(hazard.header, hazard.line) for hazard in run.hazards.collect() if hazard.kind == "warp-mask"}
    lines = [line for line in run.undefined_shuffles if (line.header, line.number) not in explained]
    # Junk may be the bound of a loop.
    limits = replace(job.limits, total_iterations=2 * run.iterations + SPARE_ITERATIONS)

    def effect_of(changed: Collection[Line]) -> str | None:
        for junk in OtherJunk:
            other_junk = dict.fromkeys(changed, junk)
            again = replace(job, arguments=job.arguments.afresh(), limits=limits, printed=[], other_junk=other_junk)
            try:
                effect = _difference(run, run_again(again))
            except KernelError:
                effect = HazardText.JUNK_STEERS()
            if effect:
                return effect
        return None

    if not lines or not (joint_effect := effect_of(lines)):
        return
    effects = {line: effect_of([line]) for line in lines} if len(lines) > 1 else {}
    if not any(effects.values()):
        effects = dict.fromkeys(lines, joint_effect)
    for line, effect in effects.items():
        if effect:
            shuffle = run.undefined_shuffles[line]
            fields = {"lane": shuffle.source, "effect": effect, "warp_size": run.launch.warp_size}
            text = HazardText.UNSET_SHUFFLED if shuffle.source_is_unset else HazardText.JUNK_SHUFFLED
            run.hazards.report("uninitialized", line, shuffle.count, shuffle.who, text, **fields)


def _difference(run: KernelRun, other: KernelRun) -> str | None:
    for memory, other_memory in zip(run.allocations, other.allocations, strict=True):
        differs = memory.data != other_memory.data
        if differs.any():
            address = memory.start + int(np.argmax(differs))
            return HazardText.JUNK_STORED(element=element_name(run.arguments.placements.values(), address, ""))
    return None if run.printed == other.printed else HazardText.JUNK_PRINTED()

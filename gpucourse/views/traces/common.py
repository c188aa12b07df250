"""What the views of a trace have in common."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gpucourse.simt import Trace
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import Ints
from gpucourse.simt.samples import Event, Sample
from gpucourse.text.language import tr
from gpucourse.text.spelling import whole_number
from gpucourse.views.canvas.scene import Scene, Text, heading
from gpucourse.views.canvas.style import GREY, MARGIN, WIDTH

MAX_REQUESTS = 24


class StepCounts(NamedTuple):
    """The steps in which each thread of a block was live, and the steps that each of its warps took."""

    by_thread: Ints
    by_warp: Ints


def sample_of(t: Trace, block: int | None) -> Sample:
    return t.samples[sampled_block(t, block)]


def sampled_block(t: Trace, block: int | None) -> int:
    """The block asked for, or the first that was kept. It refuses a block that the trace has no record of."""
    block = min(t.samples, default=0) if block is None else whole_number(block, "block", 0, t.launch.blocks - 1)
    if block not in t.samples:
        raise ValueError(
            tr(
                "This trace kept no detail of block {block}. To keep it, use trace(kernel, sample_blocks=[{block}]).",
                block=block,
            )
        )
    return block


def what_is_missing(traces: Sequence[Trace]) -> str:
    """A note for the caption of a picture that is drawn from sample blocks."""
    if all(sample.complete for t in traces for sample in t.samples.values()):
        return ""
    return tr("A block did more than its record holds, so some of its later steps are missing here.")


def steps_taken(t: Trace, sample: Sample) -> StepCounts:
    by_thread = np.zeros(t.launch.threads_per_block, np.int64)
    by_warp = np.zeros(t.launch.warps_per_block, np.int64)
    for operation, threads, _ in sample.events:
        if operation.kind is Op.STEP:
            by_thread[threads] += 1
            by_warp[threads // t.warp_size] += 1  # once for a warp, however many of its threads are listed
    return StepCounts(by_thread, by_warp)


def code_of(line: Line) -> str:
    """A line of a function's body, without its comment or its first indent."""
    return line.text.partition("  #")[0].expandtabs(4).removeprefix("    ").rstrip()


def runs(numbers: Iterable[int]) -> list[range]:
    """Ascending numbers, as runs of consecutive ones."""
    found: list[range] = []
    for number in map(int, numbers):
        if found and found[-1].stop == number:
            found[-1] = range(found[-1].start, number + 1)
        else:
            found.append(range(number, number + 1))
    return found


def requests_in(t: Trace, space: str, block: int | None, warp: int, line: int | None) -> list[Event]:
    """One warp's loads and stores in a memory space, or only those of one line."""
    warp = whole_number(warp, "warp", 0, t.launch.warps_per_block - 1)
    return [
        event
        for event in sample_of(t, block).of_warp(warp)
        if event.operation.kind in (Op.LOAD, Op.STORE)
        and event.operation.space == space
        and line in (None, event.operation.line.number)
    ]


def choose_requests(requests: list[Event], cost: Callable[[Event], float]) -> tuple[dict[int, Event], str]:
    """The first few and the costliest, by their numbers; and a note for the caption if those are not all."""
    numbered = dict(enumerate(requests, 1))
    if len(requests) <= MAX_REQUESTS:
        return numbered, ""
    kept = {*range(1, MAX_REQUESTS), max(numbered, key=lambda number: cost(numbered[number]))}
    note = tr(
        "Of {total:,} requests, the first {first} and the costliest are drawn.",
        total=len(requests),
        first=MAX_REQUESTS - 1,
    )
    return {number: numbered[number] for number in sorted(kept)}, note


def describe(operation: Operation) -> str:
    """A clause: what a line asks of memory."""
    if operation.kind is Op.LOAD:
        return tr("line {line} loads {name}", line=operation.line.number, name=operation.name)
    return tr("line {line} stores {name}", line=operation.line.number, name=operation.name)


def source_of(operation: Operation) -> str:
    code = code_of(operation.line).strip()
    if operation.kind is Op.LOAD:
        return tr("load {name} in: {code}", name=operation.name, code=code)
    return tr("store {name} in: {code}", name=operation.name, code=code)


def launch_heading(t: Trace) -> Text:
    return heading(tr("{name}, {launch}", name=t.name, launch=t.launch))


def nothing_to_draw(t: Trace, reason: str) -> Scene:
    return Scene(WIDTH, 60, [heading(t.name), Text(MARGIN, 42, reason, color=GREY)], reason).when_narrow()

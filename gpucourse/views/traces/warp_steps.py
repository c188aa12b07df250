"""One warp, step by step: a row for each step, with its source beside the lanes that were live."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpucourse.simt import Trace
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import ACCESSES, Op
from gpucourse.simt.launch import number_of
from gpucourse.text.language import joined, tr
from gpucourse.text.spelling import counted, whole_number
from gpucourse.views.canvas.bands import Band, band, flowing, kept, squeezed
from gpucourse.views.canvas.scene import Box, Scene, Shape, Slide, Stroke, Text, clipped, heading, legend, swatch
from gpucourse.views.canvas.style import BLUE, FAINT, GREY, IDLE, INK, MARGIN, ORANGE, RED, WHITE, WIDTH, tint
from gpucourse.views.traces.common import code_of, runs, sampled_block, steps_taken

PAGE = 22  # rows in view at once
MAX_STEPS = 10 * PAGE
MAX_BLOCKS_SEARCHED = 64  # for the warp with the most idle lanes
TOP, ROW = 54, 18
LANES_WIDTH = 384  # of a whole warp
LEFT = WIDTH - MARGIN - 48 - LANES_WIDTH
LABEL_EVERY = 8  # lanes
OVERVIEW_HEIGHT = 40
IDLE_HEIGHT = 4


class WarpStep(NamedTuple):
    line: Line
    lanes: tuple[int, ...]
    test: str  # the keyword, if the step is a test
    out_of_bounds: tuple[int, ...] = ()  # lanes
    at_divergent_barrier: bool = False


def scene(t: Trace, block: int | None = None, warp: int | None = None, line: int | None = None) -> Scene:
    """It opens at the first fault; or at `line`, where that has the fewest lanes; or where the warp first splits."""
    block, warp = _choose_warp(t, block, warp)
    every_step = _steps(t, block, warp)
    threads = min(t.warp_size, t.launch.threads_per_block - warp * t.warp_size)
    opening = _opening(every_step, line, threads)
    end_of_opening_page = (opening // PAGE + 1) * PAGE
    skipped = max(0, end_of_opening_page - MAX_STEPS)
    steps = every_step[skipped : skipped + MAX_STEPS]
    lane_width = LANES_WIDTH // t.warp_size
    rows = min(PAGE, len(steps))
    bottom = TOP + rows * ROW
    shapes: list[Shape] = [
        heading(
            tr("{name}: warp {warp} of {block}, step by step", name=t.name, warp=warp, block=t.launch.name_block(block))
        )
    ]
    shapes += [
        Text(MARGIN, TOP - 11, tr("line"), 10, color=GREY),
        Text(LEFT - 8, TOP - 11, tr("lane"), 10, "end", GREY),
    ]
    for lane in [*range(0, t.warp_size, LABEL_EVERY), t.warp_size - 1]:
        shapes.append(Text(LEFT + (lane + 0.5) * lane_width, TOP - 11, str(lane), 10, "middle", GREY))
    shapes.append(Text(WIDTH - MARGIN, TOP - 11, tr("live"), 10, "end", GREY))
    entries = [(swatch(BLUE), tr("live")), (swatch(IDLE, height=IDLE_HEIGHT), tr("idle: masked off"))]
    if threads < t.warp_size:
        shapes.append(
            Box(LEFT + threads * lane_width, TOP, (t.warp_size - threads) * lane_width, rows * ROW, hatched=True)
        )
        entries.append((swatch(hatched=True), tr("no thread")))
    if any(step.out_of_bounds for step in steps):
        entries.append((swatch(RED), tr("× out of bounds")))
    paged = len(steps) > PAGE
    if paged:
        shapes += _overview(steps, t.warp_size, bottom + 12)
    key, height = legend(bottom + (62 if paged else 10), [*entries, (swatch(edge=ORANGE), tr("this step"))])

    codes = _codes(t)
    pages = [_page(steps[start : start + PAGE], threads, lane_width, codes) for start in range(0, len(steps), PAGE)]
    frames = []
    for number in range(len(steps)):
        y = TOP + number % PAGE * ROW
        cursor: list[Shape] = [Box(MARGIN - 4, y, WIDTH - 2 * MARGIN + 8, ROW, edge=ORANGE, thickness=2)]
        if paged:
            x = LEFT + (number + 0.5) * LANES_WIDTH / len(steps)
            cursor.append(Stroke(x, bottom + 8, x, bottom + 56, ORANGE, 2))
        frames.append(Slide(_sentence(every_step, skipped + number, threads), pages[number // PAGE] + cursor))
    live = sum(len(step.lanes) for step in every_step) / (t.warp_size * len(every_step)) if every_step else 0
    caption = [
        tr(
            "This warp takes {steps}, with {live:.0%} of its lanes live on average.",
            steps=counted(len(every_step), "step"),
            live=live,
        )
    ]
    if line is not None and line not in [step.line.number for step in every_step]:
        caption.append(tr("It takes no step on line {line}.", line=line))
    if len(steps) < len(every_step):
        caption.append(tr("Only steps {first:,} to {last:,} are drawn.", first=skipped + 1, last=skipped + len(steps)))
    return Scene(WIDTH, height, shapes + key, joined(caption), frames, opening - skipped).when_narrow(
        *_bands(rows, paged)
    )


def _bands(rows: int, paged: bool) -> list[Band]:
    """In the narrow layout, each step's lanes go under its code."""
    lanes = (kept(LEFT - 36, LEFT), squeezed(LEFT, LEFT + LANES_WIDTH), kept(LEFT + LANES_WIDTH, WIDTH - MARGIN / 2))
    bands = [band(TOP - 18, TOP - 4, kept(MARGIN / 2, LEFT - 36)), band(TOP - 18, TOP, *lanes)]
    for y in range(TOP, TOP + rows * ROW, ROW):
        bands += [
            band(y, y + ROW, kept(MARGIN / 2, MARGIN + 28), squeezed(MARGIN + 28, LEFT - 36)),
            band(y, y + ROW, *lanes),
        ]
    if paged:
        bottom = TOP + rows * ROW
        bands += [
            flowing(bottom + 4, bottom + 60, right=LEFT),
            band(bottom + 4, bottom + 60, squeezed(LEFT - 1, LEFT + LANES_WIDTH + 1)),
        ]
    return bands


def _opening(steps: Sequence[WarpStep], line: int | None, threads: int) -> int:
    on_line = [number for number, step in enumerate(steps) if line in (None, step.line.number)]
    for number in on_line:
        if steps[number].out_of_bounds or steps[number].at_divergent_barrier:
            return number
    if line is not None and on_line:
        return min(on_line, key=lambda number: len(steps[number].lanes))
    for number, step in enumerate(steps[:MAX_STEPS]):
        if len(step.lanes) < threads:
            return max(0, number - 1)  # the test that split the warp
    return 0


def _choose_warp(t: Trace, block: int | None, warp: int | None) -> tuple[int, int]:
    """Whatever was not asked for is chosen to show a hazard, or else the most idle lanes, spare threads counting last."""
    if warp is not None:
        return sampled_block(t, block), whole_number(warp, "warp", 0, t.launch.warps_per_block - 1)
    if block is not None or not t.samples:
        return _idlest_warp(t, [sampled_block(t, block)])
    for hazard in t.hazards:
        hazard_block = number_of(hazard.block, t.launch.grid)
        if hazard_block in t.samples:
            return hazard_block, number_of(hazard.thread, t.launch.block) // t.warp_size
    return _idlest_warp(t, list(t.samples)[:MAX_BLOCKS_SEARCHED])


def _idlest_warp(t: Trace, blocks: Sequence[int]) -> tuple[int, int]:
    idle = {}
    for block in blocks:
        by_thread, by_warp = steps_taken(t, t.samples[block])
        has_work = np.zeros(len(by_thread), bool)
        for operation, threads, _ in t.samples[block].events:
            if operation.kind in ACCESSES:
                has_work[threads] = True
        for warp, steps in enumerate(by_warp):
            own = slice(warp * t.warp_size, (warp + 1) * t.warp_size)
            waits = steps - by_thread[own]
            idle[block, warp] = waits[has_work[own]].sum(), waits.sum()
    return max(idle, key=idle.__getitem__)


def _steps(t: Trace, block: int, warp: int) -> list[WarpStep]:
    steps: list[WarpStep] = []
    latest: dict[Line, int] = {}  # a line goes on after the steps of a function that it calls
    divergent = iter(_divergent_barriers(t, block, warp))
    for operation, threads, _ in t.samples[block].of_warp(warp):
        lanes = tuple((threads % t.warp_size).tolist())
        if operation.kind is Op.STEP:
            latest[operation.line] = len(steps)
            steps.append(WarpStep(operation.line, lanes, ""))
        if not steps:
            continue
        index = latest.get(operation.line, -1)
        if operation.kind is Op.BRANCH and steps[-1].line is operation.line:
            steps[-1] = steps[-1]._replace(test=operation.name)
        elif operation.kind is Op.FAULT:
            steps[index] = steps[index]._replace(out_of_bounds=tuple(sorted({*steps[index].out_of_bounds, *lanes})))
        elif operation.kind is Op.BARRIER and next(divergent):
            steps[index] = steps[index]._replace(at_divergent_barrier=True)
    return steps


def _divergent_barriers(t: Trace, block: int, warp: int) -> list[bool]:
    """For each barrier that the warp comes to, whether it is a hazard and part of the block is missing this time."""
    lines = {hazard.line for hazard in t.hazards if hazard.kind == "divergent-barrier"}
    return [
        operation.line.number in lines and len(threads) < t.launch.threads_per_block
        for operation, threads, _ in t.samples[block].events
        if operation.kind is Op.BARRIER and warp in threads // t.warp_size
    ]


def _codes(t: Trace) -> dict[Line, str]:
    """`else:` is not a step, so it goes in front of the statement that follows it."""
    codes = {line: code_of(line) for line in t.by_line}
    for above, line in pairwise(t.by_line):
        if code_of(above).strip() == "else:":
            codes[line] = f"{code_of(above)} {code_of(line).lstrip()}"
    return codes


def _page(steps: Sequence[WarpStep], threads: int, lane_width: int, codes: dict[Line, str]) -> list[Shape]:
    shapes: list[Shape] = []
    for row, step in enumerate(steps):
        line, lanes, faulty = step.line, step.lanes, step.out_of_bounds
        y = TOP + row * ROW
        shapes.append(Box(LEFT, y + (ROW - IDLE_HEIGHT) / 2, threads * lane_width, IDLE_HEIGHT, IDLE))
        shapes += [
            Box(LEFT + run.start * lane_width, y + 2, len(run) * lane_width, ROW - 4, BLUE) for run in runs(lanes)
        ]
        shapes += [
            Box(LEFT + run.start * lane_width, y + 2, len(run) * lane_width, ROW - 4, RED) for run in runs(faulty)
        ]
        shapes += [
            Text(LEFT + (lane + 0.5) * lane_width, y + ROW / 2, "×", min(10, lane_width + 1), "middle", WHITE)
            for lane in faulty
        ]
        shapes.append(Text(MARGIN + 18, y + ROW / 2, str(line.number), 11, "end", GREY, "code"))
        shapes.append(Text(MARGIN + 28, y + ROW / 2, clipped(codes[line], LEFT - 52, 11), 11, font="code"))
        shapes.append(Text(WIDTH - MARGIN, y + ROW / 2, str(len(lanes)), 11, "end", INK, "code"))
    bottom = TOP + len(steps) * ROW
    return shapes + [
        Stroke(LEFT + lane * lane_width, TOP, LEFT + lane * lane_width, bottom, WHITE) for lane in range(1, threads)
    ]


def _overview(steps: Sequence[WarpStep], warp_size: int, top: float) -> list[Shape]:
    width = LANES_WIDTH / len(steps)
    shapes: list[Shape] = [Box(LEFT, top, LANES_WIDTH, OVERVIEW_HEIGHT, FAINT)]
    for number, step in enumerate(steps):
        height = OVERVIEW_HEIGHT * len(step.lanes) / warp_size
        shapes.append(Box(LEFT + number * width, top + OVERVIEW_HEIGHT - height, width, height, tint(BLUE, 0.7)))
    return [*shapes, Text(LEFT - 8, top + 20, tr("live lanes over {steps} steps", steps=len(steps)), 11, "end", GREY)]


def _sentence(steps: Sequence[WarpStep], number: int, threads: int) -> str:
    line, lanes, test, faulty, at_divergent_barrier = steps[number]
    said = [
        tr(
            "Step {step} of {steps:,}, line {line}: {live} of the {threads} threads run it.",
            step=number + 1,
            steps=len(steps),
            line=line.number,
            live=len(lanes),
            threads=threads,
        )
    ]
    following = set(steps[number + 1].lanes) if number + 1 < len(steps) else set(lanes)
    has_grown = number > 0 and set(lanes) > set(steps[number - 1].lanes)
    if faulty:
        said.append(
            tr(
                "Lanes with an index out of bounds: {count}. The first is lane {first}.",
                count=len(faulty),
                first=faulty[0],
            )
        )
    if at_divergent_barrier:
        said.append(tr("Only part of the block comes to this barrier. On a GPU that is undefined, and it may hang."))
    elif test and following < set(lanes):
        said.append(
            tr(
                "They disagree, so the warp diverges: {count} will run line {line}.",
                count=len(following),
                line=steps[number + 1].line.number,
            )
        )
    elif any(step.at_divergent_barrier for step in steps[:number]):
        said.append(tr("The simulator has gone on past a divergent barrier. A GPU may never get here."))
    elif has_grown:
        said.append(tr("Threads that had parted have rejoined."))
    return joined(said)

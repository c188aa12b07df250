"""The whole grid from above: a cell for each thread, and an outline for each block."""

import numpy as np

from gpucourse.simt import Trace
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.launch import coordinates
from gpucourse.text.language import later, tr
from gpucourse.text.spelling import commas, counted
from gpucourse.views.canvas.bands import band, kept, squeezed
from gpucourse.views.canvas.scene import Scene, Shape, Stroke, Text, legend, swatch
from gpucourse.views.canvas.style import BLUE, FAINT, GREY, INK, RED, WHITE, WIDTH, tint
from gpucourse.views.traces.common import launch_heading, nothing_to_draw, runs

LEFT, TOP = 78, 56
MAX_SIDE, MAX_CROSSES = 160, 400
UNKNOWN, IDLE, BUSY, FAULTY = range(4)
LOOKS = {
    BUSY: (swatch(tint(BLUE, 0.45)), later("writes an element")),
    IDLE: (swatch(WHITE, hatched=True), later("idle")),
    FAULTY: (swatch(RED), later("out of bounds")),
    UNKNOWN: (swatch(FAINT), later("not sampled")),
}

TALLIES = {BUSY: later("{count:,} at work"), IDLE: later("{count:,} idle"), FAULTY: later("{count:,} out of bounds")}


def scene(t: Trace) -> Scene:
    launch = t.launch
    (across, down, deep), (width, height, depth) = launch.grid, launch.block
    if deep * depth > 1 or max(across * width, down * height) > MAX_SIDE:
        return nothing_to_draw(t, tr("This view draws flat grids of up to {side} threads a side.", side=MAX_SIDE))
    states = np.full((down * height, across * width), UNKNOWN)
    for block, sample in t.samples.items():
        own = np.full(launch.threads_per_block, IDLE)
        for operation, threads, _ in sample.events:
            if operation.kind is Op.FAULT or (operation.kind in (Op.STORE, Op.ATOMIC) and operation.space == "global"):
                own[threads] = np.maximum(own[threads], FAULTY if operation.kind is Op.FAULT else BUSY)
        x, y, _ = coordinates(block, launch.grid)
        states[y * height : (y + 1) * height, x * width : (x + 1) * width] = own.reshape(height, width)
    rows, columns = states.shape
    cell = min(20, (WIDTH - LEFT - 20) / columns, 340 / rows)
    right, bottom = LEFT + columns * cell, TOP + rows * cell
    shapes: list[Shape] = [launch_heading(t)]
    for state, (look, _) in LOOKS.items():
        shapes += [
            look._replace(x=LEFT + run.start * cell, y=TOP + row * cell, width=len(run) * cell, height=cell + 0.2)
            for row in range(rows)
            for run in runs(np.flatnonzero(states[row] == state))
        ]
    if cell >= 8:
        shapes += [Stroke(LEFT + k * cell, TOP, LEFT + k * cell, bottom, GREY, 0.4) for k in range(columns)]
        shapes += [Stroke(LEFT, TOP + k * cell, right, TOP + k * cell, GREY, 0.4) for k in range(rows)]
        shapes += [
            Text(LEFT + (x + 0.5) * cell, TOP + (y + 0.5) * cell, "×", 10, "middle", WHITE)
            for y, x in np.argwhere(states == FAULTY)[:MAX_CROSSES].tolist()
        ]
    shapes += [
        Stroke(LEFT + k * width * cell, TOP, LEFT + k * width * cell, bottom, INK, 1.5) for k in range(across + 1)
    ]
    shapes += [Stroke(LEFT, TOP + k * height * cell, right, TOP + k * height * cell, INK, 1.5) for k in range(down + 1)]
    shapes += [Text(LEFT - 8, TOP - 11, "blockIdx", 10, "end", GREY)]
    shapes += [
        Text(LEFT + (k + 0.5) * width * cell, TOP - 11, f"x = {k}", 10, "middle", GREY)
        for k in range(across)
        if width * cell > 36
    ]
    shapes += [
        Text(LEFT - 8, TOP + (k + 0.5) * height * cell, f"y = {k}", 10, "end", GREY)
        for k in range(down)
        if height * cell > 12
    ]
    key, end = legend(bottom + 8, [(look, tr(meaning)) for state, (look, meaning) in LOOKS.items() if state in states])
    tally = commas(tr(text, count=int((states == state).sum())) for state, text in TALLIES.items() if state in states)
    caption = tr("{threads}: {tally}.", threads=counted(states.size, "thread"), tally=tally)
    return Scene(WIDTH, end, shapes + key, caption).when_narrow(
        band(28, bottom + 6, kept(0, LEFT), squeezed(LEFT, right + 2))
    )

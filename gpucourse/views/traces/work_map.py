"""The steps that each thread needed, beside the steps that it paid for by being in its warp."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt import Trace
from gpucourse.simt.ir.types import Ints
from gpucourse.simt.launch import coordinates
from gpucourse.text.language import joined, later, tr
from gpucourse.views.canvas.scene import Box, Scene, Shape, Text, heading
from gpucourse.views.canvas.style import GREY, MARGIN, WIDTH
from gpucourse.views.traces.sampling import runs, sample_of, steps_taken

SHADES = [to_hex(colormaps["cividis"](level)) for level in np.linspace(0, 1, 32)]
PANEL_WIDTH, PANEL_HEIGHT, TOP = (WIDTH - 3 * MARGIN) / 2, 280, 54


def common_options(traces: Sequence[Trace]) -> dict[str, int]:
    return {"most_steps": max(int(_maps(t)[1].max()) for t in traces)}


def scene(t: Trace, most_steps: int) -> Scene:
    needed, paid = _maps(t)
    rows, columns = needed.shape
    width = PANEL_WIDTH / columns
    height = min(width, PANEL_HEIGHT / rows)
    shapes: list[Shape] = [
        heading(
            tr(
                "{name}, {launch}: warp efficiency {share:.0%}",
                name=t.name,
                launch=t.launch,
                share=t.counters.warp_efficiency,
            )
        )
    ]
    panels = [
        (needed, later("Steps that each thread needs: {mean:,.0f} on average")),
        (paid, later("Steps that its warp takes: {mean:,.0f} on average")),
    ]
    for panel, (steps, title) in enumerate(panels):
        left = MARGIN + panel * (PANEL_WIDTH + MARGIN)
        shapes.append(Text(left, TOP - 11, tr(title, mean=steps[steps >= 0].mean()), 11))
        shades = np.where(steps < 0, -1, np.minimum(steps * len(SHADES) // max(1, most_steps), len(SHADES) - 1))
        for row in range(rows):
            for shade in np.unique(shades[row][shades[row] >= 0]):
                shapes += [
                    Box(
                        left + run.start * width,
                        TOP + row * height,
                        len(run) * width + 0.3,
                        height + 0.3,
                        SHADES[shade],
                    )
                    for run in runs(np.flatnonzero(shades[row] == shade))
                ]
    bottom = TOP + rows * height + 12
    shapes += [Box(MARGIN + 14 + 6 * number, bottom, 6.3, 12, shade) for number, shade in enumerate(SHADES)]
    shapes.append(Text(MARGIN, bottom + 6, "0", 11, color=GREY))
    shapes.append(
        Text(MARGIN + 20 + 6 * len(SHADES), bottom + 6, tr("{steps:,} steps", steps=most_steps), 11, color=GREY)
    )
    caption = [
        tr("One cell for each thread, at its place in the grid.")
        if _is_2d(t)
        else tr("One cell for each thread, in order, 32 to a row."),
        tr("Where the two sides differ, lanes sat idle."),
    ]
    if len(t.samples) < t.launch.blocks:
        caption.append(
            tr(
                "Only {sampled} of the {blocks:,} blocks were sampled; `sample_blocks` keeps more.",
                sampled=len(t.samples),
                blocks=t.launch.blocks,
            )
        )
    return Scene(WIDTH, bottom + 24, shapes, joined(caption))


def _is_2d(t: Trace) -> bool:
    launch = t.launch
    return len(t.samples) == launch.blocks and launch.grid[2] * launch.block[2] == 1 < launch.grid[1] * launch.block[1]


def _maps(t: Trace) -> tuple[Ints, Ints]:
    """Steps needed and steps paid for, with -1 where there is no thread."""
    sample_of(t, None)
    launch = t.launch
    thread = np.arange(launch.threads_per_block)
    shape = (launch.grid[1] * launch.block[1], launch.grid[0] * launch.block[0])
    needed, paid = np.full((2, *(shape if _is_2d(t) else (len(t.samples) * launch.warps_per_block, WARP_SIZE))), -1)
    for position, (block, sample) in enumerate(t.samples.items()):
        if _is_2d(t):
            (x, y, _), (block_x, block_y, _) = coordinates(thread, launch.block), coordinates(block, launch.grid)
            place = (block_y * launch.block[1] + y, block_x * launch.block[0] + x)
        else:
            place = (position * launch.warps_per_block + thread // WARP_SIZE, thread % WARP_SIZE)
        by_thread, by_warp = steps_taken(t, sample)
        needed[place], paid[place] = by_thread, by_warp[thread // WARP_SIZE]
    return needed, paid

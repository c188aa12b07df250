"""The steps that each thread needed, beside the steps that it paid for by being in its warp."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from gpucourse.simt import Trace
from gpucourse.simt.ir.types import Ints
from gpucourse.simt.launch import coordinates
from gpucourse.text.language import joined, later, tr
from gpucourse.views.canvas.bands import band, kept, squeezed
from gpucourse.views.canvas.scene import Box, Scene, Shape, Text, heading
from gpucourse.views.canvas.style import GREY, MARGIN, WIDTH
from gpucourse.views.traces.common import runs, sampled_block, steps_taken

SHADES = [to_hex(colormaps["cividis"](level)) for level in np.linspace(0, 1, 32)]
PANEL_WIDTH, PANEL_HEIGHT, TOP = (WIDTH - 3 * MARGIN) / 2, 280, 54


NO_THREAD = -1


class WorkMaps(NamedTuple):
    """For each cell of the picture, the steps that its thread needed and those that its warp took."""

    needed: Ints
    paid: Ints


def common_options(traces: Sequence[Trace]) -> dict[str, int]:
    return {"most_steps": max(int(_maps(t).paid.max()) for t in traces)}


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
        shapes.append(Text(left, TOP - 11, tr(title, mean=steps[steps != NO_THREAD].mean()), 11))
        shades = np.minimum(steps * len(SHADES) // max(1, most_steps), len(SHADES) - 1)
        shades[steps == NO_THREAD] = NO_THREAD
        for row, own in enumerate(shades):
            y = TOP + row * height
            for shade in np.unique(own[own != NO_THREAD]):
                for run in runs(np.flatnonzero(own == shade)):
                    shapes.append(Box(left + run.start * width, y, len(run) * width + 0.3, height + 0.3, SHADES[shade]))
    bottom = TOP + rows * height + 12
    shapes += [Box(MARGIN + 14 + 6 * number, bottom, 6.3, 12, shade) for number, shade in enumerate(SHADES)]
    shapes.append(Text(MARGIN, bottom + 6, "0", 11, color=GREY))
    shapes.append(
        Text(MARGIN + 20 + 6 * len(SHADES), bottom + 6, tr("{steps:,} steps", steps=most_steps), 11, color=GREY)
    )
    middle = WIDTH / 2
    bands = [band(28, bottom - 6, squeezed(left, left + middle)) for left in (0, middle)]
    bands.append(band(bottom - 6, bottom + 24, kept(0, 330)))  # the scale of shades
    caption = [
        tr("One cell for each thread, at its place in the grid.")
        if _is_2d(t)
        else tr("One cell for each thread, in order, {lanes} to a row.", lanes=t.warp_size),
        tr("Where the two maps differ, lanes sat idle."),
    ]
    if len(t.samples) < t.launch.blocks:
        caption.append(
            tr(
                "Only {sampled} of the {blocks:,} blocks were sampled; `sample_blocks` keeps more.",
                sampled=len(t.samples),
                blocks=t.launch.blocks,
            )
        )
    return Scene(WIDTH, bottom + 24, shapes, joined(caption)).when_narrow(*bands)


def _is_2d(t: Trace) -> bool:
    _, rows, layers = _extent(t)
    return len(t.samples) == t.launch.blocks and layers == 1 and rows > 1


def _extent(t: Trace) -> list[int]:
    """The threads along each axis of the whole grid."""
    return [blocks * threads for blocks, threads in zip(t.launch.grid, t.launch.block, strict=True)]


def _maps(t: Trace) -> WorkMaps:
    sampled_block(t, None)  # there must be one
    launch = t.launch
    threads = np.arange(launch.threads_per_block)
    warps, lanes = np.divmod(threads, t.warp_size)
    if _is_2d(t):
        columns, rows, _ = _extent(t)
    else:
        columns, rows = t.warp_size, len(t.samples) * launch.warps_per_block
    needed, paid = np.full((2, rows, columns), NO_THREAD)
    for position, (block, sample) in enumerate(t.samples.items()):
        if _is_2d(t):
            x, y, _ = coordinates(threads, launch.block)
            block_x, block_y, _ = coordinates(block, launch.grid)
            width, height, _ = launch.block
            cells = (block_y * height + y, block_x * width + x)
        else:
            cells = (position * launch.warps_per_block + warps, lanes)
        steps = steps_taken(t, sample)
        needed[cells] = steps.by_thread
        paid[cells] = steps.by_warp[warps]
    return WorkMaps(needed, paid)

"""A schedule, step by step: who sends to whom, the list of messages, and the grid of who holds which chunk."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
from numpy.typing import ArrayLike

from gpucourse.collectives import Schedule
from gpucourse.collectives.verifier import Fault, follow
from gpucourse.text.language import joined, tr, tr_as
from gpucourse.views.canvas.bands import band, flowing, folded, kept
from gpucourse.views.canvas.scene import LETTER_WIDTH, Scene, Shape, Slide, Swatch, Text, legend, moved, swatch
from gpucourse.views.canvas.style import FAINT, GREY, MARGIN, ORANGE, RED, RULE, WIDTH
from gpucourse.views.collectives import overviews
from gpucourse.views.collectives.holdings_grid import FINISHED, PARTIAL, SMALLEST_TEXT, Grid, values_as_text
from gpucourse.views.collectives.messages import Spotlight, grouped, message_lists
from gpucourse.views.collectives.rank_circle import is_tangled, who_sends_to_whom

MAX_IN_A_GRID, MAX_GRID_FRAMES = 16, 64
MAX_THUMBNAILS = 11
TOP = 62
NARROW_GRID, CELL_NEEDS = 290, 56  # pixels, in the narrow layout


def _fits_a_grid(schedule: Schedule) -> bool:
    columns = schedule.ranks if schedule.kind.before == "sender" else schedule.chunks
    return max(schedule.ranks, columns) <= MAX_IN_A_GRID and len(schedule.steps) <= MAX_GRID_FRAMES


def common_options(schedules: Sequence[Schedule]) -> dict[str, bool]:
    return {"narrow": len(schedules) == 2 and all(map(_fits_a_grid, schedules))}


def scene(
    schedule: Schedule,
    buffers: Sequence[ArrayLike | None] | None = None,
    op: str | None = None,
    rank: int | None = None,
    chunk: int | None = None,
    fault: Fault | None = None,
    narrow: bool = False,
) -> Scene:
    """A `narrow` scene has the grid below the ranks, so that two fit side by side. A `fault` is marked as the
    schedule's own would be."""
    if op is not None and buffers is None:
        raise ValueError(tr("op= says how values are combined, so it needs buffers=, with a vector for each rank."))
    if (buffers is not None or narrow) and not _fits_a_grid(schedule):
        raise ValueError(
            tr(
                "{option}= needs the grid of chunks, which is drawn for up to {most} ranks, {most} chunks and "
                "{steps} steps. Leave it out, or draw a smaller schedule.",
                option="narrow" if buffers is None else "buffers",
                most=MAX_IN_A_GRID,
                steps=MAX_GRID_FRAMES,
            )
        )
    if schedule.ranks > overviews.MAX_RANKS or len(schedule.steps) > overviews.MAX_STEPS:
        return overviews.message_sizes(schedule, rank, chunk, fault)
    light = Spotlight.on(schedule, rank, chunk)
    light = light._replace(fault=fault or light.fault)
    if not _fits_a_grid(schedule):
        return overviews.tables(light)
    history = [deepcopy(holdings) for holdings, _ in follow(schedule)]
    values = values_as_text(schedule, buffers, op or "sum") if buffers is not None else None
    side = 220 if schedule.ranks <= 6 else 300
    width = WIDTH / 2 if narrow else WIDTH
    longest = max((len(text) for state in values or () for row in state for text in row), default=0)
    is_below = narrow or longest * (SMALLEST_TEXT + 2) * LETTER_WIDTH * schedule.chunks > WIDTH - side - 124
    corner = (width / 2 - side / 2 if is_below else MARGIN + 16, TOP - 6)
    lists, bottom = message_lists(light, TOP + side, width)
    circle_right = corner[0] + side + MARGIN
    bands = [
        flowing(28, TOP - 14, right=side),
        band(TOP - 10, TOP + side, kept(corner[0] - MARGIN, circle_right)),
        flowing(TOP + side, TOP + side + 16, right=width),
        flowing(TOP + side + 16, bottom, right=width),
    ]
    if is_below:
        grid = Grid(schedule, 66, bottom + 26, width - 66 - MARGIN, max(180, 17 * schedule.ranks))
        _, grid_bottom = grid.corner(schedule.ranks, 0)
        bottom = grid_bottom + 10
    else:
        grid = Grid(schedule, side + 110, TOP, width - side - 110 - MARGIN, side - 6)
    _, grid_bottom = grid.corner(schedule.ranks, 0)
    # Squeezing must not hide a cell's text, so a grid with too many columns is cut into pieces.
    cell_needs = min(grid.cell_width, max(CELL_NEEDS, (longest + 1) * 12 * LETTER_WIDTH))
    across = max(1, int(NARROW_GRID / cell_needs))
    bands += folded(
        grid.top - 22, grid_bottom + 6, kept(grid.left - 60, grid.left), grid.cell_width, grid.columns, across
    )
    shapes: list[Shape] = [overviews.heading_of(schedule, width), *grid.labels()]

    thumbnails: dict[int, Grid] = {}
    if len(history) > 2 and not narrow:
        count = len(history) if len(history) <= MAX_THUMBNAILS else MAX_THUMBNAILS - 2
        pitch = min(104, (WIDTH - 2 * MARGIN) / count)
        for position, number in enumerate(np.linspace(0, len(history) - 1, count).round().astype(int).tolist()):
            small = thumbnails[number] = Grid(schedule, MARGIN + 4 + position * pitch, bottom + 22, pitch - 14, 64)
            name = overviews.step_name(number) if number else tr_as("before the first step", "start")
            shapes.append(Text(small.left, bottom + 9, name, 10, color=GREY))
            shapes += small.cells(history[number], labelled=False)
        top, bottom = bottom, bottom + 22 + small.cell_height * schedule.ranks + 12
        bands += folded(top, bottom, kept(0, MARGIN), pitch, count, across=4)
    entries: list[tuple[Swatch, str]] = []
    if schedule.kind.reduces:
        entries.append((swatch(PARTIAL, RULE, height=6), tr("a partial sum")))
    entries += [(swatch(FINISHED, GREY), tr_as("a chunk", "complete")), (swatch(edge=ORANGE), tr("just received"))]
    if grouped(schedule):
        entries.append((swatch(FAINT), tr("a group with fast links")))
    key, height = legend(bottom, entries + light.key(is_tangled(schedule, side)), width)

    frames = []
    for number, holdings in enumerate(history):
        step = schedule.steps[number - 1] if number else ()
        drawn = moved(who_sends_to_whom(light, number, side), *corner) + lists[number]
        drawn += grid.cells(holdings, values[number] if values else None)
        drawn.append(Text(MARGIN, TOP - 20, overviews.step_name(number), 12, color=GREY))
        for transfer in filter(light.follows, step):
            drawn += [grid.outline(transfer.dst, sent, ORANGE) for sent in transfer.chunks if chunk in (None, sent)]
        if light.fault and light.fault.step == number:
            mark = grid.outline(*light.fault.cell, RED)._replace(thickness=4)
            drawn += [mark, Text(mark.x + 4, mark.y + 10, "✗", 13, color=RED)]
        if number in thumbnails:
            drawn.append(thumbnails[number].frame())
        frames.append(Slide(light.sentence(number), drawn))
    return Scene(
        width, height, shapes + key, _caption(light, values is not None), frames, light.opening_step
    ).when_narrow(*bands)


def _caption(light: Spotlight, has_values: bool) -> str:
    schedule = light.schedule
    if schedule.kind.before == "sender":
        said = [
            tr(
                "Each cell is the part that one rank has for another, and says where it is now. 0▸2 is rank "
                "0's part for rank 2."
            )
        ]
    elif has_values:
        said = [tr("Each cell is one rank's copy of one chunk, and shows its values.")]
    elif schedule.kind.reduces:
        said = [tr("Each cell is one rank's copy of one chunk, and shows how many ranks have contributed to it.")]
    else:
        said = [tr("Each cell is one rank's copy of one chunk, and has a tick once it is there.")]
    if is_tangled(schedule):
        said.append(tr("The table marks who sends to whom."))
    if light.fault:
        said.append(tr("It goes wrong in step {step}, which is marked in red.", step=light.fault.step))
    return joined(said)

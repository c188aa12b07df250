"""A block folded into warps, as the hardware folds it."""

from gpucourse.simt import Trace
from gpucourse.simt.launch import Launch, coordinates
from gpucourse.text.language import tr, tr_count
from gpucourse.text.spelling import counted
from gpucourse.views.canvas.bands import Band, band, flowing, folded, kept, squeezed
from gpucourse.views.canvas.scene import Box, Scene, Shape, Text, heading, legend, swatch
from gpucourse.views.canvas.style import GREY, MARGIN, RULE, WHITE, WIDTH, hue, tint
from gpucourse.views.traces.common import sampled_block, steps_taken

CELL, ROW, LEFT = 23, 22, 68
ACROSS = 32  # the cells that fit in a row; a wider warp takes several rows
HEADER_ROW = 11
MAX_SIDE = 64  # of a 2-D block that is also drawn in its own shape


def scene(t: Trace, block: int | None = None) -> Scene:
    by_thread, by_warp = steps_taken(t, t.samples[sampled_block(t, block)])
    launch = t.launch
    threads, (width, height, _) = launch.threads_per_block, launch.block
    dimensions = _dimensions(launch)
    rows_per_warp = t.warp_size // ACROSS
    size = " x ".join(map(str, launch.block[:dimensions]))
    title = tr_count(
        "{name}: a block of {size} thread", "{name}: a block of {size} threads", threads, name=t.name, size=size
    )
    shapes: list[Shape] = [heading(title)]
    top = 50.0
    bands: list[Band] = []
    if dimensions == 2 and max(width, height) <= MAX_SIDE:
        top = _own_shape(shapes, bands, width, height, t.warp_size, top)
    table_top = top - 20
    shapes += [
        Text(LEFT - 8, top - 9, tr("lane"), 10, "end", GREY),
        Text(WIDTH - MARGIN, top - 9, tr("live"), 10, "end", GREY),
    ]
    for lane in range(t.warp_size):
        row, column = divmod(lane, ACROSS)
        shapes.append(Text(LEFT + (column + 0.5) * CELL, top - 9 + row * HEADER_ROW, str(lane), 9, "middle", GREY))
    top += (rows_per_warp - 1) * HEADER_ROW
    labels: list[Shape] = []
    for thread in range(threads):
        row, column = divmod(thread, ACROSS)
        x, y = LEFT + column * CELL, top + row * ROW
        shapes.append(Box(x, y, CELL, ROW - 3, tint(hue(thread // t.warp_size), 0.35), WHITE))
        label = "{},{}".format(*coordinates(thread, launch.block)) if dimensions == 2 else str(thread)
        labels.append(Text(x + CELL / 2, y + ROW / 2 - 1.5, label, min(10, 34 / len(label)), "middle"))
    for warp, steps in enumerate(by_warp):
        y = top + (warp + 0.5) * rows_per_warp * ROW - 1.5
        lane_steps = by_thread[warp * t.warp_size : (warp + 1) * t.warp_size].sum()
        live = lane_steps / (t.warp_size * max(1, steps))
        labels += [
            Text(LEFT - 8, y, tr("warp {warp}", warp=warp), 11, "end"),
            Text(WIDTH - MARGIN, y, f"{live:.0%}", 11, "end"),
        ]
    rows = len(by_warp) * rows_per_warp
    bottom = top + rows * ROW
    if dimensions == 3:
        meaning = tr("a thread, with its number in the block, x fastest")
    else:
        meaning = tr(
            "a thread, with its {index}", index="threadIdx.x" if dimensions == 1 else "threadIdx.x, threadIdx.y"
        )
    entries = [(swatch(tint(hue(0), 0.35)), meaning)]
    for row in range(threads // ACROSS, rows):
        filled = max(0, threads - row * ACROSS)
        unfilled_width = (ACROSS - filled) * CELL
        shapes.append(Box(LEFT + filled * CELL, top + row * ROW, unfilled_width, ROW - 3, edge=RULE, hatched=True))
    empty = len(by_warp) * t.warp_size - threads
    if empty:
        entries.append((swatch(edge=RULE, hatched=True), tr("a lane with no thread")))
    longest_label = max(len(label.text) for label in labels if isinstance(label, Text) and label.anchor == "middle")
    across = ACROSS // 2 if longest_label <= 2 else ACROSS // 4
    *pieces, last = folded(table_top, bottom + 4, kept(MARGIN, LEFT), CELL, ACROSS, across)
    bands += [*pieces, last._replace(stretches=(*last.stretches, kept(LEFT + ACROSS * CELL, WIDTH)))]
    key, end = legend(bottom + 6, entries)
    warps = counted(len(by_warp), "warp")
    caption = tr("This block takes {warps}.", warps=warps)
    if empty:
        caption = tr_count(
            "This block takes {warps}, and {n} lane of the last stays empty.",
            "This block takes {warps}, and {n} lanes of the last stay empty.",
            empty,
            warps=warps,
        )
    return Scene(WIDTH, end, shapes + labels + key, caption).when_narrow(*bands)


def _dimensions(launch: Launch) -> int:
    _, height, depth = launch.block
    if depth > 1:
        return 3
    return 2 if height > 1 else 1


def _own_shape(shapes: list[Shape], bands: list[Band], width: int, height: int, warp_size: int, top: float) -> float:
    """Add the block as the launch describes it, each thread marked with its warp. Return where it ends."""
    cell = min(16.0, (WIDTH - LEFT - 200) / width, 320 / height)
    shapes += [Text(LEFT, top - 9, "x →", 10, color=GREY), Text(LEFT - 8, top + 8, "y ↓", 10, "end", GREY)]
    cells = []
    for thread in range(width * height):
        row, column = divmod(thread, width)
        cells.append((LEFT + column * cell, top + row * cell, thread // warp_size))
    shapes += [Box(x, y, cell, cell, tint(hue(warp), 0.35), WHITE) for x, y, warp in cells]
    shapes += [Text(x + cell / 2, y + cell / 2, str(warp), cell * 0.56, "middle") for x, y, warp in cells]
    for row, text in enumerate([tr("The block as launched."), tr("Each number is a warp.")]):
        shapes.append(Text(LEFT + width * cell + 14, top + 8 + 16 * row, text, 11, color=GREY))
    right, bottom = LEFT + width * cell, top + max(2 * 16, height * cell)
    bands += [flowing(top, bottom, left=right), band(28, bottom + 8, kept(MARGIN, LEFT), squeezed(LEFT, right))]
    return bottom + 34

"""A block folded into rows of 32, as the hardware folds it."""

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt import Trace
from gpucourse.simt.launch import coordinates
from gpucourse.text.language import tr, tr_count
from gpucourse.text.spelling import counted
from gpucourse.views.canvas.scene import Box, Scene, Shape, Text, heading, legend, swatch
from gpucourse.views.canvas.style import GREY, MARGIN, RULE, WHITE, WIDTH, hue, tint
from gpucourse.views.traces.sampling import sample_of, steps_taken

CELL, ROW, LEFT = 23, 22, 68
LARGEST_SIDE = 64  # of a 2-D block that is also drawn in its own shape


def scene(t: Trace, block: int | None = None) -> Scene:
    block, sample = sample_of(t, block)
    launch = t.launch
    threads, (width, height, depth) = launch.threads_per_block, launch.block
    flat = height == depth == 1
    size = " x ".join(map(str, launch.block[: 1 if flat else 2 if depth == 1 else 3]))
    title = tr_count(
        "{name}: a block of {size} thread", "{name}: a block of {size} threads", threads, name=t.name, size=size
    )
    shapes: list[Shape] = [heading(title)]
    top = 50.0
    if depth == 1 and not flat and max(width, height) <= LARGEST_SIDE:
        top = _own_shape(shapes, width, height, top)
    shapes += [
        Text(LEFT - 8, top - 9, tr("lane"), 10, "end", GREY),
        Text(WIDTH - MARGIN, top - 9, tr("live"), 10, "end", GREY),
    ]
    shapes += [Text(LEFT + (lane + 0.5) * CELL, top - 9, str(lane), 9, "middle", GREY) for lane in range(WARP_SIZE)]
    by_thread, by_warp = steps_taken(t, sample)
    labels: list[Shape] = []
    for thread in range(threads):
        warp, lane = divmod(thread, WARP_SIZE)
        x, y = LEFT + lane * CELL, top + warp * ROW
        shapes.append(Box(x, y, CELL, ROW - 3, tint(hue(warp), 0.35), WHITE))
        label = str(thread) if flat or depth > 1 else "{},{}".format(*coordinates(thread, launch.block))
        labels.append(Text(x + CELL / 2, y + ROW / 2 - 1.5, label, min(10, 34 / len(label)), "middle"))
    for warp, steps in enumerate(by_warp):
        y = top + (warp + 0.5) * ROW - 1.5
        live = by_thread[warp * WARP_SIZE :][:WARP_SIZE].sum() / (WARP_SIZE * max(1, steps))
        labels += [
            Text(LEFT - 8, y, tr("warp {warp}", warp=warp), 11, "end"),
            Text(WIDTH - MARGIN, y, f"{live:.0%}", 11, "end"),
        ]
    bottom = top + len(by_warp) * ROW
    meaning = tr("a thread, with its {index}", index="threadIdx.x" if flat else "threadIdx.x, threadIdx.y")
    if depth > 1:
        meaning = tr("a thread, with its number in the block, x fastest")
    entries = [(swatch(tint(hue(0), 0.35)), meaning)]
    empty = -threads % WARP_SIZE
    if empty:
        shapes.append(Box(LEFT + (WARP_SIZE - empty) * CELL, bottom - ROW, empty * CELL, ROW - 3, "", RULE, True))
        entries.append((swatch(edge=RULE, hatched=True), tr("a lane with no thread")))
    key, bottom = legend(bottom + 6, entries)
    warps = counted(len(by_warp), "warp")
    caption = tr("This block takes {warps}.", warps=warps)
    if empty:
        caption = tr_count(
            "This block takes {warps}, and {n} lane of the last stays empty.",
            "This block takes {warps}, and {n} lanes of the last stay empty.",
            empty,
            warps=warps,
        )
    return Scene(WIDTH, bottom, shapes + labels + key, caption)


def _own_shape(shapes: list[Shape], width: int, height: int, top: float) -> float:
    """Add the block as the launch describes it, each thread marked with its warp. Return where it ends."""
    cell = min(16.0, (WIDTH - LEFT - 200) / width, 320 / height)
    shapes += [Text(LEFT, top - 9, "x →", 10, color=GREY), Text(LEFT - 8, top + 8, "y ↓", 10, "end", GREY)]
    places = [(LEFT + t % width * cell, top + t // width * cell, t // WARP_SIZE) for t in range(width * height)]
    shapes += [Box(x, y, cell, cell, tint(hue(warp), 0.35), WHITE) for x, y, warp in places]
    shapes += [Text(x + cell / 2, y + cell / 2, str(warp), cell * 0.56, "middle") for x, y, warp in places]
    for row, text in enumerate([tr("The block as launched."), tr("Each number is a warp.")]):
        shapes.append(Text(LEFT + width * cell + 14, top + 8 + 16 * row, text, 11, color=GREY))
    return top + max(2 * 16, height * cell) + 34

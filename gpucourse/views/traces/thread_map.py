"""Threads joined to the elements of global arrays that they read and write."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gpucourse.simt import Trace
from gpucourse.simt.ir.allocations import Placement
from gpucourse.simt.ir.operations import Op
from gpucourse.text.language import joined, later, tr
from gpucourse.text.spelling import commas, counted
from gpucourse.views.canvas.scene import Box, Scene, Shape, Stroke, Text, clipped, legend, line_swatch, swatch
from gpucourse.views.canvas.style import BLUE, FAINT, GREEN, GREY, INK, MARGIN, RED, RULE, WHITE, WIDTH, tint
from gpucourse.views.traces.sampling import launch_heading, sample_of

MAX_COLUMNS = 32
MAX_ARRAYS = 3  # on each side
LEFT, CELL_HEIGHT, GAP = 96, 24, 46


class Touch(NamedTuple):
    column: int  # of the thread
    array: str
    element: int
    kind: str  # load, store or fault


def scene(t: Trace, block: int | None = None) -> Scene:
    first, _ = sample_of(t, block)
    size = t.launch.threads_per_block
    blocks = [first]
    while blocks[-1] + 1 in t.samples and len(blocks) * size < MAX_COLUMNS:
        blocks.append(blocks[-1] + 1)
    threads = [(number, thread) for number in blocks for thread in range(size)][:MAX_COLUMNS]
    touches = sorted(set(_touches(t, threads)))
    arrays = {array.name: array for array in t.arrays}
    written = [name for name in arrays if any(touch.array == name and touch.kind == "store" for touch in touches)]
    read = [name for name in arrays if any(touch.array == name and touch.kind == "load" for touch in touches)]
    written += [n for n in arrays if n not in read + written and any(touch.array == n for touch in touches)]
    rows = [(name, "load") for name in read[:MAX_ARRAYS]] + [("", "threads")]
    rows += [(name, "store") for name in written[:MAX_ARRAYS]]
    windows = {name: _window(arrays[name], [x.element for x in touches if x.array == name]) for name in read + written}
    cell = min(44.0, (WIDTH - LEFT - MARGIN) / max([len(threads), *map(len, windows.values())]))
    tops = {row: 42 + number * (CELL_HEIGHT + GAP) + 20 * (row[1] == "store") for number, row in enumerate(rows)}
    thread_top = tops["", "threads"]

    lines: list[Shape] = []
    boxes: list[Shape] = []
    hidden = 0
    reached: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    for column, name, element, kind in touches:
        side = kind if kind != "fault" else "store" if name in written else "load"
        if (name, side) not in tops or element not in windows[name]:
            hidden += 1
            continue
        reached[name, side].add(element)
        at_thread, at_element = LEFT + (column + 0.5) * cell, LEFT + (element - windows[name].start + 0.5) * cell
        color = RED if kind == "fault" else BLUE if side == "load" else GREEN
        ends = (at_element, tops[name, side] + CELL_HEIGHT, at_thread, thread_top - 2)
        if side == "store":
            ends = (at_thread, thread_top + CELL_HEIGHT + 20, at_element, tops[name, side] - 2)
        lines.append(Stroke(*ends, color, 1.3, arrow=True, dashed=kind == "fault"))
    for name, side in rows:
        if name:
            boxes += _array_row(arrays[name], windows[name], reached[name, side], side, tops[name, side], cell)
    if written and len(touches) > len(threads) and not read:  # so many arrows need a key: name each element's writer
        last, y = written[:MAX_ARRAYS][-1], max(tops.values()) + CELL_HEIGHT + 9
        writers = {x.element: x.column for x in touches if x.array == last and x.element in windows[last]}
        label = t.spellings.thread_number or tr("thread")
        boxes.append(Text(LEFT - 10, y, label, 10, "end", GREY))
        boxes += [
            Text(LEFT + (element - windows[last].start + 0.5) * cell, y, str(first * size + column), 10, "middle", GREY)
            for element, column in writers.items()
        ]
    busy = {touch.column for touch in touches}
    faulty = {touch.column for touch in touches if touch.kind == "fault"}
    boxes += _thread_row(threads, busy, faulty, thread_top, cell)

    entries: list[tuple[Box | Stroke, str]] = [
        (line_swatch(BLUE, True), tr("reads")),
        (line_swatch(GREEN, True), tr("writes")),
    ]
    entries += [
        (swatch(FAINT, RULE), tr("element not touched")),
        (swatch(WHITE, RULE, True), tr("thread that touches nothing")),
    ]
    entries += [(line_swatch(RED, True, dashed=True), tr("out of bounds"))] * bool(faulty)
    key, height = legend(max(tops.values()) + CELL_HEIGHT + (20 if written else 34), entries)
    total = t.launch.blocks * size
    tally = {"threads": counted(total, "thread"), "drawn": len(threads), "busy": len(busy - faulty)}
    caption = [
        tr("Each box shows an index."),
        _tally(len(threads) < total, len(faulty), idle=len(threads) - len(busy), **tally),
    ]
    if hidden:
        caption.append(
            tr("Not drawn: {accesses} beyond the elements shown.", accesses=counted(hidden, "access", "accesses"))
        )
    if others := read[MAX_ARRAYS:] + written[MAX_ARRAYS:]:
        caption.append(tr("There is no room for {names}.", names=commas(dict.fromkeys(others))))
    return Scene(WIDTH, height, [launch_heading(t), *lines, *boxes, *key], joined(caption))


def _tally(is_cut: bool, faulty: int, **fields: object) -> str:
    sentence = {
        (False, False): later("{threads}: {busy} at work, {idle} idle."),
        (False, True): later("{threads}: {busy} at work, {idle} idle, {faulty} out of bounds."),
        (True, False): later("{threads}, of which {drawn} are drawn: {busy} at work, {idle} idle."),
        (True, True): later(
            "{threads}, of which {drawn} are drawn: {busy} at work, {idle} idle, {faulty} out of bounds."
        ),
    }[is_cut, faulty > 0]
    return tr(sentence, faulty=faulty, **fields)


def _touches(t: Trace, threads: list[tuple[int, int]]) -> Iterator[Touch]:
    columns = {thread: column for column, thread in enumerate(threads)}
    spans = [(array, array.span) for array in t.arrays]
    for block in dict.fromkeys(block for block, _ in threads):
        for operation, members, addresses in t.samples[block].of_warp(0):
            if addresses is None or operation.space not in ("global", None):
                continue
            for thread, address in zip(members.tolist(), addresses.tolist(), strict=True):
                if (column := columns.get((block, thread))) is None:
                    continue
                if operation.kind is Op.FAULT:
                    yield Touch(column, operation.name, address, "fault")
                    continue
                # Where arguments overlap, the name in the source says which one is meant.
                array = min((a for a, span in spans if address in span), key=lambda a: a.name != operation.name)
                step = array.strides[0] if len(array.shape) == 1 and array.strides[0] else array.dtype.itemsize
                kind = "load" if operation.kind is Op.LOAD else "store"
                yield Touch(column, array.name, (address - array.address) // step, kind)


def _window(array: Placement, touched: list[int]) -> range:
    """The elements to draw: all if they fit, and otherwise those from the first one touched."""
    size = _size(array)
    near = [element for element in touched if -8 <= element < size + MAX_COLUMNS]
    low, high = min([0, *near]), max([size, *(element + 1 for element in near)])
    if high - low > MAX_COLUMNS:
        low = min(min(near, default=0), high - MAX_COLUMNS)
    return range(low, min(high, low + MAX_COLUMNS))


def _size(array: Placement) -> int:
    return array.shape[0] if len(array.shape) == 1 else len(array.span) // array.dtype.itemsize


def _array_row(array: Placement, window: range, reached: set[int], side: str, top: float, cell: float) -> list[Shape]:
    shapes: list[Shape] = [
        Text(LEFT - 10, top + CELL_HEIGHT / 2, clipped(array.name, LEFT - 16), 12, "end", font="code")
    ]
    size = _size(array)
    for element in window:
        x, exists = LEFT + (element - window.start) * cell, 0 <= element < size
        if exists:
            fill = tint(BLUE if side == "load" else GREEN, 0.3) if element in reached else FAINT
            shapes.append(Box(x, top, cell, CELL_HEIGHT, fill, GREY if element in reached else RULE))
        if exists or element in reached:
            label = f"[{element}]" if cell > 30 else str(element)
            font_size = min(11, 1.45 * cell / len(label))
            shapes.append(Text(x + cell / 2, top + CELL_HEIGHT / 2, label, font_size, "middle", INK if exists else RED))
    return shapes


def _thread_row(
    threads: list[tuple[int, int]], busy: set[int], faulty: set[int], top: float, cell: float
) -> list[Shape]:
    shapes: list[Shape] = [
        Text(LEFT - 10, top + CELL_HEIGHT / 2, tr("thread"), 12, "end"),
        Text(LEFT - 10, top + CELL_HEIGHT + 10, tr("block"), 12, "end"),
    ]
    for column, (_, thread) in enumerate(threads):
        x = LEFT + column * cell
        fill = tint(RED, 0.3) if column in faulty else WHITE
        shapes.append(
            Box(x + 2, top + 2, cell - 4, CELL_HEIGHT - 2, fill, INK if column in busy else RULE, column not in busy)
        )
        shapes.append(Text(x + cell / 2, top + CELL_HEIGHT / 2 + 1, str(thread), 11, "middle"))
    for block in dict.fromkeys(block for block, _ in threads):
        columns = [column for column, thread in enumerate(threads) if thread[0] == block]
        x, width = LEFT + columns[0] * cell + 2, len(columns) * cell - 4
        shapes.append(Box(x, top + CELL_HEIGHT + 2, width, 16, GREY))
        shapes.append(Text(x + width / 2, top + CELL_HEIGHT + 10, str(block), 11, "middle", WHITE, "bold"))
    return shapes

"""Threads joined to the elements of global arrays that they read and write."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpucourse.simt import Trace
from gpucourse.simt.ir.allocations import Placement
from gpucourse.simt.ir.operations import Op
from gpucourse.text.language import joined, later, tr
from gpucourse.text.spelling import commas, counted
from gpucourse.views.canvas.bands import band, kept, squeezed
from gpucourse.views.canvas.scene import Box, Scene, Shape, Stroke, Text, clipped, legend, line_swatch, swatch
from gpucourse.views.canvas.style import BLUE, FAINT, GREEN, GREY, INK, MARGIN, RED, RULE, WHITE, WIDTH, tint
from gpucourse.views.traces.common import launch_heading, sampled_block

MAX_COLUMNS = 32
MAX_ARRAYS = 3  # on each side
LEFT, CELL_HEIGHT, GAP = 96, 24, 46
BLOCK_BAND = 20  # the height of the blocks' numbers, under the threads
COLORS = {"load": BLUE, "store": GREEN, "fault": RED}


class ElementAccess(NamedTuple):
    column: int  # of the thread
    array: str
    element: int
    kind: str  # load, store or fault


def scene(t: Trace, block: int | None = None) -> Scene:
    first = sampled_block(t, block)
    size = t.launch.threads_per_block
    threads = _drawn_threads(t, first)
    accesses = sorted(set(_accesses(t, threads)))
    arrays = {array.name: array for array in t.arrays}
    read = _arrays_with(accesses, "load", arrays)
    written = _arrays_with(accesses, "store", arrays)
    written += [name for name in _arrays_with(accesses, "fault", arrays) if name not in read + written]
    rows = [(name, "load") for name in read[:MAX_ARRAYS]]
    rows.append(("", "threads"))
    rows += [(name, "store") for name in written[:MAX_ARRAYS]]
    windows = {}
    for name in read + written:
        windows[name] = _window(arrays[name], [access.element for access in accesses if access.array == name])
    columns = max([len(threads), *map(len, windows.values())])
    cell = min(44.0, (WIDTH - LEFT - MARGIN) / columns)
    right = LEFT + columns * cell
    tops = {}
    for number, (name, side) in enumerate(rows):
        tops[name, side] = 42 + number * (CELL_HEIGHT + GAP)
        if side == "store":
            tops[name, side] += BLOCK_BAND
    thread_top = tops["", "threads"]

    lines: list[Shape] = []
    boxes: list[Shape] = []
    hidden = 0
    reached: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    for column, name, element, kind in accesses:
        side = kind
        if kind == "fault":
            side = "store" if name in written else "load"
        if (name, side) not in tops or element not in windows[name]:
            hidden += 1
            continue
        reached[name, side].add(element)
        thread_x = LEFT + (column + 0.5) * cell
        element_x = LEFT + (element - windows[name].start + 0.5) * cell
        if side == "load":
            ends = (element_x, tops[name, side] + CELL_HEIGHT, thread_x, thread_top - 2)
        else:
            ends = (thread_x, thread_top + CELL_HEIGHT + BLOCK_BAND, element_x, tops[name, side] - 2)
        lines.append(Stroke(*ends, COLORS[kind], 1.3, arrow=True, dashed=kind == "fault"))
    for name, side in rows:
        if name:
            boxes += _array_row(arrays[name], windows[name], reached[name, side], side, tops[name, side], cell)
    if written and len(accesses) > len(threads) and not read:  # so many arrows need a key: name each element's writer
        last, _ = rows[-1]
        y = max(tops.values()) + CELL_HEIGHT + 9
        writers = {}
        for access in accesses:
            if access.array == last and access.element in windows[last]:
                writers[access.element] = access.column
        label = t.spellings.thread_number or tr("thread")
        boxes.append(Text(LEFT - 10, y, label, 10, "end", GREY))
        boxes += [
            Text(LEFT + (element - windows[last].start + 0.5) * cell, y, str(first * size + column), 10, "middle", GREY)
            for element, column in writers.items()
        ]
    busy = {access.column for access in accesses}
    faulty = {access.column for access in accesses if access.kind == "fault"}
    boxes += _thread_row(threads, busy, faulty, thread_top, cell)

    entries: list[tuple[Box | Stroke, str]] = [
        (line_swatch(BLUE, arrow=True), tr("reads")),
        (line_swatch(GREEN, arrow=True), tr("writes")),
        (swatch(FAINT, RULE), tr("element not touched")),
        (swatch(WHITE, RULE, hatched=True), tr("thread that touches nothing")),
    ]
    if faulty:
        entries.append((line_swatch(RED, arrow=True, dashed=True), tr("out of bounds")))
    key_top = max(tops.values()) + CELL_HEIGHT + (20 if written else 34)
    key, height = legend(key_top, entries)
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
    return Scene(WIDTH, height, [launch_heading(t), *lines, *boxes, *key], joined(caption)).when_narrow(
        band(28, key_top, kept(MARGIN, LEFT), squeezed(LEFT, right))
    )


def _drawn_threads(t: Trace, first_block: int) -> list[tuple[int, int]]:
    """The block and the number of each thread that gets a column. Small blocks are followed by the next ones."""
    threads: list[tuple[int, int]] = []
    block = first_block
    while block in t.samples and len(threads) < MAX_COLUMNS:
        threads += [(block, thread) for thread in range(t.launch.threads_per_block)]
        block += 1
    return threads[:MAX_COLUMNS]


def _arrays_with(accesses: list[ElementAccess], kind: str, names: Iterable[str]) -> list[str]:
    found = {access.array for access in accesses if access.kind == kind}
    return [name for name in names if name in found]


def _tally(is_cut: bool, faulty: int, **fields: object) -> str:
    if is_cut and faulty:
        sentence = later("{threads}, of which {drawn} are drawn: {busy} at work, {idle} idle, {faulty} out of bounds.")
    elif is_cut:
        sentence = later("{threads}, of which {drawn} are drawn: {busy} at work, {idle} idle.")
    elif faulty:
        sentence = later("{threads}: {busy} at work, {idle} idle, {faulty} out of bounds.")
    else:
        sentence = later("{threads}: {busy} at work, {idle} idle.")
    return tr(sentence, faulty=faulty, **fields)


def _accesses(t: Trace, threads: list[tuple[int, int]]) -> Iterator[ElementAccess]:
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
                    yield ElementAccess(column, operation.name, address, "fault")
                    continue
                # Where arguments overlap, the name in the source says which one is meant.
                array = min((a for a, span in spans if address in span), key=lambda a: a.name != operation.name)
                step = array.strides[0] if len(array.shape) == 1 and array.strides[0] else array.dtype.itemsize
                kind = "load" if operation.kind is Op.LOAD else "store"
                yield ElementAccess(column, array.name, (address - array.address) // step, kind)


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
            fill = tint(COLORS[side], 0.3) if element in reached else FAINT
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
        columns = [column for column, (own_block, _) in enumerate(threads) if own_block == block]
        x, width = LEFT + columns[0] * cell + 2, len(columns) * cell - 4
        shapes.append(Box(x, top + CELL_HEIGHT + 2, width, 16, GREY))
        shapes.append(Text(x + width / 2, top + CELL_HEIGHT + 10, str(block), 11, "middle", WHITE, "bold"))
    return shapes

"""Two warps' accesses to one array, in the order of the source, with the barriers between them and the races."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from gpucourse.simt import Trace
from gpucourse.simt.arguments import element_name
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.sanitizer.conflicts import can_conflict
from gpucourse.text.language import joined, tr
from gpucourse.views.canvas.bands import band, kept, plot, squeezed
from gpucourse.views.canvas.scene import (
    Box,
    Scene,
    Shape,
    Stroke,
    Swatch,
    Text,
    clipped,
    heading,
    legend,
    line_swatch,
    swatch,
)
from gpucourse.views.canvas.style import BLUE, FAINT, GREEN, GREY, INK, MARGIN, RED, WHITE, WIDTH, tint
from gpucourse.views.traces.common import code_of, nothing_to_draw, runs, sampled_block

MAX_ROWS, MAX_COLUMNS = 20, 72
MAX_ROWS_SEARCHED = 400  # for races, since every pair of them is compared
ROWS_BEFORE_A_RACE = 4
UNKNOWN_ARRAY_BYTES = 1024  # how far to look around an address that is in no array
LEFT, TOP, ROW = 356, 54, 19
READ, WRITE = tint(BLUE, 0.45), GREEN


class WarpId(NamedTuple):
    block: int
    warp: int


@dataclass
class AccessRow:
    """What one warp does on one line, reading or writing, between two barriers: for each address, the threads there."""

    phase: int
    site: Operation
    block: int
    warp: int
    threads: defaultdict[int, set[int]] = field(default_factory=lambda: defaultdict(set))


def scene(t: Trace, block: int | None = None) -> Scene:
    sampled = [race for race in t.races if {race.first.block, race.second.block} <= set(t.samples)]
    race = next((race for race in sampled if block in (None, race.first.block, race.second.block)), None)
    if race and block is None:
        block = race.first.block
    block = sampled_block(t, block)
    stores = [event for event in t.samples[block].events if event.operation.kind in (Op.STORE, Op.ATOMIC)]
    shared_stores = [event for event in stores if event.operation.space == "shared"]
    target = next(iter(shared_stores or stores), None)
    if race:
        site, address = race.first.site, race.address
        warps = {WarpId(access.block, access.thread // t.warp_size) for access in (race.first, race.second)}
    elif inner := next((race for race in t.races if race.first.block == race.second.block), None):
        site, address = inner.first.site, inner.address  # in another block, so look at the same warps in this one
        warps = {WarpId(block, access.thread // t.warp_size) for access in (inner.first, inner.second)}
        if site.space != "shared" and target and target.addresses is not None:
            site, address = target.operation, int(target.addresses[0])
    elif target and target.addresses is not None and target.operation.space != "local":
        site, address = target.operation, int(target.addresses[0])
        warps = {WarpId(block, 0)}
    else:
        return nothing_to_draw(t, tr("This block writes nothing that another thread could read."))
    if len(warps) == 1 and t.launch.warps_per_block > 1:
        (only,) = warps
        neighbour = only.warp - 1 if only.warp > 0 else 1
        warps.add(WarpId(only.block, neighbour))
    is_one_block = len({warp.block for warp in warps}) == 1
    arrays = t.shared_arrays if site.space == "shared" else t.arrays
    window = _window([array.span for array in arrays], address, site.size)
    every_row = _rows(t, sorted(warps), str(site.space), window)
    raced = _raced(t, every_row)
    first_raced = next((index for index, columns in enumerate(raced) if columns), 0)
    first = max(0, min(first_raced - ROWS_BEFORE_A_RACE, len(every_row) - MAX_ROWS))
    rows = every_row[first : first + MAX_ROWS]
    cell = min(24, (WIDTH - MARGIN - LEFT) / len(window))

    first_name = element_name(arrays, window[0], site.name)
    last_name = element_name(arrays, window[-1], site.name)
    shapes: list[Shape] = [
        heading(tr("{name}: who touches {array}, and when", name=t.name, array=first_name.partition("[")[0])),
        Text(LEFT, TOP - 11, _shortened(first_name), 10, color=GREY, font="code"),
    ]
    if len(window) * cell > 180:
        shapes.append(Text(LEFT + len(window) * cell, TOP - 11, _shortened(last_name), 10, "end", GREY, "code"))
    y = float(TOP)
    who_left = LEFT - 100
    accesses = (kept(who_left, LEFT), squeezed(LEFT, LEFT + len(window) * cell + 1))
    bands = [band(28, TOP, *accesses)]
    for number, row in enumerate(rows):
        if number and row.phase != rows[number - 1].phase:
            shapes += [
                Stroke(MARGIN + 56, y + 9, WIDTH - MARGIN, y + 9, INK, 2),
                Text(MARGIN, y + 9, tr("barrier"), 11, font="bold"),
            ]
            bands.append(plot(y, y + 18, MARGIN + 56))
            y += 18
        if not number or (row.phase, row.site.line) != (rows[number - 1].phase, rows[number - 1].site.line):
            code = f"{row.site.line.number:>2} {code_of(row.site.line).strip()}"
            shapes.append(Text(MARGIN, y + ROW / 2, clipped(code, LEFT - 118, 11), 11, font="code"))
            bands.append(band(y, y + ROW, kept(0, who_left)))
        bands.append(band(y, y + ROW, *accesses))
        shapes += _row_shapes(row, _label(row, is_one_block), raced[first + number], window, y, cell)
        y += ROW
    entries: list[tuple[Swatch, str]] = [(swatch(WRITE), tr("writes")), (swatch(READ, height=7), tr("reads"))]
    if t.counters.barriers:
        entries.append((line_swatch(INK), tr("barrier")))
    key, height = legend(y + 8, [*entries, (swatch(RED), tr("× races with another thread's access"))])
    if not is_one_block:
        caption = [tr("The rows of different blocks may happen in any order.")]
    elif t.counters.barriers:
        caption = [tr("Between two barriers, the rows of different warps may happen in any order.")]
    else:
        caption = [tr("What different threads do may happen in any order.")]
    if any(raced):
        caption.append(tr("Crosses mark a write and another access that nothing orders."))
    else:
        caption.append(tr("None of these accesses race."))
    if len(rows) < len(every_row):
        caption.append(tr("Not all accesses are drawn."))
    return Scene(WIDTH, height, shapes + key, joined(caption)).when_narrow(*bands)


def _window(spans: list[range], address: int, size: int) -> range:
    """The addresses of the elements to draw: those around this one, within its array."""
    nearby = range(address - address % UNKNOWN_ARRAY_BYTES, address + UNKNOWN_ARRAY_BYTES)
    span = next((span for span in spans if address in span), nearby)
    centred_start = address - MAX_COLUMNS // 2 * size
    last_start = span.stop - MAX_COLUMNS * size
    start = max(span.start, min(centred_start, last_start))
    return range(start, min(span.stop, start + MAX_COLUMNS * size), size)


def _shortened(name: str) -> str:
    return name if len(name) < 24 else "…" + name[-22:]


def _label(row: AccessRow, is_one_block: bool) -> str:
    reads = row.site.kind is Op.LOAD
    if is_one_block:
        return tr("warp {warp} reads", warp=row.warp) if reads else tr("warp {warp} writes", warp=row.warp)
    return tr("block {block} reads", block=row.block) if reads else tr("block {block} writes", block=row.block)


def _rows(t: Trace, warps: list[WarpId], space: str, window: range) -> list[AccessRow]:
    rows: dict[tuple[int, int, int], AccessRow] = {}
    order: dict[tuple[int, Line, str], int] = {}
    for block, warp in warps:
        phase = 0
        for operation, threads, addresses in t.samples[block].events:
            if operation.kind is Op.BARRIER:
                phase += 1
            if operation.space != space or addresses is None:
                continue
            position = order.setdefault((phase, operation.line, operation.kind), len(order))
            mine = (threads // t.warp_size == warp) & (addresses >= window.start) & (addresses < window.stop)
            for thread, address in zip(threads[mine].tolist(), addresses[mine].tolist(), strict=True):
                row = rows.setdefault((position, block, warp), AccessRow(phase, operation, block, warp))
                row.threads[(address - window.start) // window.step].add(thread)
    return sorted((rows[key] for key in sorted(rows)), key=lambda row: row.phase)[:MAX_ROWS_SEARCHED]


def _raced(t: Trace, rows: list[AccessRow]) -> list[set[int]]:
    """For each row, its columns that race. The engine says which lines do; this finds where."""
    pairs = {frozenset([race.first.site.line, race.second.site.line]) for race in t.races}
    raced: list[set[int]] = [set() for _ in rows]
    for row, columns in zip(rows, raced, strict=True):
        for other in rows:
            if frozenset([row.site.line, other.site.line]) in pairs and can_conflict(row.site, other.site):
                columns |= _unordered_columns(row, other)
    return raced


def _unordered_columns(row: AccessRow, other: AccessRow) -> set[int]:
    """The columns that two threads touch with no barrier between them."""
    common = row.threads.keys() & other.threads.keys()
    if row.block != other.block:
        return common
    if row.phase != other.phase:
        return set()
    return {column for column in common if len(row.threads[column] | other.threads[column]) > 1}


def _row_shapes(row: AccessRow, who: str, raced: set[int], window: range, y: float, cell: float) -> list[Shape]:
    writes = row.site.kind is not Op.LOAD
    inset = 2 if writes else 5
    shapes: list[Shape] = [Text(LEFT - 8, y + ROW / 2, who, 11, "end")]
    shapes.append(Box(LEFT, y + 2, len(window) * cell, ROW - 4, FAINT))
    shapes += [
        Box(LEFT + run.start * cell, y + inset, len(run) * cell, ROW - 2 * inset, WRITE if writes else READ)
        for run in runs(sorted(row.threads))
    ]
    shapes += [Box(LEFT + run.start * cell, y + 2, len(run) * cell, ROW - 4, RED) for run in runs(sorted(raced))]
    return shapes + [
        Text(LEFT + (column + 0.5) * cell, y + ROW / 2, "×", 10, "middle", WHITE) for column in sorted(raced)
    ]

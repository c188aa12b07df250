"""Two warps' accesses to one array, in the order of the source, with the barriers between them and the races."""

from collections import defaultdict
from dataclasses import dataclass, field

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt import Trace
from gpucourse.simt.arguments import element_name
from gpucourse.simt.errors import Line
from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.sanitizer.race_reports import can_conflict
from gpucourse.text.language import joined, later, tr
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
from gpucourse.views.traces.sampling import code_of, nothing_to_draw, runs, sample_of

MAX_ROWS, MAX_COLUMNS = 20, 72
LEFT, TOP, ROW = 356, 54, 19
READ, WRITE = tint(BLUE, 0.45), GREEN
# By whether the rows are all of one block, and whether this one reads.
ACTS = {
    (True, True): later("warp {warp} reads"),
    (True, False): later("warp {warp} writes"),
    (False, True): later("block {block} reads"),
    (False, False): later("block {block} writes"),
}


@dataclass
class Row:
    """What one warp does on one line, reading or writing, between two barriers: for each address, the threads there."""

    phase: int
    site: Operation
    block: int
    warp: int
    threads: defaultdict[int, set[int]] = field(default_factory=lambda: defaultdict(set))


def scene(t: Trace, block: int | None = None) -> Scene:
    race = next((race for race in t.races if {race.first.block, race.second.block} <= set(t.samples)), None)
    block, sample = sample_of(t, race.first.block if race and block is None else block)
    stores = [event for event in sample.events if event.operation.kind in (Op.STORE, Op.ATOMIC)]
    target = next((event for event in stores if event.operation.space == "shared"), stores[0] if stores else None)
    if race:
        site, address = race.first.site, race.address
        warps = {(touch.block, touch.thread // WARP_SIZE) for touch in (race.first, race.second)}
    elif target and target.addresses is not None and target.operation.space != "local":
        site, address, warps = target.operation, int(target.addresses[0]), {(block, 0)}
    else:
        return nothing_to_draw(t, tr("This block writes nothing that another thread could read."))
    if len(warps) == 1 and t.launch.warps_per_block > 1:
        warps.add((min(warps)[0], min(warps)[1] - 1 if min(warps)[1] else 1))
    arrays = t.shared_arrays if site.space == "shared" else t.arrays
    span = next(
        (array.span for array in arrays if address in array.span), range(address // 1024 * 1024, address + 1024)
    )
    start = max(span.start, min(address - MAX_COLUMNS // 2 * site.size, span.stop - MAX_COLUMNS * site.size))
    window = range(start, min(span.stop, start + MAX_COLUMNS * site.size), site.size)
    every_row = _rows(t, sorted(warps), str(site.space), window)
    raced = _raced(t, every_row)
    first = max(0, min(next((k for k, cells in enumerate(raced) if cells), 0) - 4, len(every_row) - MAX_ROWS))
    rows, cell = every_row[first : first + MAX_ROWS], min(24, (WIDTH - MARGIN - LEFT) / len(window))

    names = [element_name(arrays, edge, site.name) for edge in (window[0], window[-1])]
    shapes: list[Shape] = [
        heading(tr("{name}: who touches {array}, and when", name=t.name, array=names[0].partition("[")[0]))
    ]
    names = [name if len(name) < 24 else "…" + name[-22:] for name in names]
    shapes += [Text(LEFT, TOP - 11, names[0], 10, color=GREY, font="code")]
    shapes += [Text(LEFT + len(window) * cell, TOP - 11, names[1], 10, "end", GREY, "code")] * (
        len(window) * cell > 180
    )
    y = float(TOP)
    for number, row in enumerate(rows):
        if number and row.phase != rows[number - 1].phase:
            shapes += [
                Stroke(MARGIN + 56, y + 9, WIDTH - MARGIN, y + 9, INK, 2),
                Text(MARGIN, y + 9, tr("barrier"), 11, font="bold"),
            ]
            y += 18
        if not number or (row.phase, row.site.line) != (rows[number - 1].phase, rows[number - 1].site.line):
            code = f"{row.site.line.number:>2} {code_of(row.site.line).strip()}"
            shapes.append(Text(MARGIN, y + ROW / 2, clipped(code, LEFT - 118, 11), 11, font="code"))
        who = tr(
            ACTS[len({block for block, _ in warps}) == 1, row.site.kind is Op.LOAD], warp=row.warp, block=row.block
        )
        shapes += _row_shapes(row, who, raced[first + number], window, y, cell)
        y += ROW
    entries: list[tuple[Swatch, str]] = [
        (swatch(WRITE), tr("writes")),
        (swatch(READ, height=7), tr("reads")),
        (line_swatch(INK), tr("barrier")),
    ]
    entries = entries if t.counters.barriers else entries[:-1]
    key, height = legend(y + 8, [*entries, (swatch(RED), tr("× races with another thread's access"))])
    if len({number for number, _ in warps}) > 1:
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
    return Scene(WIDTH, height, shapes + key, joined(caption))


def _rows(t: Trace, warps: list[tuple[int, int]], space: str, window: range) -> list[Row]:
    rows: dict[tuple[int, int, int], Row] = {}
    order: dict[tuple[int, Line, str], int] = {}
    for block, warp in warps:
        phase = 0
        for operation, threads, addresses in t.samples[block].events:
            phase += operation.kind is Op.BARRIER
            if operation.space != space or addresses is None:
                continue
            place = order.setdefault((phase, operation.line, operation.kind), len(order))
            mine = (threads // WARP_SIZE == warp) & (addresses >= window.start) & (addresses < window.stop)
            for thread, address in zip(threads[mine].tolist(), addresses[mine].tolist(), strict=True):
                row = rows.setdefault((place, block, warp), Row(phase, operation, block, warp))
                row.threads[(address - window.start) // window.step].add(thread)
    return sorted((rows[key] for key in sorted(rows)), key=lambda row: row.phase)[:400]


def _raced(t: Trace, rows: list[Row]) -> list[set[int]]:
    """For each row, its columns that race. The engine says which lines do; this finds where."""
    pairs = {frozenset([race.first.site.line, race.second.site.line]) for race in t.races}
    return [
        {
            column
            for other in rows
            if frozenset([row.site.line, other.site.line]) in pairs and can_conflict(row.site, other.site)
            for column in row.threads.keys() & other.threads.keys()
            if row.block != other.block
            or (row.phase == other.phase and len(row.threads[column] | other.threads[column]) > 1)
        }
        for row in rows
    ]


def _row_shapes(row: Row, who: str, raced: set[int], window: range, y: float, cell: float) -> list[Shape]:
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

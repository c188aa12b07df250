"""A systolic array, cycle by cycle, above a strip of how many cells are busy."""

import numpy as np

from gpucourse.accelerators.operands import Array
from gpucourse.accelerators.systolic_arrays import NOTHING, CycleState, SystolicRun
from gpucourse.text.language import joined, tr
from gpucourse.text.spelling import counted
from gpucourse.views.canvas.bands import Band, band, kept, squeezed
from gpucourse.views.canvas.scene import Box, Scene, Shape, Slide, Stroke, Text, heading
from gpucourse.views.canvas.style import BLUE, FAINT, GREY, INK, MARGIN, RULE, WHITE, WIDTH, hue, tint

MAX_WITH_NUMBERS, MAX_DRAWN, MAX_BARS = 6, 16, 200
MAX_BESIDE_QUEUE = 4  # cells across, in the narrow layout
LONG = 100_000  # from here on, a number is written with an exponent
TOP, SLOT, QUEUE, STRIP = 62, 38, 4, 44
LEFT = MARGIN + QUEUE * SLOT + 22
RESULT_ROWS, RESULT_COLUMNS, RESULT_ROW = 8, 6, 22


def scene(run: SystolicRun) -> Scene:
    (m, k), n, size = run.x.shape, run.w.shape[1], run.size
    title = tr(
        "({m} × {k}) @ ({k} × {n}) on {size} × {size} cells: {cycles}, {share:.0%} utilization",
        m=m,
        k=k,
        n=n,
        size=size,
        cycles=counted(run.cycles, "cycle"),
        share=run.utilization,
    )
    shapes: list[Shape] = [heading(title)]
    caption = [tr("The strip shows the useful multiply-adds in each cycle.")]
    if size > MAX_DRAWN:
        caption.append(tr("The cells themselves are drawn only for arrays of up to {most} × {most}.", most=MAX_DRAWN))
        return Scene(WIDTH, 54 + STRIP + 28, shapes + _strip(run, 54), joined(caption)).when_narrow(_strip_band(54))
    has_numbers = size <= MAX_WITH_NUMBERS
    pitch = min(92, 408 // size) if has_numbers else 272 // size
    right, bottom = LEFT + max(size, 2) * pitch + 22, TOP + size * pitch
    shapes.append(Text(LEFT, TOP - 14, tr("x moves right, sums move down"), 11, color=GREY))
    if has_numbers:
        shapes += _wires(size, pitch)
        shapes += [Text(MARGIN, TOP - 14, tr("x, waiting to enter"), 11, color=GREY)]
        is_cut = m > RESULT_ROWS or n > RESULT_COLUMNS
        shapes += [
            Text(right, TOP - 14, tr("the result, top left corner") if is_cut else tr("the result"), 11, color=GREY)
        ]
        bottom = max(bottom, TOP + min(m, RESULT_ROWS) * RESULT_ROW)
        caption.insert(0, tr("A cell shows its value of x times its weight, and then the sum so far."))
    else:
        shapes += [Box(LEFT, TOP + row * pitch, size * pitch, pitch, FAINT, WHITE) for row in range(size)]
    strip_top = bottom + 34
    frames, written = [], np.full((m, n), np.nan)
    for number, moment in enumerate(run.moments):
        x_rows, sums = moment.cells.x_rows[-1], moment.cells.sums[-1]
        for column in np.flatnonzero(x_rows[: n - moment.left] != NOTHING):
            element = x_rows[column], moment.left + column
            written[element] = np.nan_to_num(written[element]) + sums[column]
        x = LEFT + (number + 0.5) * (WIDTH - MARGIN - LEFT) / run.cycles
        drawn: list[Shape] = [Stroke(x, strip_top - 5, x, strip_top + STRIP + 3, INK, 2)]
        drawn += _cells(run, moment, pitch, has_numbers)
        if has_numbers:
            drawn += _queue(run, moment, pitch) + _result(written, right)
        frames.append(Slide(_sentence(run, number), drawn))
    bands = [band(28, bottom + 4, kept(LEFT - 14, max(right, LEFT + 200) - 1))]
    if has_numbers:
        queue, cells, cells_bottom = (
            squeezed(MARGIN / 2, LEFT - 14),
            squeezed(LEFT - 14, right - 1),
            TOP + size * pitch + 4,
        )
        if size <= MAX_BESIDE_QUEUE:
            bands = [band(28, cells_bottom, queue, cells)]
        else:
            bands = [band(28, cells_bottom, queue), band(28, cells_bottom, cells)]
        result = kept(right - MARGIN, right + RESULT_COLUMNS * SLOT)
        bands.append(band(28, TOP + min(m, RESULT_ROWS) * RESULT_ROW + 4, result))
    key = int(np.argmax(run.busy[: len(frames)]))
    is_exact = run.result.dtype.kind != "f" and max(np.abs(each).max() for each in (run.x, run.w, run.result)) < LONG
    caption.insert(0, tr("A colour marks one row of x."))
    if has_numbers and not is_exact:
        caption.append(tr("Numbers are rounded."))
    if len(frames) < run.cycles:
        caption.append(tr("Only the first {count} cycles can be played.", count=len(frames)))
    return Scene(
        WIDTH, strip_top + STRIP + 28, shapes + _strip(run, strip_top), joined(caption), frames, key
    ).when_narrow(*bands, _strip_band(strip_top))


def _short(value: float) -> str:
    if value == 0 or 10 <= abs(value) < LONG:
        return str(round(value))
    if 0.01 <= abs(value) < 10:
        return f"{value:.2g}"
    return f"{value:.0e}".replace("e+0", "e").replace("e-0", "e-").replace("e+", "e")


def _wires(size: int, pitch: int) -> list[Shape]:
    side = pitch - 12
    shapes: list[Shape] = []
    for row, column in np.ndindex(size, size):
        x, y = LEFT + column * pitch, TOP + row * pitch
        shapes.append(Stroke(x - 12, y + side / 2, x - 1, y + side / 2, arrow=True))
        shapes.append(Stroke(x + side / 2, y + side, x + side / 2, y + pitch - 1, arrow=True))
    return shapes


def _cells(run: SystolicRun, moment: CycleState, pitch: int, has_numbers: bool) -> list[Shape]:
    cells = moment.cells
    side = pitch - (12 if has_numbers else 1)
    shapes: list[Shape] = []
    letters = 12 if pitch > 80 else 9.5
    for row, column in np.ndindex(run.size, run.size):
        x, y, x_row = LEFT + column * pitch, TOP + row * pitch, int(cells.x_rows[row, column])
        is_padding = moment.top + row >= run.w.shape[0] or moment.left + column >= run.w.shape[1]
        fill = FAINT if x_row == NOTHING or is_padding else tint(hue(x_row), 0.4)
        if not has_numbers:
            if fill != FAINT:
                shapes.append(Box(x, y, side, side, fill))
            continue
        shapes.append(Box(x, y, side, side, fill, RULE))
        weight, middle = _short(float(cells.weights[row, column])), x + side / 2
        if x_row != NOTHING:
            product = f"{_short(float(cells.values[row, column]))}×{weight}"
            shapes.append(Text(middle, y + 0.33 * side, product, letters, "middle"))
            total = tr("sum {value}", value=_short(float(cells.sums[row, column])))
            shapes.append(Text(middle, y + 0.68 * side, total, letters, "middle", font="bold"))
        elif row <= moment.tick + run.size:  # the weights have come down this far
            shapes.append(Text(middle, y + 0.33 * side, f"×{weight}", letters, "middle", GREY))
    return shapes


def _queue(run: SystolicRun, moment: CycleState, pitch: int) -> list[Shape]:
    shapes: list[Shape] = []
    for row, slot in np.ndindex(min(run.size, run.x.shape[1] - moment.top), QUEUE):
        x_row = max(moment.tick, -1) + 1 + slot - row
        if 0 <= x_row < len(run.x):
            x, y = LEFT - 16 - (slot + 1) * SLOT, TOP + row * pitch + (pitch - 12) / 2
            shapes.append(Box(x, y - 11, SLOT, 22, tint(hue(x_row), 0.4), WHITE))
            shapes.append(Text(x + SLOT / 2, y, _short(float(run.x[x_row, moment.top + row])), 10, "middle"))
    return shapes


def _result(written: Array, left: float) -> list[Shape]:
    shapes: list[Shape] = []
    for (row, column), value in np.ndenumerate(written[:RESULT_ROWS, :RESULT_COLUMNS]):
        x, y = left + column * SLOT, TOP + row * RESULT_ROW
        shapes.append(Box(x, y, SLOT, RESULT_ROW, FAINT if np.isnan(value) else tint(hue(row), 0.4), WHITE))
        if not np.isnan(value):
            shapes.append(Text(x + SLOT / 2, y + RESULT_ROW / 2, _short(float(value)), 10, "middle"))
    return shapes


def _strip_band(top: float) -> Band:
    return band(top - 14, top + STRIP + 28, kept(3 * MARGIN, LEFT), squeezed(LEFT, WIDTH))


def _strip(run: SystolicRun, top: float) -> list[Shape]:
    """A long run has one bar for the average of several cycles."""
    width, x = WIDTH - MARGIN - LEFT, float(LEFT)
    shapes: list[Shape] = [
        Box(LEFT, top, width, STRIP, FAINT),
        Text(LEFT - 8, top + STRIP / 2, tr("busy cells, of {cells:,}", cells=run.size**2), 11, "end"),
        Text(LEFT, top + STRIP + 13, tr("cycle {cycle:,}", cycle=1), 11, color=GREY),
        Text(LEFT + width, top + STRIP + 13, tr("cycle {cycle:,}", cycle=run.cycles), 11, "end", GREY),
    ]
    for part in np.array_split(np.array(run.busy), min(run.cycles, MAX_BARS)):
        length, height = width * len(part) / run.cycles, STRIP * float(part.mean()) / run.size**2
        if height > 0:
            shapes.append(Box(x, top + STRIP - height, length, height, tint(BLUE, 0.6)))
        x += length
    return shapes


def _sentence(run: SystolicRun, number: int) -> str:
    moment = run.moments[number]
    if moment.tick < 0:
        tile = f"w[{moment.top}:{moment.top + run.size}, {moment.left}:{moment.left + run.size}]"
        tile = tile if max(run.w.shape) > run.size else "w"
        return tr("Cycle {cycle}: one more row of {tile} moves in from the top.", cycle=number + 1, tile=tile)
    leaving = int((moment.cells.x_rows[-1, : run.w.shape[1] - moment.left] != NOTHING).sum())
    work = counted(run.busy[number], "useful multiply-add")
    return tr(
        "Cycle {cycle}: {work}. The bottom row adds {sums} to the result.",
        cycle=number + 1,
        work=work,
        sums=counted(leaving, "sum"),
    )

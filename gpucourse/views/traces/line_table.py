"""The counters beside each line of the source."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpucourse.simt import Counters, Trace
from gpucourse.text.language import joined, later, tr
from gpucourse.views.canvas.bands import band, kept, squeezed
from gpucourse.views.canvas.scene import Box, Scene, Shape, Text, clipped, heading
from gpucourse.views.canvas.style import BLUE, GREY, MARGIN, ORANGE, RED, WIDTH, tint
from gpucourse.views.traces.common import code_of

MAX_LINES = 70
TOP, ROW, COLUMN = 64, 18, 74


class Column(NamedTuple):
    title: tuple[str, str]
    count: Callable[[Counters], int]
    per: Callable[[Counters], int] | None = None  # if it is a ratio, what to divide by
    full: float | None = None  # what fills the bar, if not the largest value
    fill: str = tint(ORANGE, 0.7)

    def applies_to(self, counters: Counters) -> bool:
        divisor = self.per or self.count
        return divisor(counters) > 0

    def value(self, counters: Counters) -> float:
        return self.count(counters) / self.per(counters) if self.per else self.count(counters)


def columns_of(t: Trace, most_steps: int | None = None) -> list[Column]:
    """The columns in which the trace has something to show."""
    blue = tint(BLUE, 0.25)
    columns = [
        Column((later("warp"), later("steps")), lambda c: c.warp_steps, full=most_steps, fill=blue),
        Column(
            (later("live lanes"), later("per step")),
            count=lambda c: c.lane_steps,
            per=lambda c: c.warp_steps,
            full=t.warp_size,
            fill=blue,
        ),
        Column(
            (later("sectors"), later("per request")),
            count=lambda c: c.global_load_sectors + c.global_store_sectors,
            per=lambda c: c.global_load_requests + c.global_store_requests,
            full=t.warp_size,
        ),
        Column(
            (later("wavefronts"), later("per request")),
            count=lambda c: c.shared_load_wavefronts + c.shared_store_wavefronts,
            per=lambda c: c.shared_load_requests + c.shared_store_requests,
            full=t.warp_size,
        ),
        Column(
            (later("collisions"), later("per atomic")),
            count=lambda c: c.atomic_collisions,
            per=lambda c: c.atomic_requests,
            full=t.warp_size - 1,
        ),
        Column(("FP64", later("flops")), lambda c: c.fp64_flops),
        Column((later("tensor"), later("flops")), lambda c: c.tensor_flops),
    ]
    return [column for column in columns if column.applies_to(t.counters)]


def common_options(traces: Sequence[Trace]) -> dict[str, int]:
    return {"most_steps": max(counters.warp_steps for t in traces for counters in t.by_line.values())}


def scene(t: Trace, most_steps: int, line: int | None = None) -> Scene:
    columns = columns_of(t, most_steps)
    lines = [own for own in t.by_line if own.text.strip()]
    if len(lines) > MAX_LINES:
        lines = [own for own in lines if t.by_line[own].warp_steps]
    lines, left_out = lines[:MAX_LINES], lines[MAX_LINES:]
    left = WIDTH - MARGIN - len(columns) * COLUMN
    shapes: list[Shape] = [
        heading(tr("{name}, {launch}: {steps:,} warp steps", name=t.name, launch=t.launch, steps=t.counters.warp_steps))
    ]
    for number, column in enumerate(columns):
        x = left + (number + 1) * COLUMN - 4
        shapes += [Text(x, TOP - 23 + 12 * k, tr(words), 10, "end", GREY) for k, words in enumerate(column.title)]
    fullest = [column.full or max(map(column.count, t.by_line.values())) for column in columns]
    hazards = {(hazard.line, hazard.source) for hazard in t.hazards}
    for row, own in enumerate(lines):
        y, counters = TOP + row * ROW, t.by_line[own]
        if (own.number, own.text.strip()) in hazards:
            shapes += [
                Box(MARGIN - 6, y, left - MARGIN, ROW, tint(RED, 0.2)),
                Text(MARGIN - 3, y + ROW / 2, "!", font="bold"),
            ]
        code = f"  {code_of(own)}" if own.text[0].isspace() else code_of(own)
        shapes.append(Text(MARGIN + 22, y + ROW / 2, str(own.number), 11, "end", GREY, "code"))
        shapes.append(Text(MARGIN + 30, y + ROW / 2, clipped(code, left - MARGIN - 32, 11), 11, font="code"))
        for number, column in enumerate(columns):
            if column.applies_to(counters):
                value = column.value(counters)
                right = left + (number + 1) * COLUMN
                length = (COLUMN - 6) * min(1, value / fullest[number])
                shapes.append(Box(right - length, y + 2, length, ROW - 4, column.fill))
                shapes.append(Text(right - 4, y + ROW / 2, f"{value:,.1f}".removesuffix(".0"), 11, "end"))
        if own.number == line:
            shapes.append(Box(MARGIN - 6, y, WIDTH - 2 * MARGIN + 10, ROW, edge=ORANGE, thickness=2))
    counts = squeezed(left, WIDTH)
    bands = [band(TOP - 32, TOP, counts)]
    for row, own in enumerate(lines):  # the counts go under their line
        y = TOP + row * ROW
        bands.append(band(y, y + ROW, kept(0, MARGIN + 30), squeezed(MARGIN + 30, left)))
        if any(column.applies_to(t.by_line[own]) for column in columns):
            bands.append(band(y, y + ROW, counts))
    caption = [tr("Counts for the whole launch, line by line.")]
    if hazards:
        caption.append(tr("A line marked ! has a hazard."))
    if line is not None and line not in [own.number for own in lines]:
        caption.append(tr("Line {line} is not among the lines that are drawn.", line=line))
    if left_out:
        caption.append(tr("Only the first {count} lines are drawn.", count=MAX_LINES))
    return Scene(WIDTH, TOP + len(lines) * ROW + 10, shapes, joined(caption)).when_narrow(*bands)

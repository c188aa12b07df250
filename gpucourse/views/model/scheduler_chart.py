"""One warp scheduler over time: a row for each of its warps, and rows for when it and DRAM are busy."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from gpucourse.hardware.model_errors import error_note
from gpucourse.sm import Timeline
from gpucourse.sm.profiles import WarpSpan
from gpucourse.text.language import joined, later, tr, tr_count
from gpucourse.text.spelling import counted, whole_number
from gpucourse.views.canvas.bands import band, kept, squeezed
from gpucourse.views.canvas.scene import (
    Box,
    Disc,
    Scene,
    Shape,
    Slide,
    Stroke,
    Swatch,
    Text,
    clauses,
    heading,
    legend,
    line_swatch,
    swatch,
)
from gpucourse.views.canvas.style import (
    BLUE,
    FAINT,
    GREEN,
    GREY,
    INK,
    MARGIN,
    ORANGE,
    PURPLE,
    RED,
    RULE,
    SKY,
    WHITE,
    WIDTH,
    tint,
)

LEFT, RIGHT, TOP = 96, WIDTH - MARGIN - 74, 38
MAX_FRAMES = 60
SLICES = 240


class StateStyle(NamedTuple):
    look: Box
    meaning: str


# States differ in height and hatching as well as in colour.
LOOKS = {
    "issuing": StateStyle(swatch(INK, height=14), later("issuing")),
    "not selected": StateStyle(swatch(GREEN, height=3), later("ready, waiting its turn")),
    "busy pipe": StateStyle(swatch(RED, height=5), later("waiting for a busy pipe")),
    "arithmetic": StateStyle(swatch(SKY, height=7), later("waiting for arithmetic")),
    "shared memory": StateStyle(swatch(tint(PURPLE, 0.8), height=9), later("waiting for shared memory")),
    "global memory": StateStyle(swatch(tint(ORANGE, 0.6), height=11), later("waiting for global memory")),
    "barrier": StateStyle(swatch(tint(BLUE, 0.3), hatched=True, height=7), later("waiting at a barrier")),
    "block turnover": StateStyle(swatch("", RULE, hatched=True, height=11), later("between blocks")),
}


def common_options(timelines: Sequence[Timeline]) -> dict[str, tuple[int, int]]:
    """One window for all: a few DRAM latencies if those matter, and otherwise single cycles."""
    if any(model.stalls["global memory"] + model.stalls["block turnover"] > 0.5 for model in timelines):
        return {"cycles": (0, min(2400, max(model.recorded_cycles for model in timelines)))}
    middle = min(min(model.recorded_cycles, 4000) for model in timelines) // 2
    return {"cycles": (middle, middle + 60)}


def scene(model: Timeline, cycles: tuple[int, int]) -> Scene:
    if not isinstance(cycles, tuple | list) or len(cycles) != 2:
        raise ValueError(tr("cycles must be (start, stop), such as (0, 2000), not {cycles!r}.", cycles=cycles))
    start = whole_number(cycles[0], tr("The first cycle"), 0, model.recorded_cycles - 1)
    stop = whole_number(cycles[1], tr("The last cycle"), start + 1)
    scale = (RIGHT - LEFT) / (stop - start)

    def bars(intervals: Iterable[tuple[float, float]], middle: float, look: Box) -> list[Shape]:
        height = min(look.height, row - 2)
        return [
            look._replace(
                x=LEFT + (low - start) * scale,
                y=middle - height / 2,
                width=max(0.8, (high - low) * scale),
                height=height,
            )
            for low, high in _merged(intervals, start, stop, 0.4 / scale)
        ]

    all_spans, dram_spans = model.spans, model.dram_spans
    spans = [span for span in all_spans if span.stop > start and span.start < stop]
    warps = sorted({span.warp for span in all_spans})
    row = 18 if len(warps) <= 8 else 14
    title = tr(
        "{name}, modelled on the {device}: {warps} on each SM",
        name=model.name,
        device=model.gpu.device.name,
        warps=counted(model.warps_per_sm, "warp"),
    )
    shapes: list[Shape] = [heading(title)]
    for position, warp in enumerate(warps):
        middle = TOP + (position + 0.5) * row
        shapes.append(Text(LEFT - 8, middle, tr("warp {warp}", warp=warp), 11 if row > 14 else 10, "end"))
        for state in reversed(LOOKS):
            own = [(span.start, span.stop) for span in spans if span.warp == warp and span.state == state]
            shapes += bars(own, middle, LOOKS[state].look)
    loads = [(warp, cycle) for warp, cycle in model.loads if start <= cycle < stop]
    shapes += [
        Disc(LEFT + (cycle + 0.5 - start) * scale, TOP + (warps.index(warp) + 0.5) * row, 3.2, WHITE, INK)
        for warp, cycle in loads
    ]
    y = TOP + len(warps) * row + 6
    issues = sorted((span.start, span.stop) for span in spans if span.state == "issuing")
    resources: list[tuple[str, Sequence[tuple[float, float]], str]] = [(tr("scheduler"), issues, INK)]
    if any(high > start and low < stop for low, high in dram_spans):
        resources.append((tr("DRAM"), dram_spans, BLUE))
    for name, intervals, color in resources:
        busy = sum(high - low for low, high in _merged(intervals, start, stop, 0)) / (stop - start)
        shapes += [Box(LEFT, y, RIGHT - LEFT, 16, FAINT), *_load(intervals, start, stop, y, color)]
        shapes += [
            Text(LEFT - 8, y + 8, name, 11, "end", font="bold"),
            Text(RIGHT + 6, y + 8, tr("{share:.0%} busy", share=busy), 11),
        ]
        y += 20
    for tick in MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]).tick_values(start, stop):
        if start <= tick <= stop:
            x = LEFT + (tick - start) * scale
            shapes += [Stroke(x, y - 4, x, y), Text(x, y + 8, f"{tick:,.0f}", 10, "middle", GREY)]
    shapes.append(Text(LEFT - 22, y + 8, tr("cycle"), 10, "end", GREY))
    seen = {span.state for span in spans}
    entries: list[tuple[Swatch, str]] = [
        (look, tr(meaning)) for state, (look, meaning) in LOOKS.items() if state in seen
    ]
    if loads:
        entries.append((Disc(0, 0, 3.2, WHITE, INK), tr("a load is sent")))
    key, height = legend(y + 20, [*entries, (line_swatch(GREY, dashed=True), tr("the cycle described below"))])

    frames = []
    for cycle in range(start, stop, math.ceil((stop - start) / MAX_FRAMES)):
        x = LEFT + (cycle + 0.5 - start) * scale
        frames.append(Slide(_sentence(spans, cycle), [Stroke(x, TOP - 4, x, y - 2, GREY, 1.2, dashed=True)]))
    schedulers = model.gpu.limits.warp_schedulers_per_sm
    caption = [
        tr("Modelled, not measured: the warps of one of an SM's {schedulers} schedulers.", schedulers=schedulers)
    ]
    if len(resources) > 1:
        caption.append(tr("The DRAM row is the whole SM's share of the memory bandwidth."))
    caption.append(error_note())
    return Scene(WIDTH, height, shapes + key, joined(caption), frames, key_frame=len(frames) // 6).when_narrow(
        band(28, y + 18, kept(MARGIN, LEFT), squeezed(LEFT, RIGHT), kept(RIGHT, WIDTH - MARGIN))
    )


def _load(intervals: Sequence[tuple[float, float]], start: int, stop: int, top: float, color: str) -> list[Shape]:
    """A bar for each slice of time, as tall as the share of it that was busy."""
    edges = np.linspace(start, stop, min(stop - start, SLICES) + 1)
    low, high = np.reshape(_merged(intervals, start, stop, 0), (-1, 2)).T
    busy_by = np.clip(edges[:, None] - low, 0, high - low).sum(axis=1)
    heights = np.ceil(16 * np.diff(busy_by) / np.diff(edges) - 1e-6).astype(int)
    width = (RIGHT - LEFT) / len(heights)
    shapes: list[Shape] = []
    position = 0
    for height, run in groupby(heights.tolist()):
        length = len(list(run))
        if height > 0:
            shapes.append(Box(LEFT + position * width, top + 16 - height, length * width, height, color))
        position += length
    return shapes


def _merged(intervals: Iterable[tuple[float, float]], start: int, stop: int, gap: float) -> list[tuple[float, float]]:
    """Clip ascending intervals to the window, and join those that are too close to tell apart."""
    merged: list[tuple[float, float]] = []
    for low, high in intervals:
        low, high = max(low, start), min(high, stop)
        if low >= high:
            continue
        if merged:
            last_low, last_high = merged[-1]
            if low - last_high <= gap:
                merged.pop()
                low = last_low
        merged.append((low, high))
    return merged


def _sentence(spans: Sequence[WarpSpan], cycle: int) -> str:
    now = [span for span in spans if span.start <= cycle < span.stop]
    issuing = next((span for span in now if span.state == "issuing"), None)
    opening = (
        tr("warp {warp} issues for line {line}", warp=issuing.warp, line=issuing.line.number)
        if issuing and issuing.line
        else tr("nothing issues")
    )
    states = Counter(span.state for span in now if span is not issuing).most_common()
    waits = [
        tr_count("{n:,} warp is {state}", "{n:,} warps are {state}", count, state=tr(LOOKS[state].meaning))
        for state, count in states
    ]
    return tr("Cycle {cycle:,}: {events}.", cycle=cycle, events=clauses([opening, *waits]))

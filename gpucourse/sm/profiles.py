"""What a replay's warps waited for: the sums of a report, and the spans of time that its picture shows."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from gpucourse.simt.errors import Line
from gpucourse.text.language import later

STALLS = (  # `later` marks a name that is translated when it is shown
    later("global memory"),
    later("shared memory"),
    later("arithmetic"),
    later("barrier"),
    later("busy pipe"),
    later("not selected"),
    later("block turnover"),
)
MAX_SPANS = 20_000  # of each kind
DRAWN_SCHEDULER = 0  # the picture shows the warps of one
SPAN_FIELDS = [("warp", np.int16), ("start", np.int64), ("stop", np.int64), ("state", object), ("line", object)]
SpanRow = tuple[int, int, int, str, Line | None]  # a plain tuple is quicker to make than a WarpSpan


class WarpSpan(NamedTuple):
    """From `start` to `stop`, a warp was "issuing", or stalled for one of the STALLS."""

    warp: int
    start: int
    stop: int
    state: str
    line: Line | None


class Profiler:
    """A replay that is given one tells it how each warp spends its cycles."""

    def __init__(self, schedulers: int) -> None:
        self._schedulers = schedulers
        self.stalled: defaultdict[tuple[str, str, Line | None], float] = defaultdict(float)  # by cause, pipe and line
        self.spans: list[SpanRow] = []
        self.loads: list[tuple[int, int]] = []  # from global memory: the warp, and the cycle
        self.dram_spans: list[tuple[float, float]] = []

    def note_span(self, span: SpanRow, weight: float, pipe: str) -> None:
        warp, start, stop, state, line = span
        if state != "issuing":
            self.stalled[state, pipe, line] += (stop - start) * weight
        if self._is_drawn(warp):
            self.spans.append(span)

    def note_load(self, warp: int, cycle: int) -> None:
        if self._is_drawn(warp):
            self.loads.append((warp, cycle))

    def note_transfer(self, start: float, stop: float) -> None:
        if len(self.dram_spans) < MAX_SPANS:
            self.dram_spans.append((start, stop))

    def _is_drawn(self, warp: int) -> bool:
        return warp % self._schedulers == DRAWN_SCHEDULER and len(self.spans) < MAX_SPANS


class Profile:
    """What a profiler noted. Most spans are never drawn, and as arrays they take a quarter of the memory."""

    def __init__(self, profiler: Profiler) -> None:
        self.stalled = dict(profiler.stalled)
        self._spans = np.array(profiler.spans, SPAN_FIELDS)
        self._loads = np.array(profiler.loads, np.int64)
        self._dram_spans = np.array(profiler.dram_spans, np.float64)

    def recorded_cycles(self) -> int:
        return int(self._spans["stop"].max())

    def spans(self) -> tuple[WarpSpan, ...]:
        return tuple(map(WarpSpan._make, self._spans.tolist()))

    def loads(self) -> tuple[tuple[int, int], ...]:
        return tuple((warp, cycle) for warp, cycle in self._loads.tolist())

    def dram_spans(self) -> tuple[tuple[float, float], ...]:
        return tuple((start, stop) for start, stop in self._dram_spans.tolist())

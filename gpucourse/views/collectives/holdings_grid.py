"""Who holds which chunk: a row for each rank and a column for each chunk."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from gpucourse.collectives import Schedule, executor
from gpucourse.collectives.contributions import complete
from gpucourse.collectives.verifier import Holdings
from gpucourse.text.language import tr, tr_as
from gpucourse.views.canvas.scene import Box, Shape, Stroke, Text, clipped, text_width
from gpucourse.views.canvas.style import BLUE, GREEN, GREY, INK, tint

PARTIAL, FINISHED = tint(BLUE, 0.35), tint(GREEN, 0.55)
SMALLEST_TEXT = 8
Values = list[list[str]]


class Grid:
    """For AlltoAll, a row holds what a rank has to get, and a column what one sender gave."""

    def __init__(self, schedule: Schedule, left: float, top: float, width: float, height: float) -> None:
        self.schedule, self.left, self.top = schedule, left, top
        self.is_exchange = schedule.kind.before == "sender"
        self.columns = schedule.ranks if self.is_exchange else schedule.chunks
        self.cell_width = min(width / self.columns, width / 4.4)
        self.cell_height = min(height / schedule.ranks, height / 4.4)

    def corner(self, row: int, column: int) -> tuple[float, float]:
        return self.left + column * self.cell_width, self.top + row * self.cell_height

    def labels(self) -> list[Shape]:
        is_wide = self.cell_width > 56
        what = tr_as("a column of senders", "from") if self.is_exchange else tr("chunk")
        shapes: list[Shape] = []
        if not is_wide:
            shapes.append(Text(self.left - 8, self.top - 11, what, 11, "end", GREY))
        for column in range(self.columns):
            name = tr("from {rank}", rank=column) if self.is_exchange else tr("chunk {chunk}", chunk=column)
            name = name if is_wide else str(column)
            shapes.append(Text(self.left + (column + 0.5) * self.cell_width, self.top - 11, name, 11, "middle"))
        for rank in range(self.schedule.ranks):
            name = tr("for {rank}", rank=rank) if self.is_exchange else f"rank {rank}"
            shapes.append(Text(self.left - 8, self.top + (rank + 0.5) * self.cell_height, name, 11, "end"))
        return shapes

    def cells(self, holdings: Holdings, values: Values | None = None, labelled: bool = True) -> list[Shape]:
        fills: list[Shape] = []
        labels: list[Shape] = []
        width, height, p = self.cell_width, self.cell_height, self.schedule.ranks
        for rank, column in np.ndindex(p, self.columns):
            chunk = column * p + rank if self.is_exchange else column
            x, y = self.corner(rank, column)
            count = holdings[rank][chunk].bit_count()
            needed = complete(self.schedule, chunk).bit_count()
            text = ""
            if count:
                text = values[rank][chunk] if values else _share(count, needed, width)
                level = height * count / needed
                fills.append(Box(x, y + height - level, width, level, FINISHED if count == needed else PARTIAL))
            elif self.is_exchange:  # of those that have it, the one nearest before its receiver
                nearest = min(
                    (other for other in range(p) if holdings[other][chunk]),
                    key=lambda r: (rank - r) % p,
                    default=column,
                )
                text = tr("at {rank}", rank=nearest) if width > 36 else str(nearest)
            if text and labelled:
                size = max(SMALLEST_TEXT, min(12, (width - 8) / (1.05 * text_width(text, 1))))
                labels.append(
                    Text(
                        x + width / 2,
                        y + height / 2,
                        clipped(text, width, size),
                        size,
                        "middle",
                        INK if count else GREY,
                    )
                )
        right, bottom = self.corner(p, self.columns)
        thickness = 1 if labelled else 0.4
        rules = [
            Stroke(x, self.top, x, bottom, GREY, thickness) for x in np.linspace(self.left, right, self.columns + 1)
        ]
        rules += [Stroke(self.left, y, right, y, GREY, thickness) for y in np.linspace(self.top, bottom, p + 1)]
        return [*fills, *rules, *labels]

    def outline(self, rank: int, chunk: int, color: str) -> Box:
        if self.is_exchange:
            sender, receiver = divmod(chunk, self.columns)
            x, y = self.corner(receiver, sender)
        else:
            x, y = self.corner(rank, chunk)
        return Box(x + 1.5, y + 1.5, self.cell_width - 3, self.cell_height - 3, edge=color, thickness=2.5)

    def frame(self) -> Box:
        right, bottom = self.corner(self.schedule.ranks, self.columns)
        return Box(self.left - 3, self.top - 3, right - self.left + 6, bottom - self.top + 6, edge=INK, thickness=1.5)


def _share(count: int, needed: int, width: float) -> str:
    """How full a cell is, in the longest form that fits."""
    if count == needed:
        return "✓"
    return f"{count}/{needed}" if width > 36 else str(count)


def _float_as_text(number: float) -> str:
    return f"{number:.0f}" if number % 1 == 0 and abs(number) < 1e15 else f"{number:.6g}"


def values_as_text(schedule: Schedule, buffers: Sequence[ArrayLike | None], op: str) -> list[Values]:
    """For each state, rank and chunk, the chunk's first values. Whole numbers keep all their digits."""
    room = 3 if schedule.chunks <= 4 else 1

    def written(chunk: executor.Vector) -> str:
        if not len(chunk):
            return "∅"
        is_whole = chunk.dtype.kind in "iu"
        text = " ".join(str(int(value)) if is_whole else _float_as_text(float(value)) for value in chunk[:room])
        return f"{text}…" if len(chunk) > room else text

    states = executor.states(schedule, buffers, op)
    return [[[written(vector[part]) for part in parts] for vector in vectors] for vectors, parts in states]

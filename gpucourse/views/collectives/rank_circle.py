"""One step's messages: as arrows between ranks on a circle, or where those would tangle, as a table of who sends to whom."""

import cmath
import math
from itertools import pairwise

from gpucourse.collectives import Schedule
from gpucourse.text.language import tr
from gpucourse.views.canvas.scene import Box, Disc, Shape, Stroke, Text
from gpucourse.views.canvas.style import FAINT, GREY, INK, RULE, WHITE
from gpucourse.views.collectives.messages import Spotlight, grouped

MAX_ON_A_CIRCLE, MAX_ARROWS = 16, 24
LABEL_WIDTH = 15


def is_tangled(schedule: Schedule, side: float = 300) -> bool:
    return schedule.ranks > min(MAX_ON_A_CIRCLE, side / 16) or max(map(len, schedule.steps), default=0) > MAX_ARROWS


def who_sends_to_whom(light: Spotlight, number: int, side: float) -> list[Shape]:
    """Step 0 is the start."""
    return _table(light, number, side) if is_tangled(light.schedule, side) else _circle(light, number, side)


def _circle(light: Spotlight, number: int, side: float) -> list[Shape]:
    """Points are complex numbers here."""
    schedule, ranks = light.schedule, light.schedule.ranks
    disc = min(16 if ranks <= 8 else 11, side / 14, 0.9 * side / ranks)
    centres = [
        complex(side, side) / 2 + cmath.rect(side / 2 - 18, 2 * math.pi * rank / ranks - math.pi / 2)
        for rank in range(ranks)
    ]
    shapes: list[Shape] = []
    if grouped(schedule):  # a band behind the ranks that share the innermost level of links
        joined = [pair for rank, pair in enumerate(pairwise(centres), 1) if rank % schedule.levels[0]]
        shapes += [Stroke(a.real, a.imag, b.real, b.imag, FAINT, 2 * disc + 8) for a, b in joined]
        shapes += [Disc(centre.real, centre.imag, disc + 4, FAINT, FAINT) for centre in centres]
    for transfer in sorted(schedule.steps[number - 1] if number else (), key=light.follows):
        sender, receiver = centres[transfer.src], centres[transfer.dst]
        along = (receiver - sender) / abs(receiver - sender)
        aside = along * -1j * disc / 4  # keeping to one side leaves room for the arrow that comes back
        tail = sender + along * (disc + 1) + aside
        head = receiver - along * (disc + 3) + aside
        thickness = 1.8 if side > 200 and light.follows(transfer) else 1.1
        if light.is_faulty(number, transfer):
            thickness = 3
        color = light.color(number, transfer)
        shapes.append(
            Stroke(tail.real, tail.imag, head.real, head.imag, color, thickness, arrow=True, dashed=not transfer.reduce)
        )
    for rank, centre in enumerate(centres):
        is_marked = rank == light.rank or (light.rank is None and schedule.kind.rooted and rank == schedule.root)
        fill, ink = (INK, WHITE) if is_marked else (WHITE, INK)
        shapes.append(Disc(centre.real, centre.imag, disc, fill, INK))
        shapes.append(Text(centre.real, centre.imag, str(rank), min(12, 1.1 * disc), "middle", ink, "bold"))
    return shapes


def _label_every(cell: float) -> int:
    """A power of two, so that numbers of two digits do not touch."""
    return int(2 ** max(0, math.ceil(math.log2(LABEL_WIDTH / cell))))


def _table(light: Spotlight, number: int, side: float) -> list[Shape]:
    """A row for each sender, and a column for each receiver."""
    schedule, ranks, is_large = light.schedule, light.schedule.ranks, side > 200
    edge = 34 if is_large else 22
    size = side - edge - 6
    cell = size / ranks
    shapes: list[Shape] = [Box(edge, edge, size, size, WHITE, RULE)]
    if grouped(schedule):
        group = schedule.levels[0]
        for first in range(0, ranks, group):
            shapes.append(Box(edge + first * cell, edge + first * cell, group * cell, group * cell, FAINT))
    shapes.append(Stroke(edge, edge, edge + size, edge + size, RULE, 0.6))
    if is_large:
        shapes += [
            Text(edge + size / 2, 8, tr("receiver"), 10, "middle", GREY),
            Text(0, 22, tr("sender"), 10, color=GREY),
        ]
    for rank in range(0, ranks, _label_every(cell)):
        middle = edge + (rank + 0.5) * cell
        if rank > 0 or cell > 15 or not is_large:  # or it would touch the word "sender"
            shapes.append(Text(middle, edge - 7, str(rank), 10, "middle"))
        shapes.append(Text(edge - 3, middle, str(rank), 10, "end"))
    gap = 1 if cell > 6 else 0
    mark = max(cell - gap, 2)
    for transfer in schedule.steps[number - 1] if number else ():
        x, y = edge + transfer.dst * cell, edge + transfer.src * cell
        shapes.append(Box(x, y, mark, mark, light.color(number, transfer)))
    return shapes

"""A few fast cores against many slow lanes, on one task and on many."""

import math

from gpucourse.text.language import later, tr
from gpucourse.text.spelling import counted, whole_number
from gpucourse.views.canvas.bands import band, kept, squeezed
from gpucourse.views.canvas.picture import Picture
from gpucourse.views.canvas.scene import Box, Scene, Shape, Stroke, Text, heading, together
from gpucourse.views.canvas.style import BLUE, FAINT, GREY, INK, ORANGE, WHITE

# Two imaginary chips: their name, their workers, and the ticks that one task takes.
CHIPS = [(later("2 fast cores"), 2, 1), (later("32 slow lanes"), 32, 4)]


def few_fast_many_slow(tasks: int = 64) -> Picture:
    """Two imaginary chips race through one task, and then through `tasks` of them.

    >>> "16 tasks" in few_fast_many_slow(tasks=16).alt
    True
    """
    tasks = whole_number(tasks, "tasks", 1, 256)
    ticks = max(5, math.ceil(tasks / 2) + 1)
    tick = min(22, 500 / ticks)
    return Picture.of(together([_race(1, 5, tick), _race(tasks, ticks, tick)])).shown()


def _race(tasks: int, ticks: int, tick: float) -> Scene:
    left, y = 100, 40.0
    shapes: list[Shape] = [heading(counted(tasks, "task"))]
    finishes = []
    for (name, workers, duration), color in zip(CHIPS, (ORANGE, BLUE), strict=True):
        height = 22 if workers == 2 else 4.5
        finishes.append(math.ceil(tasks / workers) * duration)
        shapes += [Box(left, y, ticks * tick, workers * height, FAINT), Text(left - 8, y + 10, tr(name), 11, "end")]
        for task in range(tasks):
            turn, worker = divmod(task, workers)
            shapes.append(
                Box(left + turn * duration * tick, y + worker * height, duration * tick, height, color, WHITE)
            )
        end, y = left + finishes[-1] * tick, y + workers * height
        shapes.append(Stroke(end, y - workers * height, end, y + 5, INK, 1.5))
        done = tr("done at {tick}", tick=finishes[-1])
        shapes.append(Text(end, y + 13, done, 11, "end" if end > left + 120 else "middle", font="bold"))
        y += 32
    shapes.append(Text(left, y + 4, tr("time in ticks →"), 11, color=GREY))
    caption = tr(
        "the fast cores finish at tick {fast}, the slow lanes at tick {slow}.", fast=finishes[0], slow=finishes[1]
    )
    return Scene(left + max(85, ticks * tick) + 24, y + 18, shapes, caption).when_narrow(
        band(28, y + 18, kept(0, left), squeezed(left, left + max(85, ticks * tick) + 24))
    )

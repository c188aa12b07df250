"""The occupancy staircases: what happens if one of threads, registers and shared memory changes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MultipleLocator

from gpucourse.hardware.amd_targets import AmdTarget, limits_in
from gpucourse.hardware.capabilities import dotted
from gpucourse.sm import Occupancy
from gpucourse.text.language import joined, later, tr
from gpucourse.views.canvas.picture import Picture
from gpucourse.views.canvas.still import in_lines, new_figure
from gpucourse.views.canvas.style import BLUE, GREEN, GREY, INK, NARROW_WIDTH, ORANGE, PURPLE, WIDTH, tint

TITLE_LETTERS, TITLE_LINE = 88, 17
LEFT, BESIDE_PANEL, BELOW_PANEL = 62, 22, 54  # in pixels: room for the numbers and names of the axes
LOOKS = {"warps": (BLUE, ""), "blocks": (PURPLE, "xx"), "registers": (ORANGE, "//"), "shared": (GREEN, "..")}
NAMES = {"warps": later("warps"), "blocks": later("blocks"), "registers": later("registers"), "shared": later("shared")}
TITLES = {
    "warps": later("{chip}: {share:.0%}, limited by warps"),
    "blocks": later("{chip}: {share:.0%}, limited by blocks"),
    "registers": later("{chip}: {share:.0%}, limited by registers"),
    "shared": later("{chip}: {share:.0%}, limited by shared memory"),
}


class Sweep(NamedTuple):
    """One panel."""

    resource: str
    title: str
    values: range
    unit: int = 1


def chart(launches: Sequence[Occupancy], labels: Sequence[str]) -> Picture:
    caption = tr("The dot is this launch. Each panel changes one thing, and keeps the other two.")
    alt = joined([tr("Occupancy staircases."), *map(repr, launches)])
    figure = partial(_figure, launches, labels)
    return Picture._of_chart(figure(is_narrow=False), caption, alt, partial(figure, is_narrow=True))


def _figure(launches: Sequence[Occupancy], labels: Sequence[str], is_narrow: bool) -> Figure:
    """A launch's three panels are side by side, or for a narrow window one above another.

    They are placed here, since matplotlib's own layout takes as long as all the rest.
    """
    width, columns, panel_height = (NARROW_WIDTH, 1, 95) if is_narrow else (WIDTH, 3, 145)
    titles = [
        in_lines(_title(launch, label), TITLE_LETTERS // 2 if is_narrow else TITLE_LETTERS)
        for launch, label in zip(launches, labels, strict=True)
    ]
    title_heights = [TITLE_LINE * (2 + title.count("\n")) for title in titles]
    pitch_x, pitch_y = (width - LEFT) / columns, panel_height + BELOW_PANEL
    panels_height = pitch_y * 3 / columns
    height = sum(title_heights) + panels_height * len(launches) + (70 if is_narrow else 50)  # the last for the legend
    with new_figure(width, height) as figure, rc_context({"hatch.color": GREY}):
        top = height
        for launch, title, title_height in zip(launches, titles, title_heights, strict=True):
            figure.text(10 / width, (top - 9) / height, title, va="top", size=13, weight="bold")
            top -= title_height
            for number, sweep in enumerate(_sweeps(launch)):
                row, column = divmod(number, columns)
                left, bottom = LEFT + column * pitch_x, top - row * pitch_y - panel_height
                place = left / width, bottom / height, (pitch_x - BESIDE_PANEL) / width, panel_height / height
                axes = figure.add_axes(place, xlabel=sweep.title, ylim=(0, 108), yticks=range(0, 101, 25))
                axes.tick_params(labelleft=column == 0)
                axes.set_ylabel("" if column else tr("occupancy (%)"))
                _staircase(axes, launch, sweep)
            top -= panels_height
        handles = [
            Patch(fc=tint(color, 0.45), ec=GREY, hatch=hatch, label=tr(NAMES[name]))
            for name, (color, hatch) in LOOKS.items()
        ]
        figure.legend(handles=handles, loc="lower center", ncols=2 if is_narrow else 4, title=tr("limited by"))
    return figure


def _sweeps(launch: Occupancy) -> list[Sweep]:
    sm = limits_in(launch.instruction_set)
    whole_warps = range(launch.warp_size, sm.max_threads_per_block + 1, launch.warp_size)
    registers = range(16, max(129, min(launch.registers, 256) + 8))
    shared = range(0, max(49 * 1024, min(launch.shared, sm.shared_per_sm_bytes) + 1024), 256)
    return [
        Sweep("threads", tr("threads in a block"), whole_warps),
        Sweep("registers", tr("registers for a thread"), registers),
        Sweep("shared", tr("shared memory for a block (KiB)"), shared, unit=1024),
    ]


def _title(launch: Occupancy, label: str) -> str:
    title = tr(TITLES[launch.limiter], chip=_chip_name(launch), share=launch.fraction)
    return f"{label} – {title}" if label else title


def _chip_name(launch: Occupancy) -> str:
    if isinstance(launch.instruction_set, AmdTarget):
        return launch.instruction_set.name
    return tr("Capability {capability}", capability=dotted(launch.capability))


def _staircase(axes: Axes, launch: Occupancy, sweep: Sweep) -> None:
    resource, _, values, unit = sweep
    fits = {value: launch.changed(**{resource: value}) for value in values}
    steps = defaultdict(list)  # the corners of each, by its limiter
    for (limiter, fraction), run in groupby(values, lambda value: (fits[value].limiter, fits[value].fraction)):
        xs = list(run)
        left, right = (xs[0] - values.step / 2) / unit, (xs[-1] + values.step / 2) / unit
        steps[limiter].append([(left, 0), (left, 100 * fraction), (right, 100 * fraction), (right, 0)])
    for limiter, corners in steps.items():
        color, hatch = LOOKS[limiter]
        axes.add_collection(PolyCollection(corners, fc=tint(color, 0.45), ec=GREY, lw=0.4, hatch=hatch))
    axes.plot(
        min(getattr(launch, resource), values[-1]) / unit,
        100 * launch.fraction,
        "o",
        color=INK,
        markersize=8,
        markeredgecolor="white",
        clip_on=False,
    )
    axes.margins(x=0.02)
    quarter = values[-1] / unit / 4
    axes.xaxis.set_major_locator(MultipleLocator(2 ** round(math.log2(quarter))))  # limits are round in binary

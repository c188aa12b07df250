"""The occupancy staircases: what happens if one of threads, registers and shared memory changes."""

from collections.abc import Sequence
from itertools import groupby

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from gpucourse.hardware.capabilities import dotted, limits_of
from gpucourse.hardware.gpus import NVIDIA_WARP_SIZE
from gpucourse.sm import Occupancy, occupancy
from gpucourse.text.language import joined, later, tr
from gpucourse.views.canvas.picture import Picture
from gpucourse.views.canvas.still import new_figure
from gpucourse.views.canvas.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, WIDTH, tint

LOOKS = {"warps": (BLUE, ""), "blocks": (PURPLE, "xx"), "registers": (ORANGE, "//"), "shared": (GREEN, "..")}
NAMES = {"warps": later("warps"), "blocks": later("blocks"), "registers": later("registers"), "shared": later("shared")}
TITLES = {
    "warps": later("Capability {capability}: {share:.0%}, limited by warps"),
    "blocks": later("Capability {capability}: {share:.0%}, limited by blocks"),
    "registers": later("Capability {capability}: {share:.0%}, limited by registers"),
    "shared": later("Capability {capability}: {share:.0%}, limited by shared memory"),
}


def chart(launches: Sequence[Occupancy], labels: Sequence[str]) -> Picture:
    with new_figure(WIDTH, 60 + 230 * len(launches), "constrained") as figure, rc_context({"hatch.color": GREY}):
        for row, launch, label in zip(
            figure.subfigures(len(launches), squeeze=False)[:, 0], launches, labels, strict=True
        ):
            sm = limits_of(launch.capability)
            whole_warps = range(NVIDIA_WARP_SIZE, sm.max_threads_per_block + 1, NVIDIA_WARP_SIZE)
            sweeps = {
                "threads": (tr("threads in a block"), whole_warps, 1),
                "registers": (tr("registers for a thread"), range(16, max(129, min(launch.registers, 256) + 8)), 1),
                "shared": (
                    tr("shared memory for a block (KiB)"),
                    range(0, max(49 * 1024, min(launch.shared, sm.shared_per_sm_bytes) + 1024), 256),
                    1024,
                ),
            }
            panels = row.subplots(1, 3, sharey=True)
            for axes, (name, (title, values, unit)) in zip(panels, sweeps.items(), strict=True):
                _staircase(axes, launch, name, values, unit)
                axes.set(xlabel=title, ylim=(0, 108))
            panels[0].set_ylabel(tr("occupancy (%)"))
            title = tr(TITLES[launch.limiter], capability=dotted(launch.capability), share=launch.fraction)
            row.suptitle(f"{label} – {title}" if label else title, x=0.015, ha="left", size=13, weight="bold")
        handles = [
            Patch(fc=tint(color, 0.45), ec=GREY, hatch=hatch, label=tr(NAMES[name]))
            for name, (color, hatch) in LOOKS.items()
        ]
        figure.legend(handles=handles, loc="outside lower center", ncols=4, title=tr("limited by"))
    caption = tr("The dot is this launch. Each panel changes one thing, and keeps the other two.")
    return Picture._of_chart(figure, caption, joined([tr("Occupancy staircases."), *map(repr, launches)]))


def _staircase(axes: Axes, launch: Occupancy, name: str, values: range, unit: int) -> None:
    given = {"threads": launch.threads, "registers": launch.registers, "shared": launch.shared}
    fits = {value: occupancy(launch.capability, **given | {name: value}) for value in values}
    for (limiter, fraction), run in groupby(values, lambda value: (fits[value].limiter, fits[value].fraction)):
        xs = list(run)
        color, hatch = LOOKS[limiter]
        left, width = (xs[0] - values.step / 2) / unit, len(xs) * values.step / unit
        axes.bar(left, 100 * fraction, width, align="edge", fc=tint(color, 0.45), ec=GREY, lw=0.4, hatch=hatch)
    axes.plot(
        min(given[name], values[-1]) / unit,
        100 * launch.fraction,
        "o",
        color=INK,
        markersize=8,
        markeredgecolor="white",
        clip_on=False,
    )
    axes.margins(x=0.02)

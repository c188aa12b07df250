"""Plain charts of numbers that a lesson has just computed."""

from collections.abc import Iterable, Mapping
from itertools import compress, cycle
from typing import Any, Literal

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, NullLocator
from numpy.typing import ArrayLike

from gpucourse.text.language import joined, tr, tr_label
from gpucourse.text.spelling import commas
from gpucourse.views.canvas.picture import Picture
from gpucourse.views.canvas.scene import titled
from gpucourse.views.canvas.still import new_figure
from gpucourse.views.canvas.style import HUES, INK

WIDTH = 720


def _written(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"


def plain_numbers(axis: Axis) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: _written(value)))
    axis.set_minor_locator(NullLocator())  # a logarithmic axis has dozens, and they take most of the time to draw


def bars(
    values: Mapping[Any, float | Mapping[str, float]], *, title: str, unit: str, caption: str, log: bool = False
) -> Picture:
    """One labelled bar for each entry of a dict or a Series. An entry that is itself a dict gives the bar's parts.

    >>> bars({"sorted": 14, "mixed": 20}, title="Cost", unit="steps", caption="Mixing costs more.").alt
    'Bar chart: Cost, in steps. sorted 14, mixed 20.'
    """
    title, unit, caption = tr_label(title), tr_label(unit), tr_label(caption)
    names = [tr_label(str(name)) for name, _ in values.items()]
    if not names:
        raise ValueError(tr("There is nothing to draw. Give a dict with a value for each bar."))
    parts = [value if isinstance(value, Mapping) else {"": value} for _, value in values.items()]
    positions, lengths = np.arange(len(names)), np.zeros(len(names))
    kinds = dict.fromkeys(kind for own in parts for kind in own)
    legend_rows = 1 if any(kinds) else 0
    with new_figure(WIDTH, 96 + 27 * (len(names) + legend_rows), "constrained") as figure:
        axes = figure.add_subplot(title=title, xlabel=tr("{unit} (logarithmic scale)", unit=unit) if log else unit)
        for kind, color, hatch in zip(kinds, cycle(HUES), cycle(["", "//", ".."])):
            widths = [float(own.get(kind, 0)) for own in parts]
            drawn = axes.barh(
                positions, widths, 0.66, lengths, color=color, hatch=hatch, label=tr_label(str(kind)), log=log
            )
            for part in compress(drawn, lengths):
                part.sticky_edges.x.clear()  # or the axis might end where it begins, with no room for the number
            lengths = lengths + widths
        axes.set_yticks(positions, names)
        axes.bar_label(drawn, list(map(_written, lengths)), padding=4)
        if any(kinds):
            figure.legend(loc="outside lower center", ncols=min(4, len(kinds)))
        axes.margins(x=0.12, y=0.03)
        axes.invert_yaxis()
        plain_numbers(axes.xaxis)
    listed = commas(f"{name} {_written(length)}" for name, length in zip(names, lengths, strict=True))
    alt = tr("Bar chart: {title}, in {unit}. {bars}.", title=title, unit=unit, bars=listed)
    return Picture._of_chart(figure, caption, alt).shown()


def curves(
    lines: Mapping[str, Mapping[Any, float]],
    *,
    points: Mapping[str, Mapping[Any, float]] | None = None,
    title: str,
    x: str,
    y: str,
    caption: str,
    log: Literal["", "x", "y", "xy"] = "",
    ticks: Iterable[float] | None = None,
) -> Picture:
    """A line for each entry of `lines`, and dots for each entry of `points`. Each entry maps x to y.

    >>> curves({"square": {1: 1, 2: 4}}, title="Growth", x="side", y="area", caption="It grows fast.")
    <Picture: It grows fast.>
    """
    title, x, y, caption = tr_label(title), tr_label(x), tr_label(y), tr_label(caption)
    described = [tr("Chart: {title}; {y} against {x}.", title=title, y=y, x=x)]
    with new_figure(WIDTH, 350, "constrained") as figure:
        axes = figure.add_subplot(title=title, xlabel=x, ylabel=y)
        looks: list[dict[str, Any]] = [
            {"color": color, "linestyle": dashes, "linewidth": 2.2}
            for _, color, dashes in zip(lines.items(), cycle(HUES), cycle(["-", "--", "-.", ":"]))
        ]
        looks += [
            {"color": INK, "marker": marker, "linestyle": "", "fillstyle": "none"}
            for _, marker in zip(points or {}, cycle("os^vDP*h"))
        ]
        for (label, series), look in zip([*lines.items(), *(points or {}).items()], looks, strict=True):
            xs, ys = zip(*series.items(), strict=True)
            name = tr_label(str(label))
            axes.plot(xs, ys, label=name, **look)
            x0, y0, x1, y1 = map(_written, (xs[0], ys[0], xs[-1], ys[-1]))
            described.append(
                tr("{name} runs from {y0} at {x0} to {y1} at {x1}.", name=name, y0=y0, x0=x0, y1=y1, x1=x1)
            )
        if "x" in log:
            axes.set_xscale("log")
        if "y" in log:
            axes.set_yscale("log")
        else:
            axes.set_ylim(bottom=min(0, axes.dataLim.ymin))
        if ticks is not None:
            axes.set_xticks(list(ticks))
        plain_numbers(axes.xaxis)
        plain_numbers(axes.yaxis)
        axes.grid()
        figure.legend(loc="outside lower center", ncols=min(4, len(axes.lines)))
    return Picture._of_chart(figure, caption, joined(described)).shown()


def images(
    arrays: Mapping[str, ArrayLike], *, caption: str, arrows: tuple[ArrayLike, ArrayLike] | None = None
) -> Picture:
    """2-D arrays side by side, on one colour scale, with NaN left white. `arrows` are the rightward and downward parts
    of a vector field, drawn over the last.

    >>> import numpy as np
    >>> images({"before": np.eye(8), "after": 1 - np.eye(8)}, caption="Inverted.")
    <Picture: Inverted.>
    """
    titles, caption = [tr_label(title) for title in arrays], tr_label(caption)
    planes = [np.asarray(array) for array in arrays.values()]
    width = min(WIDTH, 120 + 280 * len(planes))
    limits = (min(map(np.nanmin, planes)), max(map(np.nanmax, planes)))
    height = min(290, max(150, 60 + 280 * planes[0].shape[0] / planes[0].shape[1]))
    with new_figure(width, height, "constrained") as figure:
        for axes, title, plane in zip(figure.subplots(1, len(planes), squeeze=False)[0], titles, planes, strict=True):
            drawn = axes.imshow(plane, "cividis", clim=limits)
            axes.set(title=title, xticks=[], yticks=[])
        if arrows is not None:
            coarse = (slice(1, None, max(1, len(plane) // 12)),) * 2
            rows, columns, right, down = (np.asarray(part)[coarse] for part in (*np.indices(plane.shape), *arrows))
            axes.quiver(
                columns, rows, right, down, angles="xy", color="white", edgecolor=INK, linewidth=0.5, width=0.012
            )
        figure.colorbar(drawn, shrink=0.8)
    return Picture._of_chart(figure, caption, titled(commas(titles), caption)).shown()

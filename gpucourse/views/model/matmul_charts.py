"""The pictures of lesson 20: what a thread's tile reuses, and a modelled ladder beside a measured one."""

import numpy as np

from gpucourse.hardware.matmuls import ladder_rungs
from gpucourse.text.language import joined, tr
from gpucourse.text.spelling import whole_number
from gpucourse.views.canvas.bands import band, kept
from gpucourse.views.canvas.picture import Picture
from gpucourse.views.canvas.scene import Box, Scene, Shape, Text, heading, legend, swatch, titled
from gpucourse.views.canvas.still import new_figure
from gpucourse.views.canvas.style import BLUE, GREEN, GREY, MARGIN, ORANGE, WHITE, tint
from gpucourse.views.charts import WIDTH, plain_numbers

CELL, GAP, MAX_SIDE = 22, 10, 8


def thread_tiles(*shapes: tuple[int, int]) -> Picture:
    """For up to three thread tiles of (rows, columns): the values that one `k` reads, and the sums that it adds to.

    >>> "8 reads" in thread_tiles((4, 4)).caption
    True
    """
    whole_number(len(shapes), tr("the number of tiles"), 1, 3)
    sides = [[whole_number(side, tr("a tile's side"), 1, MAX_SIDE) for side in shape] for shape in shapes]
    from_a, from_b, sums = tint(ORANGE, 0.8), tint(GREEN, 0.6), tint(BLUE, 0.3)
    top = 92 + CELL + GAP
    bottom = top + CELL * max(rows for rows, _ in sides)
    drawn: list[Shape] = [heading(tr("What one thread does for one value of k"))]
    told, bands = [], []
    for index, (rows, columns) in enumerate(sides):
        x = MARGIN + 240 * index
        left = x + CELL + GAP
        bands.append(band(36, top + CELL * rows + 8, kept(x - MARGIN / 2, x + 240 - MARGIN / 2)))
        drawn += [
            Text(x, 52, tr("Thread tile of {rows} × {columns}", rows=rows, columns=columns), font="bold"),
            Text(
                x,
                72,
                tr("reads: {reads}, multiply-adds: {sums}", reads=rows + columns, sums=rows * columns),
                color=GREY,
            ),
        ]
        drawn += [Box(x, top + CELL * i, CELL, CELL, from_a, WHITE) for i in range(rows)]
        drawn += [Box(left + CELL * j, 92, CELL, CELL, from_b, WHITE, hatched=True) for j in range(columns)]
        corners = [(left + CELL * j, top + CELL * i) for i, j in np.ndindex(rows, columns)]
        drawn += [Box(x, y, CELL, CELL, sums, WHITE) for x, y in corners]
        drawn += [Text(x + CELL / 2, y + CELL / 2, "+", anchor="middle") for x, y in corners]
        told.append(
            tr("A tile of {rows} × {columns} needs {reads} reads.", rows=rows, columns=columns, reads=rows + columns)
        )
    meanings = [
        (swatch(from_a), tr("read from tile_a")),
        (swatch(from_b, WHITE, hatched=True), tr("read from tile_b")),
        (swatch(sums), tr("a sum in a register")),
    ]
    key, end = legend(bottom + 14, meanings, WIDTH)
    return Picture.of(Scene(WIDTH, end, drawn + key, joined(told)).when_narrow(*bands)).shown()


def matmul_ladder(card: str = "RTX A6000") -> Picture:
    """A published ladder of matrix products, beside the figures of the SM model, and their errors.

    >>> "309" in matmul_ladder().alt
    True
    """
    ladder = ladder_rungs(card)
    device, size = ladder[0].device, ladder[0].size
    measured_rates, modelled_rates = [row.measured for row in ladder], [row.modelled for row in ladder]
    positions = np.arange(len(ladder))
    title = tr("Products of {size} × {size} matrices on the {device}", size=size, device=device)
    with new_figure(WIDTH, 110 + 48 * len(ladder), "constrained") as figure:
        axes = figure.add_subplot(title=title, xlabel="GFLOPS")
        measured = axes.barh(positions - 0.2, measured_rates, 0.38, color=BLUE, label=tr("measured"))
        modelled = axes.barh(positions + 0.2, modelled_rates, 0.38, color=ORANGE, hatch="//", label=tr("modelled"))
        axes.bar_label(measured, [f"{rate:,.0f}" for rate in measured_rates], padding=4)
        axes.bar_label(modelled, [f"{row.modelled:,.0f} ({row.miss:+z.0%})" for row in ladder], padding=4)
        axes.set_yticks(positions, [f"{row.rung}. {tr(row.name)}" for row in ladder])
        axes.margins(x=0.24, y=0.03)
        axes.invert_yaxis()
        axes.legend(loc="upper right")
        plain_numbers(axes.xaxis)
    author = {"RTX A6000": "siboehm/SGEMM_CUDA", "RTX 3090": "wangzyon/NVIDIA_SGEMM_PRACTICE"}[device]
    caption = tr(
        "The measurements are from {source}. The model ran our own kernels, which have the same tiles. "
        "A percentage is the error of the modelled speed.",
        source=author,
    )
    rungs = [
        tr(
            "{name}: measured {measured:,.0f}, modelled {modelled:,.0f}.",
            name=tr(r.name),
            measured=r.measured,
            modelled=r.modelled,
        )
        for r in ladder
    ]
    return Picture._of_chart(figure, caption, titled(title, joined(rungs))).shown()

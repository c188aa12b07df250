"""Software stacks side by side, layer by layer."""

import math

from gpucourse.hardware.software_stacks import LAYERS, Stack, find_stacks
from gpucourse.text.language import joined, tr
from gpucourse.text.widths import wrapped
from gpucourse.views.canvas.bands import Band, band, kept
from gpucourse.views.canvas.picture import Picture
from gpucourse.views.canvas.scene import Box, Scene, Shape, Text, clauses, heading
from gpucourse.views.canvas.style import FAINT, GREY, MARGIN, WHITE, WIDTH, hue, tint

MAX_ACROSS, LEFT, LINE = 5, 150, 15


def stack_layers(*names: str, vendor: str | None = None) -> Picture:
    """The five layers of the stacks that `gpucourse.hardware.stacks` finds for the same names.

    >>> "MUSA Runtime API" in stack_layers("CUDA", "MUSA").alt
    True
    """
    found = find_stacks(names, vendor)
    rows = math.ceil(len(found) / MAX_ACROSS)
    across = math.ceil(len(found) / rows)
    width = min(300, (WIDTH - LEFT - MARGIN) / across)
    shapes: list[Shape] = [heading(tr("Software stacks, layer by layer"))]
    y = 34.0
    bands: list[Band] = []
    for start in range(0, len(found), across):
        stacks = found[start : start + across]
        top, y = y, _row_of_stacks(shapes, stacks, y, width) + 12
        for column in range(len(stacks)):
            left = LEFT + column * width
            bands.append(band(top, y, kept(MARGIN / 2, LEFT), kept(left, left + width)))
    caption = tr(
        "Each layer is built on the one below. The layering is that of Zhang Zhenyu's book (October 2024 revision)."
    )
    picture = Picture.of(Scene(LEFT + across * width + MARGIN, y, shapes, caption).when_narrow(*bands))
    picture.alt = joined(
        tr(
            "{vendor} {stack}, from the bottom: {layers}.",
            vendor=s.vendor,
            stack=s.name,
            layers=clauses(map(tr, s.layers)),
        )
        for s in found
    )
    return picture.shown()


def _row_of_stacks(shapes: list[Shape], stacks: list[Stack], y: float, width: float) -> float:
    """Add one row of stacks, and return where it ends."""
    shapes += [Text(LEFT + (n + 0.5) * width, y + 12, s.name, 12, "middle", font="bold") for n, s in enumerate(stacks)]
    y += 26
    tiers = [
        (f"{n + 1} {tr(name)}", [tr(s.layers[n]) for s in stacks], tint(hue(n), 0.28)) for n, name in enumerate(LAYERS)
    ]
    for name, texts, fill in [*reversed(tiers), (tr("hardware"), [stack.vendor for stack in stacks], FAINT)]:
        first, *more = wrapped(name, 20)
        label = [first, *(f"   {line}" for line in more)]
        cells = [wrapped(text, int(width / 6.7)) for text in texts]
        height = LINE * max(map(len, [label, *cells])) + 16
        shapes += [Text(MARGIN, middle, line, 11, color=GREY) for middle, line in _centred(label, y, height)]
        for column, lines in enumerate(cells):
            x = LEFT + column * width
            shapes.append(Box(x, y, width, height, fill, WHITE, thickness=3))
            shapes += [Text(x + width / 2, middle, line, 11, "middle") for middle, line in _centred(lines, y, height)]
        y += height
    return y


def _centred(lines: list[str], top: float, height: float) -> list[tuple[float, str]]:
    return [(top + height / 2 + (number - (len(lines) - 1) / 2) * LINE, line) for number, line in enumerate(lines)]

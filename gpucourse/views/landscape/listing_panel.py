"""A listing, with a number and a colour on each of the parts that every kernel has."""

from gpucourse.listings import PARTS, Listing
from gpucourse.text.language import tr
from gpucourse.views.canvas.scene import Box, Scene, Shape, Text, clauses, heading
from gpucourse.views.canvas.style import GREY, MARGIN, WIDTH, hue, tint

TOP, ROW, GUTTER = 52, 18, 32
CIRCLED = "①②③④⑤"


def scene(listing: Listing) -> Scene:
    width = WIDTH / 2
    shapes: list[Shape] = [heading(listing.language, width)]
    shapes.append(Text(MARGIN, 36, tr("in our tests: {checked}", checked=tr(listing.checked)), 11, color=GREY))
    for row, (text, parts) in enumerate(listing.lines):
        y = TOP + row * ROW
        numbers = [list(PARTS).index(part) for part in parts]
        for index, number in enumerate(numbers):
            share = (width - 2 * MARGIN) / len(numbers)
            shapes.append(Box(MARGIN + index * share, y, share, ROW - 1, tint(hue(number), 0.22)))
        shapes.append(Text(MARGIN + 2, y + ROW / 2, "".join(CIRCLED[number] for number in numbers), 14))
        shapes.append(Text(MARGIN + GUTTER, y + ROW / 2, text, 11, font="code"))
    caption = clauses(f"{mark} {tr(meaning)}" for mark, meaning in zip(CIRCLED, PARTS.values(), strict=True))
    return Scene(width, TOP + len(listing.lines) * ROW + 12, shapes, tr("{text}.", text=caption))

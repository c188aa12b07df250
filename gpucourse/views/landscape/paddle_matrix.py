"""Paddle's support, with a row for each chip and a column for each product."""

from gpucourse.hardware.paddle_support import SNAPSHOT, PaddleSupport, Row
from gpucourse.text.language import joined, language, tr
from gpucourse.views.canvas.bands import band, kept, squeezed
from gpucourse.views.canvas.scene import Box, Scene, Shape, Stroke, Text, clipped, heading, legend, swatch
from gpucourse.views.canvas.style import BLUE, FAINT, GREEN, GREY, MARGIN, ORANGE, RULE, WHITE, WIDTH, tint

LEFT, TOP, ROW = 326, 56, 18
COLUMN = (WIDTH - LEFT - MARGIN) / 5
FILLS = {"full": tint(GREEN, 0.55), "partial": tint(BLUE, 0.25)}
OTHER = tint(ORANGE, 0.35)


def scene(support: PaddleSupport) -> Scene:
    chips: dict[tuple[str, str, str], dict[str, Row]] = {}
    for product in support.products:
        for row in support.rows_of(product):
            vendor = row.get(f"vendor_{language()}", row["vendor"])
            chips.setdefault((row["category"], vendor, row["chip"]), {})[product] = row
    categories = list(dict.fromkeys(category for category, _, _ in chips))
    shapes: list[Shape] = [heading(tr("Where Paddle runs: {subject}", subject=support.subject))]
    for column, product in enumerate(support.products):
        shapes.append(Text(LEFT + (column + 0.5) * COLUMN, TOP - 11, product, 10.5, "middle", font="bold"))
    y, right = TOP, LEFT + len(support.products) * COLUMN
    for category in categories or [""]:
        shapes += [Stroke(MARGIN, y, right, y, RULE), Text(MARGIN, y + 2 + ROW / 2, tr(category), 11, color=GREY)]
        y += 2
        own = sorted((f"{vendor} {chip}", rows) for (kind, vendor, chip), rows in chips.items() if kind == category)
        for name, rows in own or [(clipped(support.subject, LEFT - 2 * MARGIN, 11), {})]:
            shapes.append(Text(LEFT - 8, y + ROW / 2, name, 11, "end"))
            for column, product in enumerate(support.products):
                text, fill = _cell(rows.get(product))
                shapes.append(Box(LEFT + column * COLUMN, y, COLUMN, ROW, fill, WHITE, thickness=2))
                shapes.append(Text(LEFT + (column + 0.5) * COLUMN, y + ROW / 2, text, 10.5, "middle"))
            y += ROW
        y += 2
    bands = [
        band(28, y + 4, squeezed(0, LEFT), kept(LEFT + column * COLUMN, LEFT + (column + 1) * COLUMN))
        for column in range(len(support.products))
    ]
    entries = [(FILLS["full"], tr("full support")), (FILLS["partial"], tr("partial: some models"))]
    entries += [(OTHER, tr("neither is claimed")), (FAINT, tr("blank: not listed"))]
    key, bottom = legend(y + 6, [(swatch(fill), meaning) for fill, meaning in entries])
    return Scene(
        WIDTH, bottom, shapes + key, joined([support.note, tr("★ marks a prebuilt package."), tr(SNAPSHOT)])
    ).when_narrow(*bands)


def _cell(row: Row | None) -> tuple[str, str]:
    if row is None:
        return "", FAINT
    level = row["support_level"]
    text = f"{tr(level)} ★" if row["prebuilt"] == "true" else tr(level)
    return text, FILLS.get(level, OTHER)

"""The number formats and units of each compute capability."""

from gpucourse.hardware.capabilities import FEATURES, capability_of, features_of, row_for
from gpucourse.hardware.tables import rows
from gpucourse.text.language import tr, tr_as
from gpucourse.views.canvas.bands import folded, kept
from gpucourse.views.canvas.picture import Picture
from gpucourse.views.canvas.scene import Box, Scene, Shape, Text, heading, legend, swatch
from gpucourse.views.canvas.style import BLUE, FAINT, MARGIN, ORANGE, WHITE, WIDTH, tint


def _card_flag(feature: str) -> str | None:
    """The column of the cards' table that says whether a card has the feature, if cards can differ in it."""
    if "tensor" in feature:
        return "has_tensor_cores"
    return "has_dla" if feature == "DLA" else None


def capability_matrix() -> Picture:
    """Which number formats and units each compute capability has.

    >>> capability_matrix().alt.partition(".")[0]
    'Number formats and units, by compute capability'
    """
    left, top, width, height = 170, 70, 67.5, 19
    cards = rows("gpus")
    shapes: list[Shape] = [heading(tr("Number formats and units, by compute capability"))]
    for column, feature in enumerate(FEATURES):
        for line, word in enumerate(
            reversed(feature.replace("tensor cores", tr_as("short for tensor cores", "tensor")).split())
        ):
            shapes.append(Text(left + (column + 0.5) * width, top - 10 - 14 * line, word, 11, "middle", font="bold"))
    for number, row in enumerate(rows("capabilities")):
        capability, y = capability_of(row), top + number * height
        shapes.append(Text(MARGIN + 30, y + height / 2, row["capability"], 11, "end", font="bold"))
        shapes.append(Text(MARGIN + 42, y + height / 2, row_for("capabilities", capability)["architecture"], 11))
        own = [card for card in cards if card["capability"] == row["capability"]]
        for column, feature in enumerate(FEATURES):
            flag = _card_flag(feature)
            mark, fill = "", FAINT
            if feature in features_of(capability):
                not_all = flag is not None and any(card[flag] == "false" for card in own)
                mark, fill = (tr("not all"), tint(ORANGE, 0.6)) if not_all else ("✓", tint(BLUE, 0.35))
            shapes.append(Box(left + column * width, y, width, height, fill, WHITE, thickness=2))
            shapes.append(Text(left + (column + 0.5) * width, y + height / 2, mark, 11, "middle"))
    entries = [
        (tint(BLUE, 0.35), tr("✓ every listed card has it")),
        (tint(ORANGE, 0.6), tr("not all: ask about the card")),
        (FAINT, tr("absent")),
    ]
    key, bottom = legend(y + height + 8, [(swatch(fill), meaning) for fill, meaning in entries])
    caption = tr(
        "Hardware support, from NVIDIA's CUDA Programming Guide and TensorRT support matrix. "
        "The two columns marked “tensor” are tensor cores."
    )
    return Picture.of(
        Scene(WIDTH, bottom, shapes + key, caption).when_narrow(
            *folded(28, y + height + 6, kept(0, left), width, len(FEATURES), across=5)
        )
    ).shown()

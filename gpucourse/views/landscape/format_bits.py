"""How each number format spends its bits."""

from gpucourse.hardware.tables import rows
from gpucourse.text.language import tr
from gpucourse.views.canvas.bands import plot
from gpucourse.views.canvas.picture import Picture
from gpucourse.views.canvas.scene import Box, Scene, Shape, Text, heading, legend, swatch
from gpucourse.views.canvas.style import BLUE, GREEN, GREY, MARGIN, ORANGE, RULE, WHITE, WIDTH, tint


def bit_layouts() -> Picture:
    """How each number format spends its bits, lined up at the binary point.

    >>> bit_layouts().alt.partition(".")[0]
    'How each format spends its bits'
    """
    formats = [row for row in rows("formats") if row["format"] != "FP64"]
    bit, point, top = 21, 270, 56
    shapes: list[Shape] = [heading(tr("How each format spends its bits"))]
    shapes += [
        Text(point - 6, top - 11, tr("← more range"), 11, "end", GREY),
        Text(point + 6, top - 11, tr("more precision →"), 11, color=GREY),
    ]
    looks = {"s": WHITE, "e": tint(ORANGE, 0.6), "f": tint(BLUE, 0.35), "i": tint(GREEN, 0.4)}
    for number, row in enumerate(formats):
        exponent, fraction, y = int(row["exponent_bits"]), int(row["fraction_bits"]), top + number * 30
        shapes.append(Text(MARGIN, y + 11, row["format"], 12, font="bold"))
        fraction_letter = "f" if exponent else "i"
        letters = "s" + "e" * exponent + fraction_letter * fraction
        for position, letter in enumerate(letters, start=-exponent - 1):  # counted from the binary point
            shapes.append(Box(point + position * bit, y, bit, 22, looks[letter], GREY))
            shapes.append(Text(point + (position + 0.5) * bit, y + 11, letter, 10, "middle", GREY))
        parts = "+".join(str(bits) for bits in (1, exponent, fraction) if bits)
        shapes.append(Text(point + fraction * bit + 8, y + 11, f"{parts} = {1 + exponent + fraction}", 11))
    meanings = {"s": tr("s: sign"), "e": tr("e: exponent"), "f": tr("f: fraction"), "i": tr("i: whole number, scaled")}
    key, bottom = legend(y + 32, [(swatch(looks[letter], RULE), meanings[letter]) for letter in looks])
    caption = tr("TF32 has FP32's exponent and FP16's fraction. BF16 is the first half of FP32. FP8 is the E4M3 form.")
    return Picture.of(
        Scene(WIDTH, bottom, shapes + key, caption).when_narrow(
            plot(28, y + 30, 5 * MARGIN, point + max(int(row["fraction_bits"]) for row in formats) * bit)
        )
    ).shown()

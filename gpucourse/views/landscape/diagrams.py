"""Diagrams of ideas and of the hardware tables."""

import math

from gpucourse.hardware.capabilities import FEATURES, capability_of, features_of, row_for
from gpucourse.hardware.tables import rows
from gpucourse.text.language import later, tr, tr_as
from gpucourse.text.spelling import counted, whole_number
from gpucourse.views.canvas.picture import Picture
from gpucourse.views.canvas.scene import Box, Scene, Shape, Stroke, Text, heading, legend, swatch, together
from gpucourse.views.canvas.style import BLUE, FAINT, GREEN, GREY, INK, MARGIN, ORANGE, RULE, WHITE, WIDTH, tint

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
    return Scene(left + max(85, ticks * tick) + 24, y + 18, shapes, caption)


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
    return Picture.of(Scene(WIDTH, bottom, shapes + key, caption)).shown()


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
    return Picture.of(Scene(WIDTH, bottom, shapes + key, caption)).shown()

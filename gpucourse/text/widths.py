"""Measure, pad and wrap text in which some characters, such as Chinese ones, are twice as wide as others."""

import re
import textwrap

from wcwidth import wcwidth

# Chinese may break between any two characters, but not after an opening mark or before a closing one.
UNBREAKABLE = re.compile(r"[（“《]*(?:[!-~\xa1-\u2013]+|\S)[，。、；：！？）”》…]* *")


def columns(text: str, wide: float = 2) -> float:
    """Its width, in Latin letters. A Chinese character counts as `wide` of them."""
    return sum(_letter_width(letter, wide) for letter in text)


def _letter_width(letter: str, wide: float) -> float:
    width = wcwidth(letter)
    if width == 2:
        return wide
    if width == 0:  # a combining mark
        return 0
    return 1  # also for a control character, to which wcwidth gives -1


def padded(text: str, width: int) -> str:
    return text + " " * int(width - columns(text))


def wrapped(text: str, width: int, wide: float = 2) -> list[str]:
    if columns(text) <= len(text):
        return textwrap.wrap(text, width)
    lines = [""]
    for piece in UNBREAKABLE.findall(" ".join(text.split())):
        if lines[-1] and columns(lines[-1] + piece.rstrip(), wide) > width:
            lines.append("")
        lines[-1] += piece
    return [line.rstrip() for line in lines]

"""How a scene is cut up and stacked where there is no room for its width. `narrow.js` does the cutting.

Bands name parts of the wide scene, so no shape is stored twice. A part may be in several bands, as row labels are.
"""

from typing import NamedTuple

from gpucourse.views.canvas.style import MARGIN, WIDTH


class Stretch(NamedTuple):
    """A range of x. Where one is squeezed, its shapes get narrower, and its text keeps its size."""

    left: float
    right: float
    is_squeezed: bool


class Band(NamedTuple):
    """A range of y, of which the stretches are drawn side by side. Text that `flows` is wrapped into new lines."""

    top: float
    bottom: float
    stretches: tuple[Stretch, ...]
    flows: bool = False

    def moved(self, right: float, down: float) -> "Band":
        stretches = tuple(own._replace(left=own.left + right, right=own.right + right) for own in self.stretches)
        return Band(self.top + down, self.bottom + down, stretches, self.flows)


def kept(left: float, right: float) -> Stretch:
    return Stretch(left, right, is_squeezed=False)


def squeezed(left: float, right: float) -> Stretch:
    return Stretch(left, right, is_squeezed=True)


def band(top: float, bottom: float, *stretches: Stretch) -> Band:
    return Band(top, bottom, stretches)


def flowing(top: float, bottom: float, left: float = 0, right: float = WIDTH) -> Band:
    return Band(top, bottom, (kept(left, right),), flows=True)


def plot(top: float, bottom: float, left: float, right: float = WIDTH - MARGIN) -> Band:
    """A chart that is squeezed between the labels on its two sides."""
    return band(top, bottom, kept(0, left), squeezed(left, right), kept(right, WIDTH))


def folded(top: float, bottom: float, labels: Stretch, pitch: float, columns: int, across: int) -> list[Band]:
    """A table cut after every `across` columns. Each piece has the row `labels`, where the columns begin."""
    left = labels.right
    pieces = [(first, min(first + across, columns)) for first in range(0, columns, across)]
    return [band(top, bottom, labels, squeezed(left + first * pitch, left + stop * pitch)) for first, stop in pieces]

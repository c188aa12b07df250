"""Which lane of a warp holds each element of a tile."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpucourse.hardware.gpus import NVIDIA_WARP_SIZE
from gpucourse.text.language import tr, tr_label
from gpucourse.text.spelling import whole_number
from gpucourse.views.canvas.picture import Picture
from gpucourse.views.canvas.scene import Box, Scene, Shape, Text, heading, together
from gpucourse.views.canvas.style import BLUE, FAINT, INK, MARGIN, WHITE, tint

WMMA_LANES = NVIDIA_WARP_SIZE  # the layout of fragments is NVIDIA's, whatever the card
SIDE, CELL, TOP = 16, 21, 36


def fragments(held: Mapping[str, ArrayLike], lane: int = 0) -> Picture:
    """16 × 16 tiles, with one lane's elements marked. An entry has a row for each lane: the flat indices that it holds.

    >>> fragments({"A": np.arange(256).reshape(32, 8)}, lane=3)
    <Picture: Each box is an element, and shows the lane that holds it. Lane 3 holds the dark boxes.>
    """
    lane = whole_number(lane, "lane", 0, WMMA_LANES - 1)
    tiles = {name: np.asarray(indices) for name, indices in held.items()}
    if not tiles or any(
        own.shape[:1] != (WMMA_LANES,) or set(own.flat) != set(range(SIDE**2)) for own in tiles.values()
    ):
        raise ValueError(tr("Give each tile as 32 rows, one for each lane, that hold the flat indices 0 to 255."))
    return Picture.of(together([_tile(name, indices.astype(int), lane) for name, indices in tiles.items()])).shown()


def _tile(name: str, held: NDArray[np.int_], marked: int) -> Scene:
    boxes, numbers = [], []  # apart, since a run of one kind is drawn in one go
    for (lane, *_), index in np.ndenumerate(held):
        row, column = divmod(int(index), SIDE)
        x, y = MARGIN + column * CELL, TOP + row * CELL
        fill = tint(BLUE, 0.3) if lane >= WMMA_LANES // 2 else FAINT
        if lane == marked:
            fill = BLUE
        boxes.append(Box(x, y, CELL, CELL, fill, WHITE))
        numbers.append(Text(x + CELL / 2, y + CELL / 2, str(lane), 11, "middle", WHITE if lane == marked else INK))
    caption = tr(
        "Each box is an element, and shows the lane that holds it. Lane {lane} holds the dark boxes.", lane=marked
    )
    shapes: list[Shape] = [heading(tr_label(name)), *boxes, *numbers]
    return Scene(SIDE * CELL + 2 * MARGIN, TOP + SIDE * CELL + MARGIN, shapes, caption)

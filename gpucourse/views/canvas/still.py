"""Draw a scene or a chart with matplotlib, as a small PNG, a GIF or vectors."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.patches import Circle
from PIL import Image

from gpucourse.views.canvas.scene import Box, Disc, Scene, Shape, Stroke, Text
from gpucourse.views.canvas.style import GREY, INK, RULE

SHARPNESS = 2  # pixels of the PNG for each pixel on the page
FRAME_MILLISECONDS = 1200
BARB_RADIANS = 0.45  # between an arrow's shaft and each side of its head
POINTS_PER_INCH = 72  # at this many pixels an inch, matplotlib's points are our pixels
HAN = "gpucourse Han"  # it has the Chinese characters, which DejaVu lacks
SETTINGS = {
    "font.family": ["DejaVu Sans", HAN],
    "font.size": 12,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 13,
    "axes.titleweight": "bold",
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "hatch.color": RULE,
    "hatch.linewidth": 0.8,
    "legend.frameon": False,
    "figure.constrained_layout.h_pad": 0.13,
    "figure.constrained_layout.w_pad": 0.16,
}

for font in sorted(Path(__file__).with_name("fonts").glob("*.otf")):
    fontManager.addfont(font)


@contextmanager
def _our_style() -> Iterator[None]:
    with matplotlib.style.context(["default", SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a learner's names may be in any script
        yield


@contextmanager
def new_figure(width: float, height: float, layout: Literal["constrained"] | None = None) -> Iterator[Figure]:
    """A figure in our style, whatever the reader's own matplotlib settings are, and unknown to pyplot."""
    with _our_style():
        size = (width / POINTS_PER_INCH, height / POINTS_PER_INCH)
        yield Figure(size, dpi=POINTS_PER_INCH * SHARPNESS, layout=layout)


def as_png(figure: Figure) -> bytes:
    canvas: Any = FigureCanvasAgg(figure)
    with _our_style():
        canvas.draw()
    image = Image.frombuffer("RGBA", canvas.get_width_height(physical=True), canvas.buffer_rgba()).convert("RGB")
    file = io.BytesIO()
    image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(file, "PNG")
    return file.getvalue()


def as_vectors(figure: Figure, format: str) -> bytes:
    file = io.BytesIO()
    with _our_style():
        figure.savefig(file, format=format)
    return file.getvalue()


def as_gif(pngs: Sequence[bytes]) -> bytes:
    stills = [Image.open(io.BytesIO(png)) for png in pngs]
    size = max(still.width for still in stills), max(still.height for still in stills)
    frames = [Image.new("RGB", size, "white") for _ in stills]
    for frame, still in zip(frames, stills, strict=True):
        frame.paste(still)
    file = io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=FRAME_MILLISECONDS, loop=0)
    return file.getvalue()


def scene_figure(scene: Scene) -> Figure:
    with new_figure(scene.width, scene.height) as figure:
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, scene.width), ylim=(scene.height, 0))
        axes.set_axis_off()
        # Runs of one kind of shape go in as one collection, which is far quicker, and order is kept.
        for layer, (_, run) in enumerate(groupby(scene.still, _kind_of)):
            _draw(axes, list(run), layer)
        return figure


def _kind_of(shape: Shape) -> tuple[type, bool]:
    """A collection is hatched as a whole, so hatched boxes are a kind of their own."""
    return type(shape), isinstance(shape, Box) and shape.hatched


def _draw(axes: Axes, shapes: list[Shape], layer: int) -> None:
    if boxes := [shape for shape in shapes if isinstance(shape, Box)]:
        corners = [[(x, y), (x + w, y), (x + w, y + h), (x, y + h)] for x, y, w, h, *_ in boxes]
        rectangles = PolyCollection(
            corners,
            facecolors=[box.fill or "none" for box in boxes],
            edgecolors=[box.edge or (RULE if box.hatched else "none") for box in boxes],
            linewidths=[box.thickness if box.edge else 0 for box in boxes],
            hatch="////" if boxes[0].hatched else None,
            zorder=layer,
        )
        axes.add_collection(rectangles, autolim=False)
    if strokes := [shape for shape in shapes if isinstance(shape, Stroke)]:
        lines = LineCollection(
            [[(stroke.x, stroke.y), (stroke.x2, stroke.y2)] for stroke in strokes],
            colors=[stroke.color for stroke in strokes],
            linewidths=[stroke.thickness for stroke in strokes],
            linestyles=["--" if stroke.dashed else "-" for stroke in strokes],
            zorder=layer,
        )
        axes.add_collection(lines, autolim=False)
        arrows = [stroke for stroke in strokes if stroke.arrow]
        heads = PolyCollection(list(map(arrowhead, arrows)), facecolors=[a.color for a in arrows], zorder=layer)
        axes.add_collection(heads, autolim=False)
    for shape in shapes:
        if isinstance(shape, Disc):
            axes.add_patch(
                Circle((shape.x, shape.y), shape.radius, fc=shape.fill, ec=shape.edge or "none", zorder=layer)
            )
        elif isinstance(shape, Text):
            axes.text(
                shape.x,
                shape.y + 0.35 * shape.size,  # from the middle of a line to its baseline
                shape.text,
                size=shape.size,
                color=shape.color,
                ha={"start": "left", "middle": "center", "end": "right"}[shape.anchor],
                family=["DejaVu Sans Mono" if shape.font == "code" else "DejaVu Sans", HAN],
                weight="bold" if shape.font == "bold" else "normal",
                zorder=layer,
            )


def arrowhead(stroke: Stroke) -> list[tuple[float, float]]:
    angle = math.atan2(stroke.y2 - stroke.y, stroke.x2 - stroke.x)
    size = 4 + 2.5 * stroke.thickness
    x = stroke.x2 + stroke.thickness * math.cos(angle)
    y = stroke.y2 + stroke.thickness * math.sin(angle)
    barbs = [angle - BARB_RADIANS, angle + BARB_RADIANS]
    return [(x, y), *((x - size * math.cos(barb), y - size * math.sin(barb)) for barb in barbs)]

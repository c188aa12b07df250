"""Draw a scene or a chart with matplotlib, as a small PNG, a GIF or vectors."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, Literal

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.path import Path as Outline
from matplotlib.text import Text as ChartText
from numpy.typing import NDArray
from PIL import Image

from gpucourse.simt.lanes import run_starts
from gpucourse.text.widths import wrapped
from gpucourse.views.canvas.scene import PROSE_LETTER_WIDTH, Box, Disc, Scene, Shape, Stroke, Text
from gpucourse.views.canvas.style import GREY, INK, NARROW_WIDTH, RULE

SHARPNESS = 2  # pixels of the PNG for each pixel on the page
FRAME_MILLISECONDS = 1200
BARB_RADIANS = 0.45  # between an arrow's shaft and each side of its head
POINTS_PER_INCH = 72  # at this many pixels an inch, matplotlib's points are our pixels
NARROW_TEXT, NARROW_LINE = 10.5, 16  # the size of text in a narrow chart, and the pitch of its lines
BAR_MARGIN = 0.45  # of the longest bar: room in a narrow chart for the number at its end
TITLE_LETTERS, AXIS_LETTERS, BAR_NAME_LETTERS = 50, 40, 18  # in one of those lines
HAN = "gpucourse Han"  # it has the Chinese characters, which DejaVu lacks
SETTINGS = {
    "font.family": ["DejaVu Sans", HAN],
    "font.size": 12,
    "text.color": INK,
    "text.hinting": "none",  # it takes time, and the PNG is shown at half its size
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


def in_lines(text: str, letters: int) -> str:
    return "\n".join(wrapped(text, letters, 1 / PROSE_LETTER_WIDTH))


def narrowed(chart: Figure) -> Figure:
    """A copy for a narrow window: its long texts are wrapped, and its legend is a column below it."""
    with _our_style():
        figure = deepcopy(chart)
        axes = figure.axes[0]
        if axes.images:  # several, each with its own title
            panels = [panel for panel in figure.axes if panel.images]
            for panel in panels:
                panel.set_title(in_lines(panel.get_title("left"), AXIS_LETTERS // len(panels)), loc="left")
        elif title := axes.get_title("left"):
            axes.set_title("", loc="left")
            figure.suptitle(in_lines(title, TITLE_LETTERS), x=0.02, ha="left", weight="bold")
        axes.set_xlabel(in_lines(axes.get_xlabel(), AXIS_LETTERS))
        if axes.containers:  # bars
            names = [in_lines(name.get_text(), BAR_NAME_LETTERS) for name in axes.get_yticklabels()]
            axes.set_yticks(axes.get_yticks(), names)
            axes.margins(x=BAR_MARGIN)
        handles, labels = axes.get_legend_handles_labels()
        figure.legends.clear()
        if inner_legend := axes.get_legend():
            inner_legend.set_visible(False)
        if labels:
            labels = [in_lines(label, TITLE_LETTERS) for label in labels]
            figure.legend(handles, labels, loc="outside lower left", fontsize=NARROW_TEXT)
        for text in figure.findobj(ChartText):
            text.set_fontsize(NARROW_TEXT)
        height = chart.get_figheight() + NARROW_LINE * (1 + len(labels)) / POINTS_PER_INCH
        figure.set_size_inches(NARROW_WIDTH / POINTS_PER_INCH, height)
        with _canvas_of(figure):
            _thin_ticks(figure)
        return figure


@contextmanager
def _canvas_of(figure: Figure) -> Iterator[Any]:
    """Its pixels take megabytes, and each text of the figure would keep them alive. So they are given up afterwards."""
    canvas: Any = FigureCanvasAgg(figure)
    yield canvas
    canvas.get_renderer().__init__(1, 1, figure.dpi)
    FigureCanvasAgg(figure)


def _thin_ticks(figure: Figure) -> None:
    """Keep every other number under the chart, until none touches the next."""
    if layout := figure.get_layout_engine():
        layout.execute(figure)
        figure.set_layout_engine("none")  # fewer numbers need no more room, so this layout is the last
    axes = figure.axes[0]
    low, high = limits = axes.get_xlim()
    ticks = [
        (tick, label.get_window_extent().padded(2 * SHARPNESS))
        for tick, label in zip(axes.get_xticks(), axes.get_xticklabels(), strict=False)
        if low <= tick <= high
    ]
    while any(box.overlaps(next_box) for (_, box), (_, next_box) in pairwise(ticks)):
        ticks = ticks[::2]
    axes.set_xticks([tick for tick, _ in ticks])
    axes.set_xlim(limits)


def as_png(figure: Figure) -> bytes:
    with _our_style(), _canvas_of(figure) as canvas:
        canvas.draw()
        image = _with_a_palette(np.asarray(canvas.buffer_rgba()))
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def _with_a_palette(rgba: NDArray[np.uint8]) -> Image.Image:
    """A diagram is mostly runs of one colour, so it is much quicker to quantize one pixel of each run."""
    height, width, channels = rgba.shape
    starts = run_starts(rgba.view(np.uint32).ravel().astype(np.int64))
    firsts = Image.fromarray(rgba.reshape(1, -1, channels)[:, starts]).convert("RGB")
    firsts = firsts.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    image = Image.fromarray(
        np.repeat(np.asarray(firsts), np.diff(starts, append=height * width)).reshape(height, width)
    )
    image.putpalette(firsts.getpalette() or [])
    return image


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
    if discs := [shape for shape in shapes if isinstance(shape, Disc)]:
        circles = PathCollection(
            [Outline.circle((disc.x, disc.y), disc.radius) for disc in discs],
            facecolors=[disc.fill for disc in discs],
            edgecolors=[disc.edge or "none" for disc in discs],
            zorder=layer,
        )
        axes.add_collection(circles, autolim=False)
    for shape in shapes:
        if isinstance(shape, Text):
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

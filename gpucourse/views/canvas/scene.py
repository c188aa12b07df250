"""Diagrams as plain shapes, so that one layout serves both the still picture and the step player.

Coordinates are pixels, with y growing downwards.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal, NamedTuple

from gpucourse.text.language import joined, tr, tr_as
from gpucourse.text.widths import columns, wrapped
from gpucourse.views.canvas.bands import Band, band, flowing, kept
from gpucourse.views.canvas.style import GREY, INK, MARGIN, WIDTH

LETTER_WIDTH = 0.61  # of the font size: exact for the monospaced font, and generous for the other
PROSE_LETTER_WIDTH = 0.55  # the average in running text
HEADING_BOTTOM = 28
DIVIDER = "#dddddd"  # between scenes


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str = ""
    edge: str = ""
    hatched: bool = False
    thickness: float = 1


class Disc(NamedTuple):
    x: float
    y: float
    radius: float
    fill: str
    edge: str = ""


class Stroke(NamedTuple):
    x: float
    y: float
    x2: float
    y2: float
    color: str = GREY
    thickness: float = 1
    arrow: bool = False
    dashed: bool = False


class Text(NamedTuple):
    """`y` is the middle of the line."""

    x: float
    y: float
    text: str
    size: float = 12
    anchor: Literal["start", "middle", "end"] = "start"
    color: str = INK
    font: Literal["plain", "bold", "code"] = "plain"
    is_heading: bool = False


Swatch = Box | Disc | Stroke
Shape = Swatch | Text


class Slide(NamedTuple):
    sentence: str
    shapes: list[Shape]


@dataclass
class Scene:
    """`shapes` are always there. A scene with `frames` can be played, and its still picture shows `key_frame`."""

    width: float
    height: float
    shapes: list[Shape]
    caption: str
    frames: list[Slide] = field(default_factory=list)
    key_frame: int = 0
    bands: list[Band] = field(default_factory=list)  # its narrow layout; with none, it shrinks as a whole

    def when_narrow(self, *bands: Band) -> "Scene":
        """Stack these between the heading and whatever lies below them all, which is the legend."""
        bottom = max((own.bottom for own in bands), default=HEADING_BOTTOM)
        self.bands = [flowing(0, HEADING_BOTTOM, 0, self.width), *bands, flowing(bottom, self.height, 0, self.width)]
        return self

    @property
    def narrow_layout(self) -> list[Band]:
        return self.bands or [band(0, self.height, kept(0, self.width))]

    def label(self, label: str) -> None:
        title = self.shapes[0]  # every scene starts with its heading
        assert isinstance(title, Text)
        self.shapes[0] = heading(f"{label} – {title.text}", self.width)

    @property
    def still(self) -> list[Shape]:
        return self.shapes + (self.frames[self.key_frame].shapes if self.frames else [])


def text_width(text: str, size: float = 12, letter: float = LETTER_WIDTH) -> float:
    """In pixels. A Chinese character is as wide as it is high."""
    return columns(text, 1 / letter) * size * letter


def clipped(text: str, width: float, size: float = 12) -> str:
    room = max(1, int(width / (size * LETTER_WIDTH)))
    if text_width(text, size) <= room * size * LETTER_WIDTH + 1e-6:
        return text
    ends = accumulate(columns(letter, 1 / LETTER_WIDTH) for letter in text)
    return text[: sum(end <= room - 1 for end in ends)] + "…"


def paragraph(x: float, top: float, text: str, width: float, size: float = 12) -> tuple[list[Shape], float]:
    """Text over several lines, and where the last one ends."""
    lines = wrapped(text, int(width / (size * PROSE_LETTER_WIDTH)), 1 / PROSE_LETTER_WIDTH)
    pitch = 1.4 * size
    return [Text(x, top + (row + 0.5) * pitch, line, size) for row, line in enumerate(lines)], top + len(lines) * pitch


def heading(text: str, width: float = WIDTH) -> Text:
    return Text(MARGIN, 18, clipped(text, width - 2 * MARGIN, 13.5), 13, font="bold", is_heading=True)


def with_sentence(scene: Scene, frame: int) -> Scene:
    """One frame as a still, with room below it for the longest sentence of any frame."""
    texts = [paragraph(MARGIN, scene.height, slide.sentence, scene.width - 2 * MARGIN) for slide in scene.frames]
    sentence, _ = texts[frame]
    shapes = [*scene.shapes, *scene.frames[frame].shapes, *sentence]
    return Scene(scene.width, max(bottom for _, bottom in texts) + MARGIN, shapes, scene.caption)


def legend(y: float, entries: Iterable[tuple[Swatch, str]], width: float = WIDTH) -> tuple[list[Shape], float]:
    """Lay out swatches and their meanings in rows from `y`. Also return where the last row ends."""
    shapes: list[Shape] = []
    x = float(MARGIN)
    for swatch, meaning in entries:
        length = 24 + columns(meaning, 11 / 6.1) * 6.1 + 16
        if x > MARGIN and x + length - 16 > width - MARGIN:
            x, y = MARGIN, y + 20
        if isinstance(swatch, Box):
            height = swatch.height or 12
            shapes.append(swatch._replace(x=x, y=y + 8 - height / 2, width=18, height=height))
        elif isinstance(swatch, Disc):
            shapes.append(swatch._replace(x=x + 12, y=y + 8))
        else:
            shapes.append(swatch._replace(x=x, y=y + 8, x2=x + 18, y2=y + 8))
        shapes.append(Text(x + 24, y + 8, meaning, 11, color=GREY))
        x += length
    return shapes, y + 26


def swatch(fill: str = "", edge: str = "", hatched: bool = False, height: float = 0) -> Box:
    return Box(0, 0, 0, height, fill, edge, hatched)


def line_swatch(color: str, arrow: bool = False, dashed: bool = False) -> Stroke:
    return Stroke(0, 0, 0, 0, color, 1.5, arrow, dashed)


def moved(shapes: Iterable[Shape], right: float, down: float) -> list[Shape]:
    return [
        shape._replace(x=shape.x + right, y=shape.y + down, x2=shape.x2 + right, y2=shape.y2 + down)
        if isinstance(shape, Stroke)
        else shape._replace(x=shape.x + right, y=shape.y + down)
        for shape in shapes
    ]


def _flowed(scenes: Sequence[Scene]) -> list[tuple[float, float]]:
    """The top left corner of each scene, when they fill rows as words fill lines."""
    corners = []
    right = down = bottom = 0.0
    for scene in scenes:
        if right and right + scene.width > WIDTH:
            right, down = 0.0, bottom
        corners.append((right, down))
        right, bottom = right + scene.width, max(bottom, down + scene.height)
    return corners


def labelled(label: str, text: str) -> str:
    return tr("{label}: {text}", label=label, text=text)


def titled(title: str, text: str) -> str:
    """A picture's description: what it is, and then sentences about it."""
    return tr("{title}. {text}", title=title, text=text)


def clauses(texts: Iterable[str]) -> str:
    return tr_as("between clauses", "; ").join(texts)


def together(scenes: Sequence[Scene], labels: Sequence[str] | None = None) -> Scene:
    """Put scenes side by side as far as they fit, and play them in step."""
    for scene, label in zip(scenes, labels or (), strict=False):
        scene.label(label)
    if len(scenes) == 1:
        return scenes[0]
    offsets = _flowed(scenes)
    if not labels and len(scenes) == 2:
        labels = [tr("First"), tr("Second")]  # a narrow layout stacks what is side by side here
    elif not labels:
        labels = [f"({number + 1})" for number in range(len(scenes))]
    width = max(right + scene.width for scene, (right, _) in zip(scenes, offsets, strict=True))
    height = max(down + scene.height for scene, (_, down) in zip(scenes, offsets, strict=True))
    shapes: list[Shape] = []
    for scene, (right, down) in zip(scenes, offsets, strict=True):
        shapes += moved(scene.shapes, right, down)
        if right:
            shapes.append(Stroke(right, down, right, height, DIVIDER))
        elif down:
            shapes.append(Stroke(right, down, width, down, DIVIDER))
    frames = []
    key = max(scene.key_frame for scene in scenes)
    for number in range(max(len(scene.frames) for scene in scenes)):
        sentences, drawn = [], []
        for label, scene, offset in zip(labels, scenes, offsets, strict=True):
            if scene.frames:
                frame = scene.frames[min(number, len(scene.frames) - 1)]
                sentences.append(labelled(label, frame.sentence if number < len(scene.frames) else tr("finished.")))
                drawn += moved(frame.shapes, *offset)
        frames.append(Slide("\n".join(sentences), drawn))
    captions = list(dict.fromkeys(scene.caption for scene in scenes))
    if len(captions) > 1:
        captions = [labelled(label, scene.caption) for label, scene in zip(labels, scenes, strict=True)]
    bands = [own.moved(*offset) for scene, offset in zip(scenes, offsets, strict=True) for own in scene.narrow_layout]
    return Scene(width, height, shapes, joined(captions), frames, key, bands)

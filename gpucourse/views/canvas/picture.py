"""A finished picture, and how a notebook shows it."""

import base64
import html
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from gpucourse.text.language import joined, language, tr
from gpucourse.text.saving import write_whole
from gpucourse.views.canvas import player as players
from gpucourse.views.canvas.scene import Scene, Text, clauses, titled, with_sentence
from gpucourse.views.canvas.still import as_gif, as_png, as_vectors, narrowed, scene_figure
from gpucourse.views.canvas.style import NARROW_WIDTH

STILL_FORMATS = (".png", ".svg", ".pdf")
_is_held_back: ContextVar[bool] = ContextVar("is_held_back", default=False)


@contextmanager
def held_back() -> Iterator[None]:
    """Pictures that are drawn in here do not appear by themselves."""
    token = _is_held_back.set(True)
    try:
        yield
    finally:
        _is_held_back.reset(token)


class Picture:
    """What `show` drew. Outside a notebook, use `save`.

    >>> from gpucourse import occupancy, show
    >>> picture = show(occupancy("8.6", threads=256, registers=32))
    >>> picture.png[1:4], picture.html[:7]
    (b'PNG', '<figure')
    """

    width: float
    caption: str
    alt: str

    def __init__(self, png: bytes, width: float, caption: str, alt: str) -> None:
        self._png, self.width, self.caption, self.alt = png, width, caption, alt
        self._drawing: Scene | Figure | None = None
        self._pages: Sequence[Picture] = ()
        self._controls: Mapping[str, Sequence[object]] = {}
        self._narrow_chart: Callable[[], Figure] | None = None
        self._shown_in: int | None = None

    @classmethod
    def of(cls, scene: Scene) -> "Picture":
        titles = [shape.text for shape in scene.shapes if isinstance(shape, Text) and shape.is_heading]
        picture = cls(b"", scene.width, scene.caption, titled(clauses(titles), scene.caption))
        picture._drawing = scene
        return picture

    @classmethod
    def _of_chart(cls, figure: Figure, caption: str, alt: str, narrow: Callable[[], Figure] | None = None) -> "Picture":
        """`narrow` draws it for a narrow window, if it takes more than a change of size."""
        picture = cls(b"", round(figure.get_figwidth() * 72), caption, alt)
        picture._drawing = figure
        picture._narrow_chart = narrow or partial(narrowed, figure)
        return picture

    @classmethod
    def _of_pages(cls, pages: Sequence["Picture"], controls: Mapping[str, Sequence[object]], setting: str) -> "Picture":
        first = pages[0]
        picture = cls(first._png, first.width, joined([setting, first.caption]), first.alt)
        picture._drawing, picture._pages, picture._controls = first._drawing, pages, controls
        return picture

    @property
    def png(self) -> bytes:
        self._png = self._png or as_png(self._figure())
        return self._png

    def _figure(self) -> Figure:
        if self._drawing is None:
            raise ValueError(tr("This picture was made from a PNG, and can be saved only as .png or .html."))
        return scene_figure(self._drawing) if isinstance(self._drawing, Scene) else self._drawing

    @property
    def player(self) -> str:
        """The player's data, if the picture has frames or controls."""
        has_frames = isinstance(self._drawing, Scene) and len(self._drawing.frames) > 1
        return self._programme() if has_frames or self._pages else ""

    def _programme(self) -> str:
        pages = [
            {"width": page.width, "caption": page.caption, "alt": page.alt, **page._art}
            for page in self._pages or [self]
        ]
        return players.programme(pages, self._controls)

    @cached_property
    def _narrow_png(self) -> str:
        """In base64, or empty if this is not a chart."""
        return base64.b64encode(as_png(self._narrow_chart())).decode() if self._narrow_chart else ""

    @cached_property
    def _art(self) -> players.Page:
        if isinstance(self._drawing, Scene):
            return players.page_of(self._drawing)
        art: players.Page = {"png": base64.b64encode(self.png).decode()}
        if self._narrow_png:
            art["narrow"] = {"png": self._narrow_png, "width": NARROW_WIDTH}
            art["narrow_below"] = players.MIN_CHART_SCALE * self.width
        return art

    @property
    def html(self) -> str:
        """The still is always there, for viewers that strip scripts; the player's script replaces it."""
        player = players.for_a_page(self._programme()) if self._drawing else ""
        return (
            f'<figure class="gpucourse" style="margin:0"><style>{players.asset("picture.css")}</style>'
            f'<div><img class="gpucourse-art" alt="{html.escape(self.alt)}" '
            f'src="data:image/png;base64,{base64.b64encode(self.png).decode()}" width="{self.width:.0f}" '
            'style="max-width:100%"></div>'
            f'<figcaption class="gpucourse-caption"{_lang()}>{html.escape(self.caption)}</figcaption>'
            f"{player}</figure>"
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write a new file: the still as .png, .svg or .pdf, the player as .html, or its frames as a .gif."""
        suffix = Path(path).suffix.lower()
        if not Path(path).parent.is_dir():
            raise FileNotFoundError(
                tr("There is no folder {folder!r}. Make it, or save somewhere else.", folder=str(Path(path).parent))
            )
        if suffix == ".html":
            head = '<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
            content = f'{head}<title>gpucourse</title><body style="font-family:sans-serif">{self.html}'.encode()
        elif suffix == ".gif":
            content = as_gif([frame.png for frame in self._frames()])
        elif suffix in STILL_FORMATS:
            content = self.png if suffix == ".png" else as_vectors(self._figure(), suffix[1:])
        else:
            raise ValueError(
                tr(
                    "A picture cannot be saved as {name!r}. End the name with .png, .svg, .pdf, .gif or .html.",
                    name=str(path),
                )
            )
        write_whole(Path(path), content)

    def save_frames(self, path: str | PathLike[str]) -> list[Path]:
        """Write each frame, or each setting of the controls, to a new file: ring.png gives ring-01.png and so on."""
        path, frames = Path(path), self._frames()
        if path.suffix.lower() not in STILL_FORMATS:
            raise ValueError(
                tr("Frames cannot be saved as {name!r}. End the name with .png, .svg or .pdf.", name=path.name)
            )
        digits = max(2, len(str(len(frames))))
        names = [path.with_stem(f"{path.stem}-{number:0{digits}}") for number in range(1, len(frames) + 1)]
        if taken := next((name for name in names if name.exists()), None):
            raise FileExistsError(
                tr("{path} exists, and is never written over. Choose another name, or move it away.", path=taken)
            )
        for frame, name in zip(frames, names, strict=True):
            frame.save(name)
        return names

    def _frames(self) -> Sequence["Picture"]:
        scene = self._drawing
        if self._pages:
            return self._pages
        if not isinstance(scene, Scene) or not scene.frames:
            return [self]
        return [Picture.of(with_sentence(scene, number)) for number in range(len(scene.frames))]

    def shown(self) -> "Picture":
        """Appear at once if this is a notebook, wherever in the cell the call stands."""
        shell = _shell()
        if shell and not _is_held_back.get():
            self._ipython_display_()
            self._shown_in = shell.execution_count
        return self

    def _ipython_display_(self) -> None:
        from IPython.display import display

        if self._shown_in == _shell().execution_count:  # not again for being the cell's last value
            return
        still = {"image/png": base64.b64encode(self.png).decode(), "text/plain": repr(self)}
        display(still, raw=True, metadata={"image/png": {"width": round(self.width)}, "alt": self.alt})
        caption = f'<div class="gpucourse-caption"{_lang()}><em>{html.escape(self.caption)}</em></div>'
        display({"text/html": caption, "text/plain": ""}, raw=True)
        if self._pages or isinstance(self._drawing, Scene):
            script = players.for_a_notebook(self._programme(), self.caption, self.alt)
        else:
            script = players.for_a_notebook("", self.caption, self.alt, self._narrow_png)
        display({"application/javascript": script, "text/plain": ""}, raw=True)

    def __repr__(self) -> str:
        return tr("<Picture: {caption}>", caption=self.caption)


def _lang() -> str:
    """It makes a browser choose the Chinese forms of the characters, and leave them upright."""
    return "" if language() == "en" else f' lang="{language()}"'


def _shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
